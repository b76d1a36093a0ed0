//! A mesh of quadrilaterals that follows the ground, with air above it. Nodes and cells are numbered downwards first.

use super::Parameters;
use super::survey::{Survey, TWO_PI_MU};

/// A block has a thread for each 4×4 entries of the band's triangle.
const MOST_ROWS: usize = 126;
const MOST_COLUMNS: usize = 2000;
const PADDING_GROWTH: f64 = 1.5;
const AIR_GROWTH: f64 = 2.0;

/// In elements.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub columns: usize,
    pub layers: usize,
    pub air: usize,
    pub stations: usize,
    pub frequencies: usize,
}

impl Sizes {
    pub fn cells(self) -> usize {
        self.columns * self.layers
    }

    /// Of nodes.
    pub fn rows(self) -> usize {
        self.air + self.layers + 1
    }

    pub fn nodes(self) -> usize {
        (self.columns + 1) * self.rows()
    }

    /// The entries that are kept of each column of the band.
    pub fn pitch(self) -> usize {
        (self.rows() + 2).next_multiple_of(4)
    }

    /// TE at each frequency, and then TM.
    pub fn systems(self) -> usize {
        2 * self.frequencies
    }

    pub fn data(self) -> usize {
        2 * self.systems() * self.stations
    }
}

pub struct Mesh {
    pub sizes: Sizes,
    xs: Vec<f64>,
    /// Below the ground, so the air's are negative.
    depths: Vec<f64>,
}

/// Distances from 0 whose steps grow, up to the first beyond `extent`.
fn padding(step: f64, growth: f64, extent: f64) -> impl Iterator<Item = f64> {
    let next = move |&(at, step): &(f64, f64)| (at < extent).then_some((at + step * growth, step * growth));
    std::iter::successors(Some((step * growth, step * growth)), next).map(|(at, _)| at).take(MOST_COLUMNS)
}

/// The `marks` in order, with each gap between them cut into cells of about `size` at their place.
fn filled(mut marks: Vec<f64>, size: impl Fn(f64) -> f64) -> Vec<f64> {
    marks.sort_by(f64::total_cmp);
    marks.dedup_by(|later, earlier| *later - *earlier < 1e-3);
    let mut edges = vec![marks[0]];
    for &[from, to] in marks.array_windows() {
        let steps = std::iter::successors(Some(from), |&at| (at < to - 1e-3).then(|| at + size(at)));
        let steps = Vec::from_iter(steps.skip(1).take(MOST_COLUMNS + 1));
        edges.extend(steps.iter().map(|at| from + (at - from) * (to - from) / (steps[steps.len() - 1] - from)));
    }
    edges
}

impl Mesh {
    pub fn new(
        survey: &Survey,
        Parameters { cell_width, first_layer, growth, .. }: Parameters,
    ) -> Result<Self, String> {
        let skin_depth = |resistivity: f64, hertz: f64| (2.0 * resistivity / (TWO_PI_MU * hertz)).sqrt();
        let (lowest, highest) =
            survey.hertz.iter().fold((f64::MAX, 0f64), |(low, high), &hertz| (low.min(hertz), high.max(hertz)));
        let most_resistive =
            survey.bodies.iter().fold(10.0 * survey.resistivity, |most, body| most.max(body.resistivity));
        let (extent, deep) = (3.0 * skin_depth(most_resistive, lowest), skin_depth(survey.resistivity, lowest));
        let (width, first) = (
            cell_width.unwrap_or(survey.spacing() / 2.0),
            first_layer.unwrap_or(skin_depth(survey.resistivity, highest) / 6.0),
        );

        let [left, right] = survey.extent();
        let of_bodies =
            survey.bodies.iter().flat_map(|body| body.x).filter(|x| (left - extent..right + extent).contains(x));
        let core = filled(
            survey.places.iter().copied().chain(survey.ground.iter().map(|point| point[0])).chain(of_bodies).collect(),
            |_| width,
        );
        let mut xs = Vec::from_iter(
            padding(width / PADDING_GROWTH, PADDING_GROWTH, extent)
                .flat_map(|at| [core[0] - at, core[core.len() - 1] + at]),
        );
        xs.extend(core);
        xs.sort_by(f64::total_cmp);

        let of_bodies = survey.bodies.iter().flat_map(|body| body.depth).filter(|&depth| depth < extent);
        let thickness = |depth: f64| first + (growth - 1.0) * depth + (depth - deep).max(0.0) / 2.0;
        let mut depths = Vec::from_iter(padding(first / AIR_GROWTH, AIR_GROWTH, extent).map(|height| -height));
        let air = depths.len();
        depths.reverse();
        depths.extend(filled(of_bodies.chain([0.0, extent]).collect(), thickness));

        let (stations, frequencies) = (survey.places.len(), survey.hertz.len());
        let sizes = Sizes { columns: xs.len() - 1, layers: depths.len() - 1 - air, air, stations, frequencies };
        if sizes.rows() > MOST_ROWS {
            return Err(format!(
                "the mesh needs over {MOST_ROWS} rows of nodes; raise `parameters.growth` or `parameters.first_layer`"
            ));
        }
        if sizes.columns > MOST_COLUMNS {
            return Err(format!("the mesh needs over {MOST_COLUMNS} columns; raise `parameters.cell_width`"));
        }
        Ok(Self { sizes, xs, depths })
    }

