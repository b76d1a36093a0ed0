//! Without process groups, only the program itself can be ended.

use std::io;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;
use wait4::{ResUse, Wait4};

pub struct Group {
    pub leader: Child,
}

pub fn supervise() {}

pub fn prepare(_: &mut Command) {}

pub fn set_clean_up(_: &[String]) {}

impl Group {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        Ok(Self { leader: command.spawn()? })
    }

    pub fn wait(&mut self, limit: Duration) -> Option<Instant> {
        self.leader.wait_timeout(limit).ok().flatten().map(|_| Instant::now())
    }

    pub fn end(&mut self) -> Option<ResUse> {
        self.leader.kill().and_then(|()| self.leader.wait()).ok();
        self.leader.try_wait4().ok().flatten()
    }
}
