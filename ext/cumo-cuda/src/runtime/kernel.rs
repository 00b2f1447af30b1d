//! Compiling, loading and launching kernels.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock};

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Result, bail};
use smallvec::SmallVec;

use super::compiler::c_string;
use super::disk_cache::DiskCache;
use super::gpu::{Gpu, lock, poll};
use super::queue::Command;
use super::{background, driver, sys};

/// The threads that run in step.
pub(crate) const WARP: usize = 32;
/// A kernel has to ask for more dynamic shared memory than this.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

/// A source, which is compiled in the background and loaded on one GPU when it is first needed.
#[derive(Default)]
pub(super) struct Module {
    image: OnceLock<Result<Vec<u8>>>,
    handle: Mutex<Option<usize>>,
    kernels: Mutex<HashMap<String, &'static Kernel>>,
}

/// A `__global__` function. It lasts until the process ends.
pub struct Kernel {
    /// With its symbol. A user's kernel has none.
    module: Option<(&'static Module, CString)>,
    function: OnceLock<usize>,
    pub(super) name: String,
    /// It may start while the last one runs, and then waits for that by itself.
    overlaps: bool,
}

impl Kernel {
    /// Stands for a user's kernel in errors, which may come after its module has been unloaded.
    pub(crate) fn named(name: &str) -> &'static Kernel {
        static NAMES: Mutex<BTreeMap<String, &'static Kernel>> = Mutex::new(BTreeMap::new());
        lock(&NAMES).entry(name.into()).or_insert_with(|| Kernel::leaked(None, name.into(), false))
    }

