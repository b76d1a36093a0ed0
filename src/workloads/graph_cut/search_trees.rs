//! The tuned CPU engine: Boykov and Kolmogorov's augmenting paths, between a tree from the source and one from the sink.
//!
//! Strips of rows are solved alone, and then joined in pairs with their trees and flows kept, as Liu and Sun (2010) do.
//! That keeps the work in the cache, and lets threads share it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use super::grid::{self, Grid};
use crate::cpu::ThreadPool;

const STRIP_ROWS: usize = 32;

// A node's `state`: its tree, the direction of its parent, and whether it waits in the queue.
const FREE: u8 = 0;
const SOURCE: u8 = 8;
const SINK: u8 = 16;
const QUEUED: u8 = 32;
const PARENT: u8 = 7;
const TERMINAL: usize = 4;
const ORPHAN: usize = 5;

#[derive(Clone, Copy, Default)]
pub struct Node {
    residual: [u16; 4],
    /// When `depth` was last known to be its distance from the terminal.
    stamp: u32,
    depth: u16,
    excess: i8,
    state: u8,
}

impl Node {
    fn tree(&self) -> u8 {
        self.state & (SOURCE | SINK)
    }

    fn parent(&self) -> usize {
        (self.state & PARENT).into()
    }

    fn attach(&mut self, tree: u8, parent: usize) {
        self.state = self.state & QUEUED | tree | parent as u8;
    }
}

/// Returns the flow. `nodes` is working memory.
pub fn solve(pool: &ThreadPool, grid: &Grid, image: &[u8], nodes: &mut Vec<Node>, mask: &mut [u8]) -> i64 {
    nodes.resize(image.len(), Node::default());
    let (flow, latest, width) = (AtomicI64::new(0), AtomicU32::new(0), grid.width);
    let joined = std::iter::successors(Some(STRIP_ROWS), |&rows| (rows < grid.height).then_some(2 * rows));
    for rows in joined {
        let time = latest.load(Relaxed);
        pool.for_rows(nodes, rows * width, 64 * rows * width, |strip, nodes| {
            let steps = [1, usize::MAX, width, width.wrapping_neg()];
            let mut search = Search { nodes, steps, active: VecDeque::new(), orphans: VecDeque::new(), time, flow: 0 };
            if rows == STRIP_ROWS {
                search.build(grid, image, strip * rows);
            } else if search.nodes.len() > rows / 2 * width {
                ((rows / 2 - 1) * width..(rows / 2 + 1) * width).for_each(|at| search.activate(at));
            }
            search.run();
            flow.fetch_add(search.flow, Relaxed);
            latest.fetch_max(search.time, Relaxed);
        });
    }
    pool.for_rows(mask, width, width, |y, row| {
        row.iter_mut().zip(&nodes[y * width..]).for_each(|(side, node)| *side = (node.tree() == SINK).into());
    });
    flow.into_inner()
}

/// A step past the picture's side leads to another row, but by an edge of no capacity.
struct Search<'a> {
    nodes: &'a mut [Node],
    steps: [usize; 4],
    active: VecDeque<u32>,
    orphans: VecDeque<u32>,
    time: u32,
    flow: i64,
}

