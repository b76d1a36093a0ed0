//! The comparison of an engine's outputs with the reference's.

use rayon::prelude::*;

use super::Array;
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 1 << 20;

pub struct Checked {
    /// What was compared, and to what tolerance.
    pub summary: String,
    /// The largest error, as a share of what is allowed.
    pub share: f64,
}

pub fn exactly(expected: &[Array], outputs: &[Array]) -> Result<Checked> {
    for (expected, output) in expected.iter().zip(outputs) {
        let (layout, shape) = (expected.layout(), &output.layout().shape);
        if *shape != layout.shape {
            return Err(Error::Wrong(format!("`{}` has the shape {shape:?}, not {:?}", layout.name, layout.shape)));
        }
        let (expected, output) = (expected.bytes(), output.bytes());
        let chunks = expected.par_chunks(CHUNK_BYTES).zip(output.par_chunks(CHUNK_BYTES));
        if let Some(chunk) = chunks.position_first(|(expected, output)| expected != output) {
            let first = (chunk * CHUNK_BYTES..).find(|&at| expected[at] != output[at]).unwrap_or_default();
            let place = index(first / layout.element_bytes(), shape);
            return Err(Error::Wrong(format!("`{}` differs from the reference, first at {place:?}", layout.name)));
        }
    }
    let names = Vec::from_iter(expected.iter().map(|array| format!("`{}`", array.layout().name)));
    Ok(Checked { summary: format!("all of {} against the reference, exactly", names.join(" and ")), share: 0.0 })
}

fn index(flat: usize, shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
}
