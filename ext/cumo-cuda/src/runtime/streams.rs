//! Streams beside a GPU's own, events, and host memory that copies can use while the program goes on.

use std::ptr;
use std::sync::Mutex;

use cumo_ir::interrupt::Interrupt;
use cumo_ir::{Address, Result, heap, stats};

use super::driver;
use super::gpu::{Gpu, lock};
use super::sys::{self, CUresult};

/// The live side streams, each with the ordinal of its GPU.
static SIDE_STREAMS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// A GPU's own stream, or one beside it.
pub struct Stream {
    gpu: &'static Gpu,
    side: Option<usize>,
}

/// A place in a stream's work. It is recorded once, when it is made.
pub struct Event {
    gpu: &'static Gpu,
    handle: usize,
}

/// Host memory that any GPU can reach by itself.
pub struct PageLocked {
    gpu: &'static Gpu,
    address: Address,
}

impl Stream {
    pub fn own(gpu: &'static Gpu) -> Stream {
        Stream { gpu, side: None }
    }

    /// One that `is_non_blocking` does not wait for the legacy null stream of other libraries.
    pub fn side(gpu: &'static Gpu, is_non_blocking: bool) -> Result<Stream> {
        gpu.make_current()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        gpu.check(unsafe { sys::cuStreamCreate(&mut handle, is_non_blocking.into()) }, "cuStreamCreate")?;
        lock(&SIDE_STREAMS).push((gpu.ordinal(), handle as usize));
        Ok(Stream { gpu, side: Some(handle as usize) })
    }

    pub fn is_side(&self) -> bool {
        self.side.is_some()
    }

    pub(crate) fn handle(&self) -> sys::CUstream {
        self.side.map_or_else(|| self.gpu.stream(), |handle| handle as _)
    }

    pub fn record(&self, is_timed: bool) -> Result<Event> {
        Event::after(self.gpu, self.handle(), is_timed)
    }

    /// Its later work waits for the event, which may be another GPU's. The host does not.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.gpu.make_current()?;
        // SAFETY: the context is current, and both handles are live.
        self.gpu.check(unsafe { sys::cuStreamWaitEvent(self.handle(), event.handle as _, 0) }, "cuStreamWaitEvent")
    }

    /// Its later work waits for what the GPU's own stream has been given so far.
    pub fn follow_own_stream(&self) -> Result<()> {
        if self.is_side() { self.wait_for(&Stream::own(self.gpu).record(false)?) } else { Ok(()) }
    }

    /// Queues a copy from the host.
    ///
    /// # Safety
    /// Both sides hold `len` bytes, and stay live and otherwise unused until it has finished.
    pub unsafe fn upload(&self, source: Address, target: Address, len: usize) -> Result<()> {
        self.gpu.make_current()?;
        stats::UPLOADED_BYTES.add(len);
        // SAFETY: the caller's promise; the context is current.
        let status = unsafe { sys::cuMemcpyHtoDAsync_v2(target, source as _, len, self.handle()) };
        self.gpu.check(status, "copying to the GPU")
    }

    /// Queues a copy to the host.
    ///
    /// # Safety
    /// As for [`Stream::upload`].
    pub unsafe fn download(&self, source: Address, target: Address, len: usize) -> Result<()> {
        self.gpu.make_current()?;
        stats::DOWNLOADS.add(1);
        stats::DOWNLOADED_BYTES.add(len);
        // SAFETY: the caller's promise; the context is current.
        let status = unsafe { sys::cuMemcpyDtoHAsync_v2(target as _, source, len, self.handle()) };
        self.gpu.check(status, "copying from the GPU")
    }
}

/// The GPU's own stream takes over the waiting for what is left of its work.
impl Drop for Stream {
    fn drop(&mut self) {
        let Some(handle) = self.side.filter(|_| !driver::is_forked()) else { return };
        lock(&SIDE_STREAMS).retain(|&(_, live)| live != handle);
        // These fail only where the context is lost, and all of its work with it.
        if self.record(false).and_then(|end| end.hold_up_own_stream()).is_ok() {
            // SAFETY: the context is current, and nothing has the handle any more.
            unsafe { sys::cuStreamDestroy_v2(handle as _) };
        }
    }
}

impl Gpu {
    /// Makes its own stream wait for all that its side streams have been given.
    pub fn join_side_streams(&'static self) -> Result<()> {
        let streams = lock(&SIDE_STREAMS);
        let mut own = streams.iter().filter(|&&(ordinal, _)| ordinal == self.ordinal());
        own.try_for_each(|&(_, handle)| Event::after(self, handle as _, false)?.hold_up_own_stream())
    }
}

impl Event {
    pub(super) fn after(gpu: &'static Gpu, stream: sys::CUstream, is_timed: bool) -> Result<Event> {
        gpu.make_current()?;
        let (mut handle, untimed) = (ptr::null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the context is current, the pointer is to a local, and callers hold the stream.
        unsafe {
            gpu.check(sys::cuEventCreate(&mut handle, if is_timed { 0 } else { untimed }), "cuEventCreate")?;
            let event = Event { gpu, handle: handle as usize };
            gpu.check(sys::cuEventRecord(handle, stream), "cuEventRecord").map(|()| event)
        }
    }

    pub fn is_done(&self) -> Result<bool> {
        self.gpu.bind()?;
        // SAFETY: the context is current, and the event is live.
        self.gpu.has_finished(unsafe { sys::cuEventQuery(self.handle as _) })
    }

    pub fn synchronize(&self, interrupt: &Interrupt) -> Result<()> {
        super::gpu::poll(interrupt, || self.is_done())
    }

    pub fn hold_up_own_stream(&self) -> Result<()> {
        Stream::own(self.gpu).wait_for(self)
    }

    /// Both are timed, and done.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        self.gpu.bind()?;
        let mut elapsed = 0.0;
        // SAFETY: the context is current, both events are live, and the pointer is to a local.
        let status = unsafe { sys::cuEventElapsedTime(&mut elapsed, start.handle as _, self.handle as _) };
        self.gpu.check(status, "cuEventElapsedTime").map(|()| elapsed)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the context is current. The driver keeps an event for as long as queued work needs it.
            unsafe { sys::cuEventDestroy_v2(self.handle as _) };
        }
    }
}

impl PageLocked {
    pub fn allocate(gpu: &'static Gpu, bytes: usize) -> Result<PageLocked> {
        const PORTABLE: u32 = 1;
        gpu.bind()?;
        let mut start = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        match unsafe { sys::cuMemHostAlloc(&mut start, bytes.max(1), PORTABLE) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(heap::out_of_memory(bytes)),
            status => gpu.check(status, "cuMemHostAlloc").map(|()| PageLocked { gpu, address: start as Address }),
        }
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for PageLocked {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the context is current, and whoever queued a copy has kept this alive until its end.
            unsafe { sys::cuMemFreeHost(self.address as _) };
        }
    }
}
