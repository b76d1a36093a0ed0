//! Whether a second run of an experiment is faster or slower than the first.

use super::group::{Clock, Group};
use super::{Analysis, Estimate, median, paired};
use crate::store::{Kind, Status};

/// Two runs are not interleaved, so the machine's drift moves all their pairs together.
/// A change within this factor is taken for drift.
const DRIFT: f64 = 1.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Faster,
    Slower,
    /// With the reason.
    Unclear(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change<'a> {
    pub case: &'a str,
    pub device: &'a str,
    pub old_seconds: Option<f64>,
    pub new_seconds: Option<f64>,
    /// Old time over new.
    pub speedup: Option<Estimate>,
    pub direction: Direction,
    /// It ran in the old run and fails in the new one.
    pub broke: bool,
}

/// How many intervals a comparison of the two has.
pub fn count_comparisons(old: &Analysis, new: &Analysis) -> usize {
    let compared = new.groups().filter_map(|group| speedup(old.counterpart(group)?, group, 1).ok());
    compared.filter(|speedup| speedup.interval.is_some()).count()
}

/// One for each case and device that either run tried. The intervals allow for so many `comparisons` in all.
pub fn changes<'a>(old: &Analysis<'a>, new: &Analysis<'a>, comparisons: usize) -> Vec<Change<'a>> {
    let in_new = new.groups().map(|group| change(group, old.counterpart(group), Some(group), comparisons));
    let only_in_old = old.groups().filter(|group| new.counterpart(group).is_none());
    in_new.chain(only_in_old.map(|group| change(group, Some(group), None, comparisons))).collect()
}

fn change<'a>(named: &Group<'a>, old: Option<&Group<'a>>, new: Option<&Group<'a>>, comparisons: usize) -> Change<'a> {
    let speedup = match (old, new) {
        (Some(old), Some(new)) => speedup(old, new, comparisons),
        (None, _) => Err("only in the new run"),
        (_, None) => Err("only in the old run"),
    };
    let direction = match speedup {
        Err(reason) => Direction::Unclear(reason),
        Ok(Estimate { interval: None, .. }) => Direction::Unclear("fewer than six pairs"),
        Ok(Estimate { value, interval: Some((low, high)), .. })
            if low > 1.0 && value > DRIFT || high < 1.0 && value * DRIFT < 1.0 =>
        {
            let own = value / old.zip(new).and_then(|(old, new)| cpu_speedup(old, new)).unwrap_or(1.0);
            match value > 1.0 {
                true if own > DRIFT => Direction::Faster,
                false if own * DRIFT < 1.0 => Direction::Slower,
                _ => Direction::Unclear("the CPU's own speed changed as much"),
            }
        }
        Ok(_) => Direction::Unclear("within the noise"),
    };
    let seconds = |group: Option<&Group>| group?.seconds(Clock::WithTransfers);
    Change {
        case: &named.case.name,
        device: &named.device.name,
        old_seconds: seconds(old),
        new_seconds: seconds(new),
        speedup: speedup.ok(),
        direction,
        broke: (old.map(Group::status), new.map(Group::status)) == (Some(Status::Ok), Some(Status::Failed)),
    }
}

/// How much quicker the probe ran beside the new trials, for an engine of ours on the CPU.
fn cpu_speedup(old: &Group, new: &Group) -> Option<f64> {
    let probe = |group: &Group| median(group.finished().filter_map(|trial| trial.turn).flat_map(|turn| turn.probes));
    Some(probe(old)? / probe(new)?).filter(|_| new.device.kind == Kind::Cpu && new.device.command.is_empty())
}

fn speedup(old: &Group, new: &Group, comparisons: usize) -> Result<Estimate, &'static str> {
    match (old.status(), new.status()) {
        (_, Status::Failed) => Err("failed in the new run"),
        (Status::Failed, _) => Err("failed in the old run"),
        (_, Status::Skipped) => Err("skipped in the new run"),
        (Status::Skipped, _) => Err("skipped in the old run"),
        _ if old.case.data_hash != new.case.data_hash => Err("the data differ"),
        _ if old.case.settings != new.case.settings => Err("the case's settings differ"),
        _ if !new.shares_a_machine_with(old) => Err("run on different machines"),
        _ => {
            let speedups = paired::speedups(&new.pairs_across_runs(old), Clock::WithTransfers);
            Estimate::of_ratios_among(comparisons, &speedups).ok_or("no seed in common")
        }
    }
}
