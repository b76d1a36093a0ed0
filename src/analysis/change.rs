//! Whether a second run of an experiment is faster or slower than the first.

use super::group::{Clock, Group};
use super::{Analysis, Estimate};
use crate::store::Status;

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

/// One for each case and device that either run tried.
pub fn changes<'a>(old: &Analysis<'a>, new: &Analysis<'a>) -> Vec<Change<'a>> {
    let in_new = new.groups().map(|group| change(group, old.counterpart(group), Some(group)));
    let only_in_old = old.groups().filter(|group| new.counterpart(group).is_none());
    in_new.chain(only_in_old.map(|group| change(group, Some(group), None))).collect()
}

fn change<'a>(named: &Group<'a>, old: Option<&Group<'a>>, new: Option<&Group<'a>>) -> Change<'a> {
    let speedup = match (old, new) {
        (Some(old), Some(new)) => speedup(old, new),
        (None, _) => Err("only in the new run"),
        (_, None) => Err("only in the old run"),
    };
    let direction = match speedup {
        Err(reason) => Direction::Unclear(reason),
        Ok(Estimate { interval: None, .. }) => Direction::Unclear("fewer than six pairs"),
        Ok(Estimate { value, interval: Some((low, _)), .. }) if low > 1.0 && value > DRIFT => Direction::Faster,
        Ok(Estimate { value, interval: Some((_, high)), .. }) if high < 1.0 && value * DRIFT < 1.0 => Direction::Slower,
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

fn speedup(old: &Group, new: &Group) -> Result<Estimate, &'static str> {
    match (old.status(), new.status()) {
        (_, Status::Failed) => Err("failed in the new run"),
        (Status::Failed, _) => Err("failed in the old run"),
        (_, Status::Skipped) => Err("skipped in the new run"),
        (Status::Skipped, _) => Err("skipped in the old run"),
        _ if old.case.data_hash != new.case.data_hash => Err("the data differ"),
        _ if old.case.settings != new.case.settings => Err("the case's settings differ"),
        _ if !new.shares_a_machine_with(old) => Err("run on different machines"),
        _ => new.speedup_over(old, Clock::WithTransfers).map(|speedup| speedup.ratio).ok_or("no seed in common"),
    }
}
