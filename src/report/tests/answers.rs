//! What the first screen and the terminal's last lines say.

use super::*;
use crate::store::{Claim, Over};

fn finding(results: &Results) -> Finding {
    Finding::new(&Analysis::new(results))
}

fn claiming(claim: Claim) -> Results {
    let mut results = synthetic::results(0.0);
    results.run.experiment.claims = vec![claim];
    results
}

fn speedup(device: &str, baseline: &str, low: f64, high: f64) -> Results {
    claiming(synthetic::claim("speedup", device, Some(baseline), low, high))
}

/// In the three cases, the paper-style ratios are 0.7, 7 and 70, and the fair ones 0.3, 3 and 30.
#[test]
fn a_verdicts_reason_is_what_the_other_devices_show() {
    let open = f64::INFINITY;
    let slow_copies = |mut results: Results| {
        alter(&mut results, "cuda", |trial| trial.timed.as_mut().unwrap().seconds += 1.0);
        results
    };
    for (results, verdict, reason) in [
        (speedup("cuda-textbook", "textbook-4", 2.0, 8.0), "reproduced", "It holds against a tuned CPU too"),
        (speedup("cuda-textbook", "textbook-4", 6.0, 8.0), "reproduced", "Only because the baseline was untuned"),
        (speedup("cuda-textbook", "textbook-1", 6.0, 8.0), "exceeded", "Only because the baseline had fewer cores"),
        (speedup("cuda-textbook", "textbook-1", 15.0, 20.0), "exceeded", "Only because the baseline was untuned"),
        (speedup("cuda", "cpu", 50.0, 60.0), "direction only", "It is faster, but by less than claimed"),
        (speedup("cpu", "cuda", 1.0, open), "not reproduced", "It is slower, not faster"),
        (slow_copies(speedup("cuda", "cpu", 1.0, open)), "not reproduced", "Transfers take it all"),
        (
            slow_copies(speedup("cuda-textbook", "textbook-4", 1.0, open)),
            "reproduced",
            "Against a tuned CPU, transfers take it all",
        ),
        (with_a_wrong_answer(), "wrong answer", "The answer of cuda-textbook failed its check"),
        (without_a_gpu(), "not run", "It needs a GPU"),
    ] {
        let claim = finding(&results).main_claims.remove(0);
        assert_eq!((claim.verdict.words().as_str(), claim.reason.as_str()), (verdict, reason));
    }
}

#[test]
fn a_claim_holds_only_in_more_than_half_of_all_its_cases() {
    let mut results = speedup("cuda-textbook", "textbook-4", 6.0, 8.0);
    let headline = |results: &Results| Answer::new(&[&finding(results)]).headline;
    assert_eq!(headline(&results), "The claim held in 2 of 3 cases, but only against a slow CPU baseline.");
    let trial = results.trials.iter_mut().rfind(|trial| trial.device == "textbook-4").unwrap();
    stop(trial, Status::Failed, "it crashed");
    assert_eq!(headline(&results), "The claim did not hold in 1 of 3 cases.");
}

#[test]
fn the_medians_are_over_the_papers_that_give_a_figure() {
    let peak = Claim {
        over: Over::Best,
        up_to: Some(80.0),
        ..synthetic::claim("speedup", "cuda-textbook", Some("textbook-4"), 72.0, 88.0)
    };
    let ours = Claim { source: "repro".into(), ..synthetic::claim("speedup", "cuda", Some("cpu"), 2.0, 4.0) };
    let findings = [
        speedup("cuda-textbook", "textbook-4", 6.0, 8.0),
        speedup("cuda-textbook", "textbook-1", 500.0, 700.0),
        speedup("cuda-textbook", "textbook-4", 1.0, f64::INFINITY),
        claiming(peak),
        claiming(ours),
    ]
    .map(|results| finding(&results));
    assert_eq!(findings[3].main_claims[0].says, "up to 80×");
    let answer = Answer::new(&findings.each_ref());
    assert_eq!(answer.headline, "Of 4 claims, 3 held, but 2 only against a slow CPU baseline.");
    assert!(answer.sentences[0].contains("The 3 papers that give a figure for their GPU claim a median of 80.0×"));
    assert!(
        answer.sentences[1].contains("a median of 22.9×") && answer.sentences[1].ends_with("is 3.00×."),
        "{answer:?}"
    );
}

