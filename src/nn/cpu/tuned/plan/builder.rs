//! A plan, and the parts from which the designs build theirs.

use std::ops::Range;
use std::sync::Arc;

use super::super::conv_stack::ConvStack;
use super::super::weights::Tensor;
use super::{Job, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, Matrix, Region, Task};

#[derive(Default)]
pub struct Plan {
    /// The names of its kernels.
    pub kernels: Vec<String>,
    /// For each thread, the conv stacks that its tasks name by slot.
    pub conv_stacks: Vec<Vec<Arc<ConvStack>>>,
    pub matrices: Vec<Matrix>,
    /// The tasks of a step. Steps take the rounds in turn.
    pub rounds: Vec<Vec<Task<Job>>>,
    /// The same arithmetic on fewer threads, or none. It is quicker where two threads share each core.
    pub folded_rounds: Vec<Vec<Task<Job>>>,
    pub tensors: Vec<Tensor>,
    /// The stealable group that new tasks join, and how many have been begun.
    stealable: Option<usize>,
    stealable_count: usize,
}

/// Weights or biases, with their velocity or moments if they have any.
#[derive(Clone)]
pub(super) struct Trainable {
    pub values: Region,
    pub states: Vec<Region>,
}

#[derive(Clone)]
pub(super) struct Dense {
    pub weights: Trainable,
    pub biases: Trainable,
}

impl Trainable {
    /// The regions that an update of this block writes.
    pub fn block(&self, rows: &Range<usize>, columns: &Range<usize>) -> Vec<Region> {
        std::iter::once(&self.values).chain(&self.states).map(|whole| whole.at(rows, columns)).collect()
    }
}

/// The columns of a strip.
pub(super) fn strip(number: usize) -> Range<usize> {
    number * LINE..(number + 1) * LINE
}

impl Plan {
    pub(super) fn of_one_round() -> Self {
        Self { rounds: vec![Vec::new()], ..Self::default() }
    }

    /// What each product with dense weights skips.
    pub fn skips(&self) -> impl Iterator<Item = Skip> {
        self.rounds.iter().flatten().filter_map(|task| match task.job.work {
            Work::Forward { skip, .. } | Work::Update { skip } | Work::Gradient { skip } => Some(skip),
            _ => None,
        })
    }

    /// Returns the slot by which the thread's tasks name the conv stack.
    pub(super) fn give_conv_stack(&mut self, thread: usize, conv_stack: Arc<ConvStack>) -> usize {
        self.conv_stacks.resize(self.conv_stacks.len().max(thread + 1), Vec::new());
        self.conv_stacks[thread].push(conv_stack);
        self.conv_stacks[thread].len() - 1
    }

    /// Adds a matrix of zeros, and returns the whole of it.
    pub(super) fn matrix(&mut self, rows: usize, columns: usize) -> Region {
        self.matrices.push(Matrix::zeros(rows, columns));
        Region { matrix: self.matrices.len() - 1, rows: 0..rows, columns: 0..columns }
    }

    fn trainable(&mut self, problem: &Problem, rows: usize, columns: usize) -> Trainable {
        Trainable {
            values: self.matrix(rows, columns),
            states: (0..problem.states).map(|_| self.matrix(rows, columns)).collect(),
        }
    }

    /// Adds one strip that holds the network's parameters from these places.
    pub(super) fn flat(&mut self, problem: &Problem, places: Vec<usize>) -> Trainable {
        let flat = self.trainable(problem, places.len().div_ceil(LINE), LINE);
        self.tensors.push(Tensor::Flat { matrix: flat.values.matrix, places });
        flat
    }

    /// Adds the parameters of the dense head, and returns those of each stage that has any.
    pub(super) fn head(&mut self, problem: &Problem) -> Vec<Option<Dense>> {
        let mut tensor = |range: &Range<usize>, units: usize| {
            let tensor = self.trainable(problem, range.len() / units, units);
            self.tensors.push(Tensor::Dense { matrix: tensor.values.matrix, range: range.clone() });
            tensor
        };
        let layers = problem.head.iter().map(|stage| {
            let units = stage.output.size();
            let dense = || Dense { weights: tensor(&stage.weights, units), biases: tensor(&stage.biases, units) };
            stage.has_parameters().then(dense)
        });
        layers.collect()
    }

    /// Makes one stealable group of the tasks that `add` adds, if they `may_move` to another thread.
    pub(super) fn stealable(&mut self, may_move: bool, add: impl FnOnce(&mut Self)) {
        if !may_move {
            return add(self);
        }
        (self.stealable, self.stealable_count) = (Some(self.stealable_count), self.stealable_count + 1);
        add(self);
        self.stealable = None;
    }

    /// Adds a task to the last round, unless what it should write is empty.
    pub(super) fn task(
        &mut self,
        thread: usize,
        rows: &Range<usize>,
        work: Work,
        reads: Vec<Region>,
        writes: Vec<Region>,
    ) {
        if writes.first().is_none_or(|first| !first.rows.is_empty() && !first.columns.is_empty()) {
            let job = Job { rows: rows.clone(), work, loss_slot: self.stealable.unwrap_or(thread) };
            let task = Task { thread, stealable: self.stealable, job, reads, writes };
            self.rounds.last_mut().expect("a round has begun").push(task);
        }
    }

    /// Adds the update of some biases, from the whole batch's deltas.
    pub(super) fn update_biases(&mut self, thread: usize, layer: &Dense, deltas: &Region, units: &Range<usize>) {
        let reads = vec![deltas.at_columns(units)];
        self.task(thread, &deltas.rows, Work::UpdateBiases, reads, layer.biases.block(&(0..1), units));
    }
}
