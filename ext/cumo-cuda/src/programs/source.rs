//! Writing a kernel: the prelude, a `Tile` that computes the program's steps, and a skeleton that drives it.

use std::fmt::Write;
use std::ops::Range;

use cumo_ir::{AccessId, DType, Fold, Reduction, StepId, StepKind, Store};

use super::design::{Design, Skeleton};
use super::functions::{definition, type_name};
use super::{folds, holding, scans};

/// Users' kernels get these too.
pub const HALF_TYPES: &str = include_str!("../prelude/halves.cuh");

macro_rules! write_line {
    ($text:expr, $($format:tt)+) => {{
        // Writing to a String cannot fail.
        let _ = writeln!($text, $($format)+);
    }};
}
pub(super) use write_line as line;

pub fn write(design: &Design) -> String {
    let mut text = String::from(include_str!("../prelude/basics.cuh"));
    preamble(&mut text, design);
    prelude(&mut text, design);
    if design.shape.skeleton == Skeleton::MapLongRows {
        known_folds(&mut text, design);
    }
    tile(&mut text, design);
    if matches!(design.shape.skeleton, Skeleton::MapLongRows | Skeleton::ReduceRows) {
        text += include_str!("../prelude/rows.cuh");
    }
    match design.shape.skeleton {
        Skeleton::ReduceRows | Skeleton::ReduceColumns => folds::write(&mut text, design),
        Skeleton::ScanRows | Skeleton::ScanColumns => scan(&mut text, design.folds[0]),
        Skeleton::MapLongRows => fold_passes(&mut text, design),
        _ => {}
    }
    text + match design.shape.skeleton {
        Skeleton::Map => include_str!("../skeletons/map.cuh"),
        Skeleton::MapSquares => include_str!("../skeletons/map_squares.cuh"),
        Skeleton::MapRows => include_str!("../skeletons/map_rows.cuh"),
        Skeleton::MapLongRows => include_str!("../skeletons/map_long_rows.cuh"),
        Skeleton::ReduceRows => include_str!("../skeletons/reduce_rows.cuh"),
        Skeleton::ReduceColumns => include_str!("../skeletons/reduce_columns.cuh"),
        Skeleton::ScanRows => include_str!("../skeletons/scan_rows.cuh"),
        Skeleton::ScanColumns => include_str!("../skeletons/scan_columns.cuh"),
    }
}

fn preamble(text: &mut String, design: &Design) {
    let Design { shape, axes, packs_stay_in_rows, packs_are_whole, .. } = design;
    let (index, offset) = if design.is_narrow { ("u32", "int") } else { ("u64", "i64") };
    let (accesses, constants) = (design.walks.len() + 1, design.scalars + 2 * design.streams + 1);
    line!(text, "using Index = {index};\nusing Offset = {offset};");
    line!(text, "constexpr int AXES = {axes}, ACCESSES = {accesses}, CONSTANTS = {constants};");
    line!(text, "constexpr int SHIFTS = {};", design.shifts.len());
    line!(
        text,
        "constexpr int THREADS = {}, V = {}, K = {}, G = {};",
        shape.threads(),
        shape.pack,
        shape.packs,
        shape.group
    );
    line!(text, "constexpr bool PACKS_STAY_IN_ROWS = {packs_stay_in_rows}, PACKS_ARE_WHOLE = {packs_are_whole};");
    line!(text, "constexpr bool IS_SEGMENTED = {}, IS_ONE_ROW = {};", shape.is_segmented, shape.is_one_row);
}

/// Only what the kernel needs, since NVRTC reads all that it is given.
fn prelude(text: &mut String, design: &Design) {
    let mut functions = Vec::new();
    for step in &design.steps {
        if let StepKind::Apply { op, on, .. } = step.kind
            && !functions.contains(&definition(op, on))
        {
            functions.push(definition(op, on));
        }
    }
    let has_complex = design.steps.iter().any(|step| step.dtype.is_complex());
    let has_real = has_complex || functions.iter().any(|function| function.contains("real::"));
    let calls = |namespace| functions.iter().any(|function| function.contains(namespace));
    let has_hankel = calls("hankel::") || calls("bessel::");
    let has_folds = !design.folds.is_empty() || fold_steps(design).next().is_some();
    let parts = [
        (design.steps.iter().any(|step| step.dtype.is_half()), HALF_TYPES),
        (true, include_str!("../prelude/overlap.cuh")),
        (true, include_str!("../prelude/tiles.cuh")),
        (true, include_str!("../prelude/integer.cuh")),
        (has_real || has_hankel, include_str!("../prelude/real.cuh")),
        (has_complex || has_hankel, include_str!("../prelude/complex.cuh")),
        (has_hankel, include_str!("../prelude/hankel.cuh")),
        (calls("bessel::"), include_str!("../prelude/bessel.cuh")),
        (calls("poisson::"), include_str!("../prelude/poisson.cuh")),
        (design.streams > 0, include_str!("../prelude/random.cuh")),
        (has_folds, include_str!("../prelude/folds.cuh")),
        (!holding::prefetched(design).is_empty(), include_str!("../prelude/prefetch.cuh")),
    ];
    text.extend(parts.into_iter().filter(|part| part.0).map(|part| part.1).chain(functions));
}

