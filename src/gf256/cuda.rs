//! Products on the GPU.

use super::Product;
use crate::cuda::{Buffer, Card, Launch, Module, Program};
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

/// The threads of a block, and the blocks that cover one output block.
fn tiling(shape: Product) -> (usize, usize) {
    let threads = shape.length.div_ceil(THREAD_BYTES).next_multiple_of(32).min(MOST_THREADS);
    (threads, shape.length.div_ceil(THREAD_BYTES * threads))
}

/// The output blocks that a thread sums at once, shared evenly among its passes. Small work gets fewer, to fill the card.
fn rows_at_once(shape: Product, card: Card) -> usize {
    let most = (shape.batch * tiling(shape).1 * shape.rows / card.multiprocessors).clamp(1, MOST_ROWS);
    shape.rows.div_ceil(shape.rows.div_ceil(most))
}

pub fn program(engine: Engine, card: Card, shape: Product) -> Program {
    match engine {
        Engine::Textbook => Program::new("gf256/textbook.cu"),
        Engine::Tuned => Program::new("gf256/tuned.cu")
            .int("ROWS", rows_at_once(shape, card))
            .int("COLUMNS", shape.columns)
            .int("UNROLL", 2)
            .flag("ALIGNED", shape.length.is_multiple_of(THREAD_BYTES)),
    }
}

/// The operands are the matrices, the input and the output. The input must be readable for 32 bytes past its end.
pub fn product(
    engine: Engine,
    card: Card,
    module: &Module,
    shape: Product,
    operands: [&Buffer<u8>; 3],
) -> Result<Launch> {
    let (Product { batch, rows, columns, length, .. }, [matrices, input, output]) = (shape, operands);
    let operands =
        |launch: Launch| launch.arg(matrices).arg(shape.matrix_step() as u64).arg(input).arg(output).int(rows);
    let kernel = module.kernel("product")?;
    Ok(match engine {
        Engine::Textbook => operands(kernel.over(batch * rows * length)).int(columns).arg(length as u64),
        Engine::Tuned => {
            let (threads, tiles) = tiling(shape);
            let blocks = batch * tiles * rows.div_ceil(rows_at_once(shape, card));
            operands(kernel.grid(blocks, threads)).arg(length as u64).int(tiles)
        }
    })
}
