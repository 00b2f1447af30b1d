//! Cutting a program with shifts into boxes, in each of which every access is a plain strided walk.

use cumo_ir::{AccessId, MAX_ACCESSES, MAX_STEPS, Op, Program, Result, Scalar, Span, StepId, StepKind};
use smallvec::SmallVec;

/// Boxes that cut rows of up to this many elements share their cache lines, as the columns of a `stack` do.
const SHORT_ROW: usize = 32;

/// Visits collapsed programs without shifts, which together do what this one does. It must end in stores.
pub fn for_each(program: &Program, visit: &mut dyn FnMut(&Program) -> Result<()>) -> Result<()> {
    let Some(axis) = (0..program.shape.len()).find(|&axis| program.is_shifted_along(axis)) else {
        return visit(&collapsed(unshifted(program.clone())));
    };
    let extent = program.shape[axis];
    let ends = |Span { by, len }: Span| [(extent - by) % extent, (extent - by + len) % extent];
    let mut cuts: SmallVec<[usize; 16]> =
        program.shifts.iter().flat_map(|shift| ends(shift.spans[axis])).chain([0, extent]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut slabs = cuts.windows(2).map(|cut| slab(program, axis, cut[0], cut[1] - cut[0]));
    let is_last_cut = (axis + 1..program.shape.len()).all(|later| !program.is_shifted_along(later));
    if !is_last_cut || program.shape[axis..].iter().product::<usize>() > SHORT_ROW {
        return slabs.try_for_each(|slab| for_each(&slab, visit));
    }
    let mut joined = Vec::<Program>::new();
    for next in slabs.map(unshifted) {
        match joined.iter_mut().find(|earlier| has_room(earlier, &next)) {
            Some(earlier) => absorb(earlier, &next),
            None => joined.push(next),
        }
    }
    joined.into_iter().try_for_each(|part| visit(&collapsed(part)))
}

fn unshifted(mut program: Program) -> Program {
    decide(&mut program, |_| Some(true));
    program.shifts.clear();
    program
}

fn collapsed(mut program: Program) -> Program {
    program.collapse();
    program
}

fn has_room(program: &Program, other: &Program) -> bool {
    program.shape == other.shape
        && program.steps.len() + other.steps.len() <= MAX_STEPS
        && program.accesses.len() + other.accesses.len() <= MAX_ACCESSES
}

/// Adds the work of another box of the same program and shape. What both load or compute is then done once.
fn absorb(program: &mut Program, other: &Program) {
    let access_to = |program: &mut Program, access: AccessId| {
        let own = &other.accesses[access as usize];
        let strides = || own.strides.iter().zip(&other.shape);
        let is_same = |known: &cumo_ir::Access| {
            (known.address, known.offset) == (own.address, own.offset)
                && strides().zip(&known.strides).all(|((own, &extent), its)| own == its || extent == 1)
        };
        let known = program.accesses.iter().position(is_same);
        known.map_or_else(|| program.add_access(own.clone()), |known| known as AccessId)
    };
    let mut places = SmallVec::<[StepId; 32]>::new();
    for mut step in other.steps.iter().copied() {
        step.kind.inputs_mut().iter_mut().for_each(|input| *input = places[*input as usize]);
        step.kind.access_mut().into_iter().for_each(|access| *access = access_to(program, *access));
        let known = program.steps.iter().position(|known| *known == step).map(|known| known as StepId);
        places.push(match step.kind {
            // Each box has added scalars of its own.
            StepKind::Scalar(at) if program.scalars.get(at as usize) != other.scalars.get(at as usize) => {
                program.push_scalar(other.scalars[at as usize])
            }
            _ => known.unwrap_or_else(|| program.push(step.dtype, step.kind)),
        });
    }
    for mut store in other.stores.iter().copied() {
        store.value = places[store.value as usize];
        store.access = program.add_access(other.accesses[store.access as usize].clone());
        program.stores.push(store);
    }
}

/// The part of a program from `first` on along an axis, where no shift wraps or ends.
fn slab(whole: &Program, axis: usize, first: usize, len: usize) -> Program {
    let mut part = whole.clone();
    let start = |shift: usize| (first + whole.shifts[shift].spans[axis].by) % whole.shape[axis];
    let last_inside = |shift: usize| whole.shifts[shift].spans[axis].len - 1;
    for (id, access) in part.accesses.iter_mut().enumerate() {
        let shift = whole.shift_of(id as AccessId);
        let position = shift.map_or(first, |shift| start(shift).min(last_inside(shift)));
        access.offset += position as isize * access.strides[axis];
        if shift.is_some_and(|shift| start(shift) > last_inside(shift)) {
            access.strides[axis] = 0;
        }
    }
    part.shape[axis] = len;
    part.shifts.iter_mut().for_each(|shift| shift.spans[axis] = Span::whole(len));
    decide(&mut part, |shift| (start(shift) > last_inside(shift)).then_some(false));
    part
}

/// Settles the choices that hang on being inside a shift, where that is known, and drops what nothing needs then.
fn decide(program: &mut Program, is_inside: impl Fn(usize) -> Option<bool>) {
    let mut known = SmallVec::<[Option<bool>; 32]>::new();
    let mut stand_ins = SmallVec::<[StepId; 32]>::new();
    for (position, step) in program.steps.iter_mut().enumerate() {
        step.kind.inputs_mut().iter_mut().for_each(|input| *input = stand_ins[*input as usize]);
        known.push(if let StepKind::Inside(shift) = step.kind { is_inside(shift.into()) } else { None });
        stand_ins.push(match step.kind {
            StepKind::Apply { op: Op::Select, args: [condition, if_set, if_clear], .. } => {
                known[condition as usize].map_or(position as StepId, |is_set| if is_set { if_set } else { if_clear })
            }
            _ => position as StepId,
        });
        if let Some(truth) = known[position] {
            step.kind = StepKind::Scalar(program.scalars.len() as u16);
            program.scalars.push(Scalar::new(truth));
        }
    }
    if known.iter().any(Option::is_some) {
        program.stores.iter_mut().for_each(|store| store.value = stand_ins[store.value as usize]);
        prune(program);
    }
}

/// Drops the steps, accesses and cuts that no store depends on.
fn prune(program: &mut Program) {
    let mut is_needed = SmallVec::<[bool; 32]>::from_elem(false, program.steps.len());
    program.stores.iter().for_each(|store| is_needed[store.value as usize] = true);
    for (position, step) in program.steps.iter().enumerate().rev() {
        if is_needed[position] {
            step.kind.inputs().iter().for_each(|&input| is_needed[input as usize] = true);
        }
    }
    let (steps, accesses) = (std::mem::take(&mut program.steps), std::mem::take(&mut program.accesses));
    let mut kept = SmallVec::<[AccessId; 16]>::new();
    let mut renumber = |access: &mut AccessId| {
        if !kept.contains(access) {
            kept.push(*access);
        }
        *access = kept.iter().position(|other| other == access).unwrap_or_default() as AccessId;
    };
    let mut places = SmallVec::<[StepId; 32]>::new();
    for (mut step, is_needed) in steps.into_iter().zip(is_needed) {
        places.push(program.steps.len() as StepId);
        if is_needed {
            step.kind.inputs_mut().iter_mut().for_each(|input| *input = places[*input as usize]);
            step.kind.access_mut().into_iter().for_each(&mut renumber);
            program.steps.push(step);
        }
    }
    for store in &mut program.stores {
        store.value = places[store.value as usize];
        renumber(&mut store.access);
    }
    program.accesses = kept.iter().map(|&access| accesses[access as usize].clone()).collect();
    for (id, shift) in program.shifts.iter_mut().enumerate() {
        shift.accesses = kept.iter().enumerate().map(|(new, &old)| (shift.accesses >> old & 1) << new).sum();
        if shift.accesses == 0 && program.steps.iter().all(|step| step.kind != StepKind::Inside(id as u16)) {
            shift.spans = program.shape.iter().map(|&extent| Span::whole(extent)).collect();
        }
    }
}
