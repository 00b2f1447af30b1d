//! Copies to, from and on a GPU.

use std::ptr;
use std::sync::Mutex;

use cumo_ir::{Address, Result, stats};

use super::driver::{self, check};
use super::gpu::{Gpu, lock};
use super::sys;

/// Downloads up to this size land in pinned memory, which spares the driver's own, slower staging.
const STAGING_BYTES: usize = 256 << 10;
/// Uploads fill one of two pinned pages of this size, while the GPU reads the other.
const UPLOAD_PAGE_BYTES: usize = 2 << 20;
const UPLOAD_ALIGNMENT: usize = 256;

/// Pinned host memory, kept until the process ends.
pub(super) struct Staging {
    download: Mutex<*mut u8>,
    upload: Mutex<UploadPages>,
}

struct UploadPages {
    /// The one that is being filled comes first. Each event follows the last copies out of its page.
    pages: [(*mut u8, sys::CUevent); 2],
    used: usize,
}

impl Staging {
    /// # Safety
    /// A context is current.
    pub unsafe fn allocate() -> Result<Staging> {
        let (mut memory, mut events) = (ptr::null_mut(), [ptr::null_mut(); 2]);
        // SAFETY: the caller's promise; the pointers are to locals.
        unsafe {
            check(sys::cuMemAllocHost_v2(&mut memory, 2 * UPLOAD_PAGE_BYTES + STAGING_BYTES), "cuMemAllocHost")?;
            for event in &mut events {
                check(sys::cuEventCreate(event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32), "cuEventCreate")?;
            }
        }
        let page = |index: usize| memory.cast::<u8>().wrapping_add(index * UPLOAD_PAGE_BYTES);
        let pages = [0, 1].map(|index| (page(index), events[index]));
        Ok(Staging { download: page(2).into(), upload: UploadPages { pages, used: 0 }.into() })
    }
}

/// Where the first of some rows starts, and the bytes from each to the next.
#[derive(Clone, Copy)]
pub struct Rows {
    pub address: Address,
    pub pitch: usize,
}

