//! A step that meets the strong Wolfe conditions, by bracketing and cubic interpolation
//! (Nocedal and Wright, "Numerical Optimization", algorithms 3.5 and 3.6).

use super::engine::Reading;
use crate::error::Result;

const DECREASE: f64 = 1e-4;
const FLATNESS: f64 = 0.9;
const BOLDEST: f64 = 10.0;
const MOST_PROBES: usize = 50;
/// A new step stays this share of the bracket away from its ends, so that the bracket shrinks.
const MARGIN: f64 = 0.1;
/// While the loss still falls steeply, a step grows by a factor between these.
const GROWTH: (f64, f64) = (2.0, 10.0);

/// The last probe was at this step.
#[derive(Debug, Clone, Copy)]
pub struct Found {
    pub step: f64,
    pub reading: Reading,
    /// If not, the step is only the best that lowered the loss enough, or 0.
    pub meets_wolfe: bool,
}

#[derive(Debug, Clone, Copy)]
struct End {
    step: f64,
    loss: f64,
    slope: f64,
}

/// `loss` is that at step 0, and `last_fall` is what the previous search gained.
pub fn search(
    mut probe: impl FnMut(f64) -> Result<Reading>,
    loss: f64,
    last_fall: f64,
    mut step: f64,
) -> Result<Found> {
    let mut reading = probe(step)?;
    let start = End { step: 0.0, loss, slope: reading.start_slope };
    // A parabola with the first slope repeats the last fall at this step. A far longer one is not trusted even if it
    // lowers the loss: it tends to land on a plateau, where the gradient shows no way back.
    let modest = -2.02 * last_fall / start.slope;
    if 0.0 < modest && modest < step / BOLDEST {
        (step, reading) = (modest, probe(modest)?);
    }
    // `best` has the least loss that is low enough, and its slope points downhill towards `beyond`.
    let (mut best, mut beyond) = (start, None::<End>);
    for probes in (1..=MOST_PROBES).take_while(|_| start.slope < 0.0) {
        let (here, previous) = (End { step, loss: reading.loss, slope: reading.slope }, best);
        let is_lower = here.loss <= start.loss + DECREASE * step * start.slope && here.loss < best.loss;
        if !(is_lower && here.slope.is_finite()) {
            beyond = Some(here);
        } else if here.slope.abs() <= -FLATNESS * start.slope {
            return Ok(Found { step, reading, meets_wolfe: true });
        } else {
            if here.slope * (here.step - best.step) > 0.0 {
                beyond = Some(best);
            }
            best = here;
        }
        step = match beyond {
            Some(beyond) => between(best, beyond),
            None => {
                let least = cubic_minimum(previous, best).filter(|&least| least > step);
                least.unwrap_or(f64::INFINITY).clamp(GROWTH.0 * step, GROWTH.1 * step)
            }
        };
        if probes == MOST_PROBES || step == best.step || beyond.is_some_and(|beyond| step == beyond.step) {
            break;
        }
        reading = probe(step)?;
    }
    Ok(Found { step: best.step, reading: probe(best.step)?, meets_wolfe: false })
}

fn between(best: End, beyond: End) -> f64 {
    let width = beyond.step - best.step;
    let share = match cubic_minimum(best, beyond) {
        Some(least) => ((least - best.step) / width).clamp(MARGIN, 1.0 - MARGIN),
        None if beyond.loss <= best.loss => 0.5,
        // The loss overflowed, so the step was far too long.
        None => MARGIN,
    };
    best.step + share * width
}

/// Of the cubic with both ends' losses and slopes.
fn cubic_minimum(a: End, b: End) -> Option<f64> {
    let bend = a.slope + b.slope - 3.0 * (a.loss - b.loss) / (a.step - b.step);
    let root = (bend * bend - a.slope * b.slope).sqrt().copysign(b.step - a.step);
    let least = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2.0 * root);
    least.is_finite().then_some(least)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// `curve` gives the loss and the slope at a step.
    fn along(curve: impl Fn(f64) -> (f64, f64), first: f64) -> Found {
        let mut last = f64::NAN;
        let probe = |step| {
            let (loss, slope) = curve(step);
            last = step;
            Ok(Reading { loss, slope, start_slope: curve(0.0).1, ..Reading::default() })
        };
        let found = search(probe, curve(0.0).0, 1.0, first).unwrap();
        assert_eq!(found.step, last);
        found
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_wavy_valley_gives_a_wolfe_step(scale in -8f64..8.0, waves in 0f64..40.0, wall in 1.5..100.0) {
            let scale = 10f64.powf(scale);
            let curve = |step: f64| match step / scale {
                x if x > wall => (f64::NAN, f64::NAN),
                x => ((x - 1.0).powi(4) + 0.05 * (1.0 + (waves * x).cos()), (4.0 * (x - 1.0).powi(3) - 0.05 * waves * (waves * x).sin()) / scale),
            };
            let (Found { step, reading, meets_wolfe }, (loss, slope)) = (along(curve, 1.0), curve(0.0));
            prop_assert!(meets_wolfe && reading.loss <= loss + 1e-4 * step * slope && reading.slope.abs() <= 0.9 * slope.abs());
        }
    }

    #[test]
    fn a_failed_search_keeps_what_it_gained() {
        let kink = along(|step| ((step - 0.3).abs(), (step - 0.3).signum()), 1.0);
        assert!(!kink.meets_wolfe && kink.reading.loss < 1e-6, "{kink:?}");
        let uphill = along(|step| (step, 1.0), 1.0);
        assert!(!uphill.meets_wolfe && uphill.step == 0.0);
    }
}
