//! Products on the GPU.

use super::Product;
use crate::cuda::{Buffer, Launch, Module, Program};
use crate::error::Result;
use crate::target::Engine;

const MOST_ROWS: usize = 8;
const MOST_THREADS: usize = 256;
const THREAD_BYTES: usize = 16;

pub fn path(engine: Engine) -> &'static str {
    match engine {
        Engine::Textbook => "logarithm tables, a thread to a byte",
        Engine::Tuned => "tables in registers",
    }
}

/// The output blocks that a thread sums at once, shared evenly among its passes.
fn rows_at_once(shape: Product) -> usize {
    shape.rows.div_ceil(shape.rows.div_ceil(MOST_ROWS))
}

pub fn program(engine: Engine, shape: Product) -> Program {
    match engine {
        Engine::Textbook => Program::new("gf256/textbook.cu"),
        Engine::Tuned => Program::new("gf256/tuned.cu")
            .int("ROWS", rows_at_once(shape))
            .int("COLUMNS", shape.columns)
            .int("UNROLL", 2)
            .flag("ALIGNED", shape.length.is_multiple_of(THREAD_BYTES)),
    }
}

/// The operands are the matrices, the input and the output. The input must be readable for 32 bytes past its end.
pub fn product(engine: Engine, module: &Module, shape: Product, operands: [&Buffer<u8>; 3]) -> Result<Launch> {
    let (Product { batch, rows, columns, length, .. }, [matrices, input, output]) = (shape, operands);
    let operands =
        |launch: Launch| launch.arg(matrices).arg(shape.matrix_step() as u64).arg(input).arg(output).int(rows);
    let kernel = module.kernel("product")?;
    Ok(match engine {
        Engine::Textbook => operands(kernel.over(batch * rows * length)).int(columns).arg(length as u64),
        Engine::Tuned => {
            let threads = length.div_ceil(THREAD_BYTES).next_multiple_of(32).min(MOST_THREADS);
            let tiles = length.div_ceil(THREAD_BYTES * threads);
            let blocks = batch * tiles * rows.div_ceil(rows_at_once(shape));
            operands(kernel.grid(blocks, threads)).arg(length as u64).int(tiles)
        }
    })
}
