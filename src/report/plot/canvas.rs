//! What all plots share: the heading, the legend, text, markers and guides.

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordi32;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::scale::Scale;
use super::{Guides, Heading, Plot};
use crate::error::{Error, Result};
use crate::report::palette::{Shape, Style};
use crate::report::table::one_line;

pub const WIDTH: i32 = 460;
pub const MARGIN: i32 = 12;
pub const TEXT_SIZE: f64 = 12.5;
const TITLE_SIZE: f64 = 15.0;
const LINE_HEIGHT: i32 = 19;
const LEGEND_KEY_WIDTH: i32 = 16;

pub const INK: RGBColor = RGBColor(0x22, 0x26, 0x2e);
pub const MUTED: RGBColor = RGBColor(0x5c, 0x63, 0x70);
pub const GRID: RGBColor = RGBColor(0xe6, 0xe8, 0xec);
const BAND: RGBColor = RGBColor(0xfb, 0xef, 0xb4);
const BAND_EDGE: RGBColor = RGBColor(0xd6, 0xbd, 0x4f);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;
pub type Pixel = (i32, i32);

pub fn font(size: f64, colour: RGBColor) -> TextStyle<'static> {
    // The SVG backend divides sizes by 1.24.
    ("sans-serif", size * 1.24).into_font().color(&colour)
}

/// A generous guess, since the reader's font is not known here.
pub fn text_width(text: &str, size: f64) -> i32 {
    (text.width() as f64 * size * 0.56).ceil() as i32
}

/// Cuts from the middle, since swept cases differ at their ends.
pub fn shortened(text: &str, size: f64, room: i32) -> String {
    let text = one_line(text);
    if text_width(&text, size) <= room {
        return text;
    }
    let half = (f64::from(room) / f64::from(text_width("0000", size)) * 2.0 - 0.5) as usize;
    let count = |characters: &mut dyn Iterator<Item = char>| {
        let mut used = 0;
        let fitting = characters.take_while(|character| {
            used += character.width().unwrap_or(0);
            used <= half
        });
        fitting.map(char::len_utf8).sum::<usize>()
    };
    let (head, tail) = (count(&mut text.chars()), count(&mut text.chars().rev()));
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

pub fn label(area: &Area, text: &str, at: Pixel, side: HPos, colour: RGBColor) -> Drawn {
    area.draw_text(text, &font(TEXT_SIZE, colour).pos(Pos::new(side, VPos::Center)), at)
}

pub fn stroke(area: &Area, points: impl Into<Vec<Pixel>>, colour: RGBColor, width: u32) -> Drawn {
    area.draw(&PathElement::new(points, colour.stroke_width(width)))
}

pub fn marker(area: &Area, (x, y): Pixel, style: Style) -> Drawn {
    let draw = |size: i32, colour: RGBColor| match style.shape {
        Shape::Circle => area.draw(&Circle::new((x, y), size + 1, colour.filled())),
        Shape::Square => area.draw(&Rectangle::new([(x - size, y - size), (x + size, y + size)], colour.filled())),
        Shape::Bar => area.draw(&Rectangle::new([(x - 5, y - size), (x + 6, y + size)], colour.mix(0.35).filled())),
        Shape::Triangle => area.draw(&TriangleMarker::new((x, y), size + 2, colour.filled())),
    };
    draw(4, style.colour)?;
    if style.hollow { draw(2, WHITE) } else { Ok(()) }
}

/// The axis and grid of a plot whose values run from left to right.
pub(super) fn mesh_along(
    chart: &mut ChartContext<SVGBackend, Cartesian2d<Scale, RangedCoordi32>>,
    title: &str,
) -> Drawn {
    let mut mesh = chart.configure_mesh();
    mesh.disable_y_mesh()
        .bold_line_style(GRID)
        .axis_style(MUTED)
        .label_style(font(TEXT_SIZE, MUTED))
        .x_desc(title)
        .draw()
}

impl Guides {
    /// `across` gives the two ends of a line across the plot at a value.
    pub(super) fn draw(&self, area: &Area, across: impl Fn(f64) -> [Pixel; 2]) -> Drawn {
        if let Some(band) = &self.band {
            let corners = [across(band.low.unwrap_or(f64::MIN))[0], across(band.high.unwrap_or(f64::MAX))[1]];
            area.draw(&Rectangle::new(corners, BAND.mix(0.7).filled()))?;
            for edge in [band.low, band.high].into_iter().flatten() {
                stroke(area, across(edge), BAND_EDGE, 1)?;
            }
        }
        self.reference.map_or(Ok(()), |value| stroke(area, across(value), MUTED, 1))
    }
}

/// Draws the heading and the legend, then has `body` draw between two heights below them.
pub fn draw(
    heading: Heading,
    legend: &[(&str, Style)],
    guides: &Guides,
    body_height: i32,
    body: impl FnOnce(&Area, i32) -> Drawn,
) -> Result<Plot> {
    let keys = legend.iter().map(|&(name, style)| (name, Some(style)));
    let keys = flow(keys.chain(guides.band.iter().map(|band| (band.label.as_str(), None))));
    let heading_lines = 1 + i32::from(!heading.subtitle.is_empty());
    let line_middle = |line: i32| MARGIN + LINE_HEIGHT * line + LINE_HEIGHT / 2;
    let top = line_middle(heading_lines + keys.last().map_or(0, |key| key.line + 1));

    let svg = render(&heading.title, (WIDTH, top + body_height), |area| {
        let room = WIDTH - 2 * MARGIN;
        let bold = ("sans-serif", TITLE_SIZE * 1.24, FontStyle::Bold).into_font().color(&INK);
        let title = shortened(&heading.title, TITLE_SIZE + 1.0, room);
        area.draw_text(&title, &bold.pos(Pos::new(HPos::Left, VPos::Center)), (MARGIN, line_middle(0)))?;
        label(area, &shortened(&heading.subtitle, TEXT_SIZE, room), (MARGIN, line_middle(1)), HPos::Left, MUTED)?;
        for Key { name, style, x, line } in &keys {
            let y = line_middle(heading_lines + line) + 2;
            match style {
                Some(style) => marker(area, (x + 5, y), *style)?,
                None => {
                    let corners = [(*x, y - 5), (x + 11, y + 5)];
                    area.draw(&Rectangle::new(corners, BAND.filled()))?;
                    area.draw(&Rectangle::new(corners, BAND_EDGE))?;
                }
            }
            label(area, name, (x + LEGEND_KEY_WIDTH, y), HPos::Left, INK)?;
        }
        body(area, top)
    })?;
    Ok(Plot { name: heading.name, title: heading.title, svg, narrow_svg: None })
}

/// The SVG of what `paint` draws on a white ground.
pub fn render(title: &str, (width, height): Pixel, paint: impl FnOnce(&Area) -> Drawn) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
    let drawn = area.fill(&WHITE).and_then(|()| paint(&area)).and_then(|()| area.present());
    drop(area);
    drawn.map_err(|error| Error::Failed(format!("cannot draw {title}: {error}")))?;
    Ok(compact(&svg))
}

