//! The general path's products: cuBLASLt for dense stages, and `conv.cu` for convolutions.

use std::rc::Rc;

use super::conv::Convolutions;
use super::passes::Elementwise;
use super::{Backward, Forward, Pass, Products};
use crate::cuda::{Blas, Epilogue, Gpu, Matrix};
use crate::error::Result;
use crate::nn::cuda::layout::stage_argument;
use crate::nn::{Activation, Op};
use crate::target::Precision;

pub const PATH: &str = "general (cuBLASLt, graph)";

/// Eight floats are one sector of memory, so narrower blocks would waste what they load.
const BIAS_COLUMNS: usize = 8;

pub struct General {
    blas: Rc<Blas>,
    convolutions: Convolutions,
    elementwise: Elementwise,
}

impl General {
    pub fn new(gpu: &Gpu, elementwise: &Elementwise, precision: Precision) -> Result<Self> {
        Ok(Self {
            blas: Blas::new(gpu, precision)?,
            convolutions: Convolutions::new(gpu),
            elementwise: elementwise.clone(),
        })
    }
}

/// A dense stage's inputs and weights.
fn operands(Forward { stage, rows, parameters, inputs, .. }: Forward) -> (Matrix, Matrix) {
    let (width, units) = (stage.input.size(), stage.output.size());
    (Matrix::new(inputs, rows, width), Matrix::new(parameters.at(stage.weights.start), units, width))
}

impl Products for General {
    const FUSES: bool = true;

    fn forward(&mut self, pass: &mut Pass, at: Forward) -> Result<()> {
        if at.stage.op != Op::Dense {
            return self.convolutions.forward(pass, at);
        }
        let (inputs, weights) = operands(at);
        let (outputs, biases) =
            (Matrix::new(at.outputs, at.rows, weights.rows), at.parameters.at(at.stage.biases.start));
        if at.stage.activation == Activation::Relu {
            pass.multiply(self.blas.plan(inputs, weights.transpose(), outputs, Epilogue::BiasRelu(biases))?);
            return Ok(());
        }
        pass.multiply(self.blas.plan(inputs, weights.transpose(), outputs, Epilogue::Bias(biases))?);
        self.elementwise.activate(pass, at)
    }

    fn backward(&mut self, pass: &mut Pass, at: Forward, to: Backward) -> Result<()> {
        if at.stage.op != Op::Dense {
            self.elementwise.slope(pass, at, to)?;
            return self.convolutions.backward(pass, at, to);
        }
        let (inputs, weights) = operands(at);
        let threads = (at.rows * BIAS_COLUMNS).next_power_of_two().clamp(32, 1024);
        let slope =
            self.elementwise.0.kernel("dense_slope_and_bias")?.grid(weights.rows.div_ceil(BIAS_COLUMNS), threads);
        let slope = slope.arg(stage_argument(at.stage)).int(at.rows).int(BIAS_COLUMNS);
        pass.launch(slope.arg(at.outputs).arg(to.deltas).arg(to.gradient.address()));

        let deltas = Matrix::new(to.deltas, at.rows, weights.rows);
        let gradient = Matrix { address: to.gradient.at(at.stage.weights.start), ..weights };
        pass.multiply(self.blas.plan(deltas.transpose(), inputs, gradient, Epilogue::None)?);
        if let Some(address) = to.back {
            pass.multiply(self.blas.plan(deltas, weights, Matrix { address, ..inputs }, Epilogue::None)?);
        }
        Ok(())
    }
}
