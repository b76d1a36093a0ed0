//! The engine that a device stands for: one of ours, or a peer.

use super::Model;
use super::peer::Peer;
use crate::error::Result;
use crate::nn::verify::{Prepared, probes};
use crate::nn::{self, Inference, Predictor, Trainer, Training};
use crate::target::Target;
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
    network_probes(steps, |probe, target, path| {
        let mut trainer = nn::trainer(target, &probe.training)?;
        *path = trainer.path();
        probe.check_trainer(trainer.as_mut(), target.precision())
    })
}

pub fn inference_probes(steps: Option<usize>) -> Vec<Probe> {
    network_probes(steps, |probe, target, path| {
        let mut predictor = nn::predictor(target, &probe.inference)?;
        *path = predictor.path();
        probe.check_predictor(predictor.as_mut(), target.precision())
    })
}

fn network_probes(steps: Option<usize>, check: fn(&Prepared, Target, &mut String) -> Result<f64>) -> Vec<Probe> {
    let probes = probes::probes().into_iter();
    probes
        .map(|probe| Probe { has_tf32: true, ..Probe::new(probe.name.clone(), move || probe.prepare(steps), check) })
        .collect()
}
