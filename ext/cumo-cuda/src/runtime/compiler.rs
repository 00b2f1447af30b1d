//! CUDA C++ to machine code, through NVRTC. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use cumo_ir::{Result, bail, error, stats};

use super::disk_cache::{DiskCache, Key};
use super::library::Library;

/// Every NVRTC function that this crate calls is listed here, so that none can be missing later.
pub static NVRTC: Library = Library::new(
    "nvrtc",
    &[13, 12],
    &[
        c"nvrtcCompileProgram",
        c"nvrtcCreateProgram",
        c"nvrtcDestroyProgram",
        c"nvrtcGetCUBIN",
        c"nvrtcGetCUBINSize",
        c"nvrtcGetErrorString",
        c"nvrtcGetNumSupportedArchs",
        c"nvrtcGetPTX",
        c"nvrtcGetPTXSize",
        c"nvrtcGetProgramLog",
        c"nvrtcGetProgramLogSize",
        c"nvrtcGetSupportedArchs",
        c"nvrtcVersion",
    ],
    "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, or set CUDA_PATH",
)
.with_companions(&["libnvrtc-builtins.so."]);

/// Our kernels wait for each other's blocks, which needs Volta's scheduling.
const OLDEST_CAPABILITY: u32 = 70;

/// Each operation rounds by itself and as IEEE 754 says, so that fused equals unfused.
const OPTIONS: [&str; 5] = ["--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"];

/// NVRTC's major and minor version.
pub fn version() -> Result<(u32, u32)> {
    NVRTC.load()?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is loaded, and the pointers are to locals.
    check(unsafe { sys::nvrtcVersion(&mut major, &mut minor) }, "nvrtcVersion")?;
    Ok((major as u32, minor as u32))
}

/// Makes an `Nvrtc` error of any status but success.
pub fn check(status: nvrtcResult, action: &str) -> Result<()> {
    if status != nvrtcResult::NVRTC_SUCCESS {
        // SAFETY: a status comes from a loaded library, whose texts are static and end in NUL.
        let text = unsafe { CStr::from_ptr(sys::nvrtcGetErrorString(status)) };
        bail!(Nvrtc, "{action}: {} (error={})", text.to_string_lossy(), status as u32);
    }
    Ok(())
}

/// NVRTC, set up for one kind of GPU.
pub struct Compiler {
    version: (u32, u32),
    options: Vec<String>,
    /// The GPU is newer than NVRTC, so the driver has to finish the job.
    gives_ptx: bool,
}

impl Compiler {
    pub fn for_capability(capability: u32) -> Result<Compiler> {
        let version = version()?;
        let usable = |&known: &u32| (OLDEST_CAPABILITY..=capability).contains(&known);
        let Some(target) = known_capabilities()?.into_iter().filter(usable).max() else {
            let (major, minor) = version;
            bail!(CudaRuntime, "compute capability {capability} is too old for our kernels with NVRTC {major}.{minor}");
        };
        let gives_ptx = target / 10 != capability / 10;
        let mut options = Vec::from(OPTIONS.map(String::from));
        options.push(format!("--gpu-architecture={}_{target}", if gives_ptx { "compute" } else { "sm" }));
        // The first leaves out the declarations of textures and the like; the second, a cache that doubles ours.
        for (since, option) in [((12, 4), "--minimal"), ((12, 9), "--no-cache")] {
            if version >= since {
                options.push(option.into());
            }
        }
        Ok(Compiler { version, options, gives_ptx })
    }

    /// What `cuModuleLoadData` takes, from the cache on disk if it is there.
    pub fn compile_with_cache(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        let key = Key::of(&[&format!("{:?}", self.version), &self.options.join(" "), source]);
        let cache = DiskCache::from_environment();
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
        if self.gives_ptx { unit.ptx() } else { unit.fetch(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN) }
    }
}

fn known_capabilities() -> Result<Vec<u32>> {
    let mut count = 0;
    // SAFETY: `version` has loaded the library, and the pointer is to a local.
    check(unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }, "nvrtcGetNumSupportedArchs")?;
    let mut known = vec![0u32; count as usize];
    // SAFETY: the vector has the length that NVRTC asked for.
    check(unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr().cast()) }, "nvrtcGetSupportedArchs")?;
    Ok(known)
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Argument, "CUDA source and names cannot hold a NUL"))
}

/// A live NVRTC program.
pub struct Unit(nvrtcProgram);

// SAFETY: NVRTC's programs may be used from any thread, one at a time.
unsafe impl Send for Unit {}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}

impl Unit {
    /// `headers` are pairs of a source and the name by which it is included.
    pub fn new(source: &str, name: &str, headers: &[(String, String)]) -> Result<Unit> {
        NVRTC.load()?;
        let (source, name, mut program) = (c_string(source)?, c_string(name)?, ptr::null_mut());
        let pairs = headers.iter().map(|(header, name)| Ok((c_string(header)?, c_string(name)?)));
        let (headers, names): (Vec<_>, Vec<_>) = pairs.collect::<Result<_>>()?;
        // SAFETY: the library is loaded, the strings end in NUL, and both lists are that long.
        let status = unsafe {
            sys::nvrtcCreateProgram(
                &mut program,
                source.as_ptr(),
                name.as_ptr(),
                headers.len() as i32,
                pointers(&headers).as_ptr(),
                pointers(&names).as_ptr(),
            )
        };
        check(status, "nvrtcCreateProgram").map(|()| Unit(program))
    }

    pub fn compile(&self, options: &[String]) -> Result<()> {
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the program is live, and the options outlive the call.
        check(
            unsafe { sys::nvrtcCompileProgram(self.0, options.len() as i32, pointers(&options).as_ptr()) },
            "nvrtcCompileProgram",
        )
    }

    /// With its closing NUL, like [`Unit::ptx`].
    pub fn log(&self) -> Result<Vec<u8>> {
        self.fetch(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)
    }

    pub fn ptx(&self) -> Result<Vec<u8>> {
        self.fetch(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)
    }

    fn fetch(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        contents: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and the pointer is to a local.
        check(unsafe { size(self.0, &mut len) }, "reading NVRTC's output")?;
        let mut bytes = vec![0u8; len.max(1)];
        // SAFETY: the vector has the length that NVRTC asked for.
        check(unsafe { contents(self.0, bytes.as_mut_ptr().cast()) }, "reading NVRTC's output")?;
        Ok(bytes)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again. The call fails only on a null program.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}
