//! The `[data]` table: a picture of amplitudes with its control points, or a synthetic pair.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::control::{self, Point};
use crate::cpu::parallel;
use crate::data::{Picture, photos};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::workloads::simple::picture;
use crate::{hash, text};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    #[serde(deserialize_with = "field::path", skip_serializing)]
    control_points: Option<PathBuf>,
    /// The picture is tiled or cropped to it, and the control points are stretched to match.
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
}

impl Data {
    pub fn blame_points(&self, fault: &str) -> Error {
        match &self.control_points {
            Some(path) => Error::in_file(path, format!("has control points that {fault}")),
            None => Error::Input(format!("the control points {fault}")),
        }
    }
}

#[derive(Clone)]
pub struct Scene {
    /// Width and height.
    pub size: [usize; 2],
    pub hash: String,
    label: String,
    tile: Arc<Vec<u16>>,
    tile_width: usize,
}

impl Scene {
    pub fn new(data: &Data) -> Result<(Self, Vec<Point>)> {
        let (picture, label) = match (&data.path, &data.control_points) {
            (Some(path), Some(_)) => (Picture::read(path, true)?, text::name_of(path)),
            (Some(path), None) => {
                let remedy = "set `data.control_points` to a CSV file of column, row, longitude and latitude";
                return Err(Error::in_file(path, format!("has no control points; {remedy}")));
            }
            (None, Some(_)) => (photos::decode(photos::CAMERA), "camera".into()),
            (None, None) => (photos::decode(photos::CAMERA), "camera, with synthetic control points".into()),
        };
        let own = [picture.shape(1).width, picture.shape(1).height];
        let (size, mut tile) = (data.size.unwrap_or(own), picture.into_grey16());
        if data.path.is_none() {
            tile.iter_mut().for_each(|value| *value *= 257);
        }
        let mut points = data.control_points.as_deref().map_or_else(|| Ok(synthetic_points(own)), control::read)?;
        for point in &mut points {
            point.pixel = [0, 1].map(|axis| point.pixel[axis] * (size[axis] as f64 / own[axis] as f64));
        }
        let numbers = Vec::from_iter(points.iter().map(|point| [point.pixel, point.degrees]));
        let hash =
            hash::digest([format!("{own:?}").as_bytes(), bytemuck::cast_slice(&tile), bytemuck::cast_slice(&numbers)]);
        Ok((Self { size, hash, label, tile: Arc::new(tile), tile_width: own[0] }, points))
    }

    pub fn summary(&self) -> String {
        format!("{}×{} pixels of {}", self.size[0], self.size[1], self.label)
    }

    pub fn fill(&self, scene: &mut [u16]) {
        parallel::for_chunks(scene, self.size[0], |y, row| {
            picture::tile_row(row, &self.tile[y * self.tile_width % self.tile.len()..][..self.tile_width]);
        });
    }
}

/// A slightly curved square of two degrees, turned by 11° as a polar orbit's track is.
fn synthetic_points(size: [usize; 2]) -> Vec<Point> {
    let point = |at: usize| {
        let (x, y) = ((at % 10) as f64 / 9.0, (at / 10) as f64 / 9.0);
        let degrees = [76.0 + 1.96 * x - 0.38 * y + 0.02 * x * y, 11.0 - 0.38 * x - 1.96 * y + 0.03 * x * x];
        Point { pixel: [x * size[0] as f64, y * size[1] as f64], degrees }
    };
    (0..100).map(point).collect()
}
