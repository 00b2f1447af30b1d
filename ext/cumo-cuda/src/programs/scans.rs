//! Plans for scans.

use cumo_ir::{
    Access, Address, DType, Ending, Extents, Family, Fold, Layout, Program, Reduction, Result, Scan, StepKind,
};

use super::design::{BLOCK_THREADS, Design, SMALL_SIZE, Shape, Skeleton, is_heavy};
use super::launch::{Launch, Plan};
use crate::Gpu;
use crate::runtime::Kernel;

const PACK: usize = 4;
/// What a thread keeps in shared memory. Six blocks then fit a multiprocessor, and hide each other's waits.
const STRETCH_BYTES: usize = 128;
/// The size of `Published` in `scan_rows.cuh`, at most.
const NODE_BYTES: usize = 64;
/// Columns are cut into segments until there are this many threads, but none shorter than the second.
const ENOUGH_THREADS: usize = 1 << 18;
const LEAST_SEGMENT: usize = 32;

/// Whether running values carry a power of two. No dtype holds that, so such columns are not cut into segments.
pub fn is_scaled(reduction: Reduction, dtype: DType) -> bool {
    reduction == Reduction::Prod && dtype.is_inexact()
}

/// The dtype of other running values.
pub fn wide(dtype: DType) -> DType {
    match dtype.family() {
        Family::Float => DType::DFloat,
        Family::Complex => DType::DComplex,
        _ if dtype.size() == 8 => DType::UInt64,
        _ => DType::UInt32,
    }
}

pub fn plan(program: &Program, scan: &Scan) -> Plan {
    let extents @ Extents { outer, along, inner } = program.extents();
    let (size, dtype) = (program.size(), program.dtype_of(scan.fold.value));
    let mut launch = Launch::over(extents);
    launch.outputs[0] = scan.address;
    if inner == 1 {
        let packs = if size <= 16 * SMALL_SIZE { 1 } else { STRETCH_BYTES / PACK / dtype.size().max(4) };
        let blocks = size.div_ceil(BLOCK_THREADS * PACK * packs);
        let shape =
            Shape { is_one_row: outer == 1, is_segmented: blocks > 1, ..Shape::of(Skeleton::ScanRows, PACK, packs) };
        let nodes = if blocks == 1 { 0 } else { blocks + blocks / 31 + 8 };
        return Plan {
            scratch_bytes: nodes * NODE_BYTES,
            ..Plan::new(Design::new(program, shape, size), launch, blocks)
        };
    }
    if outer * inner < ENOUGH_THREADS / 4 && along > 4 * LEAST_SEGMENT && !is_scaled(scan.fold.reduction, dtype) {
        launch.segment_len = (size / ENOUGH_THREADS).max(LEAST_SEGMENT);
        launch.segments = along.div_ceil(launch.segment_len);
    }
    let rows_at_once = if size <= SMALL_SIZE || is_heavy(program) { 1 } else { 8 };
    let threads = outer * launch.segments * inner;
    let scratch_bytes = if launch.segments > 1 { threads * wide(dtype).size() } else { 0 };
    let design = Design::new(program, Shape::of(Skeleton::ScanColumns, 1, rows_at_once), size);
    Plan { scratch_bytes, ..Plan::new(design, launch, threads.div_ceil(BLOCK_THREADS)) }
}

/// Runs a scan that needs its scratch.
///
/// # Safety
/// As for [`super::launch`].
pub unsafe fn run_in_stages(
    gpu: &'static Gpu,
    kernel: &'static Kernel,
    program: &Program,
    scan: &Scan,
    mut plan: Plan,
) -> Result<()> {
    // SAFETY: the caller's promise; both scratches hold a value for each thread.
    unsafe {
        if plan.design.shape.skeleton == Skeleton::ScanRows {
            gpu.zero(plan.launch.scratch, plan.scratch_bytes)?;
            return super::launch(gpu, kernel, program, &plan);
        }
        let Launch { outer, segments, inner, scratch: totals, .. } = plan.launch;
        let scanned = gpu.allocate(plan.scratch_bytes)?;
        plan.launch.outputs[0] = 0;
        super::launch(gpu, kernel, program, &plan)?;
        let dtype = wide(program.dtype_of(scan.fold.value));
        gpu.scan_dense(dtype, scan.fold.reduction, [outer, segments, inner], totals, scanned.address())?;
        (plan.launch.outputs[0], plan.launch.scratch) = (scan.address, scanned.address());
        super::launch(gpu, kernel, program, &plan)
    }
}

impl Gpu {
    /// Queues a scan along the middle axis of a dense block.
    ///
    /// # Safety
    /// Both addresses are live blocks of that shape and dtype on this GPU.
    pub(crate) unsafe fn scan_dense(
        &'static self,
        dtype: DType,
        reduction: Reduction,
        shape: [usize; 3],
        input: Address,
        output: Address,
    ) -> Result<()> {
        let mut program = Program::over(&shape);
        let access = program.add_access(Access {
            address: input,
            len: program.size(),
            offset: 0,
            strides: Layout::dense_strides(&shape),
        });
        let fold = Fold { reduction, skip_nan: false, value: program.push(dtype, StepKind::Load(access)) };
        (program.along, program.ending) = (1..2, Ending::Scan(Scan { fold, address: output }));
        program.collapse();
        // SAFETY: the caller's promise.
        unsafe { super::run(self, &program) }
    }
}
