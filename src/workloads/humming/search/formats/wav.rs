//! WAV files of integers or floats, mixed down to one channel.
//!
//! `hound` is not used, since it refuses 64-bit floats and the files that a recorder writes to a pipe.

use std::ops::RangeInclusive;

const INTEGER: usize = 1;
const FLOAT: usize = 3;
const EXTENSIBLE: usize = 0xfffe;
const RATES: RangeInclusive<usize> = 4000..=768_000;
/// A writer that cannot go back to fill in the length leaves 0 there, or at least this.
const UNKNOWN_LENGTH: usize = 0x7fff_0000;

#[derive(Debug, Clone, PartialEq)]
pub struct Sound {
    /// Samples a second.
    pub rate: usize,
    /// Full scale is ±1.
    pub samples: Vec<f32>,
}

/// The error says what is wrong, and the remedy.
pub fn decode(bytes: &[u8]) -> Result<Sound, String> {
    read(bytes).map_err(|fault| format!("{fault}; save it as a WAV file of 8 to 32-bit integers or of floats"))
}

fn read(bytes: &[u8]) -> Result<Sound, String> {
    if !bytes.starts_with(b"RIFF") || bytes.get(8..12) != Some(b"WAVE") {
        return Err("is not a WAV file".into());
    }
    let format = chunk(bytes, b"fmt ").filter(|format| format.len() >= 16).ok_or("does not state its format")?;
    let data = chunk(bytes, b"data").ok_or("is cut short, or has no samples")?;
    let [tag, channels, rate, stride] = [0..2, 2..4, 4..8, 12..14].map(|field| number(&format[field]));
    let tag = format.get(24..26).filter(|_| tag == EXTENSIBLE).map_or(tag, number);
    let width = stride.checked_div(channels).filter(|width| width * channels == stride).unwrap_or(0);
    let sample: fn(&[u8]) -> f32 = match (tag, width) {
        (INTEGER, 1) => |bytes| (f32::from(bytes[0]) - 128.0) / 128.0,
        // Samples fill their bytes from the top, however many bits they have.
        (INTEGER, 2..=4) => |bytes| (number(bytes) << (32 - 8 * bytes.len())) as i32 as f32 / -(i32::MIN as f32),
        (FLOAT, 4) => |bytes| f32::from_bits(number(bytes) as u32),
        (FLOAT, 8) => |bytes| f64::from_le_bytes(bytemuck::pod_read_unaligned(bytes)) as f32,
        _ => {
            return Err(format!(
                "is compressed or damaged (format {tag}, {channels} channels, {width} bytes a sample)"
            ));
        }
    };
    if !RATES.contains(&rate) {
        return Err(format!("has {rate} samples a second, which is outside {} to {}", RATES.start(), RATES.end()));
    }
    let mix = |instant: &[u8]| instant.chunks(width).map(sample).sum::<f32>() / channels as f32;
    let samples: Vec<f32> = data.chunks_exact(stride).map(mix).collect();
    match samples.iter().position(|sample| !sample.is_finite()) {
        Some(at) => Err(format!("has a sample that is no number, at {:.3} s", at as f64 / rate as f64)),
        None => Ok(Sound { rate, samples }),
    }
}

fn chunk<'a>(file: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let mut rest = &file[12..];
    loop {
        let (header, body) = rest.split_at_checked(8)?;
        let length = number(&header[4..]);
        if header.starts_with(name) {
            return if (1..UNKNOWN_LENGTH).contains(&length) { body.get(..length) } else { Some(body) };
        }
        rest = body.get(length.checked_next_multiple_of(2)?..)?;
    }
}

fn number(little_endian: &[u8]) -> usize {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use hound::{SampleFormat, WavSpec, WavWriter};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const WAVE: [f32; 4] = [0.0, 0.5, -1.0, -0.25];

    /// The wave in the first channel, and silence in the others.
    fn written(channels: u16, bits_per_sample: u16, sample_format: SampleFormat) -> Vec<u8> {
        let (mut bytes, spec) = (Vec::new(), WavSpec { channels, sample_rate: 44_100, bits_per_sample, sample_format });
        let mut writer = WavWriter::new(Cursor::new(&mut bytes), spec).unwrap();
        for sample in WAVE.iter().flat_map(|&sample| [sample, 0.0, 0.0].into_iter().take(channels.into())) {
            match sample_format {
                SampleFormat::Float => writer.write_sample(sample).unwrap(),
                SampleFormat::Int => {
                    writer.write_sample((sample * 2f32.powi(i32::from(bits_per_sample) - 1)) as i32).unwrap()
                }
            }
        }
        writer.finalize().unwrap();
        bytes
    }

    #[test]
    fn every_depth_and_number_of_channels_gives_the_same_wave() {
        let formats =
            [8, 16, 24, 32].map(|bits| (bits, SampleFormat::Int)).into_iter().chain([(32, SampleFormat::Float)]);
        for ((bits, format), channels) in formats.flat_map(|format| [1, 2, 3].map(|channels| (format, channels))) {
            let samples = WAVE.iter().map(|sample| sample / f32::from(channels)).collect();
            assert_eq!(decode(&written(channels, bits, format)), Ok(Sound { rate: 44_100, samples }), "{bits} bits");
        }
    }

    #[test]
    fn doubles_from_a_pipe_are_read_past_a_chunk_of_odd_length() {
        let header = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\x03\0\x01\0\x40\x1f\0\0\0\xfa\0\0\x08\0\x40\0";
        let file = |wave: [f32; 4]| {
            let samples = wave.map(|sample| f64::from(sample).to_le_bytes()).concat();
            [header, &b"LIST\x01\0\0\0x\0data\xff\xff\xff\xff"[..], &samples].concat()
        };
        assert_eq!(decode(&file(WAVE)), Ok(Sound { rate: 8000, samples: WAVE.into() }));
        assert!(decode(&file([f32::NAN; 4])).unwrap_err().contains("no number"));
    }

    #[test]
    fn every_cut_is_refused() {
        let whole = written(2, 16, SampleFormat::Int);
        assert!((0..whole.len()).all(|length| decode(&whole[..length]).is_err()));
    }

    proptest! {
        #![proptest_config(seeded(2048))]

        #[test]
        fn a_damaged_header_gives_numbers_or_an_error(damage in prop::collection::vec((0..68usize, any::<u8>()), 1..4)) {
            let mut bytes = written(2, 32, SampleFormat::Float);
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(sound) = decode(&bytes) {
                prop_assert!(RATES.contains(&sound.rate) && sound.samples.iter().all(|sample| sample.is_finite()));
            }
        }
    }
}
