//! One colour and shape for each device, throughout a report.

use std::collections::HashMap;

use plotters::style::RGBColor;

use crate::analysis::Role;
use crate::store::{Device, Kind, Results};
use crate::target::{Engine, Precision};

// From the colour-blind-safe sets of Okabe and Ito, and of Paul Tol. CPUs are cool and GPUs warm.
const GREY: RGBColor = RGBColor(0x8a, 0x8f, 0x98);
const BLACK: RGBColor = RGBColor(0x22, 0x26, 0x2e);
const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const PINK: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
const INDIGO: RGBColor = RGBColor(0x33, 0x22, 0x88);
const OLIVE: RGBColor = RGBColor(0x99, 0x99, 0x33);
const WINE: RGBColor = RGBColor(0x88, 0x22, 0x55);
const TEAL: RGBColor = RGBColor(0x44, 0xaa, 0x99);
const SPARE: [RGBColor; 12] = [INDIGO, OLIVE, WINE, TEAL, PINK, GREEN, SKY, ORANGE, BLUE, VERMILION, GREY, BLACK];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Style {
    pub colour: RGBColor,
    pub shape: Shape,
    /// Textbook engines are hollow, so that they differ in black-and-white print too.
    pub hollow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Circle,
    Square,
    Triangle,
    /// A plain block, for a range that has no centre.
    Bar,
}

impl Style {
    pub const PLAIN: Self = Self { colour: BLACK, shape: Shape::Circle, hollow: false };

    pub const RANGE: Self = Self { colour: GREY, shape: Shape::Bar, hollow: false };

    pub fn of_ratio(role: Role) -> Self {
        let (colour, shape) = match role {
            Role::PaperStyle => (ORANGE, Shape::Square),
            Role::Fair => (BLUE, Shape::Square),
            Role::CpuTuning => (GREEN, Shape::Circle),
            Role::MainClaim | Role::Other => (WINE, Shape::Triangle),
        };
        Self { colour, shape, hollow: role == Role::PaperStyle }
    }

    /// For the nth of the further ratios in a chart.
    pub fn of_other_ratio(index: usize) -> Self {
        let colours = [INDIGO, VERMILION, TEAL, OLIVE, PINK, SKY];
        Self { colour: colours[index % colours.len()], ..Self::spare(index + 1) }
    }

    /// For the nth of several lines that are not devices.
    pub fn spare(index: usize) -> Self {
        let shapes = [Shape::Triangle, Shape::Circle, Shape::Square];
        Self { colour: SPARE[index % SPARE.len()], shape: shapes[index % shapes.len()], hollow: false }
    }

    pub fn css_colour(&self) -> String {
        let RGBColor(red, green, blue) = self.colour;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }

    pub fn glyph(&self) -> char {
        let [filled, hollow] = match self.shape {
            Shape::Circle => ['●', '○'],
            Shape::Square | Shape::Bar => ['■', '□'],
            Shape::Triangle => ['▲', '△'],
        };
        if self.hollow { hollow } else { filled }
    }
}

pub struct Palette(HashMap<String, Style>);

impl Palette {
    pub fn new(experiments: &[Results]) -> Self {
        let mut styles: HashMap<String, Style> = HashMap::new();
        for devices in experiments.iter().map(|results| &results.run.experiment.devices) {
            for device in devices {
                let taken: Vec<_> = devices.iter().filter_map(|other| Some(styles.get(&other.name)?.colour)).collect();
                let usual = usual_style(device);
                let free = [usual.colour].into_iter().chain(SPARE).find(|colour| !taken.contains(colour));
                let colour = free.unwrap_or(SPARE[taken.len() % SPARE.len()]);
                styles.entry(device.name.clone()).or_insert(Style { colour, ..usual });
            }
        }
        Self(styles)
    }

    pub fn get(&self, device: &str) -> Option<Style> {
        self.0.get(device).copied()
    }

    pub fn of(&self, device: &str) -> Style {
        self.get(device).unwrap_or(Style::PLAIN)
    }
}

/// By the device's kind and engine, so that it looks the same in other people's reports too.
fn usual_style(device: &Device) -> Style {
    let (colour, shape) = match (device.kind, device.engine, device.threads) {
        (Kind::Cpu, Engine::Textbook, Some(1)) => (GREY, Shape::Circle),
        (Kind::Cpu, Engine::Textbook, _) => (BLACK, Shape::Circle),
        (Kind::Cpu, Engine::Tuned, Some(1)) => (SKY, Shape::Circle),
        (Kind::Cpu, Engine::Tuned, Some(_)) => (GREEN, Shape::Circle),
        (Kind::Cpu, Engine::Tuned, None) => (BLUE, Shape::Circle),
        (Kind::Cuda, Engine::Textbook, _) => (ORANGE, Shape::Square),
        (Kind::Cuda, Engine::Tuned, _) if device.precision == Precision::Tf32 => (PINK, Shape::Square),
        (Kind::Cuda, Engine::Tuned, _) => (VERMILION, Shape::Square),
        (Kind::External, ..) => (INDIGO, Shape::Triangle),
    };
    Style { colour, shape, hollow: device.engine == Engine::Textbook }
}
