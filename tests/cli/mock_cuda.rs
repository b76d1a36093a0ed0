//! Stands in for libcuda, NVRTC or cuBLASLt. `cuda_setups.rs` builds it for each, with `VERSION` set.
//!
//! As a driver it has one card, runs no kernel, and has only entry points that CUDA 12.0 has.
#![allow(non_snake_case)]

use std::env;
use std::ffi::{c_char, c_void};

const INVALID_VALUE: i32 = 1;
const NO_DEVICE: i32 = 100;

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut c_void;
}

fn version() -> (i32, i32) {
    let (major, minor) = env!("VERSION").split_once('.').unwrap();
    (major.parse().unwrap(), minor.parse().unwrap())
}

fn setting(name: &str, default: i32) -> i32 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Each call returns 0, for success, unless its body returns first.
macro_rules! calls {
    ($($name:ident($($argument:ident: $kind:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unreachable_code)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> i32 {
            unsafe { $body };
            0
        }
    )*};
    ($($name:ident)*) => { calls! { $($name() {})* } };
}

calls! {
    cuInit() {
        let is_hidden = env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|listed| listed != "0");
        return if is_hidden { NO_DEVICE } else { setting("MOCK_INIT_STATUS", 0) };
    }
    cuDriverGetVersion(number: *mut i32) { *number = 1000 * version().0 + 10 * version().1 }
    cuGetErrorString() { return INVALID_VALUE }
    cuDeviceGetCount(count: *mut i32) { *count = 1 }
    cuDeviceGet(device: *mut i32) { *device = 0 }
    cuDeviceGetName(name: *mut c_char) { name.copy_from(c"Mock".as_ptr(), 5) }
    cuDeviceTotalMem_v2(bytes: *mut usize) { *bytes = 1 << 34 }
    cuDeviceGetAttribute(value: *mut i32, attribute: i32) {
        *value = match attribute {
            16 => 40,
            75 => setting("MOCK_ARCHITECTURE", 90) / 10,
            76 => setting("MOCK_ARCHITECTURE", 90) % 10,
            97 => 64 << 10,
            _ => 0,
        }
    }
    cuDevicePrimaryCtxRetain(context: *mut usize) { *context = 8 }
    cuCtxGetCurrent(context: *mut usize) { *context = 8 }
    cuStreamCreate(stream: *mut usize) { *stream = 8 }
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { (*free, *total) = (1 << 34, 1 << 34) }
    cuMemAlloc_v2(address: *mut u64) { *address = 1 << 20 }
    cuMemHostAlloc(start: *mut *mut c_void, bytes: usize) { *start = calloc(bytes, 1) }
    cuFuncGetAttribute(value: *mut i32) { *value = 0 }
    cuOccupancyMaxActiveClusters(clusters: *mut i32) { *clusters = 1 }
}

calls! {
    cuCtxSetCurrent cuCtxSynchronize cuDeviceGetPCIBusId cuDevicePrimaryCtxRelease_v2
    cuEventCreate cuEventDestroy_v2 cuEventElapsedTime cuEventRecord cuFuncSetAttribute
    cuGraphDestroy cuGraphExecDestroy cuGraphInstantiateWithFlags cuGraphLaunch cuGraphUpload cuLaunchKernelEx
    cuMemFreeHost cuMemFree_v2 cuMemHostGetDevicePointer_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuMemsetD8Async
    cuMemcpyDtoDAsync_v2 cuModuleGetFunction cuModuleLoadData cuModuleUnload
    cuStreamBeginCapture_v2 cuStreamDestroy_v2 cuStreamEndCapture cuStreamSynchronize cuStreamWaitEvent
}

calls! {
    nvrtcVersion(major: *mut i32, minor: *mut i32) { (*major, *minor) = version() }
    nvrtcGetNumSupportedArchs(count: *mut i32) { *count = 1 }
    nvrtcGetSupportedArchs(newest: *mut i32) { *newest = if version() < (12, 8) { 90 } else { 120 } }
    nvrtcGetCUBINSize(_program: usize, size: *mut usize) { *size = 1 }
}

calls! {
    nvrtcCreateProgram nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetCUBIN nvrtcGetProgramLogSize nvrtcGetProgramLog
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetVersion() -> usize {
    (10_000 * version().0 + 100 * version().1) as usize
}
