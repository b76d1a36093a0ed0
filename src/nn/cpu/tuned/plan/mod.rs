//! Chooses how a training step is shared among threads, and writes it down as a list of tasks.

mod builder;
mod filters;
mod grid;
mod groups;
mod head;
mod shares;
mod sliced;
mod tiled;

use std::ops::Range;
use std::sync::Arc;

use super::conv_stack::{Aim, ConvStack, arranged};
use super::descent::Descent;
use super::pixels::Pixels;
use super::sparsity::InputSparsity;
use super::{conv_stack_and_head, cost, skipping_zeros};
use crate::cpu::Level;
use crate::cpu::products::Skip;
use crate::error::Result;
use crate::nn::{Activation, Pointwise, Stage, Training};
pub use builder::Plan;
use filters::Filters;
use groups::Groups;
use shares::{Shares, Update};

/// Each thread must promise to save this share of a step. The costs are only estimates, and each thread is one
/// more that may have to share its core.
const LEAST_GAIN: f64 = 0.03;

/// What a task does, to which rows of the batch. Rows beyond a short batch are left out.
#[derive(Debug, Clone)]
pub struct Job {
    pub rows: Range<usize>,
    pub work: Work,
    /// The sum that its loss is added to. A stealable task has its own, since its thread varies.
    pub loss_slot: usize,
}

/// Each comment gives the task's reads, then its writes, with optional ones in brackets.
#[derive(Debug, Clone)]
pub enum Work {
    /// Starts fetching the next step's images.
    Prefetch,
    /// → inputs. The thread may also `select` those that are in use.
    Load { select: bool },
    /// inputs, weights, (biases) → outputs
    Forward { skip: Skip, activation: Activation },
    /// blocks of partial outputs, `spacing` rows apart → outputs
    SumForward { spacing: usize, activation: Activation },
    /// The same, but each of the `runs` of so many blocks is added up by itself first.
    SumRuns { spacing: usize, runs: Vec<usize>, activation: Activation },
    /// inputs → outputs, slopes. The block starts at each sample's value `first`.
    Pointwise { op: Pointwise, layer: usize, first: usize, activation: Activation },
    /// deltas, slopes, the inputs, which `activation` gave → deltas at the inputs
    PointwiseBackward { activation: Activation },
    /// outputs → deltas. The loss is summed over `counted` of the task's rows.
    Loss { counted: Range<usize>, activation: Activation },
    /// deltas, weights, (the inputs, which `activation` gave) → deltas at the inputs
    Backward { activation: Activation },
    /// blocks of partial deltas, `spacing` rows apart, the values that `activation` gave → deltas
    SumBackward { spacing: usize, activation: Activation },
    /// inputs, deltas → weights, (states)
    Update { skip: Skip },
    /// deltas → biases, (states)
    UpdateBiases,
    /// deltas, (inputs) → the gradient of the weights or, without inputs, of the biases
    Gradient { skip: Skip },
    /// blocks of gradients, `spacing` rows apart → weights or biases, (states)
    SumUpdate { spacing: usize },
    /// a conv stack's parameters, (planes) → features or planes
    ConvStackForward { slot: usize },
    /// blocks of features → all of them, side by side
    Join,
    /// a conv stack's parameters, deltas at its outputs → its gradient, added to unless `overwrite`, (deltas at its
    /// planes)
    ConvStackBackward { slot: usize, overwrite: bool, first_feature: usize },
    /// a strip for each gradient → a conv stack's parameters, (states)
    FrontUpdate,
}

/// Each has a module of its name. `head_threads` are those that the dense head is tiled over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Design {
    Sliced { threads: usize, folded: usize },
    Tiled { threads: usize },
    Groups { threads: usize, head_threads: usize, conv_stack: usize },
    Filters { threads: usize, head_threads: usize },
    Shares { threads: usize, conv_stack: Option<usize>, update: Update },
}

/// A training job, with all that the choice of a design rests on.
pub struct Problem<'a> {
    pub level: Level,
    pub training: &'a Training,
    pub pixels: Arc<Pixels>,
    conv_stack: Vec<Stage>,
    /// The whole conv stack for each size of group.
    conv_stacks: Vec<Arc<ConvStack>>,
    head: &'a [Stage],
    batch: usize,
    /// Of the images, if the dense head takes them.
    sparsity: Option<InputSparsity>,
    /// The matrices that the optimiser keeps beside each of weights.
    states: usize,
    aim: Aim,
}

impl<'a> Problem<'a> {
    pub fn new(level: Level, training: &'a Training) -> Result<Self> {
        Self::with_aim(level, training, Aim::Training)
    }

