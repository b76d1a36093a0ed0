//! Requests and answers, a line of JSON each, with another program.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::process::{Launch, Process, WATCH_PERIOD, check_reported_time};
use crate::target::usable_threads;
use crate::workloads::Placement;

const LONGEST_LINE: u64 = 1 << 20;
/// How long a program may take to exit once it has no more to do.
const GRACE: Duration = Duration::from_secs(3);

pub struct Channel {
    process: Process,
    answers: Receiver<Vec<u8>>,
    limit: Duration,
}

#[derive(Deserialize)]
struct Ready {
    path: String,
    protocol: Option<u64>,
}

impl Channel {
    /// Starts the device's program, and sends it `request` as its `setup`. Also returns the path that it names.
    /// A request may ask for a later `protocol` than 1, which the program must then own to.
    pub fn set_up(placement: Placement, mut request: Value) -> Result<(Self, String)> {
        let wanted = request["protocol"].as_u64().unwrap_or(1);
        request["op"] = "setup".into();
        request["protocol"] = wanted.into();
        request["threads"] = placement.device.threads.unwrap_or_else(usable_threads).into();
        let mut channel = Self::open(placement)?;
        let Ready { path, protocol } = channel.ask(&request)?;
        if protocol.unwrap_or(1) < wanted {
            return Err(Error::Unavailable(format!("the peer did not answer `setup` with \"protocol\": {wanted}")));
        }
        Ok((channel, path))
    }

    fn open(placement: Placement) -> Result<Self> {
        let mut process = Launch::new(&placement.device.command, placement.folder)?.piped().start()?;
        let mut output = BufReader::new(process.child().stdout.take().expect("the output is piped"));
        let (sender, answers) = mpsc::sync_channel(1);
        // A thread does the reading, since a pipe cannot be read with a time limit.
        thread::spawn(move || {
            loop {
                let mut line = Vec::new();
                let has_ended = !matches!(output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line), Ok(1..));
                if has_ended || (line.starts_with(b"{") && sender.send(line).is_err()) {
                    break;
                }
            }
        });
        Ok(Self { process, answers, limit: placement.device.patience() })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T> {
        let op = request["op"].as_str().unwrap_or_default();
        let clock = Instant::now();
        // A program that has already left may still have said why, so a failed write is not the finding.
        self.process.child().stdin.as_mut().and_then(|input| input.write_all(format!("{request}\n").as_bytes()).ok());
        let received = loop {
            let received = self.answers.recv_timeout(WATCH_PERIOD.min(self.limit));
            self.process.check_error_size()?;
            if received != Err(RecvTimeoutError::Timeout) || clock.elapsed() >= self.limit {
                break received;
            }
        };
        let line = match received {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => return Err(self.process.too_slow(self.limit)),
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.process.wait(GRACE);
                let ending = status.map_or("its output closed".into(), |status| status.to_string());
                let fault = self.process.failure(&format!("ended without answering `{op}` ({ending})")).to_string();
                let is_absent = op == "setup" && shows_absence(status.and_then(|status| status.code()), &fault);
                return Err(if is_absent { Error::Unavailable(fault) } else { Error::Failed(fault) });
            }
        };
        let mut unfit =
            |error| self.process.failure(&format!("gave an answer to `{op}` that breaks the protocol ({error})"));
        let answer: Value = serde_json::from_slice(&line).map_err(&mut unfit)?;
        if let Some(reason) = answer["unavailable"].as_str() {
            return Err(Error::Unavailable(reason.into()));
        }
        if let Some(fault) = answer["error"].as_str() {
            return Err(Error::Failed(format!("the peer failed in `{op}`: {fault}")));
        }
        let mut reported = ["seconds", "compute_seconds"].into_iter().filter_map(|field| answer[field].as_f64());
        reported.try_for_each(|seconds| check_reported_time(seconds, clock.elapsed()))?;
        serde_json::from_value(answer).map_err(unfit)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        drop(self.process.child().stdin.take());
        self.process.wait(GRACE.min(self.limit));
    }
}

/// Whether a program ended as an interpreter does when its script or a library is not there.
fn shows_absence(exit_code: Option<i32>, said: &str) -> bool {
    let last_line = said.lines().next_back().unwrap_or_default();
    matches!(exit_code, Some(1 | 2 | 127))
        && ["No such file", "No module named"].iter().any(|sign| last_line.contains(sign))
}

/// A time that the peer reported in `field`.
pub fn duration(field: &str, seconds: Option<f64>) -> Result<Duration> {
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| Error::Failed(format!("the peer's answer needs a `{field}` of 0 or more")))
}
