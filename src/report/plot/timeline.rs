//! Lanes of spans along an axis of time.

use indexmap::IndexSet;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, MARGIN, MUTED, TEXT_SIZE, label, shortened, text_width};
use super::{Axis, Guides, Heading, Plot};
use crate::analysis::numbers;
use crate::error::Result;
use crate::report::palette::{Shape, Style};
use crate::store::Lane;

const LONGEST_NAME: i32 = 140;
const LANE_HEIGHT: i32 = 18;
const AXIS_HEIGHT: i32 = 48;
/// With more names than this the legend would outgrow the plot, and the colours would repeat.
const MOST_KEYS: usize = 12;

/// `None` if there is nothing to show.
pub fn timeline(heading: Heading, lanes: &[Lane]) -> Option<Result<Plot>> {
    let spans = || lanes.iter().flat_map(|lane| &lane.spans);
    let last = spans().map(|span| span.end).filter(|end| end.is_finite()).reduce(f64::max).filter(|&end| end > 0.0)?;
    let (in_unit, unit) = numbers::in_time_unit(last);
    let axis = Axis::linear(&format!("Time ({unit})"));
    let mut scale = axis.fit([0.0, in_unit].into_iter())?;
    scale.low = 0.0;

    let names: IndexSet<&str> = spans().map(|span| span.name.as_str()).collect();
    let style = |name: &str| Style { shape: Shape::Square, ..Style::spare(names.get_index_of(name).unwrap_or(0)) };
    let legend = Vec::from_iter(names.iter().filter(|_| names.len() <= MOST_KEYS).map(|&name| (name, style(name))));
    let lane_names = Vec::from_iter(lanes.iter().map(|lane| shortened(&lane.name, TEXT_SIZE, LONGEST_NAME)));
    let left = MARGIN + 6 + lane_names.iter().map(|name| text_width(name, TEXT_SIZE)).max()?;
    let height = LANE_HEIGHT * lanes.len() as i32 + AXIS_HEIGHT + 4;

    Some(canvas::draw(heading, &legend, &Guides::default(), height, |area, top| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(top)
            .margin_left(left)
            .margin_right(MARGIN + 6)
            .margin_bottom(8)
            .x_label_area_size(AXIS_HEIGHT - 8)
            .build_cartesian_2d(scale, 0..1)?;
        canvas::mesh_along(&mut chart, &axis.label)?;
        let x = |seconds: f64| chart.backend_coord(&(seconds.clamp(0.0, last) / last * in_unit, 0)).0;
        for ((lane, name), y) in lanes.iter().zip(&lane_names).zip((top + 2..).step_by(LANE_HEIGHT as usize)) {
            label(area, name, (left - 6, y + LANE_HEIGHT / 2), HPos::Right, MUTED)?;
            for span in lane.spans.iter().filter(|span| span.start <= span.end) {
                let corners = [(x(span.start), y + 2), (x(span.end).max(x(span.start) + 1), y + LANE_HEIGHT - 2)];
                let colour = style(&span.name).colour.mix(if span.pale { 0.45 } else { 1.0 });
                area.draw(&Rectangle::new(corners, colour.filled()))?;
            }
        }
        Ok(())
    }))
}
