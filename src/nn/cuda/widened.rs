//! Trains a network inside a wider one, whose rows are whole quads of floats and so move four times as fast.
//!
//! An added unit has no weights in or out, and its output is zero. So no gradient reaches those
//! weights, they stay zero, and every sum of the real network gains only zeros.

use std::ops::Range;

use crate::error::Result;
use crate::nn::{Activation, Network, Op, Sgd, Stage, Steps, Trained, Trainer, Training};

const QUAD: usize = 4;

/// Added filters cost their share of the arithmetic, so there may be one for this many real ones.
const FILTERS_FOR_AN_ADDED: usize = 8;

/// The sigmoid of this is exactly zero.
const SILENT_BIAS: f32 = -1e4;

pub struct Widening {
    pub wide: Training,
    /// The wide network's parameters, with the real ones left at zero.
    blank: Vec<f32>,
    /// Where each run of the real parameters lies among those, in order.
    places: Vec<Range<usize>>,
}

/// The bias that keeps a unit added to the first of `stages` at zero, up to the next stage with parameters.
fn silent_bias(stages: &[Stage], sgd: Sgd) -> Option<f32> {
    let next = 1 + stages[1..].iter().position(Stage::has_parameters)?;
    let applied = stages[..next].iter().map(|stage| stage.activation).filter(|&it| it != Activation::Identity);
    let has_pointwise = stages[..next].iter().any(|stage| stage.pointwise().is_some());
    match applied.collect::<Vec<_>>().as_slice() {
        // Decay would wear the bias down, and a pointwise stage may turn it into zero.
        [Activation::Sigmoid] => (sgd.weight_decay == 0.0 && !has_pointwise).then_some(SILENT_BIAS),
        applied => (!applied.contains(&Activation::Sigmoid)).then_some(0.0),
    }
}

fn wide_units(stage: &Stage) -> usize {
    let (units, wide) = (stage.output.channels, stage.output.channels.next_multiple_of(QUAD));
    if stage.op == Op::Dense || (wide - units) * FILTERS_FOR_AN_ADDED <= units { wide } else { units }
}

impl Widening {
    /// `None` if no stage gains a unit.
    pub fn new(training: &Training) -> Option<Self> {
        let stages = training.network.stages();
        let bias = |index: usize| silent_bias(&stages[index..], training.sgd);
        let units = |index: usize| bias(index).map_or(stages[index].output.channels, |_| wide_units(&stages[index]));
        let network: Network = training.network.resized(units).filter(|wide| *wide != training.network)?;

        let (mut blank, mut places) = (vec![0.0; network.parameter_count()], Vec::new());
        for (index, (real, wide)) in
            stages.iter().zip(network.stages()).enumerate().filter(|(_, (real, _))| real.has_parameters())
        {
            let rows = wide.weights.clone().step_by(wide.fan_in()).take(real.output.channels);
            places.extend(rows.map(|start| start..start + real.fan_in()));
            let added = wide.biases.start + real.output.channels;
            places.push(wide.biases.start..added);
            blank[added..wide.biases.end].fill(bias(index).unwrap_or(0.0));
        }
        Some(Self { wide: Training { network, ..training.clone() }, blank, places })
    }

    /// `trainer` must be one for the wide network.
    pub fn around(self, trainer: Box<dyn Trainer>) -> Box<dyn Trainer> {
        Box::new(Widened { widening: self, trainer })
    }
}

struct Widened {
    widening: Widening,
    trainer: Box<dyn Trainer>,
}

impl Trainer for Widened {
    fn path(&self) -> String {
        format!("{}, widened", self.trainer.path())
    }

    fn start(&mut self, mut parameters: &[f32]) -> Result<()> {
        let Widening { blank, places, .. } = &self.widening;
        let mut wide = blank.clone();
        for place in places {
            let run;
            (run, parameters) = parameters.split_at(place.len());
            wide[place.clone()].copy_from_slice(run);
        }
        self.trainer.start(&wide)
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        self.trainer.train(steps)
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let wide = self.trainer.parameters()?;
        Ok(self.widening.places.iter().map(|place| &wide[place.clone()]).collect::<Vec<_>>().concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::Shape;
    use crate::nn::verify::Probe;
    use crate::nn::verify::probes::{DIGIT, GELU, RELU, SIGMOID, TANH, avg_pool, conv, dense, dropout, max_pool};
    use crate::nn::{self, Layer};
    use crate::target::{Engine, Precision, Target};
    use crate::testing::seeded;

    fn widths(probe: Probe) -> Option<Vec<usize>> {
        let wide = Widening::new(&probe.training().unwrap())?.wide.network;
        Some(wide.stages().iter().map(|stage| stage.output.channels).collect())
    }

    #[test]
    fn only_hidden_stages_are_widened_and_only_where_that_is_cheap_and_exact() {
        let probe = |layers: &[Layer]| Probe::new("", DIGIT, layers, 2);
        let convolutional = [conv(6, 3, 1, 0), conv(15, 3, 1, 0), max_pool(2, 2, false), dense(5), dense(10)];
        assert_eq!(widths(probe(&convolutional)), Some(vec![6, 16, 16, 8, 10]));
        assert_eq!(widths(probe(&[dense(7), SIGMOID, dense(3)])), Some(vec![8, 3]));
        assert_eq!(widths(probe(&[dense(7), SIGMOID, dense(3)]).decay()), None);
        assert_eq!(widths(probe(&[dense(7), RELU, SIGMOID, dense(3)])), None);
        assert_eq!(widths(probe(&[dense(8), TANH, dense(3)])), None);
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn a_widened_network_trains_as_the_real_one(
            filters in 9..13usize,
            units in prop::sample::select(vec![1, 6, 11]),
            applied in prop::collection::vec(prop::sample::select(vec![TANH, SIGMOID, GELU, dropout(0.3), Layer::Flatten]), 3),
            decays: bool,
            adam: bool,
        ) {
            let layers = [conv(filters, 2, 1, 0), avg_pool(2, 1, false), applied[0], dense(units), applied[1], applied[2], dense(5), TANH, dense(3)];
            let probe = Probe::new("", Shape::new(2, 3, 4), &layers, 7).momentum();
            let probe = if adam { probe.adam() } else { probe };
            let prepared = if decays { probe.decay() } else { probe }.prepare(None).unwrap();
            let widening = Widening::new(&prepared.training).unwrap();
            let trainer = nn::trainer(Target::Cpu { engine: Engine::Textbook, threads: 1 }, &widening.wide).unwrap();
            let share = prepared.check_trainer(widening.around(trainer).as_mut(), Precision::Fp32);
            prop_assert!(share.is_ok(), "{share:?}");
        }
    }
}