    fn leaked(module: Option<(&'static Module, CString)>, name: String, overlaps: bool) -> &'static Kernel {
        Box::leak(Box::new(Kernel { module, function: OnceLock::new(), name, overlaps }))
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.function.get().is_some()
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.module.as_ref().is_none_or(|(module, _)| module.image.get().is_some())
    }

    /// Waits for the compiler and loads it, if need be with the pool's free memory.
    pub(super) fn load_now(&self, gpu: &Gpu, interrupt: &Interrupt) -> Result<()> {
        poll(interrupt, || Ok(self.is_compiled()))?;
        gpu.bind()?;
        if self.function(gpu).is_err() {
            gpu.release_free_blocks();
        }
        self.function(gpu).map(drop)
    }

    /// It has been compiled, and the context is current.
    fn function(&self, gpu: &Gpu) -> Result<sys::CUfunction> {
        if let Some(&function) = self.function.get() {
            return Ok(function as _);
        }
        let (module, symbol) = self.module.as_ref().expect("it is ours");
        let image = module.image.get().expect("it has been compiled").as_ref().map_err(Clone::clone)?;
        let (mut slot, mut handle, mut function) = (lock(&module.handle), ptr::null_mut(), ptr::null_mut());
        if slot.is_none() {
            // SAFETY: the context is current, and the image is NVRTC's, whole by its checksum.
            let status = unsafe { sys::cuModuleLoadData(&mut handle, image.as_ptr().cast()) };
            gpu.check(status, format_args!("loading kernel {}", self.name))?;
        }
        let handle = *slot.get_or_insert(handle as usize);
        // SAFETY: the context is current, modules are never unloaded, and the symbol ends in NUL.
        let status = unsafe { sys::cuModuleGetFunction(&mut function, handle as _, symbol.as_ptr()) };
        gpu.check(status, format_args!("finding kernel {}", self.name))?;
        Ok(*self.function.get_or_init(|| function as usize) as _)
    }
}

/// A kernel's argument: any plain value that is laid out as its parameter is. An `Address` is a pointer.
pub trait Argument {}

impl<T: Copy> Argument for T {}

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: [usize; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

impl Grid {
    pub const MAX_BLOCKS: [usize; 3] = [i32::MAX as usize, 65535, 65535];

    pub fn linear(blocks: usize, threads: u32) -> Grid {
        Grid { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }

    pub(crate) fn check(&self, kernel: &Kernel) -> Result<()> {
        if self.blocks.iter().zip(Grid::MAX_BLOCKS).any(|(&count, most)| count > most) {
            bail!(CudaDriver, "launching kernel {}: {:?} blocks are too many (error=1)", kernel.name, self.blocks);
        }
        Ok(())
    }
}

/// A launch with copies of its arguments. Whoever made it has kept the promise of [`Gpu::launch`].
pub(crate) struct Launch {
    pub(super) kernel: &'static Kernel,
    grid: Grid,
    words: SmallVec<[MaybeUninit<u64>; 64]>,
    /// The word at which each argument starts.
    starts: SmallVec<[u16; 8]>,
}

impl Launch {
    /// It has been compiled, and the context is current.
    pub(super) fn run(&self, gpu: &Gpu) -> Result<()> {
        let argument = |&start: &u16| self.words[start.into()..].as_ptr().cast_mut().cast();
        let mut pointers: SmallVec<[*mut c_void; 16]> = self.starts.iter().map(argument).collect();
        // SAFETY: the promise of whoever made it.
        unsafe { gpu.launch_now(self.kernel, self.kernel.function(gpu)?, self.grid, gpu.stream(), &mut pointers) }
    }
}

impl Gpu {
    /// The `extern "C" __global__` function `name` of the source that `label` stands for, such as `sort_f32`.
    /// The source is asked for and compiled, or read from disk, only the first time that its label is seen.
    pub fn kernel(&self, label: &str, name: &str, source: impl FnOnce() -> String) -> Result<&'static Kernel> {
        driver::refuse_if_forked()?;
        let mut modules = lock(&self.modules);
        let module = match modules.get(label) {
            Some(&module) => module,
            None => *modules.entry(label.into()).or_insert(self.compile(label.into(), source())),
        };
        let mut kernels = lock(&module.kernels);
        if let Some(kernel) = kernels.get(name) {
            return Ok(kernel);
        }
        Ok(kernels.entry(name.into()).or_insert(Kernel::leaked(Some((module, c_string(name)?)), name.into(), false)))
    }

    /// Like [`Gpu::kernel`], for a caller that remembers the kernel itself. `title` names it in errors.
    /// It must begin with `await_earlier_kernels()`, and then its start costs the GPU no time.
    pub(crate) fn overlapping_kernel(&self, title: String, name: &str, source: String) -> Result<&'static Kernel> {
        let module = self.compile(title.clone(), source);
        Ok(Kernel::leaked(Some((module, c_string(name)?)), title, self.compiler().can_await_kernels))
    }

    fn compile(&self, title: String, source: String) -> &'static Module {
        let (module, compiler): (&'static Module, _) = (Box::leak(Box::default()), self.compiler().clone());
        self.note_free_memory();
        let cache = DiskCache::from_environment();
        background::start(move || _ = module.image.set(compiler.compile_with_cache(&title, &source, cache)));
        module
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// The kernel is this GPU's, the arguments match its parameters, and with them it touches live memory only.
    pub unsafe fn launch(&self, kernel: &'static Kernel, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let mut launch = Launch { kernel, grid, words: SmallVec::new(), starts: SmallVec::new() };
        for &argument in arguments {
            let (start, bytes) = (launch.words.len(), size_of_val(argument));
            launch.starts.push(start as u16);
            launch.words.resize(start + bytes.div_ceil(size_of::<u64>()), MaybeUninit::uninit());
            let target = launch.words[start..].as_mut_ptr().cast::<u8>();
            // SAFETY: the argument is a plain value of so many bytes, and room has just been made for them.
            unsafe { ptr::copy_nonoverlapping(ptr::from_ref(argument).cast(), target, bytes) };
        }
        grid.check(kernel).and_then(|()| self.submit(Command::Launch(launch)))
    }

    /// [`Gpu::launch`] for a kernel with one parameter, which is made of these words.
    ///
    /// # Safety
    /// As for [`Gpu::launch`].
    pub unsafe fn launch_with_words(&self, kernel: &'static Kernel, grid: Grid, words: &[u64]) -> Result<()> {
        // SAFETY: the two types have one layout, and the slice is only read.
        let words = SmallVec::from_slice(unsafe { &*(ptr::from_ref(words) as *const [MaybeUninit<u64>]) });
        let launch = Launch { kernel, grid, words, starts: SmallVec::from_slice(&[0]) };
        grid.check(kernel).and_then(|()| self.submit(Command::Launch(launch)))
    }

    /// Hands `function` to the driver, under the name of `kernel`.
    ///
    /// # Safety
    /// As for [`Gpu::launch`]. The context is current, and the grid has been checked.
    pub(crate) unsafe fn launch_now(
        &self,
        kernel: &'static Kernel,
        function: sys::CUfunction,
        grid: Grid,
        stream: sys::CUstream,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let Grid { blocks, threads: [tx, ty, tz], shared_bytes } = grid;
        let [x, y, z] = blocks.map(|count| count as u32);
        // SAFETY: the caller's promise, and the driver copies the arguments.
        let status = unsafe {
            if shared_bytes > DEFAULT_SHARED_BYTES {
                let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                let status = sys::cuFuncSetAttribute(function, attribute, shared_bytes as i32);
                self.check(status, format_args!("giving kernel {} {shared_bytes} shared bytes", kernel.name))?;
            }
            let mut overlap = sys::CUlaunchAttribute {
                id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                pad: [0; _],
                value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
            };
            let config = sys::CUlaunchConfig {
                gridDimX: x,
                gridDimY: y,
                gridDimZ: z,
                blockDimX: tx,
                blockDimY: ty,
                blockDimZ: tz,
                sharedMemBytes: shared_bytes,
                hStream: stream,
                attrs: &mut overlap,
                numAttrs: kernel.overlaps.into(),
            };
            sys::cuLaunchKernelEx(&config, function, arguments.as_mut_ptr(), ptr::null_mut())
        };
        self.check(status, format_args!("launching kernel {}", kernel.name))?;
        self.last_kernel.store(ptr::from_ref(kernel).cast_mut(), Ordering::Release);
        Ok(())
    }
}