/// Place `e`, as a shift sees it.
fn place(design: &Design, shift: Option<u8>, e: &str) -> String {
    match shift.map(|shift| (shift, design.shifts[shift as usize])) {
        Some((shift, [moved, cut])) => format!("places[{e}].template shifted<{moved}u, {cut}u>(p, {shift})"),
        None => format!("places[{e}]"),
    }
}

/// The offset of an access at place `e`.
pub fn offset(design: &Design, access: AccessId, e: &str) -> String {
    let walk = design.walks[access as usize];
    let moved = match walk.moving {
        None => format!("(Offset)places[{e}].flat"),
        Some(moving) => {
            format!("{}.template along<{moving}u>(p.accesses[{}])", place(design, walk.shift, e), walk.strides_of)
        }
    };
    format!("(Offset)p.accesses[{access}].offset + {moved}")
}

pub fn state(design: &Design, Fold { reduction, skip_nan, value }: Fold) -> String {
    format!("fold::{}<{}, {skip_nan}>", reduction.name(), type_name(design.steps[value as usize].dtype))
}

pub fn declare(text: &mut String, design: &Design, steps: Range<usize>) {
    steps.for_each(|step| line!(text, "  {} v{step}[COUNT];", type_name(design.steps[step].dtype)));
}

fn tile(text: &mut String, design: &Design) {
    line!(text, "template <int WIDTH, int PACKS> struct Tile : Places<WIDTH, PACKS> {{");
    line!(text, "  using Places<WIDTH, PACKS>::places;\n  static constexpr int COUNT = WIDTH * PACKS;");
    declare(text, design, 0..design.body_len);
    let knows_folds = design.shape.skeleton == Skeleton::MapLongRows;
    line!(
        text,
        "  DEVICE void run(const Parameters &p{}) {{",
        if knows_folds { ", const Known &known, bool stores" } else { "" }
    );
    // Loads come first, so that all are under way before any is waited for.
    let (sources, rest): (Vec<StepId>, _) =
        (0..design.body_len as StepId).partition(|&step| design.steps[step as usize].kind.inputs().is_empty());
    for step in sources.into_iter().filter(|&step| holding::late_load(design, step as usize).is_none()) {
        source_step(text, design, step);
    }
    let is_fold = |step: &StepId| matches!(design.steps[*step as usize].kind, StepKind::Fold(_));
    let holds_row = design.shape.skeleton == Skeleton::MapRows;
    let first_late = if holds_row { holding::after_folds(design) } else { design.steps.len() };
    let (early, late) = rest.split_at(rest.partition_point(|&step| (step as usize) < first_late));
    for (earlier_folds, run) in early.split_inclusive(is_fold).enumerate() {
        line!(text, "    EACH(e, COUNT) {{");
        run.iter().for_each(|&step| elementwise_step(text, design, step));
        line!(text, "    }}");
        match run.last().map(|&step| (step, design.steps[step as usize].kind)) {
            Some((step, StepKind::Fold(_))) if knows_folds => {
                line!(text, "    EACH(e, COUNT) v{step}[e] = known.v{step};")
            }
            Some((step, StepKind::Fold(fold))) => fold_step(text, design, step, fold),
            _ => {}
        }
        // The row has arrived by the end of its first fold, and the memory would now be idle.
        for (access, dtype) in holding::prefetched(design).into_iter().filter(|_| earlier_folds == 0) {
            line!(text, "    prefetch_later_row<{}>(p, p.accesses[{access}]);", type_name(dtype));
        }
    }
    if knows_folds {
        line!(text, "    if (!stores) return;");
    }
    if holds_row {
        finish_by_packs(text, design, late);
    } else {
        for store in design.stores.iter().filter(|store| usize::from(store.value) < design.body_len) {
            let (count, e, width) =
                if is_packed(design, store) { ("PACKS", "k * WIDTH", "WIDTH") } else { ("COUNT", "k", "1") };
            line!(text, "    EACH(k, {count}) {}", store_at(design, store, e, width));
        }
    }
    line!(text, "  }}\n}};");
}

