//! From the members of a planned kernel to the steps of a program.

use cumo_ir::{Access, AccessId, DType, Extents, Layout, Op, Program, Scalar, Shift, Span, Step, StepId, StepKind};
use smallvec::SmallVec;

use super::outlining::layout_of;
use super::readings::{compose, indices_at, spread};
use super::window::Window;
use crate::graph::{Node, Primitive, Value};
use crate::plan::{Form, Id, Kernel, Mode, Outline, Plan, Reading};
use crate::storage::{Block, Term, View};

/// Where a kernel needs a value: for each of its own positions, a flat position in that value.
#[derive(Clone, PartialEq)]
struct Place {
    mode: Mode,
    /// Over the kernel's shape, or the part of it that the shift leaves.
    positions: Layout,
    displacement: Option<StepId>,
    shift: Option<usize>,
}

/// One way in which the program reads a stored item.
#[derive(Clone, Copy)]
pub struct Read {
    pub source: Id,
    pub step: StepId,
    pub access: AccessId,
    /// Each position reads the element that the access names, without a shift or a displacement.
    pub is_plain: bool,
}

/// The steps of a launch, before it has any place for its results. It serves each window of the same fingerprint.
pub struct Lowered {
    program: Program,
    reads: SmallVec<[Read; 4]>,
    scalars: Scalars,
    positions: Layout,
    values: Values,
}

/// By the item and the input. Equal values of different inputs stay apart, so that values don't shape the kernel.
type Scalars = SmallVec<[(Id, usize, StepId); 8]>;
/// The steps that a launch stores or folds.
pub type Values = SmallVec<[StepId; 4]>;

pub struct Lowering<'a> {
    pub program: Program,
    pub reads: SmallVec<[Read; 4]>,
    window: &'a Window,
    outline: &'a Outline,
    plan: &'a Plan,
    kernel: &'a Kernel,
    /// For each position of the program, the one in the kernel's outputs. The two differ in an epilogue.
    pub positions: Layout,
    /// The steps from here on are the current kernel's.
    first_step: usize,
    /// The results that an epilogue works on.
    folded: SmallVec<[(Id, StepId); 2]>,
    computed: Vec<(Id, Place, StepId)>,
    scalars: Scalars,
    /// Displacements, each with a scale and the product. The plan counts a gather once, however often it is read.
    multiples: Vec<(StepId, isize, StepId)>,
}

impl<'a> Lowering<'a> {
    pub fn over(shape: &[usize], window: &'a Window, outline: &'a Outline, plan: &'a Plan, kernel: &'a Kernel) -> Self {
        let (reads, first_step, folded, computed, scalars, multiples) = Default::default();
        let (program, positions) = (Program::over(shape), Layout::contiguous(shape));
        Lowering {
            program,
            reads,
            window,
            outline,
            plan,
            kernel,
            positions,
            first_step,
            folded,
            computed,
            scalars,
            multiples,
        }
    }

    /// What it has so far, unless two items have one block and so share a step, which they might not do next time.
    pub fn to_keep(&self, values: &Values) -> Option<Box<Lowered>> {
        let Lowering { program, reads, scalars, positions, .. } = self;
        let is_shared =
            |read: &Read| reads.iter().any(|other| other.access == read.access && other.source != read.source);
        (!reads.iter().any(is_shared)).then(|| {
            let (program, reads, scalars) = (program.clone(), reads.clone(), scalars.clone());
            Box::new(Lowered { program, reads, scalars, positions: positions.clone(), values: values.clone() })
        })
    }

    /// Takes over the steps of an earlier window, and gives them the blocks and the scalars of its own.
    pub fn resume(&mut self, earlier: &Lowered) -> Values {
        self.program = earlier.program.clone();
        self.reads.extend_from_slice(&earlier.reads);
        self.positions = earlier.positions.clone();
        for read in &earlier.reads {
            let (access, block) = (&mut self.program.accesses[read.access as usize], self.window.block(read.source));
            (access.address, access.len) = (block.address, block.len);
        }
        for &(id, position, step) in &earlier.scalars {
            let StepKind::Scalar(index) = self.program.steps[step as usize].kind else { unreachable!("it is one") };
            self.program.scalars[index as usize] = self.scalar(id, position);
        }
        Values::from_slice(&earlier.values)
    }

