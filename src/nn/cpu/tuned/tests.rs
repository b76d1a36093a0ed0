//! The rules give small work one thread, so these tests force each design onto each probe.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::cpu::products::Skip;
use crate::data::{Images, Shape};
use crate::nn::random::{Init, start_parameters};
use crate::nn::verify::probes::*;
use crate::nn::verify::{Prepared, Probe};
use crate::nn::{Layer, Steps};
use crate::target::Precision;
use crate::testing::seeded;
use conv_stack::Aim;
use plan::{Design, Work};

const THREADS: [usize; 4] = [1, 2, 3, 5];

fn check_trainer(prepared: &Prepared, problem: &Problem, design: Design, name: &str) {
    let outcome = prepared.check_trainer(&mut TunedTrainer::new(problem, design).unwrap(), Precision::Fp32);
    assert!(outcome.is_ok(), "{name}, {:?}, {design:?}: {outcome:?}", problem.level);
}

fn check_predictor(prepared: &Prepared, level: Level, threads: usize, name: &str) {
    let mut predictor = TunedPredictor::new(level, &prepared.inference, threads).unwrap();
    let outcome = prepared.check_predictor(&mut predictor, Precision::Fp32);
    assert!(outcome.is_ok(), "{name}, {}: {outcome:?}", predictor.path());
}

/// Runs every level and every thread count. Their pairing and the design vary with `rotation`.
fn check_rotated(probe: &Probe, rotation: usize) {
    let (prepared, levels) = (probe.prepare(None).unwrap(), Level::testable());
    for run in 0..levels.len().max(THREADS.len()) {
        let (level, threads) = (levels[(run + rotation) % levels.len()], THREADS[run % THREADS.len()]);
        let problem = Problem::new(level, &prepared.training).unwrap();
        let designs = problem.designs(threads);
        check_trainer(&prepared, &problem, designs[(3 * run + rotation) % designs.len()], &probe.name);
        check_predictor(&prepared, level, threads, &probe.name);
    }
}

#[test]
fn every_probe_passes_at_every_level_and_thread_count() {
    for (rotation, probe) in probes().iter().enumerate() {
        check_rotated(probe, rotation);
    }
}

#[test]
fn every_design_passes_at_every_level() {
    let cnn = [conv(7, 3, 1, 1), TANH, max_pool(2, 2, false), conv(3, 2, 1, 0), dense(35), TANH, dense(3)];
    let joined = [conv(3, 3, 1, 1), TANH, avg_pool(2, 2, false), conv(5, 2, 1, 1), max_pool(2, 2, false), dense(3)];
    let mlp = [dense(83), TANH, dense(35), SIGMOID, dense(19)];
    let pointwise = [
        conv(3, 3, 1, 1),
        GELU,
        max_pool(2, 2, false),
        dropout(0.3),
        dense(83),
        TANH,
        dropout(0.4),
        leaky_relu(0.2),
        dense(35),
        GELU,
    ];
    let probes = [
        Probe::new("cnn", Shape::new(2, 6, 7), &cnn, 37),
        Probe::new("cnn, one group", Shape::new(2, 6, 7), &cnn, 3).momentum(),
        Probe::new("cnn, whole windows", Shape::new(2, 9, 11), &joined, 37).density(30),
        Probe::new("cnn, pointwise", Shape::new(2, 6, 7), &pointwise, 19).floats().adamw(),
        Probe::new(
            "cnn, one group, GELU",
            Shape::new(2, 6, 7),
            &[conv(5, 3, 1, 1), GELU, conv(3, 2, 1, 1), dense(3)],
            3,
        )
        .adam(),
        Probe::new("mlp, pointwise", Shape::flat(70), &pointwise[4..], 37).momentum(),
        Probe::new("mlp, Adam", Shape::flat(70), &mlp, 13).floats().targets().adamw(),
        Probe::new("mlp", Shape::flat(70), &mlp, 13).density(5),
        Probe::new("mlp, several chunks", Shape::flat(70), &mlp, 101).momentum(),
    ];
    for probe in probes {
        let prepared = probe.prepare(None).unwrap();
        for level in Level::testable() {
            let problem = Problem::new(level, &prepared.training).unwrap();
            for design in THREADS.into_iter().flat_map(|threads| problem.designs(threads)) {
                check_trainer(&prepared, &problem, design, &probe.name);
            }
        }
    }
}