/// Stores each pack as soon as it is computed, since a row's many steps would otherwise leave the memory idle.
fn finish_by_packs(text: &mut String, design: &Design, steps: &[StepId]) {
    line!(text, "    EACH(k, PACKS) {{");
    for step in 0..design.steps.len() {
        if let Some(access) = holding::late_load(design, step) {
            let (each, e, width) = parts_of_pack(design.walks[access as usize].is_packed);
            line!(text, "    {each}{}", load_at(design, step as StepId, access, e, width));
        }
    }
    line!(text, "    EACH(j, WIDTH) {{\n      const int e = k * WIDTH + j;");
    steps.iter().for_each(|&step| elementwise_step(text, design, step));
    line!(text, "    }}");
    for store in &design.stores {
        let (each, e, width) = parts_of_pack(is_packed(design, store));
        line!(text, "    {each}{}", store_at(design, store, e, width));
    }
    line!(text, "    }}");
}

/// How pack `k` is moved: the loop over its parts, a part's first place, and its width.
fn parts_of_pack(is_packed: bool) -> (&'static str, &'static str, &'static str) {
    if is_packed { ("", "k * WIDTH", "WIDTH") } else { ("EACH(j, WIDTH) ", "k * WIDTH + j", "1") }
}

/// The statement that loads `width` elements from place `e` on.
fn load_at(design: &Design, step: StepId, access: AccessId, e: &str, width: &str) -> String {
    format!("load_pack<{width}>(v{step} + {e}, p.accesses[{access}].block, {});", offset(design, access, e))
}

fn is_packed(design: &Design, store: &Store) -> bool {
    design.walks[store.access as usize].is_packed && store.displacement.is_none()
}

/// The statement that stores `width` elements from place `e` on.
pub fn store_at(design: &Design, &Store { value, access, displacement }: &Store, e: &str, width: &str) -> String {
    let displacement = displacement.map_or(String::new(), |step| format!(" + v{step}[{e}]"));
    let target = format!("p.accesses[{access}].block, {}{displacement}", offset(design, access, e));
    format!("if (places[{e}].is_live) store_pack<{width}>(v{value} + {e}, {target});")
}

pub fn source_step(text: &mut String, design: &Design, step: StepId) {
    let packs_of = |access: AccessId| {
        if design.walks[access as usize].is_packed { ("PACKS", "k * WIDTH", "WIDTH") } else { ("COUNT", "k", "1") }
    };
    let name = type_name(design.steps[step as usize].dtype);
    match design.steps[step as usize].kind {
        StepKind::Scalar(scalar) => {
            line!(text, "    EACH(e, COUNT) v{step}[e] = same_bits<{name}>(p.constants[{scalar}]);")
        }
        StepKind::Coordinate(access) => line!(text, "    EACH(e, COUNT) v{step}[e] = {};", offset(design, access, "e")),
        StepKind::Inside(shift) => {
            line!(text, "    EACH(e, COUNT) v{step}[e] = {}.is_live;", place(design, Some(shift as u8), "e"))
        }
        StepKind::Load(access) => {
            let (count, e, width) = packs_of(access);
            line!(text, "    EACH(k, {count}) {}", load_at(design, step, access, e, width));
        }
        StepKind::Random { algorithm, stream, position } => {
            let ((count, e, width), stream) = (packs_of(position), design.scalars + 2 * stream as usize);
            line!(
                text,
                "    EACH(k, {count}) draw<{algorithm:?}, {width}>(v{step} + {e}, p.constants + {stream}, {});",
                offset(design, position, e)
            );
        }
        _ => unreachable!("the others have inputs"),
    }
}

