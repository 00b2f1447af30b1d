//! Counting or weighing the occurrences of small integers.

use cumo_ir::routines::{Bincount, Merge, Scatter};
use cumo_ir::{Address, DType, Result};

use super::{Source, THREADS, WARP, grid, scatter};
use crate::runtime::Grid;
use crate::{Gpu, Memory};

/// As in `bincount.cuh`.
const PER_THREAD: usize = 32;
const WARP_BINS: usize = 768;
/// The most blocks that share a row. It is fixed, so that the bits are the same on every GPU.
const MAX_PARTS: usize = 512;

pub(super) fn source(job: &Bincount) -> Source<3> {
    let (count, weight) = if job.weights.is_some() { (DType::UInt32, job.dtype) } else { (job.dtype, DType::SFloat) };
    Source {
        name: "bincount",
        text: include_str!("bincount.cuh"),
        types: [("Value", job.values_dtype), ("Count", count), ("Weight", weight)],
    }
}

/// # Safety
/// As for [`Gpu::call`].
unsafe fn count(gpu: &'static Gpu, job: &Bincount) -> Result<()> {
    let (kernel, size) = (source(job).kernel(gpu, "count")?, job.rows * job.len);
    // SAFETY: the caller's promise.
    unsafe {
        gpu.zero(job.output, job.rows * job.bins * job.dtype.size())?;
        gpu.launch(kernel, grid(size.div_ceil(PER_THREAD)), &[&job.values, &size, &job.len, &job.bins, &job.output])
    }
}

/// # Safety
/// As for [`Gpu::call`], with at most [`WARP_BINS`] bins.
unsafe fn weigh_few_bins(gpu: &'static Gpu, job: &Bincount, weights: Address) -> Result<()> {
    let (results, parts) = (job.rows * job.bins, job.len.div_ceil(THREADS * PER_THREAD).min(MAX_PARTS));
    let [weigh, add] = [source(job).kernel(gpu, "weigh_parts")?, source(job).kernel(gpu, "add_parts")?];
    let partials = gpu.allocate(results * parts * size_of::<f64>())?;
    // SAFETY: the caller's promise; there is room for each part of each result.
    unsafe {
        let blocks = Grid::linear(job.rows * parts, THREADS as u32);
        gpu.launch(weigh, blocks, &[&job.values, &weights, &job.len, &parts, &job.bins, &partials.address()])?;
        gpu.launch(add, grid(results * WARP), &[&partials.address(), &results, &parts, &job.output])
    }
}

/// One scatter in double precision, for all rows.
///
/// # Safety
/// As for [`Gpu::call`].
unsafe fn weigh_many_bins(gpu: &'static Gpu, job: &Bincount, weights: Address) -> Result<()> {
    let (count, bins) = (job.rows * job.len, job.rows * job.bins);
    let words = |is_needed: bool, len: usize| is_needed.then(|| gpu.allocate(len * size_of::<u64>())).transpose();
    let is_single = job.dtype == DType::SFloat;
    let is_list = job.rows == 1 && matches!(job.values_dtype, DType::Int32 | DType::Int64);
    let blocks = [words(!is_list, count)?, words(is_single, count)?, words(is_single, bins)?];
    let [places, doubles, sums] = blocks.each_ref().map(|block| block.as_ref().map(Memory::address));
    let output = sums.unwrap_or(job.output);
    let scatter = Scatter {
        dtype: DType::DFloat,
        merge: Merge::Sum,
        outer: 1,
        bins,
        count,
        inner: 1,
        base: output,
        positions: places.unwrap_or(job.values),
        positions_dtype: if is_list { job.values_dtype } else { DType::Int64 },
        values: doubles.unwrap_or(weights),
        output,
    };
    let kernel = |name| source(job).kernel(gpu, name);
    // SAFETY: the caller's promise; each block has just been sized for its use.
    unsafe {
        if let Some(places) = places {
            gpu.launch(kernel("place")?, grid(count), &[&job.values, &count, &job.len, &job.bins, &places])?;
        }
        if let Some(doubles) = doubles {
            gpu.launch(kernel("widen")?, grid(count), &[&weights, &count, &doubles])?;
        }
        gpu.zero(output, bins * size_of::<f64>())?;
        scatter::run(gpu, &scatter)?;
        sums.map_or(Ok(()), |sums| gpu.launch(kernel("narrow")?, grid(bins), &[&sums, &bins, &job.output]))
    }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Bincount) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match job.weights {
            None => count(gpu, job),
            Some(weights) if job.bins <= WARP_BINS && job.len >= THREADS => weigh_few_bins(gpu, job, weights),
            Some(weights) => weigh_many_bins(gpu, job, weights),
        }
    }
}