#[test]
fn every_dense_design_passes_when_skipping_entries() {
    let mlp = [dense(150), TANH, dense(5)];
    for probe in
        [Probe::new("plain", Shape::flat(131), &mlp, 131), Probe::new("moving", Shape::flat(64), &mlp, 64).momentum()]
    {
        let prepared = probe.clone().density(10).prepare(None).unwrap();
        for level in Level::testable() {
            let problem = Problem::new(level, &prepared.training).unwrap();
            for design in problem.designs(2) {
                let skips = problem.plan(design).skips().collect::<Vec<_>>();
                assert!(skips.contains(&Skip::Entries), "{}, {design:?}", probe.name);
                check_trainer(&prepared, &problem, design, &probe.name);
            }
            check_predictor(&prepared, level, 2, &probe.name);
        }
    }
}

#[test]
fn long_tiles_pass_when_cut_in_halves() {
    let mlp = [dense(263), TANH, dense(277), dense(3)];
    let prepared = Probe::new("wide", Shape::flat(293), &mlp, 181).density(100).momentum().prepare(Some(2)).unwrap();
    for level in Level::testable() {
        let (problem, design) = (Problem::new(level, &prepared.training).unwrap(), Design::Tiled { threads: 2 });
        let plan = problem.plan(design);
        let stealable = |is_wanted: fn(&Work) -> bool| {
            plan.rounds[0].iter().filter(|task| task.stealable.is_some() && is_wanted(&task.job.work)).count()
        };
        assert_eq!(stealable(|work| matches!(work, Work::Forward { .. })), 8, "{level:?}");
        assert_eq!(stealable(|work| matches!(work, Work::Backward { .. })), 4, "{level:?}");
        assert!(stealable(|work| matches!(work, Work::Update { .. })) > 8, "{level:?}");
        check_trainer(&prepared, &problem, design, "wide");
    }
}

#[test]
fn every_design_passes_when_going_back_by_argmax() {
    // Channels on each side of a line, windows that overlap, are cut short or leave pixels out, and blank patches for
    // ties.
    let joined = [conv(17, 3, 1, 1), RELU, max_pool(2, 2, false), conv(5, 3, 1, 1), max_pool(2, 2, false), dense(3)];
    let uneven = [conv(16, 2, 2, 3), max_pool(3, 2, true), TANH, conv(3, 1, 1, 0), max_pool(2, 3, true), dense(3)];
    let whole = [avg_pool(1, 1, false), conv(2, 2, 1, 0), max_pool(17, 1, false), dense(3)];
    let probes = [
        Probe::new("joined", Shape::new(2, 9, 11), &joined, 19).density(5),
        Probe::new("joined, one group", Shape::new(1, 9, 11), &joined, 3).momentum(),
        Probe::new("uneven", Shape::new(3, 11, 8), &uneven, 5).normalised().decay(),
        Probe::new("a window larger than a part", Shape::new(1, 18, 19), &whole, 2),
    ];
    for probe in probes {
        let prepared = probe.prepare(None).unwrap();
        for level in Level::testable() {
            let problem = Problem::with_aim(level, &prepared.training, Aim::ByArgmax).unwrap();
            for design in [1, 3].into_iter().flat_map(|threads| problem.designs(threads)) {
                assert!(problem.plan(design).kernels[0].ends_with("skipping zeros"), "{}, {design:?}", probe.name);
                check_trainer(&prepared, &problem, design, &probe.name);
            }
        }
    }
}

#[test]
fn every_design_passes_by_nested_filtering() {
    let (pool, cut) = (max_pool(2, 2, false), max_pool(2, 2, true));
    let stacked = [conv(17, 3, 1, 1), RELU, conv(33, 3, 1, 2), RELU, pool, conv(5, 3, 1, 0), pool, dense(3)];
    // Direct convolutions lie on either side, and a sigmoid fills their padding with halves.
    let mixed =
        [conv(4, 2, 2, 1), SIGMOID, conv(6, 3, 1, 1), SIGMOID, conv(3, 2, 1, 1), conv(7, 3, 1, 0), cut, dense(3)];
    let probes = [
        Probe::new("stacked", Shape::new(1, 9, 7), &stacked, 19).density(5).zero_biases(),
        Probe::new("stacked, one group", Shape::new(2, 7, 9), &stacked, 3).adam(),
        Probe::new("mixed", Shape::new(3, 11, 8), &mixed, 5).normalised().momentum(),
    ];
    for probe in probes {
        let prepared = probe.prepare(Some(3)).unwrap();
        for level in Level::testable() {
            let problem = Problem::with_aim(level, &prepared.training, Aim::Nested).unwrap();
            for design in problem.designs(3) {
                assert!(problem.plan(design).kernels[0].starts_with("Winograd"), "{}, {design:?}", probe.name);
                check_trainer(&prepared, &problem, design, &probe.name);
            }
        }
    }
}

