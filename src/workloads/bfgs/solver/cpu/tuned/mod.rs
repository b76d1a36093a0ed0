//! The tuned CPU engine: vectors across rows of data, and half of the matrix, read once an iteration.

mod history;
mod kernels;
mod objective;
pub mod triangle;

use std::rc::Rc;

use super::{Host, Inverse};
use crate::cpu::{Level, SpinPool};
use crate::error::Result;
use crate::workloads::bfgs::solver::engine::{Engine, Problem};

pub fn engine(problem: &Problem, threads: usize, level: Level) -> Result<Box<dyn Engine>> {
    let pool = Rc::new(SpinPool::new(threads)?);
    let objective = objective::Blocked::new(problem, level, pool.clone());
    let inverse: Box<dyn Inverse> = match problem.memory {
        None => Box::new(triangle::Triangle::new(problem.weights(), level, pool)),
        Some(pairs) => Box::new(history::SlicedHistory::new(problem.weights(), pairs, level, pool)),
    };
    let (method, used) = (problem.method("half matrix, updated in batches"), objective.threads());
    let path = format!("blocks of rows + {method}; {}; {used} threads", level.name());
    Ok(Box::new(Host::new(path, problem.weights(), Box::new(objective), inverse, dot)))
}

/// Eight running sums, which the compiler can keep in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// As many threads as get `least` of the work each.
fn threads_for(pool: &SpinPool, work: usize, least: usize) -> usize {
    (work / least).clamp(1, pool.threads())
}

/// Cuts `values` into at most `parts` slices of whole cache lines, each with its offset.
fn slices(values: &mut [f64], parts: usize) -> Vec<(usize, &mut [f64])> {
    let length = values.len().div_ceil(parts).next_multiple_of(8);
    (0..).step_by(length).zip(values.chunks_mut(length)).collect()
}
