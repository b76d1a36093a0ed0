//! The pages as Chromium lays them out.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::*;

const MOST_WORDS: usize = 3000;

/// The document as Chromium built it from a local file.
fn loaded_in_chromium(address: &str) -> String {
    let profile = TempDir::new().unwrap();
    let is_root = profile.path().metadata().unwrap().uid() == 0;
    let output = Command::new("chromium")
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(["--allow-file-access-from-files", "--hide-scrollbars"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("file://{address}"))
        .output()
        .expect("chromium is on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs chromium on PATH"]
fn chromium_shows_hostile_names_as_text() {
    let out = written(&Results { name: "hostile".into(), ..hostile() });
    let document = loaded_in_chromium(&format!("{}/report.html", out.path().display()));
    assert!(document.contains("=&lt;script&gt;document.title='ran'&lt;/script&gt;&lt;img src=x&gt;../../卷积"));
    assert!(!document.contains("<script") && !document.contains("<img src=\"x\"") && !document.contains("<title>ran"));
    // The chart is there twice, the second time for phones.
    let plots = entries(&out.path().join("hostile")).into_iter().filter(|path| path.extension().unwrap() == "svg");
    assert_eq!(document.matches("<svg ").count(), plots.count() + 1);

    for name in ["hostile/time.svg", "overview.svg"] {
        let plot = loaded_in_chromium(&format!("{}/{name}", out.path().display()));
        assert!(plot.contains("=&lt;script") && !plot.contains("parsererror") && !plot.contains("<script"));
    }
}

#[derive(Debug, Deserialize)]
struct Measured {
    file: String,
    width: u32,
    height: f64,
    /// Before anything is opened.
    words: usize,
    /// Its top and bottom.
    chart: (f64, f64),
    /// With everything open.
    overflowing: Vec<String>,
}

/// The reference's papers over and over, with no curves or figures, to keep the page small.
fn thirty_papers(reference: &[Results]) -> Vec<Results> {
    let papers = reference.iter().filter(|results| ["bfgs", "lenet", "humming"].contains(&results.name.as_str()));
    let copy = |(number, results): (usize, &Results)| {
        let mut results = reference::reworded(results).into_owned();
        results.trials.iter_mut().for_each(|trial| trial.epochs.clear());
        Results { name: format!("paper-{number}"), figures: Vec::new(), ..results }
    };
    papers.cycle().take(30).enumerate().map(copy).collect()
}

#[test]
#[ignore = "needs chromium on PATH"]
fn every_page_opens_with_its_chart_and_nothing_overflows() {
    let (out, reference) = (TempDir::new().unwrap(), reference_results());
    let pages = [
        ("thirty", thirty_papers(&reference)),
        ("reference", reference),
        ("no-gpu", vec![bundled_without_a_gpu()]),
        ("programs", vec![programs()]),
        ("wrong", vec![with_a_wrong_answer()]),
        ("hostile", vec![hostile()]),
    ];
    for (name, experiments) in &pages {
        write(&out.path().join(name), experiments).unwrap();
    }
    fs::write(out.path().join("measure.html"), include_str!("measure.html")).unwrap();
    let files = serde_json::json!(pages.each_ref().map(|(name, _)| format!("{name}/report.html")));
    let document = loaded_in_chromium(&format!("{}/measure.html#{files}", out.path().display()));
    let title = document.split("title>").nth(1).expect("the script ran").trim_end_matches("</");
    let measured: Vec<Measured> = serde_json::from_slice(&BASE64_STANDARD.decode(title).unwrap()).unwrap();

    assert_eq!(measured.len(), 2 * pages.len());
    for page in measured {
        println!("{} at {}: {} words, chart at {:?}", page.file, page.width, page.words, page.chart);
        // A phone shows the legend and the first rows.
        let lowest = if page.width > 1000 { page.chart.1 } else { page.chart.0 + 250.0 };
        assert!(page.words <= MOST_WORDS && lowest <= page.height && page.overflowing.is_empty(), "{page:#?}");
    }
}
