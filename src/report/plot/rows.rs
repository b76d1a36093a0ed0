//! Labelled rows of points, intervals and bars along one axis.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    self, Area, Drawn, INK, MARGIN, MUTED, TEXT_SIZE, WIDTH, label, marker, shortened, stroke, text_width,
};
use super::scale::Scale;
use super::{Axis, Guides, Heading, Plot};
use crate::error::Result;
use crate::report::palette::Style;
use crate::sort;

const LABEL_HEIGHT: i32 = 24;
const LANE_HEIGHT: i32 = 7;
const GAP: i32 = 9;
const AXIS_HEIGHT: i32 = 48;
/// Room for half of the first and last tick labels.
const INSET: i32 = MARGIN + 10;

#[derive(Debug, Clone)]
pub struct Mark {
    /// Its name in the legend; empty to stay out of it.
    pub series: String,
    pub style: Style,
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    /// Draws a bar from here to the value.
    pub from: Option<f64>,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub label: String,
    /// Set against the right edge.
    pub note: String,
    pub marks: Vec<Mark>,
}

pub struct Rows {
    pub heading: Heading,
    pub axis: Axis,
    pub guides: Guides,
    pub rows: Vec<Row>,
}

impl Row {
    fn height(&self) -> i32 {
        LABEL_HEIGHT + LANE_HEIGHT * self.marks.len() as i32 + GAP
    }
}

impl Rows {
    /// `None` if there is nothing to show.
    pub fn draw(mut self) -> Option<Result<Plot>> {
        self.rows.iter_mut().for_each(|row| row.marks.retain(|mark| self.axis.can_show(mark.value)));
        self.rows.retain(|row| !row.marks.is_empty());
        self.rows.first()?;
        let marks = || self.rows.iter().flat_map(|row| &row.marks);
        let values = marks().flat_map(|mark| {
            let (low, high) = mark.interval.unzip();
            [Some(mark.value), mark.from, low, high].into_iter().flatten()
        });
        let scale = self.axis.fit(values.chain(self.guides.values()))?;
        let mut legend: Vec<(&str, Style)> = Vec::new();
        for key in marks().filter(|mark| !mark.series.is_empty()).map(|mark| (mark.series.as_str(), mark.style)) {
            if !legend.contains(&key) {
                legend.push(key);
            }
        }
        sort::by_key(&mut legend, |&(_, style)| style == Style::RANGE);
        let height = self.rows.iter().map(Row::height).sum::<i32>() + AXIS_HEIGHT;
        Some(canvas::draw(self.heading.clone(), &legend, &self.guides, height, |area, top| {
            self.paint(area, top, scale)
        }))
    }

    fn paint(&self, area: &Area, top: i32, scale: Scale) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .margin_top(top)
            .margin_left(INSET)
            .margin_right(INSET)
            .margin_bottom(8)
            .x_label_area_size(AXIS_HEIGHT - 8)
            .build_cartesian_2d(scale, 0..1)?;
        canvas::mesh_along(&mut chart, &shortened(&self.axis.label, TEXT_SIZE, WIDTH - 2 * INSET))?;
        let x = |value: f64| chart.backend_coord(&(value, 0)).0;
        self.guides.draw(area, |value| [(x(value), top), chart.backend_coord(&(value, 0))])?;

        let mut row_top = top;
        for row in &self.rows {
            // A strip behind the words keeps the grid from running through them.
            let strip = [(MARGIN, row_top), (WIDTH - MARGIN, row_top + 17)];
            area.draw(&Rectangle::new(strip, RGBColor(0xf4, 0xf5, 0xf7).mix(0.92).filled()))?;
            let room = WIDTH - 2 * MARGIN - 18 - text_width(&row.note, TEXT_SIZE - 1.0);
            label(area, &shortened(&row.label, TEXT_SIZE, room), (MARGIN + 5, row_top + 9), HPos::Left, INK)?;
            if !row.note.is_empty() {
                label(area, &row.note, (WIDTH - MARGIN - 5, row_top + 9), HPos::Right, MUTED)?;
            }
            for (lane, mark) in (0..).zip(&row.marks) {
                let y = row_top + LABEL_HEIGHT + LANE_HEIGHT * lane + LANE_HEIGHT / 2;
                if let Some(from) = mark.from {
                    let bar = [(x(from), y - 4), (x(mark.value), y + 4)];
                    area.draw(&Rectangle::new(bar, mark.style.colour.mix(0.35).filled()))?;
                }
                if let Some((low, high)) = mark.interval.filter(|&(low, high)| x(high) - x(low) > 4) {
                    stroke(area, [(x(low), y), (x(high), y)], mark.style.colour, 2)?;
                }
                if mark.style != Style::RANGE {
                    marker(area, (x(mark.value), y), mark.style)?;
                }
            }
            row_top += row.height();
        }
        Ok(())
    }
}
