//! Stations along a profile, and what they measured: from EDI files, or synthetic over a known model.

use std::f64::consts::{PI, TAU};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::edi::Station;
use crate::data::listing::{self, Listing, has_extension};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::{Form, expected, field};
use crate::sort;
use crate::{hash, text};

pub const TWO_PI_MU: f64 = TAU * 4e-7 * PI;
const MOST: usize = 500;
const EARTH_RADIUS: f64 = 6.371e6;
const SPACING: f64 = 200.0;

/// So many, or these.
#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Choice {
    Count(usize),
    Listed(Vec<f64>),
}

impl<'de> Deserialize<'de> for Choice {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Form::<Vec<f64>>::deserialize(from)? {
            Form::Integer(count @ 1..) if count as usize <= MOST => Ok(Self::Count(count as usize)),
            Form::List(list) if (1..=MOST).contains(&list.len()) => Ok(Self::Listed(list)),
            _ => Err(expected("a count from 1 to 500, or a list of at most so many")),
        }
    }
}

/// A rectangle, with its depths measured from the ground.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Body {
    pub x: [f64; 2],
    pub depth: [f64; 2],
    #[serde(deserialize_with = "resistivity")]
    pub resistivity: f64,
}

fn resistivity<'de, D: Deserializer<'de>, T: From<f64>>(from: D) -> Result<T, D::Error> {
    field::between(from, 1e-3, 1e7)
}

fn error<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 1e-3, 1.0)
}

/// In metres, hertz, ohm-metres and degrees.
#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    frequencies: Choice,
    band: Option<[f64; 2]>,
    /// The least error of an impedance, as a share of it, and the noise in a synthetic one.
    #[serde(deserialize_with = "error")]
    error: f64,
    /// Of the start, and of a synthetic model outside its bodies.
    #[serde(deserialize_with = "resistivity")]
    resistivity: Option<f64>,
    /// East of north. The rest is for a synthetic survey.
    strike: Option<f64>,
    stations: Choice,
    ground: Option<Vec<[f64; 2]>>,
    bodies: Option<Vec<Body>>,
}

impl Default for Data {
    fn default() -> Self {
        let (frequencies, stations) = (Choice::Count(10), Choice::Count(12));
        Self {
            path: None,
            frequencies,
            band: None,
            error: 0.025,
            resistivity: None,
            strike: None,
            stations,
            ground: None,
            bodies: None,
        }
    }
}

pub struct Survey {
    /// Along the profile, rising.
    pub places: Vec<f64>,
    pub hertz: Vec<f64>,
    /// Places and heights, with straight slopes between.
    pub ground: Vec<[f64; 2]>,
    pub resistivity: f64,
    pub bodies: Vec<Body>,
    pub label: String,
    pub hash: String,
    pub warnings: Vec<String>,
    error: f64,
    /// For each mode, frequency and station: the logarithm of the apparent resistivity, the phase, and the error.
    measured: Option<Vec<Option<[f64; 3]>>>,
}

impl Data {
    fn hertz(&self, usual: [f64; 2]) -> Result<Vec<f64>> {
        let [low, high] = self.band.unwrap_or(usual);
        let hertz = match self.frequencies {
            Choice::Count(count) => {
                Vec::from_iter((0..count).map(|at| low * (high / low).powf(at as f64 / (count - 1).max(1) as f64)))
            }
            Choice::Listed(ref hertz) => hertz.clone(),
        };
        match hertz.iter().all(|hertz| (1e-6..=1e6).contains(hertz)) {
            true => Ok(hertz),
            false => Err(Error::Input(
                "a frequency is not from 10⁻⁶ to 10⁶ Hz; mend `data.frequencies` or `data.band`".into(),
            )),
        }
    }
}

