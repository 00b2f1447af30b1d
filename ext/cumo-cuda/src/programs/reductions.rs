//! Plans for folds. Whatever decides the order of an inexact fold follows from the extents alone.

use cumo_ir::{Extents, MAX_ORDERED_SUM, MAX_SHORT_ROW, Order, Program, Reduced, Reduction, Step, StepKind};

use super::design::{BLOCK_THREADS, Design, SMALL_SIZE, Shape, Skeleton, is_heavy};
use super::holding::{PACKS_PER_THREAD, held_bytes};
use super::launch::{Launch, Plan};
use super::maps;
use crate::runtime::{TICKETS, WARP};

/// The pack of inexact folds.
const PACK: usize = 4;
/// That of wide ones along rows that are too long to be fold steps. A stencil before the fold then ran a tenth faster.
const WIDE_PACK: usize = 2;
/// Long folds are cut into segments until there are this many blocks: four waves on an H100.
const ENOUGH_BLOCKS: usize = TICKETS;
/// No state of one fold is larger.
pub const STATE_BYTES: usize = 64;
/// With this many results, a thread for each fills the GPU.
const ENOUGH_THREADS: usize = 1 << 18;
/// The least rows for a thread of a column, and for one of a segment.
const FEW_ROWS: usize = 8;
const SEGMENT_ROWS: usize = 16;
/// What a thread may load at once. More takes so many registers that few threads run together.
const MAX_LOADED_BYTES: usize = 256;

/// The threads that share a long row, and the packs that each takes at a time if it reads the row again. On an H100,
/// with a block to each multiprocessor, twice the threads or half the packs were up to a third slower.
const LONG_ROW_THREADS: usize = 512;
const LONG_ROW_PACKS: usize = 4;
/// What such a thread can keep of its row instead, in its 128 registers. Unaligned elements need more for addresses.
const ALIGNED_ROW_BYTES: usize = 400;
const UNALIGNED_ROW_BYTES: usize = 208;
/// A held row's steps are written out for each pack. Beyond this cost for all packs, compiling them takes seconds.
const HELD_ROW_COST: usize = 700;

/// So few rows leave the GPU idle, and the time is that of one thread's work.
const FEW_SHORT_ROWS: usize = 64;
/// Up to this size a second round of blocks would take longer than reading 16 columns to a block does.
const SHORT_SIZE: usize = 1 << 22;

/// The threads that share a row. Up to four do even a short one, so that together they read whole sectors.
fn group_for(extents: Extents, pack: usize) -> usize {
    let packs = extents.along.div_ceil(pack);
    if extents.along > MAX_SHORT_ROW {
        return if extents.allow_fold_steps() { LONG_ROW_THREADS } else { BLOCK_THREADS };
    }
    let least = match packs {
        _ if extents.outer > FEW_SHORT_ROWS || extents.along <= MAX_ORDERED_SUM => 1 << (packs / 4).clamp(1, 4).ilog2(),
        ..=WARP => WARP,
        _ => BLOCK_THREADS,
    };
    packs.div_ceil(PACKS_PER_THREAD).next_power_of_two().max(least)
}

fn can_hold_long_row(program: &Program, design: &Design) -> bool {
    let (packs, is_aligned) = (design.shape.packs, design.walks.iter().all(|walk| walk.is_packed));
    packs * (program.cost() / program.size()) <= HELD_ROW_COST
        && packs * PACK * held_bytes(design) <= if is_aligned { ALIGNED_ROW_BYTES } else { UNALIGNED_ROW_BYTES }
}

