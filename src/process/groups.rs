//! Each program leads a process group, which is killed when its trial ends. Left running, its children would slow
//! the next trials. On Linux, those that left the group are adopted by this process and killed too.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpgid, kill_process, kill_process_group, waitid, waitpid,
};
use wait4::{ResUse, Wait4};

use super::procfs;
use super::watchdog::Watchdog;

static GROUPS: Mutex<Groups> =
    Mutex::new(Groups { is_supervising: false, watchdog: None, running: Vec::new(), clean_up: Vec::new() });

struct Groups {
    is_supervising: bool,
    watchdog: Option<Watchdog>,
    /// Each by its leader.
    running: Vec<Pid>,
    /// A command line that ends what no signal of ours reaches.
    clean_up: Vec<String>,
}

/// A program and its process group.
pub struct Group {
    pub leader: Child,
    exit: Receiver<Instant>,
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

pub fn set_clean_up(words: &[String]) {
    let mut groups = groups();
    groups.clean_up = words.into();
    groups.tell_watchdog();
}

impl Group {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let (sender, exit) = mpsc::channel();
        let mut groups = groups();
        let mut group = Self { leader: command.spawn()?, exit };
        let id = Pid::from_child(&group.leader);
        groups.running.push(id);
        groups.tell_watchdog();
        drop(groups);
        // The leader is left for `end` to reap, so that its group's number cannot be given out again before that.
        let waiter = thread::Builder::new().spawn(move || {
            retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)).ok();
            sender.send(Instant::now()).ok();
        });
        if let Err(error) = waiter {
            group.end();
            return Err(error);
        }
        Ok(group)
    }

    /// When the leader exited, if it does within `limit`. The answer is given once.
    pub fn wait(&mut self, limit: Duration) -> Option<Instant> {
        self.exit.recv_timeout(limit).ok()
    }

    /// To be called once.
    pub fn end(&mut self) -> Option<ResUse> {
        let (mut groups, leader) = (groups(), Pid::from_child(&self.leader));
        kill_process_group(leader, Signal::KILL).ok();
        if self.leader.kill().is_ok() {
            self.exit.recv().ok();
        }
        let ending = self.leader.try_wait4().ok().flatten();
        groups.running.retain(|&other| other != leader);
        groups.tell_watchdog();
        // An orphan in a group of its own may serve a peer that is still running.
        groups.kill_children(|orphan| groups.running.is_empty() || getpgid(Some(orphan)) == Ok(leader));
        ending
    }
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
        self.watchdog.iter().for_each(|watchdog| watchdog.watch(&self.running, &self.clean_up));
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

/// Orphans are handed to the main thread.
fn children() -> Vec<Pid> {
    procfs::children(std::process::id()).into_iter().filter_map(|id| Pid::from_raw(id.try_into().ok()?)).collect()
}
