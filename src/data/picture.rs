//! One picture file.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::signature::wrong_file_type;
use super::{Shape, limits};
use crate::error::{Error, Result};

const MOST_FILE_BYTES: u64 = 256 << 20;
const FORMATS: [ImageFormat; 5] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Pnm, ImageFormat::Bmp, ImageFormat::Tiff];
const JPEG_SCAN: [u8; 2] = [0xff, 0xda];
const JPEG_END: [u8; 2] = [0xff, 0xd9];

pub struct Picture(DynamicImage);

impl Picture {
    /// Turns it upright as its EXIF data says. `may_round` allows cutting 16 bits to 8.
    pub fn read(path: &Path, may_round: bool) -> Result<Self> {
        Self::decode(&content(path)?, may_round).map_err(|fault| Error::in_file(path, fault))
    }

    pub fn is_colour(path: &Path) -> Result<bool> {
        let content = content(path)?;
        Ok(decoder(&content).map_err(|fault| Error::in_file(path, fault))?.color_type().has_color())
    }

    pub(super) fn decode(content: &[u8], may_round: bool) -> Result<Self, String> {
        let mut decoder = decoder(content)?;
        let orientation = decoder.orientation().map_err(damaged)?;
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        if is_deep(&image) && !may_round && image.as_bytes().chunks(2).any(|halves| halves[0] != halves[1]) {
            return Err("has 16 bits to a value, and networks take 8; set `values = \"rounded\"` to round them".into());
        }
        image.apply_orientation(orientation);
        Ok(Self(image))
    }

    pub fn shape(&self, channels: usize) -> Shape {
        Shape::new(channels, self.0.height() as usize, self.0.width() as usize)
    }

    /// What is transparent shows white.
    fn opaque(self) -> DynamicImage {
        if !self.0.color().has_alpha() {
            return self.0;
        }
        let mut flat = self.0.into_rgba8();
        for [colours @ .., alpha] in flat.pixels_mut().map(|pixel| &mut pixel.0) {
            let over_white = |colour: u8| 255 - ((u16::from(255 - colour) * u16::from(*alpha) + 127) / 255) as u8;
            (*colours, *alpha) = (colours.map(over_white), 255);
        }
        flat.into()
    }

    /// Red, green and blue, pixel by pixel.
    pub fn into_rgb(self) -> Vec<u8> {
        self.opaque().into_rgb8().into_raw()
    }

    pub fn has_colour(&self) -> bool {
        self.0.color().has_color()
    }

    /// Values of 8 bits are not scaled.
    pub fn into_grey16(self) -> Vec<u16> {
        match is_deep(&self.0) {
            true => self.0.into_luma16().into_raw(),
            false => self.0.into_luma8().into_raw().into_iter().map(u16::from).collect(),
        }
    }

    /// Fills one grey plane, or three of red, green and blue.
    pub fn draw(self, shape: Shape, planes: &mut [u8]) {
        let needs_resizing = self.shape(shape.channels) != shape;
        let mut image = self.opaque();
        if needs_resizing {
            image = image.resize_exact(shape.width as u32, shape.height as u32, FilterType::Triangle);
        }
        let values = if shape.channels == 1 { image.into_luma8().into_raw() } else { image.into_rgb8().into_raw() };
        for (channel, plane) in planes.chunks_mut(shape.plane()).enumerate() {
            plane.iter_mut().zip(values[channel..].iter().step_by(shape.channels)).for_each(|(to, &from)| *to = from);
        }
    }
}

/// Whether a value has more than 8 bits.
fn is_deep(image: &DynamicImage) -> bool {
    image.color().bytes_per_pixel() > image.color().channel_count()
}

fn content(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| Error::in_file(path, format!("cannot be read ({error})"));
    if fs::metadata(path).map_err(unreadable)?.len() > MOST_FILE_BYTES {
        return Err(Error::in_file(path, format!("passes the limit of {} MiB; shrink it", MOST_FILE_BYTES >> 20)));
    }
    fs::read(path).map_err(unreadable)
}

/// The format is told by the content, whatever the file is called.
fn decoder(content: &[u8]) -> Result<impl ImageDecoder, String> {
    let format = image::guess_format(content).ok().filter(|format| FORMATS.contains(format)).ok_or_else(|| {
        wrong_file_type(content).unwrap_or("is not PNG, JPEG, PGM, PPM, BMP or TIFF; convert or remove it")
    })?;
    if format == ImageFormat::Jpeg && is_cut_jpeg(content) {
        return Err(damaged("it has no end mark"));
    }
    let decoder = ImageReader::with_format(Cursor::new(content), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > limits::MOST_PIXELS {
        return Err(format!("is {width}×{height}, past the limit of {} pixels; shrink it", limits::MOST_PIXELS));
    }
    Ok(decoder)
}

/// The decoder would fill the missing part with grey. Segments are skipped whole, since one may hold a thumbnail.
fn is_cut_jpeg(content: &[u8]) -> bool {
    let mut rest = &content[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && !rest.starts_with(&JPEG_SCAN)
    {
        let length = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == JPEG_END)
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("is cut off, damaged or of a rare kind ({}); convert, replace or remove it", error.to_string().trim())
}