pub fn plan_fold_steps(program: &Program) -> Plan {
    let extents @ Extents { outer, along, .. } = program.extents();
    let group = group_for(extents, PACK);
    let design = |skeleton, packs| Design::new(program, Shape { group, ..Shape::of(skeleton, PACK, packs) }, along);
    let holding = || design(Skeleton::MapRows, along.div_ceil(PACK * group));
    let (design, blocks_per_multiprocessor) = match along {
        // One pack that may end anywhere, so that rows that grow, as attention's do, need few kernels.
        _ if outer <= FEW_SHORT_ROWS && along <= PACK * BLOCK_THREADS => {
            let pack = along.div_ceil(group).next_power_of_two().max(PACK);
            (Design::new(program, Shape { group, ..Shape::of(Skeleton::MapRows, pack, 1) }, 1), None)
        }
        ..=MAX_SHORT_ROW => (holding(), None),
        _ if is_heavy(program) => (design(Skeleton::MapLongRows, 1), Some(2)),
        _ if can_hold_long_row(program, &holding()) => (holding(), None),
        _ => (design(Skeleton::MapLongRows, LONG_ROW_PACKS), Some(1)),
    };
    let blocks = outer.div_ceil(design.shape.threads() / group);
    Plan { blocks_per_multiprocessor, ..Plan::new(design, Launch::over(extents), blocks) }
}

pub fn plan(program: &Program, outputs: &[Reduced]) -> Plan {
    let extents = program.extents();
    let mut plan = if extents.inner == 1 {
        along_rows(program, extents, outputs)
    } else {
        along_columns(program, extents, outputs)
    };
    plan.launch.outputs.iter_mut().zip(outputs).for_each(|(address, output)| *address = output.address);
    plan.scratch_bytes *= outputs.len();
    plan
}

fn along_rows(program: &Program, extents: Extents, outputs: &[Reduced]) -> Plan {
    let Extents { outer, along, .. } = extents;
    let folded = || outputs.iter().map(|output| program.dtype_of(output.fold.value));
    let (is_small, is_exact) = (program.size() <= SMALL_SIZE, folded().all(|dtype| !dtype.is_inexact()));
    let pack = match () {
        _ if is_exact && along > MAX_SHORT_ROW => maps::pack_len(program).max(PACK),
        _ if !extents.allow_fold_steps() && folded().any(|dtype| Order::of(dtype) == Order::Wide) => WIDE_PACK,
        _ => PACK,
    };
    let (group, mut launch) = (group_for(extents, pack), Launch::over(extents));
    if !extents.allow_fold_steps() {
        let stride = group * pack.max(PACK) * PACKS_PER_THREAD;
        launch.segment_len = along.div_ceil(stride).div_ceil((ENOUGH_BLOCKS / outer).max(1)) * stride;
        launch.segments = along.div_ceil(launch.segment_len);
    }
    let packs = match along.div_ceil(group * pack) {
        _ if is_small => 0,
        4.. if !is_heavy(program) => (16 / pack).min(MAX_LOADED_BYTES / loaded_bytes(program, pack).max(1)).max(1),
        _ => 1,
    };
    let shape = Shape { group, is_segmented: launch.segments > 1, ..Shape::of(Skeleton::ReduceRows, pack, packs) };
    let groups = outer * launch.segments;
    let plan = Plan::new(Design::new(program, shape, along), launch, groups.div_ceil(shape.threads() / group));
    Plan { scratch_bytes: if shape.is_segmented { groups * STATE_BYTES } else { 0 }, ..plan }
}

/// The threads of a block that take neighbouring packs of results. The others share out the rows.
fn lanes_for(Extents { outer, along, inner }: Extents, pack: usize) -> usize {
    const LEAST_WIDTH: usize = 16;
    let goes_alone = along <= MAX_ORDERED_SUM || outer * inner >= ENOUGH_THREADS && inner >= 32;
    let most_sharing = if goes_alone { 1 } else { 1 << (along / FEW_ROWS).ilog2() };
    let (wide, narrow) = (if pack == 1 && inner >= 1024 { 64 } else { 32 }, LEAST_WIDTH / pack);
    let in_one_segment = BLOCK_THREADS / along.div_ceil(SEGMENT_ROWS).next_power_of_two();
    let lanes = if outer * along * inner <= SHORT_SIZE && in_one_segment >= narrow { in_one_segment } else { wide };
    lanes.min(wide).min((inner / pack).next_power_of_two()).max(BLOCK_THREADS / most_sharing)
}

