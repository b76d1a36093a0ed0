//! A program's environment variables.

use indexmap::IndexMap;

use crate::error::Result;
use crate::settings::Node;

/// A device's `threads` sets these.
#[rustfmt::skip]
pub const THREADS: [&str; 10] = [
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "JULIA_NUM_THREADS", "GOMAXPROCS",
];

/// Whole names, since a prefix such as `CUDA_` would also take in a token.
#[rustfmt::skip]
const TUNING: [&str; 35] = [
    "OMP_PROC_BIND", "OMP_PLACES", "OMP_SCHEDULE", "OMP_DYNAMIC", "OMP_WAIT_POLICY", "OMP_THREAD_LIMIT", "OMP_NESTED",
    "OMP_MAX_ACTIVE_LEVELS", "OMP_STACKSIZE", "GOMP_CPU_AFFINITY", "GOMP_SPINCOUNT", "KMP_AFFINITY", "KMP_BLOCKTIME",
    "KMP_HW_SUBSET", "MKL_DYNAMIC", "MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS", "OPENBLAS_CORETYPE", "GOTO_NUM_THREADS",
    "ATEN_CPU_CAPABILITY", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",
    "CUDA_CACHE_DISABLE", "CUDA_FORCE_PTX_JIT", "CUDA_DEVICE_MAX_CONNECTIONS", "CUBLAS_WORKSPACE_CONFIG",
    "NVIDIA_TF32_OVERRIDE", "PYTORCH_CUDA_ALLOC_CONF", "XLA_FLAGS", "LD_PRELOAD", "GLIBC_TUNABLES", "MALLOC_ARENA_MAX",
    "PYTHON_GIL",
];

/// The only ones that are recorded.
pub fn of_speed() -> impl Iterator<Item = &'static str> {
    THREADS.into_iter().chain(TUNING)
}

pub fn affects_speed(name: &str) -> bool {
    of_speed().any(|known| known == name)
}

/// A device's `env`.
pub fn read(table: &Node) -> Result<IndexMap<String, String>> {
    let variable = |(name, node): (&String, &Node)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(node.key_place.error("a variable's name is not empty and holds no `=`; rename it"));
        }
        Ok((name.clone(), node.to_plain_text().ok_or_else(|| node.expected("one value"))?))
    };
    table.entries()?.iter().map(variable).collect()
}
