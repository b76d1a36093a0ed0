//! A mesh of quadrilaterals: a beam, or one from an Abaqus or CalculiX input file.

use std::collections::HashMap;
use std::path::Path;

use crate::data::text_file;
use crate::error::{Error, Result};
use crate::{hash, text};

/// The corners' signs along the element's two axes, anticlockwise.
pub const CORNERS: [[f32; 2]; 4] = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];

pub struct Mesh {
    pub nodes: Vec<[f32; 2]>,
    /// Each convex, and anticlockwise.
    pub elements: Vec<[u32; 4]>,
    pub label: String,
    pub hash: String,
}

/// For each node, the corners at it, as `4 * element + corner`.
pub struct Incidence {
    pub starts: Vec<u32>,
    pub corners: Vec<u32>,
}

impl Incidence {
    pub fn new(nodes: usize, elements: &[[u32; 4]]) -> Self {
        let mut starts = vec![0; nodes + 2];
        elements.as_flattened().iter().for_each(|&node| starts[node as usize + 2] += 1);
        (2..nodes + 2).for_each(|at| starts[at] += starts[at - 1]);
        let mut corners = vec![0; 4 * elements.len()];
        for (&node, corner) in elements.as_flattened().iter().zip(0..) {
            corners[starts[node as usize + 1] as usize] = corner;
            starts[node as usize + 1] += 1;
        }
        starts.pop();
        Self { starts, corners }
    }

