//! Dense stages through cuBLASLt: the products that `dense` leaves.

use std::rc::Rc;

use super::elementwise::Elementwise;
use super::{Backward, Forward, Pass};
use crate::cuda::{Blas, Epilogue, Matrix};
use crate::error::Result;
use crate::nn::cuda::layout::stage_argument;
use crate::nn::{Activation, Stage};

/// Eight floats are one sector of memory, so narrower blocks would waste what they load.
const BIAS_COLUMNS: usize = 8;

/// A dense stage's inputs and weights.
fn operands(Forward { stage, rows, parameters, inputs, .. }: Forward) -> (Matrix, Matrix) {
    let (width, units) = (stage.input.size(), stage.output.size());
    (Matrix::new(inputs.raw(), rows, width), Matrix::new(parameters.at(stage.weights.start).raw(), units, width))
}

pub fn forward(blas: &Rc<Blas>, elementwise: &Elementwise, pass: &mut Pass, at: Forward) -> Result<()> {
    let (inputs, weights) = operands(at);
    let (outputs, biases) =
        (Matrix::new(at.outputs.raw(), at.rows, weights.rows), at.parameters.at(at.stage.biases.start));
    // cuBLASLt cannot be told a bias's alignment, and may choose a kernel that reads 16 bytes of it at once.
    let epilogue = match at.stage.activation {
        _ if !at.stage.biases.start.is_multiple_of(4) => Epilogue::None,
        Activation::Relu => Epilogue::BiasRelu(biases.raw()),
        _ => Epilogue::Bias(biases.raw()),
    };
    pass.multiply(blas.plan(inputs, weights.transpose(), outputs, epilogue)?);
    match epilogue {
        Epilogue::BiasRelu(_) => return Ok(()),
        Epilogue::Bias(_) => {}
        Epilogue::None => pass.launch(
            elementwise
                .kernel("add_biases")?
                .over(at.rows * weights.rows)
                .int(weights.rows)
                .arg(biases)
                .arg(at.outputs),
        ),
    }
    elementwise.activate(pass, at)
}

pub fn backward(blas: &Rc<Blas>, elementwise: &Elementwise, pass: &mut Pass, at: Forward, to: Backward) -> Result<()> {
    let (inputs, weights) = operands(at);
    let threads = (at.rows * BIAS_COLUMNS).next_power_of_two().clamp(32, 1024);
    let slope = elementwise.kernel("dense_slope_and_bias")?.grid(weights.rows.div_ceil(BIAS_COLUMNS), threads);
    let slope =
        slope.arg(stage_argument(&Stage { activation: to.pending, ..at.stage.clone() })).int(at.rows).int(BIAS_COLUMNS);
    pass.launch(slope.arg(at.outputs).arg(to.deltas).arg(to.gradient.address()));

    let deltas = Matrix::new(to.deltas.raw(), at.rows, weights.rows);
    let gradient = Matrix { address: to.gradient.at(at.stage.weights.start).raw(), ..weights };
    pass.multiply(blas.plan(deltas.transpose(), inputs, gradient, Epilogue::None)?);
    if let Some(address) = to.back {
        pass.multiply(blas.plan(deltas, weights, Matrix { address: address.raw(), ..inputs }, Epilogue::None)?);
    }
    Ok(())
}
