//! Claims and their verdicts in plain words.

use super::claims::{Ground, JudgedClaim, Judgement, Metric};
use super::numbers::{self, capitalised, counted, duration};
use super::paired::Speedup;
use super::verdict::Position;
use crate::store::{Over, Quantity, Timing};

impl Speedup<'_> {
    /// `1.20 s → 170 ms`, from baseline to device. A dagger marks a time scaled up from a prefix.
    pub fn times(&self) -> String {
        let time = |seconds, scaled| duration(seconds) + if scaled { "†" } else { "" };
        format!(
            "{} → {}",
            time(self.baseline_seconds, self.baseline_scaled),
            time(self.device_seconds, self.device_scaled)
        )
    }
}

impl Judgement<'_> {
    /// The absolute figures behind a ratio, from baseline to device, or the seeds' spread beside a delta.
    pub fn context(&self) -> Option<String> {
        let spread = self.seed_spread.map(|gap| format!("seeds differ by {}", numbers::trimmed(gap, 2)));
        let sides = self.sides.map(|(ours, theirs)| format!("{} → {}", numbers::score(theirs), numbers::score(ours)));
        self.speedup.map(|speedup| speedup.times()).or(spread).or(sides)
    }
}

impl Metric {
    pub fn show(&self, value: f64) -> String {
        match self {
            Self::Speedup | Self::Ratio(_) => numbers::ratio(value),
            Self::Delta(_) => numbers::delta(value),
            Self::Itself(_) => numbers::score(value),
        }
    }

    /// A claimed figure, with the digits that its author gave.
    fn show_claimed(&self, value: f64) -> String {
        let digits = numbers::trimmed(value, 6);
        match self {
            Self::Speedup | Self::Ratio(_) => digits + "×",
            Self::Delta(_) if value > 0.0 => format!("+{digits}"),
            Self::Delta(_) | Self::Itself(_) => digits,
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Speedup => "Speed-up".to_owned(),
            Self::Delta(Quantity { label, .. }) => match label.strip_suffix(" (%)") {
                Some(name) => format!("{name} difference (points)"),
                None => format!("Difference in {}", numbers::mid_sentence(label)),
            },
            Self::Ratio(Quantity { label, .. }) => format!("Ratio of {}", numbers::mid_sentence(label)),
            Self::Itself(Quantity { label, .. }) => label.clone(),
        }
    }
}

