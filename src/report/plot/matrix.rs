//! A matrix as a grid of shaded cells.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{self, GRID, INK, MARGIN, MUTED, TEXT_SIZE, WIDTH, font, label, shortened, text_width};
use super::{Guides, Heading, Plot};
use crate::analysis::numbers;
use crate::error::Result;
use crate::store::Categories;

const LONGEST_NAME: i32 = 90;
const NUMBER_SIZE: f64 = 11.0;
const NAME_HEIGHT: f64 = 14.0;

/// `None` if there is nothing to show.
pub fn matrix(heading: Heading, rows: &Categories, columns: &Categories, values: &[Vec<f64>]) -> Option<Result<Plot>> {
    let largest =
        values.iter().flatten().filter(|value| value.is_finite()).map(|value| value.abs()).reduce(f64::max)?;
    let names = |categories: &Categories| -> Option<(Vec<String>, i32)> {
        let names: Vec<_> = categories.names.iter().map(|name| shortened(name, TEXT_SIZE, LONGEST_NAME)).collect();
        let widest = names.iter().map(|name| text_width(name, TEXT_SIZE)).max()?;
        Some((names, widest))
    };
    let ((row_names, row_name_width), (column_names, column_name_width)) = (names(rows)?, names(columns)?);
    let left = MARGIN + 26 + row_name_width;
    let cell_width = (f64::from(WIDTH - MARGIN - left) / column_names.len() as f64).min(80.0);
    let cell_height = (f64::from(WIDTH) / row_names.len() as f64).min(28.0);
    let names_fit_level = f64::from(column_name_width) < cell_width;
    let names_height = if names_fit_level { 22 } else { column_name_width + 10 };
    let grid_height = (cell_height * row_names.len() as f64) as i32;

    Some(canvas::draw(heading, &[], &Guides::default(), grid_height + names_height + 26, |area, top| {
        let x = |column: f64| left + (column * cell_width) as i32;
        let y = |row: f64| top + (row * cell_height) as i32;
        let centred = |style: TextStyle<'static>| style.pos(Pos::new(HPos::Center, VPos::Center));
        let upright = || font(TEXT_SIZE, MUTED).transform(FontTransform::Rotate270);
        for (row, line) in (0..).map(f64::from).zip(values.iter().take(row_names.len())) {
            let cells = (0..).map(f64::from).zip(line.iter().take(column_names.len()));
            for (column, &value) in cells.filter(|(_, value)| value.is_finite() && **value != 0.0) {
                // A root, so that a few mistakes still show beside a full diagonal.
                let depth = (value.abs() / largest).powf(0.4);
                let corners = [(x(column), y(row)), (x(column + 1.0), y(row + 1.0))];
                area.draw(&Rectangle::new(
                    corners,
                    RGBColor(0x00, 0x5a, 0x96).mix((depth * 100.0).ceil() / 100.0).filled(),
                ))?;
                let number = numbers::trimmed(value, 3);
                if f64::from(text_width(&number, NUMBER_SIZE)) <= cell_width && cell_height >= NAME_HEIGHT {
                    let style = centred(font(NUMBER_SIZE, if depth > 0.65 { WHITE } else { INK }));
                    area.draw_text(&number, &style, (x(column + 0.5), y(row + 0.5)))?;
                }
            }
        }
        let (right, bottom) = (x(column_names.len() as f64), top + grid_height);
        area.draw(&Rectangle::new([(left, top), (right, bottom)], GRID))?;
        for (row, name) in row_names.iter().enumerate().step_by((NAME_HEIGHT / cell_height).ceil() as usize) {
            label(area, name, (left - 6, y(row as f64 + 0.5)), HPos::Right, MUTED)?;
        }
        for (column, name) in column_names.iter().enumerate().step_by((NAME_HEIGHT / cell_width).ceil() as usize) {
            let middle = x(column as f64 + 0.5);
            if names_fit_level {
                label(area, name, (middle, bottom + 12), HPos::Center, MUTED)?;
            } else {
                area.draw_text(name, &upright().pos(Pos::new(HPos::Right, VPos::Center)), (middle, bottom + 6))?;
            }
        }
        let column_label = shortened(&columns.label, TEXT_SIZE, right - left);
        label(area, &column_label, ((left + right) / 2, bottom + names_height + 10), HPos::Center, MUTED)?;
        let row_label = shortened(&rows.label, TEXT_SIZE, grid_height + 40);
        area.draw_text(&row_label, &centred(upright()), (MARGIN + 7, top + grid_height / 2))
    }))
}
