//! The measures of a program's run: the names of their columns.

pub const WALL: &str = "wall_seconds";
pub const REPORTED: &str = "reported_seconds";
pub const USER: &str = "user_seconds";
pub const SYSTEM: &str = "system_seconds";
/// User and system time over wall time.
pub const CORES: &str = "cores_used";
pub const PEAK_MEMORY: &str = "peak_memory_bytes";
/// The wall time of a process that only creates a CUDA context.
pub const CONTEXT: &str = "gpu_context_seconds";
