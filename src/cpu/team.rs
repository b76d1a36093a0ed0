//! Threads that all run at once. The calling thread is one of them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

pub struct Team(Option<ThreadPool>);

impl Team {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build()).transpose();
        pool.map(Self).map_err(|error| Error::no_threads(threads, error))
    }

    pub fn threads(&self) -> usize {
        1 + self.0.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    /// Gives each member a thread, the same one in every call, so that its data stays in one cache.
    pub fn run<M: Send>(&mut self, members: &mut [M], job: impl Fn(usize, &mut M) + Sync) {
        assert!(members.len() <= self.threads(), "more members than threads");
        let Some((leader, others)) = members.split_first_mut() else { return };
        let Some(pool) = self.0.as_ref().filter(|_| !others.is_empty()) else { return job(0, leader) };
        let others: Vec<_> = others.iter_mut().map(Mutex::new).collect();
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, context| {
                if let Some(member) = others.get(context.index()) {
                    job(context.index() + 1, &mut member.lock().unwrap_or_else(PoisonError::into_inner));
                }
            });
            job(0, leader);
        });
    }
}

/// One of `parts` nearly equal parts of `0..length`, each starting at a multiple of `grain`.
pub fn share(length: usize, grain: usize, parts: usize, part: usize) -> Range<usize> {
    let edge = |part: usize| ((length.div_ceil(grain) * part).div_ceil(parts) * grain).min(length);
    edge(part)..edge(part + 1)
}
