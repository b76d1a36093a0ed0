//! The rules that turn an interval and a claimed range into a verdict.

/// An interval that only overlaps the claim confirms it if its ends are within this factor.
const WIDEST_CONFIRMING_SPAN: f64 = 2.0;

/// In the order in which a summing-up lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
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
            Self::Reproduced => "reproduced",
            Self::Exceeded => "exceeded",
            Self::DirectionOnly => "direction_only",
            Self::NotReproduced => "not_reproduced",
            Self::Inconclusive => "inconclusive",
            Self::NotRun => "not_run",
        }
    }

    pub fn words(self) -> String {
        self.name().replace('_', " ")
    }
}

/// Where an interval lies, which is both the verdict and the reason for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Inside,
    OverlapsWithNoEffect,
    OverlapsTooWidely,
    Overlaps,
    HoldsNoEffect,
    Opposite,
    Beyond,
    Short,
    /// The last two are for a claim that has no direction.
    PartlyOutside,
    Outside,
}

impl Position {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Inside | Self::Overlaps => Verdict::Reproduced,
            Self::OverlapsWithNoEffect | Self::OverlapsTooWidely | Self::PartlyOutside => Verdict::Inconclusive,
            Self::HoldsNoEffect | Self::Opposite | Self::Outside => Verdict::NotReproduced,
            Self::Beyond => Verdict::Exceeded,
            Self::Short => Verdict::DirectionOnly,
        }
    }
}

/// An open end of `claimed` is infinite. `no_effect` is absent for a claim on a score itself.
pub fn locate((low, high): (f64, f64), (least, most): (f64, f64), no_effect: Option<f64>) -> Position {
    if least <= low && high <= most {
        return Position::Inside;
    }
    let overlaps = low <= most && least <= high;
    let Some(no_effect) = no_effect.filter(|&no_effect| !(least < no_effect && no_effect < most)) else {
        return if overlaps { Position::PartlyOutside } else { Position::Outside };
    };
    let holds_no_effect = low <= no_effect && no_effect <= high;
    let too_wide = low.abs().max(high.abs()) > WIDEST_CONFIRMING_SPAN * low.abs().min(high.abs());
    let lies_above = low > no_effect;
    let on_claimed_side = if lies_above { most > no_effect } else { least < no_effect };
    let beyond = if lies_above { low > most } else { high < least };
    match overlaps {
        true if holds_no_effect => Position::OverlapsWithNoEffect,
        true if too_wide => Position::OverlapsTooWidely,
        true => Position::Overlaps,
        false if holds_no_effect => Position::HoldsNoEffect,
        false if !on_claimed_side => Position::Opposite,
        false if beyond => Position::Beyond,
        false => Position::Short,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Verdict::*;
    use super::*;
    use crate::testing::seeded;

    fn assert_verdicts(claimed: (f64, f64), no_effect: Option<f64>, expected: &[((f64, f64), Verdict)]) {
        for &(interval, verdict) in expected {
            assert_eq!(locate(interval, claimed, no_effect).verdict(), verdict, "{interval:?} against {claimed:?}");
        }
    }

    #[test]
    fn each_rule_decides_in_its_turn() {
        let expected = [
            ((6.0, 8.0), Reproduced),
            ((0.9, 7.0), Inconclusive),
            ((3.0, 6.5), Inconclusive),
            ((3.5, 7.0), Reproduced),
            ((5.0, 9.0), Reproduced),
            ((0.9, 1.2), NotReproduced),
            ((0.2, 0.5), NotReproduced),
            ((8.1, 90.0), Exceeded),
            ((1.1, 5.9), DirectionOnly),
        ];
        assert_verdicts((6.0, 8.0), Some(1.0), &expected);
    }

    #[test]
    fn a_wide_interval_inside_an_open_range_is_reproduced() {
        let expected = [((2.0, 50.0), Reproduced), ((0.9, 1.2), Inconclusive), ((0.5, 0.9), NotReproduced)];
        assert_verdicts((1.0, f64::INFINITY), Some(1.0), &expected);
    }

    #[test]
    fn a_claim_without_a_direction_has_three_verdicts() {
        let expected = [((-0.1, 0.1), Reproduced), ((0.4, 0.6), Inconclusive), ((0.6, 0.7), NotReproduced)];
        assert_verdicts((-0.5, 0.5), Some(0.0), &expected);
        let expected = [((0.6, 1.4), Reproduced), ((1.4, 1.6), Inconclusive), ((0.1, 0.2), NotReproduced)];
        assert_verdicts((0.5, 1.5), None, &expected);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_claimed_loss_is_judged_as_the_mirror_of_a_gain(ends in prop::array::uniform4(-5..5i32)) {
            let [a, b, c, d] = ends.map(f64::from);
            let (interval, claimed) = ((a.min(b), a.max(b)), (c.min(d), c.max(d)));
            let mirror = |(low, high): (f64, f64)| (-high, -low);
            prop_assert_eq!(locate(interval, claimed, Some(0.0)), locate(mirror(interval), mirror(claimed), Some(0.0)));
        }
    }
}
