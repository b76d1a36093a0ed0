//! Times and ratios along each swept key.

use indexmap::IndexSet;

use super::speed::claimed_band;
use super::{cells, plots};
use crate::analysis::{Analysis, CaseTrials, Clock, Role, Speedup, Sweep, case_label, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Axis, Guides, Heading, Lines, Plot, Series, Stroke, Unit};
use crate::report::table::{Cell, Table};

type AnyRatio<'a> = Box<dyn Fn(&CaseTrials<'a>) -> Option<Speedup<'a>> + 'a>;

/// One ratio to follow along a sweep.
struct Contest<'a> {
    name: String,
    /// The side whose speed-up it is, as a sentence opens with it.
    subject: &'a str,
    ratio: AnyRatio<'a>,
    /// `None` for the device's own.
    style: Option<Style>,
}

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let mut crossovers = Table::new("Where one overtakes the other", &["Sweep", "Ratio", "Finding"], &[]);
    let sweeps = analysis.sweeps();
    for sweep in &sweeps {
        for Contest { name, subject, ratio, .. } in &contests(sweep) {
            if let Some(words) = sweep.crossover(subject, ratio) {
                crossovers.push([Cell::from(sweep.short_key()).with(fixed(sweep)), name.into(), (words + ".").into()]);
            }
        }
    }
    let drawn = sweeps.iter().map(|sweep| {
        let time = Axis::logarithmic("Time, with transfers", Unit::Seconds);
        let ratios = ratio_plot(sweep, &contests(sweep), claimed_band(analysis), palette);
        ratios.or_else(|| by_device(sweep, analysis, palette, "seconds", "Time", time))
    });
    Ok(plots(drawn)?.into_iter().chain([Block::Table(crossovers)]).collect())
}

/// The two GPU ratios, or without them each device against one baseline.
fn contests<'a>(sweep: &Sweep<'a>) -> Vec<Contest<'a>> {
    let cases = || sweep.points.iter().map(|&(_, case)| case);
    let gpu_ratios: [(Role, AnyRatio<'a>); 2] =
        [(Role::PaperStyle, Box::new(CaseTrials::paper_style_ratio)), (Role::Fair, Box::new(CaseTrials::fair_ratio))];
    if cases().any(|case| gpu_ratios.iter().any(|(_, ratio)| ratio(case).is_some())) {
        let contest = |(role, ratio): (Role, _)| Contest {
            name: role.label().to_owned(),
            subject: "The GPU",
            ratio,
            style: Some(Style::of_ratio(role)),
        };
        return gpu_ratios.map(contest).into();
    }
    let Some(baseline) = cases().find_map(|case| case.paper_baseline().or(case.fair_baseline())) else {
        return Vec::new();
    };
    let baseline = baseline.device.name.as_str();
    let devices: IndexSet<&str> = cases().flat_map(CaseTrials::sound).map(|group| group.device.name.as_str()).collect();
    let contests = devices.into_iter().filter(|&device| device != baseline).map(|device| Contest {
        name: format!("{device} against {baseline}"),
        subject: device,
        style: None,
        ratio: Box::new(move |case| case.on(device)?.speedup_over(case.on(baseline)?, Clock::WithTransfers)),
    });
    contests.collect()
}

fn fixed(sweep: &Sweep) -> String {
    case_label(&sweep.fixed.replace(", ", ","))
}

fn heading(sweep: &Sweep, name: &str, title: &str) -> Heading {
    let name = [name, sweep.key, &sweep.fixed].join(".").replace(", ", ",");
    let fixed = if sweep.fixed.is_empty() { String::new() } else { format!(", in {}", fixed(sweep)) };
    Heading::new(name.trim_end_matches('.'), title, format!("By {}{fixed}", sweep.short_key()))
}

fn swept_axis(sweep: &Sweep) -> Axis {
    let ticks: Vec<f64> = sweep.points.iter().map(|&(value, _)| value).collect();
    let logarithmic = ticks[0] > 0.0 && ticks[ticks.len() - 1] >= 8.0 * ticks[0];
    Axis { ticks, logarithmic, ..Axis::linear(&numbers::capitalised(sweep.short_key())) }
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
            Some(cells::point(value, &group.typical(column)?))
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

fn ratio_plot<'a>(
    sweep: &Sweep<'a>,
    contests: &[Contest<'a>],
    guides: Guides,
    palette: &Palette,
) -> Option<Result<Plot>> {
    let series = contests.iter().filter_map(|Contest { name, ratio, style, .. }| {
        let ratios: Vec<_> = sweep.points.iter().filter_map(|&(value, case)| Some((value, ratio(case)?))).collect();
        let points = ratios.iter().map(|(value, speedup)| cells::point(*value, &speedup.ratio)).collect();
        Some(Series {
            name: name.to_owned(),
            style: style.unwrap_or(palette.of(ratios.first()?.1.device)),
            stroke: Stroke::Joined,
            points,
        })
    });
    let y = Axis::logarithmic("Speed-up", Unit::Ratio);
    Lines { heading: heading(sweep, "speedup", "Speed-up"), x: swept_axis(sweep), y, guides, series: series.collect() }
        .draw()
}
