//! The analysis from end to end, on synthetic results whose ratios are known.

use super::Verdict::*;
use super::synthetic::{self, alter, claim, slow_down, stop};
use super::*;
use crate::store::{Answer, Claim, Over, Status, Timing, Turn};

fn verdicts(results: &Results, claim: usize) -> Vec<Verdict> {
    Analysis::new(results).claims[claim].judgements.iter().map(Judgement::verdict).collect()
}

fn claiming(claim: Claim) -> Results {
    let mut results = synthetic::results(0.0);
    results.run.experiment.claims = vec![claim];
    results
}

/// The first claim's measurement at 100 units.
fn measured(results: &Results) -> Estimate {
    Analysis::new(results).claims[0].judgements[1].measured.unwrap()
}

#[test]
fn a_range_is_judged_case_by_case_and_summed_up() {
    let results = synthetic::results(0.0);
    assert_eq!(verdicts(&results, 0), [NotReproduced, Reproduced, Exceeded]);
    let claim = &Analysis::new(&results).claims[0];
    assert_eq!(
        claim.sentence(&claim.judgements[1]),
        "cuda-textbook took 1.05 s against 7.35 s on textbook-4, a speed-up of 7.00× (95% interval 7.00× to 7.00×); \
         that is within the claim of 6.12× to 8.17× (5.94× to 8.42×, with a margin of 3%)."
    );
    assert_eq!((claim.overall(), claim.figure().unwrap().as_str()), (Reproduced, "0.700–70.0×"));
}

#[test]
fn an_accuracy_delta_is_paired_and_stands_beside_the_seeds_spread() {
    let results = synthetic::results(0.0);
    let judgement = &Analysis::new(&results).claims[1].judgements[0];
    assert_eq!(judgement.measured, Some(Estimate { value: 0.0, interval: Some((-0.01, 0.01)), count: 6 }));
    assert_eq!(judgement.seed_spread, Some(0.2));
    assert_eq!(judgement.verdict(), NotReproduced);
}

#[test]
fn only_the_best_case_is_judged_for_up_to() {
    let results = claiming(Claim { over: Over::Best, ..claim("speedup", "cuda", Some("cpu"), 25.0, 35.0) });
    assert_eq!(verdicts(&results, 0), [Reproduced]);
    assert_eq!(Analysis::new(&results).claims[0].judgements[0].case, "units=1000");
    let results = claiming(Claim { over: Over::Best, ..claim("seconds", "cpu", None, 0.0, 0.1) });
    assert_eq!(Analysis::new(&results).claims[0].judgements[0].case, "units=10");
}

#[test]
fn the_best_case_owns_up_to_a_failed_one() {
    let mut results = claiming(Claim { over: Over::Best, ..claim("speedup", "cuda", Some("cpu"), 25.0, 35.0) });
    assert!(Analysis::new(&results).claims[0].advice().is_empty());
    let trial = results.trials.iter_mut().find(|trial| trial.case == "units=1000" && trial.device == "cuda");
    trial.unwrap().status = Status::Failed;
    assert!(Analysis::new(&results).claims[0].advice()[0].contains("may lie in units 1000, which failed"));
    assert_eq!(verdicts(&results, 0), [Inconclusive]);
    results.trials.iter_mut().find(|trial| trial.device == "cpu").unwrap().answer = Some(Answer::Wrong);
    assert_eq!(verdicts(&results, 0), [WrongAnswer]);
}

#[test]
fn the_best_of_many_equal_cases_is_seldom_called_faster() {
    let mut noise = synthetic::Noise::new(5);
    let mut results = claiming(Claim {
        over: Over::Best,
        margin: Some(0.0),
        ..claim("speedup", "cpu", Some("cpu-1"), 1.0, f64::INFINITY)
    });
    let (case, trials) = (results.run.experiment.cases[0].clone(), std::mem::take(&mut results.trials));
    let names = Vec::from_iter((0..40).map(|number| number.to_string()));
    results.run.experiment.cases =
        names.iter().map(|name| crate::store::Case { name: name.clone(), ..case.clone() }).collect();
    let pairs = trials.iter().filter(|trial| trial.case == case.name && trial.device.starts_with("cpu"));
    results.trials =
        pairs.flat_map(|trial| names.iter().map(|name| Trial { case: name.clone(), ..trial.clone() })).collect();
    results.run.experiment.claims[0].cases = names;
    let is_reproduced = |_: &usize| {
        results
            .trials
            .iter_mut()
            .for_each(|trial| trial.timed.as_mut().unwrap().seconds = (0.2 * noise.normal()).exp());
        verdicts(&results, 0) == [Reproduced]
    };
    // With each case's own 95% interval it would be about 100.
    let count = (0..200).filter(is_reproduced).count();
    assert!(count <= 10, "{count}");
}

#[test]
fn threads_that_share_cores_do_not_stand_for_as_many_cores() {
    let mut results = synthetic::results(0.0);
    results.run.machines[0].cores = 2;
    assert_eq!(verdicts(&results, 0), [NotRun; 3]);
    results.run.experiment.devices[1].smt = true;
    assert_eq!(verdicts(&results, 0), [NotReproduced, Reproduced, Exceeded]);
}

