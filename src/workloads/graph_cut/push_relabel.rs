//! The textbook CPU engine: push-relabel in sweeps over all pixels, as the GPU does it.

use std::collections::VecDeque;

use super::grid::{self, Grid};
use crate::cpu::ThreadPool;

/// Between two searches that set every height to its true value.
pub const SWEEPS: usize = 16;
const UNREACHABLE: u32 = 1 << 30;

#[derive(Clone, Copy, Default)]
struct Node {
    /// If negative, the sink can still take so much.
    excess: i32,
    height: u32,
    residual: [u16; 4],
}

pub fn solve(pool: &ThreadPool, grid: &Grid, image: &[u8], mask: &mut [u8]) -> i64 {
    let node = |x, y| Node {
        excess: grid::excess(image[y * grid.width + x]).into(),
        height: 0,
        residual: grid.edges(image, x, y),
    };
    let (mut nodes, mut sent) = (vec![Node::default(); image.len()], vec![[0; 4]; image.len()]);
    fill(pool, grid, &mut nodes, node);
    let unfilled = |nodes: &[Node]| nodes.iter().map(|node| i64::from(-node.excess).max(0)).sum::<i64>();
    let (room, mut next) = (unfilled(&nodes), nodes.clone());
    while relabel_globally(grid, &mut nodes) {
        for _ in 0..SWEEPS {
            fill(pool, grid, &mut sent, |x, y| push(grid, &nodes, x, y));
            fill(pool, grid, &mut next, |x, y| receive_and_relabel(grid, &nodes, &sent, x, y));
            std::mem::swap(&mut nodes, &mut next);
        }
    }
    mask.iter_mut().zip(&nodes).for_each(|(side, node)| *side = (node.height < UNREACHABLE).into());
    image.iter().copied().map(grid::through).sum::<i64>() + room - unfilled(&nodes)
}

fn fill<T: Send>(pool: &ThreadPool, grid: &Grid, values: &mut [T], value: impl Fn(usize, usize) -> T + Sync) {
    pool.for_rows(values, grid.width, 8 * grid.width, |y, row| {
        row.iter_mut().enumerate().for_each(|(x, place)| *place = value(x, y));
    });
}

fn push(grid: &Grid, nodes: &[Node], x: usize, y: usize) -> [u16; 4] {
    let (Node { mut excess, height, residual }, mut sent) = (nodes[y * grid.width + x], [0; 4]);
    if excess > 0 && height < UNREACHABLE {
        for (way, next) in grid.neighbours(x, y).into_iter().enumerate() {
            if next.is_some_and(|next| nodes[next].height < height) {
                sent[way] = excess.min(residual[way].into()) as u16;
                excess -= i32::from(sent[way]);
            }
        }
    }
    sent
}

fn receive_and_relabel(grid: &Grid, nodes: &[Node], sent: &[[u16; 4]], x: usize, y: usize) -> Node {
    let at = y * grid.width + x;
    let (mut node, mut lowest) = (nodes[at], UNREACHABLE);
    if node.height == UNREACHABLE {
        return node;
    }
    for (way, next) in grid.neighbours(x, y).into_iter().enumerate() {
        let Some(next) = next else { continue };
        node.excess += i32::from(sent[next][way ^ 1]) - i32::from(sent[at][way]);
        node.residual[way] = node.residual[way] - sent[at][way] + sent[next][way ^ 1];
        if node.residual[way] > 0 {
            lowest = lowest.min(nodes[next].height + 1);
        }
    }
    Node { height: if node.excess < 0 { 0 } else { lowest }, ..node }
}

/// A breadth-first search from the sink. Says whether any excess can still reach it.
fn relabel_globally(grid: &Grid, nodes: &mut [Node]) -> bool {
    nodes.iter_mut().for_each(|node| node.height = if node.excess < 0 { 0 } else { UNREACHABLE });
    let mut queue = VecDeque::from_iter((0..nodes.len()).filter(|&at| nodes[at].excess < 0));
    while let Some(at) = queue.pop_front() {
        for (way, next) in grid.neighbours(at % grid.width, at / grid.width).into_iter().enumerate() {
            if let Some(next) =
                next.filter(|&next| nodes[next].height == UNREACHABLE && nodes[next].residual[way ^ 1] > 0)
            {
                nodes[next].height = nodes[at].height + 1;
                queue.push_back(next);
            }
        }
    }
    nodes.iter().any(|node| node.excess > 0 && node.height < UNREACHABLE)
}
