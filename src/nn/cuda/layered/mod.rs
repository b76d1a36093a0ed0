//! The paths that go layer by layer through global memory, and so take any network: the textbook
//! engine and the tuned engine's general path. They differ in their `Products`.

mod conv;
mod dense;
mod elementwise;
mod general;
mod head;
mod inference;
mod library;
mod passes;
mod pool;
mod replicas;
mod slice;
mod staging;
mod steps;
mod streams;
mod textbook;
mod tiling;
mod tracer;

pub use inference::LayeredInference;
pub use replicas::Replicas;
pub use staging::admits as can_stage;
pub use steps::{GeneralSteps, TextbookSteps};
pub use streams::StreamSteps;

use crate::cuda::{Address, Buffer, Card, Gpu, Launch, Product};
use crate::error::Result;
use crate::nn::cuda::layout::LAYERS;
use crate::nn::{Activation, Stage};
use crate::target::Precision;

pub const TEXTBOOK: &str = "nn/textbook.cu";

/// What the general path's kernels are planned for.
#[derive(Clone, Copy)]
struct Setting {
    precision: Precision,
    card: Card,
    /// Whether other slices' kernels run beside them.
    is_concurrent: bool,
}

impl Setting {
    fn alone(precision: Precision, card: Card) -> Self {
        Self { precision, card, is_concurrent: false }
    }
}

/// A stage's launches one way, which are planned once and queued on every step.
#[derive(Default)]
struct Pass {
    work: Vec<Work>,
}

enum Work {
    Kernel(Launch),
    Product(Box<Product>),
}

impl Pass {
    fn launch(&mut self, launch: Launch) {
        self.work.push(Work::Kernel(launch));
    }

    fn multiply(&mut self, product: Product) {
        self.work.push(Work::Product(Box::new(product)));
    }

    fn enqueue(&self, stream: &Gpu) -> Result<()> {
        self.work.iter().try_for_each(|work| match work {
            Work::Kernel(launch) => launch.enqueue_on(stream),
            Work::Product(product) => product.enqueue_on(stream),
        })
    }
}

/// A stage's memory for a batch of `rows`.
#[derive(Clone, Copy)]
struct Forward<'a> {
    stage: &'a Stage,
    rows: usize,
    parameters: &'a Buffer<f32>,
    inputs: Address<'a>,
    outputs: Address<'a>,
    /// The taps that a max pool took, or a pointwise stage's derivatives.
    choices: Address<'a>,
}

#[derive(Clone, Copy)]
struct Backward<'a> {
    /// The gradient at the stage's outputs.
    deltas: Address<'a>,
    /// The activation that those have yet to go back through: the stage's own, or none.
    pending: Activation,
    /// Where the gradient at its inputs goes, if an earlier stage needs it.
    back: Option<Address<'a>>,
    /// The activation that made its inputs.
    earlier: Activation,
    gradient: &'a Buffer<f32>,
}

/// How a path runs dense, convolution and pool stages, activations included.
trait Products {
    /// Whether kernels overlap, and a pool's deltas may take the place of its inputs.
    const TUNED: bool;

    fn path(&self) -> String;
    fn forward(&mut self, pass: &mut Pass, at: Forward) -> Result<()>;

    /// Plans a convolution and the pool after it as one, if the path can. Returns whether it did.
    fn forward_pooled(&mut self, _pass: &mut Pass, _at: Forward, _next: Forward, _training: bool) -> Result<bool> {
        Ok(false)
    }

    /// Returns whether the gradient at the inputs went on through the earlier activation.
    fn backward(&mut self, pass: &mut Pass, at: Forward, to: Backward) -> Result<bool>;
}
