//! The tuned CPU engine: vectors across rows of data, and half of the matrix, read once an iteration.

mod history;
mod kernels;
mod objective;
pub mod triangle;

use std::rc::Rc;

use super::{Host, Inverse};
use crate::cpu::{Crew, Level};
use crate::error::Result;
use crate::workloads::bfgs::solver::engine::{Engine, Problem};

pub fn engine(problem: &Problem, threads: usize, level: Level) -> Result<Box<dyn Engine>> {
    let crew = Rc::new(Crew::new(threads)?);
    let objective = objective::Blocked::new(problem, level, crew.clone());
    let inverse: Box<dyn Inverse> = match problem.memory {
        None => Box::new(triangle::Triangle::new(problem.weights(), level, crew)),
        Some(pairs) => Box::new(history::SlicedHistory::new(problem.weights(), pairs, level, crew)),
    };
    let (method, used) = (problem.method("half matrix, updated in batches"), objective.threads());
    let path = format!("blocks of rows + {method}; {}; {used} threads", level.name());
    Ok(Box::new(Host::new(path, problem.weights(), Box::new(objective), inverse)))
}

/// As many threads as get `least` of the work each.
fn threads_for(crew: &Crew, work: usize, least: usize) -> usize {
    (work / least).clamp(1, crew.threads())
}

/// Cuts `values` into at most `parts` slices of whole cache lines, each with its offset.
fn slices(values: &mut [f64], parts: usize) -> Vec<(usize, &mut [f64])> {
    let length = values.len().div_ceil(parts).next_multiple_of(8);
    (0..).step_by(length).zip(values.chunks_mut(length)).collect()
}
