//! Rough costs in cycles, by which paths and thread counts are chosen.
//!
//! They are constants, not measurements: a different choice sums in a different order, and a run must
//! repeat bit for bit.

use std::time::Duration;

use crate::cpu::{LINE, Level};
use crate::nn::{Activation, Pointwise};

/// Waiting for other threads, with the usual difference between their arrivals.
pub const WAIT: f64 = 2500.0;

/// Synchronising with one more thread, however little data it sends.
pub const SYNC_PER_THREAD: f64 = 170.0;

/// The share that each thread adds to a long task, since all wait for the slowest.
pub const STRAGGLER_SHARE: f64 = 0.015;

/// Waking one more thread from sleep. It must have this much work to be worth it.
pub const WAKE: f64 = 200_000.0;

/// A streamed cache line that another core wrote, or that is in no core's L2.
pub const REMOTE_LINE: f64 = 24.0;

/// A line from the core's own L2.
pub const L2_LINE: f64 = 2.5;

/// The floats that stay in a core's L2.
const L2_FLOATS: usize = 350_000;

/// An activation, or a loss, on a vector.
pub const ACTIVATION: f64 = 12.0;

/// Adam's square root and division, on a line.
pub const ADAM: f64 = 18.0;

/// A vector multiply-add in a full register tile.
pub const MULTIPLY_ADD: f64 = 0.6;

/// One that loads a vector of its own, which may lie across two lines.
pub const LOADED_MULTIPLY_ADD: f64 = 1.1;

/// Of a multiply-add.
pub const LATENCY: usize = 4;

/// Putting a term on its row's list.
pub const TERM: f64 = 8.0;

/// A mispredicted loop exit.
pub const BRANCH_MISS: f64 = 20.0;

/// Gathering a square of lines, transposing it and scattering it.
pub const TRANSPOSE: f64 = 130.0;

/// A wait in the tiled design, where each of so many threads needs lines from most of the others.
pub fn exchange(threads: usize) -> f64 {
    if threads > 1 { WAIT.max(WAIT / 3.0 * threads as f64) } else { 0.0 }
}

/// The cost of a line to a core that goes through `floats` of them again and again.
pub fn line(floats: usize) -> f64 {
    if floats <= L2_FLOATS { L2_LINE } else { REMOTE_LINE / 2.0 }
}

/// An activation on a vector, beyond the cost of reaching it.
pub fn activation(activation: Activation) -> f64 {
    if matches!(activation, Activation::Sigmoid | Activation::Tanh) { ACTIVATION } else { 0.0 }
}

/// A pointwise stage on a vector, forward and back.
pub fn pointwise(pointwise: Pointwise) -> f64 {
    ACTIVATION * if matches!(pointwise, Pointwise::LeakyRelu { .. }) { 1.0 } else { 2.5 }
}

/// The lines of a matrix.
pub fn lines(rows: usize, columns: usize) -> f64 {
    rows as f64 * columns.div_ceil(LINE) as f64
}

/// A pass of `samples` samples over a block of weights, each line of which costs `line` to reach.
pub fn product(level: Level, samples: usize, inputs: usize, units: usize, line: f64) -> f64 {
    let vectors = units.div_ceil(level.lanes());
    // A tile one vector wide loads a scalar for each multiply-add.
    let multiply_add = if vectors == 1 { 1.3 * MULTIPLY_ADD } else { MULTIPLY_ADD };
    (samples as f64 * inputs as f64 * vectors as f64 * multiply_add).max(lines(inputs, units) * line)
}

/// The time that the cycles take a slow core.
pub fn time_at_most(cycles: f64) -> Duration {
    Duration::from_secs_f64(cycles / 1.5e9)
}

/// The first of the cheapest choices.
pub fn cheapest<T>(choices: impl IntoIterator<Item = (T, f64)>) -> (T, f64) {
    choices.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is always a choice")
}
