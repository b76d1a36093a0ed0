//! The rules that turn an interval and a claimed range into a verdict.

use serde::{Deserialize, Serialize};

use super::interval::{Estimate, round_off};
use crate::store::Claim;

/// In the order in which a summing-up lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    WrongAnswer,
    Reproduced,
    Exceeded,
    DirectionOnly,
    NotReproduced,
    Inconclusive,
    NotRun,
}

impl Verdict {
    /// As `claims.csv` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongAnswer => "wrong_answer",
            Self::Reproduced => "reproduced",
            Self::Exceeded => "exceeded",
            Self::DirectionOnly => "direction_only",
            Self::NotReproduced => "not_reproduced",
            Self::Inconclusive => "inconclusive",
            Self::NotRun => "not_run",
        }
    }

    /// Whether the effect is at least what was claimed.
    pub fn holds(self) -> bool {
        matches!(self, Self::Reproduced | Self::Exceeded)
    }

    pub fn words(self) -> String {
        self.name().replace('_', " ")
    }
}

/// Where an interval lies, which is both the verdict and the reason for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Inside,
    Beyond,
    Short,
    TouchesNoEffect,
    Opposite,
    /// Across an end of the range, and clear of no effect.
    Straddles,
    StraddlesWithNoEffect,
    /// The last two are for a claim that has no direction.
    PartlyOutside,
    Outside,
}

impl Position {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Inside => Verdict::Reproduced,
            Self::Beyond => Verdict::Exceeded,
            Self::Short => Verdict::DirectionOnly,
            Self::TouchesNoEffect | Self::Opposite | Self::Outside => Verdict::NotReproduced,
            Self::Straddles | Self::StraddlesWithNoEffect | Self::PartlyOutside => Verdict::Inconclusive,
        }
    }
}

/// The range that an interval is held to: the claim's own, widened by its margin and kept clear of no effect.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accepted {
    /// An open end is infinite.
    pub range: (f64, f64),
    /// For a claim with a direction: whether that is upwards, and the band that counts as no effect.
    direction: Option<(bool, (f64, f64))>,
    is_ratio: bool,
}

impl Accepted {
    pub fn of(claim: &Claim) -> Self {
        let (least, most) = claim.range();
        let is_ratio = claim.no_effect() == Some(1.0);
        let Some((is_upwards, no_effect)) = claim.is_upwards().zip(claim.no_effect()) else {
            return Self { range: (round_off(least), round_off(most)), direction: None, is_ratio };
        };
        let factor = 1.0 + claim.margin().unwrap_or(0.0);
        let widened = |(low, high): (f64, f64)| (round_off(low / factor), round_off(high * factor));
        let (mut range, band) = (widened((least, most)), widened((no_effect, no_effect)));
        // "At least 1×" claims that the device is faster, which a tie is not. "At least 0 points" allows one.
        match (claim.margin(), is_upwards) {
            (Some(_), true) => range.0 = range.0.max(band.1.next_up()),
            (Some(_), false) => range.1 = range.1.min(band.0.next_down()),
            (None, true) => range.0 = range.0.max(band.1),
            (None, false) => range.1 = range.1.min(band.0),
        }
        Self { range, direction: Some((is_upwards, band)), is_ratio }
    }

    pub fn locate(&self, interval: (f64, f64)) -> Position {
        // A claimed loss is judged as the mirror of a gain.
        let is_mirrored = matches!(self.direction, Some((false, _)));
        let upwards = |(low, high): (f64, f64)| if is_mirrored { (-high, -low) } else { (low, high) };
        let ((low, high), (least, most)) = (upwards(interval), upwards(self.range));
        let overlaps = low <= most && least <= high;
        match self.direction.map(|(_, band)| upwards(band)) {
            _ if least <= low && high <= most => Position::Inside,
            None if overlaps => Position::PartlyOutside,
            None => Position::Outside,
            Some((_, edge)) if overlaps && low <= edge => Position::StraddlesWithNoEffect,
            Some(_) if overlaps => Position::Straddles,
            Some(_) if low > most => Position::Beyond,
            Some((_, edge)) if low > edge => Position::Short,
            Some((far_edge, _)) if high < far_edge => Position::Opposite,
            Some(_) => Position::TouchesNoEffect,
        }
    }

