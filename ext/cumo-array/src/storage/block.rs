//! Blocks: the bytes of arrays. One that is shared is never written.

use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use std::sync::{Arc, Mutex};

use cumo_ir::{Access, Address, DType, Layout, Program, Result, Scalar, StepKind, Store, bail, extent, stats};
use memmap2::Mmap;

use super::pressure;
use crate::backend::{Backend, Device, GpuEvent, Host, Memory};

/// One thread copies this many bytes sooner than a program could share them out.
const MOST_COPIED_AT_ONCE: usize = 128 << 10;

pub struct Block {
    pub address: Address,
    pub dtype: DType,
    pub len: usize,
    pub bytes: usize,
    pub device: Device,
    /// The least and the greatest element, once a subscript has needed them. A write in place forgets them.
    pub bounds: Mutex<Option<[i64; 2]>>,
    /// It has been a view's index list.
    pub is_listed: AtomicBool,
    holders: AtomicUsize,
    memory: Memory,
}

impl Block {
    #[inline(always)]
    fn new(address: Address, dtype: DType, len: usize, bytes: usize, device: Device, memory: Memory) -> Block {
        let (bounds, is_listed, holders) = Default::default();
        Block { address, dtype, len, bytes, device, bounds, is_listed, holders, memory }
    }

    /// The caller writes every element before anything reads it.
    #[inline]
    pub fn uninitialised(device: Device, dtype: DType, len: usize) -> Result<Block> {
        Block::allocated(device.backend()?, device, dtype, len)
    }

    /// The same on the host.
    #[inline(always)]
    pub fn on_host(dtype: DType, len: usize) -> Result<Block> {
        Block::allocated(&Host, Device::Cpu, dtype, len)
    }

    #[inline(always)]
    fn allocated(backend: &'static (impl Backend + ?Sized), device: Device, dtype: DType, len: usize) -> Result<Block> {
        let bytes = extent::byte_count(dtype, len)?;
        let (address, memory) = backend.allocate(dtype, bytes)?;
        pressure::note_allocated(bytes);
        Ok(Block::new(address, dtype, len, bytes, device, memory))
    }

    /// The elements that a mapped file holds. The file counts as one more reference, so a write makes a copy.
    pub fn mapped(dtype: DType, len: usize, mapping: Mmap) -> Result<Arc<Block>> {
        let (address, bytes) = (mapping.as_ptr() as Address, mapping.len());
        if extent::byte_count(dtype, len)? != bytes || !(address as usize).is_multiple_of(dtype.size().min(8)) {
            bail!(Argument, "{bytes} bytes at {address:#x} can't be {len} elements of {dtype}");
        }
        let (device, memory) = (Device::Cpu, Memory::Mapped(Box::new(mapping)));
        Ok(Arc::new(Block::new(address, dtype, len, bytes, device, memory)))
    }

    /// It counts as memory in use, since only a collection gives it back.
    ///
    /// # Safety
    /// The device has so many elements at the address for as long as the lender lives.
    pub unsafe fn borrowed(
        device: Device,
        dtype: DType,
        len: usize,
        address: Address,
        lender: Box<dyn Send + Sync>,
    ) -> Result<Block> {
        let (bytes, memory) = (extent::byte_count(dtype, len)?, Memory::Borrowed(lender));
        pressure::note_allocated(bytes);
        Ok(Block::new(address, dtype, len, bytes, device, memory))
    }

    #[inline]
    pub fn is_mapped(&self) -> bool {
        matches!(self.memory, Memory::Mapped(_))
    }

    /// Hands it over to arrays, once it has been written.
    #[inline(always)]
    pub fn shared(self) -> Arc<Block> {
        stats::ALLOCATED_BYTES.add(self.bytes);
        super::into_arc(self)
    }

    pub fn filled(device: Device, value: Scalar, len: usize) -> Result<Block> {
        let block = Block::uninitialised(device, value.dtype(), len)?;
        if len > 0 {
            block.fill_part(&Layout::contiguous(&[len]), value)?;
        }
        Ok(block)
    }

    /// Fills some elements of a block that nothing else has seen yet.
    pub fn fill_part(&self, part: &Layout, value: Scalar) -> Result<()> {
        let (first, len) = (part.offset as usize, part.size());
        if self.device.is_host() && self.device.finds_small(len) && part.is_contiguous() && self.dtype != DType::Bit {
            assert!(first + len <= self.len && value.dtype() == self.dtype);
            // SAFETY: the run lies in the block, which is new and on the host.
            cumo_ir::with_element!(self.dtype, T => (first..first + len).for_each(|at| unsafe { (self.address as *mut T).add(at).write(value.get()) }));
            return Ok(());
        }
        let mut program = Program::over(&part.shape);
        let (value, access) = (program.push_scalar(value), program.add_access(self.access(part, &part.shape)));
        program.stores.push(Store { value, access, displacement: None });
        // SAFETY: the block is new.
        unsafe { self.device.run(&mut program, true) }
    }

