//! Symmetric band matrices, real or complex, by plain loops. Each column holds its diagonal entry and those below.

use num_traits::NumAssign;

/// To `L D Lᵀ`, with one over `D` on the diagonal.
pub fn factor<T: NumAssign + Copy>(band: &mut [T], pitch: usize) {
    for column in 0..band.len() / pitch {
        let (own, later) = band[column * pitch..].split_at_mut(pitch);
        own[0] = T::one() / own[0];
        for (distance, later) in (1..pitch).zip(later.chunks_mut(pitch)) {
            let factor = own[distance] * own[0];
            later.iter_mut().zip(&own[distance..]).for_each(|(entry, &own)| *entry -= factor * own);
            own[distance] = factor;
        }
    }
}

pub fn solve<T: NumAssign + Copy>(band: &[T], pitch: usize, values: &mut [T]) {
    for (at, column) in band.chunks(pitch).enumerate() {
        let known = values[at];
        values[at + 1..].iter_mut().zip(&column[1..]).for_each(|(value, &factor)| *value -= factor * known);
    }
    for (at, column) in band.chunks(pitch).enumerate().rev() {
        values[at] = values[at + 1..]
            .iter()
            .zip(&column[1..])
            .fold(values[at] * column[0], |sum, (&value, &factor)| sum - factor * value);
    }
}