impl Search<'_> {
    fn build(&mut self, grid: &Grid, image: &[u8], top: usize) {
        let tree = |grey| [SINK, FREE, SOURCE][(grid::excess(grey).signum() + 1) as usize];
        let trees: [u8; 256] = std::array::from_fn(|grey| tree(grey as u8));
        for (row, y) in (top..top + self.nodes.len() / grid.width).enumerate() {
            let greys = &image[y * grid.width..][..grid.width];
            // Past the picture's side, a pixel stands for its neighbour.
            let [below, above] = [(y + 1).min(grid.height - 1), y.saturating_sub(1)].map(|y| &image[y * grid.width..]);
            for (x, &grey) in greys.iter().enumerate() {
                let around = [greys[(x + 1).min(grid.width - 1)], greys[x.saturating_sub(1)], below[x], above[x]];
                let is_inside = [x + 1 < grid.width, x > 0, y + 1 < grid.height, y > 0];
                let capacity =
                    |way: usize| grid.capacities[usize::from(grey.abs_diff(around[way]))] * u16::from(is_inside[way]);
                let (at, own) = (row * grid.width + x, trees[usize::from(grey)]);
                let (excess, state) = (grid::excess(grey), own | TERMINAL as u8);
                self.nodes[at] = Node { residual: [0, 1, 2, 3].map(capacity), stamp: 0, depth: 1, excess, state };
                self.flow += grid::through(grey);
                if around.iter().fold(0, |differs, &grey| differs | trees[usize::from(grey)] ^ own) != 0 {
                    self.activate(at);
                }
            }
        }
    }

    fn run(&mut self) {
        while let Some(at) = self.active.pop_front() {
            self.nodes[at as usize].state &= !QUEUED;
            while let Some((from, way)) = self.grow(at as usize) {
                self.time += 1;
                self.augment(from, way);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(orphan as usize);
                }
            }
        }
    }

    #[inline(always)]
    fn step(&self, at: usize, way: usize) -> usize {
        at.wrapping_add(self.steps[way & 3])
    }

    /// What could flow along the tree, if `at` were the parent of its neighbour.
    #[inline(always)]
    fn residual(&mut self, tree: u8, at: usize, way: usize) -> &mut u16 {
        let (at, way) = if tree == SOURCE { (at, way) } else { (self.step(at, way), way ^ 1) };
        &mut self.nodes[at].residual[way & 3]
    }

    #[inline(always)]
    fn activate(&mut self, at: usize) {
        if self.nodes[at].state & QUEUED == 0 {
            self.nodes[at].state |= QUEUED;
            self.active.push_back(at as u32);
        }
    }

    /// Takes free neighbours into its tree. Stops at an edge from the source's tree to the sink's.
    #[inline(always)]
    fn grow(&mut self, at: usize) -> Option<(usize, usize)> {
        let (Node { stamp, depth, .. }, tree) = (self.nodes[at], self.nodes[at].tree());
        for way in (0..4).filter(|_| tree != FREE) {
            let next = self.step(at, way);
            if next >= self.nodes.len() || *self.residual(tree, at, way) == 0 {
                continue;
            }
            let (other_tree, other) = (self.nodes[next].tree(), &mut self.nodes[next]);
            if other_tree == FREE || other_tree == tree && other.stamp <= stamp && other.depth > depth {
                other.attach(tree, way ^ 1);
                (other.stamp, other.depth) = (stamp, depth.saturating_add(1));
                if other_tree == FREE {
                    self.activate(next);
                }
            } else if other_tree != tree {
                return Some(if tree == SOURCE { (at, way) } else { (next, way ^ 1) });
            }
        }
        None
    }

    fn augment(&mut self, from: usize, way: usize) {
        let (to, mut amount) = (self.step(from, way), self.nodes[from].residual[way]);
        for (tree, mut at) in [(SOURCE, from), (SINK, to)] {
            while let up @ ..TERMINAL = self.nodes[at].parent() {
                at = self.step(at, up);
                amount = amount.min(*self.residual(tree, at, up ^ 1));
            }
            amount = amount.min(self.nodes[at].excess.unsigned_abs().into());
        }
        self.nodes[from].residual[way] -= amount;
        self.nodes[to].residual[way ^ 1] += amount;
        self.flow += i64::from(amount);
        for (tree, mut at) in [(SOURCE, from), (SINK, to)] {
            while let up @ ..TERMINAL = self.nodes[at].parent() {
                let parent = self.step(at, up);
                *self.residual(tree, at, up) += amount;
                let left = self.residual(tree, parent, up ^ 1);
                *left -= amount;
                if *left == 0 {
                    self.nodes[at].attach(tree, ORPHAN);
                    self.orphans.push_front(at as u32);
                }
                at = parent;
            }
            let root = &mut self.nodes[at];
            root.excess -= root.excess.signum() * amount as i8;
            if root.excess == 0 {
                root.attach(tree, ORPHAN);
                self.orphans.push_front(at as u32);
            }
        }
    }

    /// Gives an orphan the parent nearest to the terminal, or else frees it and orphans its children.
    fn adopt(&mut self, at: usize) {
        let (tree, mut best) = (self.nodes[at].tree(), (u32::MAX, ORPHAN));
        let (mut kin, mut feeders) = (0, 0);
        for way in 0..4 {
            let next = self.step(at, way);
            if self.nodes.get(next).is_some_and(|node| node.tree() == tree) {
                kin |= 1 << way;
                if *self.residual(tree, next, way ^ 1) > 0 {
                    feeders |= 1 << way;
                    best = self.distance(next).map_or(best, |distance| best.min((distance, way)));
                }
            }
        }
        if let (distance, way @ ..TERMINAL) = best {
            let node = &mut self.nodes[at];
            node.attach(tree, way);
            (node.stamp, node.depth) = (self.time, (distance + 1).min(u16::MAX.into()) as u16);
            return;
        }
        self.nodes[at].attach(FREE, ORPHAN);
        for way in (0..4).filter(|way| kin >> way & 1 == 1) {
            let next = self.step(at, way);
            if feeders >> way & 1 == 1 {
                self.activate(next);
            }
            if self.nodes[next].parent() == way ^ 1 {
                self.nodes[next].attach(tree, ORPHAN);
                self.orphans.push_back(next as u32);
            }
        }
    }

    /// From the terminal, unless the path ends at an orphan. The path is stamped, so that later walks stop on it.
    #[inline(always)]
    fn distance(&mut self, start: usize) -> Option<u32> {
        let (mut at, mut distance) = (start, 0);
        while self.nodes[at].stamp != self.time {
            match self.nodes[at].parent() {
                ORPHAN => return None,
                TERMINAL => (self.nodes[at].stamp, self.nodes[at].depth) = (self.time, 1),
                up => (at, distance) = (self.step(at, up), distance + 1),
            }
        }
        distance += u32::from(self.nodes[at].depth);
        let (mut at, mut depth) = (start, distance);
        while self.nodes[at].stamp != self.time {
            (self.nodes[at].stamp, self.nodes[at].depth) = (self.time, depth.min(u16::MAX.into()) as u16);
            (at, depth) = (self.step(at, self.nodes[at].parent()), depth - 1);
        }
        Some(distance)
    }
}
