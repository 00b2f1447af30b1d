//! What a thread has to hold of a row whose folds are steps.

use cumo_ir::{Program, Step, StepKind};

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

/// The most bytes of registers for one element: all that is loaded, which comes first, or what outlives a fold.
pub fn held_bytes(program: &Program) -> usize {
    let steps = &program.steps;
    let (varies, mut last_uses) = (varying(steps), vec![0; steps.len()]);
    for (position, step) in steps.iter().enumerate() {
        step.kind.inputs().iter().for_each(|&input| last_uses[input as usize] = position);
    }
    for store in &program.stores {
        store.displacement.into_iter().chain([store.value]).for_each(|step| last_uses[step as usize] = usize::MAX);
    }
    let bytes = |is_held: &dyn Fn(usize) -> bool| {
        let held = (0..steps.len()).filter(|&step| varies[step] && is_held(step));
        held.map(|step| steps[step].dtype.size().max(size_of::<u32>())).sum()
    };
    let is_source = |step: usize| steps[step].kind.inputs().is_empty();
    let folds = (0..steps.len()).filter(|&step| matches!(steps[step].kind, StepKind::Fold(_)));
    let after = |fold| bytes(&|step| (step < fold || is_source(step)) && last_uses[step] > fold);
    folds.map(after).fold(bytes(&is_source), usize::max)
}

#[cfg(test)]
mod tests {
    use cumo_ir::{DType, Fold, Op, Reduction, Store};

    use super::*;

    #[test]
    fn only_what_outlives_a_fold_is_held() {
        for (needs_element_again, bytes) in [(false, 4), (true, 8)] {
            let mut program = Program::over(&[2, 8]);
            let element = program.push(DType::SFloat, StepKind::Load(0));
            let power = program.push_op(Op::Exp, DType::SFloat, &[element]);
            let fold = Fold { reduction: Reduction::Sum, skip_nan: false, value: power };
            let sum = program.push(DType::SFloat, StepKind::Fold(fold));
            let root = program.push_op(Op::Sqrt, DType::SFloat, &[sum]);
            let share = program.push_op(Op::Div, DType::SFloat, &[power, root]);
            let other = if needs_element_again { element } else { sum };
            let value = program.push_op(Op::Mul, DType::SFloat, &[share, other]);
            program.stores.push(Store { value, access: 0, displacement: None });
            assert_eq!(varying(&program.steps), [true, true, false, false, true, true]);
            assert_eq!(held_bytes(&program), bytes);
        }
    }
}
