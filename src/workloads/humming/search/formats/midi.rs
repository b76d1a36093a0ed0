//! The melody of a standard MIDI file: at each moment the highest note that sounds, on any channel but the drums'.

use std::collections::BTreeMap;

use midly::{Format, MetaMessage, MidiMessage, Smf, Timing, TrackEventKind};

const DRUM_CHANNEL: u8 = 9;
/// Until a file says otherwise.
const BEAT_SECONDS: f64 = 0.5;
const LONGEST_SECONDS: f64 = 7200.0;

/// Times are in seconds, and the pitch is in MIDI semitones.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Note {
    pub start: f64,
    pub end: f64,
    pub pitch: f32,
}

/// At least one note, in order and with no overlap. The error says what is wrong, and the remedy.
pub fn melody(bytes: &[u8]) -> Result<Vec<Note>, String> {
    let file = parse(bytes).map_err(|fault| format!("is not a whole MIDI file ({fault}); export it again"))?;
    if file.header.format == Format::Sequential {
        return Err("is a MIDI file of type 2, which holds several pieces; export one as type 0 or 1".into());
    }
    let mut events = Vec::new();
    for (track, timed) in file.tracks.iter().enumerate() {
        let mut tick = 0;
        for event in timed {
            tick += u64::from(event.delta.as_int());
            events.push((tick, track, event.kind));
        }
    }
    events.sort_by_key(|&(tick, ..)| tick);

    let (mut notes, mut beat_seconds, mut now, mut then) = (Vec::<Note>::new(), BEAT_SECONDS, 0.0, 0);
    // How often each key is down, by key, track and channel. A repeated note may begin before its twin ends.
    let mut down = BTreeMap::<(u8, usize, u8), usize>::new();
    for (tick, track, kind) in events {
        let start = now;
        now += (tick - then) as f64 * tick_seconds(file.header.timing, beat_seconds);
        then = tick;
        if let Some((&(key, ..), _)) = down.last_key_value().filter(|_| now > start) {
            match notes.last_mut() {
                Some(last) if last.end == start && last.pitch == f32::from(key) => last.end = now,
                _ => notes.push(Note { start, end: now, pitch: key.into() }),
            }
        }
        match kind {
            TrackEventKind::Meta(MetaMessage::Tempo(micros)) => beat_seconds = f64::from(micros.as_int()) / 1e6,
            TrackEventKind::Meta(MetaMessage::EndOfTrack) => down.retain(|&(_, owner, _), _| owner != track),
            TrackEventKind::Midi { channel, message } if channel != DRUM_CHANNEL => match message {
                MidiMessage::NoteOn { key, vel } if vel > 0 => {
                    *down.entry((key.into(), track, channel.into())).or_default() += 1;
                }
                MidiMessage::NoteOn { key, .. } | MidiMessage::NoteOff { key, .. } => {
                    let key = (key.into(), track, channel.into());
                    if let Some(count) = down.remove(&key).filter(|&count| count > 1) {
                        down.insert(key, count - 1);
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }
    match notes.last() {
        None => Err("has no notes outside the drum channel; export it with its melody".into()),
        Some(last) if last.end <= LONGEST_SECONDS => Ok(notes),
        Some(_) => Err("lasts more than two hours; check its tempo, or split it".into()),
    }
}

fn parse(bytes: &[u8]) -> Result<Smf<'_>, String> {
    // Our own look at the header, since midly overflows on a frame rate of -128 and overlooks missing tracks.
    let header = bytes.windows(14).take(64).find(|header| header.starts_with(b"MThd")).ok_or("it has no header")?;
    if header[12] == 0x80 || header[12..] == [0, 0] || (header[12] > 0x80 && header[13] == 0) {
        return Err("its header gives no usable length of a tick".into());
    }
    let file = Smf::parse(bytes).map_err(|error| error.to_string())?;
    // It also stops quietly at a damaged event, which would leave half a song.
    let end = TrackEventKind::Meta(MetaMessage::EndOfTrack);
    let whole = file.tracks.iter().filter(|track| track.iter().any(|event| event.kind == end)).count();
    if whole < usize::from(u16::from_be_bytes([header[10], header[11]])) {
        return Err("a track is damaged or cut short".into());
    }
    Ok(file)
}

fn tick_seconds(timing: Timing, beat_seconds: f64) -> f64 {
    match timing {
        Timing::Metrical(ticks) => beat_seconds / f64::from(ticks.as_int()),
        Timing::Timecode(frames, ticks) => 1.0 / (f64::from(frames.as_f32()) * f64::from(ticks)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// A file with 4 ticks to a beat. Each track gets its end.
    fn file(format: u8, tracks: &[&[u8]]) -> Vec<u8> {
        let mut bytes = [b"MThd", &[0, 0, 0, 6, 0, format, 0, tracks.len() as u8, 0, 4][..]].concat();
        for track in tracks {
            bytes.extend([b"MTrk", &[0, 0, 0, track.len() as u8 + 4][..], track, &[0, 0xff, 0x2f, 0]].concat());
        }
        bytes
    }

    fn read(bytes: &[u8]) -> Vec<(f64, f64, f32)> {
        melody(bytes).unwrap().iter().map(|note| (note.start, note.end, note.pitch)).collect()
    }

    /// Two beats, with running status and a velocity of 0 for "off".
    const TUNE: &[u8] = &[0, 0x90, 60, 90, 4, 60, 0, 0, 62, 90, 4, 0x80, 62, 0];

    #[test]
    fn a_tempo_change_in_another_track_applies_from_its_tick() {
        assert_eq!(read(&file(0, &[TUNE])), [(0.0, 0.5, 60.0), (0.5, 1.0, 62.0)]);
        let a_second_a_beat = [6, 0xff, 0x51, 3, 0x0f, 0x42, 0x40];
        assert_eq!(read(&file(1, &[&a_second_a_beat, TUNE])), [(0.0, 0.5, 60.0), (0.5, 1.25, 62.0)]);
    }

    #[test]
    fn the_highest_note_wins_and_drums_do_not_count() {
        let (held, drums) = ([0, 0x91, 61, 90, 12, 61, 0], [0, 0x99, 80, 90, 16, 80, 0]);
        assert_eq!(read(&file(1, &[TUNE, &held, &drums])), [(0.0, 0.5, 61.0), (0.5, 1.0, 62.0), (1.0, 1.5, 61.0)]);
        assert!(melody(&file(0, &[&drums])).unwrap_err().contains("no notes"));
    }

    #[test]
    fn type_2_and_every_cut_are_refused() {
        assert!(melody(&file(2, &[TUNE])).unwrap_err().contains("type 2"));
        let whole = file(1, &[TUNE, TUNE]);
        // The last byte only says that the end of the track carries no data.
        assert!((0..whole.len() - 1).all(|length| melody(&whole[..length]).is_err()));
    }

    proptest! {
        #![proptest_config(seeded(2048))]

        #[test]
        fn a_damaged_file_gives_ordered_notes_or_an_error(damage in prop::collection::vec((0..66usize, any::<u8>()), 1..4)) {
            let mut bytes = file(1, &[TUNE, TUNE]);
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(notes) = melody(&bytes) {
                prop_assert!(notes.iter().all(|note| note.start < note.end && note.end <= LONGEST_SECONDS));
                prop_assert!(notes.windows(2).all(|pair| pair[0].end <= pair[1].start));
            }
        }
    }
}