impl Survey {
    pub fn new(data: &Data) -> Result<Self> {
        if let Some(folder) = &data.path {
            return Self::read(data, folder);
        }
        let places = match data.stations {
            Choice::Count(count) => {
                Vec::from_iter((0..count).map(|at| SPACING * (at as f64 - (count - 1) as f64 / 2.0)))
            }
            Choice::Listed(ref places) => places.clone(),
        };
        let hill = || vec![[-500.0, 0.0], [-100.0, 100.0], [100.0, 100.0], [500.0, 0.0]];
        let block = || vec![Body { x: [-300.0, 300.0], depth: [150.0, 450.0], resistivity: 10.0 }];
        let (ground, bodies) = (data.ground.clone().unwrap_or_else(hill), data.bodies.clone().unwrap_or_else(block));
        let ground = if ground.is_empty() { vec![[places[0], 0.0]] } else { ground };
        let rises = |values: &[f64]| values.is_sorted_by(|a, b| a < b);
        let is_near = places.iter().chain(ground.as_flattened()).all(|value| value.abs() < 1e8);
        let is_body = |body: &Body| rises(&body.x) && rises(&body.depth) && body.depth[0] >= 0.0;
        if !(is_near
            && rises(&places)
            && rises(&Vec::from_iter(ground.iter().map(|point| point[0])))
            && bodies.iter().all(is_body))
        {
            return Err(Error::Input(
                "`data.stations`, the places in `data.ground`, and each body's `x` and `depth` must rise; mend them"
                    .into(),
            ));
        }
        Ok(Self {
            places,
            hertz: data.hertz([10.0, 1e4])?,
            ground,
            resistivity: data.resistivity.unwrap_or(100.0),
            bodies,
            label: "synthetic".into(),
            hash: "synthetic".into(),
            warnings: Vec::new(),
            error: data.error,
            measured: None,
        })
    }

    fn read(data: &Data, folder: &Path) -> Result<Self> {
        let (files, others): (Vec<_>, Vec<_>) =
            Listing::of(folder)?.files.into_iter().partition(|file| has_extension(file, &["edi"]));
        if !(2..=MOST).contains(&files.len()) {
            return Err(Error::in_file(
                folder,
                format!("has {} .edi files; give a folder of 2 to {MOST}, one for each station", files.len()),
            ));
        }
        let stations = files.iter().map(|file| Station::read(file)).collect::<Result<Vec<_>>>()?;
        let (places, bearing) = along_a_line(&stations);
        let mut order = Vec::from_iter(0..stations.len());
        sort::by(&mut order, |&a, &b| places[a].total_cmp(&places[b]));
        if let Some(&[a, b]) = order.array_windows().find(|&&[a, b]| places[b] - places[a] < 1.0) {
            return Err(Error::in_file(
                &files[b],
                format!("is within a metre of {} along the profile; keep one", text::name_of(&files[a])),
            ));
        }
        let bands = Vec::from_iter(stations.iter().map(Station::band));
        let common = bands.iter().fold([0.0, f64::MAX], |[low, high], band| [band[0].max(low), band[1].min(high)]);
        let (hertz, strike) = (data.hertz(common)?, data.strike.unwrap_or(bearing - 90.0));
        let mut measured = Vec::new();
        for (mode, &hertz) in (0..2).flat_map(|mode| hertz.iter().map(move |hertz| (mode, hertz))) {
            measured.extend(order.iter().map(|&at| stations[at].sounding(mode, hertz, strike)));
        }
        let usable = Vec::from_iter(measured.iter().flatten().copied());
        if usable.is_empty() {
            return Err(Error::in_file(
                folder,
                "has no usable impedance at those frequencies; set `data.band` within the files'",
            ));
        }
        let mut warnings = Vec::from_iter(listing::unread(&others, "a station must be an .edi file"));
        if usable.len() < measured.len() {
            let (missing, all) = (measured.len() - usable.len(), measured.len());
            warnings.push(format!(
                "{missing} of {all} impedances are missing or have a phase outside the first quadrant, and are left out"
            ));
        }
        let ground = Vec::from_iter(order.iter().map(|&at| [places[at], stations[at].height]));
        Ok(Self {
            places: ground.iter().map(|point| point[0]).collect(),
            resistivity: data
                .resistivity
                .unwrap_or((usable.iter().map(|datum| datum[0]).sum::<f64>() / usable.len() as f64).exp()),
            hash: hash::digest(
                [usable.as_flattened(), ground.as_flattened(), &hertz].map(bytemuck::cast_slice::<_, u8>),
            ),
            label: format!("from {}", text::name_of(folder)),
            bodies: Vec::new(),
            error: data.error,
            measured: Some(measured),
            hertz,
            ground,
            warnings,
        })
    }

