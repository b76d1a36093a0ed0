//! The comparison of an engine's outputs with the reference's.

use super::array::Element;
use super::{Array, Layout};
use crate::cpu::parallel;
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
        if let Some(chunk) = in_chunks(expected, output, |a, b| a != b).into_iter().position(|differs| differs) {
            let first = (chunk * CHUNK_BYTES..).find(|&at| expected[at] != output[at]).unwrap_or_default();
            let place = index(first / layout.element_bytes(), shape);
            return Err(Error::Wrong(format!("`{}` differs from the reference, first at {place:?}", layout.name)));
        }
    }
    let names = Vec::from_iter(expected.iter().map(|array| format!("`{}`", array.layout().name)));
    Ok(Checked { summary: format!("all of {} against the reference, exactly", names.join(" and ")), share: 0.0 })
}

/// For floats: each value must be within `bound` of the reference's. `scale` puts that in words.
pub fn within<T: Element + Into<f64> + Sync>(
    expected: &Array,
    output: &Array,
    bound: f64,
    scale: &str,
) -> Result<Checked> {
    let (Layout { name, shape, .. }, expected, output) =
        (expected.layout(), expected.values::<T>(), output.values::<T>());
    let error =
        |(&a, &b): (&T, &T)| Some((a.into() - b.into()).abs()).filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY);
    let worst = in_chunks(expected, output, |a, b| a.iter().zip(b).map(error).fold(0.0, f64::max))
        .into_iter()
        .fold(0.0, f64::max);
    if worst <= bound && worst.is_finite() {
        let share = worst / bound.max(f64::MIN_POSITIVE);
        return Ok(Checked { summary: format!("all of `{name}` against the reference, to {scale}"), share });
    }
    let at = expected.iter().zip(output).position(|pair| error(pair) == worst).unwrap_or_default();
    let (found, right, place) = (output[at].into(), expected[at].into(), index(at, shape));
    Err(Error::Wrong(format!("`{name}` has {found:e} at {place:?}, not {right:e} to within {bound:.1e}")))
}

fn in_chunks<T: Sync, R: Send>(a: &[T], b: &[T], compare: impl Fn(&[T], &[T]) -> R + Sync) -> Vec<R> {
    let pairs = Vec::from_iter(a.chunks(CHUNK_BYTES).zip(b.chunks(CHUNK_BYTES)));
    parallel::map(pairs.len(), |at| compare(pairs[at].0, pairs[at].1))
}

fn index(flat: usize, shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
}
