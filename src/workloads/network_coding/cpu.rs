//! The CPU engines.

use crate::cpu::lanes::Level;
use crate::gf256::{Product, Tuned, textbook};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

pub fn engine(engine: Engine, level: Level, shape: Product) -> CpuEngine<'static> {
    let (tuned, n) = (Tuned::new(level), shape.rows);
    let path = if engine == Engine::Tuned { tuned.path() } else { textbook::PATH.into() };
    CpuEngine::new(path, move |pool, inputs, outputs| {
        let (mut matrices, (output, inverses)) = (inputs[0].bytes(), outputs.split_at_mut(1));
        if let [inverses] = inverses {
            // A singular matrix would leave its inverse unwritten, which fails the check.
            pool.for_rows(inverses.bytes_mut(), n * n, n * n * n, |generation, inverse| {
                let matrix = &matrices[generation * n * n..][..n * n];
                match engine {
                    Engine::Textbook => textbook::invert(n, matrix, inverse),
                    Engine::Tuned => tuned.invert(n, matrix, inverse),
                };
            });
            matrices = inverses.bytes();
        }
        match engine {
            Engine::Textbook => textbook::product(pool, shape, matrices, inputs[1].bytes(), output[0].bytes_mut()),
            Engine::Tuned => tuned.product(pool, shape, matrices, inputs[1].bytes(), output[0].bytes_mut()),
        }
        Ok(())
    })
}
