//! The first score as the work goes on, by epoch and by wall time.

use std::collections::BTreeMap;

use super::{MOST_PLOTS, cases_plotted, plots, spread};
use crate::analysis::{Analysis, CaseTrials, Group, case_label, median};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Lines, Plot, Series, Stroke, Unit};
use crate::store::{Epoch, Quantity};

const MOST_POINTS: usize = 150;

/// The medians over seeds after one epoch.
struct Stage {
    epoch: f64,
    seconds: f64,
    score: f64,
}

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let has_curve = |case: &CaseTrials, score: &Quantity| case.sound().any(|group| curve(group, score).len() > 1);
    let mut scores = analysis.experiment.scores.iter();
    let Some(score) = scores.find(|score| analysis.cases.iter().any(|case| has_curve(case, score))) else {
        return Ok(Vec::new());
    };
    let cases: Vec<_> = analysis.cases.iter().filter(|case| has_curve(case, score)).collect();
    let introduction = "Medians over seeds. By epoch or iteration the devices should nearly coincide, since they do the same arithmetic; \
        by wall time the faster ones lie to the left.";
    let drawn = spread(&cases, MOST_PLOTS / 2).flat_map(|case| both_plots(case, score, palette));
    let introduction = Block::Text(introduction.to_owned() + &cases_plotted(cases.len(), MOST_PLOTS / 2));
    Ok([introduction].into_iter().chain(plots(drawn)?).collect())
}

fn curve(group: &Group, score: &Quantity) -> Vec<Stage> {
    let mut by_epoch: BTreeMap<u64, Vec<&Epoch>> = BTreeMap::new();
    for epoch in group.finished().flat_map(|trial| &trial.epochs) {
        by_epoch.entry(epoch.epoch).or_default().push(epoch);
    }
    let stages = by_epoch.into_iter().filter_map(|(epoch, seeds)| {
        Some(Stage {
            epoch: epoch as f64,
            seconds: median(seeds.iter().map(|seed| seed.seconds))?,
            score: median(seeds.iter().filter_map(|seed| seed.scores.get(&score.column).copied()))?,
        })
    });
    stages.collect()
}

fn both_plots(case: &CaseTrials, score: &Quantity, palette: &Palette) -> [Option<Result<Plot>>; 2] {
    let curves: Vec<_> = case.sound().map(|group| (&group.device.name, curve(group, score))).collect();
    let stages = || curves.iter().flat_map(|(_, stages)| stages);
    let y = if score.higher_is_better {
        Axis::linear(&score.label)
    } else {
        Axis::suiting(&score.label, stages().map(|stage| stage.score))
    };
    let plot = |name: &str, x: Axis, along: fn(&Stage) -> f64| {
        let series = curves.iter().map(|(device, stages)| Series {
            name: device.to_string(),
            style: palette.of(device),
            stroke: Stroke::Joined,
            points: spread(stages, MOST_POINTS).map(|stage| (along(stage), stage.score).into()).collect(),
        });
        let title = format!("{}, by {}", case_label(&case.case.name), x.label.to_lowercase());
        let heading = Heading::new(format!("{name}.{}", case.case.name), title, &case.case.summary);
        Lines { heading, x, y: y.clone(), guides: Guides::default(), series: series.collect() }.draw()
    };
    let epochs = || case.sound().flat_map(Group::finished).flat_map(|trial| &trial.epochs);
    let counts_steps = epochs().all(|epoch| epoch.epoch == epoch.steps);
    let mut ticks: Vec<f64> = stages().map(|stage| stage.epoch).collect();
    ticks.sort_by(f64::total_cmp);
    ticks.dedup();
    [
        plot(
            "by-epoch",
            if counts_steps { Axis::linear("Iteration") } else { Axis { ticks, ..Axis::linear("Epoch") } },
            |stage| stage.epoch,
        ),
        plot("by-time", Axis::logarithmic("Wall time", Unit::Seconds), |stage| stage.seconds),
    ]
}
