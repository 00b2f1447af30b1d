//! CUDA C++ to machine code, through NVRTC. It needs no GPU.

use std::ffi::{CStr, CString, c_char};

use cumo_ir::{Result, bail, error, stats};

use super::disk_cache::{DiskCache, Key};
use super::library::Library;

pub static NVRTC: Library = Library::new(
    "nvrtc",
    &[(13, 13), (12, 12)],
    &[c"nvrtcCompileProgram", c"nvrtcGetCUBIN"],
    "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc` (with -cu12 for a driver of CUDA 12 or a V100), or set CUDA_PATH",
)
.with_companions(&["libnvrtc-builtins.so."]);

/// Our kernels wait for each other's blocks, which needs Volta's scheduling.
pub(super) const OLDEST_CAPABILITY: u32 = 70;

/// Each operation rounds by itself and as IEEE 754 says, so that fused equals unfused.
const OPTIONS: [&str; 5] = ["--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"];

/// Calls NVRTC, and makes an `Nvrtc` error of any status but success.
macro_rules! nvrtc {
    ($name:expr, $($argument:expr),*) => { check(call_by_name!(NVRTC, $name, ($($argument),*)), $name) };
}

fn check(status: u32, name: &CStr) -> Result<()> {
    if status != 0 {
        // SAFETY: that is the function's type, and its texts are static and end in NUL.
        let text = unsafe {
            CStr::from_ptr(NVRTC.function::<unsafe extern "C" fn(u32) -> *const c_char>(c"nvrtcGetErrorString")?(
                status,
            ))
        };
        bail!(Nvrtc, "{}: {} (error={status})", name.to_string_lossy(), text.to_string_lossy());
    }
    Ok(())
}

/// NVRTC's major and minor version.
pub fn version() -> Result<(u32, u32)> {
    let (mut major, mut minor) = (0u32, 0u32);
    // SAFETY: the pointers are to locals.
    unsafe { nvrtc!(c"nvrtcVersion", &raw mut major, &raw mut minor) }.map(|()| (major, minor))
}

/// The nearest architecture that NVRTC knows: `sm_90`, or `compute_90` if the driver will have to finish the job.
pub fn architecture_for(capability: u32) -> Result<String> {
    let name = format!("compute capability {}.{}", capability / 10, capability % 10);
    if capability < OLDEST_CAPABILITY {
        bail!(CudaRuntime, "{name} is too old for our kernels, which need 7.0");
    }
    let usable = |&known: &u32| (OLDEST_CAPABILITY..=capability).contains(&known);
    let Some(target) = known_capabilities()?.into_iter().filter(usable).max() else {
        let (major, minor) = version()?;
        bail!(CudaRuntime, "{name} is too old for NVRTC {major}.{minor}; `pip install nvidia-cuda-nvrtc-cu12`");
    };
    Ok(format!("{}_{target}", if target / 10 == capability / 10 { "sm" } else { "compute" }))
}

/// NVRTC, set up for one kind of GPU.
#[derive(Clone)]
pub struct Compiler {
    version: (u32, u32),
    options: Vec<String>,
    /// The GPU is newer than NVRTC, so the driver has to finish the job.
    gives_ptx: bool,
    /// `await_earlier_kernels()` is more than nothing.
    pub(super) can_await_kernels: bool,
}

impl Compiler {
    pub fn for_capability(capability: u32) -> Result<Compiler> {
        let (version, architecture) = (version()?, architecture_for(capability)?);
        let gives_ptx = architecture.starts_with("compute");
        let mut options = Vec::from(OPTIONS.map(String::from));
        options.push(format!("--gpu-architecture={architecture}"));
        // NVRTC 13.0 and earlier take a kernel's generic lambda for host code.
        options.push("--device-as-default-execution-space".into());
        // The first leaves out the declarations of textures and the like; the second, a cache that doubles ours.
        for (since, option) in [((12, 4), "--minimal"), ((12, 9), "--no-cache")] {
            if version >= since {
                options.push(option.into());
            }
        }
        Ok(Compiler { version, options, gives_ptx, can_await_kernels: capability >= 90 && version >= (12, 0) })
    }

    /// What `cuModuleLoadData` takes, from the cache on disk if it is there.
    pub fn compile_with_cache(&self, name: &str, source: &str, cache: Option<DiskCache>) -> Result<Vec<u8>> {
        let key = Key::of(&[&format!("{:?}", self.version), &self.options.join(" "), source]);
        if let Some(image) = cache.as_ref().and_then(|cache| cache.read(&key)) {
            stats::DISK_CACHE_HITS.add(1);
            return Ok(image);
        }
        let image = self.compile(name, source)?;
        if let Some(cache) = cache {
            cache.write(&key, &image);
        }
        Ok(image)
    }

