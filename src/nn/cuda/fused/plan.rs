//! The fused path's grids and scratch space.

use super::THREADS;
use super::block::{Block, cluster_sizes, most_clusters};
use super::cost_model::general_is_quicker;
use super::memory::Purpose;
use super::slices::BlockStage;
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{Arena, WARP, network_program, training_program};
use crate::nn::{Feature, Inference, Op, Training};

const SUPPORTS: &[Feature] = &[Feature::Targets, Feature::Adam];

/// The warps of a block, and so the units in a tile of a dense stage's update.
const WARPS: usize = THREADS / WARP;

/// The shared memory in which a block adds up its warps' tiles.
const TILE_BYTES: usize = WARPS * WARPS * WARP * size_of::<f32>();

pub struct Plan {
    pub program: Program,
    /// The blocks in a cluster.
    pub(super) cluster: usize,
    /// Clusters, or lone blocks, that work on different samples.
    pub(super) teams: usize,
    /// The teams, and those that only help with the update.
    pub(super) clusters: usize,
    pub(super) shared_bytes: usize,
    pub(super) scratch_floats: usize,
    pub(super) path: String,
}

impl Plan {
    /// The quickest first. A later one has no clusters, and so fits any card.
    pub fn for_training(training: &Training, card: Card) -> impl Iterator<Item = Self> {
        let (network, batch) = (&training.network, training.sgd.batch);
        let clusters = cluster_sizes(network, batch, card).filter(|_| training.needs().are_among(SUPPORTS));
        clusters.filter_map(move |cluster| {
            let mut purposes =
                (batch == 1).then_some(Purpose::Resident(training.sgd.states())).into_iter().chain([Purpose::Training]);
            let block = purposes.find_map(|purpose| Block::fitting(network, purpose, batch, cluster, card))?;
            (!general_is_quicker(network, batch, &block, card)).then(|| Self::training(training, &block, card))?
        })
    }

    pub fn for_inference(inference @ Inference { network, batch, .. }: &Inference, card: Card) -> Option<Self> {
        inference.needs().are_among(SUPPORTS).then_some(())?;
        let block = cluster_sizes(network, *batch, card)
            .find_map(|cluster| Block::fitting(network, Purpose::Inference, *batch, cluster, card))?;
        let program = network_program("nn/fused/infer.cu", &block.network(network));
        Some(Self::new(block.constants(program, std::iter::repeat([0; 5])), &block, block.teams(*batch, card)))
    }

    fn new(program: Program, block: &Block, teams: usize) -> Self {
        let cluster = block.cluster;
        let resident = if matches!(block.purpose, Purpose::Resident(_)) { ", resident" } else { "" };
        let path = match cluster {
            1 => format!("fused ({teams} blocks × {} samples{resident})", block.samples),
            _ => format!("fused ({teams} clusters of {cluster}{resident})"),
        };
        Self { program, cluster, teams, clusters: teams, shared_bytes: block.memory.bytes, scratch_floats: 0, path }
    }

    fn training(training: &Training, block: &Block, card: Card) -> Option<Self> {
        let batch = training.sgd.batch;
        let (teams, most_clusters) = (block.teams(batch, card), most_clusters(block.cluster, card));
        let conv_parameters =
            |each: &BlockStage| if each.stage.is_conv() { each.channels * (each.stage.fan_in() + 1) } else { 0 };
        let mut gradient = Arena::of_lines();
        let gradients: Vec<_> = block.stages.iter().map(|each| gradient.take(conv_parameters(each))).collect();
        let mut scratch = Arena::of_lines();
        scratch.take(teams * gradient.floats());

        // The tiles across a dense stage's inputs, with the bias's, and across its units.
        let tiles = |each: &BlockStage| match each.stage.op {
            Op::Dense => [(each.stage.input.size() + 1).div_ceil(WARP), each.channels.div_ceil(WARPS)],
            _ => [0, 0],
        };
        let all_tiles: usize = block.stages.iter().map(|each| tiles(each).iter().product::<usize>()).sum();
        // The warps to a tile are the most that the card has at once.
        let sharers = 1 << (most_clusters * block.cluster * WARPS / all_tiles.max(1)).clamp(1, WARPS).ilog2();
        let rows = batch.next_multiple_of(block.samples);
        let places = block.stages.iter().zip(gradients).map(|(each, gradient)| {
            let [across, down] = tiles(each);
            let jobs = (across * down * sharers).div_ceil(WARPS) + conv_parameters(each).div_ceil(4 * WARP);
            [gradient, scratch.take(rows * across * WARP), scratch.take(rows * down * WARPS), jobs, sharers]
        });
        let places = Vec::from_iter(places);
        // The kernels index the scratch space with 32-bit integers.
        i32::try_from(scratch.floats()).ok()?;

        let jobs: usize = places.iter().map(|place| place[3]).sum();
        let training = Training { network: block.network(&training.network), ..training.clone() };
        let program = block
            .constants(training_program("nn/fused/train.cu", &training), places)
            .int("TEAMS", teams)
            .int("JOBS", jobs)
            .int("FIRST_TRAINED", training.network.first_trained())
            .int("CONV_PARAMETERS", gradient.floats());
        let plan = Self::new(program, block, teams);
        Some(match block.purpose {
            // Its weights and gradients never leave shared memory.
            Purpose::Resident(_) => plan,
            _ => Self {
                clusters: jobs.div_ceil(block.cluster).min(most_clusters).max(teams),
                shared_bytes: plan.shared_bytes.max(TILE_BYTES),
                scratch_floats: scratch.floats(),
                ..plan
            },
        })
    }
}
