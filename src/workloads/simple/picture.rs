//! The `[data]` table of workloads that take a picture, and the figure of one that they make.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::Array;
use crate::cpu::parallel;
use crate::data::{Picture, photos};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::store::{self, Content, Figure};
use crate::{hash, text};

const LONGEST_SIDE: usize = 1 << 20;
const NOISE_SIDE: usize = 512;
/// A figure is stored as text, so it is kept small.
const FIGURE_SIDE: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    /// It wins over `name`.
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    name: Name,
    /// The picture is tiled or cropped to it.
    #[serde(deserialize_with = "size")]
    size: Option<[usize; 2]>,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    #[default]
    Astronaut,
    Chelsea,
    Camera,
    Coins,
    /// Synthetic: every value is random.
    Noise,
}

/// A square's side, or `[width, height]`.
pub fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[usize; 2]>, D::Error> {
    field::one_or_two::<LONGEST_SIDE, _, _>(from, "a square's side in pixels, or [width, height]")
}

/// A picture of any size, kept as the one tile that it repeats.
#[derive(Clone)]
pub struct Source {
    pub width: usize,
    pub height: usize,
    pub hash: String,
    label: String,
    /// `None` for noise.
    tile: Option<Arc<Tile>>,
}

struct Tile {
    width: usize,
    height: usize,
    is_colour: bool,
    rgb: Vec<u8>,
}

impl Source {
    pub fn new(data: &Data) -> Result<Self> {
        let (label, picture) = match (&data.path, data.name) {
            (Some(path), _) => (text::name_of(path), Some(Picture::read(path, true)?)),
            (None, Name::Astronaut) => ("astronaut".into(), Some(photos::decode(photos::ASTRONAUT))),
            (None, Name::Chelsea) => ("chelsea".into(), Some(photos::decode(photos::CHELSEA))),
            (None, Name::Camera) => ("camera".into(), Some(photos::decode(photos::CAMERA))),
            (None, Name::Coins) => ("coins".into(), Some(photos::decode(photos::COINS))),
            (None, Name::Noise) => ("synthetic noise".into(), None),
        };
        Ok(Self::of(label, picture, data.size))
    }

    /// With no picture, it is noise.
    pub fn of(label: String, picture: Option<Picture>, size: Option<[usize; 2]>) -> Self {
        let tile = picture.map(|picture| {
            let shape = picture.shape(3);
            Arc::new(Tile {
                width: shape.width,
                height: shape.height,
                is_colour: picture.has_colour(),
                rgb: picture.into_rgb(),
            })
        });
        let own_size = tile.as_ref().map_or([NOISE_SIDE; 2], |tile| [tile.width, tile.height]);
        let hash = hash::digest([format!("{own_size:?}").as_bytes(), tile.as_ref().map_or(&[], |tile| &tile.rgb)]);
        let [width, height] = size.unwrap_or(own_size);
        let is_tiled = tile.is_some() && [width, height] != own_size;
        Self { width, height, hash, label: if is_tiled { label + ", tiled" } else { label }, tile }
    }

    /// To whole multiples of `grain`, from the top left.
    pub fn cropped(self, grain: usize) -> Result<Self> {
        match [self.width, self.height].map(|side| side / grain * grain) {
            [0, _] | [_, 0] => Err(Error::Input(format!(
                "{} is under {grain} pixels on a side; use a larger picture, or tile it with `data.size`",
                self.summary()
            ))),
            [width, height] => Ok(Self { width, height, ..self }),
        }
    }

    pub fn is_colour(&self) -> bool {
        self.tile.as_ref().is_none_or(|tile| tile.is_colour)
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }

    pub fn summary(&self) -> String {
        format!("{}×{} pixels of {}", self.width, self.height, self.label)
    }

    /// The top rows, which hold at least so many pixels.
    pub fn prefix(&self, pixels: usize) -> Self {
        Self { height: pixels.div_ceil(self.width).min(self.height), ..self.clone() }
    }

    pub fn fill_rgb(&self, rgb: &mut [u8]) {
        self.fill(self.tile.as_ref().map(|tile| (&tile.rgb[..], 3 * tile.width)), 3 * self.width, rgb);
    }

    pub fn fill_grey(&self, grey: &mut [u8]) {
        let tile = self.tile.as_ref().map(|tile| (Vec::from_iter(tile.rgb.chunks(3).map(luma)), tile.width));
        self.fill(tile.as_ref().map(|(values, width)| (&values[..], *width)), self.width, grey);
    }

    /// Widths count values.
    fn fill(&self, tile: Option<(&[u8], usize)>, width: usize, picture: &mut [u8]) {
        parallel::for_chunks(picture, width, |y, row| match tile {
            Some((values, width)) => tile_row(row, &values[y * width % values.len()..][..width]),
            None => Stream::new(0, y as u64).fill(row),
        });
    }

    /// The size of its first tile.
    pub fn tile_size(&self) -> [usize; 2] {
        let tile = self.tile.as_ref().map_or([NOISE_SIDE; 2], |tile| [tile.width, tile.height]);
        [tile[0].min(self.width), tile[1].min(self.height)]
    }

    /// The first tile of a grey picture that was made from this one.
    pub fn figure(&self, title: &str, image: &Array) -> Figure {
        figure(&format!("{title}: {}", self.label), self.tile_size(), |x, y| image.bytes()[y * self.width + x])
    }
}

/// Fills `row` with copies of a tile's row. The last copy is cut short.
pub fn tile_row<T: Copy>(row: &mut [T], tile: &[T]) {
    row.chunks_mut(tile.len()).for_each(|to| to.copy_from_slice(&tile[..to.len()]));
}

/// A figure of one grey picture. `shade` takes x and y.
pub fn figure(title: &str, size @ [width, height]: [usize; 2], shade: impl Fn(usize, usize) -> u8) -> Figure {
    let step = width.max(height).div_ceil(FIGURE_SIDE);
    Figure {
        title: title.into(),
        caption: if step > 1 { format!("The output, at 1/{step} of its size.") } else { "The output.".into() },
        content: Content::ImageGrid { images: vec![reduced(format!("{width}×{height} pixels"), size, shade)] },
    }
}

/// Made small enough to store, by averaging.
pub fn reduced(caption: String, [width, height]: [usize; 2], shade: impl Fn(usize, usize) -> u8) -> store::Picture {
    let step = width.max(height).div_ceil(FIGURE_SIDE);
    let mean = |top: usize, left: usize| {
        let (rows, columns) = (top..height.min(top + step), left..width.min(left + step));
        let block = rows.clone().flat_map(|y| columns.clone().map(move |x| (x, y)));
        (block.map(|(x, y)| usize::from(shade(x, y))).sum::<usize>() / (rows.len() * columns.len())) as u8
    };
    let pixels = (0..height).step_by(step).flat_map(|y| (0..width).step_by(step).map(move |x| mean(y, x))).collect();
    store::Picture { caption, width: width.div_ceil(step), height: height.div_ceil(step), pixels }
}

/// The grey of a red, green and blue pixel, by ITU-R BT.601 and rounded as OpenCV does.
pub fn luma(pixel: &[u8]) -> u8 {
    ((9798 * u32::from(pixel[0]) + 19235 * u32::from(pixel[1]) + 3735 * u32::from(pixel[2]) + 16384) >> 15) as u8
}

/// The grey pixels of a built-in photograph, and its width.
pub fn grey_photo(photo: &[u8]) -> (Vec<u8>, usize) {
    let picture = photos::decode(photo);
    let width = picture.shape(1).width;
    (picture.into_rgb().chunks(3).map(luma).collect(), width)
}
