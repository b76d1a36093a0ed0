//! Sequences of pitch, a value to a frame, laid end to end.

use std::ops::{Index, Range};

/// None of them is empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Contours {
    frames: Vec<f32>,
    /// Where each begins, and where the last ends.
    starts: Vec<usize>,
}

impl Contours {
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        (0..self.count()).map(|index| &self[index])
    }

    pub fn longest(&self) -> usize {
        self.iter().map(<[f32]>::len).max().unwrap_or(0)
    }

    pub fn frames(&self) -> &[f32] {
        &self.frames
    }

    /// Where the frames of some neighbours lie in [`Self::frames`].
    pub fn span(&self, contours: Range<usize>) -> Range<usize> {
        self.starts[contours.start]..self.starts[contours.end]
    }
}

impl Index<usize> for Contours {
    type Output = [f32];

    fn index(&self, index: usize) -> &[f32] {
        &self.frames[self.span(index..index + 1)]
    }
}

impl<C: AsRef<[f32]>> FromIterator<C> for Contours {
    fn from_iter<I: IntoIterator<Item = C>>(contours: I) -> Self {
        let (mut frames, mut starts) = (Vec::new(), vec![0]);
        for contour in contours {
            assert!(!contour.as_ref().is_empty(), "a contour has no frames");
            frames.extend_from_slice(contour.as_ref());
            starts.push(frames.len());
        }
        Self { frames, starts }
    }
}
