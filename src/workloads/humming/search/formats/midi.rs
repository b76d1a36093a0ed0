//! The melody of a standard MIDI file: at each moment the highest note that sounds, on any channel but the drums'.

use std::collections::{BTreeMap, HashMap};

use midly::{EventIter, Format, Header, MetaMessage, MidiMessage, Timing, TrackEventKind};

use crate::sort;

const DRUM_CHANNEL: u8 = 9;
/// All Sound Off, All Notes Off, and the changes of mode that imply it.
const SILENCING_CONTROLLERS: [u8; 6] = [120, 123, 124, 125, 126, 127];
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

/// A key's number, track and channel.
type Key = (u8, usize, u8);

#[derive(Clone, Copy, PartialEq)]
enum Event {
    /// Seconds to a beat.
    Tempo(f64),
    Press(Key),
    /// With the number of later releases of the key that no later press accounts for.
    Release(Key, usize),
    /// Of a track's channel, or of the whole track.
    Silence(usize, Option<u8>),
}

/// At least one note, in order and with no overlap. The error says what is wrong, and the remedy.
pub fn melody(bytes: &[u8]) -> Result<Vec<Note>, String> {
    let (header, mut events) =
        parse(bytes).map_err(|fault| format!("is not a whole MIDI file ({fault}); export it again"))?;
    if header.format == Format::Sequential {
        return Err("is a MIDI file of type 2, which holds several pieces; export one as type 0 or 1".into());
    }
    sort::by_key(&mut events, |&(tick, _)| tick);
    count_spare_releases(&mut events);

    let (mut notes, mut beat_seconds, mut now, mut then) = (Vec::<Note>::new(), BEAT_SECONDS, 0.0, 0);
    // How often each key is down. A repeated note may begin before its twin ends.
    let mut down = BTreeMap::<Key, usize>::new();
    for (tick, event) in events {
        let start = now;
        now += (tick - then) as f64 * tick_seconds(header.timing, beat_seconds);
        then = tick;
        if let Some((&(key, ..), _)) = down.last_key_value().filter(|_| now > start) {
            match notes.last_mut() {
                Some(last) if last.end == start && last.pitch == f32::from(key) => last.end = now,
                _ => notes.push(Note { start, end: now, pitch: key.into() }),
            }
        }
        match event {
            Event::Tempo(seconds) => beat_seconds = seconds,
            Event::Press(key) => *down.entry(key).or_default() += 1,
            // A key that was pressed twice stays down only if another release is to come.
            Event::Release(key, spare) => {
                if let Some(count) = down.remove(&key).map(|count| spare.min(count - 1)).filter(|&count| count > 0) {
                    down.insert(key, count);
                }
            }
            Event::Silence(track, channel) => {
                down.retain(|key, _| key.1 != track || channel.is_some_and(|channel| key.2 != channel));
            }
        }
    }
    match notes.last() {
        None => Err("has no notes outside the drum channel; export it with its melody".into()),
        Some(last) if last.end <= LONGEST_SECONDS => Ok(notes),
        Some(_) => Err("lasts more than two hours; check its tempo, or split it".into()),
    }
}

fn count_spare_releases(events: &mut [(u64, Event)]) {
    let mut later = HashMap::<Key, usize>::new();
    for (_, event) in events.iter_mut().rev() {
        match event {
            Event::Press(key) => drop(later.entry(*key).and_modify(|count| *count = count.saturating_sub(1))),
            Event::Release(key, spare) => {
                *spare = later.get(key).copied().unwrap_or(0);
                later.insert(*key, *spare + 1);
            }
            _ => {}
        }
    }
}

/// The events, each with its tick.
fn parse(bytes: &[u8]) -> Result<(Header, Vec<(u64, Event)>), String> {
    // Our own look at the header, since midly overflows on a frame rate of -128 and overlooks missing tracks.
    let start = bytes.windows(14).take(256).position(|header| header.starts_with(b"MThd")).ok_or("it has no header")?;
    let file = &bytes[start..];
    if file[12] == 0x80 || file[12..14] == [0, 0] || (file[12] > 0x80 && file[13] == 0) {
        return Err("its header gives no usable length of a tick".into());
    }
    let (header, mut tracks) = midly::parse(file).map_err(|error| error.to_string())?;
    let (mut events, mut count, damaged) = (Vec::new(), 0, "a track is damaged or cut short");
    while let (chunk, Some(Ok(track))) = (tracks.unread(), tracks.next()) {
        let is_all_there = chunk.get(4..8) == Some(&(track.unread().len() as u32).to_be_bytes());
        events.extend(track_events(track.unread().to_vec(), count, is_all_there).ok_or(damaged)?);
        count += 1;
    }
    if count < usize::from(u16::from_be_bytes([file[10], file[11]])) {
        return Err(damaged.into());
    }
    Ok((header, events))
}

