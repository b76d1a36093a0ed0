//! Products on the GPU.

use super::Product;
use crate::cuda::{Buffer, Card, Launch, Module, Program};
use crate::error::Result;
use crate::target::Engine;

const MOST_ROWS: usize = 8;
const MOST_THREADS: usize = 256;
const THREAD_BYTES: usize = 16;
const WARP: usize = 32;
const PARTS: usize = MOST_THREADS / WARP;

pub fn path(engine: Engine) -> &'static str {
    match engine {
        Engine::Textbook => "logarithm tables, a thread to a byte",
        Engine::Tuned => "tables in registers",
    }
}

/// How the tuned kernel's threads cover a product.
#[derive(Clone, Copy)]
struct Tiling {
    /// The threads that lie along a block of data.
    threads: usize,
    /// The warps that divide the input blocks, or 1.
    parts: usize,
    /// The thread blocks that cover one output block.
    tiles: usize,
    /// The output blocks that a thread sums at once, shared evenly among its passes.
    rows: usize,
}

impl Tiling {
    fn new(shape: Product, card: Card) -> Self {
        let tiling = |threads: usize, parts| {
            let tiles = shape.length.div_ceil(THREAD_BYTES * threads);
            // Small work gets fewer, to fill the card.
            let most = (shape.batch * tiles * shape.rows).div_ceil(card.multiprocessors).clamp(1, MOST_ROWS);
            Self { threads, parts, tiles, rows: shape.rows.div_ceil(shape.rows.div_ceil(most)) }
        };
        let whole = tiling(shape.length.div_ceil(THREAD_BYTES).next_multiple_of(WARP).min(MOST_THREADS), 1);
        let threads = shape.batch * whole.tiles * shape.rows.div_ceil(MOST_ROWS) * whole.threads;
        // Few threads cannot hide the wait for each input block in turn.
        let splits = threads < card.multiprocessors * MOST_THREADS && shape.columns >= 2 * PARTS;
        if splits { tiling(WARP, PARTS) } else { whole }
    }
}

pub fn program(engine: Engine, card: Card, shape: Product) -> Program {
    match engine {
        Engine::Textbook => Program::new("gf256/textbook.cu"),
        Engine::Tuned => {
            let Tiling { parts, rows, .. } = Tiling::new(shape, card);
            Program::new("gf256/tuned.cu")
                .int("ROWS", rows)
                .int("COLUMNS", shape.columns)
                .int("PARTS", parts)
                .int("UNROLL", if parts > 1 { 4 } else { 2 })
                .flag("ALIGNED", shape.length.is_multiple_of(THREAD_BYTES))
        }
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
            let tiling = Tiling::new(shape, card);
            let blocks = batch * tiling.tiles * rows.div_ceil(tiling.rows);
            operands(kernel.grid(blocks, [tiling.threads, tiling.parts])).arg(length as u64).int(tiling.tiles)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warps_divide_the_input_blocks_only_where_those_are_many_and_the_threads_few() {
        let parts = |batch, blocks, length| {
            Tiling::new(Product { batch, rows: blocks, columns: blocks, length, shares_matrix: false }, Card::H100)
                .parts
        };
        assert_eq!([parts(1, 128, 4096), parts(3, 67, 1001)], [PARTS; 2]);
        assert_eq!([parts(16, 128, 4096), parts(1, 10, 4096), parts(123, 67, 17)], [1; 3]);
    }
}
