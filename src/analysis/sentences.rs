//! Claims and their verdicts in plain words.

use indexmap::IndexSet;

use super::claims::{Fault, Ground, JudgedClaim, Judgement, Metric, run_together};
use super::names::case_label;
use super::numbers::{self, counted, duration};
use super::paired::Speedup;
use super::verdict::{Accepted, Position, Verdict};
use crate::store::{MAX_SEEDS, Over, Quantity, Timing};

impl Speedup<'_> {
    /// `1.20 s → 170 ms`, from baseline to device. A dagger marks a time scaled up from part of the work.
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
        if let Some(figure) = self.claim.value {
            return show(figure);
        }
        match (self.claim.low.map(show), self.claim.high.map(show)) {
            (Some(low), Some(high)) if low == high => low,
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("at least {low}"),
            (None, Some(high)) => format!("at most {high}"),
            (None, None) => "no figure".to_owned(),
        }
    }

    /// The claim in the paper's own terms, as far as they are on record.
    pub fn says(&self) -> String {
        match (&self.claim.says, &self.metric) {
            (Some(words), _) => words.clone(),
            (None, Metric::Speedup) if self.claim.range() == (1.0, f64::INFINITY) => "faster (no figure)".to_owned(),
            (None, Metric::Speedup) => self.claimed(),
            (None, metric) => format!("{}: {}", metric.label(), self.claimed()),
        }
    }

    /// What was measured, from the lowest of the judged cases to the highest.
    pub fn figure(&self) -> Option<String> {
        let values = self.judgements.iter().filter_map(|judgement| Some(judgement.measured?.value));
        match self.metric {
            Metric::Speedup | Metric::Ratio(_) => numbers::ratio_span(values),
            Metric::Delta(_) | Metric::Itself(_) => numbers::span(values, |value| self.metric.show(value)),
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
            None => self.claim.up_to.or(self.claim.value).map(|_| range),
        }
    }

    /// `Speed-up, cuda against cpu-4, without transfers`, with the devices as `describe` calls them.
    pub fn subject(&self, describe: impl Fn(&str) -> String) -> String {
        let mut subject = self.metric.label();
        match (self.claim.device.as_deref().map(&describe), self.claim.baseline.as_deref().map(&describe)) {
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
            Ground::Wrong(Fault { device, seed, reason }) => {
                return format!("Wrong answer from {device} in seed {seed}: {reason}.");
            }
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

    /// Why a case has no verdict, and what would give one. `None` if the figure says all.
    pub fn remark(&self, judgement: &Judgement) -> Option<String> {
        if judgement.measured.is_none() { Some(self.sentence(judgement)) } else { self.obstacle(judgement) }
    }

    /// What would give a verdict, where that is the same in every case, and the cases that the best may lie in.
    pub fn advice(&self) -> Vec<String> {
        let obstacles: IndexSet<_> = self.judgements.iter().map(|judgement| self.obstacle(judgement)).collect();
        let shared = obstacles.first().filter(|_| obstacles.len() == 1).cloned().flatten();
        Vec::from_iter(IndexSet::<String>::from_iter(shared.into_iter().chain(self.blind_spot())))
    }

    /// Only the best case is shown, so the others' absence would go unnoticed.
    fn blind_spot(&self) -> Option<String> {
        const NAMED: usize = 3;
        let is_hidden = |case: &&&str| self.claim.over == Over::Best && **case != self.judgements[0].case;
        self.measured.first()?;
        let cases = match &Vec::from_iter(self.unmeasured.iter().filter(is_hidden))[..] {
            [] => return None,
            few if few.len() <= NAMED => numbers::list(&Vec::from_iter(few.iter().map(|case| case_label(case)))),
            many => counted(many.len(), "case"),
        };
        Some(format!("The best may lie in {cases}, which failed or could not be judged."))
    }
}