#[test]
fn the_probes_of_nested_filtering_reach_it_in_training_and_in_inference() {
    let nested: Vec<_> = probes().into_iter().filter(|probe| probe.name.starts_with("nested")).collect();
    assert!(!nested.is_empty());
    for (probe, level) in nested.iter().flat_map(|probe| Level::testable().into_iter().map(move |level| (probe, level)))
    {
        let prepared = probe.prepare(None).unwrap();
        let problem = Problem::new(level, &prepared.training).unwrap();
        let predictor = TunedPredictor::new(level, &prepared.inference, 1).unwrap();
        for path in [&problem.plan(problem.best_design(1)).kernels[0], &predictor.path()] {
            assert!(path.starts_with("Winograd"), "{}, {level:?}: {path}", probe.name);
        }
    }
}

#[test]
fn no_design_takes_a_kernel_of_five_by_winograd_before_a_relu_or_a_max_pool() {
    let by_winograd = |level, after: &[Layer]| {
        let layers =
            [&[conv(16, 1, 1, 0), conv(24, 5, 1, 2), TANH, avg_pool(2, 2, false)], after, &[dense(3)]].concat();
        let training = Probe::new("many channels", Shape::new(1, 12, 12), &layers, 16).training().unwrap();
        let problem = Problem::new(level, &training).unwrap();
        problem.designs(2).into_iter().any(|design| problem.plan(design).kernels[0].starts_with("Winograd"))
    };
    for level in Level::testable() {
        assert!(by_winograd(level, &[conv(4, 1, 1, 0), dense(9), RELU]), "{level:?}");
        for after in [&[RELU][..], &[conv(4, 1, 1, 0), RELU], &[conv(4, 1, 1, 0), max_pool(2, 2, false)]] {
            assert!(!by_winograd(level, after), "{level:?}, {after:?}");
        }
    }
}

#[test]
fn every_design_passes_by_winograd() {
    let pool = avg_pool(2, 2, false);
    let layers = [conv(16, 1, 1, 0), conv(18, 3, 1, 1), TANH, pool, conv(24, 5, 1, 2), SIGMOID, pool, dense(3)];
    for level in Level::testable() {
        let probe = Probe::new("many channels", Shape::new(1, 9, 15), &layers, level.lanes()).momentum();
        let prepared = probe.prepare(Some(3)).unwrap();
        let problem = Problem::new(level, &prepared.training).unwrap();
        let mut designs = problem.designs(2);
        designs.retain(|&design| problem.plan(design).kernels[0].starts_with("Winograd"));
        assert!(designs.iter().any(|design| matches!(design, Design::Filters { .. })), "{level:?}");
        assert!(designs.iter().any(|design| matches!(design, Design::Shares { .. })), "{level:?}");
        designs.into_iter().for_each(|design| check_trainer(&prepared, &problem, design, &probe.name));
    }
}

