//! A second copy of this program, which ends the programs that we started if we die with no chance to, as by `kill -9`.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::time::SystemTime;

use rustix::process::{Pid, Signal, kill_process_group};
use sysinfo::{ProcessRefreshKind, RefreshKind, System, UpdateKind};

use crate::hash;

/// Set for the watchdog alone, to the value that the programs have in [`MARK`].
const ROLE: &str = "REPRO_WATCHDOG";
/// Inherited even by a daemon that leaves its process group.
const MARK: &str = "REPRO_RUN";

pub struct Watchdog {
    child: Child,
    run: String,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let run = hash::digest([format!("{} {:?}", process::id(), SystemTime::now())]);
        // Under this name it outlives `pkill repro`.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        let mut command = Command::new(program);
        command.env(ROLE, &run).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        // Its own start must not compete with the first timed program.
        child.stdout.take().expect("the output is piped").read_exact(&mut [0])?;
        Ok(Self { child, run })
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn mark(&self, command: &mut Command) {
        command.env(MARK, &self.run);
    }

    /// Replaces the list of process groups that it would kill, and the command line that it would then run.
    pub fn watch(&self, leaders: &[Pid], clean_up: &[String]) {
        let leaders = Vec::from_iter(leaders.iter().map(|leader| leader.as_raw_nonzero()));
        let line = serde_json::json!([leaders, clean_up]).to_string();
        self.child.stdin.as_ref().and_then(|mut input| input.write_all((line + "\n").as_bytes()).ok());
    }
}

/// Does the watchdog's job and exits, if this process was started as one.
pub fn serve_if_asked() {
    let Ok(run) = env::var(ROLE) else { return };
    io::stdout().write_all(b"\n").ok();
    // The input ends when the process that writes it does.
    let line = io::stdin().lock().lines().map_while(Result::ok).last().unwrap_or_default();
    let (leaders, clean_up): (Vec<i32>, Vec<String>) = serde_json::from_str(&line).unwrap_or_default();
    for leader in leaders.into_iter().filter_map(Pid::from_raw) {
        kill_process_group(leader, Signal::KILL).ok();
    }
    let environments = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    if let Ok(system) = System::new_with_specifics(RefreshKind::nothing().with_processes(environments)) {
        let mark = OsString::from(format!("{MARK}={run}"));
        for marked in system.processes().values().filter(|process| process.environ().contains(&mark)) {
            marked.kill();
        }
    }
    if let [program, arguments @ ..] = &clean_up[..] {
        Command::new(program).args(arguments).env_remove(ROLE).stdout(Stdio::null()).status().ok();
    }
    process::exit(0);
}
