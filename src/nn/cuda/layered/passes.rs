//! A network's forward and backward passes as lists of launches, with the memory between them.

use super::elementwise::Elementwise;
use super::{Backward, Forward, Pass, Products};
use crate::cuda::{Address, Buffer, Gpu};
use crate::data::Images;
use crate::error::Result;
use crate::nn::cuda::layout::scaling;
use crate::nn::{Activation, Network, Op, Pooling, Stage};

/// What both passes are planned from. The last stage writes to `outputs`, which is the caller's.
pub struct Planner<'a> {
    pub network: &'a Network,
    pub rows: usize,
    pub training: bool,
    pub parameters: &'a Buffer<f32>,
    pub outputs: Address<'a>,
}

pub struct ForwardPass {
    /// One for each stage. A pool's is empty where its convolution does the work.
    pub passes: Vec<Pass>,
    scaling: Buffer<[f32; 2]>,
    /// Of each row's dropout masks.
    pub keys: Buffer<u32>,
    /// Each stage's input.
    pub inputs: Vec<Buffer<f32>>,
    choices: Vec<Buffer<i32>>,
}

pub struct BackwardPass {
    /// From the last stage down to the first that has weights.
    pub passes: Vec<Pass>,
    pub gradient: Buffer<f32>,
    /// The gradient at each stage's output.
    pub deltas: Vec<Buffer<f32>>,
}

impl ForwardPass {
    /// Null for floats, which need none.
    pub fn scaling(&self, images: &Images) -> Address<'_> {
        if images.floats().is_some() { Address::NULL } else { self.scaling.address() }
    }
}

impl Planner<'_> {
    pub fn forward(&self, gpu: &Gpu, kernels: &Elementwise, products: &mut impl Products) -> Result<ForwardPass> {
        let chosen = |stage: &Stage| match stage.op {
            Op::Pool(Pooling::Max, _) | Op::Pointwise(_) => stage.output.size(),
            _ => 0,
        };
        let keys = Buffer::zeroed(gpu, self.rows)?;
        let (inputs, choices) = (self.buffers(gpu, |stage| stage.input.size())?, self.buffers(gpu, chosen)?);
        let (mut passes, mut pooled) = (Vec::new(), false);
        for (index, stage) in self.network.stages().iter().enumerate() {
            let mut pass = Pass::default();
            let at = self.stage(&inputs, &choices, index);
            let is_done = pooled;
            pooled = self.feeds_a_pool(index)
                && products.forward_pooled(&mut pass, at, self.stage(&inputs, &choices, index + 1), self.training)?;
            match stage.op {
                _ if is_done || pooled => {}
                Op::Dense | Op::Conv(_) | Op::Pool(..) => products.forward(&mut pass, at)?,
                Op::Pointwise(_) => kernels.pointwise(&mut pass, at, &keys)?,
                Op::Copy => kernels.activate_from(&mut pass, at, at.inputs)?,
            }
            passes.push(pass);
        }
        Ok(ForwardPass { passes, scaling: Buffer::from_slice(gpu, &scaling(self.network))?, keys, inputs, choices })
    }

    pub fn backward<P: Products>(
        &self,
        gpu: &Gpu,
        kernels: &Elementwise,
        products: &mut P,
        forward: &ForwardPass,
    ) -> Result<BackwardPass> {
        // These are the largest arrays, and sharing them keeps more of the step in the L2 cache.
        let in_place = |index| P::TUNED && self.feeds_a_pool(index);
        let mut deltas = Vec::new();
        for (index, stage) in self.network.stages().iter().enumerate() {
            if in_place(index) {
                deltas.push(forward.inputs[index + 1].clone());
            } else {
                deltas.push(Buffer::zeroed(gpu, self.rows * stage.output.size())?);
            }
        }
        let gradient = Buffer::zeroed(gpu, self.network.parameter_count())?;
        let (mut passes, first) = (Vec::new(), self.network.first_trained());
        let (stages, mut sloped) = (self.network.stages(), false);
        for (index, stage) in stages.iter().enumerate().skip(first).rev() {
            let (mut pass, at) = (Pass::default(), self.stage(&forward.inputs, &forward.choices, index));
            let pending = if std::mem::take(&mut sloped) { Activation::Identity } else { stage.activation };
            let back = (index > first).then(|| deltas[index - 1].address());
            let earlier = stages[index.saturating_sub(1)].activation;
            let to = Backward { deltas: deltas[index].address(), pending, back, earlier, gradient: &gradient };
            match (stage.op, back) {
                (Op::Copy, Some(back)) => kernels.slope_into(&mut pass, at, to, back)?,
                (Op::Pointwise(_), Some(back)) => {
                    sloped = P::TUNED;
                    let earlier = if sloped { earlier } else { Activation::Identity };
                    kernels.pointwise_backward(&mut pass, at, Backward { earlier, ..to }, back)?;
                }
                _ => sloped = products.backward(&mut pass, at, to)?,
            }
            passes.push(pass);
        }
        Ok(BackwardPass { passes, gradient, deltas })
    }

    fn feeds_a_pool(&self, index: usize) -> bool {
        matches!(self.network.stages()[index..], [Stage { op: Op::Conv(_), .. }, Stage { op: Op::Pool(..), .. }, ..])
    }

    fn buffers<T: bytemuck::Pod>(&self, gpu: &Gpu, row: impl Fn(&Stage) -> usize) -> Result<Vec<Buffer<T>>> {
        self.network.stages().iter().map(|stage| Buffer::zeroed(gpu, self.rows * row(stage))).collect()
    }

    fn stage<'a>(&'a self, inputs: &'a [Buffer<f32>], choices: &'a [Buffer<i32>], index: usize) -> Forward<'a> {
        Forward {
            stage: &self.network.stages()[index],
            rows: self.rows,
            parameters: self.parameters,
            inputs: inputs[index].address(),
            outputs: inputs.get(index + 1).map_or(self.outputs, Buffer::address),
            choices: choices[index].address(),
        }
    }
}
