//! What a thread has to hold of a row whose folds are steps.

use cumo_ir::{AccessId, DType, Step, StepId, StepKind};

use super::design::{Design, Shape, Skeleton};

/// The most packs that a thread holds of a row that shares its multiprocessor.
pub const PACKS_PER_THREAD: usize = 8;
/// On an H100, prefetching rows of 80 to 104 KB saved up to a fifth, and 128 KB of a longer one cost up to an eighth.
const MAX_PREFETCHED_BYTES: usize = 112 << 10;

/// For each step, whether it can differ along a row.
pub fn varying(steps: &[Step]) -> Vec<bool> {
    let mut varies: Vec<bool> = Vec::with_capacity(steps.len());
    for step in steps {
        varies.push(match step.kind {
            StepKind::Scalar(_) | StepKind::Fold(_) => false,
            StepKind::Apply { .. } | StepKind::Cast(_) => {
                step.kind.inputs().iter().any(|&input| varies[input as usize])
            }
            _ => true,
        });
    }
    varies
}

/// The access of a broadcast operand that no fold waits for. It is in the cache, so it need not be held.
pub fn late_load(design: &Design, step: usize) -> Option<AccessId> {
    let StepKind::Load(access) = design.steps[step].kind else { return None };
    let is_broadcast =
        design.walks[access as usize].moving.is_some_and(|axes| (axes.count_ones() as usize) < design.axes);
    let is_used_early =
        || design.steps[..after_folds(design)].iter().any(|user| user.kind.inputs().contains(&(step as StepId)));
    (design.shape.skeleton == Skeleton::MapRows && is_broadcast && !is_used_early()).then_some(access)
}

/// The dense operands of a row that has a multiprocessor to itself, if the cache has room for one more such row on each.
pub fn prefetched(design: &Design) -> Vec<(AccessId, DType)> {
    let Shape { skeleton, pack, packs, group, .. } = design.shape;
    let dense = |step: &Step| match step.kind {
        StepKind::Load(access) if design.walks[access as usize].moving.is_none() => Some((access, step.dtype)),
        _ => None,
    };
    let operands: Vec<_> = design.steps.iter().filter(|step| step.dtype != DType::Bit).filter_map(dense).collect();
    let bytes: usize = operands.iter().map(|(_, dtype)| pack * packs * group * dtype.size()).sum();
    let pays = skeleton == Skeleton::MapRows && packs > PACKS_PER_THREAD && bytes <= MAX_PREFETCHED_BYTES;
    if pays { operands } else { Vec::new() }
}

/// The position of the step after the last fold.
pub fn after_folds(design: &Design) -> usize {
    design.steps.iter().rposition(|step| matches!(step.kind, StepKind::Fold(_))).map_or(0, |last| last + 1)
}

/// The most bytes of registers for one element: all that is loaded first, or what outlives a fold. It is never nothing.
pub fn held_bytes(design: &Design) -> usize {
    let steps = &design.steps;
    let (varies, mut last_uses) = (varying(steps), vec![0; steps.len()]);
    for (position, step) in steps.iter().enumerate() {
        step.kind.inputs().iter().for_each(|&input| last_uses[input as usize] = position);
    }
    for store in &design.stores {
        store.displacement.into_iter().chain([store.value]).for_each(|step| last_uses[step as usize] = usize::MAX);
    }
    let bytes = |is_held: &dyn Fn(usize) -> bool| {
        let held = (0..steps.len()).filter(|&step| varies[step] && late_load(design, step).is_none() && is_held(step));
        held.map(|step| steps[step].dtype.size().max(size_of::<u32>())).sum()
    };
    let is_source = |step: usize| steps[step].kind.inputs().is_empty();
    let folds = (0..steps.len()).filter(|&step| matches!(steps[step].kind, StepKind::Fold(_)));
    let after = |fold| bytes(&|step| (step < fold || is_source(step)) && last_uses[step] > fold);
    folds.map(after).fold(bytes(&is_source), usize::max).max(size_of::<u32>())
}

#[cfg(test)]
mod tests {
    use cumo_ir::{Access, DType, Fold, Op, Program, Reduction, Store};

    use super::*;

    #[test]
    fn only_what_outlives_a_fold_is_held() {
        let (element, sum, weight) = (0, 3, 1);
        for (factor, weight_strides, bytes) in
            [(sum, [0, 1], 4), (element, [0, 1], 8), (weight, [0, 1], 4), (weight, [8, 1], 8)]
        {
            let mut program = Program::over(&[2, 8]);
            for strides in [[8, 1], weight_strides] {
                let access =
                    program.add_access(Access { address: 16, len: 16, offset: 0, strides: strides[..].into() });
                program.push(DType::SFloat, StepKind::Load(access));
            }
            let power = program.push_op(Op::Exp, DType::SFloat, &[element]);
            let fold = Fold { reduction: Reduction::Sum, skip_nan: false, value: power };
            program.push(DType::SFloat, StepKind::Fold(fold));
            let root = program.push_op(Op::Sqrt, DType::SFloat, &[sum]);
            let share = program.push_op(Op::Div, DType::SFloat, &[power, root]);
            let value = program.push_op(Op::Mul, DType::SFloat, &[share, factor]);
            program.stores.push(Store { value, access: 0, displacement: None });
            assert_eq!(varying(&program.steps), [true, true, true, false, false, true, true]);
            assert_eq!(held_bytes(&Design::new(&program, Shape::of(Skeleton::MapRows, 4, 1), 8)), bytes);
        }
    }
}
