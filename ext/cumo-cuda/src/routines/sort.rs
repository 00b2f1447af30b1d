//! Sorting rows.

use cumo_ir::routines::Sort;
use cumo_ir::{Address, DType, Family, Reduction, Result};

use super::{Source, THREADS};
use crate::Gpu;
use crate::runtime::Grid;

/// As in `sort.cuh`.
const DIGITS: usize = 256;
const TILE: usize = 16 * THREADS;
const SHORT_TILE: usize = 2048;

#[derive(Clone, Copy)]
#[repr(C)]
struct Order {
    sign: u64,
    magnitude: u64,
    nans: u64,
    gives_positions: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Pass {
    len: usize,
    tiles: usize,
    shift: usize,
    order: Order,
}

/// A stable sort of rows by the lowest `passes` bytes of their keys.
pub(super) struct Radix {
    pub dtype: DType,
    pub rows: usize,
    pub len: usize,
    pub passes: usize,
    pub input: Address,
    pub output: Option<Address>,
    pub cargo: Option<Cargo>,
}

/// What moves with the keys: an element for each, or else their positions in the row.
#[derive(Clone, Copy)]
pub(super) struct Cargo {
    pub dtype: DType,
    pub input: Option<Address>,
    pub output: Address,
}

impl Radix {
    fn of(job: &Sort) -> Radix {
        let Sort { dtype, rows, len, input, output, .. } = *job;
        let cargo = job.positions.map(|dtype| Cargo { dtype, input: None, output });
        Radix { dtype, rows, len, passes: dtype.size(), input, output: cargo.is_none().then_some(output), cargo }
    }

    fn position_type(&self) -> DType {
        DType::for_positions(self.len).word()
    }

    fn source(&self) -> Source<3> {
        let cargo = self.cargo.map_or(self.position_type(), |cargo| cargo.dtype.word());
        let types = [("Key", self.dtype.word()), ("Position", self.position_type()), ("Cargo", cargo)];
        Source { name: "sort", text: include_str!("sort.cuh"), types }
    }
}

pub(super) fn source(job: &Sort) -> Source<3> {
    Radix::of(job).source()
}

fn order(job: &Radix) -> Order {
    let (top, gives_positions) = (1 << (job.dtype.bits() - 1), job.cargo.is_some().into());
    let digits = job.dtype.digits();
    match job.dtype.family() {
        Family::Float => Order { sign: top, magnitude: top - 1, nans: (1 << (digits - 1)) - 1, gives_positions },
        Family::Signed => Order { sign: top, magnitude: 0, nans: 0, gives_positions },
        _ => Order { sign: 0, magnitude: 0, nans: 0, gives_positions },
    }
}

/// # Safety
/// As for [`Gpu::call`].
pub unsafe fn run(gpu: &'static Gpu, job: &Sort) -> Result<()> {
    let radix = Radix::of(job);
    if job.len > SHORT_TILE {
        // SAFETY: the caller's promise.
        return unsafe { by_digits(gpu, &radix) };
    }
    let (kernel, width) = (source(job).kernel(gpu, "sort_short")?, job.len.next_power_of_two());
    let grid = Grid::linear(job.rows.div_ceil(SHORT_TILE / width), THREADS as u32);
    // SAFETY: the caller's promise.
    unsafe {
        gpu.launch(
            kernel,
            grid,
            &[&job.input, &job.output, &job.rows, &(job.len as u32), &(width as u32), &order(&radix)],
        )
    }
}

/// # Safety
/// As for [`Gpu::call`].
pub(super) unsafe fn by_digits(gpu: &'static Gpu, job: &Radix) -> Result<()> {
    let (count, relocate) = (job.source().kernel(gpu, "count_digits")?, job.source().kernel(gpu, "move_by_digit")?);
    let (size, tiles, passes, position) = (job.rows * job.len, job.len.div_ceil(TILE), job.passes, job.position_type());
    let mut spares = Vec::new();
    let mut spare = |is_needed: bool, bytes: usize| -> Result<Address> {
        spares.extend(is_needed.then(|| gpu.allocate(bytes)).transpose()?);
        Ok(spares.last().filter(|_| is_needed).map_or(0, crate::Memory::address))
    };
    let (count_bytes, key_bytes) = (job.rows * DIGITS * tiles * position.size(), size * job.dtype.size());
    let [counted, ends] = [spare(true, count_bytes)?, spare(true, count_bytes)?];
    // Passes go back and forth between these, and the last writes the first.
    let keys = [job.output.map_or_else(|| spare(passes > 2, key_bytes), Ok)?, spare(passes > 1, key_bytes)?];
    let cargoes = match job.cargo {
        Some(cargo) => [cargo.output, spare(passes > 1, size * cargo.dtype.size())?],
        None => [0, 0],
    };
    let (mut input, mut cargo) = (job.input, job.cargo.and_then(|cargo| cargo.input).unwrap_or(0));
    let grid = Grid::linear(job.rows * tiles, THREADS as u32);
    for number in 0..passes {
        let (pass, to) =
            (Pass { len: job.len, tiles, shift: 8 * number, order: order(job) }, (passes - 1 - number) % 2);
        let output = if number == passes - 1 { job.output.unwrap_or(0) } else { keys[to] };
        // SAFETY: the caller's promise; each spare block is there if a pass uses it.
        unsafe {
            gpu.launch(count, grid, &[&input, &counted, &pass])?;
            gpu.scan_dense(position, Reduction::Sum, [job.rows, DIGITS * tiles, 1], counted, ends)?;
            gpu.launch(relocate, grid, &[&input, &output, &cargo, &cargoes[to], &ends, &pass])?;
        }
        (input, cargo) = (output, cargoes[to]);
    }
    Ok(())
}
