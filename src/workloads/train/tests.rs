//! The check against planted faults, and what a session counts.

use std::path::Path;

use super::*;
use crate::nn::{self, Steps, Trained, Trainer};
use crate::target::{Engine, Target};

const MLP: &str = r#"[{ type = "dense", units = 12 }, { type = "sigmoid" }, { type = "dense", units = 10 }]"#;
const KINKED: &str = r#"[{ type = "conv", filters = 2, kernel = 5, stride = 3 }, { type = "relu" },
    { type = "max_pool", kernel = 2 }, { type = "dense", units = 12 }, { type = "relu" }, { type = "dense", units = 10 }]"#;

#[derive(Debug, Clone, Copy)]
enum Fault {
    /// The last sample of a call never arrives, and its neighbour counts twice.
    DroppedSample,
    MissingBiasUpdate,
    NanWeight,
    NanLoss,
    /// Every step of a call takes its first step's rate.
    StaleRate,
}

struct Faulty {
    engine: Box<dyn Trainer>,
    fault: Fault,
    start: Vec<f32>,
}

impl Trainer for Faulty {
    fn path(&self) -> String {
        self.engine.path()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        self.start = parameters.into();
        self.engine.start(parameters)
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        let (mut order, mut rates) = (steps.order.to_vec(), steps.rates.to_vec());
        match (self.fault, &mut order[..]) {
            (Fault::DroppedSample, [.., neighbour, last]) => *last = *neighbour,
            (Fault::StaleRate, _) => rates.fill(steps.rates[0]),
            _ => {}
        }
        let trained = self.engine.train(Steps { order: &order, rates: &rates, ..steps })?;
        Ok(Trained { loss: if matches!(self.fault, Fault::NanLoss) { f64::NAN } else { trained.loss }, ..trained })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let mut parameters = self.engine.parameters()?;
        let last_biases = parameters.len() - 10..;
        match self.fault {
            Fault::MissingBiasUpdate => parameters[last_biases.clone()].copy_from_slice(&self.start[last_biases]),
            Fault::NanWeight => parameters[3] = f32::NAN,
            _ => {}
        }
        Ok(parameters)
    }
}

/// `more` holds dotted keys, among them the batch and the rate.
fn job(layers: &str, more: &str) -> TrainJob {
    let text = format!(
        "data.name = 'mnist'\ndata.train_limit = 2124\ndata.test_limit = 100\ntraining.epochs = 2\n\
         network.layers = {layers}\n{}",
        more.replace("; ", "\n")
    );
    TrainJob::new(&Node::parse_file(Path::new("test.toml"), &text).unwrap(), &mut DatasetCache::default()).unwrap()
}

fn session(job: &TrainJob, fault: Option<Fault>, prefix_items: Option<usize>) -> TrainSession<'_> {
    let mut trainer = nn::trainer(Target::Cpu { engine: Engine::Tuned, threads: 1 }, &job.training).unwrap();
    if let Some(fault) = fault {
        trainer = Box::new(Faulty { engine: trainer, fault, start: Vec::new() });
    }
    TrainSession::new(job, trainer, Placement { device: &Device::default(), prefix_items, folder: Path::new("") })
}

#[test]
fn the_check_passes_a_correct_engine_and_catches_each_planted_fault() {
    for (layers, settings) in [
        (MLP, "training.batch = 1; training.learning_rate = 0.05"),
        (MLP, "training.batch = 64; training.learning_rate = 1e-9"),
        (MLP, "training.batch = 1024; training.learning_rate = 0.5"),
        (KINKED, "training.batch = 16; training.learning_rate = 1e-7; training.momentum = 0.9"),
        (MLP, "training.batch = 1; training.optimiser = 'adam'"),
        (KINKED, "training.batch = 128; training.optimiser = 'adamw'; training.learning_rate = 0.1"),
        // Inputs so large that the usual rate of the check would overflow.
        (
            KINKED,
            "training.batch = 1; training.learning_rate = 1e-7; network.loss = 'mse'; data.normalise.deviation = 0.004",
        ),
    ] {
        let job = job(layers, settings);
        assert_eq!(session(&job, None, None).check(1), Ok(()), "{settings}");
        for fault in
            [Fault::DroppedSample, Fault::MissingBiasUpdate, Fault::NanWeight, Fault::NanLoss, Fault::StaleRate]
        {
            let verdict = session(&job, Some(fault), None).check(1);
            let is_caught = matches!(&verdict, Err(crate::error::Error::Wrong(why)) if why.contains("float64 check"));
            assert!(is_caught, "{fault:?} with {settings}: {verdict:?}");
        }
    }
}

#[test]
fn the_check_tells_adams_settings_and_dropouts_masks_apart() {
    const DROPPED: &str =
        r#"[{ type = "dense", units = 12 }, { type = "dropout", rate = 0.1 }, { type = "dense", units = 10 }]"#;
    let job = |layers: &str, more: &str| job(layers, &format!("training.batch = 32; training.optimiser = {more}"));
    let own = job(DROPPED, "'adam'");
    for (other, fits) in [
        (job(DROPPED, "'adam'"), true),
        (job(DROPPED, "'adam'; training.betas = [0.85, 0.999]"), false),
        (job(DROPPED, "'adam'; training.betas = [0.9, 0.95]"), false),
        (job(DROPPED, "'adam'; training.epsilon = 1e-4"), false),
        (job(DROPPED, "'adam'; training.weight_decay = 1e-3"), false),
        (job(DROPPED, "'adamw'; training.weight_decay = 0.1"), false),
        (job(&DROPPED.replace("0.1", "0.11"), "'adam'"), false),
    ] {
        let trainer = nn::trainer(Target::Cpu { engine: Engine::Tuned, threads: 1 }, &other.training).unwrap();
        let placement = Placement { device: &Device::default(), prefix_items: None, folder: Path::new("") };
        assert_eq!(TrainSession::new(&own, trainer, placement).check(1).is_ok(), fits, "{:?}", other.recipe);
    }
}

#[test]
fn a_prefix_is_whole_batches_and_has_no_score() {
    let job = job(MLP, "training.batch = 64; training.learning_rate = 0.5");
    // An epoch is 33 batches of 64 and one of 12.
    for (wanted, steps, items) in [(1, 1, 64), (128, 2, 128), (2120, 34, 2124), (2125, 35, 2188), (9999, 68, 4248)] {
        let mut session = session(&job, None, Some(wanted));
        session.time(1).unwrap();
        let outcome = session.conclude().unwrap();
        assert_eq!((outcome.steps, outcome.work_fraction), (steps, f64::from(items) / 4248.0), "{wanted}");
        assert_eq!(outcome.scores.is_empty(), items < 4248);
    }
}

#[test]
fn a_goal_is_timed_at_the_first_epoch_that_reaches_it() {
    let job = job(MLP, "training.batch = 4; training.learning_rate = 0.5; training.goals = [20, 100]");
    let mut session = session(&job, None, None);
    let sample = session.time(1).unwrap();
    let outcome = session.conclude().unwrap();
    assert_eq!(Vec::from_iter(outcome.measures), [("seconds_to_20_percent".to_owned(), outcome.epochs[0].seconds)]);
    assert_eq!(outcome.epochs[1].seconds, sample.seconds);
    assert_eq!(outcome.scores, outcome.epochs[1].scores);
    assert!(outcome.scores["test_accuracy"] > 70.0, "{:?}", outcome.scores);
    assert!(outcome.scores[LOSS_COLUMN] < outcome.epochs[0].scores[LOSS_COLUMN]);
}
