//! The textbook CPU engine: plain loops, a pass to an operation. In float64 it is the reference.

mod layers;
mod model;
mod pointwise;

use std::ops::Range;
use std::time::{Duration, Instant};

pub use model::Model;

use crate::error::Result;
use crate::nn::{Inference, Predictor, Sgd, Steps, Trained, Trainer, Training};

pub fn trainer(training: &Training, threads: usize) -> Result<Box<dyn Trainer>> {
    let model = Model::new(&training.network, &training.images, training.sgd.batch, threads)?;
    Ok(Box::new(TextbookTrainer { model, sgd: training.sgd }))
}

pub fn predictor(inference: &Inference, threads: usize) -> Result<Box<dyn Predictor>> {
    Ok(Box::new(Model::new(&inference.network, &inference.images, inference.batch, threads)?))
}

const PATH: &str = "loops";

struct TextbookTrainer {
    model: Model<f32>,
    sgd: Sgd,
}

impl Trainer for TextbookTrainer {
    fn path(&self) -> String {
        PATH.into()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        self.model.start(parameters);
        Ok(())
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        let clock = Instant::now();
        let loss = self.model.train(self.sgd, steps);
        Ok(Trained { loss, compute: clock.elapsed() })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        Ok(self.model.parameters().to_vec())
    }
}

impl Predictor for Model<f32> {
    fn path(&self) -> String {
        PATH.into()
    }

    fn load(&mut self, parameters: &[f32]) -> Result<()> {
        self.start(parameters);
        Ok(())
    }

    fn predict(&mut self, images: Range<usize>, outputs: &mut [f32]) -> Result<Duration> {
        let clock = Instant::now();
        self.infer(images, outputs);
        Ok(clock.elapsed())
    }
}
