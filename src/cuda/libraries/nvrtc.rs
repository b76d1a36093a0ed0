//! One copy of NVRTC. A machine often has several, and cudarc's own binding takes the first, fit or not.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::ptr;

use cudarc::nvrtc::sys::{nvrtcProgram, nvrtcResult};
use libloading::Library;

type Strings = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut nvrtcProgram, *const c_char, *const c_char, c_int, Strings, Strings) -> nvrtcResult;
/// The calls that give the size of a program's output, and then its bytes.
type Output = (
    unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
    unsafe extern "C" fn(nvrtcProgram, *mut u8) -> nvrtcResult,
);

pub struct Nvrtc {
    pub major: i32,
    pub minor: i32,
    /// The newest architecture that it compiles for, such as 90.
    pub newest_architecture: i32,
    create: Create,
    compile: unsafe extern "C" fn(nvrtcProgram, c_int, Strings) -> nvrtcResult,
    destroy: unsafe extern "C" fn(*mut nvrtcProgram) -> nvrtcResult,
    cubin: Output,
    log: Output,
    _library: Library,
}

pub struct Refusal {
    pub status: nvrtcResult,
    pub log: String,
}

impl Nvrtc {
    /// `None` if the file does not load, or is from before CUDA 11.2 and so lacks some of the calls.
    pub fn open(file: &Path) -> Option<Self> {
        let library = super::load(file)?;
        // SAFETY: each symbol is given its signature in nvrtc.h, and the library lives as long as the pointers.
        // The calls write one integer each, and the last as many as the one before it said.
        unsafe {
            type Integers = unsafe extern "C" fn(*mut c_int) -> nvrtcResult;
            let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> nvrtcResult =
                *library.get("nvrtcVersion").ok()?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            version(&mut major, &mut minor).result().ok()?;
            library.get::<Integers>("nvrtcGetNumSupportedArchs").ok()?(&mut count).result().ok()?;
            let mut architectures = vec![0; count.try_into().ok()?];
            library.get::<Integers>("nvrtcGetSupportedArchs").ok()?(architectures.as_mut_ptr()).result().ok()?;
            Some(Self {
                major,
                minor,
                newest_architecture: architectures.into_iter().max()?,
                create: *library.get("nvrtcCreateProgram").ok()?,
                compile: *library.get("nvrtcCompileProgram").ok()?,
                destroy: *library.get("nvrtcDestroyProgram").ok()?,
                cubin: (*library.get("nvrtcGetCUBINSize").ok()?, *library.get("nvrtcGetCUBIN").ok()?),
                log: (*library.get("nvrtcGetProgramLogSize").ok()?, *library.get("nvrtcGetProgramLog").ok()?),
                _library: library,
            })
        }
    }

    pub fn version(&self) -> String {
        format!("{}.{}", self.major, self.minor)
    }

    /// The machine code of `main`, which may include the `headers`: each a name and its text.
    pub fn compile(&self, main: &str, headers: &[(&str, &str)], options: &[String]) -> Result<Vec<u8>, Refusal> {
        let c_string = |text: &str| CString::new(text).expect("kernel sources hold no NUL");
        let pointers = |strings: &[CString]| strings.iter().map(|text| text.as_ptr()).collect::<Vec<_>>();
        let (names, texts): (Vec<_>, Vec<_>) =
            headers.iter().map(|(name, text)| (c_string(name), c_string(text))).unzip();
        let (main, options) = (c_string(main), options.iter().map(|option| c_string(option)).collect::<Vec<_>>());
        let (names, texts, flags) = (pointers(&names), pointers(&texts), pointers(&options));
        let mut unit = ptr::null_mut();
        // SAFETY: each array holds as many C strings as its count says, and they outlive the calls. The program
        // is used only between its making and its end, and an output's buffer has the size that NVRTC gave.
        unsafe {
            (self.create)(&mut unit, main.as_ptr(), ptr::null(), names.len() as c_int, texts.as_ptr(), names.as_ptr())
                .result()
                .map_err(|error| Refusal { status: error.0, log: String::new() })?;
            let read = move |(size_of, content): Output| {
                let mut size = 0;
                size_of(unit, &mut size).result()?;
                let mut bytes = vec![0; size];
                content(unit, bytes.as_mut_ptr()).result().map(|()| bytes)
            };
            let compiled = (self.compile)(unit, flags.len() as c_int, flags.as_ptr()).result();
            let cubin = compiled.and_then(|()| read(self.cubin)).map_err(|error| {
                let log = read(self.log).unwrap_or_default();
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
                Refusal { status: error.0, log }
            });
            (self.destroy)(&mut unit);
            cubin
        }
    }
}
