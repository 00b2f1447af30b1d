//! Running a program: choosing a skeleton, writing the kernel once, and launching it.

mod design;
mod folds;
mod holding;
mod launch;
mod maps;
mod reductions;
mod scans;
mod source;

use std::borrow::Cow;
use std::sync::Mutex;

use cumo_ir::{Ending, Program, Result};
use rustc_hash::FxHashMap;

use self::design::Design;
use self::launch::Plan;
pub use self::source::HALF_TYPES;
use crate::Gpu;
use crate::runtime::{Grid, Kernel, lock};

mod functions {
    use cumo_ir::{DType, Op};

    include!(concat!(env!("OUT_DIR"), "/functions.rs"));
}

pub(crate) use functions::type_name;

/// The kernels that have been written for one GPU.
#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<Design, &'static Kernel>>);

fn plan(program: &Program) -> (Cow<'_, Program>, Plan) {
    match &program.ending {
        Ending::Stores if program.has_fold_steps() => (Cow::Borrowed(program), reductions::plan_fold_steps(program)),
        Ending::Stores => maps::plan(program),
        Ending::Reduce(outputs) => (Cow::Borrowed(program), reductions::plan(program, outputs)),
        Ending::Scan(scan) => (Cow::Borrowed(program), scans::plan(program, scan)),
    }
}

/// The CUDA source of the kernel that would run a collapsed program. It needs no GPU.
pub fn source_of(program: &Program) -> String {
    source::write(&plan(program).1.design)
}

/// # Safety
/// As for [`Gpu::run`].
pub unsafe fn run(gpu: &'static Gpu, program: &Program) -> Result<()> {
    let (program, mut plan) = plan(program);
    let kernel = kernel_for(gpu, &plan.design)?;
    let scratch = (plan.scratch_bytes > 0).then(|| gpu.allocate(plan.scratch_bytes)).transpose()?;
    plan.launch.scratch = scratch.as_ref().map_or(0, |scratch| scratch.address());
    plan.launch.tickets = gpu.tickets();
    if let Some(most) = plan.blocks_per_multiprocessor {
        plan.blocks[0] = plan.blocks[0].min(most * gpu.properties().multiprocessors);
    }
    // SAFETY: the caller's promise; the scratch is as large as the plan asks.
    unsafe {
        if let Ending::Scan(scan) = &program.ending
            && scratch.is_some()
        {
            return scans::run_in_stages(gpu, kernel, &program, scan, plan);
        }
        launch(gpu, kernel, &program, &plan)
    }
}

/// # Safety
/// As for [`Gpu::run`]; the kernel and the plan are the program's.
unsafe fn launch(gpu: &Gpu, kernel: &'static Kernel, program: &Program, plan: &Plan) -> Result<()> {
    let mut words = launch::Words::new();
    launch::write_parameters(program, plan, &mut words);
    let grid =
        Grid { blocks: [plan.blocks[0], plan.blocks[1], 1], ..Grid::linear(0, plan.design.shape.threads() as u32) };
    // SAFETY: the caller's promise; the words are the kernel's one parameter.
    unsafe { gpu.launch_with_words(kernel, grid, &words) }
}

fn kernel_for(gpu: &Gpu, design: &Design) -> Result<&'static Kernel> {
    let mut kernels = lock(&gpu.kernels.0);
    if let Some(kernel) = kernels.get(design) {
        return Ok(kernel);
    }
    let kernel = gpu.overlapping_kernel(design.title(), "run", source::write(design))?;
    Ok(kernels.entry(design.clone()).or_insert(kernel))
}