    /// From as many of the bytes as `len` elements take.
    pub fn from_bytes(device: Device, dtype: DType, len: usize, bytes: &[u8]) -> Result<Block> {
        let block = Block::uninitialised(device, dtype, len)?;
        // SAFETY: the block is new, and as long as the bytes.
        unsafe { block.write(0, &bytes[..block.bytes]) }.map(|()| block)
    }

    /// Copies bytes from the host, to the `first` and those after it.
    ///
    /// # Safety
    /// They fit, and nothing else uses the block meanwhile.
    pub unsafe fn write(&self, first: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.backend()?.upload(bytes, self.address + first as Address) }
    }

    /// Whether there are no references to it beyond so many. If so, all that other threads did with it is over.
    #[inline]
    pub fn has_only(self: &Arc<Block>, references: usize) -> bool {
        let has_only = Arc::strong_count(self) == references && !self.is_mapped();
        fence(Ordering::Acquire);
        has_only
    }

    pub fn copy_of_first(&self, len: usize) -> Result<Block> {
        let copy = Block::uninitialised(self.device, self.dtype, len)?;
        if len > 0 {
            self.copy_part(&Layout::contiguous(&[len]), &copy)?;
        }
        Ok(copy)
    }

    /// A copy on its own device, or across between the host and a GPU.
    pub fn copy_to(&self, device: Device) -> Result<Block> {
        if device == self.device {
            return self.copy_of_first(self.len);
        }
        let copy = Block::uninitialised(device, self.dtype, self.len)?;
        // SAFETY: the copy is new.
        unsafe { copy.receive(self) }.map(|()| copy)
    }

    /// Takes the bytes of a block as long, across between the host and a GPU.
    ///
    /// # Safety
    /// Nothing else uses this block meanwhile.
    pub unsafe fn receive(&self, source: &Block) -> Result<()> {
        assert!(self.bytes == source.bytes && self.device.is_host() != source.device.is_host());
        // SAFETY: the caller's promise, and each slice is all of a block on the host.
        unsafe {
            if self.device.is_host() {
                source.read(0, std::slice::from_raw_parts_mut(self.address as _, self.bytes))
            } else {
                self.write(0, std::slice::from_raw_parts(source.address as _, self.bytes))
            }
        }
    }

    /// Copies some elements to the same places of a block that nothing else has seen yet.
    pub fn copy_part(&self, part: &Layout, fresh: &Block) -> Result<()> {
        self.copy_between(part, fresh, part)
    }

    /// Copies all elements into a block that nothing else has seen yet, from its `first` on.
    pub fn copy_into(&self, fresh: &Block, first: usize) -> Result<()> {
        let all = Layout::contiguous(&[self.len]);
        self.copy_between(&all, fresh, &Layout { offset: first as isize, ..all.clone() })
    }

    fn copy_between(&self, part: &Layout, fresh: &Block, place: &Layout) -> Result<()> {
        let (bytes, is_run) = (part.size() * self.dtype.size(), part.is_contiguous() && place.is_contiguous());
        if self.device.is_host() && is_run && bytes <= MOST_COPIED_AT_ONCE && self.dtype != DType::Bit {
            assert!(place.offset as usize + part.size() <= fresh.len);
            // SAFETY: the run lies in the fresh block, which is on the host too, and which nothing else has seen.
            let target = unsafe { std::slice::from_raw_parts_mut(fresh.address_of(place.offset as usize) as _, bytes) };
            return self.read(part.offset as usize * self.dtype.size(), target);
        }
        let mut program = Program::over(&part.shape);
        let [from, access] =
            [(self, part), (fresh, place)].map(|(block, layout)| program.add_access(block.access(layout, &part.shape)));
        let value = program.push(self.dtype, StepKind::Load(from));
        program.stores.push(Store { value, access, displacement: None });
        // SAFETY: it reads a block that is borrowed, and writes a new one.
        unsafe { self.device.run(&mut program, true) }
    }

    /// Copies bytes to the host, from the `first` on.
    pub fn read(&self, first: usize, target: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.read_during(first, target, &|| ())
    }

    fn read_during(&self, first: usize, target: &mut [MaybeUninit<u8>], meanwhile: &dyn Fn()) -> Result<()> {
        assert!(first.checked_add(target.len()).is_some_and(|end| end <= self.bytes));
        let (source, start) = (self.address + first as Address, target.as_mut_ptr().cast());
        // SAFETY: the bytes lie in the block, and the target has room for them.
        unsafe { self.device.backend()?.download(source, start, target.len(), meanwhile) }
    }

    #[inline(always)]
    pub fn element(&self, offset: usize) -> Result<Scalar> {
        self.element_during(offset, &|| ())
    }

    /// If the element has to be fetched, `meanwhile` may give the device more work.
    #[inline(always)]
    pub fn element_during(&self, offset: usize, meanwhile: &dyn Fn()) -> Result<Scalar> {
        assert!(offset < self.len);
        let (size, is_bit) = (self.dtype.size(), self.dtype == DType::Bit);
        let first = if is_bit { offset / 8 } else { offset * size };
        let mut fetched = [MaybeUninit::new(0); 16];
        let start = if self.device.is_host() {
            (self.address as *const u8).wrapping_add(first)
        } else {
            self.read_during(first, &mut fetched[..size], meanwhile).map(|()| fetched.as_ptr().cast())?
        };
        // SAFETY: the element's bytes are there.
        let bytes = unsafe { std::slice::from_raw_parts(start, size) };
        Ok(if is_bit { Scalar::new(bytes[0] >> (offset % 8) & 1 == 1) } else { Scalar::from_bytes(self.dtype, bytes) })
    }

    /// # Safety
    /// The block is on the host, and nothing else uses it meanwhile.
    #[inline]
    pub unsafe fn set_element(&self, offset: usize, value: Scalar) {
        assert!(offset < self.len && value.dtype() == self.dtype);
        let start = self.address as *mut u8;
        // SAFETY: the caller's promise; the element lies in the block.
        unsafe {
            if self.dtype == DType::Bit {
                let byte = start.add(offset / 8);
                *byte = *byte & !(1 << (offset % 8)) | value.bytes()[0] << (offset % 8);
            } else {
                cumo_ir::with_element!(self.dtype, T => start.cast::<T>().add(offset).write(value.get()));
            }
        }
    }

    /// Where an element lies. Of Bits, only the first has an address.
    #[inline]
    pub fn address_of(&self, offset: usize) -> Address {
        self.address + (offset * self.dtype.size()) as Address
    }

    /// Only the bounds of long blocks are worth keeping.
    #[inline]
    pub fn keeps_bounds(&self) -> bool {
        self.dtype.is_integer() && (self.bytes >= pressure::NOTABLE_BYTES || !self.device.is_host())
    }

    #[inline]
    pub fn forget_bounds(&self) {
        if self.keeps_bounds() {
            *super::lock(&self.bounds) = None;
        }
    }

    /// The access that repeats a layout over `shape`.
    #[inline]
    pub fn access(&self, layout: &Layout, shape: &[usize]) -> Access {
        Access { address: self.address, len: self.len, offset: layout.offset, strides: layout.strides_over(shape) }
    }

    /// Whether only pending work keeps it alive. Small blocks are not tracked.
    pub fn is_orphan(&self) -> bool {
        self.bytes >= pressure::NOTABLE_BYTES && self.holders.load(Ordering::Relaxed) == 0 && !self.is_mapped()
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if !self.is_mapped() {
            pressure::note_freed(self.bytes);
        }
    }
}

