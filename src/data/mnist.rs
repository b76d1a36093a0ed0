//! MNIST, built into the binary. `data/README.md` gives its credit and terms.

use std::path::Path;

use super::idx::{Rest, Source, read_pair};
use super::{Images, Split};
use crate::error::Result;

static TRAIN_IMAGES: &[u8] = include_bytes!("../../data/mnist/train-images-idx3-ubyte.gz");
static TRAIN_LABELS: &[u8] = include_bytes!("../../data/mnist/train-labels-idx1-ubyte.gz");
static TEST_IMAGES: &[u8] = include_bytes!("../../data/mnist/t10k-images-idx3-ubyte.gz");
static TEST_LABELS: &[u8] = include_bytes!("../../data/mnist/t10k-labels-idx1-ubyte.gz");

/// Unpacks one split, keeping at most the first `limit` samples.
pub fn load(split: Split, limit: Option<usize>) -> Result<Images> {
    let (images, labels) = match split {
        Split::Train => (TRAIN_IMAGES, TRAIN_LABELS),
        Split::Test => (TEST_IMAGES, TEST_LABELS),
    };
    let source = |content| Source { name: Path::new("built-in MNIST"), content };
    read_pair(source(images), source(labels), limit, Rest::Trusted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;

    #[test]
    fn both_splits_are_whole() {
        let (train, test) = (load(Split::Train, None).unwrap(), load(Split::Test, None).unwrap());
        assert_eq!((train.count(), test.count()), (60_000, 10_000));
        assert_eq!(train.shape(), Shape::new(1, 28, 28));
        assert_eq!(train.labels()[..5], [5, 0, 4, 1, 9]);
        assert_eq!(test.labels()[..5], [7, 2, 1, 0, 4]);
    }
}
