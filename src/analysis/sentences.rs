//! Claims and their verdicts in plain words.

use indexmap::IndexSet;

use super::claims::{Ground, JudgedClaim, Judgement, Metric, run_together};
use super::numbers::{self, capitalised, counted, duration};
use super::paired::Speedup;
use super::verdict::{Accepted, Position, Verdict};
use crate::store::{MAX_SEEDS, Over, Quantity, Timing};

impl Speedup<'_> {
    /// `1.20 s → 170 ms`, from baseline to device. A dagger marks a time scaled up from a prefix.
    pub fn times(&self) -> String {
        let time = |seconds, scaled| duration(seconds) + if scaled { "†" } else { "" };
        format!(
            "{} → {}{}",
            time(self.baseline_seconds, self.baseline_scaled),
            time(self.device_seconds, self.device_scaled),
            self.steadiness_clause()
        )
    }

    /// `CPU varied by 4%`.
    pub fn steadiness(&self) -> Option<String> {
        self.cpu_spread.map(|share| format!("CPU varied by {}", numbers::percent(share)))
    }

    fn steadiness_clause(&self) -> String {
        self.steadiness().map(|words| format!(", {words}")).unwrap_or_default()
    }
}

impl Judgement<'_> {
    /// The absolute figures behind a ratio, from baseline to device, or the seeds' spread beside a delta.
    pub fn context(&self) -> Option<String> {
        let spread = self.seed_spread.map(|gap| format!("seeds differ by {}", numbers::trimmed(gap, 2)));
        let sides = self.sides.map(|(ours, theirs)| format!("{} → {}", numbers::score(theirs), numbers::score(ours)));
        self.speedup.map(|speedup| speedup.times()).or(spread).or(sides)
    }

    /// What both sides' answers were compared with. Empty if that is not on record.
    pub fn checks(&self) -> String {
        match &self.checked[..] {
            [(_, ours), (_, theirs)] if ours == theirs => format!("Both sides: {ours}."),
            sides => Vec::from_iter(sides.iter().map(|(name, check)| format!("{name}: {check}."))).join(" "),
        }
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
        if let Some(figure) = self.claim.up_to {
            return format!("up to {}", show(figure));
        }
        match (self.claim.low.map(show), self.claim.high.map(show)) {
            (Some(low), Some(high)) if low == high => low,
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("at least {low}"),
            (None, Some(high)) => format!("at most {high}"),
            (None, None) => "no figure".to_owned(),
        }
    }

    /// The range that the interval is held to, where that is not simply the claimed one.
    pub fn accepted(&self) -> Option<String> {
        let margin = self.claim.margin().filter(|&margin| margin > 0.0 && self.claim.is_upwards().is_some());
        let show = |end: f64| Some(end).filter(|end| end.is_finite()).map(|end| self.metric.show(end));
        let (least, most) = Accepted::of(self.claim).range;
        let range = match (show(least), show(most)) {
            (Some(least), Some(most)) => format!("{least} to {most}"),
            (Some(least), None) => format!("over {least}"),
            (None, most) => format!("under {}", most?),
        };
        match margin {
            Some(margin) => Some(format!("{range}, with a margin of {}", numbers::percent(margin))),
            None => self.claim.up_to.map(|_| range),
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
        let claimed = self.claimed() + &self.accepted().map(|range| format!(" ({range})")).unwrap_or_default();
        let conclusion = match &judgement.ground {
            Ground::Wrong(reason) => return format!("Wrong answer from {reason}."),
            Ground::NotRun(reason) => return format!("Not run: {}.", reason.trim_end_matches('.')),
            Ground::Unmeasurable(reason) => return format!("Inconclusive: {reason}."),
            Ground::Located(position) => match position {
                Position::Inside => format!("that is within the claim of {claimed}"),
                Position::Beyond => format!("that goes beyond the claim of {claimed}"),
                Position::Short => format!("that is the claimed direction, but short of {claimed}"),
                Position::TouchesNoEffect => format!("that fits no effect at all, and not the claim of {claimed}"),
                Position::Opposite => format!("that is the opposite way from the claim of {claimed}"),
                Position::Outside => format!("that is outside the claim of {claimed}"),
                Position::Straddles => format!("that is the claimed direction, but only partly within {claimed}"),
                Position::StraddlesWithNoEffect => {
                    format!("that fits both the claim of {claimed} and no effect at all")
                }
                Position::PartlyOutside => format!("that is only partly within the claim of {claimed}"),
            },
            _ => format!("that does not decide the claim of {claimed}"),
        };
        let obstacle = self.obstacle(judgement).map(|obstacle| format!(" {obstacle}")).unwrap_or_default();
        format!("{}; {conclusion}.{obstacle}", self.measurement(judgement))
    }

    /// What keeps a measured case from a verdict, and what would give one.
    fn obstacle(&self, judgement: &Judgement) -> Option<String> {
        let [device, baseline] =
            [&self.claim.device, &self.claim.baseline].map(|name| name.as_deref().unwrap_or_default());
        Some(match judgement.ground {
            Ground::TooFewPairs => "It takes six seeds.".into(),
            Ground::TooFewTurns => {
                format!("Fewer than six pairs took turns in one run; {}.", run_together(device, baseline))
            }
            Ground::EmptyAnswers => "The programs' answers were empty, so nothing shows that they did the same work; \
                have them print their results, or set output.compare = \"none\"."
                .into(),
            Ground::CasesMissing => self.blind_spot()?,
            Ground::Located(position) if position.verdict() == Verdict::Inconclusive => {
                match Accepted::of(self.claim).seeds_to_decide(&judgement.measured?) {
                    seeds if seeds > MAX_SEEDS as f64 => {
                        "It is too near the claim's end for more seeds to decide.".into()
                    }
                    seeds => format!("About {} seeds would decide.", numbers::roughly(seeds)),
                }
            }
            _ => return None,
        })
    }

    fn measurement(&self, judgement: &Judgement) -> String {
        let Some(measured) = &judgement.measured else { return String::new() };
        let device = self.claim.device.as_deref().unwrap_or_default();
        let baseline = self.claim.baseline.as_deref().unwrap_or_default();
        let level = match (measured.interval, self.claim.over, self.claim.cases.len()) {
            (None, ..) => String::new(),
            (_, Over::Best, cases @ 2..) => format!("95% interval for the best of {cases}: "),
            _ => "95% interval ".into(),
        };
        let interval = numbers::interval(measured, |value| self.metric.show(value));
        let figure = format!("{} ({level}{interval})", self.metric.show(measured.value));
        if let Some(speedup) = &judgement.speedup {
            let (ours, theirs) = (duration(speedup.device_seconds), duration(speedup.baseline_seconds));
            let scaled = if speedup.is_scaled() { " (scaled up from part of the work)" } else { "" };
            return format!(
                "{device} took {ours} against {theirs} on {baseline}{scaled}, a speed-up of {figure}{}",
                speedup.steadiness_clause()
            );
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
            // A case that could not be judged says more than one that was not run.
            let worst = self.judgements.iter().min_by_key(|judgement| judgement.verdict());
            return self.sentence(worst.unwrap_or(first));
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
        // What holds for a single case, or for all alike, is said here too.
        let obstacles: IndexSet<_> = self.judgements.iter().map(|judgement| self.obstacle(judgement)).collect();
        let shared = obstacles.first().filter(|_| obstacles.len() == 1).cloned().flatten();
        let remarks: IndexSet<String> = shared.into_iter().chain(self.blind_spot()).collect();
        let remarks: String = remarks.iter().map(|remark| format!(" {remark}")).collect();
        format!("{}: measured {measured}, claimed {}.{remarks}", capitalised(&verdicts), self.claimed())
    }

    /// Only the best case is shown, so the others' absence would go unnoticed.
    fn blind_spot(&self) -> Option<String> {
        const NAMED: usize = 3;
        let is_hidden = |case: &&&str| self.claim.over == Over::Best && **case != self.judgements[0].case;
        let cases = match &Vec::from_iter(self.unmeasured.iter().filter(is_hidden))[..] {
            [] => return None,
            few if few.len() <= NAMED => numbers::list(few),
            many => counted(many.len(), "case"),
        };
        Some(format!("The best may lie in {cases}, which failed or could not be judged."))
    }
}
