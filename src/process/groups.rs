//! Each program leads a process group, which is killed when its trial ends. Left running, its children would slow
//! the next trials. On Linux, those that left the group are adopted by this process and killed too.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use rustix::process::{Pid, Signal, WaitOptions, getpgid, kill_process, kill_process_group, waitpid};

use super::watchdog::Watchdog;

static GROUPS: Mutex<Groups> = Mutex::new(Groups { is_supervising: false, watchdog: None, running: Vec::new() });

struct Groups {
    is_supervising: bool,
    watchdog: Option<Watchdog>,
    /// Each by its leader.
    running: Vec<Pid>,
}

/// Declares that every child of this process is a program that this module started, or an orphan of one.
pub fn supervise() {
    groups().is_supervising = true;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
}

pub fn prepare(command: &mut Command) {
    let mut groups = groups();
    if groups.is_supervising && groups.watchdog.is_none() {
        groups.watchdog = Watchdog::start().ok();
    }
    groups.watchdog.iter().for_each(|watchdog| watchdog.mark(command));
    command.process_group(0);
}

pub fn start(command: &mut Command) -> io::Result<Child> {
    let mut groups = groups();
    let child = command.spawn()?;
    groups.running.push(Pid::from_child(&child));
    groups.tell_watchdog();
    Ok(child)
}

pub fn end(child: &mut Child) {
    let (mut groups, leader) = (groups(), Pid::from_child(child));
    kill_process_group(leader, Signal::KILL).ok();
    child.kill().and_then(|()| child.wait()).ok();
    groups.running.retain(|&other| other != leader);
    groups.tell_watchdog();
    // An orphan in a group of its own may serve a peer that is still running.
    groups.kill_children(|orphan| groups.running.is_empty() || getpgid(Some(orphan)) == Ok(leader));
}

/// For a program that is about to end. No other can be started or ended while the result is held.
pub fn end_all() -> impl Sized {
    let groups = groups();
    for &leader in &groups.running {
        kill_process_group(leader, Signal::KILL).ok();
    }
    groups.kill_children(|_| true);
    groups
}

fn groups() -> MutexGuard<'static, Groups> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Groups {
    fn tell_watchdog(&self) {
        self.watchdog.iter().for_each(|watchdog| watchdog.watch(&self.running));
    }

    /// Each death hands this process the dead one's children, so this goes on until there are none.
    fn kill_children(&self, is_chosen: impl Fn(Pid) -> bool) {
        let watchdog = self.watchdog.as_ref().map(Watchdog::id);
        let kill =
            |&child: &Pid| Some(child) != watchdog && is_chosen(child) && kill_process(child, Signal::KILL).is_ok();
        while self.is_supervising
            && let killed @ [_, ..] = &Vec::from_iter(children().into_iter().filter(kill))[..]
        {
            for &child in killed {
                waitpid(Some(child), WaitOptions::empty()).ok();
            }
        }
    }
}

/// Orphans are handed to the main thread. The list is empty where the system does not keep it.
fn children() -> Vec<Pid> {
    let listed = fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id())).unwrap_or_default();
    listed.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
