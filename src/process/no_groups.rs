//! Without process groups, only the program itself can be ended.

use std::io;
use std::process::{Child, Command};

pub fn supervise() {}

pub fn prepare(_: &mut Command) {}

pub fn start(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub fn end(child: &mut Child) {
    child.kill().and_then(|()| child.wait()).ok();
}
