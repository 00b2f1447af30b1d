//! What the layers above need of a device. Nothing above asks which kind it has.

mod cuda;
mod device;
mod host;

pub use cumo_cuda::runtime::Event as GpuEvent;
use cumo_ir::routines::Routine;
use cumo_ir::{Address, DType, ErrorKind, Program, Result};
pub use device::Device;
pub use host::Host;

/// Held for its destructor.
#[allow(dead_code)]
#[repr(u64)]
pub enum Memory {
    Host(cumo_cpu::Memory),
    Cuda(cumo_cuda::Memory),
    /// It is never written, and does not count as memory in use.
    Mapped(Box<memmap2::Mmap>),
    /// Another library's, which gets it back when this is dropped.
    Borrowed(Box<dyn Send + Sync>),
}

pub trait Backend {
    /// The bytes of all its memory.
    fn capacity(&self) -> usize;

    fn allocate(&'static self, dtype: DType, bytes: usize) -> Result<(Address, Memory)>;

    /// # Safety
    /// The target has room for the bytes, and nothing else uses it meanwhile.
    unsafe fn upload(&self, bytes: &[u8], target: Address) -> Result<()>;

    /// Waits for the work that has been queued, and copies to the host. `meanwhile` may queue work behind the copy.
    ///
    /// # Safety
    /// Both sides hold `len` bytes.
    unsafe fn download(&'static self, source: Address, target: *mut u8, len: usize, meanwhile: &dyn Fn())
    -> Result<()>;

    /// A program that changes what users can see must not be abandoned half way.
    ///
    /// # Safety
    /// It is well formed, its addresses are live blocks that nothing else writes, and its displacements stay inside them.
    unsafe fn run(&'static self, program: &Program, may_be_abandoned: bool) -> Result<()>;

    /// # Safety
    /// The routine's addresses are live blocks, of the sizes that it describes.
    unsafe fn call(&'static self, routine: &Routine) -> Result<()>;

    /// Waits for the work that has been queued.
    fn wait(&'static self) -> Result<()>;
}

/// The facts about a kind of device that recording and planning go by.
pub struct Traits {
    /// The program can read its memory directly.
    pub is_host: bool,
    pub out_of_memory: ErrorKind,
    /// Up to this many elements, running an op costs less than recording it.
    pub small_size: usize,
    pub prices: Prices,
    /// Work beyond this many additions holds the calling thread for about 2 ms.
    pub long_cost: usize,
    /// The bytes that pending work may always keep alive of arrays that are gone.
    pub slack: usize,
    /// A matrix product's result or first operand may be cut into bands of rows if it has more elements than this.
    pub max_uncut_size: usize,
    /// The elements of a band. It is at most half of that, so that no band is cut again.
    pub band_size: usize,
    /// Writing over an operand saves more than it costs to copy a row of that out first.
    pub favours_writing_in_place: bool,
    /// A launch costs more than leaving the statistic of a single row pending, for the kernel that broadcasts it back.
    pub defers_single_rows: bool,
    /// If not, any of the values that a write sends to one position may win.
    pub scatters_in_order: bool,
    /// A stack of products of up to so many multiplications each is faster as a fused sum than through the library.
    pub fused_product_size: usize,
    /// The most rows that one of a sparse product may merge, in the order in which to try them.
    pub merged_rows: &'static [usize],
    /// Each new structure of kernel takes a compiler's time.
    pub compiles: bool,
    pub transforms: Transforms,
}

/// What things cost, in additions of one 4-byte word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Prices {
    /// Reading a word from memory. Writing one costs twice as much.
    pub word: u32,
    pub launch: u32,
    /// The logarithm to base 4 of the least array whose region writes pay for being choices between new and old values.
    pub least_chosen_magnitude: u8,
    /// Whether a reduction can take in a roll or a region write.
    pub folds_through_shifts: bool,
    /// Whether a reduction's kernel can go on to elementwise work on its results.
    pub has_epilogues: bool,
}

/// What one Fourier routine can do.
pub struct Transforms {
    pub max_axes: usize,
    /// A complex transform may run along an axis that is not the last.
    pub takes_inner_axes: bool,
    /// A transform to real numbers is undefined unless the frequencies that mirror themselves are real.
    pub needs_real_ends: bool,
}
