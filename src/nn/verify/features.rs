//! Probes of each feature, on each path that supports it.

use super::Probe;
use super::probes::{RELU, TANH, conv, dense, max_pool};
use crate::data::Shape;

#[rustfmt::skip]
pub fn probes() -> Vec<Probe> {
    let (row, colour) = (Shape::flat(37), Shape::new(3, 9, 7));
    let hidden = |outputs| [dense(29), TANH, dense(outputs)];
    let convolved = [conv(5, 3, 1, 1), RELU, max_pool(2, 2, false), dense(3)];
    vec![
        Probe::new("floats, batch 1", row, &hidden(3), 1).floats(),
        Probe::new("floats and targets", row, &hidden(1), 13).floats().targets().normalised().split(),
        Probe::new("floats and 37 targets, batch 259", Shape::flat(32), &hidden(37), 259).floats().targets(),
        Probe::new("floats, convolved", colour, &convolved, 19).floats().normalised(),
        Probe::new("targets of images", colour, &convolved, 5).targets().momentum(),
    ]
}
