//! One GPU's context and stream.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use cumo_ir::interrupt::{Interrupt, NEVER};
use cumo_ir::{Address, Result, bail, blocking};

use super::compiler::{self, Compiler, NVRTC};
use super::disk_cache::DiskCache;
use super::driver::{self, DRIVER, Properties, check};
use super::kernel::{Kernel, Module};
use super::mailbox::Mailbox;
use super::pool::{self, Pool};
use super::queue::Queue;
use super::streams::Event;
use super::sys::{self, CUresult};
use super::transfer::Staging;
use crate::cudnn::Session;
use crate::programs::Kernels;
use crate::routines::{Blas, CUBLAS, CUFFT, CUSOLVER, FftPlans, Solvers};

pub(crate) const TICKETS: usize = 4096;

/// A wait spins this long before it starts to sleep, which costs some 60 µs of lateness.
const SPIN: Duration = Duration::from_millis(5);
const NAP: Duration = Duration::from_micros(50);
/// A wait that takes longer than this lets other threads of the host program run.
const LONG_WAIT: Duration = Duration::from_millis(2);

/// One GPU, with its context, stream, memory pool and kernels. All work on it runs in the order it was asked for.
pub struct Gpu {
    ordinal: usize,
    properties: Properties,
    context: sys::CUcontext,
    stream: sys::CUstream,
    compiler: Compiler,
    tickets: Address,
    pub(crate) kernels: Kernels,
    pub(crate) blas: Blas,
    pub(crate) fft_plans: FftPlans,
    pub(crate) solvers: Solvers,
    pub(crate) cudnn: Mutex<Option<Session>>,
    pub(super) pool: Mutex<Pool>,
    pub(super) staging: Staging,
    pub(super) mailbox: Mailbox,
    pub(super) modules: Mutex<HashMap<String, &'static Module>>,
    pub(super) queue: Queue,
    /// Null or a `&'static Kernel`. A fault surfaces in a later call, and this is the likeliest culprit.
    pub(super) last_kernel: AtomicPtr<Kernel>,
}

// SAFETY: the driver's handles may be used from any thread, and all else is locked or atomic.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

/// What our locks guard is whole between any two statements that can panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn poll(interrupt: &Interrupt, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_done()? {
        if start.elapsed() > SPIN {
            interrupt.check()?;
            thread::sleep(NAP);
        }
    }
    Ok(())
}

/// Spins for a short while, and then leaves the rest to `wait`. So it may fail with `WouldBlock`.
pub(super) fn wait_politely(
    mut is_done: impl FnMut() -> Result<bool>,
    wait: impl FnOnce(&Interrupt) -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    while !is_done()? {
        if start.elapsed() > LONG_WAIT {
            return blocking::wait_for(wait);
        }
    }
    Ok(())
}

static GPUS: OnceLock<Box<[OnceLock<Gpu>]>> = OnceLock::new();

