//! The `sift` workload: Lowe's keypoints and their descriptors, and the matches between two pictures.

mod check;
mod cpu;
mod cuda;
mod extrema;
mod histograms;
mod matching;
mod pyramid;
#[cfg(test)]
mod tests;
mod windows;

use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::simple::picture::{self, Source};
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Laps, Layout, Outline, Problem,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::data::{Picture, photos};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Content, Figure, Quantity};
use crate::target::{Engine, usable_threads};
use crate::{hash, text};

/// The bytes of a descriptor.
const LENGTH: usize = 128;
/// Places in an octave are counted in 32 bits.
const MOST_PIXELS: usize = 1 << 26;
/// A match is correct if the homography takes the first keypoint this near to the second.
const CORRECT_PIXELS: f64 = 3.0;
const ASTRONAUT_WARP: Homography = [
    [0.7635676549954341, 0.38423645320197036, -31.11207173137626],
    [-0.35796387520525447, 0.6847499210052864, 179.0685522423511],
    [0.00020525451559934318, -0.00010262725779967159, 1.0],
];

type Homography = [[f64; 3]; 3];
/// x, y and σ in the picture's pixels, and the angle in degrees.
type Keypoint = [f32; 4];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::paths", skip_serializing)]
    path: Vec<PathBuf>,
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
    homography: Option<Homography>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::up_to::<1, _, _>")]
    contrast: f64,
    #[serde(deserialize_with = "field::up_to::<1000, _, _>")]
    edge_ratio: f64,
    #[serde(deserialize_with = "field::up_to::<1, _, _>")]
    match_ratio: f64,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { contrast: 0.04, edge_ratio: 10.0, match_ratio: 0.8 }
    }
}

pub struct Sift {
    pictures: Vec<Source>,
    homography: Option<Homography>,
    parameters: Parameters,
    /// In each picture, the keypoints that rounding alone changes. `generate` counts them.
    unstable: OnceLock<Vec<usize>>,
}

impl Benchmark for Sift {
    type Data = Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("too small for an octave", "data.size = [3, 40]"),
        ("one octave", "data.size = [7, 9]"),
        ("a thin strip", "data.size = [600, 14]"),
        ("odd sides", "data.size = [211, 157]"),
        (
            "faint keypoints",
            "data.size = [150, 200]\nparameters = { contrast = 0.01, edge_ratio = 30, match_ratio = 1 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] = &[("512", "")];
    const MODULES: &[&str] = &["pyramid", "keypoints", "descriptors", "matching"];

    fn score_columns() -> Vec<Quantity> {
        [("keypoints", "Keypoints"), ("matches", "Matches"), ("correct_matches", "Correct matches")]
            .map(|(column, label)| Quantity::higher(column, label))
            .into()
    }

    fn new(data: &Data, parameters: &Parameters) -> Result<Self> {
        let (pictures, homography) = match &data.path[..] {
            [] => {
                let pair = [("astronaut", photos::ASTRONAUT), ("its synthetic warp", photos::ASTRONAUT_WARPED)];
                let is_tiled = data.size.is_some_and(|size| size.iter().any(|&side| side > 512));
                (
                    pair.map(|(label, photo)| (label.into(), photos::decode(photo))).into(),
                    (!is_tiled).then_some(ASTRONAUT_WARP),
                )
            }
            paths @ ([_] | [_, _]) => {
                let read = |path: &PathBuf| Ok((text::name_of(path), Picture::read(path, true)?));
                (paths.iter().map(read).collect::<Result<Vec<_>>>()?, None)
            }
            _ => return Err(Error::Input("`data.path` must name one picture, or two to match".into())),
        };
        let pictures =
            Vec::from_iter(pictures.into_iter().map(|(label, picture)| Source::of(label, Some(picture), data.size)));
        if pictures.iter().any(|picture| picture.pixels() > MOST_PIXELS) {
            return Err(Error::Input(format!("`sift` takes at most {MOST_PIXELS} pixels; lower `data.size`")));
        }
        Ok(Self {
            pictures,
            homography: data.homography.or(homography),
            parameters: *parameters,
            unstable: OnceLock::new(),
        })
    }
}

impl Sift {
    fn sizes(&self) -> Vec<[usize; 2]> {
        self.pictures.iter().map(|picture| [picture.width, picture.height]).collect()
    }

    /// The two keypoints of each match.
    fn matches<'a>(&self, outputs: &'a [Array]) -> impl Iterator<Item = [Keypoint; 2]> + use<'a> {
        let nearest = outputs.get(4).map_or(&[][..], Array::values::<i32>).iter().enumerate();
        nearest
            .filter_map(|(at, &other)| Some([keypoints(&outputs[0])[at], *keypoints(&outputs[2]).get(other as usize)?]))
    }
}

