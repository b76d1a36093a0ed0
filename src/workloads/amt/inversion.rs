//! Gauss-Newton iterations on the logarithm of resistivity, which both CPU engines share.

use super::Parameters;
use super::forward::Model;
use super::mesh::Sizes;
use crate::cpu::ThreadPool;
use crate::workloads::simple::{Array, Laps};

/// The pull of each cell towards the start, beside 1 towards each neighbour.
const SMALLNESS: f64 = 0.01;
/// A step that would change any cell's logarithm by more is scaled down.
pub const LONGEST_STEP: f64 = 2.0;

/// The modules, in their order. `J` is the sensitivities, with each datum's row divided by its error.
pub trait Solver {
    fn forward(&mut self, pool: &ThreadPool, model: Model, responses: &mut [f64]);

    /// Finds `J` at the model of the last `forward`.
    fn sensitivities(&mut self, pool: &ThreadPool, model: Model, weights: &[f64]);

    /// Gives the `x` that minimises `|J (x - departure) - residuals|² + weight · xᵀ R x`.
    fn solve(&mut self, pool: &ThreadPool, departure: &[f64], residuals: &[f64], weight: f64) -> Vec<f64>;
}

/// `R` as a band of this pitch: the squared differences between neighbouring cells.
pub fn roughness(sizes: Sizes, pitch: usize) -> Vec<f64> {
    let mut band = vec![0.0; sizes.cells() * pitch];
    for cell in 0..sizes.cells() {
        band[cell * pitch] += SMALLNESS;
        let neighbours = [(1, (cell + 1) % sizes.layers > 0), (sizes.layers, cell + sizes.layers < sizes.cells())];
        for (distance, _) in neighbours.into_iter().filter(|&(_, exists)| exists) {
            band[cell * pitch] += 1.0;
            band[(cell + distance) * pitch] += 1.0;
            band[cell * pitch + distance] -= 1.0;
        }
    }
    band
}

pub struct Inversion {
    pub sizes: Sizes,
    pub parameters: Parameters,
}

impl Inversion {
    pub fn run(
        &self,
        solver: &mut dyn Solver,
        pool: &ThreadPool,
        inputs: &[Array],
        outputs: &mut [Array],
        laps: &mut Laps,
    ) {
        let ([observed, weights, start], iterations) =
            ([3, 4, 5].map(|at| inputs[at].values::<f64>()), self.parameters.iterations);
        let (mut logarithms, counted) = (start.to_vec(), weights.iter().filter(|&&weight| weight > 0.0).count());
        for iteration in 0..=iterations {
            let (model, responses) = (Model::new(self.sizes, inputs, &logarithms), outputs[1].values_mut());
            solver.forward(pool, model, responses);
            let residuals = Vec::from_iter((0..weights.len()).map(|at| weights[at] * (observed[at] - responses[at])));
            let squared = residuals.iter().map(|residual| residual * residual).sum::<f64>() / counted as f64;
            outputs[2].values_mut()[iteration] = squared.sqrt();
            laps.mark();
            if iteration == iterations {
                break;
            }
            solver.sensitivities(pool, model, weights);
            laps.mark();
            let departure = Vec::from_iter(logarithms.iter().zip(start).map(|(now, start)| now - start));
            let next = solver.solve(pool, &departure, &residuals, self.parameters.smoothing * squared.max(1.0));
            let step = || next.iter().zip(&departure).map(|(next, now)| next - now);
            let scale = LONGEST_STEP / step().fold(LONGEST_STEP, |longest, change| change.abs().max(longest));
            logarithms.iter_mut().zip(step()).for_each(|(logarithm, change)| *logarithm += scale * change);
            laps.mark();
        }
        outputs[0].values_mut().iter_mut().zip(logarithms).for_each(|(to, logarithm)| *to = logarithm.exp());
    }
}