    /// `value` at the middle of each cell, by its place and depth.
    pub fn sample(&self, value: impl Fn([f64; 2]) -> f64) -> Vec<f64> {
        let middles = |edges: &[f64]| Vec::from_iter(edges.array_windows().map(|&[a, b]| a.midpoint(b)));
        let depths = middles(&self.depths[self.sizes.air..]);
        middles(&self.xs).into_iter().flat_map(|x| depths.iter().map(move |&depth| [x, depth])).map(value).collect()
    }

    pub fn cell_at(&self, [x, depth]: [f64; 2]) -> Option<usize> {
        let within = |edges: &[f64], at: f64| {
            edges.partition_point(|&edge| edge <= at).checked_sub(1).filter(|&cell| cell < edges.len() - 1)
        };
        Some(within(&self.xs, x)? * self.sizes.layers + within(&self.depths[self.sizes.air..], depth)?)
    }

    /// Each one's column of nodes, and the length of ground that its node stands for.
    pub fn stations(&self, survey: &Survey) -> Vec<[f64; 2]> {
        let length = |column: usize| {
            (self.xs[column + 1] - self.xs[column])
                .hypot(survey.height_at(self.xs[column + 1]) - survey.height_at(self.xs[column]))
        };
        let columns = survey.places.iter().map(|place| self.xs.partition_point(|x| *x < place - 2e-3));
        columns.map(|column| [column as f64, length(column - 1).midpoint(length(column))]).collect()
    }

    /// Each element's stiffness and mass matrices. Corner `2 * i + j` is `i` columns along and `j` rows down.
    pub fn elements(&self, survey: &Survey) -> Vec<[[[f64; 4]; 4]; 2]> {
        // The integrals over 0 to 1 of two linear shapes, of their slopes, and of one's slope times the other.
        let (sign, shapes) =
            (|end: usize| 2.0 * end as f64 - 1.0, |a: usize, b: usize| if a == b { 1.0 / 3.0 } else { 1.0 / 6.0 });
        let mut elements = Vec::new();
        for &[left, right] in self.xs.array_windows() {
            let (width, slope) = (right - left, (survey.height_at(right) - survey.height_at(left)) / (right - left));
            for height in self.depths.array_windows().map(|[top, bottom]| bottom - top) {
                let stiffness = |a: usize, b: usize| {
                    let (along, down) = (
                        sign(a / 2) * sign(b / 2) * shapes(a % 2, b % 2),
                        sign(a % 2) * sign(b % 2) * shapes(a / 2, b / 2),
                    );
                    let mixed = (sign(a / 2) * sign(b % 2) + sign(a % 2) * sign(b / 2)) / 4.0;
                    height / width * along + width / height * (1.0 + slope * slope) * down + slope * mixed
                };
                let mass = |a: usize, b: usize| width * height * shapes(a / 2, b / 2) * shapes(a % 2, b % 2);
                elements.push([
                    [0, 1, 2, 3].map(|a| [0, 1, 2, 3].map(|b| stiffness(a, b))),
                    [0, 1, 2, 3].map(|a| [0, 1, 2, 3].map(|b| mass(a, b))),
                ]);
            }
        }
        elements
    }
}