#[test]
fn with_no_gpu_what_was_measured_leads() {
    let results = without_a_gpu();
    for text in [page(&written(&results)), closing_table(&results)] {
        assert!(text.contains("Skipped cuda-textbook and cuda: no driver was found; install one"));
        assert!(text.contains("Tuning the CPU alone gives 9.80×. The paper claimed 6.12–8.17× for its GPU."), "{text}");
        assert!(!text.contains("the GPU is") && !text.contains("H100"));
    }
    assert!(page(&written(&results)).contains("72 trials ran and 36 were skipped"));
}

#[test]
fn our_result_stands_only_beside_an_unchanged_experiment_with_no_gpu() {
    let unchanged = bundled_without_a_gpu();
    let ours = finding(&unchanged);
    assert!(ours.reference.as_ref().unwrap().fair().is_some() && ours.fair().is_none());
    assert!(page(&written(&unchanged)).contains("From another machine, our H100"));
    let changes: [fn(&mut Results); 4] = [
        |results| results.run.experiment.file_hash = Some("edited".into()),
        |results| results.run.experiment.overridden.push("data.path".into()),
        |results| results.name = "mine".into(),
        |results| results.trials = synthetic::results(0.0).trials,
    ];
    for change in changes {
        let mut results = unchanged.clone();
        change(&mut results);
        assert_eq!(finding(&results).reference, None);
    }
}

#[test]
fn a_users_programs_are_not_called_tuned() {
    let results = programs();
    let text = closing_table(&results);
    assert!(
        text.contains("cuda-textbook against textbook-4") && !text.contains("tuned") && !text.contains("step"),
        "{text}"
    );
    assert_eq!(finding(&results).ratios.len(), results.run.experiment.devices.len() - 1);
}

#[test]
fn the_terminal_ends_with_the_finding_and_the_verdicts_in_one_screen() {
    for results in reference_results() {
        let (text, answer) = (closing_table(&results), Answer::new(&[&finding(&reference::reworded(&results))]));
        let ending = &text[text.find(&answer.headline).unwrap()..];
        let lines: usize = ending.lines().map(|line| line.chars().count().div_ceil(80).max(1)).sum();
        assert!(lines <= 22, "{ending}");
    }
}

#[test]
fn the_committed_findings_and_summaries_are_those_of_the_stored_trials() {
    let (out, root) = (TempDir::new().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let reference = reference_results();
    write(out.path(), &reference).unwrap();
    let sheets = reference.iter().map(|results| format!("{}/claims.csv", results.name));
    let sheets = sheets.map(|name| (format!("results/reference/{name}"), name));
    let copies = [("data/reference.json", "findings.json"), ("docs/overview.svg", "overview.svg")];
    for (committed, rebuilt) in sheets.chain(copies.map(|(copy, name)| (copy.to_owned(), name.to_owned()))) {
        let [old, new] =
            [root.join(&committed), out.path().join(rebuilt)].map(|path| fs::read_to_string(path).unwrap());
        assert!(old.lines().eq(new.lines()), "{committed} is stale; run `python3 scripts/reference.py rebuild REPRO`");
    }

    let page = page(&out);
    let text: String = page.split('<').filter_map(|tag| Some(tag.split_once('>')?.1)).collect::<Vec<_>>().join(" ");
    // The faces paper is about recognition. Elsewhere the word would stand for inference.
    let text = text.to_lowercase().replace("face recognition", "");
    for jargon in ["prefix", " rung", "oracle", "ecognition ", "batch=", "72× to 88×"] {
        assert!(!text.contains(jargon), "{jargon}");
    }
}
