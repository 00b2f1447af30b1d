//! Running the kernels of a plan, one by one.

use std::sync::{Arc, OnceLock};

use cumo_ir::routines::Routine;
use cumo_ir::{Ending, ErrorKind, Layout, Program, Reduced, Result, Scan, StepId, Store, stats};
use smallvec::SmallVec;

use super::bands;
use super::budget::count_structure;
use super::edges::is_at_edges;
use super::lowering::{Lowering, Read, Values};
use super::prepared::Prepared;
use super::updates::Target;
use super::window::Window;
use crate::graph::{Flag, Primitive, registry};
use crate::plan::{Form, Future, Id, Kernel};
use crate::storage::{Block, pressure};

/// A smaller result is not worth a recipe.
const LEAST_TRANSIENT_BYTES: usize = 8 << 10;
/// A recipe may keep alive this many times its result's bytes, of blocks that cannot be computed again.
const MAX_RECIPE_WEIGHT: usize = 16;
/// A kernel that overwrites an operand cannot be interrupted, so it may last this many long waits at most.
const MAX_UNINTERRUPTED_WAITS: usize = 128;

pub struct Run<'a> {
    pub window: Window,
    pub prepared: &'a Prepared,
    pub target: Target,
}

/// Sources that a kernel overwrites.
pub type Donors = SmallVec<[Id; 2]>;

