//! The scoreboard, and each claim with its evidence.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{MOST_ROWS, cells, illustrated, spread, subtitle};
use crate::analysis::{Analysis, JudgedClaim, Judgement, Metric, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Band, Guides, Heading, Plot, Row, Rows, Unit};
use crate::report::table::{Cell, Table};

const NO_BREAK_SPACE: &str = "\u{a0}";

pub fn scoreboard(analysis: &Analysis) -> Table {
    let mut table = Table::new("Scoreboard", &["Paper", "Claim", "Measured, with 95% interval", "Verdict"], &[]);
    let mut described = HashSet::new();
    for judged in &analysis.claims {
        let hardware =
            judged.claim.hardware.as_ref().filter(|&hardware| described.insert((&judged.claim.source, hardware)));
        let paper = Cell::from(&judged.claim.source).with(hardware.cloned().unwrap_or_default());
        let claim = Cell::from(judged.claimed()).with(judged.subject());
        let cases = judged.judgements.len();
        let tally = judged.tally().into_iter().map(|(verdict, count)| {
            (
                verdict,
                if count == cases { verdict.words() } else { format!("{} in {count} of {cases}", verdict.words()) },
            )
        });
        table.push([paper, claim, measured(judged), Cell { verdicts: tally.collect(), ..Cell::default() }]);
    }
    let scaled = |judgement: &Judgement| judgement.speedup.is_some_and(|speedup| speedup.is_scaled());
    if analysis.claims.iter().flat_map(|judged| &judged.judgements).any(scaled) {
        table.notes.extend(cells::prefix_note(analysis));
    }
    table
}

/// The lowest and highest case, each with its interval and what stands behind it.
fn measured(judged: &JudgedClaim) -> Cell {
    let show = |value| judged.metric.show(value);
    let mut cases: Vec<_> =
        judged.judgements.iter().filter_map(|judgement| Some((judgement.measured?, judgement))).collect();
    cases.sort_by(|a, b| a.0.value.total_cmp(&b.0.value));
    let Some(span) = numbers::span(cases.iter().map(|(measured, _)| measured.value), show) else {
        return Cell::default().with(judged.summing_up());
    };
    spread(&cases, 2).fold(span.into(), |cell: Cell, (measured, judgement)| {
        let context = judgement
            .context()
            .map(|context| format!(", {}", context.replace(' ', NO_BREAK_SPACE)))
            .unwrap_or_default();
        cell.with(format!(
            "{}: {} ({}){context}",
            judgement.case,
            show(measured.value),
            numbers::interval(measured, show)
        ))
    })
}

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (number, judged) in (1..).zip(&analysis.claims) {
        let (claim, claimed) = (judged.claim, judged.claimed());
        let checks: IndexSet<String> =
            judged.measured.iter().map(Judgement::checks).filter(|text| !text.is_empty()).collect();
        let (accepted, checks) = (judged.accepted(), Vec::from_iter(checks).join(" "));
        let facts = [
            ("Source", Some(&claim.source)),
            ("Claimed", Some(&claimed)),
            ("Held to", accepted.as_ref()),
            ("Checked", Some(&checks).filter(|checks| !checks.is_empty())),
            ("Their hardware", claim.hardware.as_ref()),
            ("Assumptions", claim.assumptions.as_ref()),
        ];
        let words = vec![
            Block::Heading(format!("Claim {number}. {}", judged.subject())),
            Block::Quote(claim.quote.clone().unwrap_or_default()),
            Block::Facts(facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?.clone()))).collect()),
            Block::Text(judged.summing_up()),
        ];
        blocks.extend(illustrated(words, plot(number, judged, palette))?);
        if !judged.measured.is_empty() {
            let mut table = Table::new(&format!("Claim {number}, case by case"), &["Case", "Verdict", "Why"], &[]);
            for judgement in &judged.judgements {
                let verdict =
                    Cell { verdicts: vec![(judgement.verdict(), judgement.verdict().words())], ..Cell::default() };
                table.push([judgement.case.into(), verdict, judged.sentence(judgement).into()]);
            }
            blocks.push(Block::Table(table));
        }
    }
    Ok(blocks)
}

pub fn guides(judged: &JudgedClaim) -> Guides {
    let (low, high) = (judged.claim.low, judged.claim.high);
    let band = low.or(high).map(|_| Band { label: format!("claimed: {}", judged.claimed()), low, high });
    Guides { reference: judged.claim.no_effect(), band }
}

fn plot(number: usize, judged: &JudgedClaim, palette: &Palette) -> Option<Result<Plot>> {
    let device = judged.claim.device.as_deref()?;
    let series =
        judged.claim.baseline.as_ref().map_or(device.to_owned(), |baseline| format!("{device} against {baseline}"));
    let rows = spread(&judged.measured, MOST_ROWS).filter_map(|judgement| {
        let measured = judgement.measured?;
        let context = judgement.context().map(|context| format!(" ({context})")).unwrap_or_default();
        let note = judged.metric.show(measured.value) + &context;
        Some(Row {
            label: judgement.case.to_owned(),
            note,
            marks: vec![cells::mark(&series, palette.of(device), &measured)],
        })
    });
    let label = judged.metric.label();
    let axis = match judged.metric {
        Metric::Speedup | Metric::Ratio(_) => Axis::logarithmic(&label, Unit::Ratio),
        Metric::Delta(_) | Metric::Itself(_) => Axis::linear(&label),
    };
    let subtitle = subtitle(&judged.claim.source, judged.measured.len());
    let heading = Heading::new(format!("claim-{number}"), "Measured against claimed", subtitle);
    Rows { heading, axis, guides: guides(judged), rows: rows.collect() }.draw()
}
