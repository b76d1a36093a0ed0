//! Contours on the card, and a database cut into pieces that fit there.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::cuda::{Address, Buffer, Gpu, Pinned, Struct};
use crate::error::{Error, Result};
use crate::workloads::humming::search::{Contours, Search};

/// With these a piece's frames, and a launch's threads and blocks, can be counted in 32 bits.
const MOST_MELODIES: usize = 1 << 20;
const MOST_BYTES: usize = 1 << 33;

/// Device memory that grows to what is asked of it.
pub struct GrowableBuffer<T> {
    gpu: Gpu,
    buffer: Buffer<T>,
    len: usize,
}

impl<T: Pod> GrowableBuffer<T> {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { gpu: gpu.clone(), buffer: Buffer::zeroed(gpu, 0)?, len: 0 })
    }

    /// Growing loses the content.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if len > self.len {
            // The old memory goes first, since both may not fit.
            *self = Self::new(&self.gpu)?;
            (self.buffer, self.len) = (Buffer::zeroed(&self.gpu, len)?, len);
        }
        Ok(())
    }

    pub fn address(&self) -> Address<'_> {
        self.buffer.address()
    }

    pub fn read(&self, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        if len > 0 {
            self.buffer.download(&mut values)?;
        }
        Ok(values)
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }
}

pub struct DeviceContours {
    frames: GrowableBuffer<f32>,
    starts: GrowableBuffer<u32>,
}

impl DeviceContours {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { frames: GrowableBuffer::new(gpu)?, starts: GrowableBuffer::new(gpu)? })
    }

    pub fn reserve(&mut self, contours: usize, frames: usize) -> Result<()> {
        self.frames.reserve(frames)?;
        self.starts.reserve(contours + 1)
    }

    /// Uploads `part` from `frames`, which are those of `contours` or a copy, and returns the kernels' `Contours`.
    pub fn upload(&self, contours: &Contours, part: Range<usize>, frames: &[f32]) -> Result<Struct> {
        let starts: Vec<u32> = (part.start..=part.end).map(|end| contours.span(part.start..end).len() as u32).collect();
        self.frames.buffer.upload_then(&frames[contours.span(part)], || self.starts.buffer.upload(&starts))?;
        Ok(self.argument())
    }

    fn argument(&self) -> Struct {
        Struct::of([self.frames.address(), self.starts.address()])
    }

    pub fn bytes(&self) -> usize {
        self.frames.bytes() + self.starts.bytes()
    }
}

pub struct Pieces {
    melodies: Arc<Contours>,
    ranges: Vec<Range<usize>>,
    /// The frames again, if they cross the bus in every search. A single piece stays on the card.
    pinned: Option<Pinned<f32>>,
    on_card: DeviceContours,
}

impl Pieces {
    /// `bytes` must also hold the distances of `batch` queries to a piece.
    pub fn new(gpu: &Gpu, search: &Search, batch: usize, bytes: usize) -> Result<Self> {
        let melodies = search.melodies.clone();
        let ranges = cut(&melodies, batch, bytes)?;
        let pinned = (ranges.len() > 1).then(|| Pinned::from_slice(gpu, melodies.frames())).transpose()?;
        let mut pieces = Self { melodies, ranges, pinned, on_card: DeviceContours::new(gpu)? };
        let frames = pieces.ranges.iter().map(|range| pieces.melodies.span(range.clone()).len()).max().unwrap_or(0);
        pieces.on_card.reserve(pieces.most_melodies(), frames)?;
        if let [whole] = &pieces.ranges[..] {
            pieces.on_card.upload(&pieces.melodies, whole.clone(), pieces.melodies.frames())?;
        }
        Ok(pieces)
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub fn most_melodies(&self) -> usize {
        self.ranges.iter().map(Range::len).max().unwrap_or(0)
    }

    pub fn upload(&self, piece: &Range<usize>) -> Result<Struct> {
        match &self.pinned {
            Some(frames) => self.on_card.upload(&self.melodies, piece.clone(), frames),
            None => Ok(self.on_card.argument()),
        }
    }

    pub fn bytes(&self) -> usize {
        self.on_card.bytes()
    }
}

/// The buffers serve all the pieces, so the most frames and the most melodies of any must fit together.
pub fn cut(melodies: &Contours, batch: usize, bytes: usize) -> Result<Vec<Range<usize>>> {
    let (count, frames, longest) = (melodies.count(), melodies.frames().len(), melodies.longest());
    // A melody has a start and its distances, and one more start ends a piece.
    let (values, each) = ((bytes.min(MOST_BYTES) / size_of::<f32>()).saturating_sub(1), 1 + batch);
    if longest + each > values {
        return Err(too_little("the longest melody", bytes));
    }
    let in_proportion = (values as u128 * count as u128 / (frames + each * count) as u128) as usize;
    let most_melodies = in_proportion.clamp(1, (values - longest) / each).min(count).min(MOST_MELODIES);
    let most_frames = values - most_melodies * each;
    let mut pieces: Vec<Range<usize>> = Vec::new();
    for melody in 0..count {
        match pieces.last_mut() {
            Some(piece)
                if piece.len() < most_melodies && melodies.span(piece.start..melody + 1).len() <= most_frames =>
            {
                piece.end += 1;
            }
            _ => pieces.push(melody..melody + 1),
        }
    }
    Ok(pieces)
}

pub fn too_little(what: &str, bytes: usize) -> Error {
    Error::Failed(format!(
        "{what} does not fit in the {:.3} MB of GPU memory that it may have; raise `gpu_memory_mb`, or free the card",
        bytes as f64 / 1e6
    ))
}
