//! A kernel file and the constants that specialise it.

use std::fmt::Write;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

/// Every file under `kernels/`, by the name that `#include` gives it.
pub(super) const SOURCES: &[(&str, &str)] = embed![
    "bfgs/common.cuh",
    "bfgs/product.cuh",
    "bfgs/team.cuh",
    "bfgs_evaluate.cu",
    "bfgs_textbook.cu",
    "bfgs_turn.cu",
    "ceiling.cu",
    "common/activation.cuh",
    "common/cluster.cuh",
    "common/copy.cuh",
    "common/floats.cuh",
    "common/grid.cuh",
    "common/loss.cuh",
    "common/network.cuh",
    "common/overlap.cuh",
    "common/pool.cuh",
    "common/sgd.cuh",
    "common/single_stage.cuh",
    "common/stage.cuh",
    "common/tensor.cuh",
    "common/training.cuh",
    "common/warp.cuh",
    "conv.cu",
    "dense/product.cuh",
    "dense_backward.cu",
    "dense_forward.cu",
    "dense_head.cu",
    "fused/conv.cuh",
    "fused/conv_share.cuh",
    "fused/descend.cuh",
    "fused/dense.cuh",
    "fused/forward.cuh",
    "fused/layout.cuh",
    "fused/pool.cuh",
    "fused/team.cuh",
    "fused_infer.cu",
    "fused_train.cu",
    "humming/dtw.cu",
    "humming/nearest.cu",
    "humming/scale.cu",
    "humming/search.cuh",
    "humming/textbook.cu",
    "layers.cu",
    "online.cu",
    "pool.cu",
    "staged/pooled.cuh",
    "staged/tile.cuh",
    "staged_correlate.cu",
    "staged_gradient.cu",
    "stamp.cu",
    "textbook.cu",
    "tiled.cu",
    "tiled/layout.cuh",
    "tiled/mailbox.cuh",
    "tiled/owner.cuh",
    "tiled/product.cuh",
    "tiled/tile.cuh",
];

/// The kernel reads the constants from `constants.h`. They are numbers only, never code.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub(super) file: &'static str,
    pub(super) constants: String,
}

impl Program {
    pub fn new(file: &'static str) -> Self {
        Self { file, constants: String::new() }
    }

    pub fn int(self, name: &str, value: usize) -> Self {
        self.define(format_args!("constexpr int {name} = {value};"))
    }

    pub fn flag(self, name: &str, value: bool) -> Self {
        self.define(format_args!("constexpr bool {name} = {value};"))
    }

    pub fn floats(self, name: &str, values: impl IntoIterator<Item = f32>) -> Self {
        let values = braced(values.into_iter().map(|value| format!("{value:e}f")));
        self.define(format_args!("__device__ constexpr float {name}[] = {values};"))
    }

    /// A macro that initialises an array of structs whose fields are all integers.
    pub fn table<const N: usize>(self, name: &str, rows: impl IntoIterator<Item = [usize; N]>) -> Self {
        let rows = braced(rows.into_iter().map(|row| braced(row.iter().map(usize::to_string))));
        self.define(format_args!("#define {name} {rows}"))
    }

    fn define(mut self, line: std::fmt::Arguments) -> Self {
        // Writing to a string cannot fail.
        let _ = writeln!(self.constants, "{line}");
        self
    }
}

fn braced(items: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", items.collect::<Vec<_>>().join(", "))
}
