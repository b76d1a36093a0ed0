//! What can be tested with no GPU: the rules that choose a path, and that every kernel compiles.

use std::collections::HashSet;

use rayon::prelude::*;

use super::layered::TEXTBOOK;
use super::*;
use crate::cuda::{Card, Program, STAMP, cubin};
use crate::nn::verify::probes::{DIGIT, RELU, dense, probes};
use crate::nn::verify::{Probe, cuda_limits, features};
use crate::target::Precision::{Fp32, Tf32};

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
        assert_eq!(training_path(&probe, Fp32, Card::H100).0, expected, "{}", probe.name);
    }
}

#[test]
fn each_feature_goes_to_a_path_that_supports_it() {
    for (probe, expected) in features::with_paths() {
        assert_eq!(training_path(&probe, Fp32, Card::H100).0, expected, "{}", probe.name);
    }
}

#[test]
fn the_probes_reach_each_kernel_that_has_warpgroups() {
    let probes = cuda_limits::with_paths().into_iter().filter(|&(_, path)| path == "general");
    let programs = probes.flat_map(|(probe, _)| GeneralSteps::programs(&probe.training().unwrap(), Fp32, Card::H100));
    let mut programs = Vec::from_iter(programs.map(|program| format!("{program:?}")));
    programs.retain(|program| program.contains("WARPGROUPS = true"));
    let kinds =
        ["forward.cu", "GOES_BACK = true", "GOES_BACK = false", "gradient.cu", "BACKWARD = true", "BACKWARD = false"];
    assert_eq!(kinds.map(|kind| programs.iter().any(|program| program.contains(kind))), [true; 6]);
}

#[test]
fn older_cards_get_only_the_paths_that_they_can_run() {
    let paths = |card| probes().iter().map(|probe| training_path(probe, Fp32, card).0).collect::<HashSet<_>>();
    assert_eq!(paths(Card::T4), ["fused", "general"].into());
    assert_eq!(paths(Card::A100), ["tiled", "fused", "general"].into());
}

#[test]
fn a_geforce_splits_float32_products_only_where_that_saves_more_in_launches() {
    let mlp = |units, batch| Probe::new("", DIGIT, &[dense(units), RELU, dense(10)], batch);
    assert_eq!(training_path(&mlp(100, 64), Fp32, Card::RTX_3080).0, "tiled");
    assert_eq!(training_path(&mlp(500, 256), Fp32, Card::RTX_3080).0, "general");
    let wide = mlp(1024, 1024).training().unwrap();
    let own_products = |precision, card| {
        let programs = GeneralSteps::programs(&wide, precision, card);
        programs.iter().filter(|program| format!("{program:?}").contains("INPUTS = 784")).count()
    };
    assert_eq!([Card::T4, Card::RTX_3080, Card::A100].map(|card| own_products(Fp32, card)), [0, 0, 2]);
    assert_eq!(own_products(Tf32, Card::RTX_3080), 1);
}

/// The H100 compiles every probe's programs, and other cards those of the papers' networks, one in TF32.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel() {
    let mut programs = HashSet::new();
    for (card, precision) in [(Card::T4, Fp32), (Card::A100, Tf32), (Card::RTX_5080, Fp32), (Card::H100, Fp32)] {
        let mut add = |program| programs.insert((program, card.architecture));
        add(Program::new(TEXTBOOK));
        add(Program::new(STAMP));
        for probe in
            probes().iter().filter(|probe| card == Card::H100 || probe.training().unwrap().network.input().width == 28)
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
