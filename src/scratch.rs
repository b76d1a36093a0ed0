//! Temporary folders that are also removed when Ctrl-C or `kill` ends the program.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use tempfile::TempDir;

static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Signals keep their usual effect until the first folder is made.
static IS_ENDING: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_ending = Arc::default();
    #[cfg(unix)]
    watch_signals(&is_ending).ok();
    is_ending
});

pub struct ScratchFolder(TempDir);

impl ScratchFolder {
    pub fn new(prefix: &str) -> io::Result<Self> {
        LazyLock::force(&IS_ENDING);
        let mut in_use = in_use();
        let folder = TempDir::with_prefix(prefix)?;
        in_use.push(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        // Ctrl-C also ends the folder's user, which must not be stored as a failed trial.
        while IS_ENDING.load(Ordering::SeqCst) {
            thread::park();
        }
        in_use().retain(|folder| folder != self.path());
    }
}

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn watch_signals(is_ending: &Arc<AtomicBool>) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in signals.forever() {
            let folders = in_use();
            folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    });
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, is_ending.clone()).map(drop))
}