fn random_probe() -> impl Strategy<Value = Probe> {
    let plain = [vec![], vec![TANH], vec![SIGMOID], vec![RELU], vec![TANH, SIGMOID]];
    let pointwise = [vec![GELU], vec![leaky_relu(0.1), SIGMOID], vec![TANH, dropout(0.3)]];
    let activation = || proptest::sample::select([&plain[..], &plain, &pointwise].concat());
    let sliding = prop_oneof![
        3 => (1..10usize, 1..5usize, 1..4usize, 0..4usize).prop_map(|(filters, k, stride, pad)| conv(filters, k, stride, pad)),
        1 => proptest::sample::select(vec![max_pool(2, 2, false), avg_pool(2, 2, false), avg_pool(2, 2, true)]),
        1 => (1..4usize, 1..4usize, any::<bool>()).prop_map(|(kernel, stride, ceil)| max_pool(kernel, stride, ceil)),
        1 => (1..4usize, 1..4usize, any::<bool>()).prop_map(|(kernel, stride, ceil)| avg_pool(kernel, stride, ceil)),
    ];
    let stages = (vec((sliding, activation()), 0..4), vec(((2..70usize).prop_map(dense), activation()), 0..4));
    let input =
        (1..4usize, 1..12usize, 1..12usize).prop_map(|(channels, height, width)| Shape::new(channels, height, width));
    let batch = prop_oneof![Just(1), 2..40usize];
    (input, stages, batch, any::<[bool; 8]>()).prop_filter_map(
        "shapes fit",
        |(input, (conv_stack, head), batch, options)| {
            let layers: Vec<Layer> =
                conv_stack.into_iter().chain(head).flat_map(|(op, after)| [vec![op], after].concat()).collect();
            Network::new(input, &layers).ok()?;
            let changes = [
                Probe::mse,
                Probe::momentum,
                Probe::decay,
                Probe::normalised,
                |probe: Probe| probe.density(100),
                Probe::floats,
                Probe::targets,
                Probe::adamw,
            ];
            let chosen = changes.into_iter().zip(options).filter(|&(_, chosen)| chosen);
            Some(chosen.fold(Probe::new("random", input, &layers, batch), |probe, (change, _)| change(probe)))
        },
    )
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn random_networks_pass_when_sliced_by_filter(probe in random_probe(), threads in 2..6usize, rotation in 0..12usize) {
        let (prepared, levels) = (probe.prepare(None).unwrap(), Level::testable());
        let problem = Problem::new(levels[rotation % levels.len()], &prepared.training).unwrap();
        let design = Design::Filters { threads, head_threads: 1 };
        prop_assume!(problem.designs(threads).contains(&design));
        check_trainer(&prepared, &problem, design, &probe.name);
    }

    #[test]
    fn random_convolutions_pass_when_going_back_by_argmax(
        (channels, height, width) in (1..20usize, 4..11usize, 4..11usize),
        (filters, kernel, stride, padding) in (1..20usize, 1..5usize, 1..3usize, 0..4usize),
        (window, step, ceil) in (1..4usize, 1..4usize, any::<bool>()),
        (batch, rotation) in (1..20usize, 0..60usize),
    ) {
        let (input, pool) = (Shape::new(2, height, width), max_pool(window, step, ceil));
        let layers = [conv(channels, 1, 1, 0), TANH, conv(filters, kernel, stride, padding), pool, RELU, dense(3)];
        prop_assume!(Network::new(input, &layers).is_ok());
        let (prepared, levels) = (Probe::new("random", input, &layers, batch).prepare(None).unwrap(), Level::testable());
        let problem = Problem::with_aim(levels[rotation % levels.len()], &prepared.training, Aim::ByArgmax).unwrap();
        let designs = problem.designs(2);
        check_trainer(&prepared, &problem, designs[rotation % designs.len()], "random");
    }

    #[test]
    fn random_convolutions_pass_by_nested_filtering(
        (channels, height, width) in (1..35usize, 1..12usize, 1..12usize),
        (filters, padding) in (1..35usize, 0..4usize),
        after in proptest::sample::select(vec![
            vec![RELU, max_pool(2, 2, false)],
            vec![max_pool(2, 2, true), TANH],
            vec![SIGMOID, avg_pool(2, 2, false)],
            vec![GELU, dropout(0.3)],
            vec![],
        ]),
        (batch, rotation) in (1..20usize, 0..60usize),
    ) {
        let input = Shape::new(2, height, width);
        let layers = [&[conv(channels, 1, 1, 0), TANH, conv(filters, 3, 1, padding)][..], &after, &[dense(3)]].concat();
        prop_assume!(Network::new(input, &layers).is_ok());
        let (prepared, levels) = (Probe::new("random", input, &layers, batch).prepare(Some(3)).unwrap(), Level::testable());
        let problem = Problem::with_aim(levels[rotation % levels.len()], &prepared.training, Aim::Nested).unwrap();
        let designs = problem.designs(2);
        check_trainer(&prepared, &problem, designs[rotation % designs.len()], "random");
    }

    #[test]
    fn random_networks_pass(probe in random_probe(), rotation in 0..60usize) {
        check_rotated(&probe, rotation);
    }
}

#[test]
fn nan_reaches_the_loss_and_does_not_outlive_its_run() {
    let layers = [conv(3, 3, 1, 1), RELU, max_pool(2, 2, false), dense(5), SIGMOID, dense(3)];
    let prepared = Probe::new("poisoned", Shape::new(1, 5, 5), &layers, 3).momentum().prepare(None).unwrap();
    let mut poisoned = start_parameters(&prepared.training.network, 1, |_| Init::Uniform);
    poisoned[0] = f32::NAN;
    // The methods for inference go back directly, whatever that costs.
    for aim in [Aim::Inference, Aim::Training, Aim::ByArgmax, Aim::Nested] {
        let problem = Problem::with_aim(Level::chosen().unwrap(), &prepared.training, aim).unwrap();
        let mut trainer = TunedTrainer::new(&problem, problem.best_design(2)).unwrap();
        trainer.start(&poisoned).unwrap();
        assert!(trainer.train(Steps { order: &[0, 1, 2], rates: &[0.1], mask_seed: 0 }).unwrap().loss.is_nan());
        trainer.train(Steps { order: &[3, 4, 5], rates: &[0.1], mask_seed: 0 }).unwrap();
        prepared.check_trainer(&mut trainer, Precision::Fp32).unwrap();
    }
}

