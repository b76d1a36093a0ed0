//! Cases that differ in one swept number, and where along it one device overtakes another.

use indexmap::IndexMap;

use super::case::CaseTrials;
use super::numbers;
use super::paired::Speedup;
use crate::sort;

pub struct Sweep<'a> {
    /// The swept key's full name.
    pub key: &'a str,
    /// What the cases share, such as `online, kernel=5`. Empty if that is the whole experiment.
    pub fixed: String,
    /// By rising value.
    pub points: Vec<(f64, &'a CaseTrials<'a>)>,
}

pub fn find<'a>(cases: &'a [CaseTrials<'a>]) -> Vec<Sweep<'a>> {
    let several_families = cases.iter().any(|trials| trials.case.family != cases[0].case.family);
    let mut lines: IndexMap<(&str, Vec<String>), Vec<_>> = IndexMap::new();
    for trials in cases {
        let case = trials.case;
        for (key, value) in &case.swept {
            let Some(value) = value.as_f64() else { continue };
            let others = case.swept.iter().filter(|(other, _)| *other != key).map(|(other, value)| {
                format!("{}={}", short_key(other), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            });
            let fixed = several_families.then(|| case.family.clone()).into_iter().chain(others).collect();
            lines.entry((key, fixed)).or_default().push((value, trials));
        }
    }
    let sweeps = lines.into_iter().filter(|(_, points)| points.len() > 1).map(|((key, fixed), mut points)| {
        sort::by(&mut points, |a, b| a.0.total_cmp(&b.0));
        Sweep { key, fixed: fixed.join(", "), points }
    });
    sweeps.collect()
}

fn short_key(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

impl<'a> Sweep<'a> {
    pub fn short_key(&self) -> &str {
        short_key(self.key)
    }

    /// Where the lead changes hands under the given ratio, in words. `None` below two points.
    pub fn crossover(&self, subject: &str, ratio: impl Fn(&CaseTrials<'a>) -> Option<Speedup<'a>>) -> Option<String> {
        let points: Vec<_> = self.points.iter().filter_map(|&(at, case)| Some((at, ratio(case)?.ratio))).collect();
        let [(first, start), .., (last, _)] = points[..] else { return None };
        let key = self.short_key();
        let crossings: Vec<String> = (points.windows(2))
            .filter(|pair| (pair[0].1.value > 1.0) != (pair[1].1.value > 1.0))
            .map(|pair| {
                let [(from, before), (to, after)] = [pair[0], pair[1]];
                let share = before.value.ln() / (before.value.ln() - after.value.ln());
                let at = if from > 0.0 { from * (to / from).powf(share) } else { from + share * (to - from) };
                let change = if after.value > 1.0 { "overtakes" } else { "falls behind" };
                format!("{change} between {key} = {from} and {to}, at about {}", numbers::roughly(at))
            })
            .collect();
        let mut words = if crossings.is_empty() {
            let place = if start.value > 1.0 { "ahead" } else { "behind" };
            format!("{subject} is {place} throughout, from {key} = {first} to {last}")
        } else {
            format!("{subject} {}", crossings.join(", and "))
        };
        let unclear: Vec<String> = (points.iter())
            .filter(|(_, ratio)| ratio.interval.is_none_or(|(low, high)| low <= 1.0 && 1.0 <= high))
            .map(|(at, _)| at.to_string())
            .collect();
        if !unclear.is_empty() {
            words += &format!(" (at {} the trials cannot tell them apart)", numbers::list(&unclear));
        }
        Some(words)
    }
}
