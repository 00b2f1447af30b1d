//! Writing what a reduction's skeleton needs besides the `Tile`: the `Folds`, and the `Epilogue` that takes their results.

use std::fmt::Write;

use cumo_ir::{AccessId, DType, Fold, Step, StepId, StepKind};

use super::design::Design;
use super::functions::type_name;
use super::reductions::STATE_BYTES;
use super::source::{declare, elementwise_step, line, offset, source_step, state, store_at};

pub fn write(text: &mut String, design: &Design) {
    folds(text, design);
    epilogue(text, design);
    line!(text, "constexpr bool PREFETCHES = {};", design.shape.prefetches);
    line!(text, "DEVICE void prefetch_operands(const Parameters &p, Index flat) {{");
    for (access, dtype) in loads(&design.steps[..design.body_len]) {
        if design.walks[access as usize].moving.is_none() {
            prefetch(text, access, dtype, &format!("p.accesses[{access}].offset + flat"));
        }
    }
    line!(text, "}}");
}

fn folds(text: &mut String, design: &Design) {
    let each = |statement: &dyn Fn(usize, Fold, DType) -> String| {
        design
            .folds
            .iter()
            .enumerate()
            .map(|(i, &(fold, dtype))| statement(i, fold, dtype))
            .collect::<Vec<_>>()
            .join(" ")
    };
    line!(text, "struct Folds {{\n  {}", each(&|i, fold, _| format!("{} f{i};", state(design, fold))));
    line!(text, "  DEVICE void start(Index first) {{ {} }}", each(&|i, _, _| format!("f{i}.start(first);")));
    let add = each(&|i, fold, _| format!("f{i}.add(tile.v{}[e], position);", fold.value));
    line!(text, "  template <class T> DEVICE void add(const T &tile, int e, Index position) {{ {add} }}");
    line!(
        text,
        "  DEVICE void merge(const Folds &other) {{ {} }}",
        each(&|i, _, _| format!("f{i}.merge(other.f{i});"))
    );
    line!(
        text,
        "  template <class Group> DEVICE void combine(Group group) {{ {} }}",
        each(&|i, _, _| format!("f{i}.combine(group);"))
    );
    let write = each(&|i, _, dtype| {
        format!("(({} *)p.launch.outputs[{i}])[at] = f{i}.result(p.launch.along.value);", type_name(dtype))
    });
    line!(text, "  DEVICE void write(const Parameters &p, Index at) const {{ {write} }}\n}};");
    line!(text, "static_assert(sizeof(Folds) <= {});", STATE_BYTES * design.folds.len());
}

fn epilogue(text: &mut String, design: &Design) {
    let steps = design.body_len..design.steps.len();
    line!(text, "constexpr bool HAS_EPILOGUE = {};", !steps.is_empty());
    line!(text, "struct Epilogue : Places<1, 1> {{\n  static constexpr int WIDTH = 1, PACKS = 1;");
    declare(text, design, steps.clone());
    line!(text, "  DEVICE Epilogue(const Parameters &p, Index flat) {{ locate(p, 0, flat); }}");
    line!(text, "  DEVICE void prefetch_operands(const Parameters &p) {{");
    for (access, dtype) in loads(&design.steps[steps.clone()]) {
        prefetch(text, access, dtype, &offset(design, access, "0"));
    }
    line!(text, "  }}\n  DEVICE void run(const Parameters &p, const Folds &folds) {{");
    let kinds = || steps.clone().map(|step| (step as StepId, design.steps[step].kind));
    for (step, kind) in kinds() {
        if let StepKind::Fold(fold) = kind {
            let output = design.folds.iter().position(|(own, _)| *own == fold).expect("it is one of the ending's");
            line!(text, "    v{step}[0] = folds.f{output}.result(p.launch.along.value);");
        } else if kind.inputs().is_empty() {
            source_step(text, design, step);
        }
    }
    line!(text, "    EACH(e, COUNT) {{");
    kinds().for_each(|(step, _)| elementwise_step(text, design, step));
    line!(text, "    }}");
    for store in design.stores.iter().filter(|store| steps.contains(&usize::from(store.value))) {
        line!(text, "    {}", store_at(design, store, "0", "1"));
    }
    line!(text, "  }}\n}};");
}

/// Those whose elements have addresses.
fn loads(steps: &[Step]) -> impl Iterator<Item = (AccessId, DType)> {
    steps.iter().filter_map(|step| match step.kind {
        StepKind::Load(access) if step.dtype != DType::Bit => Some((access, step.dtype)),
        _ => None,
    })
}

fn prefetch(text: &mut String, access: AccessId, dtype: DType, offset: &str) {
    line!(text, "    prefetch((const {} *)p.accesses[{access}].block + ({offset}));", type_name(dtype));
}
