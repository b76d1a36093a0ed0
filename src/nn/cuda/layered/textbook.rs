//! The textbook engine's products: a kernel of `nn/textbook.cu` to each operation.

use super::elementwise::Elementwise;
use super::{Backward, Forward, Pass, Products, TEXTBOOK};
use crate::cuda::{Address, Gpu, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::nn::Op;
use crate::nn::cuda::layout::stage_argument;

const TILE: usize = 16;

#[derive(Clone, Copy)]
struct Strided<'a> {
    values: Address<'a>,
    down: i32,
    across: i32,
}

impl<'a> Strided<'a> {
    fn new(values: Address<'a>, columns: usize) -> Self {
        Self { values, down: columns as i32, across: 1 }
    }

    fn transpose(self) -> Self {
        Self { down: self.across, across: self.down, ..self }
    }

    fn argument(self) -> Struct {
        Struct::of([self.values]).field(self.down).field(self.across)
    }
}

pub struct Textbook {
    module: Module,
    elementwise: Elementwise,
}

impl Textbook {
    pub fn new(gpu: &Gpu, elementwise: &Elementwise) -> Result<Self> {
        Ok(Self { module: Module::load(gpu, &Program::new(TEXTBOOK))?, elementwise: elementwise.clone() })
    }

    fn multiply(&self, a: Strided, b: Strided, product: Address, [rows, columns, depth]: [usize; 3]) -> Result<Launch> {
        let launch = self.module.kernel("multiply")?.grid(rows.div_ceil(TILE) * columns.div_ceil(TILE), TILE * TILE);
        Ok(launch.arg(a.argument()).arg(b.argument()).arg(product).int(rows).int(columns).int(depth))
    }
}

impl Products for Textbook {
    const TUNED: bool = false;

    fn path(&self) -> String {
        "a kernel to an operation".into()
    }

    fn forward(&mut self, pass: &mut Pass, at: Forward) -> Result<()> {
        let Forward { stage, rows, parameters, inputs, outputs, choices } = at;
        let (width, units) = (stage.input.size(), stage.output.size());
        if stage.op == Op::Dense {
            let weights = Strided::new(parameters.at(stage.weights.start), width);
            pass.launch(self.multiply(
                Strided::new(inputs, width),
                weights.transpose(),
                outputs,
                [rows, units, width],
            )?);
            let add_biases = self.elementwise.kernel("add_biases")?.over(rows * units);
            pass.launch(add_biases.int(units).arg(parameters.at(stage.biases.start)).arg(outputs));
        } else if let Op::Pool(..) = stage.op {
            let pool = self.module.kernel("pool_forward")?.over(rows * units).arg(stage_argument(stage));
            pass.launch(pool.arg(inputs).arg(outputs).arg(choices));
        } else {
            let convolve = self.module.kernel("conv_forward")?.over(rows * units).arg(stage_argument(stage));
            pass.launch(convolve.arg(parameters.address()).arg(inputs).arg(outputs));
        }
        self.elementwise.activate(pass, at)
    }

    fn backward(&mut self, pass: &mut Pass, at: Forward, to: Backward) -> Result<bool> {
        let Forward { stage, rows, parameters, inputs, .. } = at;
        let (width, units) = (stage.input.size(), stage.output.size());
        let block_to_each = |name, count| {
            self.module.kernel(name).map(|kernel| kernel.grid(count, TILE * TILE).arg(stage_argument(stage)).int(rows))
        };
        self.elementwise.slope(pass, at, to)?;
        if let (Op::Pool(..), Some(back)) = (stage.op, to.back) {
            let unpool = self.module.kernel("pool_backward")?.over(rows * width).arg(stage_argument(stage));
            pass.launch(unpool.arg(to.deltas).arg(at.choices).arg(back));
            return Ok(false);
        }
        pass.launch(block_to_each("bias_gradient", stage.biases.len())?.arg(to.deltas).arg(to.gradient.address()));
        if stage.op == Op::Dense {
            let (deltas, gradient) = (Strided::new(to.deltas, units), to.gradient.at(stage.weights.start));
            pass.launch(self.multiply(
                deltas.transpose(),
                Strided::new(inputs, width),
                gradient,
                [units, width, rows],
            )?);
            if let Some(back) = to.back {
                let weights = Strided::new(parameters.at(stage.weights.start), width);
                pass.launch(self.multiply(deltas, weights, back, [rows, width, units])?);
            }
        } else {
            let gradient = block_to_each("conv_gradient", stage.weights.len())?;
            pass.launch(gradient.arg(inputs).arg(to.deltas).arg(to.gradient.address()));
            if let Some(back) = to.back {
                let launch = self.module.kernel("conv_backward")?.over(rows * width).arg(stage_argument(stage));
                pass.launch(launch.arg(parameters.address()).arg(to.deltas).arg(back));
            }
        }
        Ok(false)
    }
}
