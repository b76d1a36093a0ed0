//! The `[[claim]]` tables.

use super::cases::{self, Variant};
use crate::error::Result;
use crate::settings::{Node, Table};
use crate::store::{Claim, Experiment, Over, Timing};
use crate::text::suggest;

#[rustfmt::skip]
const KEYS: [&str; 19] = [
    "source", "metric", "device", "baseline", "range", "value", "tolerance", "at_least", "at_most", "up_to",
    "margin", "over", "cases", "timing", "not_run", "says", "quote", "hardware", "assumptions",
];
/// "Up to 80×" is read as 80, give or take this share of it.
const UP_TO_SHARE: f64 = 0.1;
const OVER: [(&str, Over); 2] = [("each", Over::Each), ("best", Over::Best)];
const TIMINGS: [(&str, Timing); 2] = [("total", Timing::Total), ("compute", Timing::Compute)];

pub fn read(node: &Node, experiment: &Experiment, variants: &[Variant]) -> Result<Claim> {
    let table = node.table(&KEYS)?;
    let device = |node: &Node| {
        let names: Vec<&str> = experiment.devices.iter().map(|device| device.name.as_str()).collect();
        match node.text()? {
            name if names.contains(&name.as_str()) => Ok(name),
            name => Err(node.error(format!("there is no device `{name}`; {}", suggest(&name, &names)))),
        }
    };
    let (low, high) = range(table)?;
    let (up_to, over) = (table.optional("up_to", Node::number)?, table.optional("over", |node| node.choice(&OVER))?);
    let sides = [table.optional("device", device)?, table.optional("baseline", device)?];
    let absent_from = |case: &str| {
        let is_a_side = |name: &String| sides.iter().flatten().any(|side| side == name);
        experiment.devices.iter().find(|device| is_a_side(&device.name) && !device.runs(case))
    };
    let claim = Claim {
        source: table.require("source")?.text()?,
        says: table.optional("says", Node::text)?,
        metric: table.require("metric")?.label()?,
        device: sides[0].clone(),
        baseline: sides[1].clone(),
        low,
        high,
        up_to,
        value: table.optional("value", Node::number)?,
        margin: table.optional("margin", |node| node.between(0.0, 1.0))?,
        over: over.or(up_to.map(|_| Over::Best)).unwrap_or_default(),
        cases: match table.get("cases") {
            Some(list) => list.filled_list().and_then(|_| cases::named(list, variants))?,
            None => variants.iter().map(|case| case.name.clone()).filter(|case| absent_from(case).is_none()).collect(),
        },
        timing: table.optional("timing", |node| node.choice(&TIMINGS))?.unwrap_or_default(),
        not_run: table.optional("not_run", Node::text)?,
        quote: table.optional("quote", Node::text)?,
        hardware: table.optional("hardware", Node::text)?,
        assumptions: table.optional("assumptions", Node::text)?,
    };
    if claim.not_run.is_some() {
        return Ok(claim);
    }
    table.require("device")?;
    if let Some((case, device)) = claim.cases.iter().find_map(|case| Some((case, absent_from(case)?))) {
        let fault = format!("`{}` does not run `{case}`; leave that case out, or add it to the device's", device.name);
        return Err(table.require("cases")?.error(fault));
    }
    if claim.cases.is_empty() {
        return Err(node.error("its two devices have no case in common; widen the `cases` of one"));
    }
    if claim.baseline == claim.device {
        return Err(table.require("baseline")?.error("the baseline is the device itself; name another"));
    }
    check_metric(&claim, table.require("metric")?, experiment)?;
    if low.is_none() && high.is_none() {
        return Err(node.error(
            "the claim has no figure; add `range`, `value` with `tolerance`, `at_least`, `at_most` or `up_to`",
        ));
    }
    if claim.metric == "speedup" && high.is_some_and(|high| high <= 0.0) {
        return Err(node.error("a speed-up is a ratio of times, and so above 0; write \"15% faster\" as 1.15"));
    }
    for (key, is_misplaced, fault) in [
        ("margin", claim.margin().is_none(), "only a ratio has a margin; remove it, and widen the range instead"),
        ("over", up_to.is_some() && claim.over != Over::Best, "`up_to` is about the best case; remove `over`"),
        (
            "up_to",
            claim.is_upwards().is_none(),
            "`up_to` claims a gain or a loss against a baseline; for anything else give a `range` with over = \"best\"",
        ),
    ] {
        if let Some(misplaced) = table.get(key).filter(|_| is_misplaced) {
            return Err(misplaced.error(fault));
        }
    }
    match claim.flaw() {
        Some(flaw) => Err(ways(table).next().unwrap_or(node).error(flaw)),
        None => Ok(claim),
    }
}

/// The keys that give the figure.
fn ways(table: Table<'_>) -> impl Iterator<Item = &Node> {
    let either = |one, other| table.get(one).or(table.get(other));
    [table.get("range"), either("value", "tolerance"), either("at_least", "at_most"), table.get("up_to")]
        .into_iter()
        .flatten()
}

fn range(table: Table) -> Result<(Option<f64>, Option<f64>)> {
    let mut ways = ways(table);
    let Some(given) = ways.next() else { return Ok((None, None)) };
    if let Some(second) = ways.next() {
        return Err(second
            .key_place
            .error(format!("`{}` and `{}` both give the figure; keep one", given.name, second.name)));
    }
    let (low, high) = if let Some(range) = table.get("range") {
        match range.list()? {
            [low, high] => (Some(low.number()?), Some(high.number()?)),
            _ => return Err(range.error("`range` must hold two numbers: [low, high]")),
        }
    } else if let Some(figure) = table.optional("up_to", Node::number)? {
        (Some(figure - UP_TO_SHARE * figure.abs()), Some(figure + UP_TO_SHARE * figure.abs()))
    } else if table.get("value").or(table.get("tolerance")).is_some() {
        let (value, tolerance) = (table.require("value")?.number()?, table.require("tolerance")?.not_negative()?);
        (Some(value - tolerance), Some(value + tolerance))
    } else {
        (table.optional("at_least", Node::number)?, table.optional("at_most", Node::number)?)
    };
    match (low, high) {
        (Some(low), Some(high)) if low > high => {
            Err(given.error(format!("the range is reversed: {low} is above {high}; put the lower end first")))
        }
        _ => Ok((low, high)),
    }
}

fn check_metric(claim: &Claim, node: &Node, experiment: &Experiment) -> Result<()> {
    let quantities = experiment.scores.iter().chain(&experiment.measures);
    let alone: Vec<String> = quantities.map(|quantity| quantity.column.clone()).collect();
    let mut paired = vec!["speedup".to_owned()];
    paired.extend(experiment.scores.first().map(|_| "accuracy_delta".to_owned()));
    paired.extend(alone.iter().flat_map(|column| [format!("{column}_delta"), format!("{column}_ratio")]));

    let metric = &claim.metric;
    match (claim.baseline.is_some(), paired.contains(metric), alone.contains(metric)) {
        (true, true, _) | (false, _, true) => Ok(()),
        (false, true, _) => Err(node.error(format!("`{metric}` compares two devices; add a `baseline`"))),
        (true, _, true) => Err(node.error(format!(
            "`{metric}` is one device's own; remove `baseline`, or compare with `{metric}_delta` or `{metric}_ratio`"
        ))),
        (has_baseline, ..) => {
            let remedy = suggest(metric, &if has_baseline { paired } else { [alone, paired].concat() });
            Err(node.error(format!("unknown metric `{metric}`; {remedy}")))
        }
    }
}
