//! The lifting steps in plain loops. They are also the reference.

use super::lifting::{BLOCK_COLUMNS, Band, DIRECTIONS, Plane, TAPS};

/// Each quarter of each pixel, from one left of the row to one right of it.
fn interpolate(row: &[i16]) -> Vec<i32> {
    let pixel = |x: usize| i32::from(row[x.saturating_sub(4).min(row.len() - 1)]);
    (0..row.len() + 2).flat_map(|x| TAPS.map(|taps| (0..8).map(|tap| taps[tap] * pixel(x + tap)).sum())).collect()
}

pub fn lift(band: &mut Band) {
    let Band { step, source, base, top, .. } = *band;
    let (columns, rows) = (source.columns, band.lifted.len() / source.columns);
    let quarters = Vec::from_iter((0..=rows as isize).map(|row| interpolate(source.row(top + row + step.above))));
    let lifted = |row: usize, x: usize, direction: i8| {
        let at = |direction: i8| (4 * x + 4).wrapping_add_signed(direction.into());
        let mean = (quarters[row][at(direction)] + quarters[row + 1][at(-direction)] + step.rounding) >> step.shift;
        i32::from(base.row(top + row as isize)[x]) + step.sign * mean
    };
    for (block, direction) in band.directions.iter_mut().enumerate() {
        let across = block * BLOCK_COLUMNS..columns.min((block + 1) * BLOCK_COLUMNS);
        if band.chooses {
            let mut least = i32::MAX;
            for candidate in DIRECTIONS {
                let mut cost = 0;
                for row in 0..rows {
                    for x in across.clone() {
                        cost += lifted(row, x, candidate).abs();
                    }
                }
                if cost < least {
                    (least, *direction) = (cost, candidate);
                }
            }
        }
        for row in 0..rows {
            for x in across.clone() {
                band.lifted[row * columns + x] = lifted(row, x, *direction) as i16;
            }
        }
    }
}

/// Fills rows of `pitch` with the plane's columns from `first` on.
pub fn transpose(from: Plane, first: usize, to: &mut [i16], pitch: usize) {
    for row in 0..from.rows {
        for (to, &value) in to.chunks_mut(pitch).zip(&from.row(row as isize)[first..]) {
            to[row] = value;
        }
    }
}
