//! The two signals: from recordings, from tables, or synthetic.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::data::array::{self, Array};
use crate::data::listing::has_extension;
use crate::data::table::{Column, Table};
use crate::data::{audio, limits::MOST_SAMPLES};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::workloads::simple::picture::tile_row;
use crate::{hash, text};

const RECORDINGS: &[&str] = &["wav", "wave", "rf64", "flac", "mp3", "m4a", "aif", "aiff"];
const SYNTHETIC_SAMPLES: usize = 1 << 16;
/// Within these, float32 holds every product of the spectra.
const NORMS: std::ops::RangeInclusive<f64> = 1e-11..=1e13;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::paths", skip_serializing)]
    path: Vec<PathBuf>,
    /// Of a table, or a recording's channels by number.
    columns: Option<[Column; 2]>,
    /// The first sample that is used, and the one after the last.
    window: Option<[usize; 2]>,
    #[serde(deserialize_with = "lengths")]
    size: Option<[usize; 2]>,
}

fn lengths<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[usize; 2]>, D::Error> {
    field::one_or_two::<MOST_SAMPLES, _, _>(from, "the length of both signals, or a list of the two")
}

#[derive(Clone)]
pub struct Signals {
    pub lengths: [usize; 2],
    pub hash: String,
    label: String,
    /// Without them the signals are synthetic.
    samples: Option<Arc<[Vec<f32>; 2]>>,
}

impl Signals {
    pub fn new(data: &Data) -> Result<Self> {
        let column = |at: usize| data.columns.as_ref().map(|columns| &columns[at..=at]);
        let (mut signals, rates) = match &data.path[..] {
            [] => {
                let lengths = data.size.unwrap_or([SYNTHETIC_SAMPLES; 2]);
                return Ok(Self { lengths, hash: "synthetic".into(), label: "synthetic noise".into(), samples: None });
            }
            [both] => read(both, 2, data.columns.as_ref().map(|columns| &columns[..])).map(|(two, _)| (two, None))?,
            [x, y] => {
                let ((x, x_rate), (y, y_rate)) = (read(x, 1, column(0))?, read(y, 1, column(1))?);
                ([x, y].concat(), x_rate.zip(y_rate))
            }
            [.., third] => return Err(Error::in_file(third, "is one file too many; give one or two in `data.path`")),
        };
        let files = [&data.path[0], &data.path[data.path.len() - 1]];
        if let Some((x, y)) = rates.filter(|(x, y)| x != y) {
            return Err(Error::in_file(files[1], format!("has {y} samples a second, and the other {x}; resample one")));
        }
        for (signal, file) in signals.iter_mut().zip(files) {
            if let Some([first, end]) = data.window {
                let fault = format!("has {} samples, so `window` cannot be [{first}, {end}]; mend it", signal.len());
                let part = signal.get(first..end).filter(|part| !part.is_empty());
                *signal = part.ok_or_else(|| Error::in_file(file, fault))?.to_vec();
            }
            match norm(signal) {
                0.0 => return Err(Error::in_file(file, "has a signal that is all zeros; choose other `columns`")),
                norm if !NORMS.contains(&norm) => {
                    let fault =
                        format!("has a signal of norm {norm:.1e}, beyond float32 products; scale it nearer to 1");
                    return Err(Error::in_file(file, fault));
                }
                _ => {}
            }
        }
        let signals: [Vec<f32>; 2] = signals.try_into().expect("there are two");
        Ok(Self {
            lengths: data.size.unwrap_or(signals.each_ref().map(Vec::len)),
            hash: hash::digest(signals.iter().map(|signal| bytemuck::cast_slice::<_, u8>(signal))),
            label: Vec::from_iter(data.path.iter().map(|file| text::name_of(file))).join(" and "),
            samples: Some(Arc::new(signals)),
        })
    }

    pub fn summary(&self) -> String {
        format!("{} against {} samples of {}", self.lengths[0], self.lengths[1], self.label)
    }

    pub fn cut(&self, lengths: [usize; 2]) -> Self {
        Self { lengths, ..self.clone() }
    }

    /// Synthetic signals are noise, and the first holds the second at the lag of a seventh of its length.
    pub fn fill(&self, x: &mut [f32], y: &mut [f32]) {
        if let Some(samples) = &self.samples {
            return [x, y].into_iter().zip(&**samples).for_each(|(to, from)| tile_row(to, from));
        }
        let (mut noise, lag) = (Stream::new(0, 0), x.len() / 7);
        x.iter_mut().chain(&mut *y).for_each(|sample| *sample = noise.symmetric(0.5) as f32);
        x[lag..].iter_mut().zip(&*y).for_each(|(x, y)| *x += y);
    }
}

pub fn norm(signal: &[f32]) -> f64 {
    signal.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>().sqrt()
}

/// So many of a file's signals, and its rate if it is a recording.
fn read(path: &Path, count: usize, columns: Option<&[Column]>) -> Result<(Vec<Vec<f32>>, Option<usize>)> {
    let unclear = |found: usize, what: &str| {
        let remedy = if found < count { "give a second file too" } else { "choose with `columns`" };
        Error::in_file(path, format!("has {found} {what}, where {count} can be used; {remedy}"))
    };
    if has_extension(path, RECORDINGS) {
        let bytes = fs::read(path).map_err(|error| format!("cannot be read ({error}); check `data.path`"));
        let decoded = bytes.and_then(|bytes| audio::decode_channels(&bytes)).and_then(|(rate, channels)| {
            channels.iter().try_for_each(|channel| audio::check_numbers(channel, rate)).map(|()| (rate, channels))
        });
        let (rate, channels) = decoded.map_err(|fault| Error::in_file(path, fault))?;
        let channel = |column: &Column| match column {
            Column::Numbered(number) if *number <= channels.len() => Ok(channels[number - 1].clone()),
            _ => Err(Error::in_file(path, format!("has channels 1 to {}; give those in `columns`", channels.len()))),
        };
        return match columns {
            Some(columns) => Ok((columns.iter().map(channel).collect::<Result<_>>()?, Some(rate))),
            None if channels.len() == count => Ok((channels, Some(rate))),
            None => Err(unclear(channels.len(), "channels")),
        };
    }
    if let Some(list) =
        array::is_array(path).then(|| Array::read(path)).transpose()?.filter(|list| list.sides.len() == 1)
    {
        let signal = Vec::from_iter((0..list.sides[0]).map(|at| list.number(at) as f32));
        return if count == 1 { Ok((vec![signal], None)) } else { Err(unclear(1, "signal")) };
    }
    let names = columns.into_iter().flatten().filter_map(Column::name);
    let table = Table::read(path, &Vec::from_iter(names), None)?;
    let places = match (columns, table.others(&[])) {
        (Some(columns), _) => table.find_all(columns)?,
        (None, places) if places.len() == count => places,
        (None, places) => return Err(unclear(places.len(), "columns")),
    };
    let mut signals = vec![Vec::new(); count];
    table.for_each_row(|row| {
        signals
            .iter_mut()
            .zip(&places)
            .try_for_each(|(signal, &at)| row.number(at).map(|value| signal.push(value as f32)))
    })?;
    Ok((signals, None))
}
