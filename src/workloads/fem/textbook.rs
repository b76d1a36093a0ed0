//! A loop over elements and then one over nodes, in each step. In float64 it is the reference.

use num_traits::Float;

use super::mesh::{CORNERS, Incidence};
use super::{Constants, Fem, pairs};
use crate::cpu::ThreadPool;
use crate::workloads::simple::Array;

pub struct Solver<T> {
    constants: Constants,
    steps: usize,
    incidence: Incidence,
    /// Each node's displacement and velocity.
    states: Vec<[[T; 2]; 2]>,
    forces: Vec<[[T; 2]; 4]>,
}

impl<T: Float + From<f32> + Send + Sync> Solver<T> {
    pub fn new(&Fem { ref mesh, constants, steps, .. }: &Fem) -> Self {
        let (incidence, forces) =
            (Incidence::new(mesh.nodes.len(), &mesh.elements), vec![[[T::zero(); 2]; 4]; mesh.elements.len()]);
        Self { constants, steps, incidence, states: Vec::new(), forces }
    }

    pub fn run(&mut self, pool: &ThreadPool, inputs: &[Array], displacement: &mut [f32]) {
        let (Self { constants, steps, incidence, states, forces }, of) = (self, <T as From<f32>>::from);
        let (nodes, elements, inverse_masses) =
            (pairs(&inputs[0]), inputs[1].values::<u32>(), inputs[2].values::<f32>());
        states.clear();
        states.extend(pairs(&inputs[3]).iter().map(|velocity| [[T::zero(); 2], velocity.map(of)]));
        for step in 0..*steps {
            pool.for_rows(forces, 1, 400, |element, forces| {
                let (mut places, mut moved) = ([[T::zero(); 2]; 4], [[T::zero(); 2]; 4]);
                for corner in 0..4 {
                    let node = elements[4 * element + corner] as usize;
                    (places[corner], moved[corner]) = ([of(nodes[node][0]), of(nodes[node][1])], states[node][0]);
                }
                forces[0] = element_forces(*constants, places, moved);
            });
            pool.for_rows(states, 1, 20, |node, state| {
                let [displacement, velocity] = &mut state[0];
                for axis in (0..2).filter(|_| inverse_masses[node] > 0.0) {
                    let corners =
                        incidence.of(node).iter().map(|&corner| forces[corner as usize / 4][corner as usize % 4][axis]);
                    let force = corners.fold(T::zero(), T::add);
                    let pull = force * of(inverse_masses[node]) + of([0.0, constants.gravity][axis]);
                    let speed = velocity[axis] - of(constants.kick(step)) * pull;
                    velocity[axis] = if speed.abs() < of(constants.least_speed) { T::zero() } else { speed };
                    displacement[axis] = displacement[axis] + of(constants.time_step) * velocity[axis];
                }
            });
        }
        let values = states.iter().flat_map(|state| state[0]);
        displacement.iter_mut().zip(values).for_each(|(to, from)| *to = from.to_f32().unwrap_or(f32::NAN));
    }
}

#[allow(clippy::needless_range_loop)]
fn element_forces<T: Float + From<f32>>(constants: Constants, places: [[T; 2]; 4], moved: [[T; 2]; 4]) -> [[T; 2]; 4] {
    let (of, zero) = (<T as From<f32>>::from, T::zero());
    let (lambda, mu, gauss, mut forces) =
        (of(constants.lambda), of(constants.mu), of(3.0).sqrt().recip(), [[zero; 2]; 4]);
    // Differences from the first corner lose fewer digits.
    let gradient = |values: [[T; 2]; 4], slopes: [[T; 2]; 4]| {
        let mut sums = [[zero; 2]; 2];
        for corner in 1..4 {
            for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                sums[i][j] = sums[i][j] + (values[corner][i] - values[0][i]) * slopes[corner][j];
            }
        }
        sums
    };
    for point in CORNERS {
        let (xi, eta, mut slopes) = (of(point[0]) * gauss, of(point[1]) * gauss, [[zero; 2]; 4]);
        for (slope, [a, b]) in slopes.iter_mut().zip(CORNERS) {
            *slope = [of(a / 4.0) * (T::one() + of(b) * eta), of(b / 4.0) * (T::one() + of(a) * xi)];
        }
        let [[a, b], [c, d]] = gradient(places, slopes);
        let area = a * d - b * c;
        let inverse = area.recip();
        for [p, q] in &mut slopes {
            (*p, *q) = ((d * *p - c * *q) * inverse, (a * *q - b * *p) * inverse);
        }
        let h = gradient(moved, slopes);
        let strain = |i: usize, j: usize| (h[i][j] + h[j][i] + h[0][i] * h[0][j] + h[1][i] * h[1][j]) * of(0.5);
        let (pressure, shear) = (lambda * (strain(0, 0) + strain(1, 1)), (mu + mu) * strain(0, 1));
        let stress = [[pressure + (mu + mu) * strain(0, 0), shear], [shear, pressure + (mu + mu) * strain(1, 1)]];
        for i in 0..2 {
            let nominal = |j: usize| area * (stress[i][j] + h[i][0] * stress[0][j] + h[i][1] * stress[1][j]);
            for (force, slope) in forces.iter_mut().zip(slopes) {
                force[i] = force[i] + nominal(0) * slope[0] + nominal(1) * slope[1];
            }
        }
    }
    forces
}
