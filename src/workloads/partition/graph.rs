//! A graph of tasks, from JSON or synthetic.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;

use crate::data::text_file;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::sort;
use crate::{hash, text};

pub const MOST_TASKS: usize = 100_000;
/// Of all costs together, so that no sum overflows.
const MOST_COST: u64 = 1 << 29;
/// Cut edges add to a task's load, by about this factor.
const EDGE_ALLOWANCE: f64 = 1.25;

#[derive(Deserialize)]
struct File {
    software: Vec<u32>,
    hardware: Vec<u32>,
    /// From, to and cost.
    #[serde(default)]
    edges: Vec<[u32; 3]>,
    limit: u64,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Task {
    pub software: i32,
    pub hardware: i32,
    /// Where its links end. They start where the last task's do.
    links_end: i32,
    /// The load that its hardware's cost would buy at the margin. It is better in software if it adds no more.
    pub worth: i32,
}

/// The tasks are in the order in which repair moves them to hardware: most software cost for its hardware cost first.
pub struct Graph {
    pub tasks: Vec<Task>,
    /// Each task's place in the file.
    pub numbers: Vec<u32>,
    /// For each task, the other end and the cost of each of its edges.
    pub links: Vec<[i32; 2]>,
    pub edges: Vec<([usize; 2], i32)>,
    /// On the load, which is the cost of the tasks in software and of the edges that are cut.
    pub limit: i32,
    pub label: String,
    pub hash: String,
}

impl Graph {
    pub fn synthetic(tasks: usize) -> Self {
        let mut random = Stream::new(0, 0);
        let software = Vec::from_iter((0..tasks).map(|_| 1 + random.below(100) as u32));
        let hardware = software.iter().map(|&cost| 1 + cost / 2 + random.below(cost as usize) as u32).collect();
        let edges = (0..tasks)
            .map(|_| [random.below(tasks), random.below(tasks), 1 + random.below(40)].map(|value| value as u32))
            .collect();
        let limit = u64::from(software.iter().sum::<u32>() / 2);
        Self::new(File { software, hardware, edges, limit }, "synthetic".into())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file: File = serde_json::from_str(&text_file::read(path)?).map_err(|error| {
            Error::in_file(
                path,
                format!("{error}; give `software`, `hardware`, `edges` and `limit`, in whole numbers of 0 or more"),
            )
        })?;
        let (tasks, costs) = (
            file.software.len(),
            file.software.iter().chain(&file.hardware).chain(file.edges.iter().map(|edge| &edge[2])),
        );
        let fault = if !(1..=MOST_TASKS).contains(&tasks) || file.hardware.len() != tasks {
            format!(
                "has {tasks} software and {} hardware costs; give one of each for 1 to {MOST_TASKS} tasks",
                file.hardware.len()
            )
        } else if let Some(edge) = file.edges.iter().find(|edge| edge[0].max(edge[1]) as usize >= tasks) {
            format!("has the edge {edge:?}, but only {tasks} tasks; number them from 0")
        } else if costs.map(|&cost| u64::from(cost)).sum::<u64>() > MOST_COST {
            "has costs of over 2²⁹ in all; scale them down".into()
        } else {
            return Ok(Self::new(file, format!("from {}", text::name_of(path))));
        };
        Err(Error::in_file(path, fault))
    }

