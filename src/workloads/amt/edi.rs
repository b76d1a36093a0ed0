//! A station's impedances, from a file in the SEG's EDI format.

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;
use std::path::Path;

use num_complex::Complex64;

use crate::data::text_file;
use crate::error::{Error, Result};
use crate::sort;

const COMPONENTS: [&str; 4] = ["ZXX", "ZXY", "ZYX", "ZYY"];

pub struct Station {
    /// Latitude and longitude.
    pub degrees: [f64; 2],
    pub height: f64,
    /// By rising frequency.
    pub samples: Vec<Sample>,
}

/// In mV/km/nT. An empty value is NaN.
pub struct Sample {
    pub hertz: f64,
    pub tensor: [Complex64; 4],
    variances: [f64; 4],
    /// Of its x axis, in degrees east of north.
    rotation: f64,
}

/// Decimal, or `degrees:minutes:seconds`.
fn angle(text: &str) -> Option<f64> {
    let parts =
        text.split(':').zip([1.0, 60.0, 3600.0]).map(|(part, unit)| Some(part.parse::<f64>().ok()?.abs() / unit));
    parts
        .sum::<Option<f64>>()
        .filter(|size| *size <= 360.0)
        .map(|size| if text.starts_with('-') { -size } else { size })
}

impl Station {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text_file::read(path)?).map_err(|fault| Error::in_file(path, fault))
    }

    pub fn parse(content: &str) -> Result<Self, String> {
        let (mut keys, mut blocks, mut block) = (HashMap::new(), HashMap::<String, Vec<f64>>::new(), String::new());
        for (line, number) in
            content.to_uppercase().lines().map(str::trim).zip(1..).filter(|(line, _)| !line.starts_with(">!"))
        {
            if let Some(heading) = line.strip_prefix('>') {
                block = heading
                    .trim_start()
                    .split(|letter: char| letter.is_whitespace() || letter == '/')
                    .next()
                    .unwrap_or_default()
                    .into();
            } else if block == "HEAD" || block == "=DEFINEMEAS" {
                keys.extend(
                    line.split_once('=')
                        .map(|(key, value)| (key.trim().to_owned(), value.trim().trim_matches('"').to_owned())),
                );
            } else if block == "FREQ" || block == "ZROT" || COMPONENTS.iter().any(|name| block.starts_with(name)) {
                for word in line.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
                    let value = word
                        .replace('D', "E")
                        .parse()
                        .map_err(|_| format!("line {number} has a word that is no number; mend it"))?;
                    blocks.entry(block.clone()).or_default().push(value);
                }
            }
        }
        let key = |names: &[&str]| names.iter().find_map(|name| keys.get(*name));
        let place = key(&["LAT", "REFLAT"])
            .and_then(|text| angle(text))
            .zip(key(&["LONG", "LON", "REFLONG", "REFLON"]).and_then(|text| angle(text)));
        let number = |names| key(names).and_then(|text| text.parse::<f64>().ok()).filter(|value| value.is_finite());
        let (empty, feet) = (number(&["EMPTY"]).unwrap_or(1e32), key(&["UNITS"]).is_some_and(|units| units == "FT"));
        let height = number(&["ELEV", "REFELEV"]).filter(|height| height.abs() < 1e5).unwrap_or(0.0)
            * if feet { 0.3048 } else { 1.0 };

        let count = blocks.get("FREQ").map_or(0, Vec::len);
        if let Some(name) = ["FREQ", "ZXYR", "ZXYI", "ZYXR", "ZYXI"].iter().find(|&&name| !blocks.contains_key(name)) {
            return Err(format!("has no >{name} block; export the station as impedances, not spectra"));
        }
        if let Some((name, values)) =
            blocks.iter().filter(|(_, values)| values.len() != count).min_by_key(|(name, _)| *name)
        {
            return Err(format!("has {} values under >{name}, and {count} frequencies; export it again", values.len()));
        }
        // A block that is left out counts as zeros.
        let value = |name: &str, at: usize| {
            blocks.get(name).map_or(0.0, |values| {
                if values[at] == empty || values[at].abs() > 1e30 { f64::NAN } else { values[at] }
            })
        };
        let sample = |at| Sample {
            hertz: value("FREQ", at),
            tensor: COMPONENTS
                .map(|name| Complex64::new(value(&format!("{name}R"), at), value(&format!("{name}I"), at))),
            variances: COMPONENTS.map(|name| value(&format!("{name}.VAR"), at).max(0.0)),
            rotation: value("ZROT", at),
        };
        let mut samples = Vec::from_iter((0..count).map(sample).filter(|sample| sample.hertz > 0.0));
        sort::by(&mut samples, |a, b| a.hertz.total_cmp(&b.hertz));
        if samples.is_empty() {
            return Err("has no frequency above 0; export it again".into());
        }
        Ok(Self { degrees: place.ok_or("has no LAT and LONG under >HEAD; add them")?.into(), height, samples })
    }

    pub fn band(&self) -> [f64; 2] {
        [self.samples[0].hertz, self.samples[self.samples.len() - 1].hertz]
    }

    /// For TE, which is mode 0, or TM: the logarithm of the apparent resistivity, the phase, and the impedance's
    /// error as a share of it. They are interpolated in the logarithm of the frequency.
    pub fn sounding(&self, mode: usize, hertz: f64, strike: f64) -> Option<[f64; 3]> {
        let after = self.samples.partition_point(|sample| sample.hertz < hertz * (1.0 - 1e-9));
        let high = self.samples.get(after)?;
        if high.hertz < hertz * (1.0 + 1e-9) {
            return high.sounding(mode, strike);
        }
        let low = &self.samples[after.checked_sub(1)?];
        let (share, a, b) = (
            (hertz / low.hertz).ln() / (high.hertz / low.hertz).ln(),
            low.sounding(mode, strike)?,
            high.sounding(mode, strike)?,
        );
        Some([0, 1, 2].map(|at| a[at] + share * (b[at] - a[at])))
    }
}

impl Sample {
    pub fn sounding(&self, mode: usize, strike: f64) -> Option<[f64; 3]> {
        let (sine, cosine) = (strike - self.rotation).to_radians().sin_cos();
        let (along, across) = ([cosine, sine], [-sine, cosine]);
        let (electric, magnetic) = if mode == 0 { (along, across) } else { (across, along.map(|part| -part)) };
        // A component that plays no part may be empty.
        let factors = (0..4)
            .map(|at| (at, electric[at / 2] * magnetic[at % 2]))
            .filter(|(_, factor)| factor.is_nan() || factor.abs() > 1e-9);
        let impedance: Complex64 = factors.clone().map(|(at, factor)| self.tensor[at] * factor).sum();
        let variance: f64 = factors.map(|(at, factor)| self.variances[at] * factor * factor).sum();
        let datum =
            [(0.2 * impedance.norm_sqr() / self.hertz).ln(), impedance.arg(), variance.sqrt() / impedance.norm()];
        (datum[0].abs() < 25.0 && (0.0..FRAC_PI_2).contains(&datum[1])).then_some(datum)
    }
}
