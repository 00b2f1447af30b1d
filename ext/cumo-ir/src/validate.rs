//! The check that stands between building a program and letting a back end trust it.

use crate::*;

impl Program {
    /// Whether the program keeps the rules in its documentation. It cannot see displacements, which are data.
    pub fn is_well_formed(&self) -> bool {
        self.size() > 0
            && self.along.start <= self.along.end
            && self.along.end <= self.shape.len()
            && self.steps.len() <= MAX_STEPS
            && self.accesses.len() <= MAX_ACCESSES
            && self.accesses.iter().all(|access| access.strides.len() == self.shape.len())
            && (self.shifts.is_empty() || self.shifts_are_well_formed())
            && self.steps.iter().enumerate().all(|(position, step)| self.step_is_well_formed(position, step))
            && self.stores.iter().all(|store| self.reaches_safely(store.access, store.displacement))
            && self.ending_is_well_formed()
    }

    fn shifts_are_well_formed(&self) -> bool {
        let fits = |(span, &extent): (&Span, &usize)| span.by < extent && (1..=extent).contains(&span.len);
        let has_spans = |shift: &Shift| shift.spans.len() == self.shape.len();
        self.shifts.len() <= MAX_SHIFTS
            && self.shifts.iter().all(|shift| has_spans(shift) && shift.spans.iter().zip(&self.shape).all(fits))
            && self.stores.iter().all(|store| store.displacement.is_none() && self.shift_of(store.access).is_none())
            && !self.has_fold_steps()
            && !matches!(self.ending, Ending::Scan(_))
    }

    fn reaches_safely(&self, id: AccessId, displacement: Option<StepId>) -> bool {
        let Access { offset, ref strides, len, .. } = self.accesses[id as usize];
        match displacement {
            Some(step) => self.dtype_of(step) == DType::Int64,
            None if self.shifts.is_empty() => extent::stays_inside(&self.shape, offset, strides, len),
            None => extent::stays_inside(&self.extents_of(id), offset, strides, len),
        }
    }

    fn fold_result(&self, fold: Fold) -> Option<DType> {
        fold.reduction.result(self.dtype_of(fold.value))
    }

    fn step_is_well_formed(&self, position: usize, step: &Step) -> bool {
        let inputs = step.kind.inputs();
        inputs.iter().all(|&input| (input as usize) < position)
            && match step.kind {
                StepKind::Load(access) => self.reaches_safely(access, None),
                StepKind::Gather { access, displacement } => self.reaches_safely(access, Some(displacement)),
                StepKind::Coordinate(_) => step.dtype == DType::Int64,
                StepKind::Inside(shift) => step.dtype == DType::Bit && (shift as usize) < self.shifts.len(),
                StepKind::Scalar(scalar) => self.scalars[scalar as usize].dtype() == step.dtype,
                StepKind::Random { .. } => matches!(step.dtype, DType::UInt32 | DType::UInt64),
                StepKind::Cast(input) => self.dtype_of(input).has_kernel_to(step.dtype),
                StepKind::Apply { op, on, .. } => op.signature(on).is_some_and(|signature| {
                    signature.result == step.dtype
                        && !signature.is_widened
                        && inputs.iter().zip(signature.args).all(|(&input, &dtype)| self.dtype_of(input) == dtype)
                }),
                StepKind::Fold(fold) => match &self.ending {
                    Ending::Stores => {
                        self.fold_result(fold) == Some(step.dtype)
                            && !fold.reduction.gives_position()
                            && self.extents().allow_fold_steps()
                    }
                    Ending::Reduce(outputs) => outputs.iter().any(|own| (own.fold, own.dtype) == (fold, step.dtype)),
                    Ending::Scan(_) => false,
                },
            }
    }

    fn epilogue_is_well_formed(&self) -> bool {
        let first = self.body().len() as StepId;
        let stays = |id: AccessId| {
            let strides = &self.accesses[id as usize].strides[self.along.clone()];
            self.shift_of(id).is_none() && strides.iter().all(|&stride| stride == 0)
        };
        let stands_alone = |&Step { mut kind, .. }: &Step| match kind {
            StepKind::Fold(fold) => fold.value < first,
            StepKind::Inside(_) => false,
            _ => kind.inputs().iter().all(|&input| input >= first) && kind.access_mut().is_none_or(|id| stays(*id)),
        };
        self.steps[first as usize..].iter().all(stands_alone)
            && self.stores.iter().all(|store| store.value < first || stays(store.access))
    }

    fn ending_is_well_formed(&self) -> bool {
        match &self.ending {
            Ending::Stores => true,
            Ending::Reduce(outputs) => {
                let typed = |output: &Reduced| {
                    let narrowed = output.fold.reduction.gives_position() && output.dtype == DType::Int32;
                    self.fold_result(output.fold).is_some_and(|dtype| dtype == output.dtype || narrowed)
                };
                let order = |output: &Reduced| Order::of(self.dtype_of(output.fold.value));
                (1..=MAX_FOLDS).contains(&outputs.len())
                    && outputs.iter().all(typed)
                    && outputs.iter().all(|one| outputs.iter().all(|other| order(one).suits(order(other))))
                    && self.epilogue_is_well_formed()
                    && self.stores.iter().all(|store| store.displacement.is_none())
            }
            Ending::Scan(Scan { fold, .. }) => {
                matches!(fold.reduction, Reduction::Sum | Reduction::Prod)
                    && self.dtype_of(fold.value) != DType::Bit
                    && !self.dtype_of(fold.value).is_half()
                    && self.stores.is_empty()
            }
        }
    }
}