    /// An input that is a number, in the dtype that its op computes in.
    fn scalar(&self, id: Id, position: usize) -> Scalar {
        let (_, expression) = self.window.work(id);
        let Value::Scalar(scalar) = expression.inputs[position] else { unreachable!("it is a number") };
        if expression.primitive.is_widened() { scalar.cast(scalar.dtype().computes_in()) } else { scalar }
    }

    /// Goes on to the epilogue of some reductions, which are given with the steps that they fold.
    pub fn start_epilogue(&mut self, kernel: &'a Kernel, folds: impl Iterator<Item = (Id, StepId)>) {
        (self.kernel, self.first_step) = (kernel, self.program.steps.len());
        (self.computed, self.multiples) = Default::default();
        for (id, value) in folds.filter(|(id, _)| kernel.sources.contains(id)) {
            let (node, expression) = self.window.work(id);
            let Primitive::Reduce { over, along, fold } = &expression.primitive else { unreachable!("it is folded") };
            let mut results = over.clone();
            results[along.clone()].fill(1);
            self.positions = spread(&Layout::contiguous(&results), over);
            self.folded.push((id, self.program.push(node.dtype, StepKind::Fold(fold.of(value)))));
        }
    }

    fn own_place(&self) -> Place {
        Place { mode: Mode::Identity, positions: self.positions.clone(), displacement: None, shift: None }
    }

    /// An elementwise member, at the kernel's own positions.
    pub fn member(&mut self, id: Id) -> StepId {
        self.item(id, &self.own_place())
    }

    /// What a reduction, a scan or an update takes in.
    pub fn first_input(&mut self, id: Id) -> StepId {
        self.input(id, 0, &self.own_place())
    }

    /// The access and the displacement that name the elements of a region.
    pub fn locate(&mut self, block: &Block, region: &View) -> (AccessId, Option<StepId>) {
        let (place, space) = (self.own_place(), &region.layout.shape);
        let displacement = self.displacement(&region.terms, space, &place, None);
        (self.access(block.address, block.len, &region.layout, None), displacement)
    }

    fn item(&mut self, id: Id, place: &Place) -> StepId {
        if let Some(&(_, step)) = self.folded.iter().find(|(known, _)| *known == id) {
            return step;
        }
        if self.kernel.members.binary_search(&id).is_err() {
            let (step, access) = self.load(self.window.block(id), place);
            let is_plain = place.displacement.is_none() && place.shift.is_none();
            self.reads.push(Read { source: id, step, access, is_plain });
            return step;
        }
        if let Some(&(.., step)) = self.computed.iter().find(|(known, its, _)| *known == id && its == place) {
            return step;
        }
        let step = self.compute(id, place);
        self.computed.push((id, place.clone(), step));
        step
    }

