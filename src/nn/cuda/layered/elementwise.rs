//! The kernels of `nn/layers.cu`, which stand between products.

use super::{Backward, Forward, LAYERS, Pass, Products};
use crate::cuda::{Address, Buffer, Gpu, Kernel, Module, Program};
use crate::error::Result;
use crate::nn::Activation;
use crate::nn::cuda::layout::{activation_code, pointwise_row};

#[derive(Clone)]
pub struct Elementwise(Module);

impl Elementwise {
    pub fn load<P: Products>(gpu: &Gpu) -> Result<Self> {
        let module = Module::load(gpu, &Program::new(LAYERS))?;
        Ok(Self(if P::TUNED { module.overlapping() } else { module }))
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.0.kernel(name)
    }

    /// Applies the stage's activation to its outputs, in place.
    pub fn activate(&self, pass: &mut Pass, at: Forward) -> Result<()> {
        self.activate_from(pass, at, at.outputs)
    }

    /// Carries the deltas back through the stage's activation, in place.
    pub fn slope(&self, pass: &mut Pass, at: Forward, to: Backward) -> Result<()> {
        self.slope_into(pass, at, to, to.deltas)
    }

    pub fn activate_from(&self, pass: &mut Pass, at: Forward, inputs: Address) -> Result<()> {
        if at.stage.activation != Activation::Identity || inputs != at.outputs {
            let launch = self.kernel("apply_activation")?.over(at.rows * at.stage.output.size());
            pass.launch(launch.int(activation_code(at.stage.activation)).arg(inputs).arg(at.outputs));
        }
        Ok(())
    }

    /// For a pointwise stage. `keys` are those of each row's dropout masks.
    pub fn pointwise(&self, pass: &mut Pass, at: Forward, keys: &Buffer<u32>) -> Result<()> {
        let (op, size) = (pointwise_row(at.stage).expect("the stage is pointwise"), at.stage.output.size());
        let launch = self.kernel("apply_pointwise")?.over(at.rows * size).arg(op.map(|field| field as u32)).int(size);
        pass.launch(launch.arg(keys).arg(at.inputs).arg(at.outputs).arg(at.choices));
        Ok(())
    }

    /// The deltas go on through the earlier activation.
    pub fn pointwise_backward(&self, pass: &mut Pass, at: Forward, to: Backward, back: Address) -> Result<()> {
        let launch = self.kernel("pointwise_backward")?.over(at.rows * at.stage.output.size());
        let launch = launch.int(activation_code(to.pending)).int(activation_code(to.earlier));
        pass.launch(launch.arg(at.inputs).arg(at.outputs).arg(at.choices).arg(to.deltas).arg(back));
        Ok(())
    }

    pub fn slope_into(&self, pass: &mut Pass, at: Forward, to: Backward, back: Address) -> Result<()> {
        if to.pending != Activation::Identity || to.deltas != back {
            let launch = self.kernel("apply_slope")?.over(at.rows * at.stage.output.size());
            pass.launch(launch.int(activation_code(to.pending)).arg(at.outputs).arg(to.deltas).arg(back));
        }
        Ok(())
    }
}
