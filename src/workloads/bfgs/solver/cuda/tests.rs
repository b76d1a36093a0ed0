//! What can be tested with no GPU: the plans, and that every kernel compiles.

use std::collections::HashSet;

use rayon::prelude::*;

use super::plan::Plan;
use super::{textbook, tuned};
use crate::cuda::{Card, Program, cubin};
use crate::workloads::bfgs::solver::probes;

const CARDS: [Card; 3] = [Card::T4, Card::RTX_5080, Card::H100];

#[test]
fn every_plan_fits_its_card_and_the_probes_reach_each_kind() {
    for card in CARDS {
        let mut kinds = HashSet::new();
        for (name, problem) in probes::all() {
            let plan = Plan::new(&problem, card);
            assert!(plan.shared_bytes < card.shared_memory && plan.blocks <= card.multiprocessors, "{name}");
            kinds.insert((plan.spilled > 0, plan.shares_weights));
        }
        assert!(kinds.len() == 4 || card != Card::H100, "{kinds:?}");
    }
}

/// The other cards get a few of the probes.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_bfgs_kernel() {
    let of_card = |card: Card| {
        let evaluations = probes::all()
            .into_iter()
            .step_by(if card.architecture == 90 { 1 } else { 4 })
            .map(move |(_, problem)| Plan::new(&problem, card).program);
        evaluations
            .chain([tuned::turn_program(), Program::new(textbook::FILE)])
            .map(move |program| (program, card.architecture))
    };
    CARDS.into_par_iter().flat_map_iter(of_card).for_each(|(program, architecture)| {
        match cubin(&program, architecture) {
            Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
            Err(error) => panic!("sm_{architecture}: {error}\n{program:?}"),
        }
    });
}
