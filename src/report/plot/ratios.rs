//! Claimed and measured ratios on one logarithmic axis, drawn once for a page's width and once for a phone's.

use plotters::coord::ranged1d::Ranged;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{
    self, Area, Drawn, GRID, INK, MUTED, Pixel, TEXT_SIZE, font, label, marker, shortened, stroke, text_width,
};
use super::scale::Scale;
use super::symbols::{Symbol, bar, claim, whiskers};
use super::{Axis, Plot, Unit};
use crate::analysis::numbers;
use crate::error::Result;
use crate::report::palette::Style;

const WIDE: i32 = 1040;
const NARROW: i32 = 360;
const LABEL_WIDTH: i32 = 246;
const COLUMN_WIDTH: i32 = 88;
const MOST_COLUMNS: usize = 4;
/// Rows get thinner as they get more, so that thirty fit a laptop's screen.
const ROWS_HEIGHT: i32 = 400;
const LINE: i32 = 19;
const NOTE_LINE: i32 = 15;
const SMALL: f64 = 11.5;

const STRIPE: RGBColor = RGBColor(0xf6, 0xf7, 0xf9);
const APART: RGBColor = RGBColor(0xee, 0xec, 0xf8);

#[derive(Debug, Clone)]
pub struct RatioKey {
    pub name: String,
    pub meaning: String,
    pub style: Style,
}

#[derive(Debug, Clone, Copy)]
pub struct RatioMark {
    pub value: f64,
    /// Drawn as a pale bar.
    pub range: Option<(f64, f64)>,
    /// Drawn as whiskers.
    pub interval: Option<(f64, f64)>,
}

#[derive(Debug, Clone, Default)]
pub struct RatioRow {
    pub label: String,
    /// Under the label, where there is room.
    pub detail: String,
    /// With its figure as text.
    pub claimed: Option<(RatioMark, String)>,
    /// In the order of the keys.
    pub marks: Vec<Option<RatioMark>>,
    /// Whether it is shaded, as being from another machine.
    pub is_apart: bool,
}

pub struct RatioChart {
    pub name: &'static str,
    pub title: &'static str,
    /// What the legend says of the claimed figure.
    pub claimed: String,
    pub has_claimed_column: bool,
    pub keys: Vec<RatioKey>,
    pub rows: Vec<RatioRow>,
    pub note: String,
}

type FigureOf<'a> = dyn Fn(&RatioRow) -> Option<String> + 'a;

/// A column of figures, and a row's figure in it.
struct Column<'a> {
    name: &'a str,
    symbol: Symbol,
    figure: Box<FigureOf<'a>>,
}

struct Layout {
    width: i32,
    is_wide: bool,
    legend_columns: i32,
    /// Of the axis.
    ends: (i32, i32),
    top: i32,
    row_height: i32,
    bottom: i32,
}

impl RatioChart {
    /// `None` if nothing was measured.
    pub fn draw(mut self) -> Option<Result<Plot>> {
        let axis = Axis::logarithmic("", Unit::Ratio);
        for mark in self.rows.iter_mut().flat_map(|row| &mut row.marks) {
            *mark = mark.filter(|mark| axis.can_show(mark.value));
        }
        self.marks().next()?;
        let claimed = self.rows.iter().filter_map(|row| Some(&row.claimed.as_ref()?.0));
        let values = self.marks().chain(claimed).flat_map(|mark| {
            [mark.range, mark.interval].into_iter().flatten().flat_map(<[f64; 2]>::from).chain([mark.value])
        });
        let scale = axis.fit(values.chain([0.8, 1.25]))?;
        let [wide, narrow] = [WIDE, NARROW].map(|width| {
            let layout = self.layout(width);
            let height = layout.bottom + 5 + NOTE_LINE * self.note_lines(&layout).len() as i32;
            canvas::render(self.title, (width, height), |area| self.paint(area, &layout, &scale))
        });
        let plot =
            |svg, narrow| Plot { name: self.name.into(), title: self.title.into(), svg, narrow_svg: Some(narrow) };
        Some(wide.and_then(|wide| Ok(plot(wide, narrow?))))
    }

    fn marks(&self) -> impl Iterator<Item = &RatioMark> {
        self.rows.iter().flat_map(|row| &row.marks).flatten()
    }

    fn has_claims(&self) -> bool {
        self.rows.iter().any(|row| row.claimed.is_some())
    }

