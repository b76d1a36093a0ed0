//! The CPU engines.

use super::xor;
use crate::cpu::lanes::{self, Level};
use crate::gf256::{Product, Tuned, textbook};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

pub fn rs(engine: Engine, level: Level, shape: Product) -> CpuEngine<'static> {
    let tuned = Tuned::new(level);
    let path = if engine == Engine::Tuned { tuned.path() } else { textbook::PATH.into() };
    CpuEngine::new(path, move |pool, inputs, outputs| {
        let (matrix, blocks, output) = (inputs[0].bytes(), inputs[1].bytes(), outputs[0].bytes_mut());
        match engine {
            Engine::Textbook => textbook::product(pool, shape, matrix, blocks, output),
            Engine::Tuned => tuned.product(pool, shape, matrix, blocks, output),
        }
        Ok(())
    })
}

pub fn crs(engine: Engine, level: Level, shape: Product, matrix: &[u8]) -> CpuEngine<'static> {
    let schedule = xor::schedule(shape, &xor::bit_matrix(matrix, shape.columns));
    let path = format!("{}, XOR", if engine == Engine::Tuned { lanes::name(level) } else { "plain loops" });
    CpuEngine::new(path, move |pool, inputs, outputs| {
        match engine {
            Engine::Textbook => xor::textbook(pool, shape, &schedule, inputs[1].bytes(), outputs[0].bytes_mut()),
            Engine::Tuned => xor::tuned(pool, level, shape, &schedule, inputs[1].bytes(), outputs[0].bytes_mut()),
        }
        Ok(())
    })
}
