//! An ant's walk, plainly and tuned.

use fearless_simd::prelude::*;

use super::colony::{Ant, Ways};
use super::{CANDIDATES, Map, length_of};
use crate::cpu::gather;
use crate::random::{below, draw};

/// The ants that take their steps in turn, so that one's loads wait while another's sums go on.
pub const TOGETHER: usize = 4;

/// Of two that weigh the same, the first city wins.
#[inline(always)]
fn heaviest(ways: &Ways, cities: impl Iterator<Item = u32>) -> u32 {
    !cities.map(|city| u64::from(ways.weight(city as usize).to_bits()) << 32 | u64::from(!city)).max().unwrap_or(0)
        as u32
}

pub fn walk(map: Map, ways: &[Ways], key: u32, Ant { tour, length, marks: visited }: &mut Ant) {
    visited.fill(0);
    let mut city = below(draw(key, 0), map.count as u32);
    for (step, place) in tour.iter_mut().enumerate() {
        (*place, visited[city as usize]) = (city, 1);
        let (neighbours, ways) = (&map.neighbours[city as usize], &ways[city as usize]);
        let mut weights = [0; CANDIDATES];
        for candidate in 0..CANDIDATES {
            if visited[neighbours[candidate] as usize] == 0 {
                weights[candidate] = ways.weights[candidate];
            }
        }
        let total = weights.iter().sum();
        if total == 0 {
            city = heaviest(ways, (0..map.count as u32).filter(|&city| visited[city as usize] == 0));
            continue;
        }
        let (mut left, mut chosen) = (below(draw(key, step + 1), total), 0);
        while left >= weights[chosen] {
            left -= weights[chosen];
            chosen += 1;
        }
        city = neighbours[chosen];
    }
    *length = length_of(tour, |from, to| map.distances[from * map.count + to]);
}

/// Each tour starts as a list of all cities, and a visit swaps one to the front, so the unvisited stay side by side.
/// A city's mark is its place in the list, and 0 once it has been visited. `first` is the number of the first ant.
#[inline(always)]
pub fn walk_together<S: Simd>(simd: S, map: Map, ways: &[Ways], key: u32, first: usize, ants: &mut [Ant]) {
    let (mut keys, mut next) = ([0; TOGETHER], [0; TOGETHER]);
    for (at, Ant { tour, marks, .. }) in ants.iter_mut().enumerate() {
        tour.iter_mut().zip(marks).zip(0..).for_each(|((city, mark), number)| (*city, *mark) = (number, number + 1));
        keys[at] = draw(key, first + at);
        next[at] = below(draw(keys[at], 0), map.count as u32);
    }
    for step in 0..map.count {
        for (Ant { tour, marks, .. }, (city, &key)) in ants.iter_mut().zip(next.iter_mut().zip(&keys)) {
            let (displaced, place) = (tour[step], marks[*city as usize]);
            (tour[place as usize - 1], marks[displaced as usize]) = (displaced, place);
            (tour[step], marks[*city as usize]) = (*city, 0);
            let ways = &ways[*city as usize];
            *city = match roulette(simd, ways, marks, draw(key, step + 1)) {
                Some(chosen) => ways.candidates[chosen],
                None => heaviest(ways, tour[step + 1..].iter().copied()),
            };
        }
    }
    ants.iter_mut().for_each(|ant| ant.length = length_of(&ant.tour, |from, to| map.distances[from * map.count + to]));
}

/// With no branch that depends on the draw.
#[inline(always)]
fn roulette<S: Simd>(simd: S, ways: &Ways, marks: &[u32], drawn: u32) -> Option<usize> {
    let (lanes, zero) = (S::u32s::LEN, S::u32s::splat(simd, 0));
    let (mut sums, mut total) = ([zero; CANDIDATES.div_ceil(4)], 0);
    let sums = &mut sums[..CANDIDATES.div_ceil(lanes)];
    for (at, sum) in sums.iter_mut().enumerate() {
        let cities = S::u32s::from_slice(simd, &ways.candidates[at * lanes..][..lanes]);
        let weights = S::u32s::from_slice(simd, &ways.weights[at * lanes..][..lanes]);
        let mut running = gather::words(simd, marks, cities).simd_eq(zero).select(zero, weights);
        running += running.shift_elements_right::<1>(0);
        running += running.shift_elements_right::<2>(0);
        running += running.shift_elements_right::<4>(0);
        running += running.shift_elements_right::<8>(0);
        (*sum, total) = (running + total, total + running.as_slice()[lanes - 1]);
    }
    let (target, mut passed) = (below(drawn, total), 0);
    for sum in sums {
        passed += sum.simd_le(target).to_bitmask().count_ones();
    }
    (total > 0).then_some(passed as usize)
}
