//! What must hold to the bit. The engine's own tests compare all passes with float64.

use proptest::prelude::*;

use super::super::layout::POINT;
use super::*;
use crate::data::Shape;
use crate::nn::Network;
use crate::nn::verify::probes::conv;
use crate::random::Stream;
use crate::testing::seeded;

const FILTERS: usize = 3;

/// The biases, and each filter's outputs for an image whose pixels depend on their channel, row and column.
fn convolve(level: Level, shape: Shape, pixel: impl Fn(usize, usize, usize) -> f32) -> (Vec<f32>, Vec<Vec<f32>>) {
    let network = Network::new(shape, &[conv(FILTERS, KERNEL, 1, 0)]).unwrap();
    let (stages, mut stream) = (network.stages(), Stream::new(1, 0));
    let [input, output] = [shape, stages[0].output].map(|shape| Layout::padded(shape, POINT, 1));
    let parameters: Vec<f32> = (0..network.parameter_count()).map(|_| stream.normal(1.0) as f32).collect();
    let (mut inputs, mut outputs) = (vec![0.0; input.floats()], vec![0.0; output.floats()]);
    for (channel, plane) in inputs.chunks_exact_mut(input.plane).take(shape.channels).enumerate() {
        (0..shape.plane()).for_each(|at| plane[at] = pixel(channel, at / shape.width, at % shape.width));
    }
    let nested = Nested::new(level, 1, stages, &input, &output);
    nested.forward(&mut nested.scratch(false), &parameters, &inputs, &mut outputs);
    let planes = outputs.chunks_exact(output.plane).take(FILTERS).map(|plane| plane[..output.cells.len()].to_vec());
    (parameters[stages[0].biases.clone()].to_vec(), planes.collect())
}

fn noise(channel: usize, row: usize, column: usize) -> f32 {
    Stream::new((channel << 16 | row << 8 | column) as u64, 0).normal(1.0) as f32
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_blank_patch_amid_noise_gives_just_the_bias(channels in 1..35usize, top in 0..5usize, left in 0..6usize) {
        let is_blank = |row, column| (top..top + KERNEL).contains(&row) && (left..left + KERNEL).contains(&column);
        let pixel = |channel, row, column| if is_blank(row, column) { 0.0 } else { noise(channel, row, column) };
        for level in Level::testable() {
            let (biases, outputs) = convolve(level, Shape::new(channels, 7, 8), pixel);
            for (bias, outputs) in biases.iter().zip(outputs) {
                prop_assert_eq!(outputs[top * 6 + left], *bias);
                prop_assert_eq!(outputs.iter().filter(|&output| output == bias).count(), 1);
            }
        }
    }

    #[test]
    fn stripes_tie_along_their_length_and_not_across(channels in 1..35usize, are_level: bool) {
        let stripe = |row: usize, column: usize| if are_level { row } else { column };
        for level in Level::testable() {
            let pixel = |channel, row, column| noise(channel, stripe(row, column), 0);
            for outputs in convolve(level, Shape::new(channels, 7, 7), pixel).1 {
                for (a, b) in (0..25 * 25).map(|pair| (pair / 25, pair % 25)) {
                    prop_assert_eq!(outputs[a] == outputs[b], stripe(a / 5, a % 5) == stripe(b / 5, b % 5));
                }
            }
        }
    }
}
