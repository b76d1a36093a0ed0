//! The `correlation` workload: the cross-correlation of two signals at every lag.

mod cuda;
mod signals;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use serde::{Deserialize, Serialize};

use self::signals::Signals;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, within,
};
use crate::cpu::ThreadPool;
use crate::cpu::fft::Transform;
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::store::{Content, Figure, Quantity};
use crate::target::Engine;

/// Of the product of the signals' norms.
const TOLERANCE: f64 = 1e-5;
/// A direct sum takes so many products in float32 before it adds them to a float64 total.
const RUN: usize = 256;
const SHOWN_LAGS: usize = 200;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    method: Method,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Direct,
    #[default]
    Fft,
}

pub struct Correlation {
    signals: Signals,
    method: Method,
}

impl Correlation {
    fn lags(&self) -> usize {
        self.signals.lengths[0] + self.signals.lengths[1] - 1
    }

    /// The place of the first value of the largest magnitude.
    fn peak(values: &[f32]) -> usize {
        (0..values.len()).fold(0, |best, at| if values[at].abs() > values[best].abs() { at } else { best })
    }

    fn lag(&self, place: usize) -> f64 {
        place as f64 - (self.signals.lengths[1] - 1) as f64
    }
}

impl Benchmark for Correlation {
    type Data = signals::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one sample, direct", "data.size = 1\nparameters.method = 'direct'"),
        ("odd lengths, direct", "data.size = [5003, 701]\nparameters.method = 'direct'"),
        ("the second is longer, direct", "data.size = [33, 9001]\nparameters.method = 'direct'"),
        ("one sample", "data.size = 1"),
        ("blocks", "data.size = [30_011, 301]"),
        ("the second is longer", "data.size = [3001, 50_000]"),
        ("two long signals", "data.size = [20_001, 70_001]"),
    ];
    const BENCHES: &[(&str, &str)] = &[
        ("direct-8192", "data.size = 8192\nparameters.method = 'direct'"),
        ("fft-4096", "data.size = [1_048_576, 4096]"),
    ];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("peak_lag", "Lag of the largest magnitude (samples)")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { signals: Signals::new(data)?, method: parameters.method })
    }
}

impl Problem for Correlation {
    fn outline(&self) -> Outline {
        let ([x, y], is_direct) = (self.signals.lengths, self.method == Method::Direct);
        Outline {
            summary: format!("{}, {}", self.signals.summary(), if is_direct { "by direct sums" } else { "by FFT" }),
            data_hash: self.signals.hash.clone(),
            inputs: vec![Layout::of::<f32>("x", &[x]), Layout::of::<f32>("y", &[y])],
            outputs: vec![Layout::of::<f32>("values", &[self.lags()])],
            working_bytes: 96.0 * self.lags().next_power_of_two() as f64,
            items: if is_direct { x * y } else { self.lags() },
            operations: is_direct.then_some(2.0 * (x * y) as f64),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let [x, y] = inputs else { unreachable!("there are two signals") };
        self.signals.fill(x.values_mut(), y.values_mut());
        let (x, y) = (x.values(), y.values());
        let mut reference = textbook::ByFft::new(self.lags(), Transform::precise);
        reference.run(&ThreadPool::new(2)?, x, y, expected[0].values_mut());
        Ok(())
    }

    fn check(&self, inputs: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let norms: f64 = inputs.iter().map(|signal| signals::norm(signal.values())).product();
        within::<f32>(&expected[0], &outputs[0], TOLERANCE * norms, "10⁻⁵ of the product of the signals' norms")
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        match (engine, self.method) {
            (Engine::Textbook, Method::Direct) => textbook::direct(),
            (Engine::Textbook, Method::Fft) => textbook::by_fft(self.lags()),
            (Engine::Tuned, Method::Direct) => tuned::direct(level, self.signals.lengths),
            (Engine::Tuned, Method::Fft) => tuned::by_fft(level, self.signals.lengths),
        }
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, card: Card) -> Kernels {
        cuda::Plan::new(self, engine, card).kernels()
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::Plan::new(self, engine, arrays.gpu.card()).engine(&modules[0], arrays)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![self.lag(Self::peak(outputs[0].values()))]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let values = outputs[0].values::<f32>();
        let peak = Self::peak(values);
        let shown = peak.saturating_sub(SHOWN_LAGS)..values.len().min(peak + SHOWN_LAGS + 1);
        let points = shown.map(|at| (self.lag(at), f64::from(values[at]))).collect();
        Some(Figure {
            title: "Correlation".into(),
            caption: "Around its largest magnitude.".into(),
            content: Content::line(["Lag (samples)", "Sum of products"], "correlation", points),
        })
    }

    /// Both signals shrink alike.
    fn prefix(&self, products: usize) -> Option<Box<dyn Problem>> {
        let lengths = self.signals.lengths;
        let share = (products as f64 / (lengths[0] * lengths[1]) as f64).sqrt().min(1.0);
        let signals = self.signals.cut(lengths.map(|length| (length as f64 * share).ceil() as usize));
        (self.method == Method::Direct).then(|| Box::new(Self { signals, ..*self }) as _)
    }
}