/// A buffer's reference to its block.
pub struct Held {
    block: Arc<Block>,
    /// The end of a side stream's work on the block.
    lent_until: Option<Arc<GpuEvent>>,
}

impl Held {
    #[inline]
    pub fn new(block: Arc<Block>) -> Held {
        Held::lent(block, None)
    }

    #[inline]
    pub fn lent(block: Arc<Block>, lent_until: Option<Arc<GpuEvent>>) -> Held {
        if block.bytes >= pressure::NOTABLE_BYTES {
            block.holders.fetch_add(1, Ordering::Relaxed);
        }
        Held { block, lent_until }
    }

    /// Puts all later array work after what a side stream does with the block. It comes before any use, and before the
    /// block can be freed.
    #[inline]
    pub fn take_back(&mut self) {
        if self.lent_until.is_some() {
            // It fails only where the context is lost, and then so does the work that follows.
            self.lent_until.take().inspect(|end| _ = end.hold_up_own_stream());
        }
    }

    pub fn is_in_use_by_stream(&self) -> bool {
        self.lent_until.as_ref().is_some_and(|end| end.is_done().is_ok_and(|is_done| !is_done))
    }
}

impl Deref for Held {
    type Target = Arc<Block>;

    #[inline]
    fn deref(&self) -> &Arc<Block> {
        &self.block
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        self.take_back();
        if self.block.bytes >= pressure::NOTABLE_BYTES {
            self.block.holders.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