#[test]
fn the_cpus_steadiness_stands_beside_a_gpu_ratio() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "cpu", |trial| {
        trial.turn = Some(Turn { probes: [1.0, 1.0 + trial.seed as f64 / 100.0], ..Turn::default() })
    });
    assert_eq!(Analysis::new(&results).cases[1].fair_ratio().unwrap().times(), "750 ms → 250 ms, CPU varied by 6%");
}

#[test]
fn each_kind_of_metric_measures_its_own_thing() {
    let value = |claim| measured(&claiming(claim)).value;
    assert_eq!(value(claim("speedup", "cuda", Some("cpu"), 1.0, 2.0)), 3.0);
    assert_eq!(value(Claim { timing: Timing::Compute, ..claim("speedup", "cuda", Some("cpu"), 1.0, 2.0) }), 3.75);
    assert_eq!(value(claim("images_per_second_ratio", "cpu", Some("cpu-1"), 1.0, 2.0)), 4.0);
    assert_eq!(value(claim("images_per_second_delta", "cpu", Some("cpu-1"), 1.0, 2.0)), 240_000.0);
    assert_eq!(value(claim("test_accuracy", "cpu", None, 1.0, 2.0)), 97.35);
}

#[test]
fn a_tie_is_not_faster() {
    let results = claiming(claim("speedup", "cpu", Some("cpu"), 1.0, f64::INFINITY));
    assert_eq!(verdicts(&results, 0), [NotReproduced; 3]);
}

#[test]
fn one_failed_seed_withholds_the_devices_ratios_in_that_case() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "cuda-textbook", |trial| {
        if trial.seed == 3 && trial.case == "units=100" {
            stop(trial, Status::Failed, "the check failed");
        }
    });
    assert_eq!(verdicts(&results, 0), [NotReproduced, NotRun, Exceeded]);
    let analysis = Analysis::new(&results);
    assert_eq!(analysis.cases[1].paper_style_ratio(), None);
    assert!(analysis.cases[1].ladder().iter().all(|rung| rung.speedup.device != "cuda-textbook"));
}

#[test]
fn a_claim_is_not_judged_on_only_the_seeds_that_have_its_measure() {
    let mut results = claiming(claim("images_per_second", "cuda", None, 1.0, f64::INFINITY));
    assert_eq!(verdicts(&results, 0), [Verdict::Reproduced; 3]);
    alter(&mut results, "cuda", |trial| trial.measures.retain(|_, _| trial.seed > 1));
    let analysis = Analysis::new(&results);
    let sentence = analysis.claims[0].sentence(&analysis.claims[0].judgements[0]);
    assert!(sentence.contains("in only 5 of 6 seeds"), "{sentence}");
    assert_eq!(verdicts(&results, 0), [Verdict::Inconclusive; 3]);
}

#[test]
fn a_missing_device_or_the_claims_own_word_is_not_run() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "cuda-textbook", |trial| stop(trial, Status::Skipped, "no driver was found. Install one."));
    let claim = &Analysis::new(&results).claims[0];
    assert_eq!(claim.sentence(&claim.judgements[0]), "Not run: cuda-textbook was skipped because no driver was found.");
    let results = claiming(Claim { not_run: Some("proprietary".into()), ..Claim::default() });
    assert_eq!(verdicts(&results, 0), [NotRun]);
}

#[test]
fn trials_on_different_machines_make_no_pair() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "textbook-4", |trial| {
        if trial.seed == 1 {
            trial.machine = "other".into();
        }
    });
    assert_eq!(measured(&results).count, 5);
    assert_eq!(verdicts(&results, 0), [Inconclusive; 3]);
}

#[test]
fn a_score_that_is_no_number_never_passes() {
    let mut results = claiming(claim("test_accuracy", "cpu", None, 0.0, f64::INFINITY));
    alter(&mut results, "cpu", |trial| trial.scores["test_accuracy"] = f64::NAN);
    assert_eq!(verdicts(&results, 0), [Inconclusive; 3]);
}

#[test]
fn a_prefix_is_scaled_up_and_so_are_transfers_that_grow() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "cuda-textbook", |trial| {
        let timed = trial.timed.as_mut().unwrap();
        (timed.compute_seconds, timed.seconds, timed.work_fraction) = (0.1, 0.1 + synthetic::TRANSFER_SECONDS, 0.1);
    });
    assert_eq!(measured(&results).value, 7.0);
    assert_eq!(Analysis::new(&results).cases[1].paper_style_ratio().unwrap().times(), "7.35 s → 1.05 s†");
    alter(&mut results, "cuda-textbook", |trial| trial.timed.as_mut().unwrap().transfer_fraction = 0.1);
    assert_eq!(measured(&results).value, 4.9);
}

