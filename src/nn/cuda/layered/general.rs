//! The general path's products: our own kernels, or cuBLASLt for the dense stages that they leave.

use std::rc::Rc;

use super::conv::{self, Convolutions};
use super::dense::Dense;
use super::elementwise::Elementwise;
use super::staging::Correlation;
use super::{Backward, Forward, LAYERS, Pass, Products, Setting, library, pool};
use crate::cuda::{Address, Blas, Gpu, Program};
use crate::error::Result;
use crate::nn::{Activation, Network, Op, Stage};
use crate::target::Precision;

/// Every program that the path loads for a network, so that they can be compiled side by side.
pub fn programs(network: &Network, rows: usize, training: bool, setting: Setting) -> Vec<Program> {
    let (stages, Setting { precision, card, .. }) = (network.stages(), setting);
    let mut programs = vec![Program::new(LAYERS)];
    // A later stage carries the deltas through an activation where it can, which is not known until it is planned.
    let either = |stage: &Stage| [Activation::Identity, stage.activation];
    for (index, stage) in stages.iter().enumerate() {
        let earlier = (training && index > network.first_trained()).then(|| stages[index - 1].activation);
        match stage.op {
            Op::Conv(_) => {
                let correlation = Correlation::new(stage, rows, setting);
                programs.extend(conv::programs(&correlation, stages.get(index + 1), training, earlier));
            }
            Op::Dense => {
                let dense = Dense { stage, rows, precision, card };
                let kernels = dense.forward().into_iter().chain(training.then(|| dense.backward(earlier)).flatten());
                programs.extend(kernels.map(|kernel| kernel.program));
            }
            Op::Pool(..) => {
                programs.push(pool::program(stage, rows, Activation::Identity, Activation::Identity));
                programs.extend(
                    earlier
                        .into_iter()
                        .flat_map(|earlier| either(stage).map(|pending| pool::program(stage, rows, pending, earlier))),
                );
            }
            Op::Pointwise(_) | Op::Copy => {}
        }
    }
    programs
}

/// `queuing` says how the steps are queued.
pub fn path(uses_library: bool, queuing: &str) -> String {
    format!("general ({}{queuing})", if uses_library { "cuBLASLt, " } else { "" })
}

pub struct General {
    gpu: Gpu,
    precision: Precision,
    /// Opened on first use, since most networks never need it.
    blas: Option<Rc<Blas>>,
    convolutions: Convolutions,
    elementwise: Elementwise,
}

impl General {
    pub fn new(gpu: &Gpu, elementwise: &Elementwise, setting: Setting) -> Self {
        let (convolutions, elementwise) = (Convolutions::new(gpu, setting), elementwise.clone());
        Self { gpu: gpu.clone(), precision: setting.precision, blas: None, convolutions, elementwise }
    }

    pub fn uses_library(&self) -> bool {
        self.blas.is_some()
    }

    fn blas(&mut self) -> Result<Rc<Blas>> {
        let blas = self.blas.take().map_or_else(|| Blas::new(&self.gpu, self.precision), Ok)?;
        Ok(self.blas.insert(blas).clone())
    }

    fn dense<'a>(&self, Forward { stage, rows, .. }: Forward<'a>) -> Dense<'a> {
        Dense { stage, rows, precision: self.precision, card: self.gpu.card() }
    }
}

impl Products for General {
    const TUNED: bool = true;

    fn path(&self) -> String {
        path(self.uses_library(), "graph")
    }

    fn forward(&mut self, pass: &mut Pass, at: Forward) -> Result<()> {
        match at.stage.op {
            Op::Conv(_) => return self.convolutions.forward(pass, at),
            Op::Pool(..) => return pool::forward(&self.gpu, pass, at),
            Op::Dense | Op::Pointwise(_) | Op::Copy => {}
        }
        let Some(kernel) = self.dense(at).forward() else {
            return library::forward(&self.blas()?, &self.elementwise, pass, at);
        };
        let [weights, biases] = [&at.stage.weights, &at.stage.biases].map(|range| at.parameters.at(range.start));
        pass.launch(kernel.load(&self.gpu)?.arg(at.inputs).arg(weights).arg(biases).arg(at.outputs));
        Ok(())
    }

    fn forward_pooled(&mut self, pass: &mut Pass, at: Forward, next: Forward, training: bool) -> Result<bool> {
        self.convolutions.forward_pooled(pass, at, next, training)
    }

    fn backward(&mut self, pass: &mut Pass, at: Forward, to: Backward) -> Result<bool> {
        match (at.stage.op, to.back) {
            (Op::Conv(_), _) => {
                self.elementwise.slope(pass, at, to)?;
                return self.convolutions.backward(&self.elementwise, pass, at, to);
            }
            (Op::Pool(..), Some(back)) => return pool::backward(&self.gpu, pass, at, to, back).map(|()| true),
            _ => {}
        }
        let Some(kernel) = self.dense(at).backward(to.back.map(|_| to.earlier)) else {
            library::backward(&self.blas()?, &self.elementwise, pass, at, to)?;
            return Ok(false);
        };
        self.elementwise.slope(pass, at, to)?;
        let [weights, gradient] = [at.parameters, to.gradient].map(|buffer| buffer.at(at.stage.weights.start));
        let launch = kernel.load(&self.gpu)?.arg(to.deltas).arg(at.inputs).arg(weights).arg(gradient);
        pass.launch(launch.arg(to.back.unwrap_or(Address::NULL)));
        Ok(true)
    }
}
