//! The CPU's main kernels.

use super::Case;
use crate::cpu::products::{Skip, TransposeScratch, multiply, multiply_transposed};
use crate::cpu::{Buffer, Correlation, Level, Matrix, Selection, Simd, maths, with_simd};
use crate::data::{Split, mnist};
use crate::random::Stream;

/// The kernels on one thread, at the level that `REPRO_SIMD` allows.
pub fn cases() -> Vec<Case> {
    let level = Level::chosen().unwrap_or_else(|error| panic!("{error}"));
    let products = [(1, 784, 300), (64, 784, 300), (256, 1024, 256)].map(|shape| products(level, shape));
    products.into_iter().flatten().chain(convolutions(level)).chain(elementwise(level)).collect()
}

fn products(level: Level, (rows, depth, columns): (usize, usize, usize)) -> [Case; 3] {
    let filled = |rows, columns| {
        let mut matrix = Matrix::zeros(rows, columns);
        (0..rows * columns).for_each(|at| matrix.view_mut().set(at / columns, at % columns, 0.5));
        matrix
    };
    let (shape, operations) = (format!("{rows}x{depth}x{columns}"), 2 * rows * depth * columns);
    let (a, b, mut result) = (filled(rows, depth), filled(depth, columns), filled(rows, columns));
    let plain = move || multiply(level, a.view(), b.view(), None, Skip::Nothing, result.view_mut());
    let (a, b, mut result) = (filled(rows, depth), filled(columns, depth), filled(rows, columns));
    let mut transposes = TransposeScratch::new(depth);
    let transposed = move || multiply_transposed(level, a.view(), b.view(), &mut transposes, result.view_mut());
    let (mut a, b, mut result) = (Matrix::zeros(rows, depth), filled(depth, columns), filled(rows, columns));
    let mut stream = Stream::new(1, 0);
    for at in (0..rows * depth).filter(|_| stream.below(5) == 0) {
        a.view_mut().set(at / depth, at % depth, 0.5);
    }
    let skipping = move || multiply(level, a.view(), b.view(), None, Skip::Entries, result.view_mut());
    [
        Case::clocked(format!("multiply {shape}"), operations, plain),
        Case::clocked(format!("multiply {shape}, skipping four fifths"), operations, skipping),
        Case::clocked(format!("multiply_transposed {shape}"), operations, transposed),
    ]
}

/// LeNet-5's second convolution, on a vector of samples.
fn convolutions(level: Level) -> [Case; 3] {
    type Pass = fn(&Correlation, &mut [f32], &mut [f32], &mut [f32]);
    let passes: [(&str, Pass); 3] = [
        ("forward", |c, weights, inputs, outputs| c.forward(weights, &[0.0; 16], inputs, outputs)),
        ("input gradient", |c, weights, inputs, outputs| c.add_input_gradient(weights, outputs, inputs)),
        ("weight gradient", |c, weights, inputs, outputs| c.add_weight_gradient(inputs, outputs, weights)),
    ];
    passes.map(|(name, pass)| {
        let lanes = level.lanes();
        let taps = (0..150).map(|tap| (tap / 25 * 196 + tap / 5 % 5 * 14 + tap % 5) * lanes).collect();
        let places = (0..100).map(|place| (place / 10 * 14 + place % 10) * lanes).collect();
        let correlation = Correlation::new(level, 16, 6, taps, places);
        let [mut weights, mut inputs, mut outputs] = [16 * 150, 6 * 196 * lanes, 16 * correlation.plane()].map(halves);
        let operations = 2 * correlation.multiply_adds() * lanes;
        Case::clocked(format!("convolution {name}"), operations, move || {
            pass(&correlation, &mut weights, &mut inputs, &mut outputs);
        })
    })
}

fn elementwise(level: Level) -> [Case; 2] {
    #[inline(always)]
    fn tanh<S: Simd>(s: S, from: &[f32], to: &mut [f32]) {
        for (from, to) in from.chunks_exact(S::LANES).zip(to.chunks_exact_mut(S::LANES)) {
            s.store(to, maths::tanh(s, s.load(from)));
        }
    }
    let (from, mut to) = (halves(4096), halves(4096));
    let image = mnist::load(Split::Test, Some(1)).expect("MNIST is built in");
    let mut selection = Selection::new(image.pixels().len());
    [
        Case::clocked("tanh", from.len(), move || with_simd!(level, |s| tanh(s, &from, &mut to))),
        Case::clocked("select_nonzero", selection.width(), move || {
            selection.select_nonzero(level, std::iter::once(image.pixels()));
        }),
    ]
}

fn halves(length: usize) -> Buffer {
    let mut buffer = Buffer::zeros(length);
    buffer.fill(0.5);
    buffer
}