    /// About how many seeds would draw the interval clear of the range's ends, if the estimate stayed where it is.
    /// An interval narrows with the square root of their number.
    pub fn seeds_to_decide(&self, measured: &Estimate) -> f64 {
        let scale = |value: f64| if self.is_ratio { value.ln() } else { value };
        let (low, high) = measured.interval.unwrap_or((measured.value, measured.value));
        let straddled = [self.range.0, self.range.1].into_iter().filter(|end| (low..=high).contains(end));
        let narrowing = straddled.map(|end| {
            let reach = scale(if end < measured.value { low } else { high }) - scale(measured.value);
            Some(reach / (scale(end) - scale(measured.value))).filter(|times| !times.is_nan()).unwrap_or(f64::INFINITY)
        });
        let count = measured.count as f64;
        (count * narrowing.fold(1.0, f64::max).powi(2)).ceil().max(count + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Verdict::*;
    use super::*;
    use crate::analysis::synthetic::{Noise, claim};
    use crate::testing::seeded;

    const OPEN: f64 = f64::INFINITY;

    fn paired(metric: &str, low: f64, high: f64) -> Claim {
        claim(metric, "a", Some("b"), low, high)
    }

    #[track_caller]
    fn assert_verdicts(claim: &Claim, expected: &[((f64, f64), Verdict)]) {
        for &(interval, verdict) in expected {
            assert_eq!(Accepted::of(claim).locate(interval).verdict(), verdict, "{interval:?}");
        }
    }

    #[test]
    fn each_rule_decides_in_its_turn() {
        let expected = [
            ((5.83, 8.24), Reproduced),
            ((5.82, 7.0), Inconclusive),
            ((7.0, 8.25), Inconclusive),
            ((5.0, 9.0), Inconclusive),
            ((0.9, 7.0), Inconclusive),
            ((8.25, 90.0), Exceeded),
            ((1.031, 5.82), DirectionOnly),
            ((1.03, 5.0), NotReproduced),
            ((0.2, 0.5), NotReproduced),
        ];
        assert_verdicts(&paired("speedup", 6.0, 8.0), &expected);
    }

    #[test]
    fn faster_and_slower_mean_by_more_than_the_margin() {
        let faster = [
            ((1.031, 50.0), Reproduced),
            ((1.03, 1.03), NotReproduced),
            ((1.01, 1.02), NotReproduced),
            ((1.02, 1.2), Inconclusive),
        ];
        assert_verdicts(&paired("speedup", 1.0, OPEN), &faster);
        assert_verdicts(&paired("gflops_ratio", 1.05, OPEN), &faster);
        assert_verdicts(&paired("speedup", -OPEN, 1.0), &[((0.5, 0.97), Reproduced), ((0.98, 0.99), NotReproduced)]);
        let exact = Claim { margin: Some(0.0), ..paired("speedup", 1.0, OPEN) };
        assert_verdicts(&exact, &[((1.01, 1.02), Reproduced), ((1.0, 1.0), NotReproduced)]);
    }

    #[test]
    fn only_times_and_rates_have_a_margin() {
        assert_verdicts(&paired("train_loss_ratio", 1.0, 1.1), &[((1.0, 1.01), Reproduced), ((1.11, 1.12), Exceeded)]);
        assert_verdicts(&paired("accuracy_delta", 0.0, OPEN), &[((0.0, 0.0), Reproduced), ((-0.1, 0.1), Inconclusive)]);
    }

    #[test]
    fn up_to_always_has_a_direction() {
        let claim = Claim { up_to: Some(1.1), ..paired("speedup", 0.99, 1.21) };
        assert_verdicts(&claim, &[((0.995, 1.0), NotReproduced), ((1.05, 1.2), Reproduced), ((2.0, 3.0), Exceeded)]);
    }

    #[test]
    fn a_claim_without_a_direction_has_three_verdicts_and_is_not_widened() {
        let expected = [((0.95, 1.05), Reproduced), ((1.0, 1.06), Inconclusive), ((1.06, 1.07), NotReproduced)];
        assert_verdicts(&paired("speedup", 0.95, 1.05), &expected);
        assert_verdicts(&claim("test_accuracy", "a", None, 0.95, 1.05), &expected);
    }

    #[test]
    fn halving_the_interval_takes_four_times_the_seeds() {
        let measured = Estimate { value: 3.0, interval: Some((1.0, 3.5)), count: 6 };
        assert_eq!(Accepted::of(&paired("accuracy_delta", 2.0, 4.0)).seeds_to_decide(&measured), 24.0);
    }

    /// The rates that docs/method.md gives: run with --nocapture to see them.
    #[test]
    fn a_false_claim_is_seldom_reproduced_and_a_true_one_usually_is() {
        const RUNS: usize = 4000;
        let accepted = Accepted::of(&paired("speedup", 6.0, 8.0));
        for (truth, sigma) in
            [5.0, 7.0, 9.0].into_iter().flat_map(|truth| [0.02, 0.05, 0.1, 0.2].map(|sigma| (truth, sigma)))
        {
            let mut noise = Noise::new(7);
            let is_reproduced = |_: &usize| {
                let ratios = [(); 6].map(|()| truth * (sigma * (noise.normal() - noise.normal())).exp());
                accepted.locate(Estimate::of_ratios(&ratios).unwrap().interval.unwrap()) == Position::Inside
            };
            let rate = (0..RUNS).filter(is_reproduced).count() as f64 / RUNS as f64;
            println!("truth {truth}, noise {sigma}: reproduced in {:.2}%", 100.0 * rate);
            assert!(if truth == 7.0 { sigma > 0.02 || rate >= 0.95 } else { rate <= 0.03 }, "{truth}, {sigma}: {rate}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn swapping_the_sides_of_a_claim_keeps_its_verdict(ends in prop::array::uniform4(-6..6i32)) {
            let [a, b, c, d] = ends.map(|end| 1.02f64.powi(end));
            let (interval, claimed) = ((a.min(b), a.max(b)), (c.min(d), c.max(d)));
            let locate = |(low, high): (f64, f64), (least, most)| {
                Accepted::of(&paired("speedup", least, most)).locate((round_off(low), round_off(high)))
            };
            let swapped = |(low, high): (f64, f64)| (high.recip(), low.recip());
            prop_assert_eq!(locate(interval, claimed), locate(swapped(interval), swapped(claimed)));
        }
    }
}
