//! Merging values into the places that positions name.
//!
//! Where the order of the values does not matter, they go in atomically. Otherwise no two threads write one place: each
//! looks for its own among few positions, or sums into its own copy of few places, or takes a run of sorted positions.

use cumo_ir::routines::{Merge, Scatter};
use cumo_ir::{Address, DType, Result};

use super::sort::{self, Cargo, Radix};
use super::{Source, WARP, grid};
use crate::Gpu;
use crate::runtime::{Argument, Grid, Kernel};

/// A thread merges this many sorted items, and leaves two for the next level.
const CHUNK: usize = 16;
/// A warp that looks through the positions owns this many elements.
const STRETCH: usize = 128;
/// A copy of the places must fit in the shared memory of any GPU's block, and their numbers in so many bits.
const PLACE_BYTES: usize = 48 << 10;
const PLACE_BITS: usize = 13;
/// The most copies of the places. It is fixed, so that the bits are the same on every GPU.
const MOST_PARTS: usize = 768;

/// As in `scatter.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Level {
    outer: usize,
    bins: usize,
    inner: usize,
    count: usize,
    chunks: usize,
    keys: Address,
    values: Address,
    /// The items in sorted order, or 0 if that is how they lie.
    order: Address,
    next_keys: Address,
    next_values: Address,
    output: Address,
}

/// The narrowest that holds every position.
fn key_type(job: &Scatter) -> DType {
    [DType::UInt8, DType::UInt16, DType::UInt32]
        .into_iter()
        .find(|dtype| job.bins <= 1 << dtype.bits())
        .unwrap_or(job.positions_dtype.word())
}

pub(super) fn source(job: &Scatter) -> Source<4> {
    let (keys, items) = (key_type(job), DType::for_positions(job.count));
    let types = [("Value", job.dtype), ("Position", job.positions_dtype), ("Key", keys), ("Item", items)];
    Source { name: "scatter", text: include_str!("scatter.cuh"), types }
}

pub(super) fn constants(job: &Scatter) -> [(&'static str, usize); 4] {
    [("MERGE", job.merge as usize), ("CHUNK", CHUNK), ("STRETCH", STRETCH), ("PLACE_BITS", PLACE_BITS)]
}

fn kernel(gpu: &Gpu, job: &Scatter, name: &str) -> Result<&'static Kernel> {
    source(job).kernel_with(gpu, name, &constants(job))
}

/// The warps that would look through the positions, if that costs less than the launches and the passes of other ways.
fn looking_warps(job: &Scatter) -> Option<usize> {
    let (places, warps) = (job.outer * job.bins * job.inner, job.outer * job.bins * job.inner.div_ceil(STRETCH));
    // One warp may have to merge every value in turn.
    let is_short = job.count <= 1024 + places / 4096;
    // A warp costs about 16 looks to start, and a look no more than a place costs to copy.
    (is_short && warps * (16 + job.count / WARP) <= (1 << 22) + 2 * places).then_some(warps)
}

