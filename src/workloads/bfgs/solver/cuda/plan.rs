//! How the tuned evaluation shares the rows among blocks, and what it keeps in shared memory.

use crate::cuda::{Card, Program};
use crate::nn::{Op, activation_code};
use crate::workloads::bfgs::solver::engine::Problem;

/// The rows of a tensor core's product.
const ROW_GRAIN: usize = 8;
const MOST_ROWS: usize = 128;
/// With fewer rows than this to a pass over the weights, values in global memory are the lesser cost.
const FEWEST_SHARED_ROWS: usize = 16;
/// For the kernel's own sums.
const RESERVED_BYTES: usize = 2048;
/// A very large network gets fewer blocks, so that their gradients and values stay within this.
const MOST_SCRATCH_BYTES: usize = 2 << 30;

pub struct Plan {
    pub program: Program,
    pub blocks: usize,
    pub rows_a_pass: usize,
    pub shared_bytes: usize,
    /// The values of one block that shared memory cannot hold.
    pub spilled: usize,
    pub shares_weights: bool,
}

impl Plan {
    pub fn new(problem: &Problem, card: Card) -> Self {
        let (network, weights) = (&problem.network, problem.weights());
        let widths: Vec<usize> = [network.input().size()]
            .into_iter()
            .chain(network.stages().iter().map(|stage| stage.output.size()))
            .collect();
        // Four past a multiple of eight puts a tensor core's operands in different banks.
        let stride = |width: usize| (width + 4).next_multiple_of(8) - 4;
        let in_a_row: usize = widths.iter().map(|&width| stride(width)).sum();
        let available = (card.shared_memory - RESERVED_BYTES) / size_of::<f64>();

        let whole_grains = |rows: usize| rows / ROW_GRAIN * ROW_GRAIN;
        let scratch = MOST_SCRATCH_BYTES / size_of::<f64>();
        let most_blocks = (scratch / (weights + MOST_ROWS * in_a_row)).clamp(1, card.multiprocessors);
        let share = problem.rows.div_ceil(most_blocks);
        let shares_values = whole_grains(available / in_a_row) >= share.min(FEWEST_SHARED_ROWS);
        let most_rows =
            whole_grains(if shares_values { available } else { scratch } / in_a_row).clamp(ROW_GRAIN, MOST_ROWS);
        let rows = share.div_ceil(share.div_ceil(most_rows)).next_multiple_of(ROW_GRAIN);
        let (values, shared_values) = (rows * in_a_row, if shares_values { rows * in_a_row } else { 0 });
        let shares_weights = shared_values + weights <= available;

        let mut first = 0;
        let table = network.stages().iter().map(|stage| {
            let (inputs, units, start) = (stage.input.size(), stage.output.size(), first);
            first += rows * stride(inputs);
            let (is_dense, activation) = (usize::from(stage.op == Op::Dense), activation_code(stage.activation));
            let (weights, biases) = (stage.weights.start, stage.biases.start);
            [is_dense, activation, weights, biases, start, inputs, stride(inputs), first, units, stride(units)]
        });
        let program = Program::new("bfgs/evaluate.cu")
            .table("LAYER_TABLE", table)
            .int("FIRST_TRAINED", network.first_trained())
            .int("WEIGHTS", weights)
            .int("ROWS", rows)
            .int("VALUES", values)
            .flag("SHARES_VALUES", shares_values)
            .flag("SHARES_WEIGHTS", shares_weights);
        Self {
            program,
            blocks: problem.rows.div_ceil(rows).min(most_blocks),
            rows_a_pass: rows,
            shared_bytes: size_of::<f64>() * (shared_values + if shares_weights { weights } else { 0 }),
            spilled: values - shared_values,
            shares_weights,
        }
    }

    pub fn describe(&self) -> String {
        let kept = match (self.spilled == 0, self.shares_weights) {
            (true, true) => "values and weights",
            (true, false) => "values",
            (false, true) => "weights",
            (false, false) => "nothing",
        };
        format!("fused evaluation ({} blocks of {} rows, {kept} in shared memory)", self.blocks, self.rows_a_pass)
    }
}