impl Gpu {
    /// Starts CUDA on first use. The error says what is missing.
    pub fn get(ordinal: usize) -> Result<&'static Gpu> {
        static OPENING: Mutex<()> = Mutex::new(());
        driver::refuse_if_forked()?;
        if let Some(gpu) = Gpu::if_started(ordinal) {
            return Ok(gpu);
        }
        let properties = Properties::of(ordinal)?;
        let slot = &GPUS.get_or_init(|| (0..driver::device_count()).map(|_| OnceLock::new()).collect())[ordinal];
        let _alone = lock(&OPENING);
        match slot.get() {
            Some(gpu) => Ok(gpu),
            None => Gpu::open(ordinal, properties).map(|gpu| slot.get_or_init(|| gpu)),
        }
    }

    /// The GPU, if [`Gpu::get`] has given it before. It starts nothing.
    pub fn if_started(ordinal: usize) -> Option<&'static Gpu> {
        GPUS.get()?.get(ordinal)?.get()
    }

    pub fn started() -> impl Iterator<Item = &'static Gpu> {
        GPUS.get().into_iter().flatten().filter_map(OnceLock::get)
    }

    fn open(ordinal: usize, properties: Properties) -> Result<Gpu> {
        let (major, driver_major) = (compiler::version()?.0, driver::version()? / 1000);
        if major > driver_major {
            bail!(
                CudaRuntime,
                "NVRTC {major} is too new for a driver of CUDA {driver_major}; install NVRTC {driver_major}"
            );
        }
        let compiler = Compiler::for_capability(properties.capability)?;
        let pool = Pool::new(properties.total_memory, pool::limit_from_environment()?);
        let (mut context, mut stream, mut tickets) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the device exists, the pointers are to locals, and the context is current for the calls that need it.
        let (staging, mailbox) = unsafe {
            check(
                sys::cuDevicePrimaryCtxRetain(&mut context, properties.device),
                format_args!("opening GPU {ordinal}"),
            )?;
            check(sys::cuCtxSetCurrent(context), "cuCtxSetCurrent")?;
            check(
                sys::cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32),
                "cuStreamCreate",
            )?;
            check(sys::cuMemAlloc_v2(&mut tickets, TICKETS * size_of::<u32>()), "cuMemAlloc")?;
            check(sys::cuMemsetD8Async(tickets, 0, TICKETS * size_of::<u32>(), stream), "cuMemsetD8Async")?;
            (Staging::allocate()?, Mailbox::allocate()?)
        };
        Ok(Gpu {
            ordinal,
            properties,
            context,
            stream,
            compiler,
            tickets,
            kernels: Kernels::default(),
            blas: Blas::default(),
            fft_plans: FftPlans::default(),
            solvers: Solvers::default(),
            cudnn: Mutex::default(),
            pool: pool.into(),
            staging,
            mailbox,
            modules: Mutex::default(),
            queue: Queue::default(),
            last_kernel: AtomicPtr::default(),
        })
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    pub fn total_memory(&self) -> usize {
        self.properties.total_memory
    }

    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// Counters for the blocks of a kernel, which finds them zero and leaves them so.
    pub(crate) fn tickets(&self) -> Address {
        self.tickets
    }

    /// The stream of all array work. It does not wait for the null stream, nor that for it.
    pub fn stream(&self) -> sys::CUstream {
        self.stream
    }

    /// Binds the context, once the stream has all earlier work. It comes before any use of the stream but a command.
    pub fn make_current(&self) -> Result<()> {
        self.bind().and_then(|()| self.queue.flush(&NEVER))
    }

    /// Makes the GPU's primary context that of the calling thread. It comes before each use of the driver or a library.
    #[inline]
    pub(crate) fn bind(&self) -> Result<()> {
        driver::refuse_if_forked()?;
        // SAFETY: the context is retained for good.
        check(unsafe { sys::cuCtxSetCurrent(self.context) }, "cuCtxSetCurrent")
    }

    /// [`driver::check`] for a call that may report the fault of an earlier kernel.
    #[inline]
    pub fn check(&self, status: CUresult, action: impl Display) -> Result<()> {
        if status == CUresult::CUDA_SUCCESS {
            return Ok(());
        }
        // SAFETY: kernels are never freed.
        match unsafe { self.last_kernel.load(Ordering::Acquire).as_ref() } {
            Some(kernel) => check(status, format_args!("{action}, after kernel {}", kernel.name)),
            None => check(status, action),
        }
    }

    /// Whether all queued work has finished. It does not wait.
    pub(super) fn is_idle(&self) -> Result<bool> {
        driver::refuse_if_forked()?;
        if self.queue.len() > 0 {
            return self.queue.check().map(|()| false);
        }
        self.queue.end_streak();
        self.bind()?;
        // SAFETY: the context is current, and the stream is never destroyed.
        self.has_finished(unsafe { sys::cuStreamQuery(self.stream) })
    }

    /// Waits for the work that was queued before the call. Other threads may keep the stream busy for ever.
    pub fn synchronize(&'static self, interrupt: &Interrupt) -> Result<()> {
        driver::refuse_if_forked().and_then(|()| self.queue.flush(interrupt))?;
        Event::after(self, self.stream(), false)?.synchronize(interrupt)
    }

    /// [`Gpu::synchronize`] for a caller that may hold up other threads. It may fail with `WouldBlock`.
    pub fn wait_politely(&'static self) -> Result<()> {
        wait_politely(|| self.is_idle(), |interrupt| self.synchronize(interrupt))
    }

    /// [`Gpu::synchronize`], not to be interrupted.
    pub(crate) fn wait(&self) -> Result<()> {
        self.make_current()?;
        // SAFETY: the context is current, and the stream is never destroyed.
        self.check(unsafe { sys::cuStreamSynchronize(self.stream) }, "waiting for the GPU")
    }

    pub(super) fn has_finished(&self, status: CUresult) -> Result<bool> {
        match status {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            _ => self.check(status, "waiting for the GPU").map(|()| true),
        }
    }
}

/// Lines for people: the driver, libraries and GPUs that were found, and what to install for those that were not.
pub fn describe() -> Vec<String> {
    let line =
        |subject: &str, fact: Result<String>| format!("{subject}: {}", fact.unwrap_or_else(|why| why.to_string()));
    let driver = driver::version().and_then(|version| {
        driver::start()?;
        Ok(format!("CUDA {} ({})", driver::version_name(version), DRIVER.load()?.display()))
    });
    let nvrtc =
        compiler::version().and_then(|(major, minor)| Ok(format!("{major}.{minor} ({})", NVRTC.load()?.display())));
    let mut lines = vec![line("driver", driver), line("NVRTC", nvrtc)];
    if driver::device_count() > 0 {
        for (name, library) in
            [("cuBLAS", &CUBLAS), ("cuFFT", &CUFFT), ("cuSOLVER", &CUSOLVER), ("cuDNN", &crate::cudnn::CUDNN)]
        {
            lines.push(line(name, library.load().map(|path| path.display().to_string())));
        }
    }
    for ordinal in 0..driver::device_count() {
        let gpu = Properties::of(ordinal).map(|Properties { name, capability, total_memory, .. }| {
            format!("{name}, compute capability {}.{}, {} MiB", capability / 10, capability % 10, total_memory >> 20)
        });
        lines.push(line(&format!("GPU {ordinal}"), gpu));
    }
    if let Some(directory) = DiskCache::directory().filter(|_| driver::device_count() > 0) {
        let is_usable = DiskCache::open(directory.clone()).is_some();
        let remark = if is_usable { "" } else { " (not used: it must be yours, and writable by you alone)" };
        lines.push(format!("kernel cache: {}{remark}", directory.display()));
    }
    lines
}