impl Gpu {
    /// Copies `count` rows of `bytes` from the host or to it, after the queued work, and waits for that.
    ///
    /// # Safety
    /// Both sides are live and hold those rows, and nothing else uses the target.
    pub unsafe fn copy_rectangle(
        &self,
        from: Rows,
        to: Rows,
        [count, bytes]: [usize; 2],
        is_upload: bool,
    ) -> Result<()> {
        use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST};
        self.make_current()?;
        let (source, target) = if is_upload { (HOST, DEVICE) } else { (DEVICE, HOST) };
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: source,
            srcHost: from.address as _,
            srcDevice: from.address,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: target,
            dstHost: to.address as _,
            dstDevice: to.address,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.pitch,
            WidthInBytes: bytes,
            Height: count,
        };
        // SAFETY: the caller's promise; the context is current. One row may be longer than a pitch can be.
        let status = unsafe {
            match (count, is_upload) {
                (1, true) => sys::cuMemcpyHtoDAsync_v2(to.address, from.address as _, bytes, self.stream()),
                (1, false) => sys::cuMemcpyDtoHAsync_v2(to.address as _, from.address, bytes, self.stream()),
                _ => sys::cuMemcpy2DAsync_v2(&copy, self.stream()),
            }
        };
        self.check(status, "copying between the host and the GPU")?;
        stats::DOWNLOADS.add(usize::from(!is_upload));
        (if is_upload { &stats::UPLOADED_BYTES } else { &stats::DOWNLOADED_BYTES }).add(count * bytes);
        self.wait()
    }

    /// Queues a copy through pinned memory. The driver does not promise to have read pageable memory when it returns,
    /// and the caller may free the bytes at once.
    ///
    /// # Safety
    /// `target` has room for the bytes.
    pub unsafe fn upload(&self, bytes: &[u8], mut target: Address) -> Result<()> {
        driver::refuse_if_forked()?;
        stats::UPLOADED_BYTES.add(bytes.len());
        for piece in bytes.chunks(UPLOAD_PAGE_BYTES) {
            let mut upload = lock(&self.staging.upload);
            // SAFETY: the caller's promise. The piece fits in a part of a page that no queued copy reads.
            unsafe {
                if upload.used + piece.len() > UPLOAD_PAGE_BYTES {
                    self.make_current()?;
                    self.check(sys::cuEventRecord(upload.pages[0].1, self.stream()), "cuEventRecord")?;
                    self.check(sys::cuEventSynchronize(upload.pages[1].1), "copying to the GPU")?;
                    upload.pages.reverse();
                    upload.used = 0;
                }
                let room = upload.pages[0].0.add(upload.used);
                upload.used += piece.len().next_multiple_of(UPLOAD_ALIGNMENT);
                ptr::copy_nonoverlapping(piece.as_ptr(), room, piece.len());
                let (room, len) = (room as usize, piece.len());
                self.submit_call(move |gpu| {
                    gpu.check(sys::cuMemcpyHtoDAsync_v2(target, room as _, len, gpu.stream()), "copying to the GPU")
                })?;
            }
            target += piece.len() as Address;
        }
        Ok(())
    }

    /// Copies to the host, after earlier work. `meanwhile` may queue later work. It may fail with `WouldBlock`.
    ///
    /// # Safety
    /// `source` is `len` live bytes on this GPU, and `target` has room for them.
    pub unsafe fn download(
        &'static self,
        source: Address,
        target: *mut u8,
        len: usize,
        meanwhile: &dyn Fn(),
    ) -> Result<()> {
        driver::refuse_if_forked()?;
        if len == 0 {
            return self.wait_politely();
        }
        // SAFETY: the caller's promise.
        unsafe {
            if !self.fetch_by_mail(source, target, len, meanwhile)? {
                self.fetch_by_copy(source, target, len)?;
                meanwhile();
            }
        }
        stats::DOWNLOADS.add(1);
        stats::DOWNLOADED_BYTES.add(len);
        Ok(())
    }

    /// # Safety
    /// As for [`Gpu::download`].
    unsafe fn fetch_by_copy(&'static self, source: Address, target: *mut u8, len: usize) -> Result<()> {
        let copy_to = move |landing: usize, gpu: &Gpu| {
            // SAFETY: the caller's promise, and the staging memory is large enough.
            let status = unsafe { sys::cuMemcpyDtoHAsync_v2(landing as _, source, len, gpu.stream()) };
            gpu.check(status, "copying from the GPU")
        };
        match self.staging.download.try_lock().ok().filter(|_| len <= STAGING_BYTES) {
            // One wait serves the work and the copy. If it is given up, the copy still comes before the next one.
            Some(staging) => {
                let landing = *staging as usize;
                self.submit_call(move |gpu| copy_to(landing, gpu)).and_then(|()| self.wait_politely())?;
                // SAFETY: the caller's promise; the staging memory is ours, and the copy has finished.
                unsafe { ptr::copy_nonoverlapping(*staging, target, len) };
            }
            None => {
                self.wait_politely().and_then(|()| self.make_current())?;
                copy_to(target as usize, self).and_then(|()| self.wait())?;
            }
        }
        Ok(())
    }

    /// Queues a copy.
    ///
    /// # Safety
    /// Both addresses are `len` live bytes on this GPU, and they do not overlap.
    pub unsafe fn copy(&self, source: Address, target: Address, len: usize) -> Result<()> {
        self.submit_call(move |gpu| {
            // SAFETY: the caller's promise.
            gpu.check(unsafe { sys::cuMemcpyDtoDAsync_v2(target, source, len, gpu.stream()) }, "copying on the GPU")
        })
    }

    /// Queues the zeroing of memory.
    ///
    /// # Safety
    /// `target` is `len` live bytes on this GPU.
    pub unsafe fn zero(&self, target: Address, len: usize) -> Result<()> {
        self.submit_call(move |gpu| {
            // SAFETY: the caller's promise.
            gpu.check(unsafe { sys::cuMemsetD8Async(target, 0, len, gpu.stream()) }, "zeroing on the GPU")
        })
    }
}