    pub fn of(&self, node: usize) -> &[u32] {
        &self.corners[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

impl Mesh {
    /// Nodes are numbered across the beam first, from the bottom of its fixed end.
    pub fn beam(sides: [f64; 2], [along, across]: [usize; 2]) -> Result<Self> {
        let place = |at: usize| {
            [
                sides[0] * (at / (across + 1)) as f64 / along as f64,
                sides[1] * (at % (across + 1)) as f64 / across as f64,
            ]
        };
        let nodes = (0..(along + 1) * (across + 1)).map(|at| place(at).map(|value| value as f32)).collect();
        let corners = |at: usize| [0, across + 1, across + 2, 1].map(|offset| (at + at / across + offset) as u32);
        let mesh = Self {
            nodes,
            elements: (0..along * across).map(corners).collect(),
            label: "a cantilever".into(),
            hash: "beam".into(),
        };
        match mesh.elements.iter().all(|&element| mesh.is_sound(element)) {
            true => Ok(mesh),
            false => Err(Error::Input(
                "float32 cannot tell the nodes apart; use fewer `parameters.elements`, or other units".into(),
            )),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let content = text_file::read(path)?;
        let mesh = Self::parse(&content).map_err(|fault| Error::in_file(path, fault))?;
        let hash = hash::digest([bytemuck::cast_slice::<_, u8>(&mesh.nodes), bytemuck::cast_slice(&mesh.elements)]);
        Ok(Self { label: text::name_of(path), hash, ..mesh })
    }

    /// Only `*NODE` and `*ELEMENT` are read. Elements along a line, which meshers add for the boundary, are left out.
    pub fn parse(content: &str) -> Result<Self, String> {
        let (mut numbers, mut nodes, mut listed, mut section) = (HashMap::new(), Vec::new(), Vec::new(), String::new());
        for (line, number) in
            content.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with("**"))
        {
            let cells = Vec::from_iter(line.split(',').map(str::trim).filter(|cell| !cell.is_empty()));
            let coordinate = |cell: &str| cell.parse::<f32>().ok().filter(|value| value.is_finite());
            match (section.as_str(), &cells[..]) {
                (_, [keyword, ..]) if keyword.starts_with('*') => {
                    section = keyword.to_uppercase();
                    let is_solid = section == "*ELEMENT" && line.to_uppercase().contains("C3D");
                    if is_solid || section == "*INCLUDE" {
                        return Err(format!(
                            "line {number}: only plane elements in this one file can be read; export a 2-D mesh whole"
                        ));
                    }
                }
                ("*NODE", &[name, x, y, ..]) if let Some((x, y)) = coordinate(x).zip(coordinate(y)) => {
                    if numbers.insert(name, nodes.len() as u32).is_some() {
                        return Err(format!(
                            "line {number}: a node has this number already; keep one part, and number each node once"
                        ));
                    }
                    nodes.push([x, y]);
                }
                ("*NODE", _) => return Err(format!("line {number}: a node needs its number, x and y; mend it")),
                ("*ELEMENT", &[_, a, b, c, d]) => listed.push((number, [a, b, c, d])),
                ("*ELEMENT", [_, _, _]) => {}
                ("*ELEMENT", _) => {
                    return Err(format!(
                        "line {number}: the element has not four nodes; mesh with CPE4 quadrilaterals only"
                    ));
                }
                _ => {}
            }
        }
        let mut mesh = Self { nodes, elements: Vec::new(), label: String::new(), hash: String::new() };
        for (number, names) in listed {
            let [Some(a), Some(b), Some(c), Some(d)] = names.map(|name| numbers.get(name).copied()) else {
                return Err(format!("line {number}: a node of this element is not under *NODE; add it"));
            };
            let element = [[a, b, c, d], [a, d, c, b]].into_iter().find(|&element| mesh.is_sound(element));
            mesh.elements
                .push(element.ok_or(format!("line {number}: the element is not convex in x and y; mesh it again"))?);
        }
        if mesh.elements.is_empty() {
            return Err("has no four-node element under *ELEMENT; give an Abaqus or CalculiX input file".into());
        }
        Ok(mesh)
    }

    /// The vectors along an element's two axes at its middle, and their change across it. A point's place is the
    /// centre's plus `ξ a + η b + ξ η c`.
    pub fn axes(&self, element: [u32; 4]) -> [[f64; 2]; 3] {
        let sum = |weight: fn([f32; 2]) -> f32| {
            let term = |corner: usize, axis: usize| {
                f64::from(weight(CORNERS[corner]) * self.nodes[element[corner] as usize][axis])
            };
            [0, 1].map(|axis| (0..4).map(|corner| term(corner, axis)).sum::<f64>() / 4.0)
        };
        [sum(|[xi, _]| xi), sum(|[_, eta]| eta), sum(|[xi, eta]| xi * eta)]
    }

    /// The determinant of the map at a share of the way to each corner.
    fn determinants(&self, element: [u32; 4], share: f64) -> [f64; 4] {
        let ([a, b, c], cross) = (self.axes(element), |p: [f64; 2], q: [f64; 2]| p[0] * q[1] - p[1] * q[0]);
        CORNERS.map(|[xi, eta]| cross(a, b) + share * (f64::from(xi) * cross(a, c) + f64::from(eta) * cross(c, b)))
    }

    fn is_sound(&self, element: [u32; 4]) -> bool {
        self.determinants(element, 1.0).iter().all(|determinant| (1e-24..1e24).contains(determinant))
    }

    /// One over each node's share of the area. It is 0 for a node that is fixed, at the least x, or in no element.
    pub fn inverse_masses(&self) -> Vec<f32> {
        let (mut areas, mut left, mut right) = (vec![0.0; self.nodes.len()], f32::MAX, f32::MIN);
        for &element in &self.elements {
            for (node, area) in element.into_iter().zip(self.determinants(element, 1.0 / 3.0)) {
                areas[node as usize] += area;
                (left, right) = (left.min(self.nodes[node as usize][0]), right.max(self.nodes[node as usize][0]));
            }
        }
        let is_free = |area: f64, x: f32| area > 0.0 && x - left > 1e-8 * (right - left);
        areas
            .iter()
            .zip(&self.nodes)
            .map(|(&area, &[x, _])| if is_free(area, x) { area.recip() as f32 } else { 0.0 })
            .collect()
    }

    /// Two over the highest frequency of any element alone, in its modes of even strain. The mesh has none higher.
    pub fn stable_step(&self, lambda: f64, mu: f64) -> f64 {
        let squared_frequency = |&element: &[u32; 4]| {
            let [a, b, _] = self.axes(element);
            let inverse = (a[0] * b[1] - a[1] * b[0]).powi(-2);
            let half_trace = (a[0] * a[0] + a[1] * a[1] + b[0] * b[0] + b[1] * b[1]) * inverse / 2.0;
            let spread = (half_trace * half_trace - inverse).max(0.0) * (lambda + 2.0 * mu).powi(2);
            (lambda + 2.0 * mu) * half_trace + (spread + lambda * lambda * inverse).sqrt()
        };
        2.0 / self.elements.iter().map(squared_frequency).fold(0.0, f64::max).sqrt()
    }
}
