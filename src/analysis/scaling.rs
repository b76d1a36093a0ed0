//! What more cards gain over one.

use super::case::CaseTrials;
use super::group::{Clock, Group};
use super::interval::{Estimate, median};
use super::paired::Speedup;
use crate::store::{COMMUNICATION, REPLICAS, SHARES_CARD};

#[derive(Debug, Clone, Copy)]
pub struct Scaling<'a> {
    /// Over one card that runs the same code.
    pub speedup: Speedup<'a>,
    /// The speed-up for each card, in percent.
    pub efficiency: Estimate,
}

impl Group<'_> {
    /// `None` unless its device lists its cards.
    pub fn replicas(&self) -> Option<usize> {
        self.median(REPLICAS).map(|count| count as usize)
    }

    pub fn shares_a_card(&self) -> bool {
        self.values(SHARES_CARD).contains(&1.0)
    }

    /// Of the time with transfers.
    pub fn communication_percent(&self) -> Option<f64> {
        median(
            self.finished()
                .filter_map(|trial| Some(100.0 * trial.measures.get(COMMUNICATION)? / trial.timed.as_ref()?.seconds)),
        )
    }
}

impl<'a> CaseTrials<'a> {
    /// Replicas that share a card take turns on it, so their times say nothing of scaling.
    pub fn scaling(&self, group: &Group<'a>) -> Option<Scaling<'a>> {
        let cards = group.replicas().filter(|&count| count > 1 && !group.shares_a_card())? as f64;
        let is_one_card =
            |other: &&Group| other.replicas() == Some(1) && other.device.precision == group.device.precision;
        let speedup = group.speedup_over(self.sound().find(is_one_card)?, Clock::WithTransfers)?;
        let (Estimate { value, interval, .. }, percent) = (speedup.ratio, |ratio: f64| 100.0 * ratio / cards);
        let interval = interval.map(|(low, high)| (percent(low), percent(high)));
        Some(Scaling { speedup, efficiency: Estimate { value: percent(value), interval, ..speedup.ratio } })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::{Analysis, synthetic};

    /// The synthetic `cuda` computes five times as fast as `cuda-textbook`, which stands for one card.
    fn efficiency(replicas: f64, shares: f64) -> Option<f64> {
        let mut results = synthetic::results(0.0);
        synthetic::replicate(&mut results, "cuda-textbook", 1.0, 0.0);
        synthetic::replicate(&mut results, "cuda", replicas, shares);
        let case = Analysis::new(&results).cases.remove(0);
        let group = case.on("cuda").unwrap();
        assert!((group.communication_percent().unwrap() - 10.0).abs() < 1e-9);
        case.scaling(group).map(|scaling| scaling.efficiency.value)
    }

    #[test]
    fn efficiency_is_the_speedup_for_each_card_and_a_shared_card_has_none() {
        let speedup = (1.0 + synthetic::TRANSFER_SECONDS) / (0.2 + synthetic::TRANSFER_SECONDS);
        assert!((efficiency(8.0, 0.0).unwrap() - 100.0 * speedup / 8.0).abs() < 1e-6);
        assert_eq!(efficiency(8.0, 1.0), None);
        assert_eq!(efficiency(1.0, 0.0), None);
    }
}
