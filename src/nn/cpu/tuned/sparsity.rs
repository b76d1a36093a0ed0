//! How many of a dense layer's inputs are zero, and the cheapest way to skip them.

use super::cost;
use super::pixels::Pixels;
use crate::cpu::nonzero::{WIDEST_PANEL, WORD};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, Level, Selection};

/// Skipping columns pays if a batch leaves at most this share of them in use.
const SPARSE: f64 = 0.85;

/// The batches on which the shares are measured.
const SAMPLED_BATCHES: usize = 16;

/// The sections of an image among which the densest is sought.
const SECTIONS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct InputSparsity {
    level: Level,
    inputs: usize,
    /// The inputs that a batch typically uses.
    used: usize,
    /// The share of a sample's inputs that are not zero: over all of them, and in their densest section.
    mean: f64,
    peak: f64,
    /// Whether the thread that multiplies has selected the inputs in use.
    selects: bool,
}

/// A product of some samples with a block of weights, each line of which costs `line` to reach.
#[derive(Clone, Copy)]
pub struct Block {
    pub samples: usize,
    pub inputs: usize,
    pub units: usize,
    pub line: f64,
}

impl InputSparsity {
    /// Of inputs that have no zeros to count on.
    pub fn full(level: Level, inputs: usize) -> Self {
        Self { level, inputs, used: inputs, mean: 1.0, peak: 1.0, selects: false }
    }

    pub fn of(level: Level, pixels: &Pixels, batch: usize) -> Self {
        let inputs = pixels.images.shape().size();
        if !pixels.keeps_zeros() {
            return Self::full(level, inputs);
        }
        let (mut selection, section) = (Selection::new(inputs), inputs.div_ceil(SECTIONS));
        let (mut batches, mut samples, mut used, mut nonzero) = (0, 0, 0, [0; SECTIONS]);
        for images in pixels.images.pixels().chunks(batch * inputs).take(SAMPLED_BATCHES) {
            selection.select_nonzero(level, images.chunks(inputs));
            (batches, samples, used) = (batches + 1, samples + images.len() / inputs, used + selection.places().len());
            for image in images.chunks(inputs) {
                for (count, bytes) in nonzero.iter_mut().zip(image.chunks(section)) {
                    *count += bytes.iter().filter(|&&byte| byte != 0).count();
                }
            }
        }
        let share = |count: usize, of: usize| count as f64 / (samples.max(1) * of) as f64;
        let (mean, peak) =
            (share(nonzero.iter().sum(), inputs), share(nonzero.into_iter().max().unwrap_or(0), section));
        Self { level, inputs, used: used.div_ceil(batches.max(1)), mean, peak, selects: false }
    }

    /// For a thread that loads the whole batch itself.
    pub fn selecting(self) -> Self {
        Self { selects: self.used as f64 <= SPARSE * self.inputs as f64, ..self }
    }

    /// The cheapest forward product, and its cost.
    pub fn forward(self, block: Block) -> (Skip, f64) {
        self.cheapest(block, self.selects, self.used, block.samples * block.inputs.div_ceil(WORD))
    }

    /// The same for the gradient. Unless a zero gradient `changes_weights`, those of unused inputs are left alone.
    pub fn gradient(self, block: Block, changes_weights: bool) -> (Skip, f64) {
        let touched = if changes_weights { block.inputs } else { self.used.min(block.inputs) };
        self.cheapest(block, self.selects && !changes_weights, touched, touched * block.samples.div_ceil(WORD))
    }

    /// Skipping entries reaches `touched` rows of weights, and goes through so many `masks`.
    fn cheapest(self, block: Block, selects: bool, touched: usize, masks: usize) -> (Skip, f64) {
        let Block { samples, inputs, units, line } = block;
        let (skip, depth) = if selects { (Skip::Columns(()), self.used) } else { (Skip::Nothing, inputs) };

        let vectors = units.div_ceil(self.level.lanes());
        let panels = vectors.div_ceil(WIDEST_PANEL);
        // A thread with only some of the inputs may have the densest.
        let terms = (samples * inputs) as f64 * if inputs < self.inputs { self.peak } else { self.mean };
        let products = terms * vectors.max(cost::LATENCY * panels) as f64 * cost::LOADED_MULTIPLY_ADD;
        let loops = masks as f64 * (panels as f64 * cost::BRANCH_MISS + vectors as f64);
        let search = (panels * samples * inputs.div_ceil(LINE)) as f64 * cost::L2_LINE;
        let entries = products.max(cost::lines(touched, units) * line) + loops + search;
        cost::cheapest([(skip, cost::product(self.level, samples, depth, units, line)), (Skip::Entries, entries)])
    }
}
