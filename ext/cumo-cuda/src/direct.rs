//! The driver and NVRTC as users call them. Their handles are looked up before use, so a wrong one is only an error.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Mutex;

use cumo_ir::{Address, Result, bail, heap};

use crate::Gpu;
use crate::runtime::compiler::{Unit, c_string};
use crate::runtime::driver::{self, DRIVER, check_code};
use crate::runtime::{Grid, Kernel, Stream, lock};

pub type Handle = u64;

enum Resource {
    Link(&'static Gpu, Pointer),
    Module(&'static Gpu, Pointer),
    Program(Unit),
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Pointer(*mut c_void);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Pointer {}

const NULL: Pointer = Pointer(ptr::null_mut());

/// The last handle given out, and the live ones. Numbers are never reused. The lock is held while one is in use.
static RESOURCES: Mutex<(Handle, BTreeMap<Handle, Resource>)> = Mutex::new((0x1000, BTreeMap::new()));

macro_rules! driver {
    ($name:expr, $($argument:expr),*) => {
        check_code(call_by_name!(DRIVER, $name, ($($argument),*)), $name.to_string_lossy())
    };
}

/// Runs `$body` on the live resource that `$pattern` matches, and with `take`, forgets the handle.
macro_rules! with {
    ($handle:expr, $what:literal, $pattern:pat => $body:expr $(, $take:ident)?) => {{
        driver::refuse_if_forked()?;
        #[allow(unused_mut)]
        let mut resources = lock(&RESOURCES);
        let Some($pattern) = resources.1.get(&$handle) else { bail!(Argument, "{} is not a live {}", $handle, $what) };
        let outcome = $body;
        $(let $take = resources.1.remove(&$handle); drop($take);)?
        outcome
    }};
}

fn register(resource: Resource) -> Handle {
    let (last, live) = &mut *lock(&RESOURCES);
    *last += 1;
    live.insert(*last, resource);
    *last
}

fn started() -> Result<()> {
    driver::refuse_if_forked().and_then(|()| driver::start()).map(drop)
}

pub fn device(ordinal: i32) -> Result<i32> {
    let mut device = 0i32;
    // SAFETY: the driver has started, and the types are those of its header.
    started().and_then(|()| unsafe { driver!(c"cuDeviceGet", &raw mut device, ordinal) }).map(|()| device)
}

pub fn attribute(attribute: i32, device: i32) -> Result<i32> {
    let mut value = 0i32;
    // SAFETY: as above.
    started()
        .and_then(|()| unsafe { driver!(c"cuDeviceGetAttribute", &raw mut value, attribute, device) })
        .map(|()| value)
}

/// Makes a context, which is current until the next call that uses a GPU's own.
pub fn create_context(flags: u32, device: i32) -> Result<usize> {
    let mut context = NULL;
    // SAFETY: as above.
    started()
        .and_then(|()| unsafe { driver!(c"cuCtxCreate_v2", &raw mut context, flags, device) })
        .map(|()| context.0 as usize)
}

/// The thread's context, or 0.
pub fn current_context() -> Result<usize> {
    let mut context = NULL;
    // SAFETY: as above.
    started().and_then(|()| unsafe { driver!(c"cuCtxGetCurrent", &raw mut context) }).map(|()| context.0 as usize)
}

/// The driver reads an image up to where its headers say, or up to a NUL.
fn terminated(image: &[u8]) -> Result<Vec<u8>> {
    let field = |at: usize, len: usize| {
        image.get(at..at + len).map(|bytes| bytes.iter().rev().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte)))
    };
    let table_end = |start, size, count| Some(field(start, 8)? + field(size, 2)? * field(count, 2)?);
    let is_whole = || {
        table_end(0x20, 0x36, 0x38)
            .zip(table_end(0x28, 0x3a, 0x3c))
            .is_some_and(|(a, b)| a.max(b) <= image.len() as u128)
    };
    if image.starts_with(b"\x7fELF") && !is_whole() {
        bail!(CudaDriver, "the cubin has been cut short (error=200)");
    }
    Ok([image, &[0; 16]].concat())
}

pub fn link_create(gpu: &'static Gpu) -> Result<Handle> {
    gpu.make_current()?;
    let mut state = NULL;
    // SAFETY: the context is current, and the types are those of the driver's header.
    unsafe { driver!(c"cuLinkCreate_v2", 0u32, NULL, NULL, &raw mut state)? };
    Ok(register(Resource::Link(gpu, state)))
}

pub fn link_add_data(link: Handle, kind: i32, data: &[u8], name: &str) -> Result<()> {
    with!(link, "link state", &Resource::Link(gpu, state) => {
        let (padded, name) = (terminated(data)?, c_string(name)?);
        gpu.make_current()?;
        // SAFETY: as above, and the state is live.
        unsafe { driver!(c"cuLinkAddData_v2", state, kind, padded.as_ptr(), data.len(), name.as_ptr(), 0u32, NULL, NULL) }
    })
}

pub fn link_add_file(link: Handle, kind: i32, path: &CStr) -> Result<()> {
    with!(link, "link state", &Resource::Link(gpu, state) => {
        gpu.make_current()?;
        // SAFETY: as above.
        unsafe { driver!(c"cuLinkAddFile_v2", state, kind, path.as_ptr(), 0u32, NULL, NULL) }
    })
}

pub fn link_complete(link: Handle) -> Result<Vec<u8>> {
    with!(link, "link state", &Resource::Link(gpu, state) => {
        let (mut cubin, mut len) = (NULL, 0usize);
        gpu.make_current()?;
        // SAFETY: as above. The state owns that many bytes of cubin.
        unsafe { driver!(c"cuLinkComplete", state, &raw mut cubin, &raw mut len).map(|()| std::slice::from_raw_parts(cubin.0.cast(), len).to_vec()) }
    })
}

pub fn link_destroy(link: Handle) -> Result<()> {
    with!(link, "link state", &Resource::Link(gpu, state) => {
        gpu.make_current()?;
        // SAFETY: as above, and the handle is forgotten.
        unsafe { driver!(c"cuLinkDestroy", state) }
    }, take)
}

pub fn module_from_data(gpu: &'static Gpu, image: &[u8]) -> Result<Handle> {
    let (image, mut module) = (terminated(image)?, NULL);
    gpu.make_current()?;
    // SAFETY: the context is current, and the types are those of the driver's header.
    unsafe { driver!(c"cuModuleLoadData", &raw mut module, image.as_ptr())? };
    Ok(register(Resource::Module(gpu, module)))
}

pub fn module_from_file(gpu: &'static Gpu, path: &CStr) -> Result<Handle> {
    let mut module = NULL;
    gpu.make_current()?;
    // SAFETY: as above.
    unsafe { driver!(c"cuModuleLoad", &raw mut module, path.as_ptr())? };
    Ok(register(Resource::Module(gpu, module)))
}

pub fn module_function(handle: Handle, name: &str) -> Result<usize> {
    with!(handle, "module", &Resource::Module(gpu, module) => {
        let (name, mut function) = (c_string(name)?, NULL);
        gpu.make_current()?;
        // SAFETY: as above, and the module is live.
        unsafe { driver!(c"cuModuleGetFunction", &raw mut function, module, name.as_ptr()).map(|()| function.0 as usize) }
    })
}

/// Whether a call would have to wait for another thread's.
pub fn is_busy() -> bool {
    RESOURCES.try_lock().is_err()
}

pub fn module_gpu(handle: Handle) -> Result<&'static Gpu> {
    with!(handle, "module", &Resource::Module(gpu, _) => Ok(gpu))
}

