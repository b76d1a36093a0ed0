//! What can be tested with no GPU: the rules that choose a path, and that every kernel compiles.

use std::collections::HashSet;

use rayon::prelude::*;

use super::layered::TEXTBOOK;
use super::*;
use crate::cuda::{Card, Program, STAMP, cubin};
use crate::nn::verify::probes::probes;
use crate::nn::verify::{Probe, cuda_limits, features};
use crate::target::Precision::{Fp32, Tf32};

const T4: Card = Card { architecture: 75, multiprocessors: 40, shared_memory: 64 * 1024 };
const A100: Card = Card { architecture: 80, multiprocessors: 108, shared_memory: 163 * 1024 };
pub(super) const H100: Card = Card { architecture: 90, multiprocessors: 132, shared_memory: 227 * 1024 };

/// The path that trains a probe, and the program of that path if it is a specialised one.
fn training_path(probe: &Probe, precision: Precision, card: Card) -> (&'static str, Option<Program>) {
    match Path::choose(&probe.training().unwrap(), precision, card).next() {
        Some(Path::Online(plan)) => ("online", Some(plan.program)),
        Some(Path::Tiled(plan)) => ("tiled", Some(plan.program)),
        Some(Path::Fused(plan)) => ("fused", Some(plan.program)),
        None => ("general", None),
    }
}

#[test]
fn the_limit_probes_lie_on_each_side_of_their_limits() {
    for (probe, expected) in cuda_limits::with_paths() {
        assert_eq!(training_path(&probe, Fp32, H100).0, expected, "{}", probe.name);
    }
}

#[test]
fn each_feature_goes_to_a_path_that_supports_it() {
    for (probe, expected) in features::with_paths() {
        assert_eq!(training_path(&probe, Fp32, H100).0, expected, "{}", probe.name);
    }
}

#[test]
fn older_cards_get_only_the_paths_that_they_can_run() {
    let paths = |card| probes().iter().map(|probe| training_path(probe, Fp32, card).0).collect::<HashSet<_>>();
    assert_eq!(paths(T4), ["fused", "general"].into());
    assert_eq!(paths(A100), ["tiled", "fused", "general"].into());
}

/// The newest card compiles every probe's programs, and the older ones those of the papers' networks, one in TF32.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel() {
    let mut programs = HashSet::new();
    for (card, precision) in [(T4, Fp32), (A100, Tf32), (H100, Fp32)] {
        let mut add = |program| programs.insert((program, card.architecture));
        add(Program::new(TEXTBOOK));
        add(Program::new(STAMP));
        for probe in
            probes().iter().filter(|probe| card == H100 || probe.training().unwrap().network.input().width == 28)
        {
            let training = probe.training().unwrap();
            let (_, specialised) = training_path(probe, precision, card);
            let takes_general = specialised.is_none() || probe.name == "LeNet-5, online";
            let wide = Widening::new(&training).map(|widening| widening.wide);
            let general = GeneralSteps::programs(wide.as_ref().unwrap_or(&training), precision, card);
            let Training { network, images, sgd } = training;
            let inference = Inference { network, images, batch: sgd.batch }.without_dropout();
            let inference_plan = fused::Plan::for_inference(&inference, card);
            for program in general
                .into_iter()
                .filter(|_| takes_general)
                .chain(specialised)
                .chain(inference_plan.map(|plan| plan.program))
            {
                add(program);
            }
        }
    }
    programs.par_iter().for_each(|(program, architecture)| match cubin(program, *architecture) {
        Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
        Err(error) => panic!("sm_{architecture}: {error}\n{program:?}"),
    });
}
