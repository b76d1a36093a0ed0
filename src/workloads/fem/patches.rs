//! The mesh cut into patches of nodes. Each patch works out every element at its nodes, so a step is one pass in which
//! no two patches write the same place. Elements on a cut are worked out twice.

use std::ops::Range;

use super::mesh::{Incidence, Mesh};
use crate::cpu::parallel;

pub struct Patch {
    /// Its own nodes, as places in the new order.
    pub owned: Range<usize>,
    /// The other nodes of its elements, likewise.
    pub halo: Vec<u32>,
    /// Their corners count through the owned nodes and then the halo.
    pub elements: Vec<[u32; 4]>,
    /// Each element's number in the mesh.
    pub numbers: Vec<u32>,
}

/// The mesh's node at each place of the new order, and the patches of at most so many nodes.
pub fn cut(mesh: &Mesh, most_nodes: usize) -> (Vec<u32>, Vec<Patch>) {
    let (mut order, mut ranges) = (Vec::from_iter(0..mesh.nodes.len() as u32), Vec::new());
    bisect(&mesh.nodes, &mut order, 0, mesh.nodes.len().div_ceil(most_nodes), &mut ranges);
    let (incidence, mut places) = (Incidence::new(order.len(), &mesh.elements), vec![0; order.len()]);
    order.iter().zip(0..).for_each(|(&node, place)| places[node as usize] = place);
    let patch = |owned: Range<usize>| {
        let mut numbers = Vec::from_iter(
            order[owned.clone()].iter().flat_map(|&node| incidence.of(node as usize)).map(|corner| corner / 4),
        );
        numbers.sort_unstable();
        numbers.dedup();
        let corners = || numbers.iter().map(|&number| mesh.elements[number as usize].map(|node| places[node as usize]));
        let mut halo = Vec::from_iter(corners().flatten().filter(|&place| !owned.contains(&(place as usize))));
        halo.sort_unstable();
        halo.dedup();
        let local = |place: u32| {
            halo.binary_search(&place).map_or(place.wrapping_sub(owned.start as u32), |at| (owned.len() + at) as u32)
        };
        Patch { elements: corners().map(|corners| corners.map(local)).collect(), owned, halo, numbers }
    };
    let patches = parallel::map(ranges.len(), |at| patch(ranges[at].clone()));
    (order, patches)
}

/// Cuts across the longer side, again and again.
fn bisect(nodes: &[[f32; 2]], order: &mut [u32], first: usize, parts: usize, ranges: &mut Vec<Range<usize>>) {
    if parts == 1 {
        order.sort_unstable();
        return ranges.push(first..first + order.len());
    }
    let extent = |axis: usize| {
        let along = || order.iter().map(|&node| nodes[node as usize][axis]);
        along().fold(f32::MIN, f32::max) - along().fold(f32::MAX, f32::min)
    };
    let (axis, middle) = (usize::from(extent(1) > extent(0)), order.len() * (parts / 2) / parts);
    order.select_nth_unstable_by(middle, |&a, &b| {
        nodes[a as usize][axis].total_cmp(&nodes[b as usize][axis]).then(a.cmp(&b))
    });
    let (low, high) = order.split_at_mut(middle);
    bisect(nodes, low, first, parts / 2, ranges);
    bisect(nodes, high, first + middle, parts - parts / 2, ranges);
}