/// A function of a live module, and the bytes of each of its parameters.
fn function_in(gpu: &Gpu, module: Pointer, name: &str) -> Result<(Pointer, Vec<usize>)> {
    let (symbol, mut function, mut sizes) = (c_string(name)?, NULL, Vec::new());
    gpu.make_current()?;
    // SAFETY: the context is current, and the types are those of the driver's header.
    unsafe {
        check_code(
            call_by_name!(DRIVER, c"cuModuleGetFunction", (&raw mut function, module, symbol.as_ptr())),
            format_args!("finding kernel {name}"),
        )?;
        let (mut offset, mut size) = (0usize, 0usize);
        // The driver gives their number only by refusing the index after the last.
        while call_by_name!(DRIVER, c"cuFuncGetParamInfo", (function, sizes.len(), &raw mut offset, &raw mut size)) == 0
        {
            sizes.push(size);
        }
    }
    Ok((function, sizes))
}

pub fn parameter_sizes(handle: Handle, name: &str) -> Result<Vec<usize>> {
    with!(handle, "module", &Resource::Module(gpu, module) => function_in(gpu, module, name).map(|(_, sizes)| sizes))
}

/// Queues a user's kernel. What it does with its arguments can harm the GPU's memory, but not the host's.
pub fn launch(handle: Handle, name: &str, grid: Grid, stream: &Stream, arguments: &[Vec<u8>]) -> Result<()> {
    with!(handle, "module", &Resource::Module(gpu, module) => {
        let (function, sizes) = function_in(gpu, module, name)?;
        let given: Vec<_> = arguments.iter().map(Vec::len).collect();
        if given != sizes {
            bail!(Argument, "kernel {name} takes arguments of {sizes:?} bytes, not {given:?}");
        }
        let mut pointers: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let kernel = Kernel::named(name);
        grid.check(kernel).and_then(|()| gpu.make_current())?;
        // SAFETY: the function is live and this GPU's, and the arguments have its parameters' sizes.
        unsafe { gpu.launch_now(kernel, function.0.cast(), grid, stream.handle(), &mut pointers) }
    })
}

/// The bytes of a global variable.
pub fn module_global(handle: Handle, name: &str) -> Result<Vec<u8>> {
    with!(handle, "module", &Resource::Module(gpu, module) => {
        let (name, mut address, mut len) = (c_string(name)?, 0 as Address, 0usize);
        gpu.make_current()?;
        // SAFETY: as above.
        unsafe { driver!(c"cuModuleGetGlobal_v2", &raw mut address, &raw mut len, module, name.as_ptr())? };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| heap::out_of_memory(len))?;
        bytes.resize(len, 0);
        gpu.join_side_streams()?;
        // SAFETY: the variable is that long, and so is the vector.
        unsafe { gpu.download(address, bytes.as_mut_ptr(), len, &|| ()) }.map(|()| bytes)
    })
}

pub fn module_unload(handle: Handle) -> Result<()> {
    with!(handle, "module", &Resource::Module(gpu, module) => {
        gpu.join_side_streams().and_then(|()| gpu.wait())?;
        // SAFETY: the context is current, no kernel of the module is running, and the handle is forgotten.
        unsafe { driver!(c"cuModuleUnload", module) }
    }, take)
}

pub fn program_create(unit: Unit) -> Handle {
    register(Resource::Program(unit))
}

pub fn with_program<T>(handle: Handle, work: impl FnOnce(&Unit) -> Result<T>) -> Result<T> {
    with!(handle, "NVRTC program", Resource::Program(unit) => work(unit))
}

pub fn program_destroy(handle: Handle) -> Result<()> {
    with!(handle, "NVRTC program", Resource::Program(_) => Ok(()), take)
}