    fn compute(&mut self, id: Id, place: &Place) -> StepId {
        let (node, expression) = self.window.work(id);
        match (&expression.primitive, self.plan.forms[id]) {
            (&Primitive::Map { op, on }, _) => {
                let mut args = [0; 3];
                (0..expression.inputs.len()).for_each(|position| args[position] = self.input(id, position, place));
                if !expression.primitive.is_widened() {
                    return self.program.push_op(op, on, &args);
                }
                for arg in &mut args[..op.arity()] {
                    *arg = self.cast(*arg, self.program.dtype_of(*arg).computes_in());
                }
                let wide = self.program.push_op(op, on.computes_in(), &args);
                self.cast(wide, node.dtype)
            }
            (Primitive::Cast | Primitive::Extract, _) => {
                let value = self.input(id, 0, place);
                self.cast(value, node.dtype)
            }
            (Primitive::Roll { by }, _) => {
                let spans = by.iter().zip(&node.shape).map(|(&by, &len)| Span { by, len });
                let rolled = self.shifted(spans.collect(), Mode::Linear);
                self.input(id, 0, &rolled)
            }
            (Primitive::Reduce { along, fold, .. }, Form::FoldStep) => {
                self.program.along = along.clone();
                let value = self.first_input(id);
                self.program.push(node.dtype, StepKind::Fold(fold.of(value)))
            }
            (Primitive::Reduce { over, along, .. }, Form::Unrolled) => {
                self.sum(id, node, Extents::of(over, along), place)
            }
            (Primitive::Update { region }, Form::Select) => {
                let corner = indices_at(region.layout.offset as usize, &node.shape);
                let span = |axis: usize| Span {
                    by: (node.shape[axis] - corner[axis]) % node.shape[axis],
                    len: region.layout.shape[axis],
                };
                let inside =
                    self.shifted((0..corner.len()).map(span).collect(), Mode::of_region(&self.outline.entries[id]));
                let is_inside = self.push_once(DType::Bit, StepKind::Inside(inside.shift.unwrap_or(0) as u16));
                let new = self.input(id, 0, &inside);
                let old = match self.window.source_of(&expression.inputs[1]) {
                    Some(base) => self.item(base, place),
                    None => self.input(id, 1, place),
                };
                let args = [is_inside, new, old];
                self.program.push_op(Op::Select, node.dtype, &args)
            }
            _ => unreachable!("the plan gives {} a kernel of its own", expression.primitive.name()),
        }
    }

    /// A short sum as additions, in the width and the order that the back ends' own sums have.
    fn sum(&mut self, id: Id, node: &Node, extents: Extents, place: &Place) -> StepId {
        let wide = if node.dtype.is_inexact() { node.dtype.upcast(DType::DFloat) } else { node.dtype };
        let mut terms = Layout::contiguous(&node.shape);
        terms.strides.iter_mut().filter(|stride| **stride >= extents.inner as isize).for_each(|stride| {
            *stride *= extents.along as isize;
        });
        let mut sum = self.program.push_scalar(Scalar::zero(wide));
        for term in 0..extents.along {
            terms.offset = (term * extents.inner) as isize;
            let place = Place { mode: Mode::Linear, positions: compose(&place.positions, &terms), ..*place };
            let value = self.input(id, 0, &place);
            let value = self.cast(value, wide);
            sum = self.program.push_op(Op::Add, wide, &[sum, value]);
        }
        self.cast(sum, node.dtype)
    }

    /// The place of all of a value that is seen through a shift.
    fn shifted(&mut self, spans: SmallVec<[Span; 4]>, mode: Mode) -> Place {
        let positions = Layout::contiguous(&spans.iter().map(|span| span.len).collect::<cumo_ir::Shape>());
        let shifts = &mut self.program.shifts;
        let shift = shifts.iter().position(|shift| shift.spans == spans).unwrap_or_else(|| {
            shifts.push(Shift { spans, accesses: 0 });
            shifts.len() - 1
        });
        Place { mode, positions, displacement: None, shift: Some(shift) }
    }

    /// One input of an item, given the place in the item's space.
    fn input(&mut self, id: Id, position: usize, place: &Place) -> StepId {
        let (node, expression) = self.window.work(id);
        let (input, space) = (&expression.inputs[position], expression.primitive.space(&node.shape));
        match input {
            Value::Scalar(_) => {
                let mut own = self.scalars.iter().filter(|known| usize::from(known.2) >= self.first_step);
                if let Some(&(.., step)) = own.find(|known| (known.0, known.1) == (id, position)) {
                    return step;
                }
                let step = self.program.push_scalar(self.scalar(id, position));
                self.scalars.push((id, position, step));
                step
            }
            Value::Coordinates(layout) => {
                let place = self.through(place, &spread(layout, space));
                let access = self.access(0, 0, &place.positions, place.shift);
                let step = self.push_once(DType::Int64, StepKind::Coordinate(access));
                self.plus(place.displacement, step)
            }
            Value::Random(draws) => {
                let place = self.through(place, &spread(&draws.positions, space));
                let position = self.access(0, 0, &place.positions, place.shift);
                self.program.streams.push(draws.stream);
                let stream = self.program.streams.len() as u16 - 1;
                self.program.push(draws.dtype, StepKind::Random { algorithm: draws.algorithm, stream, position })
            }
            Value::Leaf(_) | Value::Node(_) => {
                let edges = &self.outline.entries[id].edges;
                let edge = edges.iter().find(|edge| usize::from(edge.input) == position).expect("it has a source");
                match place.mode.through(edge) {
                    _ if edge.reading == Reading::Same => self.item(edge.source, place),
                    Mode::Identity => self.member(edge.source),
                    mode => {
                        let mut next = self.through(place, &layout_of(input, space).expect("it has a source"));
                        let terms = input.view().map_or(&[][..], |view| &view.terms);
                        next.displacement = self.displacement(terms, space, place, next.displacement);
                        self.item(edge.source, &Place { mode, ..next })
                    }
                }
            }
        }
    }