    fn legend(&self) -> Vec<(Symbol, &str, &str)> {
        let has_figures = self.rows.iter().flat_map(|row| &row.claimed).any(|(mark, _)| mark.range.is_none());
        let symbol = if has_figures { Symbol::Claimed } else { Symbol::ClaimedRange };
        let claimed = self.has_claims().then_some((symbol, "Claimed", self.claimed.as_str()));
        let keys = self.keys.iter().map(|key| (Symbol::Marker(key.style), key.name.as_str(), key.meaning.as_str()));
        let range =
            self.marks().any(|mark| mark.range.is_some()).then_some((Symbol::Range, "", "range over the cases"));
        let interval =
            self.marks().any(|mark| mark.interval.is_some()).then_some((Symbol::Interval, "", "95% interval"));
        claimed.into_iter().chain(keys).chain(range).chain(interval).collect()
    }

    fn columns(&self) -> Vec<Column<'_>> {
        let claimed = (self.has_claimed_column && self.has_claims()).then(|| Column {
            name: "Claimed",
            symbol: Symbol::Claimed,
            figure: Box::new(|row| Some(row.claimed.as_ref().map_or("no figure", |(_, figure)| figure).to_owned())),
        });
        let measured = self.keys.iter().enumerate().map(|(at, key)| Column {
            name: &key.name,
            symbol: Symbol::Marker(key.style),
            figure: Box::new(move |row| Some(numbers::ratio(row.marks.get(at)?.as_ref()?.value))),
        });
        claimed.into_iter().chain(measured).take(MOST_COLUMNS).collect()
    }

    fn layout(&self, width: i32) -> Layout {
        let (is_wide, rows, lanes) = (width == WIDE, self.rows.len() as i32, self.keys.len() as i32);
        let legend_columns = if is_wide { 3 } else { 1 };
        let top = LINE * (self.legend().len() as u32).div_ceil(legend_columns as u32) as i32 + LINE + 12;
        let (ends, row_height) = match is_wide {
            true => {
                let right = width - COLUMN_WIDTH * self.columns().len() as i32 - 16;
                ((LABEL_WIDTH + 8, right), (ROWS_HEIGHT / rows).clamp(16, 40.max(9 * lanes + 8)))
            }
            false => ((8, width - 8), LINE + 7 * lanes + 9),
        };
        Layout { width, is_wide, legend_columns, ends, top, row_height, bottom: top + rows * row_height }
    }

    fn paint(&self, area: &Area, layout: &Layout, scale: &Scale) -> Drawn {
        let x = |value: f64| scale.map(&value, layout.ends);
        self.paint_legend(area, layout)?;
        for (at, row) in (0..).zip(&self.rows) {
            let top = layout.top + at * layout.row_height;
            if let Some(shade) = row.is_apart.then_some(APART).or((at % 2 == 0).then_some(STRIPE)) {
                area.draw(&Rectangle::new([(0, top), (layout.width, top + layout.row_height)], shade.filled()))?;
            }
        }
        let heading = layout.top - LINE / 2 - 1;
        let is_clear_of_one = |tick: &f64| (x(*tick) - x(1.0)).abs() > 28;
        for tick in scale.ticks().into_iter().filter(is_clear_of_one).chain([1.0]) {
            let colour = if tick == 1.0 { MUTED } else { GRID };
            // On a phone the words stand above the marks, and the grid keeps out of them.
            for (top, bottom) in (0..self.rows.len() as i32).map(|at| layout.lanes(at)) {
                stroke(area, [(x(tick), top), (x(tick), bottom)], colour, 1)?;
            }
            let reach = text_width(&scale.label(tick), TEXT_SIZE) * 2 / 3;
            let at = (x(tick).max(reach).min(layout.width - reach), heading);
            label(area, &scale.label(tick), at, HPos::Center, if tick == 1.0 { INK } else { MUTED })?;
        }
        stroke(area, [(0, layout.top), (layout.width, layout.top)], MUTED, 1)?;
        if layout.is_wide {
            label(area, "Times as fast, on a logarithmic axis", (6, heading), HPos::Left, MUTED)?;
        }
        self.paint_words(area, layout, heading)?;
        for (at, row) in (0..).zip(&self.rows) {
            self.paint_marks(area, row, layout.lanes(at), &x)?;
        }
        (1..).zip(self.note_lines(layout)).try_for_each(|(line, note)| {
            text(area, note, (6, layout.bottom + NOTE_LINE * line - 3), HPos::Left, font(SMALL, MUTED))
        })
    }

    fn note_lines(&self, layout: &Layout) -> Vec<&str> {
        self.note.split_inclusive(if layout.is_wide { "\n" } else { ". " }).collect()
    }

    fn paint_legend(&self, area: &Area, layout: &Layout) -> Drawn {
        let (legend, width) = (self.legend(), layout.width / layout.legend_columns);
        let lines = (legend.len() as u32).div_ceil(layout.legend_columns as u32) as i32;
        for (at, (symbol, name, meaning)) in (0..).zip(legend) {
            let (x, y) = (at / lines * width, at % lines * LINE + LINE / 2 + 2);
            symbol.paint(area, (x + 12, y))?;
            let words = if name.is_empty() { meaning.to_owned() } else { format!("{name}: {meaning}") };
            text(area, &shortened(&words, SMALL, width - 27), (x + 27, y), HPos::Left, font(SMALL, INK))?;
        }
        Ok(())
    }

    fn paint_words(&self, area: &Area, layout: &Layout, heading: i32) -> Drawn {
        let columns = self.columns();
        let right = |at: usize| layout.width - 8 - COLUMN_WIDTH * (columns.len() - 1 - at) as i32;
        for (at, column) in columns.iter().enumerate().filter(|_| layout.is_wide) {
            let name = shortened(column.name, SMALL, COLUMN_WIDTH - 4);
            text(area, &name, (right(at), heading), HPos::Right, bold(SMALL, column.symbol.text_colour()))?;
        }
        for (at, row) in (0..).zip(&self.rows) {
            let (top, indent) = (layout.top + at * layout.row_height, if row.is_apart { 14 } else { 0 });
            let figures =
                columns.iter().enumerate().filter_map(|(at, column)| Some((at, column, (column.figure)(row)?)));
            let (mut room, mut y) = (LABEL_WIDTH, top + layout.row_height / 2);
            if layout.is_wide {
                for (at, _, figure) in figures {
                    label(area, &figure, (right(at), y), HPos::Right, INK)?;
                }
                if layout.row_height >= 32 && !row.detail.is_empty() {
                    let detail = shortened(first_clauses(&row.detail, room - indent), SMALL, room - indent);
                    text(area, &detail, (6 + indent, y + 8), HPos::Left, font(SMALL, MUTED))?;
                    y -= 7;
                }
            } else {
                (room, y) = (layout.width - 6, top + LINE / 2 + 2);
                let measured = figures.filter(|(_, column, _)| !matches!(column.symbol, Symbol::Claimed));
                for (_, column, figure) in Vec::from_iter(measured.take(3)).into_iter().rev() {
                    text(area, &figure, (room, y), HPos::Right, bold(SMALL, column.symbol.text_colour()))?;
                    room -= text_width(&figure, SMALL + 2.0) + 8;
                }
            }
            label(area, &shortened(&row.label, TEXT_SIZE, room - indent), (6 + indent, y), HPos::Left, INK)?;
        }
        Ok(())
    }

    fn paint_marks(&self, area: &Area, row: &RatioRow, (top, bottom): (i32, i32), x: &dyn Fn(f64) -> i32) -> Drawn {
        if let Some((claimed, _)) = &row.claimed {
            let ends = claimed.range.unwrap_or((claimed.value, claimed.value));
            claim(area, (x(ends.0), x(ends.1)), (top + 1, bottom - 1))?;
        }
        let marks: Vec<_> =
            row.marks.iter().zip(&self.keys).filter_map(|(mark, key)| Some(((*mark)?, key.style))).collect();
        let (lanes, middle) = (marks.len() as i32, (top + bottom) / 2);
        let pitch = ((bottom - top - 6) / lanes.max(1)).min(10);
        let y = |lane: i32| middle + (2 * lane + 1 - lanes) * pitch / 2;
        for (lane, (mark, style)) in (0..).zip(&marks) {
            if let Some((low, high)) = mark.range {
                bar(area, (x(low), x(high)), y(lane), (pitch / 2).clamp(1, 3), style.colour)?;
            }
            if let Some((low, high)) = mark.interval.filter(|&(low, high)| x(high) - x(low) > 4) {
                whiskers(area, (x(low), x(high)), y(lane), style.colour)?;
            }
        }
        (0..).zip(&marks).try_for_each(|(lane, (mark, style))| marker(area, (x(mark.value), y(lane)), *style))
    }
}

impl Layout {
    /// The heights between which a row's marks lie.
    fn lanes(&self, row: i32) -> (i32, i32) {
        let top = self.top + row * self.row_height;
        (if self.is_wide { top } else { top + LINE }, top + self.row_height)
    }
}

/// As many of its parts between commas as fit.
fn first_clauses(text: &str, room: i32) -> &str {
    let mut ends = [text.len()].into_iter().chain(text.rmatch_indices(", ").map(|(at, _)| at));
    ends.find(|&end| text_width(&text[..end], SMALL) <= room).map_or(text, |end| &text[..end])
}

fn bold(size: f64, colour: RGBColor) -> TextStyle<'static> {
    TextStyle { font: font(size, colour).font.style(FontStyle::Bold), ..font(size, colour) }
}

fn text(area: &Area, text: &str, at: Pixel, side: HPos, style: TextStyle) -> Drawn {
    area.draw_text(text, &style.pos(Pos::new(side, VPos::Center)), at)
}
