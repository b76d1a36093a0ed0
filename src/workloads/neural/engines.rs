//! The engine that a device stands for: one of ours, or a peer.

use super::Model;
use super::peer::Peer;
use crate::error::Result;
use crate::nn::{self, Inference, Predictor, Trainer, Training};
use crate::workloads::Placement;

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
