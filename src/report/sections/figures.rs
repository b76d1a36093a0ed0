//! The figures that the workload stored.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexSet;

use super::illustrated;
use crate::analysis::Analysis;
use crate::error::Result;
use crate::report::page::{Block, EncodedPicture};
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Axis, Guides, Heading, Lines, Series, Stroke, matrix, timeline};
use crate::store::{self, Content, Picture};

const LARGEST_THUMBNAIL: usize = 96;

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (number, figure) in (1..).zip(&analysis.results.figures) {
        let heading = Heading::new(format!("figure-{number}"), &figure.title, "");
        let mut words = vec![Block::Heading(figure.title.clone()), Block::Text(figure.caption.clone())];
        let plot = match &figure.content {
            Content::Series { x, y, lines } => {
                let axis = |axis: &store::Axis| Axis { logarithmic: axis.logarithmic, ..Axis::linear(&axis.label) };
                let names: IndexSet<&String> = lines.iter().map(|line| &line.name).collect();
                let series = lines.iter().map(|line| Series {
                    name: line.name.clone(),
                    style: palette.get(&line.name).unwrap_or(Style::spare(names.get_index_of(&line.name).unwrap_or(0))),
                    stroke: stroke(line, lines),
                    points: line.points.iter().map(|&point| point.into()).collect(),
                });
                Lines { heading, x: axis(x), y: axis(y), guides: Guides::default(), series: series.collect() }.draw()
            }
            Content::Matrix { rows, columns, values } => matrix(heading, rows, columns, values),
            Content::Timeline { lanes } => timeline(heading, lanes),
            Content::ImageGrid { images } => {
                words.push(Block::Pictures(images.iter().filter_map(encode).collect()));
                None
            }
        };
        blocks.extend(illustrated(words, plot)?);
    }
    Ok(blocks)
}

/// Where points stand beside a line of their name, that line has no markers to be mistaken for them.
fn stroke(line: &store::Line, all: &[store::Line]) -> Stroke {
    match (line.scattered, all.iter().any(|other| other.scattered && other.name == line.name)) {
        (true, _) => Stroke::PointsOnly,
        (false, true) => Stroke::Limit,
        (false, false) => Stroke::Joined,
    }
}

/// `None` if the pixels do not fill the stated size.
fn encode(picture: &Picture) -> Option<EncodedPicture> {
    let area = picture.width.checked_mul(picture.height).filter(|&area| area > 0)?;
    let planes = picture.pixels.len() / area;
    let colour = match planes {
        1 => png::ColorType::Grayscale,
        3 => png::ColorType::Rgb,
        _ => return None,
    };
    let interleaved: Vec<u8> =
        (0..area).flat_map(|at| (0..planes).map(move |plane| picture.pixels[plane * area + at])).collect();
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, picture.width.try_into().ok()?, picture.height.try_into().ok()?);
    encoder.set_color(colour);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&interleaved).and_then(|()| writer.finish()).ok()?;
    let is_large = picture.width.max(picture.height) > LARGEST_THUMBNAIL;
    Some(EncodedPicture { is_large, caption: picture.caption.clone(), png_base64: BASE64_STANDARD.encode(png) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_planes_become_pixels() {
        let picture = Picture { caption: String::new(), width: 2, height: 1, pixels: vec![1, 2, 3, 4, 5, 6] };
        let png = BASE64_STANDARD.decode(encode(&picture).unwrap().png_base64).unwrap();
        let mut pixels = [0; 6];
        png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap().next_frame(&mut pixels).unwrap();
        assert_eq!(pixels, [1, 3, 5, 2, 4, 6]);
        assert!(encode(&Picture { width: 3, ..picture }).is_none());
    }
}
