use std::rc::Rc;

use proptest::prelude::*;

use super::cpu::textbook::{ByRow, History, Whole, dot};
use super::cpu::{Host, Inverse, Objective, Pair};
use super::probes::{Prepared, problem};
use super::*;
use crate::cpu::{Level, ThreadPool};
use crate::nn::Layer;
use crate::nn::verify::probes::{RELU, SIGMOID, TANH, dense};
use crate::testing::seeded;

fn one_thread() -> Rc<ThreadPool> {
    Rc::new(ThreadPool::new(1).unwrap())
}

fn layers() -> impl Strategy<Value = Vec<Layer>> {
    let layer = prop_oneof![3 => (1usize..12).prop_map(dense), 1 => Just(TANH), 1 => Just(SIGMOID), 1 => Just(RELU)];
    (proptest::collection::vec(layer, 0..5), 1usize..6, 0usize..5).prop_map(|(mut layers, units, at)| {
        layers.insert(at.min(layers.len()), dense(units));
        layers
    })
}

#[test]
fn the_cpu_engines_pass_the_probes() {
    for (name, problem) in probes::all().into_iter().filter(|(_, problem)| problem.weights() * problem.rows < 600_000) {
        let prepared = Prepared::new(problem);
        for kind in [target::Engine::Textbook, target::Engine::Tuned] {
            let mut engine = engine(Target::Cpu { engine: kind, threads: 3 }, &prepared.problem).unwrap();
            let checked = prepared.check(engine.as_mut());
            assert!(checked.is_ok(), "{name}, {kind:?}: {checked:?}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_reference_gradient_is_the_slope_of_the_loss(inputs in 1usize..5, layers in layers()) {
        let Prepared { problem, samples, start } = Prepared::new(problem(inputs, &layers, 7, None));
        let (mut objective, mut gradient) = (ByRow::new(&problem, one_thread()), start.clone());
        objective.load(&samples);
        objective.evaluate(&start, &mut gradient);
        for at in 0..start.len() {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut point = start.clone();
                point[at] += step;
                objective.evaluate(&point, &mut start.clone())[0]
            });
            prop_assert!(((above - below) / 2e-6 - gradient[at]).abs() < 1e-8);
        }
    }

    #[test]
    fn the_tuned_engine_passes_on_any_shape(
        inputs in 1usize..10,
        layers in layers(),
        rows in 1usize..300,
        memory in proptest::option::weighted(0.3, 1usize..5),
        threads in 1usize..4,
        level in proptest::sample::select(Level::testable()),
    ) {
        let prepared = Prepared::new(problem(inputs, &layers, rows, memory));
        let checked = prepared.check(cpu::tuned::engine(&prepared.problem, threads, level).unwrap().as_mut());
        prop_assert!(checked.is_ok(), "{checked:?}");
    }
}

#[test]
fn the_check_catches_a_dropped_row_a_nan_and_a_lost_update() {
    struct Spoiled(ByRow, fn(&mut Samples));
    impl Objective for Spoiled {
        fn load(&mut self, samples: &Samples) {
            let mut samples = samples.clone();
            self.1(&mut samples);
            self.0.load(&samples);
        }

        fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2] {
            self.0.evaluate(point, gradient)
        }
    }
    struct Forgetful(Whole, usize);
    impl Inverse for Forgetful {
        fn restart(&mut self) {
            self.0.restart();
        }

        fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]) {
            self.1 -= 1;
            self.0.turn(pair.filter(|_| self.1 != 983), gradient, direction);
        }
    }

    let Prepared { problem, samples, start } = Prepared::new(problem(3, &[dense(7), TANH, dense(2)], 5000, None));
    let finding = |spoil: fn(&mut Samples), turns| {
        let objective = Box::new(Spoiled(ByRow::new(&problem, one_thread()), spoil));
        let inverse = Box::new(Forgetful(Whole::new(start.len(), one_thread()), turns));
        let mut engine = Host::new(String::new(), start.len(), objective, inverse, dot);
        check::run(&mut engine, &problem, &samples, &start, check::PAST_A_FOLD).map_err(|fault| fault.to_string())
    };
    assert!(finding(|_| {}, 100).is_ok());
    assert!(finding(|samples| samples.inputs.copy_within(0..3, 3), 100).unwrap_err().contains("loss is off"));
    assert!(finding(|samples| samples.targets[9] = f64::NAN, 100).unwrap_err().contains("not finite"));
    assert!(finding(|_| {}, 1000).unwrap_err().contains("iteration 17: its direction is off"));
}

/// A loss of one's own, whose error is the loss.
struct Formula(fn(&[f64], &mut [f64]) -> f64);

impl Objective for Formula {
    fn load(&mut self, _: &Samples) {}

    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2] {
        [self.0(point, gradient); 2]
    }
}

fn run(formula: Formula, (iterations, gradient, error): (usize, f64, f64)) -> (Minimised, Vec<f64>) {
    let mut engine = Host::new(String::new(), 2, Box::new(formula), Box::new(History::new(None)), dot);
    engine.start(&Samples::default(), &[-1.2, 1.0]).unwrap();
    (minimise(&mut engine, Goals { iterations, gradient, error }, |_| {}).unwrap(), engine.read(Vector::Point).unwrap())
}

#[test]
fn each_goal_stops_rosenbrocks_valley() {
    let valley = || {
        Formula(|point, gradient| {
            let (x, rise) = (point[0], point[1] - point[0] * point[0]);
            gradient.copy_from_slice(&[2.0 * (x - 1.0) - 400.0 * x * rise, 200.0 * rise]);
            (x - 1.0).powi(2) + 100.0 * rise * rise
        })
    };
    let (ended, point) = run(valley(), (60, 1e-9, 0.0));
    assert!(
        ended.stop == Stop::Gradient && point.iter().all(|value| (value - 1.0).abs() < 1e-8),
        "{ended:?} {point:?}"
    );
    assert_eq!(run(valley(), (60, 1e-9, 0.1)).0.stop, Stop::Error);
    let (cut, _) = run(valley(), (5, 1e-9, 0.0));
    assert_eq!((cut.stop, cut.iterations), (Stop::Iterations, 5));
}

#[test]
fn a_failed_search_restarts_and_a_second_one_stops() {
    let kinked = Formula(|point, gradient| {
        gradient.copy_from_slice(&[point[0].signum(), 2.0 * point[1].signum()]);
        1.0 + point[0].abs() + 2.0 * point[1].abs()
    });
    let (ended, point) = run(kinked, (1000, 0.0, 0.0));
    assert!(
        ended.stop == Stop::Stuck && ended.restarts > 0 && point.iter().all(|value| value.abs() < 0.5),
        "{ended:?} {point:?}"
    );
}