    pub fn height_at(&self, x: f64) -> f64 {
        let after = self.ground.partition_point(|point| point[0] < x);
        match (self.ground[after.saturating_sub(1)], self.ground[after.min(self.ground.len() - 1)]) {
            (a, b) if a == b => a[1],
            (a, b) => a[1] + (b[1] - a[1]) * (x - a[0]) / (b[0] - a[0]),
        }
    }

    /// The mean distance between stations.
    pub fn spacing(&self) -> f64 {
        match self.places[..] {
            [first, .., last] => (last - first) / (self.places.len() - 1) as f64,
            _ => SPACING,
        }
    }

    /// A little beyond the stations.
    pub fn extent(&self) -> [f64; 2] {
        [self.places[0] - self.spacing() / 2.0, self.places[self.places.len() - 1] + self.spacing() / 2.0]
    }

    /// A later body lies over an earlier one.
    pub fn resistivity_at(&self, [x, depth]: [f64; 2]) -> f64 {
        let holds =
            |body: &&Body| (body.x[0]..body.x[1]).contains(&x) && (body.depth[0]..body.depth[1]).contains(&depth);
        self.bodies.iter().rfind(holds).map_or(self.resistivity, |body| body.resistivity)
    }

    /// The data, and one over their errors. `predict` gives the synthetic model's responses.
    pub fn soundings(&self, predict: impl FnOnce(&mut [f64])) -> (Vec<f64>, Vec<f64>) {
        let weights = |error: f64| [0.5, 1.0].map(|share| share / error.max(self.error));
        let Some(measured) = &self.measured else {
            let (mut data, mut noise) = (vec![0.0; 4 * self.hertz.len() * self.places.len()], Stream::new(0, 0));
            predict(&mut data);
            let weights = weights(0.0).repeat(data.len() / 2);
            data.iter_mut().zip(&weights).for_each(|(datum, weight)| *datum += noise.normal(weight.recip()));
            return (data, weights);
        };
        let pairs = measured
            .iter()
            .map(|datum| datum.map_or(([0.0; 2], [0.0; 2]), |[size, phase, error]| ([size, phase], weights(error))));
        let (data, weights): (Vec<_>, Vec<_>) = pairs.unzip();
        (data.into_flattened(), weights.into_flattened())
    }
}

/// Each station's place along the line that fits them best, and that line's bearing in degrees.
fn along_a_line(stations: &[Station]) -> (Vec<f64>, f64) {
    let origin = stations[0].degrees;
    let offsets = Vec::from_iter(stations.iter().map(|station| {
        let [north, east] = [0, 1]
            .map(|axis| ((station.degrees[axis] - origin[axis] + 540.0) % 360.0 - 180.0).to_radians() * EARTH_RADIUS);
        [north, east * origin[0].to_radians().cos()]
    }));
    let mean = |value: &dyn Fn(&[f64; 2]) -> f64| offsets.iter().map(value).sum::<f64>() / offsets.len() as f64;
    let moment = |a: usize, b: usize| mean(&|at| at[a] * at[b]) - mean(&|at| at[a]) * mean(&|at| at[b]);
    let bearing = ((2.0 * moment(0, 1)).atan2(moment(0, 0) - moment(1, 1)) / 2.0).rem_euclid(PI);
    (offsets.iter().map(|[north, east]| north * bearing.cos() + east * bearing.sin()).collect(), bearing.to_degrees())
}
