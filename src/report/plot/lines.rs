//! Lines and points over two axes.

use plotters::prelude::*;

use super::canvas::{
    self, Area, Drawn, GRID, MARGIN, MUTED, Pixel, TEXT_SIZE, WIDTH, marker, shortened, stroke, text_width,
};
use super::scale::Scale;
use super::{Axis, Guides, Heading, Plot};
use crate::error::Result;
use crate::report::palette::Style;

const HEIGHT: i32 = 280;

/// On a longer line the markers would merge.
const MOST_MARKERS: usize = 12;

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self { x, y, interval: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stroke {
    Joined,
    PointsOnly,
    /// A thin line with no markers and no place in the legend.
    Limit,
}

#[derive(Debug, Clone)]
pub struct Series {
    pub name: String,
    pub style: Style,
    pub stroke: Stroke,
    pub points: Vec<Point>,
}

pub struct Lines {
    pub heading: Heading,
    pub x: Axis,
    pub y: Axis,
    pub guides: Guides,
    pub series: Vec<Series>,
}

impl Lines {
    /// `None` if there is nothing to show.
    pub fn draw(mut self) -> Option<Result<Plot>> {
        for series in &mut self.series {
            series.points.retain(|point| self.x.can_show(point.x) && self.y.can_show(point.y));
        }
        self.series.retain(|series| !series.points.is_empty());
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = self.x.fit(points().map(|point| point.x))?;
        let ends = points().filter_map(|point| point.interval).flat_map(<[f64; 2]>::from);
        let y = self.y.fit(points().map(|point| point.y).chain(ends).chain(self.guides.values()))?;
        let named = self.series.iter().filter(|series| series.stroke != Stroke::Limit);
        let legend: Vec<_> = named.map(|series| (series.name.as_str(), series.style)).collect();
        Some(canvas::draw(self.heading.clone(), &legend, &self.guides, HEIGHT, |area, top| self.paint(area, top, x, y)))
    }

    fn paint(&self, area: &Area, top: i32, x: Scale, y: Scale) -> Drawn {
        let widest_tick = y.ticks().iter().map(|&tick| text_width(&y.label(tick), TEXT_SIZE)).max().unwrap_or(0);
        // A label that would be cut is left out if the title says the same.
        let y_label = shortened(&self.y.label, TEXT_SIZE, HEIGHT - 30);
        let (left, right) = (x.low, x.high);
        let mut chart = ChartBuilder::on(area)
            .margin(MARGIN)
            .margin_top(top)
            .margin_right(2 * MARGIN)
            .margin_bottom(8)
            .x_label_area_size(40)
            .y_label_area_size(widest_tick + 30)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .bold_line_style(GRID)
            .axis_style(MUTED)
            .label_style(canvas::font(TEXT_SIZE, MUTED))
            .x_desc(shortened(&self.x.label, TEXT_SIZE, WIDTH - 100))
            .y_desc(if y_label != self.y.label && self.y.label == self.heading.title { "" } else { &y_label })
            .draw()?;
        let pixel = |x: f64, y: f64| chart.backend_coord(&(x, y));
        self.guides.draw(area, |value| [pixel(left, value), pixel(right, value)])?;

        for Series { style, stroke: kind, points, .. } in &self.series {
            let mut pixels: Vec<Pixel> = points.iter().map(|point| pixel(point.x, point.y)).collect();
            pixels.dedup();
            match kind {
                Stroke::Joined => stroke(area, pixels.clone(), style.colour, 2)?,
                Stroke::Limit => stroke(area, std::mem::take(&mut pixels), style.colour, 1)?,
                Stroke::PointsOnly => {}
            }
            for (at, (low, high)) in points.iter().filter_map(|point| Some((point.x, point.interval?))) {
                stroke(area, [pixel(at, low), pixel(at, high)], style.colour, 2)?;
            }
            let unmarked = if *kind == Stroke::Joined && pixels.len() > MOST_MARKERS { pixels.len() - 1 } else { 0 };
            pixels[unmarked..].iter().try_for_each(|&pixel| marker(area, pixel, *style))?;
        }
        Ok(())
    }
}
