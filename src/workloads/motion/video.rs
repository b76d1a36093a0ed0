//! The `[data]` table: a Y4M file, or a synthetic video.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::search::BLOCK;
use super::y4m::{self, Luma};
use crate::cpu::parallel;
use crate::data::photos;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::workloads::simple::{bytes, picture};
use crate::{hash, machine, text};

const SYNTHETIC_SIZE: [usize; 2] = [352, 288];
const SYNTHETIC_FRAMES: usize = 4;
/// The rows of the synthetic video that move together.
const BAND: usize = 88;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    /// It wins over `name`.
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    name: Name,
    /// Frames are tiled or cropped to it.
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
    /// At most so many of a file's.
    #[serde(deserialize_with = "field::whole::<2, { 1 << 20 }, _, _>")]
    frames: Option<usize>,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    /// Bands of a photograph that slide at different speeds, with noise.
    #[default]
    Sliding,
    /// The same in two shades with no noise, so that many candidates tie.
    Flat,
}

#[derive(Clone)]
pub struct Video {
    /// Cropped to whole blocks, as FFmpeg does.
    pub width: usize,
    pub height: usize,
    pub frames: usize,
    pub hash: String,
    label: String,
    /// A file's frames, or the one photograph that is moved.
    source: Arc<Luma>,
    synthetic: Option<Name>,
}

impl Video {
    pub fn new(data: &Data) -> Result<Self> {
        let (source, label, size, frames) = match &data.path {
            Some(path) => {
                let luma = read(path, data.frames.unwrap_or(usize::MAX))?;
                let (size, frames) = ([luma.width, luma.height], luma.pixels.len() / (luma.width * luma.height));
                (luma, text::name_of(path), size, frames)
            }
            None => {
                let (pixels, width) = picture::grey_photo(photos::ASTRONAUT);
                let photo = Luma { width, height: pixels.len() / width, pixels };
                (photo, "a synthetic video".into(), SYNTHETIC_SIZE, data.frames.unwrap_or(SYNTHETIC_FRAMES))
            }
        };
        let [width, height] = data.size.unwrap_or(size);
        if width.min(height) < BLOCK {
            let fault = format!("frames of {width}×{height} hold no block of {BLOCK}×{BLOCK}; raise `data.size`");
            return Err(Error::Input(fault));
        }
        let hash = hash::digest([format!("{size:?}").as_bytes(), &source.pixels]);
        let ([width, height], synthetic) = ([width, height].map(|side| side / BLOCK * BLOCK), data.path.is_none());
        Ok(Self {
            width,
            height,
            frames,
            hash,
            label,
            source: Arc::new(source),
            synthetic: synthetic.then_some(data.name),
        })
    }

    pub fn summary(&self) -> String {
        format!("{} frames of {}×{} from {}", self.frames, self.width, self.height, self.label)
    }

    pub fn prefix(&self, frames: usize) -> Self {
        Self { frames: frames.min(self.frames), ..self.clone() }
    }

    pub fn fill(&self, luma: &mut [u8]) {
        let Luma { width, height, ref pixels } = *self.source;
        parallel::for_chunks(luma, self.width, |index, row| {
            let (frame, y) = (index / self.height, index % self.height);
            let Some(name) = self.synthetic else {
                return picture::tile_row(row, &pixels[(frame * height + y % height) * width..][..width]);
            };
            // From 12 pixels a frame to the right to 12 to the left, and 3 up.
            let (left, top) = (frame * (width - 12 + y / BAND * 7 % 25), (y + 3 * frame) % height);
            Stream::new(0, index as u64).fill(row);
            for (x, pixel) in row.iter_mut().enumerate() {
                let moved = pixels[top * width + (left + x) % width];
                *pixel = if name == Name::Flat { moved / 200 * 255 } else { moved.saturating_add(*pixel % 5) };
            }
        });
    }
}

fn read(path: &Path, most_frames: usize) -> Result<Luma> {
    // The input, a pinned copy and the sums of global elimination are held beside it.
    let most_bytes = machine::memory_bytes().map_or(usize::MAX, |memory| memory as usize / 6);
    let luma =
        y4m::read(bytes::unpacked(path)?, most_frames, most_bytes).map_err(|fault| Error::in_file(path, fault))?;
    if luma.pixels.len() < 2 * luma.width * luma.height {
        return Err(Error::in_file(path, "has fewer than two frames; give a longer video"));
    }
    Ok(luma)
}