    pub fn with_aim(level: Level, training: &'a Training, aim: Aim) -> Result<Self> {
        let (conv_stack, head) = conv_stack_and_head(&training.network);
        let conv_stack = arranged(conv_stack)?;
        let conv_stacks = ConvStack::choices(level, &conv_stack, aim).into_iter().map(Arc::new).collect();
        let pixels = Arc::new(Pixels::new(level, &training.network, &training.images));
        let batch = training.sgd.batch;
        let sparsity = conv_stack.is_empty().then(|| InputSparsity::of(level, &pixels, batch));
        let states = Descent::states(training.sgd);
        Ok(Self { level, training, pixels, conv_stack, conv_stacks, head, batch, sparsity, states, aim })
    }

    /// Every design that fits the network, on just this many threads.
    pub fn designs(&self, threads: usize) -> Vec<Design> {
        let shares = |conv_stack| {
            let updates = [Update::FromSums, Update::InTiles].into_iter().filter(|_| threads > 1);
            updates.map(move |update| Design::Shares { threads, conv_stack, update })
        };
        if self.conv_stack.is_empty() {
            let sliced = sliced::fits(self).then_some(Design::Sliced { threads, folded: threads.div_ceil(2) });
            return sliced.into_iter().chain([Design::Tiled { threads }]).chain(shares(None)).collect();
        }
        let mut designs = Vec::new();
        for head_threads in std::iter::once(1).chain((threads > 1).then_some(threads)) {
            designs.extend((0..self.conv_stacks.len()).map(|conv_stack| Design::Groups {
                threads,
                head_threads,
                conv_stack,
            }));
            designs.extend(filters::fits(self).then_some(Design::Filters { threads, head_threads }));
        }
        designs.extend((0..self.conv_stacks.len()).map(Some).flat_map(shares));
        designs
    }

    pub fn best_design(&self, most_threads: usize) -> Design {
        let costs = (1..=most_threads.max(1)).flat_map(|threads| {
            let penalty = 1.0 + LEAST_GAIN * threads as f64;
            self.designs(threads).into_iter().map(move |design| (design, self.cycles(design) * penalty))
        });
        let half = most_threads.max(1).div_ceil(2);
        let (best, cycles) = cost::cheapest(costs);
        match best {
            // In a short step nothing hides that each tile needs lines from every other thread.
            Design::Shares { threads, conv_stack: None, update: Update::InTiles }
                if cycles + 2.0 * (cost::exchange(threads) - cost::WAIT) > self.cycles(self.best_design(1)) =>
            {
                self.best_design(1)
            }
            // If the offered threads are really half as many cores, this leaves one on each.
            Design::Sliced { threads, .. } if threads > half => Design::Sliced { threads, folded: half },
            design => design,
        }
    }

    pub fn cycles(&self, design: Design) -> f64 {
        match design {
            Design::Sliced { threads, .. } => sliced::cycles(self, threads),
            Design::Tiled { threads } => tiled::cycles(self, threads),
            Design::Groups { threads, head_threads, conv_stack } => {
                Groups::new(self, threads, head_threads, &self.conv_stacks[conv_stack]).cycles()
            }
            Design::Filters { threads, head_threads } => Filters::new(self, threads, head_threads).cycles(),
            Design::Shares { threads, conv_stack, update } => Shares::new(self, threads, conv_stack, update).cycles(),
        }
    }

    pub fn plan(&self, design: Design) -> Plan {
        let mut plan = match design {
            Design::Sliced { threads, folded } => sliced::plan(self, threads, folded),
            Design::Tiled { threads } => head::plan(self, threads),
            Design::Groups { threads, head_threads, conv_stack } => {
                Groups::new(self, threads, head_threads, &self.conv_stacks[conv_stack]).plan()
            }
            Design::Filters { threads, head_threads } => Filters::new(self, threads, head_threads).plan(),
            Design::Shares { threads, conv_stack, update } => Shares::new(self, threads, conv_stack, update).plan(),
        };
        let skipping = skipping_zeros(plan.skips().any(|skip| skip != Skip::Nothing));
        if let Some(dense) = plan.kernels.last_mut() {
            dense.push_str(skipping);
        }
        plan
    }

    /// Of the inputs to a stage of the dense head.
    fn sparsity(&self, index: usize) -> InputSparsity {
        self.sparsity.filter(|_| index == 0).unwrap_or(InputSparsity::full(self.level, self.head[index].input.size()))
    }

    /// The cost of a line of the dense head's weights, when `threads` threads each keep a share.
    fn weight_line(&self, threads: usize) -> f64 {
        let weights: usize = self.head.iter().map(|stage| stage.weights.len()).sum();
        cost::line(weights * (1 + self.states) / threads)
    }

    /// The cost of updating a block of weights, relative to reading it.
    fn update_factor(&self) -> f64 {
        [1.7, 3.5, 5.2][self.states]
    }

    /// The cost of the optimiser's own arithmetic on a block of weights.
    fn optimising(&self, inputs: usize, units: usize) -> f64 {
        self.training.sgd.adam.map_or(0.0, |_| cost::lines(inputs, units) * cost::ADAM)
    }
}
