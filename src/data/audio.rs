//! Recordings.

use std::io::Cursor;
use std::ops::RangeInclusive;

use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::io::MediaSourceStream;

const RATES: RangeInclusive<usize> = 4000..=768_000;
/// Of all channels together. A small file of silence can unpack to any length.
const MOST_SAMPLES: usize = 1 << 28;
/// A writer that cannot go back to fill in the length leaves 0 there, or at least this.
const UNKNOWN_LENGTH: usize = 0x7fff_0000;

#[derive(Debug, Clone, PartialEq)]
pub struct Sound {
    /// Samples a second.
    pub rate: usize,
    /// Full scale is ±1.
    pub samples: Vec<f32>,
}

/// Mixed down to one channel. The error says what is wrong, and the remedy.
pub fn decode(bytes: &[u8]) -> Result<Sound, String> {
    let (rate, channels) = decode_channels(bytes)?;
    if !RATES.contains(&rate) {
        return Err(format!("has {rate} samples a second; save it with {} to {}", RATES.start(), RATES.end()));
    }
    let samples = mixed(&channels);
    check_numbers(&samples, rate).map(|()| Sound { rate, samples })
}

/// The rate, and each channel's samples.
pub fn decode_channels(bytes: &[u8]) -> Result<(usize, Vec<Vec<f32>>), String> {
    let mut bytes = bytes.to_vec();
    if bytes.get(8..12) == Some(b"WAVE") {
        state_length(&mut bytes).ok_or("is cut short, or has no samples; save it again")?;
    }
    channels(bytes).map_err(|error| match error {
        Error::LimitError(_) => format!("is too long ({error}); use a part of it"),
        _ => format!("is no whole WAV, M4A, MP3, FLAC or AIFF recording ({error}); save it as one of those"),
    })
}

pub fn check_numbers(samples: &[f32], rate: usize) -> Result<(), String> {
    match samples.iter().position(|sample| !sample.is_finite()) {
        Some(at) => Err(format!("has a sample that is no number, at {:.3} s; save it again", at as f64 / rate as f64)),
        None => Ok(()),
    }
}

fn channels(bytes: Vec<u8>) -> Result<(usize, Vec<Vec<f32>>), Error> {
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let mut file =
        symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default())?;
    let track =
        file.default_track(TrackType::Audio).and_then(|track| Some((track.id, track.codec_params.as_ref()?.audio()?)));
    let (id, codec) = track.ok_or(Error::Unsupported("it has no sound"))?;
    let mut decoder = symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?;
    let (mut rate, mut channels, mut planes) = (0, Vec::<Vec<f32>>::new(), Vec::new());
    while let Some(packet) = file.next_packet()? {
        if packet.track_id != id {
            continue;
        }
        let sound = decoder.decode(&packet)?;
        sound.copy_to_vecs_planar(&mut planes);
        rate = sound.spec().rate() as usize;
        channels.resize(planes.len(), Vec::new());
        channels.iter_mut().zip(&planes).for_each(|(channel, plane)| channel.extend(plane));
        if channels.iter().map(Vec::len).sum::<usize>() > MOST_SAMPLES {
            return Err(Error::LimitError("2²⁸ samples"));
        }
    }
    if channels.is_empty() { Err(Error::Unsupported("it has no samples")) } else { Ok((rate, channels)) }
}

/// The mean, once any channel in opposite phase to the loudest is inverted, since it would cancel that.
fn mixed(channels: &[Vec<f32>]) -> Vec<f32> {
    let product = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let loudest = channels.iter().max_by(|a, b| product(a, a).total_cmp(&product(b, b))).expect("there is a channel");
    let mut mix = vec![0.0; loudest.len()];
    for channel in channels {
        let sign = if product(channel, loudest) < 0.0 { -1.0 } else { 1.0 };
        mix.iter_mut().zip(channel).for_each(|(sum, sample)| *sum += sign * sample / channels.len() as f32);
    }
    mix
}

/// The library needs the samples' length in their own chunk. RF64 keeps it in another, and a pipe gives none.
fn state_length(file: &mut [u8]) -> Option<()> {
    let (mut at, mut elsewhere) = (12, None);
    while file.get(at..at + 8)?[..4] != *b"data" {
        if file[at..].starts_with(b"ds64") {
            elsewhere = Some(number(file.get(at + 16..at + 24)?)).filter(|&length| length > 0);
        }
        // A tag that a recorder wrote badly should not cost the sound.
        if !file[at..].starts_with(b"fmt ") {
            file[at..at + 4].copy_from_slice(b"JUNK");
        }
        at = at.checked_add(8 + number(&file[at + 4..at + 8]).next_multiple_of(2))?;
    }
    let (stated, rest) = (number(&file[at + 4..at + 8]), file.len() - at - 8);
    let length = if (1..UNKNOWN_LENGTH).contains(&stated) { stated } else { elsewhere.unwrap_or(rest) };
    file[at + 4..at + 8].copy_from_slice(&u32::try_from(length).ok().filter(|_| length <= rest)?.to_le_bytes());
    file[..8].copy_from_slice(b"RIFF\xff\xff\xff\xff");
    Some(())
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
    fn rf64_ends_where_its_own_chunk_says() {
        let plain = written(1, 16, SampleFormat::Int);
        let (format, samples) = (&plain[12..plain.len() - 16], &plain[plain.len() - 8..]);
        let lengths = [0u64, 8, 4].map(u64::to_le_bytes).concat();
        let start = b"RF64\xff\xff\xff\xffWAVEds64\x18\0\0\0";
        let file = [&start[..], &lengths, format, b"data\xff\xff\xff\xff", samples, b"JUNK\0\0\0\0"].concat();
        assert_eq!(decode(&file), Ok(Sound { rate: 44_100, samples: WAVE.into() }));
    }

    #[test]
    fn channels_in_opposite_phase_do_not_cancel() {
        assert_eq!(
            mixed(&[WAVE.into(), WAVE.map(|sample| -sample).into()]).iter().map(|sample| sample.abs()).sum::<f32>(),
            1.75
        );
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