/// Forgives what players do: a value over 127, running status after a meta event, and a whole track with no end mark.
fn track_events(mut bytes: Vec<u8>, track: usize, is_all_there: bool) -> Option<Vec<(u64, Event)>> {
    let (mut events, mut at, mut tick, mut status) = (Vec::new(), 0, 0, None);
    while at < bytes.len() || !is_all_there {
        let mut reader = EventIter::new(&bytes[at..]);
        *reader.running_status_mut() = status;
        let Some(Ok(event)) = reader.next() else {
            lower_values(&mut bytes[at..], status)?;
            continue;
        };
        (at, status) = (bytes.len() - reader.unread().len(), reader.running_status().or(status));
        tick += u64::from(event.delta.as_int());
        let event = match event.kind {
            TrackEventKind::Meta(MetaMessage::EndOfTrack) => break,
            TrackEventKind::Meta(MetaMessage::Tempo(micros)) => Event::Tempo(f64::from(micros.as_int()) / 1e6),
            TrackEventKind::Midi { channel, message } if channel != DRUM_CHANNEL => match message {
                MidiMessage::NoteOn { key, vel } if vel > 0 => Event::Press((key.into(), track, channel.into())),
                MidiMessage::NoteOn { key, .. } | MidiMessage::NoteOff { key, .. } => {
                    Event::Release((key.into(), track, channel.into()), 0)
                }
                MidiMessage::Controller { controller, .. } if SILENCING_CONTROLLERS.contains(&controller.into()) => {
                    Event::Silence(track, Some(channel.into()))
                }
                _ => continue,
            },
            _ => continue,
        };
        events.push((tick, event));
    }
    events.push((tick, Event::Silence(track, None)));
    Some(events)
}

/// Brings the first event's values down to 127. `None` if that is not its fault. A note's key cannot be guessed.
fn lower_values(event: &mut [u8], running_status: Option<u8>) -> Option<()> {
    let after_delta = event.iter().position(|&byte| byte < 0x80)? + 1;
    let (status, data) = match *event.get(after_delta)? {
        status @ 0x80.. => (status, after_delta + 1),
        _ => (running_status?, after_delta),
    };
    let values = match status >> 4 {
        0x8 | 0x9 => data + 1..data + 2,
        0xa | 0xb | 0xe => data..data + 2,
        0xc | 0xd => data..data + 1,
        _ => return None,
    };
    event.get_mut(values)?.iter_mut().find(|value| **value > 0x7f).map(|value| *value = 0x7f)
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
    fn small_defects_and_wrappers_leave_the_tune_as_it_is() {
        let whole = file(0, &[TUNE]);
        let mut endless = whole[..whole.len() - 4].to_vec();
        endless[21] -= 4;
        for bytes in [
            file(0, &[&[&[0, 0xb0, 10, 0x80, 0, 0xc0, 0xff], TUNE].concat()]),
            file(0, &[&[0, 0x90, 60, 200, 4, 60, 0, 0, 0xff, 5, 1, b'a', 0, 62, 90, 4, 62, 0]]),
            [&b"RIFF\xff\0\0\0RMIDdata\xff\0\0\0"[..], &whole].concat(),
            endless,
        ] {
            assert_eq!(read(&bytes), read(&whole), "{bytes:x?}");
        }
    }

    #[test]
    fn no_note_is_left_stuck() {
        let then_lower = |high: &[u8]| read(&file(0, &[&[high, &[0, 0x90, 60, 90, 4, 60, 0]].concat()]));
        for high in [
            &[0, 0x90, 70, 90, 4, 0xb0, 123, 0][..],
            &[0, 0x90, 70, 90, 2, 70, 90, 2, 70, 0],
            &[0, 0x90, 70, 90, 1, 70, 90, 1, 70, 0, 2, 70, 0],
        ] {
            assert_eq!(then_lower(high), [(0.0, 0.5, 70.0), (0.5, 1.0, 60.0)], "{high:x?}");
        }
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