/// The bytes of registers that the loads of one pack take.
fn loaded_bytes(program: &Program, pack: usize) -> usize {
    let bytes = |step: &Step| match step.kind {
        StepKind::Load(access) if program.accesses[access as usize].strides.last() == Some(&0) => step.dtype.size(),
        StepKind::Load(_) | StepKind::Gather { .. } => pack * step.dtype.size(),
        _ => 0,
    };
    program.body().iter().map(bytes).sum()
}

fn along_columns(program: &Program, extents: Extents, outputs: &[Reduced]) -> Plan {
    let (Extents { outer, along, inner }, is_small) = (extents, program.size() <= SMALL_SIZE);
    let pack = if inner.is_multiple_of(PACK) && !is_small { PACK } else { 1 };
    let mut launch = Launch { lanes: lanes_for(extents, pack), ..Launch::over(extents) };
    let (strips, sharing) = ((outer * inner / pack).div_ceil(launch.lanes), BLOCK_THREADS / launch.lanes);
    // The last block merges all segments, and should not take long over that.
    let (stride, most_segments) = (sharing * SEGMENT_ROWS, (ENOUGH_BLOCKS / 4 / strips).clamp(1, 32 * sharing));
    launch.segment_len = along.div_ceil(stride).div_ceil(most_segments) * stride;
    launch.segments = along.div_ceil(launch.segment_len);
    // A whole pack of large states would leave room for few threads. The order of each fold is the same with half.
    let has_large_states =
        outputs.iter().any(|output| matches!(output.fold.reduction, Reduction::Var | Reduction::Stddev));
    let pack = if has_large_states { pack.min(2) } else { pack };
    let strips = (outer * inner / pack).div_ceil(launch.lanes);
    let rows_at_once = match along.div_ceil(sharing).min(MAX_LOADED_BYTES / loaded_bytes(program, pack).max(1)) {
        _ if is_small || is_heavy(program) => 1,
        FEW_ROWS.. if program.cost() / program.size() * pack <= HELD_ROW_COST / 4 => FEW_ROWS,
        4.. => 4,
        _ => 2,
    };
    // A product's matrix tends to be out of the cache, and one round of blocks would wait for the memory several times.
    let prefetches = outputs[0].fold.reduction == Reduction::Dot && !is_small && program.size() <= SHORT_SIZE;
    let shape = Shape {
        is_segmented: launch.segments > 1,
        prefetches,
        ..Shape::of(Skeleton::ReduceColumns, pack, rows_at_once)
    };
    let states = if shape.is_segmented { strips * launch.segments * launch.lanes * pack } else { 0 };
    Plan {
        blocks: [strips, launch.segments],
        scratch_bytes: states * STATE_BYTES,
        ..Plan::new(Design::new(program, shape, inner), launch, 0)
    }
}

#[cfg(test)]
mod tests {
    use cumo_ir::{Access, DType, Fold, Op, Reduction, Store};

    use super::*;

    #[test]
    fn a_long_row_is_held_only_if_its_kernel_stays_small() {
        let (load, scalar) = (StepKind::Load(0), StepKind::Scalar(0));
        for (source, along, sines, skeleton) in [
            (load, 51_200, 0, Skeleton::MapRows),
            (load, 51_204, 0, Skeleton::MapLongRows),
            (load, 51_200, 2, Skeleton::MapLongRows),
            (scalar, 131_072, 0, Skeleton::MapLongRows),
        ] {
            let mut program = Program::over(&[256, along]);
            program.along = 1..2;
            let strides = [along as isize, 1][..].into();
            let access = program.add_access(Access { address: 16, len: program.size(), offset: 0, strides });
            let element = program.push(DType::SFloat, source);
            let fold = Fold { reduction: Reduction::Max, skip_nan: false, value: element };
            let largest = program.push(DType::SFloat, StepKind::Fold(fold));
            let difference = program.push_op(Op::Sub, DType::SFloat, &[element, largest]);
            let value = (0..sines).fold(difference, |angle, _| program.push_op(Op::Sin, DType::SFloat, &[angle]));
            program.stores.push(Store { value, access, displacement: None });
            assert_eq!(plan_fold_steps(&program).design.shape.skeleton, skeleton, "{along} {sines}");
        }
    }
}