fn keypoints(array: &Array) -> &[Keypoint] {
    bytemuck::cast_slice(array.values::<f32>())
}

impl Problem for Sift {
    fn outline(&self) -> Outline {
        let names = [["image", "keypoints", "descriptors"], ["second_image", "second_keypoints", "second_descriptors"]];
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (picture, [image, keypoints, descriptors]) in self.pictures.iter().zip(names) {
            inputs.push(Layout::of::<u8>(image, &[picture.height, picture.width]));
            outputs.push(Layout::of::<f32>(keypoints, &[picture.pixels(), 4]).varying());
            outputs.push(Layout::of::<u8>(descriptors, &[picture.pixels(), LENGTH]).varying());
        }
        outputs
            .extend((inputs.len() == 2).then(|| Layout::of::<i32>("matches", &[self.pictures[0].pixels()]).varying()));
        let pixels = self.pictures.iter().map(Source::pixels).sum();
        Outline {
            summary: Vec::from_iter(self.pictures.iter().map(Source::summary)).join(", against "),
            data_hash: hash::digest(self.pictures.iter().map(|picture| &picture.hash)),
            inputs,
            outputs,
            // Six float layers to an octave and one to spare, from twice the size down.
            working_bytes: 150.0 * pixels as f64,
            items: pixels,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.pictures.iter().zip(&mut *inputs).for_each(|(picture, image)| picture.fill_grey(image.bytes_mut()));
        let (pool, mut plain) = (ThreadPool::new(usable_threads())?, cpu::Extractor::new(None, self));
        let features = plain.find(&pool, inputs, &mut Laps::default());
        let pairs = features.iter().zip(plain.find_again_with_noise(&pool));
        let differing = |(a, b): (&cpu::Features, cpu::Features)| check::OURS.differing((&a.0, &a.1), (&b.0, &b.1));
        self.unstable.get_or_init(|| pairs.map(differing).collect());
        // The matches follow from an engine's own descriptors, so only their number of rows is needed.
        for (at, array) in expected.iter_mut().enumerate() {
            *array = Array::zeroed(&array.layout().with_rows(features[at / 2 % 2].0.len()));
        }
        cpu::write(&features, expected)
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        check::compare(&check::OURS, self, expected, outputs)
    }

    fn check_peer(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        check::compare(&check::PEERS, self, expected, outputs)
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let level = (engine == Engine::Tuned).then_some(level);
        let mut extractor = cpu::Extractor::new(level, self);
        CpuEngine::in_modules(level.map_or("plain loops", lanes::name), move |pool, inputs, outputs, laps| {
            cpu::write(&extractor.find(pool, inputs, laps), outputs)?;
            if let [_, first, _, second, matches] = outputs {
                matches.set_rows(first.layout().shape[0])?;
                let ([first, second], ratio) =
                    ([first, second].map(|array| array.bytes().as_chunks().0), self.parameters.match_ratio);
                match level {
                    None => matching::textbook(pool, first, second, ratio, matches.values_mut()),
                    Some(level) => matching::tuned(pool, level, first, second, ratio, matches.values_mut()),
                }
            }
            laps.mark();
            Ok(())
        })
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.parameters)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.sizes(), self.parameters.match_ratio)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let correct = self.homography.map(|rows| {
            let is_correct = |[from, to]: &[Keypoint; 2]| {
                let [x, y, scale] = rows.map(|[a, b, c]| a * f64::from(from[0]) + b * f64::from(from[1]) + c);
                (x / scale - f64::from(to[0])).hypot(y / scale - f64::from(to[1])) <= CORRECT_PIXELS
            };
            self.matches(outputs).filter(is_correct).count()
        });
        let counts = [keypoints(&outputs[0]).len(), self.matches(outputs).count()];
        counts.into_iter().chain(correct).map(|count| count as f64).collect()
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let marked = |(at, picture): (usize, &Source)| {
            let (mut grey, found) = (vec![0; picture.pixels()], keypoints(&outputs[2 * at]));
            picture.fill_grey(&mut grey);
            grey.iter_mut().for_each(|grey| *grey /= 2);
            for &[x, y, sigma, _] in found {
                for (sine, cosine) in (0..64).map(|step| (step as f32 / 10.0).sin_cos()) {
                    let [x, y] = [x + sigma * cosine, y + sigma * sine].map(|place| place.round() as usize);
                    grey[y.min(picture.height - 1) * picture.width + x.min(picture.width - 1)] = 255;
                }
            }
            picture::reduced(format!("{} keypoints", found.len()), picture.tile_size(), |x, y| {
                grey[y * picture.width + x]
            })
        };
        Some(Figure {
            title: "Keypoints".into(),
            caption: "Each is a circle, with its scale as the radius.".into(),
            content: Content::ImageGrid { images: self.pictures.iter().enumerate().map(marked).collect() },
        })
    }
}
