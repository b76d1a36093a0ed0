//! Every claim in a line, and each with its evidence.

use indexmap::IndexSet;

use super::cells;
use crate::analysis::{Analysis, JudgedClaim, Judgement, Metric, Verdict, case_label, numbers};
use crate::error::Result;
use crate::report::finding::ClaimSummary;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Band, Guides};
use crate::report::table::{Cell, Table};

fn verdict(verdict: Verdict) -> Cell {
    Cell { verdict: Some(verdict), ..Cell::default() }
}

pub fn scoreboard(analysis: &Analysis) -> Table {
    let mut table = Table::new("Every claim", &["Claim", "Measured", "Verdict", "Why"], &[]);
    let has_several_sources = analysis.claims.windows(2).any(|pair| pair[0].claim.source != pair[1].claim.source);
    for claim in analysis.claims.iter().map(|judged| ClaimSummary::new(analysis, judged)) {
        table.push([
            Cell::from(claim.says).with(if has_several_sources { claim.source } else { String::new() }),
            claim.figure.map(|figure| Cell::from(figure).with(claim.sides)).unwrap_or_default(),
            verdict(claim.verdict).with(claim.share),
            claim.reason.into(),
        ]);
    }
    table.without_empty_columns()
}

pub fn section(analysis: &Analysis, _: &Palette) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (number, judged) in (1..).zip(&analysis.claims) {
        let claim = judged.claim;
        let checks: IndexSet<String> =
            judged.measured.iter().map(Judgement::checks).filter(|text| !text.is_empty()).collect();
        let remarks: IndexSet<String> = match judged.measured.is_empty() {
            true => judged.judgements.iter().filter_map(|judgement| judged.remark(judgement)).collect(),
            false => judged.advice().into_iter().collect(),
        };
        let facts = [
            ("Source", Some(claim.source.clone())),
            ("Compares", claim.device.as_ref().map(|_| judged.subject(str::to_owned))),
            ("Held to", judged.accepted().or(claim.low.or(claim.high).map(|_| judged.claimed()))),
            ("Checked", Some(Vec::from_iter(checks).join(" ")).filter(|checks| !checks.is_empty())),
            ("Their hardware", claim.hardware.clone()),
            ("Assumptions", claim.assumptions.clone()),
        ];
        blocks.extend([
            Block::Heading(format!("Claim {number}: {}", judged.says())),
            Block::Quote(claim.quote.clone().unwrap_or_default()),
            Block::Facts(facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?))).collect()),
            Block::Text(Vec::from_iter(remarks).join(" ")),
        ]);
        if !judged.measured.is_empty() {
            blocks.push(Block::Table(cases(number, judged, analysis)));
        }
    }
    Ok(blocks)
}

fn cases(number: usize, judged: &JudgedClaim, analysis: &Analysis) -> Table {
    let context = if matches!(judged.metric, Metric::Delta(_)) { "Beside it" } else { "Baseline → device" };
    let headings = ["Case", "Measured (95%)", context, "Verdict"];
    let mut table = Table::new(&format!("Claim {number}, case by case"), &headings, &[]);
    let said = judged.advice();
    for judgement in &judged.judgements {
        let show = |value| judged.metric.show(value);
        let measured = judgement
            .measured
            .map(|measured| format!("{} ({})", show(measured.value), numbers::interval(&measured, show)));
        table.push([
            case_label(judgement.case).into(),
            measured.unwrap_or_default().into(),
            judgement.context().unwrap_or_default().into(),
            verdict(judgement.verdict())
                .with(judged.remark(judgement).filter(|remark| !said.contains(remark)).unwrap_or_default()),
        ]);
    }
    if judged.judgements.iter().any(|judgement| judgement.speedup.is_some_and(|speedup| speedup.is_scaled())) {
        table.notes.extend(cells::scaled_note(analysis));
    }
    table.without_empty_columns()
}

pub fn guides(judged: &JudgedClaim) -> Guides {
    let (low, high) = (judged.claim.low, judged.claim.high);
    let band = low.or(high).map(|_| Band { label: format!("claimed: {}", judged.claimed()), low, high });
    Guides { reference: judged.claim.no_effect(), band }
}
