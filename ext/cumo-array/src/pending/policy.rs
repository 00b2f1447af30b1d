//! When pending work runs. `docs/fusion.md` gives the rules; their limits are here.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use cumo_ir::{Ending, Program, stats};
use smallvec::SmallVec;

use super::node::{Leaf, Node, Value, Weight};
use crate::storage::{Block, Device, lock, pressure};

/// These two bound recursion, the depth of `Drop` and a kernel's parameters.
const MAX_OPS: usize = 32;
const MAX_LEAVES: usize = 12;
/// What one expression may keep alive of arrays that are gone, unless its own result is larger.
const MAX_ORPHAN_BYTES: usize = 64 << 20;
/// The most intermediate results that one kernel stores for other users.
pub const MAX_EXTRA_OUTPUTS: usize = 8;
/// A pending read of a view smaller than this share of its block would make the next write copy the whole block.
const SMALL_VIEW_SHARE: usize = 8;
/// Bounds each table of program structures.
pub(super) const MAX_REMEMBERED: usize = 1 << 16;

static FUSION: AtomicBool = AtomicBool::new(true);

#[inline]
pub fn fusion_is_on() -> bool {
    FUSION.load(Ordering::Relaxed)
}

/// Returns the earlier setting.
pub fn set_fusion(on: bool) -> bool {
    FUSION.swap(on, Ordering::Relaxed)
}

/// Whether running an op costs less than recording it.
#[inline]
pub fn is_small(device: Device, size: usize) -> bool {
    device == Device::Cpu && size <= cumo_cpu::SHORT_PATH_LIMIT
}

pub fn is_small_view(size: usize, block: &Block) -> bool {
    size < block.len / SMALL_VIEW_SHARE && block.bytes >= pressure::NOTABLE_BYTES
}

/// Whether a node may stay as it is. Its estimated weight counts shared parts twice, so it is measured when in doubt.
pub fn is_within_caps(node: &Arc<Node>) -> bool {
    let max_bytes = MAX_ORPHAN_BYTES.max(node.size().saturating_mul(2 * node.dtype.size()));
    let fits = |weight: Weight, bytes| weight.ops <= MAX_OPS && weight.leaves <= MAX_LEAVES && bytes <= max_bytes;
    if fits(node.weight(), node.weight().bytes) {
        return true;
    }
    let mut census = Census::default();
    census.visit(node);
    node.set_weight(census.weight);
    fits(census.weight, census.orphan_bytes)
}

/// The bytes that a node reads of arrays that are gone.
pub fn orphan_bytes(node: &Arc<Node>) -> usize {
    let mut census = Census::default();
    census.visit(node);
    census.orphan_bytes
}

#[derive(Default)]
struct Census {
    nodes: SmallVec<[*const Node; MAX_OPS]>,
    /// Blocks, and digests of the layouts that they are read through.
    leaves: SmallVec<[(*const Block, u64); MAX_LEAVES]>,
    weight: Weight,
    orphan_bytes: usize,
}

impl Census {
    fn visit(&mut self, node: &Arc<Node>) {
        if self.nodes.contains(&Arc::as_ptr(node)) {
            return;
        }
        self.nodes.push(Arc::as_ptr(node));
        let stored = node.if_pending(|expression| {
            self.weight.ops += 1;
            for value in expression.values() {
                match value {
                    Value::Node(child) => self.visit(child),
                    Value::Leaf(leaf) => self.count_leaf(leaf),
                    Value::Scalar(_) => {}
                    Value::Coordinates(_) | Value::Random(_) => self.weight.leaves += 1,
                }
            }
        });
        if let Err(block) = stored {
            self.count_block(&block, 0, !node.has_array());
        }
    }

    fn count_leaf(&mut self, leaf: &Leaf) {
        self.weight.leaves += leaf.view.terms.len();
        self.count_block(
            &leaf.block,
            digest(&(
                leaf.view.layout.offset,
                &leaf.view.layout.strides,
                leaf.view.terms.first().map(|_| self.leaves.len()),
            )),
            true,
        );
    }

    fn count_block(&mut self, block: &Arc<Block>, layout: u64, may_be_orphan: bool) {
        let key = (Arc::as_ptr(block), layout);
        if self.leaves.iter().all(|leaf| leaf.0 != key.0) {
            self.weight.bytes += block.bytes;
            self.orphan_bytes += if may_be_orphan && block.is_orphan() { block.bytes } else { 0 };
        }
        if !self.leaves.contains(&key) {
            self.leaves.push(key);
            self.weight.leaves += 1;
        }
    }
}

pub(super) fn digest(value: &impl Hash) -> u64 {
    let mut hasher = cumo_ir::QuickHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Counts the distinct structures of the programs that have run.
pub fn count_structure(program: &Program) {
    static SEEN: LazyLock<Mutex<HashSet<u64, cumo_ir::QuickHash>>> = LazyLock::new(Mutex::default);
    let ending = match &program.ending {
        Ending::Stores => None,
        Ending::Reduce(outputs) => Some((outputs[0].fold, outputs.len())),
        Ending::Scan(scan) => Some((scan.fold, 0)),
    };
    let (structure, mut seen) = (digest(&(&program.steps, &program.stores, ending)), lock(&SEEN));
    if seen.len() < MAX_REMEMBERED && seen.insert(structure) {
        stats::KERNELS.add(1);
    }
}
