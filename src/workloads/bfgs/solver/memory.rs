//! The memory that an engine needs, known before any is taken.

use super::engine::Problem;
use crate::error::{Error, Result};
use crate::target::Engine;

/// The updates that a tuned engine lets wait before it writes them into its matrix.
pub const BATCH: usize = 16;

/// For H alone: all of the matrix, half of it, or L-BFGS's pairs.
pub fn inverse_bytes(problem: &Problem, engine: Engine) -> f64 {
    let weights = problem.weights() as f64;
    8.0 * match (problem.memory, engine) {
        (Some(pairs), _) => 2.0 * pairs as f64 * weights,
        (None, Engine::Textbook) => weights * weights,
        // The diagonal's tiles are whole, and each band of them has a row of partial sums.
        (None, Engine::Tuned) => weights * (weights / 2.0 + weights / 64.0 + 2.0 * BATCH as f64 + 96.0),
    }
}

/// Refuses an H of more than `available` bytes. `owner` ends a sentence: "more than the 8 GB that …".
pub fn admit(problem: &Problem, engine: Engine, available: f64, owner: &str) -> Result<()> {
    let (needed, weights) = (inverse_bytes(problem, engine), problem.weights());
    if needed <= available {
        return Ok(());
    }
    let (what, remedy) = match problem.memory {
        None => {
            let limited = inverse_bytes(&Problem { memory: Some(20), ..problem.clone() }, engine);
            ("BFGS's matrix", format!("set `memory = 20` under [training] for L-BFGS, which needs {}", size(limited)))
        }
        Some(_) => ("L-BFGS's history", "lower `memory`".into()),
    };
    Err(Error::Failed(format!(
        "{what} for {weights} weights needs {}, more than the {} that {owner}; {remedy}, or use a smaller network",
        size(needed),
        size(available.max(0.0))
    )))
}

pub fn size(bytes: f64) -> String {
    if bytes < 1e9 { format!("{:.1} MB", bytes / 1e6) } else { format!("{:.1} GB", bytes / 1e9) }
}
