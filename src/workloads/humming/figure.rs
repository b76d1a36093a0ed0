//! One query, drawn over its song.

use super::HummingJob;
use super::search::alignment::align;
use crate::store::{Axis, Content, Figure, Line};
use crate::workloads::Evidence;

/// Shows the first query, whatever its place: a chosen one would flatter.
pub fn alignment(job: &HummingJob, evidence: &Evidence) -> Option<Figure> {
    let (asked, matching) = (job.asked(evidence.seed), &job.search.matching);
    let (song, place) = (*asked.songs.first()?, evidence.content.get(0)?.as_u64()?);
    let melody = &job.search.melodies[song];
    let path = align(matching, &asked.queries[0], melody);
    let seconds = |frame: usize| frame as f64 * matching.frame_seconds;
    let passage = path.first()?.0..melody.len().min(path.last()?.0 + 1);
    let written = passage.map(|frame| (seconds(frame), melody[frame].into()));
    let sung = path.iter().map(|&(frame, pitch)| (seconds(frame), pitch));
    let axis = |label: &str| Axis { label: label.into(), logarithmic: false };
    Some(Figure {
        title: "A query aligned to its song".into(),
        caption: format!(
            "The first query ({}) over its song ({}), by {}, in the key that fits best. The song took place {place} of {}.",
            asked.names[0],
            job.corpus.song_name(song),
            matching.outline(),
            job.search.melodies.count()
        ),
        content: Content::Series {
            x: axis("Time in the song (s)"),
            y: axis("Pitch less its trend (semitones)"),
            lines: vec![
                Line { scattered: false, name: "Song".into(), points: written.collect() },
                Line { scattered: false, name: "Query".into(), points: sung.collect() },
            ],
        },
    })
}
