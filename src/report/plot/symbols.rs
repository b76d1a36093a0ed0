//! How the chart of ratios draws a claim, a range over cases and an interval.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, INK, MUTED, Pixel, marker, stroke};
use crate::report::palette::Style;

#[derive(Clone, Copy)]
pub enum Symbol {
    Claimed,
    ClaimedRange,
    Marker(Style),
    Range,
    Interval,
}

impl Symbol {
    pub fn paint(self, area: &Area, (x, y): Pixel) -> Drawn {
        match self {
            Self::Claimed => claim(area, (x, x), (y - 7, y + 7)),
            Self::ClaimedRange => claim(area, (x - 6, x + 6), (y - 7, y + 7)),
            Self::Marker(style) => marker(area, (x, y), style),
            Self::Range => bar(area, (x - 9, x + 9), y, 3, MUTED),
            Self::Interval => whiskers(area, (x - 8, x + 8), y, MUTED),
        }
    }

    /// Darker than the mark, so that small print in it can be read.
    pub fn text_colour(self) -> RGBColor {
        let Self::Marker(Style { colour: RGBColor(red, green, blue), .. }) = self else { return INK };
        RGBColor(red / 4 * 3, green / 4 * 3, blue / 4 * 3)
    }
}

/// A thick line for a figure, or a band for a range.
pub fn claim(area: &Area, (left, right): (i32, i32), (top, bottom): (i32, i32)) -> Drawn {
    if right - left < 3 {
        return stroke(area, [(left, top), (left, bottom)], INK, 3);
    }
    area.draw(&Rectangle::new([(left, top), (right, bottom)], INK.mix(0.13).filled()))?;
    [left, right].iter().try_for_each(|&x| stroke(area, [(x, top), (x, bottom)], INK, 1))
}

pub fn bar(area: &Area, (left, right): (i32, i32), y: i32, half_height: i32, colour: RGBColor) -> Drawn {
    area.draw(&Rectangle::new([(left, y - half_height), (right, y + half_height)], colour.mix(0.33).filled()))
}

pub fn whiskers(area: &Area, (left, right): (i32, i32), y: i32, colour: RGBColor) -> Drawn {
    let cap = |x| [(x, y), (x, y - 4), (x, y + 4), (x, y)];
    stroke(area, [cap(left), cap(right)].concat(), colour, 1)
}