#[test]
fn a_joined_max_pool_keeps_nan_from_any_corner() {
    let layers = [conv(1, 1, 1, 0), max_pool(2, 2, false), dense(2)];
    let network = Network::new(Shape::new(1, 2, 2), &layers).unwrap();
    // An infinite weight turns a blank pixel, and no other, into NaN.
    let mut parameters = vec![1.0; network.parameter_count()];
    parameters[0] = f32::INFINITY;
    let pixels = (0..64).map(|at| u8::from(at % 4 != at / 4 % 4)).collect();
    let images = Arc::new(Images::new(network.input(), pixels, vec![0; 16]));
    let inference = Inference { network, images, batch: 16 };
    for level in Level::testable() {
        let (mut predictor, mut outputs) = (TunedPredictor::new(level, &inference, 1).unwrap(), [0.0; 32]);
        predictor.load(&parameters).unwrap();
        predictor.predict(0..16, &mut outputs).unwrap();
        assert!(outputs.iter().all(|output| output.is_nan()), "{}", predictor.path());
    }
}

#[test]
fn the_rules_follow_the_work_and_the_data() {
    let path = |probe: Probe| trainer(&probe.training().unwrap(), 4).unwrap().path();
    assert!(path(Probe::new("tiny", Shape::flat(9), &[dense(40), dense(2)], 2)).ends_with("; 1 thread"));
    assert!(path(Probe::new("large", DIGIT, &LENET5, 256)).ends_with("; 4 threads"));
    assert!(path(Probe::new("larger", DIGIT, &LENET5, 1024)).contains("shared by sample"));
    assert!(path(Probe::new("few dense weights", DIGIT, &LENET5, 64)).contains("updated in tiles"));
    assert!(path(Probe::new("narrow", DIGIT, &[dense(10)], 1000)).contains("shared by sample"));
    assert!(path(Probe::new("sparse", DIGIT, &MLP, 1)).contains("skipping zeros"));
    assert!(path(Probe::new("sparse, but no column", DIGIT, &MLP, 256)).contains("skipping zeros"));
    assert!(!path(Probe::new("half inked", DIGIT, &MLP, 256).density(50)).contains("skipping zeros"));
    assert!(path(Probe::new("many channels", DIGIT, &CAFFE_LENET, 64)).contains("skipping zeros"));
    assert!(!path(Probe::new("one channel", DIGIT, &CAFFE_LENET[..2], 64)).contains("skipping zeros"));
    assert!(path(Probe::new("average pools", DIGIT, &LENET5, 256)).starts_with("Winograd"));
    assert!(path(Probe::new("one channel, averaged", DIGIT, &LENET5[..3], 256)).starts_with("direct"));
    assert!(path(Probe::new("max pools", DIGIT, &CAFFE_LENET, 256)).starts_with("direct"));
    assert!(!path(Probe::new("inky", DIGIT, &MLP, 1).density(100)).contains("skipping zeros"));
    assert!(!path(Probe::new("shifted", DIGIT, &MLP, 1).normalised()).contains("skipping zeros"));
}

#[test]
fn padding_too_large_to_hold_is_refused() {
    let shape = Shape::new(1, 1, 1);
    let network = Network::new(shape, &[conv(1, 1, 60_000, 60_000)]).unwrap();
    let inference = Inference { network, images: Arc::new(Images::new(shape, vec![1], vec![0])), batch: 1 };
    assert!(predictor(&inference, 1).is_err_and(|error| error.to_string().contains("less padding")));
}

#[test]
fn a_batch_of_one_stops_adding_threads_before_each_has_a_single_strip() {
    let level = Level::testable().into_iter().max_by_key(|level| level.lanes()).unwrap();
    let training = Probe::new("narrow", DIGIT, &[dense(208), SIGMOID, dense(10)], 1).density(15).training().unwrap();
    let design = Problem::new(level, &training).unwrap().best_design(16);
    assert!(matches!(design, Design::Sliced { threads: 2..=8, .. }), "{design:?}");
}