    fn new(File { software, hardware, edges, limit }: File, label: String) -> Self {
        let hash = hash::digest(
            [&software, &hardware, edges.as_flattened(), &[limit.min(MOST_COST) as u32]]
                .map(bytemuck::cast_slice::<_, u8>),
        );
        let mut order = Vec::from_iter(0..software.len());
        let ratio = |task: usize| f64::from(software[task]) / f64::from(hardware[task]).max(1e-9);
        sort::by(&mut order, |&a, &b| ratio(b).total_cmp(&ratio(a)));
        let (mut places, mut lists) = (vec![0; order.len()], vec![Vec::new(); order.len()]);
        order.iter().enumerate().for_each(|(place, &task)| places[task] = place);
        let edges = edges.iter().filter(|edge| edge[0] != edge[1]);
        let edges =
            Vec::from_iter(edges.map(|&[from, to, cost]| ([from, to].map(|task| places[task as usize]), cost as i32)));
        for &([a, b], cost) in &edges {
            lists[a].push([b as i32, cost]);
            lists[b].push([a as i32, cost]);
        }
        // The margin is the task at which software would be full if there were no edges.
        let mut load = 0;
        let marginal = order.iter().rfind(|&&task| {
            load += u64::from(software[task]);
            load > limit
        });
        let price = EDGE_ALLOWANCE * ratio(*marginal.unwrap_or(&order[0]));
        let (mut tasks, mut links) = (Vec::new(), Vec::new());
        for (&task, list) in order.iter().zip(lists) {
            links.extend(list);
            let [software, hardware] = [software[task], hardware[task]].map(|cost| cost as i32);
            let worth = (price * f64::from(hardware)) as i32;
            tasks.push(Task { software, hardware, links_end: links.len() as i32, worth });
        }
        let numbers = order.iter().map(|&task| task as u32).collect();
        Self { tasks, numbers, links, edges, limit: limit.min(MOST_COST) as i32, label, hash }
    }

    /// An individual has a bit for each task, which is set if that is in software.
    pub fn words(&self) -> usize {
        self.tasks.len().div_ceil(32)
    }

    #[inline(always)]
    pub fn links_of(&self, task: usize) -> &[[i32; 2]] {
        let links: Range<i32> =
            task.checked_sub(1).map_or(0, |last| self.tasks[last].links_end)..self.tasks[task].links_end;
        &self.links[links.start as usize..links.end as usize]
    }

    /// The load, and the cost of the hardware.
    pub fn costs(&self, is_software: impl Fn(usize) -> bool) -> [i32; 2] {
        let mut costs =
            [self.edges.iter().filter(|&&([a, b], _)| is_software(a) != is_software(b)).map(|edge| edge.1).sum(), 0];
        for (at, task) in self.tasks.iter().enumerate() {
            if is_software(at) { costs[0] += task.software } else { costs[1] += task.hardware }
        }
        costs
    }

    /// By Lagrangian relaxation. With a price on the load the problem is a minimum cut, which any flow bounds.
    pub fn lower_bound(&self) -> f64 {
        let at_price = |price: f64| {
            let mut excess = Vec::from_iter(
                self.tasks.iter().map(|task| price * f64::from(task.software) - f64::from(task.hardware)),
            );
            let mut flows = vec![0.0; self.edges.len()];
            for _ in 0..100 {
                for (flow, &([a, b], cost)) in flows.iter_mut().zip(&self.edges) {
                    let capacity = price * f64::from(cost);
                    let change = (*flow + (excess[a] - excess[b]) / 2.0).clamp(-capacity, capacity) - *flow;
                    (*flow, excess[a], excess[b]) = (*flow + change, excess[a] - change, excess[b] + change);
                }
            }
            let each = excess.iter().zip(&self.tasks).map(|(excess, task)| excess.min(0.0) + f64::from(task.hardware));
            each.sum::<f64>() - price * f64::from(self.limit)
        };
        // The bound is concave in the price, whose logarithm is searched.
        let (mut low, mut high, mut best) = (-20.0f64, 12.0, 0f64);
        for _ in 0..32 {
            let thirds = [2.0 * low + high, low + 2.0 * high].map(|sum| sum / 3.0);
            let [left, right] = thirds.map(|exponent| at_price(exponent.exp()));
            (low, high) = if left < right { (thirds[0], high) } else { (low, thirds[1]) };
            best = best.max(left).max(right);
        }
        (best - 1e-3).ceil().max(0.0)
    }
}