impl Run<'_> {
    pub fn kernel(&mut self, kernel: &Kernel, epilogue: Option<&Kernel>) -> Result<()> {
        let (first, _) = kernel.outputs[0];
        let blocks = match (&self.window.work(first).1.primitive, self.prepared.plan.forms[first]) {
            (Primitive::Routine(routine), _) => [self.routine(first, routine)?].into_iter().collect(),
            (Primitive::Update { .. }, Form::Plain) => [self.update(kernel, first)?].into_iter().collect(),
            _ => self.program(kernel, epilogue)?,
        };
        let mut blocks = blocks.into_iter();
        [kernel].into_iter().chain(epilogue).for_each(|kernel| self.conclude(kernel, &mut blocks));
        Ok(())
    }

    /// Gives the outputs of a kernel that has run their blocks, and lets go of what it was the last to need.
    fn conclude(&mut self, kernel: &Kernel, blocks: impl Iterator<Item = Arc<Block>>) {
        for (&(id, _), block) in kernel.outputs.iter().zip(blocks) {
            let (stays_transient, (node, _)) = (self.keeps_recipe(id, kernel), self.window.work(id));
            stats::REPLAYS.add(node.is(Flag::Evicted).into());
            let block = node.store(block, stays_transient);
            if stays_transient {
                registry::add_transient(node);
            }
            self.window.items[id].block = Some(block);
        }
        self.note_lone_output(kernel);
        if !is_at_edges() {
            kernel.members.iter().for_each(|&id| _ = self.window.work(id).0.set(Flag::Visited));
        }
        for &(id, is_covered) in &kernel.retires {
            let (node, expression) = self.window.work(id);
            node.retire(expression);
            if is_covered {
                node.set(Flag::Spent);
            }
        }
        for &id in &kernel.releases {
            let item = &mut self.window.items[id];
            item.node.iter().for_each(|node| _ = node.evict());
            item.block = None;
        }
    }

    /// A write is left out, since it could not run in place while it is being recorded.
    fn note_lone_output(&self, kernel: &Kernel) {
        let [(id, _)] = kernel.outputs[..] else { return };
        let (node, expression) = self.window.work(id);
        let is_write = matches!(expression.primitive, Primitive::Update { .. });
        if !is_write && !kernel.is_epilogue && !self.window.items[id].is_root {
            node.note_stored_alone();
        }
    }

    pub fn lowering<'a>(&'a self, shape: &[usize], kernel: &'a Kernel) -> Lowering<'a> {
        Lowering::over(shape, &self.window, &self.prepared.outline, &self.prepared.plan, kernel)
    }

    /// Gives a new lowering the steps of a launch that ends in a kernel: an earlier window's, or else those of `lower`.
    pub fn steps<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        last: &Kernel,
        lower: impl FnOnce(&mut Lowering<'a>) -> Values,
    ) -> Values {
        let place = self.prepared.launch(last.outputs[0].0);
        if let Some(earlier) = place.and_then(OnceLock::get) {
            return lowering.resume(earlier);
        }
        let values = lower(lowering);
        if let Some((place, lowered)) = place.and_then(|place| Some((place, lowering.to_keep(&values)?))) {
            place.get_or_init(|| lowered);
        }
        values
    }

    /// Whether an output may later lose its block. That pays where its death can be known or guessed.
    fn keeps_recipe(&self, id: Id, kernel: &Kernel) -> bool {
        let (node, expression) = self.window.work(id);
        let is_eligible = self.prepared.outline.may_fuse
            && !self.window.items[id].is_kept
            && node.bytes() >= LEAST_TRANSIENT_BYTES
            && !node.device.finds_small(node.size())
            && expression.primitive.is_repeatable(node.device)
            && (self.target == Target::New || !self.window.items[id].is_root);
        let has_known_end = self.prepared.outline.entries[id].future == Future::Never
            || matches!(expression.primitive, Primitive::Update { .. })
            || node.is_from_a_loop();
        let permanent_bytes = |&source: &Id| match &self.window.items[source].node {
            Some(node) if node.permanent_block().is_none() => 0,
            _ => self.window.block(source).bytes,
        };
        is_eligible
            && has_known_end
            && kernel.sources.iter().map(permanent_bytes).sum::<usize>() / MAX_RECIPE_WEIGHT <= node.bytes()
    }

    /// Frees dead blocks before one of some size is allocated.
    pub fn make_room(&self, id: Id) {
        if self.window.work(id).0.bytes() >= pressure::NOTABLE_BYTES {
            registry::evict_some_dead();
        }
    }

    fn new_block(&self, id: Id) -> Result<Block> {
        let (node, _) = self.window.work(id);
        self.make_room(id);
        Block::uninitialised(node.device, node.dtype, node.size())
    }

    fn routine(&self, id: Id, routine: &Routine) -> Result<Arc<Block>> {
        let address = |input| {
            let block = self.window.block(self.window.source_of(input).expect("a routine reads blocks"));
            block.address_of(input.view().map_or(0, |view| view.layout.offset as usize))
        };
        let operands: SmallVec<[_; 8]> = self.window.work(id).1.inputs.iter().map(address).collect();
        let output = self.new_block(id)?;
        // SAFETY: the promise of whoever recorded it. The window holds the operands, and the output is new.
        unsafe { bands::call(&routine.bound(&operands, output.address), self.window.work(id).0) }
            .map(|()| output.shared())
    }

    /// Elementwise outputs and reductions, or a scan. The blocks of an epilogue come last.
    fn program(&self, kernel: &Kernel, epilogue: Option<&Kernel>) -> Result<SmallVec<[Arc<Block>; 2]>> {
        let own_kernel = |id: Id| match (&self.window.work(id).1.primitive, self.prepared.plan.forms[id]) {
            (primitive @ (Primitive::Reduce { .. } | Primitive::Scan { .. }), Form::Plain) => Some(primitive),
            _ => None,
        };
        let ids = || kernel.outputs.iter().map(|&(id, _)| id);
        let (first, shape) = (kernel.outputs[0].0, &self.window.work(kernel.outputs[0].0).0.shape);
        let mut lowering = self.lowering(own_kernel(first).map_or(shape, |primitive| primitive.space(shape)), kernel);
        let values = self.steps(&mut lowering, epilogue.unwrap_or(kernel), |lowering| {
            let mut values: Values = ids()
                .map(|id| if own_kernel(id).is_some() { lowering.first_input(id) } else { lowering.member(id) })
                .collect();
            if let Some(epilogue) = epilogue {
                lowering.start_epilogue(epilogue, ids().zip(values.iter().copied()));
                values.extend(epilogue.outputs.iter().map(|&(id, _)| lowering.member(id)));
            }
            values
        });
        let (values, late_values) = values.split_at(kernel.outputs.len());
        let late_blocks = match epilogue {
            Some(epilogue) => self.store_epilogue(&mut lowering, epilogue, late_values)?,
            None => SmallVec::new(),
        };
        let Lowering { program, reads, .. } = &mut lowering;

        let (mut donors, mut fresh) = (Donors::new(), SmallVec::<[Option<Block>; 2]>::new());
        for id in ids() {
            let suits =
                |&source: &Id| !donors.contains(&source) && self.can_overwrite(source, id, program, reads, values);
            let donor = kernel.releases.iter().copied().filter(|_| own_kernel(id).is_none()).find(suits);
            fresh.push(if donor.is_some() { None } else { Some(self.new_block(id)?) });
            donors.extend(donor);
        }
        // Nothing fails between taking a donor's block and the launch, but another thread may have got hold of it.
        let mut taken = Donors::new();
        for ((id, block), &donor) in ids().zip(&mut fresh).filter(|(_, block)| block.is_none()).zip(&donors) {
            if self.take(donor) { taken.push(donor) } else { *block = Some(self.new_block(id)?) }
        }
        let (mut folds, mut blocks) = (SmallVec::new(), taken.iter().map(|&donor| self.window.block(donor)));
        for ((id, &value), block) in ids().zip(values).zip(&fresh) {
            let block = block.as_ref().unwrap_or_else(|| blocks.next().expect("it has a donor"));
            match own_kernel(id) {
                Some(Primitive::Reduce { along, fold, .. }) => {
                    program.along = along.clone();
                    folds.push(Reduced { fold: fold.of(value), dtype: block.dtype, address: block.address });
                }
                Some(Primitive::Scan { along, fold }) => {
                    program.along = along.clone();
                    program.ending = Ending::Scan(Scan { fold: fold.of(value), address: block.address });
                }
                _ => {
                    let access = block.access(&Layout::contiguous(&program.shape), &program.shape);
                    // Its own access even in a donor's place, so that one compiled kernel serves with or without one.
                    let access = program.add_access(access);
                    program.stores.push(Store { value, access, displacement: None });
                }
            }
        }
        if !folds.is_empty() {
            program.ending = Ending::Reduce(folds);
        }
        // SAFETY: it writes new blocks, and donors that only the window holds and that it reads at the same elements.
        unsafe { self.launch(program, &taken, taken.is_empty()) }?;
        let mut blocks = taken.iter().map(|&donor| self.window.block(donor).clone());
        let blocks = fresh.into_iter().filter_map(|block| block.map(Block::shared).or_else(|| blocks.next()));
        Ok(blocks.chain(late_blocks).collect())
    }

    /// Its outputs take new blocks, since the reductions may still be reading any old one.
    fn store_epilogue(
        &self,
        lowering: &mut Lowering<'_>,
        epilogue: &Kernel,
        values: &[StepId],
    ) -> Result<SmallVec<[Arc<Block>; 2]>> {
        let store = |(&(id, _), &value): (&(Id, _), _)| {
            let block = self.new_block(id)?;
            let access = lowering.program.add_access(block.access(&lowering.positions, &lowering.positions.shape));
            lowering.program.stores.push(Store { value, access, displacement: None });
            Ok(block.shared())
        };
        epilogue.outputs.iter().zip(values).map(store).collect()
    }

    /// Whether an output can take the place of a source. A back end may store or fold a load from where it lies, so such
    /// a load must not be overwritten.
    fn can_overwrite(&self, source: Id, output: Id, program: &Program, reads: &[Read], values: &[StepId]) -> bool {
        let (block, (node, _)) = (self.window.block(source), self.window.work(output));
        let own_elements = block.access(&Layout::contiguous(&program.shape), &program.shape);
        let is_harmless = |read: &Read| {
            read.is_plain && program.accesses[read.access as usize] == own_elements && !values.contains(&read.step)
        };
        (block.dtype, block.len) == (node.dtype, node.size())
            && block.dtype != cumo_ir::DType::Bit
            && self.can_give_up(source, program)
            && reads.iter().filter(|read| read.source == source).all(is_harmless)
    }

    /// Whether [`Run::take`] is likely to succeed, and the program short enough to run without a look at interrupts.
    pub fn can_give_up(&self, source: Id, program: &Program) -> bool {
        self.window.items[source].node.as_ref().is_some_and(|node| node.is_transient())
            && Arc::strong_count(self.window.block(source)) == 2
            && program.cost_with_values() / MAX_UNINTERRUPTED_WAITS < self.window.device.traits().long_cost
    }

    /// Takes a source's block from its node, and says whether the window now has it to itself.
    pub fn take(&self, source: Id) -> bool {
        let block = self.window.block(source);
        let is_taken = self.window.items[source].node.as_ref().is_some_and(|node| node.evict()) && block.has_only(1);
        if is_taken {
            block.forget_bounds();
        }
        is_taken
    }

    /// # Safety
    /// The blocks that the program writes are live, and nothing else uses them meanwhile.
    pub unsafe fn launch(&self, program: &mut Program, taken: &[Id], may_be_abandoned: bool) -> Result<()> {
        // SAFETY: the caller's promise. The window holds what it reads, and index lists were checked against their axes.
        let outcome = unsafe { self.window.device.run(program, may_be_abandoned) };
        match &outcome {
            Ok(()) => count_structure(program),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                for (item, node) in
                    taken.iter().map(|&id| &self.window.items[id]).filter_map(|item| Some((item, item.node.as_ref()?)))
                {
                    item.block.iter().for_each(|block| _ = node.store(block.clone(), true));
                    registry::add_transient(node);
                }
            }
            Err(_) => {}
        }
        outcome
    }
}
