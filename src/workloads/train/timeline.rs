//! A traced step, as a figure and as the time spent communicating.

use indexmap::IndexMap;

use crate::nn::{Phase, Span};
use crate::store::{self, Content, Figure, Lane};
use crate::workloads::Evidence;
use crate::workloads::neural::figures::Seen;

pub fn lanes(spans: &[Span]) -> Vec<Lane> {
    let mut lanes: IndexMap<&String, Vec<store::Span>> = IndexMap::new();
    for Span { lane, work, phase, seconds } in spans {
        let span =
            store::Span { name: work.clone(), start: seconds.start, end: seconds.end, pale: *phase == Phase::Backward };
        lanes.entry(lane).or_default().push(span);
    }
    lanes.into_iter().map(|(name, spans)| Lane { name: name.clone(), spans }).collect()
}

/// In one step, averaged over the replicas. `None` if there are none.
pub fn communication_seconds(spans: &[Span]) -> Option<f64> {
    let talks = spans.iter().filter(|span| span.phase == Phase::Communication);
    let seconds = Vec::from_iter(talks.map(|span| span.seconds.end - span.seconds.start));
    (!seconds.is_empty()).then(|| seconds.iter().sum::<f64>() / seconds.len() as f64)
}

pub fn figure(evidence: &Evidence) -> Option<Figure> {
    let lanes = Some(Seen::of(evidence).timeline).filter(|lanes| !lanes.is_empty())?;
    let has_pale = lanes.iter().flat_map(|lane| &lane.spans).any(|span| span.pale);
    Some(Figure {
        title: format!("A step on {}", evidence.device.name),
        caption: format!(
            "The median of nine steps, traced after the trial on the card's own clock.{} Each end of a span is noted by \
             a small kernel, so this step is longer than the timed ones.",
            if has_pale { " Pale spans are the way back." } else { "" }
        ),
        content: Content::Timeline { lanes },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_gather_in_lanes_and_only_communication_counts_as_such() {
        let span = |lane: &str, phase, seconds| Span { lane: lane.into(), work: String::new(), phase, seconds };
        let spans = [
            span("b", Phase::Backward, 0.0..5.0),
            span("a", Phase::Communication, 1.0..2.0),
            span("b", Phase::Communication, 5.0..8.0),
        ];
        let lanes = lanes(&spans);
        assert!(lanes.iter().map(|lane| (lane.name.as_str(), lane.spans.len())).eq([("b", 2), ("a", 1)]));
        assert!(lanes[0].spans.iter().map(|span| span.pale).eq([true, false]));
        assert_eq!(communication_seconds(&spans), Some(2.0));
        assert_eq!(communication_seconds(&spans[..1]), None);
    }
}
