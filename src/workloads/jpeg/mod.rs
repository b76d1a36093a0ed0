//! The `jpeg` workload: a picture as a baseline JPEG file, byte for byte as libjpeg-turbo writes it.

mod cuda;
mod dct;
mod tables;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use std::cell::RefCell;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::tables::Tables;
use super::simple::picture::{self, Source};
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem,
};
use crate::cpu::lanes::{self, Level};
use crate::cpu::{ThreadPool, dispatch};
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::hash;
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::{Engine, usable_threads};

/// What libjpeg reads.
const LONGEST_SIDE: usize = 65_500;
/// 64 codes of 16 bits, each with a value of 10, before stuffing.
const MOST_BLOCK_BYTES: usize = 208;
/// How far another encoder's file may be from ours, whose DCT and restart markers it need not share.
const PEER_DECIBELS: f64 = 0.3;
const PEER_SIZE_SHARE: f64 = 0.03;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 100, _, _>")]
    quality: usize,
    subsampling: Subsampling,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { quality: 75, subsampling: Subsampling::Half }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Subsampling {
    #[serde(rename = "4:2:0")]
    Half,
    #[serde(rename = "4:4:4")]
    None,
}

#[derive(Clone, Copy)]
struct Geometry {
    width: usize,
    height: usize,
    channels: usize,
    /// The luma blocks along a side of a minimum coded unit (MCU), which has one block of each chroma.
    scale: usize,
}

impl Geometry {
    fn columns(self) -> usize {
        self.width.div_ceil(8 * self.scale)
    }

    fn rows(self) -> usize {
        self.height.div_ceil(8 * self.scale)
    }

    fn row_blocks(self) -> usize {
        self.columns() * (self.scale * self.scale + self.channels - 1)
    }
}

pub struct Jpeg {
    source: Source,
    parameters: Parameters,
    /// The hash and PSNR of the last file that was decoded. Most trials make the same one.
    decoded: RefCell<(String, f64)>,
}

impl Benchmark for Jpeg {
    type Data = picture::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one pixel", "data.size = 1"),
        ("blocks wholly outside", "data.size = [1045, 36]"),
        ("whole MCUs", "data.size = [528, 160]"),
        ("4:4:4 at odd sides", "data.size = [531, 23]\nparameters.subsampling = '4:4:4'"),
        ("grey", "data = { name = 'camera', size = [1560, 19] }"),
        (
            "the longest codes",
            "data = { name = 'noise', size = [96, 40] }\nparameters = { quality = 100, subsampling = '4:4:4' }",
        ),
        ("long runs of zeros", "data = { name = 'noise', size = [199, 65] }\nparameters.quality = 12"),
    ];
    const BENCHES: &[(&str, &str)] = &[("2048", "data.size = 2048")];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("psnr_db", "PSNR (dB)"), Quantity::lower("bytes", "File size (bytes)")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        let source = Source::new(data)?;
        if source.width.max(source.height) > LONGEST_SIDE {
            let fault =
                format!("a JPEG file has sides of at most {LONGEST_SIDE}, not {}; lower `data.size`", source.summary());
            return Err(Error::Input(fault));
        }
        Ok(Self { source, parameters: *parameters, decoded: RefCell::default() })
    }
}

impl Jpeg {
    fn geometry(&self) -> Geometry {
        let (Source { width, height, .. }, is_colour) = (&self.source, self.source.is_colour());
        let scale = if is_colour && self.parameters.subsampling == Subsampling::Half { 2 } else { 1 };
        Geometry { width: *width, height: *height, channels: if is_colour { 3 } else { 1 }, scale }
    }

    fn tables(&self) -> [Tables; 2] {
        [0, 1].map(|table| Tables::new(table, self.parameters.quality))
    }

    fn file(&self) -> Layout {
        let geometry = self.geometry();
        Layout::of::<u8>("file", &[geometry.rows() * (2 * MOST_BLOCK_BYTES * geometry.row_blocks() + 2) + 1024])
            .varying()
    }

    /// Of the file as an outside decoder reads it. `None` if it is no picture of the right size.
    fn psnr(&self, file: &[u8]) -> Option<f64> {
        let (hash, Geometry { width, height, .. }) = (hash::digest([file]), self.geometry());
        if self.decoded.borrow().0 != hash {
            let decoded = decode(file).filter(|decoded| decoded.dimensions() == (width as u32, height as u32))?;
            let mut original = vec![0; 3 * width * height];
            self.source.fill_rgb(&mut original);
            let squares: u64 = original.par_iter().zip(&*decoded).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
            // A perfect copy counts as one error, so that the score is a number.
            self.decoded
                .replace((hash, 10.0 * (255f64.powi(2) * original.len() as f64 / squares.max(1) as f64).log10()));
        }
        Some(self.decoded.borrow().1)
    }
}

