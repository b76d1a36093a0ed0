//! What Ctrl-C and `kill` do before they end the program.

/// From now on, those signals first end the programs that were started, and tidy up their files.
#[cfg(unix)]
pub fn clean_up_on_signals() {
    use signal_hook::consts::{SIGINT, SIGTERM};

    use crate::{process, scratch};

    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // Holding these stops the trial that was under way, which must not be stored as failed.
            let _held = (process::end_all(), process::put_files_back(), scratch::remove_all());
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    });
}

#[cfg(not(unix))]
pub fn clean_up_on_signals() {}
