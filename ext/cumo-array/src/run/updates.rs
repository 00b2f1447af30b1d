//! Running a write to a region: in place where the old values are needed no more, and otherwise into a copy.

use std::sync::Arc;

use cumo_ir::{DType, Layout, Program, Result, StepKind, Store};

use super::kernels::Run;
use super::lowering::{Lowering, Values};
use super::readings::are_disjoint;
use crate::graph::{Primitive, Value};
use crate::plan::{Id, Kernel};
use crate::storage::{Block, View};

/// Where the result of a run goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// Into any block, which it may later lose.
    New,
    /// Into any block, for good.
    Permanent,
    /// The result is an update, whose caller gives up the old block.
    OldOrNew,
    /// The same, but other code has the old block's address.
    Old,
}

impl Target {
    pub fn is_old_block(self) -> bool {
        matches!(self, Target::OldOrNew | Target::Old)
    }
}

impl Run<'_> {
    pub fn update(&self, kernel: &Kernel, id: Id) -> Result<Arc<Block>> {
        let (node, expression) = self.window.work(id);
        let Primitive::Update { region } = &expression.primitive else { unreachable!("it is an update") };
        let mut lowering = self.lowering(&region.layout.shape, kernel);
        let value = self.steps(&mut lowering, kernel, |lowering| Values::from_slice(&[lowering.first_input(id)]))[0];
        let store = |mut lowering: Lowering<'_>, value, block: &Block, taken: &[Id], may_be_abandoned| {
            let (access, displacement) = lowering.locate(block, region);
            lowering.program.stores.push(Store { value, access, displacement });
            // SAFETY: the block is new, or given up, and then no element that is written is read at another position.
            unsafe { self.launch(&mut lowering.program, taken, may_be_abandoned) }
        };
        let into_new = |lowering, value| {
            self.make_room(id);
            let block = match (&expression.inputs[1], self.window.source_of(&expression.inputs[1])) {
                (Value::Scalar(old), _) => Block::filled_around(region, node.device, *old, node.size()),
                (_, base) => self.window.block(base.expect("the base is a block")).copy_around(region),
            }?;
            store(lowering, value, &block, &[], true).map(|()| block.shared())
        };

        let target = if self.window.items[id].is_root { self.target } else { Target::New };
        let is_given = target.is_old_block();
        let is_free =
            |base: &Id| is_given || kernel.releases.contains(base) && self.can_give_up(*base, &lowering.program);
        let Some(base) = self.window.source_of(&expression.inputs[1]).filter(is_free) else {
            return into_new(lowering, value);
        };
        let (old, overlaps) = (self.window.block(base), overlaps(&lowering, base, region, node.dtype));
        if overlaps && target != Target::Old && 2 * region.layout.size() >= node.size() && region.terms.is_empty() {
            return into_new(lowering, value);
        }
        // The new values wait here while the old ones are still read.
        let mut value = value;
        let staged =
            overlaps.then(|| Block::uninitialised(node.device, node.dtype, region.layout.size())).transpose()?;
        if let Some(staged) = &staged {
            let dense = |program: &mut Program| {
                program.add_access(staged.access(&Layout::contiguous(&program.shape), &program.shape))
            };
            let access = dense(&mut lowering.program);
            lowering.program.stores.push(Store { value, access, displacement: None });
            // SAFETY: it writes a new block.
            unsafe { self.launch(&mut lowering.program, &[], true) }?;
            lowering = self.lowering(&region.layout.shape, kernel);
            let access = dense(&mut lowering.program);
            value = lowering.program.push(node.dtype, StepKind::Load(access));
        }
        if !is_given && !self.take(base) {
            return into_new(lowering, value);
        }
        old.forget_bounds();
        store(lowering, value, old, if is_given { &[] } else { std::slice::from_ref(&base) }, false)
            .map(|()| old.clone())
    }
}

/// Whether the program might read an element of the region at a position other than the one that writes it.
fn overlaps(lowering: &Lowering<'_>, base: Id, region: &View, dtype: DType) -> bool {
    let Program { shape, accesses, .. } = &lowering.program;
    let is_harmless = |access: u16| {
        let access = &accesses[access as usize];
        let read = Layout { shape: shape.clone(), strides: access.strides.clone(), offset: access.offset };
        // Bits that share a word cannot be read and written by different threads.
        (read.offset, &read.strides) == (region.layout.offset, &region.layout.strides_over(shape))
            || dtype != DType::Bit && are_disjoint(&read, &region.layout)
    };
    let mut reads = lowering.reads.iter().filter(|read| read.source == base);
    reads.any(|read| !region.terms.is_empty() || !read.is_plain || !is_harmless(read.access))
}
