//! Synthetic faces: ovals with hair, eyes, a nose and a mouth, which vary from person to person and picture to picture.

use crate::data::Shape;
use crate::random::Stream;

/// Each part's centre, its half-axes and its grey, on a face that spans −1 to 1. Later parts cover earlier ones.
const PARTS: [[f64; 5]; 6] = [
    [0.0, -0.25, 0.85, 0.7, 70.0],
    [0.0, 0.12, 0.72, 0.8, 170.0],
    [-0.32, -0.1, 0.15, 0.06, 70.0],
    [0.32, -0.1, 0.15, 0.06, 70.0],
    [0.0, 0.2, 0.11, 0.16, 140.0],
    [0.0, 0.55, 0.26, 0.06, 100.0],
];
const BACKGROUND: f64 = 40.0;

pub fn draw(person: u64, picture: u64, shape: Shape, face: &mut [u8]) {
    let (mut own, mut chance) = (Stream::new(0, person), Stream::new(1, picture));
    let [left, top, light] = [0.07, 0.05, 0.15].map(|most| chance.symmetric(most));
    let parts = PARTS.map(|[x, y, width, height, grey]| {
        let mut vary = |most: f64| own.symmetric(most) + chance.symmetric(most / 4.0);
        let (x, y) = (x + left + vary(0.05), y + top + vary(0.07));
        [x, y, width * (1.0 + vary(0.15)), height * (1.0 + vary(0.15)), grey + vary(35.0)]
    });
    chance.fill(face);
    let place = |at: usize, side: usize| (2 * at + 1) as f64 / side as f64 - 1.0;
    for (at, pixel) in face.iter_mut().enumerate() {
        let (u, v) = (place(at % shape.width, shape.width), place(at / shape.width % shape.height, shape.height));
        let shade = parts.iter().fold(BACKGROUND, |under, [x, y, width, height, grey]| {
            let cover = 4.0 * (1.0 - ((u - x) / width).powi(2) - ((v - y) / height).powi(2));
            under + (grey - under) * cover.clamp(0.0, 1.0)
        });
        *pixel = (shade * (1.0 + light * u) + f64::from(*pixel % 16)) as u8;
    }
}
