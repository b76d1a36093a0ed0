//! How an experiment's trials are shared out among machines, and which shares have not come in.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Device, Trial};

const MOST_SHARDS: usize = 1_000_000;
const MOST_NAMED: usize = 100;

/// The share `index` of `count`, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

/// The trials that were cut into `count` shards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sharding {
    pub count: usize,
    pub cases: Vec<String>,
    pub devices: Vec<String>,
    pub seeds: Vec<u64>,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Whether it holds the seed and the case at these places. It then holds them on every device.
    pub fn holds(self, case: usize, cases: usize, seed: usize) -> bool {
        owner(self.count, case, cases, seed) == self.index
    }
}

/// Cases are dealt out whole, so that each is set up once and all its times come from one machine.
/// Shards left over share a case's seeds.
fn owner(shards: usize, case: usize, cases: usize, seed: usize) -> usize {
    if cases >= shards { case % shards } else { case + cases * (seed % (shards - case).div_ceil(cases)) }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            None => Err("write it as I/N, such as 0/4 for the first of four".into()),
            Some((_, count)) if !(1..=MOST_SHARDS).contains(&count) => {
                Err(format!("N must be from 1 to {MOST_SHARDS}"))
            }
            Some((index, count)) if index >= count => {
                Err(format!("shards are numbered from 0, so I must be from 0 to {}", count - 1))
            }
            Some((index, count)) => Ok(Self { index, count }),
        }
    }
}

impl Sharding {
    /// Names the shards that have none of their trials among `trials`, and those that have only some.
    pub fn gaps(&self, trials: &[Trial], devices: &[Device]) -> Vec<String> {
        let stored: HashSet<_> = trials.iter().map(|trial| (&trial.case, &trial.device, trial.seed)).collect();
        let mut tally: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        for (place, case) in self.cases.iter().enumerate() {
            let runs_it = |name: &&String| devices.iter().all(|device| device.name != **name || device.runs(case));
            let names = Vec::from_iter(self.devices.iter().filter(runs_it));
            for (round, &seed) in self.seeds.iter().enumerate() {
                let (found, due) = tally.entry(owner(self.count.max(1), place, self.cases.len(), round)).or_default();
                *found += names.iter().filter(|&&device| stored.contains(&(case, device, seed))).count();
                *due += names.len();
            }
        }
        tally.retain(|_, (found, due)| found < due);
        let gap = |state: &str, has_begun: bool| {
            let shards = tally.iter().filter(|(_, (found, _))| (*found > 0) == has_begun);
            let mut names: Vec<String> = shards.map(|(index, _)| format!("{index}/{}", self.count)).collect();
            if let more @ 1.. = names.len().saturating_sub(MOST_NAMED) {
                names.splice(MOST_NAMED.., [format!("and {more} more")]);
            }
            match &names[..] {
                [] => None,
                [only] => Some(format!("shard {only} is {state}")),
                _ => Some(format!("shards {} are {state}", names.join(", "))),
            }
        };
        [gap("missing", false), gap("unfinished", true)].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_share_that_exists_is_parsed() {
        assert_eq!("3/4".parse(), Ok(Shard { index: 3, count: 4 }));
        for (text, finding) in [("4/4", "from 0 to 3"), ("0/0", "N must"), ("-1/4", "I/N"), ("2", "I/N")] {
            assert!(text.parse::<Shard>().unwrap_err().contains(finding), "{text}");
        }
    }

    #[test]
    fn gaps_tell_missing_from_unfinished_and_pass_over_shards_with_no_work() {
        let devices = vec!["cpu".to_owned(), "gpu".to_owned()];
        let sharding = Sharding { count: 9, cases: vec!["a".into()], devices, seeds: vec![5, 6, 7, 8] };
        let trials = [("cpu", 5), ("gpu", 5), ("cpu", 7)].map(|(device, seed)| Trial {
            case: "a".into(),
            device: device.into(),
            seed,
            ..Trial::default()
        });
        assert_eq!(sharding.gaps(&trials, &[]), ["shards 1/9, 3/9 are missing", "shard 2/9 is unfinished"]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn all_work_has_a_shard_and_no_shard_idles_needlessly(shards in 1usize..30, cases in 1usize..9, seeds in 1usize..7) {
            let owners_of = |case| (0..seeds).map(move |seed| owner(shards, case, cases, seed));
            let busy: HashSet<usize> = (0..cases).flat_map(owners_of).collect();
            prop_assert!(busy.iter().all(|&shard| shard < shards));
            prop_assert_eq!(busy.len(), shards.min(cases * seeds));
            let is_whole = |case| owners_of(case).collect::<HashSet<_>>().len() == 1;
            prop_assert!(cases < shards || (0..cases).all(is_whole));
        }
    }
}
