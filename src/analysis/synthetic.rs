//! Synthetic results with known ratios, for tests.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::store::*;
use crate::target::{Engine, GpuModel};

pub struct Noise(ChaCha8Rng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// Strictly between 0 and 1.
    pub fn uniform(&mut self) -> f64 {
        (f64::from(self.0.next_u32()) + 0.5) / 2f64.powi(32)
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

pub const UNITS: [u64; 3] = [10, 100, 1000];
pub const TRANSFER_SECONDS: f64 = 0.05;
pub const START_UP_SECONDS: f64 = 0.5;

/// Each device, with its compute seconds at 100 units. The CPUs' grow with the units; the GPUs' do not.
const DEVICES: [(&str, Kind, Engine, Option<usize>, f64); 6] = [
    ("textbook-1", Kind::Cpu, Engine::Textbook, Some(1), 24.0),
    ("textbook-4", Kind::Cpu, Engine::Textbook, Some(4), 7.35),
    ("cpu-1", Kind::Cpu, Engine::Tuned, Some(1), 3.0),
    ("cpu", Kind::Cpu, Engine::Tuned, None, 0.75),
    ("cuda-textbook", Kind::Cuda, Engine::Textbook, None, 1.0),
    ("cuda", Kind::Cuda, Engine::Tuned, None, 0.2),
];

/// Three swept cases on six devices with six seeds. Times wobble by up to `jitter` of themselves.
pub fn results(jitter: f64) -> Results {
    let devices = DEVICES.map(|(name, kind, engine, threads, _)| Device {
        name: name.into(),
        kind,
        engine,
        threads,
        ..Device::default()
    });
    let mut experiment = Experiment {
        title: "Synthetic ladder".into(),
        workload: "synthetic".into(),
        assumptions: Some("Every figure here is synthetic.".into()),
        seeds: (1..=6).collect(),
        cases: UNITS.map(case).into(),
        devices: devices.into(),
        scores: vec![quantity("test_accuracy", "Test accuracy (%)")],
        measures: vec![quantity("images_per_second", "Images a second")],
        ..Experiment::default()
    };
    experiment.claims = vec![
        claim("speedup", "cuda-textbook", Some("textbook-4"), 6.12, 8.17),
        claim("accuracy_delta", "cuda", Some("cpu"), 0.05, 0.22),
    ];
    let mut noise = Noise::new(1);
    let mut trials = Vec::new();
    for units in UNITS {
        for (name, kind, _, _, seconds) in DEVICES {
            let seconds = if kind == Kind::Cpu { seconds * units as f64 / 100.0 } else { seconds };
            for &seed in &experiment.seeds {
                trials.push(trial(units, name, kind, seed, seconds * (1.0 + jitter * noise.uniform())));
            }
        }
    }
    let run = Run {
        command: ["repro", "run", "synthetic.toml"].map(String::from).into(),
        experiment,
        machines: vec![machine()],
        ..Run::default()
    };
    Results { name: "synthetic".into(), run, trials, superseded: Vec::new(), figures: figures() }
}

pub fn claim(metric: &str, device: &str, baseline: Option<&str>, low: f64, high: f64) -> Claim {
    Claim {
        source: "Synthetic 2013".into(),
        metric: metric.into(),
        device: Some(device.into()),
        baseline: baseline.map(String::from),
        low: Some(low).filter(|low| low.is_finite()),
        high: Some(high).filter(|high| high.is_finite()),
        cases: UNITS.map(|units| case(units).name).into(),
        ..Claim::default()
    }
}

/// Changes every trial on one device.
pub fn alter(results: &mut Results, device: &str, change: impl FnMut(&mut Trial)) {
    results.trials.iter_mut().filter(|trial| trial.device == device).for_each(change);
}

/// Marks a device as one that lists its cards, and spends a tenth of its time communicating.
pub fn replicate(results: &mut Results, device: &str, replicas: f64, shares_card: f64) {
    alter(results, device, |trial| {
        let communication = trial.timed.as_ref().unwrap().seconds / 10.0;
        let measures = [(REPLICAS, replicas), (SHARES_CARD, shares_card), (COMMUNICATION, communication)];
        trial.measures.extend(measures.map(|(name, value)| (name.to_owned(), value)));
    });
}

pub fn stop(trial: &mut Trial, status: Status, reason: &str) {
    (trial.status, trial.reason, trial.timed) = (status, reason.into(), None);
    (trial.scores, trial.measures, trial.epochs) = Default::default();
}

pub fn slow_down(trial: &mut Trial, factor: f64) {
    let timed = trial.timed.as_mut().unwrap();
    timed.seconds *= factor;
    timed.compute_seconds *= factor;
}

fn quantity(column: &str, label: &str) -> Quantity {
    Quantity { column: column.into(), label: label.into(), higher_is_better: true }
}

fn case(units: u64) -> Case {
    Case {
        absence: None,
        threads: Default::default(),
        name: format!("units={units}"),
        family: "default".into(),
        swept: [("network.layers.0.units".to_owned(), units.into())].into(),
        summary: format!("784-{units}-10, batch 64, 4 epochs"),
        notes: Vec::new(),
        settings: units.into(),
        data_hash: String::new(),
        operations: Some(1e9 * units as f64),
        bytes: Some(2e8),
    }
}

fn machine() -> Machine {
    let ceiling = |gflops, gigabytes_per_second| Ceiling { gflops, gigabytes_per_second, float64_gflops: None };
    Machine {
        id: "synthetic".into(),
        cpu: "Synthetic CPU".into(),
        simd: "AVX2".into(),
        cores: 8,
        hardware_threads: Some(8),
        os: "Linux".into(),
        gpus: vec![GpuModel {
            name: "Synthetic GPU".into(),
            compute_capability: "9.0".into(),
            multiprocessors: 100,
            memory_bytes: 1 << 36,
        }],
        cuda_unusable: None,
        versions: [("driver".to_owned(), "1.0".to_owned())].into(),
        ceilings: [("cpu".to_owned(), ceiling(800.0, 50.0)), ("cuda".to_owned(), ceiling(50_000.0, 200.0))].into(),
    }
}

fn trial(units: u64, device: &str, kind: Kind, seed: u64, compute_seconds: f64) -> Trial {
    let on_gpu = f64::from(kind == Kind::Cuda);
    let accuracy = |epoch: u64| {
        let rounding = on_gpu * if seed.is_multiple_of(2) { 0.01 } else { -0.01 };
        [("test_accuracy".to_owned(), 98.0 + 0.1 * seed as f64 - 4.0 / epoch as f64 + rounding)].into()
    };
    let mut measures = indexmap::IndexMap::from([("images_per_second".to_owned(), 240_000.0 / compute_seconds)]);
    if kind == Kind::Cuda {
        let readings = [("gpu_clock_mhz", 1980.0), ("gpu_throttled", 0.0), ("gpu_peak_memory_bytes", 6e8)];
        measures.extend(readings.map(|(name, value)| (name.to_owned(), value)));
    }
    let epoch = |epoch| Epoch {
        epoch,
        steps: 250 * epoch,
        seconds: compute_seconds * epoch as f64 / 4.0,
        scores: accuracy(epoch),
    };
    Trial {
        case: case(units).name,
        device: device.into(),
        seed,
        path: "plain".into(),
        machine: "synthetic".into(),
        timed: Some(Timed {
            seconds: compute_seconds + on_gpu * TRANSFER_SECONDS,
            compute_seconds,
            setup_seconds: on_gpu * START_UP_SECONDS,
            steps: 1000,
            work_fraction: 1.0,
            transfer_fraction: 1.0,
            samples: Vec::new(),
        }),
        scores: accuracy(4),
        measures,
        epochs: (1..=4).map(epoch).collect(),
        ..Trial::default()
    }
}

fn figures() -> Vec<Figure> {
    let axis = |label: &str| Axis { label: label.into(), logarithmic: true };
    let classes =
        |label: &str| Categories { label: label.into(), names: (0..10).map(|class| class.to_string()).collect() };
    let count = |row: u32, column: u32| f64::from(if row == column { 970 + row } else { row * column % 7 });
    let picture = |shift: usize| Picture {
        caption: format!("stripes {shift}"),
        width: 28,
        height: 28,
        pixels: (0..28 * 28).map(|at| (at * shift) as u8).collect(),
    };
    let line = Line { name: "cuda".into(), points: vec![(1.0, 6.12), (10.0, 7.0), (100.0, 8.17)], scattered: false };
    let span = |tick: u32, slice: u32| Span {
        name: format!("slice {slice}"),
        start: f64::from(tick) * 1e-5,
        end: f64::from(tick + 1) * 1e-5,
        pale: tick > 3,
    };
    let lane = |layer| Lane {
        name: format!("layer {layer}"),
        spans: (0..3).map(|slice| span(layer + slice, slice)).collect(),
    };
    let contents = [
        Content::Series { x: axis("Size"), y: axis("Error"), lines: vec![line] },
        Content::Matrix {
            rows: classes("True class"),
            columns: classes("Predicted class"),
            values: (0..10).map(|row| (0..10).map(|column| count(row, column)).collect()).collect(),
        },
        Content::ImageGrid { images: (1..13).map(picture).collect() },
        Content::Timeline { lanes: (0..3).map(lane).collect() },
    ];
    contents
        .map(|content| Figure { title: "Synthetic figure".into(), caption: "Made for a test.".into(), content })
        .into()
}
