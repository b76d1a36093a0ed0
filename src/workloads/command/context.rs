//! What a CUDA program pays on this machine before it does anything: measured on a process that only creates a context.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, process};

use crate::cuda;
use crate::process::{Launch, Watch};
use crate::store::median;

/// Set for that process alone, to the card's index.
const ROLE: &str = "REPRO_CUDA_CONTEXT";
const RUNS: usize = 3;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// From start to exit. `None` if no context can be made.
pub fn seconds(gpu: usize) -> Option<f64> {
    static KNOWN: Mutex<BTreeMap<usize, Option<f64>>> = Mutex::new(BTreeMap::new());
    let measure = || Some(median(&(0..RUNS).map(|_| time_once(gpu)).collect::<Option<Vec<_>>>()?));
    *KNOWN.lock().ok()?.entry(gpu).or_insert_with(measure)
}

fn time_once(gpu: usize) -> Option<f64> {
    let launch = Launch::new(&[env::current_exe().ok()?.to_str()?.into()], Path::new("")).ok()?;
    let watch = Watch { limit: TIME_LIMIT, ..Watch::default() };
    let finished = launch.with_variables(&[(ROLE.into(), gpu.to_string())].into()).run(&watch).ok()?;
    finished.status.success().then_some(finished.usage.wall.as_secs_f64())
}

/// Creates a context and exits, if this process was started for that.
pub fn serve_if_asked() {
    if let Some(gpu) = env::var(ROLE).ok().and_then(|index| index.parse().ok()) {
        process::exit(cuda::create_context(gpu).is_err().into());
    }
}