struct Key {
    name: String,
    /// `None` for the band.
    style: Option<Style>,
    x: i32,
    line: i32,
}

/// Sets the legend's keys in lines, as words are set.
fn flow<'a>(keys: impl Iterator<Item = (&'a str, Option<Style>)>) -> Vec<Key> {
    let (mut x, mut line) = (MARGIN, 0);
    let place = |(name, style)| {
        let name = shortened(name, TEXT_SIZE, WIDTH - 2 * MARGIN - LEGEND_KEY_WIDTH);
        let width = LEGEND_KEY_WIDTH + text_width(&name, TEXT_SIZE);
        if x > MARGIN && x + width > WIDTH - MARGIN {
            (x, line) = (MARGIN, line + 1);
        }
        let key = Key { name, style, x, line };
        x += width + 12;
        key
    };
    keys.map(place).collect()
}

/// Drops attributes that only repeat a default, a third of the bytes. Quotes in text are escaped, so none of it matches.
fn compact(svg: &str) -> String {
    let defaults = [
        r#" opacity="1""#,
        r#" stroke="none""#,
        r#" stroke-width="1""#,
        r#" text-anchor="start""#,
        r#" font-family="sans-serif""#,
        r#" font-size="12.5""#,
    ];
    let svg = defaults.iter().fold(svg.replace('\n', ""), |svg, default| svg.replace(default, ""));
    svg.replacen(
        "<svg ",
        r#"<svg font-family="Helvetica, Arial, sans-serif" font-size="12.5" stroke-linejoin="round" "#,
        1,
    ) + "\n"
}
