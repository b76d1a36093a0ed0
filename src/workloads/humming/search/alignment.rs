//! Where each frame of a query falls in a melody, for showing.

use super::cpu::textbook::{BORDER, best_fit, fill};
use super::{Matching, Method, Query, Steps};

/// Pairs of a melody's frame and the pitch sung there, moved to the melody's key.
pub fn align(matching: &Matching, query: &Query, melody: &[f32]) -> Vec<(usize, f64)> {
    let mut matrix = Vec::<f64>::new();
    let fit = best_fit(matching, query, melody, &mut matrix);
    let sung = &query.versions()[fit.version];
    let pitch = |frame: usize| f64::from(sung[frame]) - fit.shift;
    if matching.method == Method::LinearScaling {
        return (0..sung.len()).map(|frame| (fit.start + frame, pitch(frame))).collect();
    }

    let width = fill(matching, sung, melody, fit.shift, &mut matrix);
    let total = |row: usize, column: usize| matrix[row * width + column];
    let moves = match matching.steps {
        Steps::Sloped => [(1, 1, 0.0), (1, 0, matching.hold_penalty), (1, 2, matching.skip_penalty)],
        Steps::ThreeNeighbour => [(1, 1, 0.0), (1, 0, 0.0), (0, 1, 0.0)],
    };
    let ends = (BORDER..width).map(|column| (total(sung.len(), column), sung.len(), column));
    let ((mut row, mut column), mut path) = (cheapest(ends), Vec::new());
    while row > 0 {
        path.push((column - BORDER, pitch(row - 1)));
        let before = moves.map(|(up, back, penalty)| (row - up, column - back, f64::from(penalty)));
        (row, column) = cheapest(before.map(|(row, column, penalty)| (total(row, column) + penalty, row, column)));
    }
    path.reverse();
    path
}

fn cheapest(cells: impl IntoIterator<Item = (f64, usize, usize)>) -> (usize, usize) {
    cells.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or((0, 0), |(_, row, column)| (row, column))
}
