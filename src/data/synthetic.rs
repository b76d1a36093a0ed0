//! Synthetic images of any shape, for timing a network whose data is not at hand.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::{Images, Shape, Split};

const CLASSES: u32 = 10;

/// As many as MNIST has, unless a limit says otherwise. It may ask for more.
pub fn count(split: Split, limit: Option<usize>) -> usize {
    limit.unwrap_or(if split == Split::Train { 60_000 } else { 10_000 })
}

/// Each class has a random picture, which gives its images a quarter of each pixel. The rest is noise.
pub fn images(shape: Shape, split: Split, limit: Option<usize>) -> Images {
    let mut pictures = vec![0; CLASSES as usize * shape.size()];
    ChaCha8Rng::seed_from_u64(0).fill_bytes(&mut pictures);
    let mut noise = ChaCha8Rng::seed_from_u64(1 + split as u64);
    let mut pixels = vec![0; count(split, limit) * shape.size()];
    let labels = pixels.chunks_mut(shape.size()).map(|image| {
        let label = noise.next_u32() % CLASSES;
        noise.fill_bytes(image);
        for (pixel, picture) in image.iter_mut().zip(&pictures[label as usize * shape.size()..]) {
            *pixel = *pixel - *pixel / 4 + picture / 4;
        }
        label
    });
    let labels = labels.collect();
    Images::new(shape, pixels, labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_set_is_the_start_of_a_larger_and_the_splits_differ() {
        let shape = Shape::new(3, 5, 7);
        let (few, many) = (images(shape, Split::Train, Some(4)), images(shape, Split::Train, Some(100)));
        assert!(many.pixels().starts_with(few.pixels()) && many.labels().starts_with(few.labels()));
        assert_ne!(few.pixels(), images(shape, Split::Test, Some(4)).pixels());
        assert!((0..CLASSES).all(|class| many.labels().contains(&class)));
    }
}
