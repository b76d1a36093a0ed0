//! The tuned CPU engine: a patch to a task, with an element to a lane.

use std::ops::Range;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::{Constants, Fem, pairs, patches};
use crate::cpu::{dispatch, lanes};
use crate::workloads::simple::CpuEngine;

/// The elements that are gathered at once.
const GROUP: usize = 16;
const PATCH_NODES: Range<usize> = 256..2048;

type Pair = [f32; 2];

/// A last group is filled with copies of an element, whose corners are a spare node.
#[derive(Clone, Copy)]
struct Group {
    corners: [[u16; GROUP]; 4],
    /// The components of [`super::mesh::Mesh::axes`].
    axes: [[f32; GROUP]; 6],
}

struct Patch {
    owned: Range<usize>,
    halo: Vec<u32>,
    groups: Vec<Group>,
    velocities: Vec<Pair>,
    inverse_masses: Vec<Pair>,
}

pub fn engine(level: Level, &Fem { ref mesh, constants, steps, .. }: &Fem) -> CpuEngine<'static> {
    let (order, cut) = patches::cut(mesh, (mesh.nodes.len() / 32).clamp(PATCH_NODES.start, PATCH_NODES.end));
    let mut patches = Vec::from_iter(cut.into_iter().map(|patches::Patch { owned, halo, elements, numbers }| {
        let mut groups =
            vec![
                Group { corners: [[(owned.len() + halo.len()) as u16; GROUP]; 4], axes: [[0.0; GROUP]; 6] };
                elements.len().div_ceil(GROUP)
            ];
        for at in 0..groups.len() * GROUP {
            let (group, axes) =
                (&mut groups[at / GROUP], mesh.axes(mesh.elements[numbers[at.min(numbers.len() - 1)] as usize]));
            group.axes.iter_mut().zip(axes.as_flattened()).for_each(|(to, &from)| to[at % GROUP] = from as f32);
            group
                .corners
                .iter_mut()
                .zip(elements.get(at).into_iter().flatten())
                .for_each(|(to, &from)| to[at % GROUP] = from as u16);
        }
        Patch { owned, halo, groups, velocities: Vec::new(), inverse_masses: Vec::new() }
    }));
    let mut copies = [(); 2].map(|()| vec![[0.0; 2]; order.len()]);
    CpuEngine::new(format!("patches, {}", lanes::name(level)), move |pool, inputs, outputs| {
        pool.for_rows(&mut patches, 1, usize::MAX, |_, patch| {
            let Patch { owned, velocities, inverse_masses, .. } = &mut patch[0];
            let nodes = order[owned.clone()].iter().map(|&node| node as usize);
            let (speeds, masses) = (pairs(&inputs[3]), inputs[2].values::<f32>());
            (*velocities, *inverse_masses) = nodes.map(|node| (speeds[node], [masses[node]; 2])).unzip();
        });
        let [mut before, mut after] = copies.each_mut().map(|copy| &mut copy[..]);
        before.fill([0.0; 2]);
        let run = patches.len().div_ceil(4 * pool.threads());
        for step in 0..steps {
            let mut rest = &mut *after;
            let mut tasks = Vec::from_iter(
                patches.iter_mut().map_while(|patch| rest.split_off_mut(..patch.owned.len()).zip(Some(patch))),
            );
            pool.for_rows(&mut tasks, run, usize::MAX, |_, tasks| {
                let mut scratch = [Vec::new(), Vec::new()];
                for (after, patch) in tasks {
                    dispatch!(level, simd => advance(simd, (constants, step), patch, before, after, &mut scratch));
                }
            });
            (before, after) = (after, before);
        }
        let displacement = outputs[0].values_mut::<f32>().as_chunks_mut().0;
        order.iter().zip(&*before).for_each(|(&node, &moved)| displacement[node as usize] = moved);
        Ok(())
    })
}