    /// What `cuModuleLoadData` takes. The error holds the compiler's log.
    pub fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        stats::COMPILES.add(1);
        let unit = Unit::new(source, "kernel.cu", &[])?;
        if let Err(why) = unit.compile(&self.options) {
            let log = String::from_utf8_lossy(&unit.log()?).trim_end_matches(['\0', '\n']).to_owned();
            bail!(Nvrtc, "kernel {name}:\n{log}\n{why}");
        }
        if self.gives_ptx { unit.ptx() } else { unit.cubin() }
    }
}

fn known_capabilities() -> Result<Vec<u32>> {
    let mut count = 0u32;
    // SAFETY: the pointer is to a local.
    unsafe { nvrtc!(c"nvrtcGetNumSupportedArchs", &raw mut count) }?;
    let mut known = vec![0u32; count as usize];
    // SAFETY: the vector has the length that NVRTC asked for.
    unsafe { nvrtc!(c"nvrtcGetSupportedArchs", known.as_mut_ptr()) }.map(|()| known)
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Argument, "CUDA source and names cannot hold a NUL"))
}

/// A live NVRTC program.
pub struct Unit(usize);

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}

impl Unit {
    /// `headers` are pairs of a source and the name by which it is included.
    pub fn new(source: &str, name: &str, headers: &[(String, String)]) -> Result<Unit> {
        let (source, name, mut program) = (c_string(source)?, c_string(name)?, 0usize);
        let pairs = headers.iter().map(|(header, name)| Ok((c_string(header)?, c_string(name)?)));
        let (headers, names): (Vec<_>, Vec<_>) = pairs.collect::<Result<_>>()?;
        let (count, headers, names) = (headers.len() as i32, pointers(&headers), pointers(&names));
        // SAFETY: the strings end in NUL, and both lists are that long.
        unsafe {
            nvrtc!(
                c"nvrtcCreateProgram",
                &raw mut program,
                source.as_ptr(),
                name.as_ptr(),
                count,
                headers.as_ptr(),
                names.as_ptr()
            )
        }
        .map(|()| Unit(program))
    }

    /// Has the next compilation instantiate a template such as `scale<float>`.
    pub fn add_name_expression(&self, expression: &str) -> Result<()> {
        let expression = c_string(expression)?;
        // SAFETY: the program is live, and the text ends in NUL.
        unsafe { nvrtc!(c"nvrtcAddNameExpression", self.0, expression.as_ptr()) }
    }

    /// The symbol that such an expression was compiled to.
    pub fn lowered_name(&self, expression: &str) -> Result<Vec<u8>> {
        let (expression, mut name) = (c_string(expression)?, std::ptr::null::<c_char>());
        // SAFETY: as above. The program owns the name, which ends in NUL.
        unsafe {
            nvrtc!(c"nvrtcGetLoweredName", self.0, expression.as_ptr(), &raw mut name)?;
            Ok(CStr::from_ptr(name).to_bytes().to_vec())
        }
    }

    pub fn compile(&self, options: &[String]) -> Result<()> {
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let list = pointers(&options);
        // SAFETY: the program is live, and the options outlive the call.
        unsafe { nvrtc!(c"nvrtcCompileProgram", self.0, list.len() as i32, list.as_ptr()) }
    }

    /// With its closing NUL, like [`Unit::ptx`].
    pub fn log(&self) -> Result<Vec<u8>> {
        self.fetch(c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog")
    }

    pub fn ptx(&self) -> Result<Vec<u8>> {
        self.fetch(c"nvrtcGetPTXSize", c"nvrtcGetPTX")
    }

    pub fn cubin(&self) -> Result<Vec<u8>> {
        self.fetch(c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN")
    }

    fn fetch(&self, size: &CStr, contents: &CStr) -> Result<Vec<u8>> {
        let mut len = 0usize;
        // SAFETY: the program is live, and the pointer is to a local.
        unsafe { nvrtc!(size, self.0, &raw mut len) }?;
        let mut bytes = vec![0u8; len.max(1)];
        // SAFETY: the vector has the length that NVRTC asked for.
        unsafe { nvrtc!(contents, self.0, bytes.as_mut_ptr()) }.map(|()| bytes)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again. The call fails only on a null program.
        let _ = (|| unsafe { nvrtc!(c"nvrtcDestroyProgram", &raw mut self.0) })();
    }
}
