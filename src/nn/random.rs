//! Start weights, shuffles and dropout's seeds. They come from the seed alone, so every device gets the same.

use serde::{Deserialize, Serialize};

pub use super::dropout::mask_seed;
use super::{Network, Stage};
use crate::random::Stream;

/// How a layer's start weights are drawn. All but `Uniform` start the biases at zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// Uniform in ±1/√fan-in, for biases too, as in PyTorch.
    #[default]
    Uniform,
    /// Uniform in ±√(3/fan-in), as Caffe's `xavier` filler.
    Xavier,
    /// Normal with variance 2/fan-in.
    He,
    /// Normal with the given standard deviation.
    Normal(f64),
}

pub fn start_parameters(network: &Network, seed: u64, init_of: impl Fn(&Stage) -> Init) -> Vec<f32> {
    let mut stream = Stream::new(seed, 0);
    let mut parameters = vec![0.0; network.parameter_count()];
    for stage in network.stages() {
        let (init, fan_in) = (init_of(stage), stage.fan_in() as f64);
        let end = if init == Init::Uniform { stage.biases.end } else { stage.weights.end };
        parameters[stage.weights.start..end].fill_with(|| match init {
            Init::Uniform => stream.symmetric(fan_in.sqrt().recip()),
            Init::Xavier => stream.symmetric((3.0 / fan_in).sqrt()),
            Init::He => stream.normal((2.0 / fan_in).sqrt()),
            Init::Normal(deviation) => stream.normal(deviation),
        } as f32);
    }
    parameters
}

/// The order of `count` samples in an epoch, numbered from 0.
pub fn shuffled(count: usize, seed: u64, epoch: u64) -> Vec<u32> {
    let mut stream = Stream::new(seed, epoch + 1);
    let mut order: Vec<u32> = (0..count as u32).collect();
    for last in (1..count).rev() {
        order.swap(last, stream.below(last + 1));
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::nn::Layer;

    #[test]
    fn each_init_has_its_variance() {
        let network = Network::new(Shape::flat(400), &[Layer::Dense { units: 100 }]).unwrap();
        for (init, expected) in
            [(Init::Uniform, 1.0 / 1200.0), (Init::Xavier, 1.0 / 400.0), (Init::He, 0.005), (Init::Normal(0.1), 0.01)]
        {
            let parameters = start_parameters(&network, 7, |_| init);
            let (weights, biases) = parameters.split_at(40_000);
            let variance = weights.iter().map(|&w| f64::from(w * w)).sum::<f64>() / 40_000.0;
            assert!((variance / expected - 1.0).abs() < 0.03, "{init:?}: {variance}");
            assert_eq!(biases.iter().all(|&b| b == 0.0), init != Init::Uniform);
        }
    }

    #[test]
    fn a_shuffle_is_a_permutation_of_its_seed_and_epoch() {
        let mut order = shuffled(100, 1, 0);
        assert_eq!(order, shuffled(100, 1, 0));
        assert_ne!(order, shuffled(100, 1, 1));
        assert_ne!(order, shuffled(100, 2, 0));
        order.sort_unstable();
        assert!(order.into_iter().eq(0..100));
    }
}