#[inline(always)]
fn advance<S: Simd>(
    simd: S,
    (constants, step): (Constants, usize),
    patch: &mut Patch,
    before: &[Pair],
    after: &mut [Pair],
    scratch: &mut [Vec<Pair>; 2],
) {
    let ([moved, forces], lanes) = (scratch, S::f32s::LEN);
    moved.clear();
    moved.extend(&before[patch.owned.clone()]);
    moved.extend(patch.halo.iter().map(|&place| before[place as usize]).chain([[0.0; 2]]));
    forces.clear();
    forces.resize(moved.len(), [0.0; 2]);
    // A group's corners are gathered a turn early, so that its vector loads do not wait for those stores.
    let (mut gathered, mut found) = ([[[[0f32; 2]; GROUP]; 4]; 2], [[[0f32; 2]; GROUP]; 4]);
    for turn in 0..=patch.groups.len() {
        if let Some(next) = patch.groups.get(turn) {
            for (to, &corner) in gathered[turn % 2].as_flattened_mut().iter_mut().zip(next.corners.as_flattened()) {
                *to = moved[usize::from(corner)];
            }
        }
        let Some(group) = patch.groups.get(turn.wrapping_sub(1)) else { continue };
        for first in (0..GROUP).step_by(lanes) {
            let (mut corners, mut axes) = ([[S::f32s::splat(simd, 0.0); 2]; 4], [[S::f32s::splat(simd, 0.0); 2]; 3]);
            for (corner, pairs) in corners.iter_mut().zip(&gathered[(turn + 1) % 2]) {
                let (low, high) = pairs[first..first + lanes].as_flattened().split_at(lanes);
                *corner = S::f32s::from_slice(simd, low).deinterleave(S::f32s::from_slice(simd, high)).into();
            }
            for (axis, values) in axes.as_flattened_mut().iter_mut().zip(&group.axes) {
                *axis = S::f32s::from_slice(simd, &values[first..first + lanes]);
            }
            for ([x, y], pairs) in element_forces::<S>(simd, constants, axes, corners).into_iter().zip(&mut found) {
                let ((low, high), to) = (x.interleave(y), pairs[first..first + lanes].as_flattened_mut());
                low.store_slice(&mut to[..lanes]);
                high.store_slice(&mut to[lanes..]);
            }
        }
        for (force, &corner) in found.as_flattened().iter().zip(group.corners.as_flattened()) {
            let sum = &mut forces[usize::from(corner)];
            *sum = [sum[0] + force[0], sum[1] + force[1]];
        }
    }
    let (Constants { gravity, time_step, least_speed, .. }, kick) = (constants, constants.kick(step));
    let states = after.iter_mut().zip(&mut patch.velocities).zip(&*moved);
    for (((after, velocity), moved), (force, inverse_mass)) in states.zip(forces.iter().zip(&patch.inverse_masses)) {
        for axis in 0..2 {
            let speed = velocity[axis] - kick * (force[axis] * inverse_mass[axis] + [0.0, gravity][axis]);
            velocity[axis] = if (speed.abs() < least_speed) | (inverse_mass[axis] == 0.0) { 0.0 } else { speed };
            after[axis] = moved[axis] + time_step * velocity[axis];
        }
    }
}

/// Works with the element's three modes, which have fewer terms than its four corners.
#[inline(always)]
fn element_forces<S: Simd>(
    simd: S,
    constants: Constants,
    [a, b, c]: [[S::f32s; 2]; 3],
    u: [[S::f32s; 2]; 4],
) -> [[S::f32s; 2]; 4] {
    const GAUSS: f32 = 0.577_350_26;
    let zero = S::f32s::splat(simd, 0.0);
    let (mut modes, mut sums) = ([[zero; 3]; 2], [[zero; 3]; 2]);
    for i in 0..2 {
        let (bottom, top) = (u[1][i] - u[0][i], u[2][i] - u[3][i]);
        modes[i] = [(top + bottom) * 0.25, ((u[3][i] - u[0][i]) + (u[2][i] - u[1][i])) * 0.25, (top - bottom) * 0.25];
    }
    for [xi, eta] in [[-GAUSS, -GAUSS], [GAUSS, -GAUSS], [GAUSS, GAUSS], [-GAUSS, GAUSS]] {
        let (p, q) =
            ([c[0].mul_add(eta, a[0]), c[1].mul_add(eta, a[1])], [c[0].mul_add(xi, b[0]), c[1].mul_add(xi, b[1])]);
        let (inverse, mut h) = (p[0].mul_sub(q[1], p[1] * q[0]).recip(), [[zero; 2]; 2]);
        for i in 0..2 {
            let (along, across) = (modes[i][2].mul_add(eta, modes[i][0]), modes[i][2].mul_add(xi, modes[i][1]));
            h[i] = [along.mul_sub(q[1], across * p[1]) * inverse, across.mul_sub(p[0], along * q[0]) * inverse];
        }
        // Twice the strains.
        let xx = h[1][0].mul_add(h[1][0], h[0][0].mul_add(h[0][0], h[0][0] + h[0][0]));
        let yy = h[0][1].mul_add(h[0][1], h[1][1].mul_add(h[1][1], h[1][1] + h[1][1]));
        let shear = h[1][0].mul_add(h[1][1], h[0][0].mul_add(h[0][1], h[0][1] + h[1][0])) * constants.mu;
        let pressure = (xx + yy) * (constants.lambda / 2.0);
        let stress = [[xx.mul_add(constants.mu, pressure), shear], [shear, yy.mul_add(constants.mu, pressure)]];
        for i in 0..2 {
            let x = h[i][1].mul_add(stress[1][0], h[i][0].mul_add(stress[0][0], stress[i][0]));
            let y = h[i][1].mul_add(stress[1][1], h[i][0].mul_add(stress[0][1], stress[i][1]));
            let (along, across) = (x.mul_sub(q[1], y * q[0]), y.mul_sub(p[0], x * p[1]));
            sums[i] = [sums[i][0] + along, sums[i][1] + across, across.mul_add(xi, along.mul_add(eta, sums[i][2]))];
        }
    }
    let mut forces = [[zero; 2]; 4];
    for (i, [along, across, twist]) in sums.into_iter().enumerate() {
        let (sum, difference, twist) = ((along + across) * 0.25, (along - across) * 0.25, twist * 0.25);
        [forces[0][i], forces[1][i], forces[2][i], forces[3][i]] =
            [twist - sum, difference - twist, twist + sum, zero - difference - twist];
    }
    forces
}