fn decode(file: &[u8]) -> Option<image::RgbImage> {
    let mut reader = image::ImageReader::with_format(std::io::Cursor::new(file), image::ImageFormat::Jpeg);
    reader.no_limits();
    reader.decode().ok().map(image::DynamicImage::into_rgb8)
}

/// Codes each row of MCUs into `rows`, stuffed and with its marker. `level` is `None` for the textbook engine.
fn encode(
    pool: &ThreadPool,
    level: Option<Level>,
    geometry: Geometry,
    tables: &[Tables; 2],
    pixels: &[u8],
    rows: &mut [Vec<u8>],
) {
    let count = rows.len();
    pool.for_rows(rows, 1, 256 * geometry.row_blocks(), |row, bytes| {
        let bytes = &mut bytes[0];
        bytes.clear();
        match level {
            Some(level) => dispatch!(level, simd => tuned::encode_row(simd, geometry, tables, pixels, row, bytes)),
            None => textbook::encode_row(geometry, tables, pixels, row, bytes),
        }
        bytes.extend([0xff, if row + 1 == count { 0xd9 } else { 0xd0 + row as u8 % 8 }]);
    });
}

impl Problem for Jpeg {
    fn outline(&self) -> Outline {
        let Geometry { width, height, channels, scale } = self.geometry();
        let sampling = if channels == 1 { "grey" } else { ["4:4:4", "4:2:0"][scale - 1] };
        Outline {
            summary: format!("{}, {sampling} at quality {}", self.source.summary(), self.parameters.quality),
            data_hash: self.source.hash.clone(),
            inputs: vec![Layout::of::<u8>("pixels", &[height, width, channels])],
            outputs: vec![self.file()],
            // Samples, coefficients, and room for the longest code of every block.
            working_bytes: 11.0 * (width * height * channels) as f64,
            items: width * height,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (geometry, tables) = (self.geometry(), self.tables());
        let fill = if geometry.channels == 1 { Source::fill_grey } else { Source::fill_rgb };
        fill(&self.source, inputs[0].bytes_mut());
        let mut rows = vec![Vec::new(); geometry.rows()];
        encode(&ThreadPool::new(usable_threads())?, None, geometry, &tables, inputs[0].bytes(), &mut rows);
        let file = [tables::header(geometry, &tables), rows.concat()].concat();
        expected[0] = Array::zeroed(&self.file().with_rows(file.len()));
        expected[0].bytes_mut().copy_from_slice(&file);
        Ok(())
    }

    fn check_peer(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let [ours, theirs] = [expected, outputs].map(|arrays| arrays[0].bytes());
        let psnr =
            |file| self.psnr(file).ok_or_else(|| Error::Wrong("`file` is no JPEG picture of the right size".into()));
        let loss = if ours == theirs { 0.0 } else { psnr(ours)? - psnr(theirs)? };
        let allowed_bytes = PEER_SIZE_SHARE * ours.len() as f64 + 3.0 * self.geometry().rows() as f64;
        match (loss.abs() / PEER_DECIBELS).max(ours.len().abs_diff(theirs.len()) as f64 / allowed_bytes) {
            share if share <= 1.0 => {
                let summary = format!(
                    "`file` against the reference, within {PEER_DECIBELS} dB and {}% in size",
                    100.0 * PEER_SIZE_SHARE
                );
                Ok(Checked { summary, share })
            }
            _ => Err(Error::Wrong(format!(
                "`file` has {} bytes for the reference's {}, and {loss:.2} dB less",
                theirs.len(),
                ours.len()
            ))),
        }
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let (level, geometry, tables) = ((engine == Engine::Tuned).then_some(level), self.geometry(), self.tables());
        // The header, and then each row.
        let mut parts = vec![Vec::new(); 1 + geometry.rows()];
        CpuEngine::new(level.map_or("plain loops", lanes::name), move |pool, inputs, outputs| {
            parts[0] = tables::header(geometry, &tables);
            encode(pool, level, geometry, &tables, inputs[0].bytes(), &mut parts[1..]);
            outputs[0].gather(pool, &parts)
        })
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.geometry())
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.geometry(), &self.tables())
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![self.psnr(outputs[0].bytes()).unwrap_or(f64::NAN), outputs[0].bytes().len() as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let decoded = decode(outputs[0].bytes())?;
        let shade = |x: usize, y: usize| picture::luma(&decoded.get_pixel(x as u32, y as u32).0);
        Some(picture::figure("The file, decoded and in grey", self.source.tile_size(), shade))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self {
            source: self.source.prefix(pixels),
            parameters: self.parameters,
            decoded: RefCell::default(),
        }))
    }
}