#[test]
fn an_outlier_is_flagged_and_kept() {
    let mut results = synthetic::results(0.01);
    alter(&mut results, "textbook-4", |trial| slow_down(trial, if trial.seed == 4 { 3.0 } else { 1.0 }));
    let analysis = Analysis::new(&results);
    assert_eq!(analysis.cases[1].on("textbook-4").unwrap().outliers(), [4]);
    assert!(analysis.cases[1].on("cpu").unwrap().outliers().is_empty());
    assert!(measured(&results).interval.unwrap().1 > 20.0);
}

#[test]
fn the_ladder_names_each_cause_of_the_whole_ratio() {
    let results = synthetic::results(0.0);
    let case = &Analysis::new(&results).cases[1];
    let rungs: Vec<_> = case.ladder().iter().map(|rung| (rung.cause, rung.speedup.ratio.value)).collect();
    let expected = [
        (Cause::Vectorising, 8.0),
        (Cause::Threads, 4.0),
        (Cause::Device, 0.75),
        (Cause::GpuTuning, 5.0),
        (Cause::Transfers, 0.8),
        (Cause::StartUp, 0.3333333333),
    ];
    assert_eq!(rungs, expected);
    assert_eq!(case.fair_ratio().map(|fair| (fair.baseline, fair.ratio.value)), Some(("cpu", 3.0)));
}

#[test]
fn a_sweep_shows_the_crossover_and_the_work_that_repays_start_up() {
    let results = synthetic::results(0.0);
    let analysis = Analysis::new(&results);
    let crossover = analysis.sweeps()[0].crossover("the GPU", CaseTrials::fair_ratio).unwrap();
    assert_eq!(crossover, "the GPU overtakes between units = 10 and 100, at about 33");
    let steps: Vec<_> = analysis.cases.iter().map(|case| case.payback().unwrap().steps()).collect();
    assert_eq!(steps, [None, Some(1000.0), Some(76.0)]);
}

#[test]
fn transfers_that_outweigh_the_gain_are_never_repaid() {
    let mut results = synthetic::results(0.0);
    alter(&mut results, "cuda", |trial| trial.timed.as_mut().unwrap().seconds += 1.0);
    assert_eq!(Analysis::new(&results).cases[1].payback().unwrap().trials(), None);
}

#[test]
fn the_roofline_takes_the_lower_of_the_two_ceilings() {
    let results = synthetic::results(0.0);
    let analysis = Analysis::new(&results);
    let [small, large] = [0, 2].map(|case| analysis.cases[case].on("cuda").unwrap().roofline().unwrap());
    assert_eq!((small.gflops, small.attainable()), (50.0, Some((10_000.0, "memory"))));
    assert_eq!(large.attainable(), Some((50_000.0, "arithmetic")));
}

#[test]
fn a_verdict_names_slow_float64_with_its_rate() {
    let reason_at = |gflops| {
        let mut results = synthetic::results(0.0);
        let ceiling =
            crate::store::Ceiling { gflops: 32_000.0, gigabytes_per_second: 700.0, float64_gflops: Some(gflops) };
        results.run.machines[0].ceilings.extend(["cuda", "cuda-textbook"].map(|name| (name.to_owned(), ceiling)));
        let analysis = Analysis::new(&results);
        analysis.outcome(analysis.main_claims()[0]).reason
    };
    assert_eq!(
        reason_at(500.0),
        reason_at(16_000.0) + ". This card ran float64 at 500 GFLOP/s, 1/64 of its float32 rate"
    );
}

#[test]
fn a_second_run_is_faster_slower_or_unclear() {
    let old = synthetic::results(0.02);
    let mut new = old.clone();
    alter(&mut new, "textbook-1", |trial| slow_down(trial, 0.8));
    alter(&mut new, "textbook-4", |trial| slow_down(trial, 1.1));
    alter(&mut new, "cpu-1", |trial| slow_down(trial, 1.02));
    alter(&mut new, "cpu", |trial| trial.machine = "other".into());
    alter(&mut new, "cuda-textbook", |trial| stop(trial, Status::Failed, "out of memory"));
    new.trials.retain(|trial| trial.device != "cuda" || trial.seed > 1);
    let changes = changes(&Analysis::new(&old), &Analysis::new(&new), 18);
    let directions: Vec<_> = changes[..6].iter().map(|change| change.direction).collect();
    let unclear = ["within the noise", "run on different machines", "failed in the new run", "fewer than six pairs"];
    assert_eq!(directions[..2], [Direction::Faster, Direction::Slower]);
    assert_eq!(directions[2..], unclear.map(Direction::Unclear));
}

#[test]
fn a_change_that_the_cpu_probe_shares_is_unclear() {
    let [mut old, mut new] = [(); 2].map(|()| synthetic::results(0.02));
    let probed = |seconds| Some(Turn { probes: [seconds; 2], ..Turn::default() });
    old.trials.iter_mut().for_each(|trial| trial.turn = probed(1.0));
    for trial in &mut new.trials {
        trial.turn = probed(1.3);
        slow_down(trial, if trial.device == "textbook-1" { 1.3 } else { 2.0 });
    }
    let changes = changes(&Analysis::new(&old), &Analysis::new(&new), 18);
    assert!(matches!([changes[0].direction, changes[1].direction], [Direction::Unclear(_), Direction::Slower]));
}