pub fn elementwise_step(text: &mut String, design: &Design, step: StepId) {
    let (kind, name) = (design.steps[step as usize].kind, type_name(design.steps[step as usize].dtype));
    let inputs = kind.inputs().iter().map(|input| format!("v{input}[e]")).collect::<Vec<_>>().join(", ");
    // The compiler repeats a function that has branches, even on the same arguments.
    let once = if holding::varying(&design.steps)[step as usize] {
        String::new()
    } else {
        format!("if (e > 0) v{step}[e] = v{step}[0]; else ")
    };
    match kind {
        StepKind::Cast(input) if [step, input].iter().any(|&side| design.steps[side as usize].dtype.is_half()) => {
            line!(text, "      {once}v{step}[e] = {inputs};")
        }
        StepKind::Cast(_) => line!(text, "      {once}v{step}[e] = cast<{name}>({inputs});"),
        StepKind::Apply { op, on, .. } => line!(text, "      {once}v{step}[e] = {}_{}({inputs});", op.name(), on.id()),
        StepKind::Gather { access, .. } => {
            line!(
                text,
                "      v{step}[e] = load<{name}>(p.accesses[{access}].block, {} + {inputs});",
                offset(design, access, "e")
            );
        }
        _ => {}
    }
}

fn fold_step(text: &mut String, design: &Design, step: StepId, fold: Fold) {
    line!(text, "    {} f{step};\n    f{step}.start(threadIdx.x % G * WIDTH);", state(design, fold));
    line!(
        text,
        "    EACH(e, COUNT) if (e < COUNT - WIDTH || places[e].is_live) f{step}.add(v{}[e], (e / WIDTH * G + threadIdx.x % G) * WIDTH + e % WIDTH);",
        fold.value
    );
    line!(text, "    f{step}.combine(fold::Row<G>{{}});\n    v{step}[0] = f{step}.result(p.launch.along.value);");
    line!(text, "    EACH(e, COUNT) v{step}[e] = v{step}[0];");
}

fn fold_steps(design: &Design) -> impl Iterator<Item = (usize, Fold)> {
    let steps = design.steps.iter().enumerate();
    steps
        .filter_map(|(position, step)| if let StepKind::Fold(fold) = step.kind { Some((position, fold)) } else { None })
}

fn known_folds(text: &mut String, design: &Design) {
    line!(text, "struct Known {{");
    fold_steps(design).for_each(|(step, _)| line!(text, "  {} v{step};", type_name(design.steps[step].dtype)));
    line!(text, "}};");
}

/// A pass over the row for each depth of folds. The compiler drops the steps that a pass does not need.
fn fold_passes(text: &mut String, design: &Design) {
    let mut depths: Vec<usize> = Vec::new();
    for step in &design.steps {
        let below = step.kind.inputs().iter().map(|&input| depths[input as usize]).max().unwrap_or(0);
        depths.push(below + usize::from(matches!(step.kind, StepKind::Fold(_))));
    }
    line!(text, "DEVICE void find_folds(const Parameters &p, Index start, Index first, Known &known) {{");
    for depth in 1..=depths.iter().copied().max().unwrap_or(0) {
        let pass = || fold_steps(design).filter(|&(step, _)| depths[step] == depth);
        pass().for_each(|(step, fold)| line!(text, "  {} f{step};\n  f{step}.start(first);", state(design, fold)));
        line!(text, "  each_tile(p, start, first, p.launch.along.value, [&](auto &tile, Index position) {{");
        line!(text, "    tile.run(p, known, false);");
        for (step, Fold { value, .. }) in pass() {
            line!(text, "    EACH(e, tile.COUNT) f{step}.add(tile.v{value}[e], along_row(position, e));");
        }
        line!(text, "  }});");
        for (step, _) in pass() {
            line!(
                text,
                "  f{step}.combine(fold::Row<G>{{}});\n  known.v{step} = f{step}.result(p.launch.along.value);"
            );
        }
    }
    line!(text, "}}");
}

fn scan(text: &mut String, (fold, dtype): (Fold, DType)) {
    let wide =
        if scans::is_scaled(fold.reduction, dtype) { "fold::Scaled<Element>" } else { type_name(scans::wide(dtype)) };
    line!(text, "using Element = {};\nusing Wide = {wide};", type_name(dtype));
    line!(text, "constexpr bool IS_PRODUCT = {}, SKIP_NAN = {};", fold.reduction == Reduction::Prod, fold.skip_nan);
    line!(
        text,
        "template <class T> DEVICE Element scanned(const T &tile, int e) {{ return tile.v{}[e]; }}",
        fold.value
    );
    text.push_str(include_str!("../prelude/scans.cuh"));
}
