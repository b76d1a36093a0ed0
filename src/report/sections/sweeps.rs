//! Times and ratios along each swept key, and the work that repays the GPU's start-up.

use super::speed::{claimed_band, gpu_ratios};
use super::{cells, plots};
use crate::analysis::{Analysis, Sweep, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Lines, Plot, Series, Stroke, Unit};
use crate::report::table::{Cell, Table};

pub fn sweeps(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let sweeps = analysis.sweeps();
    let mut crossovers = Table::new("Where the GPU overtakes the CPU", &["Sweep", "Paper-style", "Fair"], &[]);
    for sweep in &sweeps {
        let words = gpu_ratios().map(|(_, ratio)| sweep.crossover(ratio));
        if words.iter().any(Option::is_some) {
            let words = words.map(|words| {
                words.map_or(Cell::default().with("not measured"), |words| (numbers::capitalised(&words) + ".").into())
            });
            crossovers.push([Cell::from(sweep.short_key()).with(&sweep.fixed)].into_iter().chain(words));
        }
    }
    let drawn = sweeps.iter().flat_map(|sweep| {
        let time = by_device(
            sweep,
            analysis,
            palette,
            "seconds",
            "Time",
            Axis::logarithmic("Time, with transfers", Unit::Seconds),
        );
        [ratio_plot(sweep, analysis, palette), time]
    });
    Ok(vec![plots(drawn)?, Block::Table(crossovers)])
}

fn heading(sweep: &Sweep, name: &str, title: &str) -> Heading {
    let name = [name, sweep.key, &sweep.fixed].join(".").replace(", ", ",");
    let fixed = if sweep.fixed.is_empty() { String::new() } else { format!(", in {}", sweep.fixed) };
    Heading::new(name.trim_end_matches('.'), title, format!("By {}{fixed}", sweep.short_key()))
}

fn swept_axis(sweep: &Sweep) -> Axis {
    let ticks: Vec<f64> = sweep.points.iter().map(|&(value, _)| value).collect();
    let logarithmic = ticks[0] > 0.0 && ticks[ticks.len() - 1] >= 8.0 * ticks[0];
    Axis { ticks, logarithmic, ..Axis::linear(sweep.key) }
}

/// One column's value along a sweep, a line for each device.
pub fn by_device(
    sweep: &Sweep,
    analysis: &Analysis,
    palette: &Palette,
    column: &str,
    title: &str,
    y: Axis,
) -> Option<Result<Plot>> {
    let series = analysis.experiment.devices.iter().map(|device| {
        let points = sweep.points.iter().filter_map(|&(value, case)| {
            let group = case.on(&device.name).filter(|group| group.is_sound())?;
            Some(cells::point(value, &cells::typical(group, column)?))
        });
        Series {
            name: device.name.clone(),
            style: palette.of(&device.name),
            stroke: Stroke::Joined,
            points: points.collect(),
        }
    });
    Lines {
        heading: heading(sweep, column, title),
        x: swept_axis(sweep),
        y,
        guides: Guides::default(),
        series: series.collect(),
    }
    .draw()
}

fn ratio_plot(sweep: &Sweep, analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let series = gpu_ratios().into_iter().filter_map(|(name, ratio)| {
        let ratios: Vec<_> = sweep.points.iter().filter_map(|&(value, case)| Some((value, ratio(case)?))).collect();
        let points = ratios.iter().map(|(value, speedup)| cells::point(*value, &speedup.ratio)).collect();
        Some(Series {
            name: name.to_owned(),
            style: palette.of(ratios.first()?.1.device),
            stroke: Stroke::Joined,
            points,
        })
    });
    let y = Axis::logarithmic("Speed-up", Unit::Ratio);
    Lines {
        heading: heading(sweep, "speedup", "GPU against CPU"),
        x: swept_axis(sweep),
        y,
        guides: claimed_band(analysis),
        series: series.collect(),
    }
    .draw()
}

pub fn payback(analysis: &Analysis, _: &Palette) -> Result<Vec<Block>> {
    let numeric = ["Start-up and transfers", "Computing alone", "Repaid after"];
    let mut table = Table::new("The work that repays start-up", &["Case"], &numeric);
    for case in &analysis.cases {
        let Some(payback) = case.payback() else { continue };
        let repaid = match payback.trials().zip(payback.steps()) {
            Some((trials, steps)) => {
                Cell::from(format!("{} {}", numbers::trimmed(steps, 3), if steps == 1.0 { "step" } else { "steps" }))
                    .with(format!("{}× this case's work", numbers::trimmed(trials, 2)))
                    .with(format!("{} on the CPU", numbers::duration(trials * payback.computing.baseline_seconds)))
            }
            None => Cell::from("never").with("the CPU computes faster"),
        };
        let overhead = numbers::duration(payback.overhead_seconds).into();
        table.push([cells::case(case.case), overhead, cells::speedup(&payback.computing), repaid]);
    }
    let introduction = "Before its first step the GPU needs a context, compiled kernels and the data. \
        Until it has made up that time, the best tuned CPU is ahead.";
    Ok(vec![Block::Text(introduction.to_owned()), Block::Table(table)])
}
