//! The scaling that given weights bring along, set against the data's own.

use crate::nn::Normalisation;

/// Figures typed by hand, such as 0.1307, count as the measured ones that they round.
const TOLERANCE: f64 = 1e-3;

pub fn nearly_equal(a: &Normalisation, b: &Normalisation) -> bool {
    let mut pairs = a.mean.iter().zip(&b.mean).chain(a.deviation.iter().zip(&b.deviation));
    pairs.all(|(a, b)| (a - b).abs() <= TOLERANCE * a.abs().max(b.abs()))
}

/// Weights of format 1 give a table's scaling for bytes, where 0 stood for each channel's least value. Returns it for
/// the numbers themselves, or `None` if it is not that of this table, with its `own` scaling and its `extents`.
pub fn of_format_1(saved: &Normalisation, own: &Normalisation, extents: &[[f64; 2]]) -> Option<Normalisation> {
    let of_channel = |(at, &[least, most]): (usize, &[f64; 2])| {
        let [lowest, highest] = [0.0, 1.0].map(|byte| (byte - saved.mean[at]) / saved.deviation[at]);
        let [own_lowest, own_highest] = [least, most].map(|value| (value - own.mean[at]) / own.deviation[at]);
        let slack = TOLERANCE * lowest.abs().max(1.0);
        if (own_lowest - lowest).abs() <= slack && own_highest <= highest * (1.0 + TOLERANCE) + slack {
            return Some((own.mean[at], own.deviation[at]));
        }
        // Where values were rounded, 255 stood for the greatest, and the figures were measured after the rounding.
        let (mean, deviation) = (least + (most - least) * saved.mean[at], (most - least) * saved.deviation[at]);
        let is_near = |a: f64, b: f64| (a - b).abs() <= (most - least) / 255.0;
        (deviation > 0.0 && is_near(mean, own.mean[at]) && is_near(deviation, own.deviation[at]))
            .then_some((mean, deviation))
    };
    let (mean, deviation) = extents.iter().enumerate().map(of_channel).collect::<Option<_>>()?;
    Some(Normalisation { mean, deviation })
}
