use proptest::prelude::*;

use super::super::layout::corner;
use super::*;
use crate::nn::verify::probes::conv;
use crate::nn::{Network, Op};
use crate::random::Stream;
use crate::testing::seeded;

/// As a share of the largest value.
const TOLERANCE: f32 = 1e-5;

fn assert_close(found: &[f32], wanted: &[f32], what: &str) {
    let bound = TOLERANCE * wanted.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
    assert!(bound > 0.0 && found.len() == wanted.len(), "{what}");
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= bound, "{what} {at}: {found} is not {wanted}");
    }
}

/// Compares all three passes with the direct ones, twice in one scratch space. Returns the number of bands.
fn check(level: Level, shape: Shape, filters: usize, kernel: usize, padding: usize) -> usize {
    let network = Network::new(shape, &[conv(filters, kernel, 1, padding)]).unwrap();
    let (stage, lanes) = (&network.stages()[0], level.lanes());
    let Op::Conv(window) = stage.op else { unreachable!() };
    let input = Layout::padded(shape, window, lanes);
    let output = Shape::new(filters, stage.output.height / 2 * 2, stage.output.width / 2 * 2);
    let place = |at: usize| corner(stage, window, at / 2 % output.height, at / 2 / output.height * 2 + at % 2) * lanes;
    let direct = input.correlation(level, stage, window, lanes, (0..output.plane()).map(place).collect());
    let winograd = Winograd::new(level, (stage, window, &input), output, direct.plane()).unwrap();

    let (mut stream, mut floats) = (Stream::new(1, 0), vec![0.0; winograd.floats()]);
    let mut draw = |count: usize| (0..count).map(|_| stream.below(2001) as f32 / 1000.0 - 1.0).collect::<Vec<_>>();
    for _ in 0..2 {
        let [weights, biases, inputs, deltas, outputs, gradient, back] = {
            let (weights, inputs, outputs) = (stage.weights.len(), input.floats(), filters * direct.plane());
            [weights, filters, inputs, outputs, outputs, weights, inputs].map(&mut draw)
        };
        let mut wanted = [outputs, gradient, back];
        let mut found = wanted.clone();

        let [outputs, gradient, back] = &mut wanted;
        direct.forward(&weights, &biases, &inputs, outputs);
        direct.add_weight_gradient(&inputs, &deltas, gradient);
        direct.add_input_gradient(&weights, &deltas, back);

        let ([outputs, gradient, back], mut scratch) = (&mut found, winograd.scratch(&mut floats));
        winograd.take_weights(&weights, &mut scratch);
        for band in winograd.bands() {
            let first = winograd.places(&band).start * lanes;
            winograd.forward(&band, &biases, &inputs, &mut outputs[first..], &mut scratch);
            winograd.backward(&band, &inputs, &deltas[first..], Some(back), &mut scratch);
        }
        winograd.add_gradient(gradient, &mut scratch);

        for ((found, wanted), what) in found.iter().zip(&wanted).zip(["output", "weight", "input"]) {
            assert_close(found, wanted, what);
        }
    }
    winograd.bands().count()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn all_passes_agree_with_the_direct_ones(
        (channels, height, width) in (1..9usize, 6..15usize, 6..19usize),
        (filters, kernel, padding) in (1..15usize, prop::sample::select(&[3, 5][..]), 0..6usize),
    ) {
        for level in Level::testable() {
            check(level, Shape::new(channels, height, width), filters, kernel, padding);
        }
    }
}

#[test]
fn a_large_plane_goes_in_bands_of_which_the_last_is_narrower() {
    for level in Level::testable() {
        for kernel in [3, 5] {
            assert!(check(level, Shape::new(5, 120, 43), 7, kernel, kernel / 2) > 1, "{level:?}");
        }
    }
}
