//! The engine that a device stands for: one of ours, or a peer.

use super::Model;
use super::peer::Peer;
use crate::error::Result;
use crate::nn::verify::{Prepared, probes};
use crate::nn::{self, Inference, Predictor, Trainer, Training};
use crate::target::{Partition, Target};
use crate::workloads::{Placement, Probe};

pub fn trainer(placement: Placement, model: &Model, training: &Training) -> Result<Box<dyn Trainer>> {
    match placement.device.target() {
        Some(target) => nn::trainer(target, training),
        None => Ok(Box::new(Peer::trainer(placement, model, training)?)),
    }
}

pub fn predictor(placement: Placement, model: &Model, inference: &Inference) -> Result<Box<dyn Predictor>> {
    match placement.device.target() {
        Some(target) => nn::predictor(target, inference),
        None => Ok(Box::new(Peer::predictor(placement, model, inference)?)),
    }
}

pub fn training_probes(steps: Option<usize>) -> Vec<Probe> {
    let when_split = |target| !matches!(target, Target::Cards { spread: Partition::Requests, .. });
    network_probes(steps, when_split, |probe, target, path| {
        let mut trainer = nn::trainer(target, &probe.training)?;
        *path = trainer.path();
        probe.check_trainer(trainer.as_mut(), target.precision())
    })
}

pub fn inference_probes(steps: Option<usize>) -> Vec<Probe> {
    network_probes(steps, is_whole, |probe, target, path| {
        let mut predictor = nn::predictor(target, &probe.inference)?;
        *path = predictor.path();
        probe.check_predictor(predictor.as_mut(), target.precision())
    })
}

fn is_whole(target: Target) -> bool {
    !target.is_split()
}

/// `when_split` says which engines take the probes that are marked for cutting up.
fn network_probes(
    steps: Option<usize>,
    when_split: fn(Target) -> bool,
    check: fn(&Prepared, Target, &mut String) -> Result<f64>,
) -> Vec<Probe> {
    let convert = |own: nn::verify::Probe| {
        let suits = (!own.needs_fp32).then_some(if own.is_split { when_split } else { is_whole });
        let probe = Probe::new(own.name.clone(), move || own.prepare(steps), check);
        Probe { suits: suits.unwrap_or(probe.suits), ..probe }
    };
    probes::probes().into_iter().map(convert).collect()
}