impl JudgedClaim<'_> {
    /// `6.12× to 8.17×`, `at least 1×`.
    pub fn claimed(&self) -> String {
        let show = |value| self.metric.show_claimed(value);
        match (self.claim.low.map(show), self.claim.high.map(show)) {
            (Some(low), Some(high)) if low == high => low,
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("at least {low}"),
            (None, Some(high)) => format!("at most {high}"),
            (None, None) => "no figure".to_owned(),
        }
    }

    /// `Speed-up, cuda against cpu-4, without transfers`.
    pub fn subject(&self) -> String {
        let mut subject = self.metric.label();
        match (&self.claim.device, &self.claim.baseline) {
            (Some(device), Some(baseline)) => subject += &format!(", {device} against {baseline}"),
            (Some(device), None) => subject += &format!(" on {device}"),
            (None, _) => {}
        }
        if self.metric == Metric::Speedup && self.claim.timing == Timing::Compute {
            subject += ", without transfers";
        }
        if self.claim.over == Over::Best {
            subject += ", at best";
        }
        subject
    }

    /// One sentence: what was measured in a case, and why that earns its verdict.
    pub fn sentence(&self, judgement: &Judgement) -> String {
        let claimed = self.claimed();
        let conclusion = match &judgement.ground {
            Ground::NotRun(reason) => return format!("Not run: {}.", reason.trim_end_matches('.')),
            Ground::Unmeasurable(reason) => return format!("Inconclusive: {reason}."),
            Ground::TooFewPairs => format!("it takes six seeds to judge the claim of {claimed}"),
            Ground::Located(position) => match position {
                Position::Inside => format!("that is within the claim of {claimed}"),
                Position::Overlaps => format!("that overlaps the claim of {claimed}"),
                Position::OverlapsWithNoEffect => format!("that fits both the claim of {claimed} and no effect at all"),
                Position::OverlapsTooWidely => {
                    format!("that overlaps the claim of {claimed}, but too loosely to confirm it")
                }
                Position::HoldsNoEffect => format!("that fits no effect at all, and not the claim of {claimed}"),
                Position::Opposite => format!("that is the opposite way from the claim of {claimed}"),
                Position::Beyond => format!("that goes beyond the claim of {claimed}"),
                Position::Short => format!("that is the claimed direction, but short of {claimed}"),
                Position::PartlyOutside => format!("that is only partly within the claim of {claimed}"),
                Position::Outside => format!("that is outside the claim of {claimed}"),
            },
        };
        format!("{}; {conclusion}.", self.measurement(judgement))
    }

    fn measurement(&self, judgement: &Judgement) -> String {
        let Some(measured) = &judgement.measured else { return String::new() };
        let device = self.claim.device.as_deref().unwrap_or_default();
        let baseline = self.claim.baseline.as_deref().unwrap_or_default();
        let level = if measured.interval.is_some() { "95% interval " } else { "" };
        let interval = numbers::interval(measured, |value| self.metric.show(value));
        let figure = format!("{} ({level}{interval})", self.metric.show(measured.value));
        if let Some(speedup) = &judgement.speedup {
            let (ours, theirs) = (duration(speedup.device_seconds), duration(speedup.baseline_seconds));
            let scaled = if speedup.is_scaled() { " (scaled up from part of the work)" } else { "" };
            return format!("{device} took {ours} against {theirs} on {baseline}{scaled}, a speed-up of {figure}");
        }
        let label = self.metric.quantity().map_or("", |quantity| &quantity.label);
        let Some((ours, theirs)) = judgement.sides else { return format!("{label} on {device} was {figure}") };
        let (ours, theirs) = (numbers::score(ours), numbers::score(theirs));
        let relation = if matches!(self.metric, Metric::Delta(_)) { "difference" } else { "ratio" };
        let spread =
            judgement.seed_spread.map(|gap| format!(", where two seeds differ by {}", numbers::trimmed(gap, 2)));
        let spread = spread.unwrap_or_default();
        format!("{label} was {ours} on {device} and {theirs} on {baseline}, a paired {relation} of {figure}{spread}")
    }

    /// The whole claim in one line.
    pub fn summing_up(&self) -> String {
        let first = &self.judgements[0];
        let values = self.judgements.iter().filter_map(|judgement| Some(judgement.measured?.value));
        let Some(measured) = numbers::span(values, |value| self.metric.show(value)) else {
            return self.sentence(first);
        };
        let cases = self.judgements.len();
        let verdict = first.verdict().words();
        let tally = self.tally();
        let verdicts = if self.claim.over == Over::Best && self.measured.len() > 1 {
            format!("{verdict} in {}, the best of {}", first.case, counted(self.measured.len(), "case"))
        } else if cases == 1 {
            verdict
        } else if tally.len() == 1 {
            format!("{verdict} in {} cases", if cases == 2 { "both".to_owned() } else { format!("all {cases}") })
        } else {
            let counts: Vec<_> =
                tally.iter().map(|(verdict, count)| format!("{} in {count}", verdict.words())).collect();
            format!("{} of {cases} cases", numbers::list(&counts))
        };
        format!("{}: measured {measured}, claimed {}.{}", capitalised(&verdicts), self.claimed(), self.blind_spot())
    }

    /// Only the best case is shown, so the others' absence would go unnoticed.
    fn blind_spot(&self) -> String {
        const NAMED: usize = 3;
        let cases = match &self.unmeasured[..] {
            [] => return String::new(),
            _ if self.claim.over != Over::Best => return String::new(),
            few if few.len() <= NAMED => numbers::list(few),
            many => counted(many.len(), "case"),
        };
        format!(" The best may lie in {cases}, which failed or gave no measurement.")
    }
}
