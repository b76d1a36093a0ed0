//! The `[data]` table: an unfiltered frame with its macroblock data, or a synthetic one.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::edges::{MACROBLOCK, MOST_QP};
use crate::data::photos;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::workloads::simple::{Array, bytes, picture};
use crate::{hash, text};

/// A macroblock's bytes across and down in each plane: luma, blue, red, QP, intra, coded and vectors.
const PLANES: [[usize; 2]; 7] = [[16, 16], [8, 8], [8, 8], [1, 1], [1, 1], [4, 4], [16, 4]];
const MOST_MACROBLOCKS: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    /// It wins over `name`.
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// By default the frame's name, with `.mb` for `.pre.yuv` or `.yuv`.
    #[serde(deserialize_with = "field::path", skip_serializing)]
    macroblocks: Option<PathBuf>,
    /// The file's, which a raw frame does not tell.
    #[serde(deserialize_with = "field::whole::<16, 16384, _, _>")]
    width: Option<usize>,
    name: Name,
    /// The frame is tiled or cropped to it, rounded up to whole macroblocks.
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    Intra,
    #[default]
    Predicted,
}

#[derive(Clone)]
pub struct Source {
    /// Width and height.
    pub size: [usize; 2],
    pub hash: String,
    label: String,
    /// All planes, end to end.
    tile: Arc<Vec<u8>>,
    tile_macroblocks: [usize; 2],
}

fn macroblock_bytes(planes: &[[usize; 2]]) -> usize {
    planes.iter().map(|[across, down]| across * down).sum()
}

impl Source {
    pub fn new(data: &Data) -> Result<Self> {
        let ((tile, width), label) = match (&data.path, data.name) {
            (Some(path), _) => (read(path, data)?, text::name_of(path)),
            (None, Name::Intra) => (synthetic(1.0), "a synthetic I frame".into()),
            (None, Name::Predicted) => (synthetic(0.15), "a synthetic P frame".into()),
        };
        let tile_macroblocks = [width / MACROBLOCK, tile.len() / macroblock_bytes(&PLANES) / (width / MACROBLOCK)];
        let size = data.size.unwrap_or(tile_macroblocks.map(|count| count * MACROBLOCK));
        let (size, hash) = (size.map(|side| side.next_multiple_of(MACROBLOCK)), hash::digest([&tile]));
        Ok(Self { size, hash, label, tile: Arc::new(tile), tile_macroblocks })
    }

    pub fn summary(&self) -> String {
        format!("{}×{} pixels of {}", self.size[0], self.size[1], self.label)
    }

    pub fn prefix(&self, pixels: usize) -> Self {
        let [width, height] = self.size;
        Self { size: [width, pixels.div_ceil(width).next_multiple_of(MACROBLOCK).min(height)], ..self.clone() }
    }

    pub fn fill(&self, inputs: &mut [Array]) {
        let ([columns, rows], mut tile) = (self.tile_macroblocks, &self.tile[..]);
        let mut rest = Vec::from_iter(inputs.iter_mut().map(Array::bytes_mut));
        for (plane, [across, down]) in PLANES.into_iter().enumerate() {
            let (from, pitch) = (tile.split_off(..columns * rows * across * down), self.size[0] / MACROBLOCK * across);
            let to = rest[plane.saturating_sub(2)].split_off_mut(..pitch * self.size[1] / MACROBLOCK * down);
            let lines = from.expect("the tile has each plane").chunks(columns * across).cycle();
            for (to, from) in to.expect("the inputs have each plane").chunks_mut(pitch).zip(lines) {
                picture::tile_row(to, from);
            }
        }
    }
}

/// All planes, and the frame's width.
fn read(path: &Path, data: &Data) -> Result<(Vec<u8>, usize)> {
    let content = |path: &Path| {
        let (mut content, most) = (Vec::new(), MOST_MACROBLOCKS * macroblock_bytes(&PLANES[..3]));
        match bytes::unpacked(path)?.take(most as u64 + 1).read_to_end(&mut content) {
            Ok(length) if length > most => Err(Error::in_file(path, "is too large; give one frame")),
            Ok(_) => Ok(content),
            Err(error) => Err(Error::in_file(path, format!("is cut off or unreadable ({error}); get it again"))),
        }
    };
    let frame = content(path)?;
    let width = data
        .width
        .ok_or_else(|| Error::in_file(path, "is a raw frame, which does not tell its width; set `data.width`"))?;
    if frame.is_empty() || !width.is_multiple_of(MACROBLOCK) || !frame.len().is_multiple_of(24 * width) {
        let fault = format!("has {} bytes, which are no whole macroblocks of 4:2:0 at a width of {width}", frame.len());
        return Err(Error::in_file(path, format!("{fault}; check `data.width`, and give the frame before cropping")));
    }
    let name = text::name_of(path).replace(".pre.yuv", ".yuv");
    let beside = name.rsplit_once(".yuv").map(|(stem, ending)| path.with_file_name(format!("{stem}.mb{ending}")));
    let Some(data_path) = data.macroblocks.clone().or(beside.filter(|path| path.exists())) else {
        return Err(Error::in_file(path, "has no macroblock data beside it; set `data.macroblocks`"));
    };
    let (arrays, count) = (content(&data_path)?, frame.len() / macroblock_bytes(&PLANES[..3]));
    let needed = count * macroblock_bytes(&PLANES[3..]);
    if arrays.len() != needed {
        let fault = format!("has {} bytes, and {count} macroblocks need {needed}; give this frame's own", arrays.len());
        return Err(Error::in_file(&data_path, fault));
    }
    if let Some(at) = arrays[..count].iter().position(|&qp| qp > MOST_QP) {
        let fault = format!("gives macroblock {at} a QP of {}; it must start with QPs of 0 to {MOST_QP}", arrays[at]);
        return Err(Error::in_file(&data_path, fault));
    }
    Ok(([frame, arrays].concat(), width))
}

/// A photograph with a random step at each 4×4 block, as coarse quantising leaves.
fn synthetic(intra_share: f64) -> (Vec<u8>, usize) {
    let ((grey, width), mut random) = (picture::grey_photo(photos::ASTRONAUT), Stream::new(0, 0));
    let (blocks, count) = (grey.len() / 16, grey.len() / 256);
    let steps = Vec::from_iter((0..blocks).map(|_| random.below(9) as i8 - 4));
    let stepped = |at: usize, pitch: usize, pixel: u8| {
        pixel.saturating_add_signed(steps[at / pitch / 4 * (pitch / 4) + at % pitch / 4])
    };
    let mut planes = Vec::from_iter(grey.iter().enumerate().map(|(at, &pixel)| stepped(at, width, pixel)));
    for flip in [0, 255] {
        let chroma = |at: usize| 96 + (grey[at / (width / 2) * 2 * width + at % (width / 2) * 2] ^ flip) / 4;
        planes.extend((0..grey.len() / 4).map(|at| stepped(at, width / 2, chroma(at))));
    }
    planes.extend((0..count).map(|_| 24 + random.below(20) as u8));
    planes.extend((0..count).map(|_| u8::from(random.unit() < intra_share)));
    planes.extend((0..blocks).map(|_| u8::from(random.unit() < 0.1)));
    // One vector to each 8×8 partition.
    let vectors = Vec::from_iter((0..blocks / 4).map(|_| [0; 2].map(|_| random.below(6) as i16 - 3)));
    let partition = |at: usize| vectors[at / (width / 4) / 2 * (width / 8) + at % (width / 4) / 2];
    planes.extend((0..blocks).flat_map(partition).flat_map(i16::to_le_bytes));
    (planes, width)
}
