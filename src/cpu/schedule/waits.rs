//! Works out which task must wait for which.

use super::Entry;
use crate::sort;

/// Makes each task wait for the latest one on every other counter that it conflicts with. The list
/// repeats, so the latest may lie in the previous pass.
pub(super) fn add_waits<J>(entries: &mut [Entry<J>], counters: usize) {
    let length = entries.len() as isize;
    let (mut readers, mut writers) = (Vec::new(), Vec::new());
    for (number, Entry { task, counter, .. }) in entries.iter().enumerate() {
        for (users, regions) in [(&mut readers, &task.reads), (&mut writers, &task.writes)] {
            users.extend(regions.iter().map(|region| (region.clone(), *counter, number as isize)));
        }
    }
    for users in [&mut readers, &mut writers] {
        sort::by_key(users, |(region, ..)| region.matrix);
    }
    // For each pair of counters, the latest task of the second that the first has waited for.
    let mut known = vec![vec![isize::MIN; counters]; counters];
    // The first pass only fills `known`, so that waits which the previous pass implies are left out.
    for pass in [-length, 0] {
        for number in 0..length {
            let Entry { ref task, counter, .. } = entries[number as usize];
            let before = known[counter].clone();
            let against_writers = task.reads.iter().chain(&task.writes).map(|region| (region, &writers));
            for (region, users) in against_writers.chain(task.writes.iter().map(|region| (region, &readers))) {
                let users = &users[users.partition_point(|(used, ..)| used.matrix < region.matrix)..];
                for (used, other, at) in users.iter().take_while(|(used, ..)| used.matrix == region.matrix) {
                    if *other != counter && used.overlaps(region) {
                        let latest = pass + if *at < number { *at } else { at - length };
                        known[counter][*other] = known[counter][*other].max(latest);
                    }
                }
            }
            for (other, &latest) in known[counter].iter().enumerate() {
                if pass == 0 && latest > before[other] {
                    entries[number as usize].waits.push((other, (number - latest) as u64));
                    entries[latest.rem_euclid(length) as usize].awaited = true;
                }
            }
        }
    }
}