/// # Safety
/// As for [`Gpu::call`], but the output may be the base.
pub unsafe fn run(gpu: &'static Gpu, job: &Scatter) -> Result<()> {
    let Scatter { outer, bins, count, inner, base, positions, values, output, .. } = *job;
    let (all, places) = (outer * count * inner, outer * bins * inner);
    let (sizes, bytes) = ([all, places, bins, count, inner], places * job.dtype.size());
    let is_orderless = job.merge != Merge::Replace && (job.merge != Merge::Sum || job.dtype.is_integer());
    let launch = |name, grid, arguments: &[&dyn Argument]| {
        // SAFETY: the caller's promise; the sizes are `Sizes` of `scatter.cuh`, and each block is sized for its use.
        unsafe { gpu.launch(kernel(gpu, job, name)?, grid, arguments) }
    };
    // SAFETY: the caller's promise.
    let copy_base = || if base == output { Ok(()) } else { unsafe { gpu.copy(base, output, bytes) } };
    if is_orderless && job.dtype.size() >= 4 {
        copy_base()?;
        launch("merge_atomically", grid(all), &[&sizes, &positions, &values, &output])
    } else if let Some(warps) = looking_warps(job) {
        launch("merge_by_looking", grid(warps * WARP), &[&sizes, &base, &positions, &values, &output])
    } else if job.merge == Merge::Replace {
        let winner_bytes = bins * DType::for_positions(count).size();
        let winners = gpu.allocate(winner_bytes)?;
        // SAFETY: the block has just been made that long.
        unsafe { gpu.zero(winners.address(), winner_bytes) }?;
        launch("find_winners", grid(count), &[&positions, &count, &winners.address()])?;
        launch("replace", grid(places), &[&sizes, &base, &values, &winners.address(), &output])
    } else if job.merge == Merge::Sum && bytes <= PLACE_BYTES && places <= 1 << PLACE_BITS {
        let copies = (all / places.max(1024)).clamp(1, MOST_PARTS);
        let parts = gpu.allocate(copies * bytes)?;
        let warps = Grid { shared_bytes: bytes as u32, ..Grid::linear(copies, WARP as u32) };
        launch("sum_parts", warps, &[&sizes, &positions, &values, &parts.address()])?;
        launch("add_parts", grid(places * WARP), &[&places, &copies, &base, &parts.address(), &output])
    } else {
        // SAFETY: the caller's promise.
        copy_base().and_then(|()| unsafe { merge_sorted(gpu, job) })
    }
}

/// # Safety
/// As for [`Gpu::call`], and the output holds the base.
unsafe fn merge_sorted(gpu: &'static Gpu, job: &Scatter) -> Result<()> {
    let Scatter { outer, bins, count, inner, output, .. } = *job;
    // The values of a vector move with their keys, which costs less than gathering them afterward.
    let (key, is_vector) = (key_type(job), outer * inner == 1);
    let carried = if is_vector { job.dtype } else { DType::for_positions(count) };
    let narrowed = (key.size() < job.positions_dtype.size()).then(|| gpu.allocate(count * key.size())).transpose()?;
    let mut blocks = [gpu.allocate(count * key.size())?, gpu.allocate(count * carried.size())?];
    let [keys, moved] = blocks.each_ref().map(crate::Memory::address);
    let radix = Radix {
        dtype: key,
        rows: 1,
        len: count,
        passes: (bins - 1).max(1).ilog2() as usize / 8 + 1,
        input: narrowed.as_ref().map_or(job.positions, crate::Memory::address),
        output: Some(keys),
        cargo: Some(Cargo { dtype: carried, input: is_vector.then_some(job.values), output: moved }),
    };
    let (values, order) = if is_vector { (moved, 0) } else { (job.values, moved) };
    let (name, chunk, threads) =
        if is_vector { ("merge_vector_runs", WARP, WARP) } else { ("merge_runs", CHUNK, outer * inner) };
    let mut level =
        Level { outer, bins, inner, count, chunks: 0, keys, values, order, next_keys: 0, next_values: 0, output };
    // SAFETY: the caller's promise; each block has just been sized for its use, and lives until its work is queued.
    unsafe {
        if narrowed.is_some() {
            gpu.launch(kernel(gpu, job, "narrow")?, grid(count), &[&job.positions, &count, &radix.input])?;
        }
        sort::by_digits(gpu, &radix)?;
        loop {
            level.chunks = level.count.div_ceil(chunk);
            let left = 2 * level.chunks;
            let next = [gpu.allocate(left * key.size())?, gpu.allocate(left * outer * inner * job.dtype.size())?];
            [level.next_keys, level.next_values] = next.each_ref().map(crate::Memory::address);
            gpu.launch(kernel(gpu, job, name)?, grid(level.chunks * threads), &[&level])?;
            if level.chunks == 1 {
                return Ok(());
            }
            drop(std::mem::replace(&mut blocks, next));
            level = Level { count: left, keys: level.next_keys, values: level.next_values, order: 0, ..level };
        }
    }
}
