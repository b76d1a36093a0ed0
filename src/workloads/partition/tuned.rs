//! Costs and repair with an individual to a lane. All take the tasks in the same order, so a task's sides are a mask.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16};

use super::graph::Graph;
use super::search::Parents;

pub const GROUP: usize = 16;

/// `value` in the lanes of a mask, and 0 in the others.
#[inline(always)]
fn masked<S: Simd>(simd: S, mask: u16, value: i32) -> i32x16<S> {
    mask32x16::from_bitmask(simd, mask.into()).select(i32x16::splat(simd, value), i32x16::splat(simd, 0))
}

/// What the task adds to the load by being in software.
#[inline(always)]
fn burden<S: Simd>(simd: S, graph: &Graph, sides: &[u16], task: usize) -> i32x16<S> {
    let (mut all_cut, mut uncut) = (graph.tasks[task].software, i32x16::splat(simd, 0));
    for &[other, cost] in graph.links_of(task) {
        (all_cut, uncut) = (all_cut + cost, uncut + masked(simd, sides[other as usize], cost));
    }
    i32x16::splat(simd, all_cut) - uncut - uncut
}

/// `first` is the number of the first child.
#[inline(always)]
pub fn breed_group<S: Simd>(simd: S, graph: &Graph, parents: &Parents, first: usize, children: &mut [u32]) {
    let (tasks, width, zero) = (graph.tasks.len(), parents.width, i32x16::splat(simd, 0));
    for (at, child) in children.chunks_mut(width).enumerate() {
        parents.breed(tasks, first + at, child);
    }
    let (mut sides, mut load, mut cost) = (vec![0u16; 32 * graph.words()], zero, zero);
    for (at, sides) in sides.chunks_exact_mut(32).enumerate() {
        let mut words = zero;
        words.as_mut_slice().iter_mut().zip(children.chunks(width)).for_each(|(word, child)| *word = child[at] as i32);
        for side in sides.iter_mut().rev() {
            (*side, words) = (words.simd_lt(zero).to_bitmask() as u16, words + words);
        }
    }
    for (task, &side) in graph.tasks.iter().zip(&sides) {
        load += masked(simd, side, task.software);
    }
    for &([a, b], cost) in &graph.edges {
        load += masked(simd, sides[a] ^ sides[b], cost);
    }

    // A task that is on the same side in every lane has nothing to do in one of the steps.
    for takes_any in [false, true] {
        for (at, task) in graph.tasks.iter().enumerate() {
            let over = load.simd_gt(graph.limit).to_bitmask() as u16;
            if over == 0 {
                break;
            }
            if over & sides[at] != 0 {
                let less = burden(simd, graph, &sides, at);
                let moved =
                    over & sides[at] & less.simd_gt(if takes_any { i32::MIN } else { task.worth }).to_bitmask() as u16;
                (load, sides[at]) = (load - (less & masked(simd, moved, -1)), sides[at] ^ moved);
            }
        }
    }
    for takes_any in [false, true] {
        for (at, task) in graph.tasks.iter().enumerate().rev() {
            if sides[at] != u16::MAX {
                let more = burden(simd, graph, &sides, at);
                let room = (i32x16::splat(simd, graph.limit) - load).min(if takes_any { i32::MAX } else { task.worth });
                let moved = !sides[at] & more.simd_le(room).to_bitmask() as u16;
                // Few tasks move, so a branch is quicker than waiting for the load.
                if moved != 0 {
                    (load, sides[at]) = (load + (more & masked(simd, moved, -1)), sides[at] ^ moved);
                }
            }
        }
    }
    for (task, &side) in graph.tasks.iter().zip(&sides) {
        cost += masked(simd, !side, task.hardware);
    }

    for at in 0..width {
        let mut words = if at < graph.words() { zero } else { cost };
        for &side in sides.get(32 * at..32 * at + 32).unwrap_or_default().iter().rev() {
            words = words + words - masked(simd, side, -1);
        }
        children.chunks_mut(width).zip(words.as_slice()).for_each(|(child, &word)| child[at] = word as u32);
    }
}