    fn through(&mut self, place: &Place, layout: &Layout) -> Place {
        let displacement = place.displacement.and_then(|step| {
            let scale = layout.flat_stride().expect("the plan gathers from flat formulas only");
            (scale != 0).then(|| self.times(step, scale))
        });
        Place { positions: compose(&place.positions, layout), displacement, ..*place }
    }

    /// Adds what some index lists give at a place.
    fn displacement(
        &mut self,
        terms: &[Term],
        space: &[usize],
        place: &Place,
        start: Option<StepId>,
    ) -> Option<StepId> {
        terms.iter().fold(start, |sum, term| {
            let place = self.through(place, &spread(&term.layout, space));
            let (index, _) = self.load(&term.indices, &place);
            let index = self.cast(index, DType::Int64);
            let step = self.times(index, term.scale);
            Some(self.plus(sum, step))
        })
    }

    fn times(&mut self, step: StepId, scale: isize) -> StepId {
        if scale == 1 {
            return step;
        }
        if let Some(&(.., product)) = self.multiples.iter().find(|known| (known.0, known.1) == (step, scale)) {
            return product;
        }
        let factor = self.program.push_scalar(Scalar::new(scale as i64));
        let product = self.program.push_op(Op::Mul, DType::Int64, &[step, factor]);
        self.multiples.push((step, scale, product));
        product
    }

    fn plus(&mut self, sum: Option<StepId>, step: StepId) -> StepId {
        let addition = |sum| StepKind::Apply { op: Op::Add, on: DType::Int64, args: [sum, step, 0] };
        sum.map_or(step, |sum| self.push_once(DType::Int64, addition(sum)))
    }

    fn load(&mut self, block: &Block, place: &Place) -> (StepId, AccessId) {
        let access = self.access(block.address, block.len, &place.positions, place.shift);
        let kind =
            place.displacement.map_or(StepKind::Load(access), |displacement| StepKind::Gather { access, displacement });
        (self.push_once(block.dtype, kind), access)
    }

    fn access(&mut self, address: u64, len: usize, layout: &Layout, shift: Option<usize>) -> AccessId {
        let access = Access { address, len, offset: layout.offset, strides: layout.strides_over(&layout.shape) };
        self.program.access_once(access, shift)
    }

    fn cast(&mut self, step: StepId, dtype: DType) -> StepId {
        let from = self.program.dtype_of(step);
        let step = match () {
            _ if from == dtype => return step,
            _ if from.has_kernel_to(dtype) => step,
            _ if from.is_half() || from.size() <= 2 => self.cast(step, DType::SFloat),
            // Single precision would round it a first time.
            _ => {
                let args = [self.cast(step, DType::DFloat), 0, 0];
                let odd =
                    self.push_once(DType::DFloat, StepKind::Apply { op: Op::RoundToOdd, on: DType::DFloat, args });
                self.cast(odd, DType::SFloat)
            }
        };
        self.push_once(dtype, StepKind::Cast(step))
    }

    fn push_once(&mut self, dtype: DType, kind: StepKind) -> StepId {
        let known = self.program.steps[self.first_step..].iter().position(|step| *step == Step { dtype, kind });
        known.map_or_else(|| self.program.push(dtype, kind), |position| (self.first_step + position) as StepId)
    }
}
