//! `repro hum` and the `humming` workload, on files made here and on a corpus of real singers.

use std::f64::consts::TAU;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Row, Scratch};
use crate::{CPU, assert_has, column, experiment};

const TRIALS: &str = "results/test/trials.csv";
const FILES: &str = "workload = 'humming'\nseeds = [1]\nrepeat_seconds = 0\n\
                     data = { songs = ['songs', 'distractors'], queries = 'pitch' }\n";
/// A note lasts half a second.
const RISING: [u8; 8] = [60, 62, 64, 65, 67, 67, 69, 72];
const LEAPING: [u8; 8] = [67, 60, 67, 60, 64, 72, 62, 62];

fn write(scratch: &Scratch, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    fs::write(scratch.path(name), content).unwrap();
}

fn midi(keys: &[u8]) -> Vec<u8> {
    let notes: Vec<u8> = keys.iter().flat_map(|&key| [0, 0x90, key, 90, 1, 0x80, key, 0]).collect();
    [&b"MThd\0\0\0\x06\0\0\0\x01\0\x01MTrk\0\0\0"[..], &[notes.len() as u8 + 4], &notes, b"\0\xff\x2f\0"].concat()
}

/// Slower than the song, and in another key.
fn pitch_vector(keys: &[u8]) -> String {
    keys.iter().map(|&key| format!("{}\n", f64::from(key) - 7.3).repeat(18)).collect()
}

fn record(scratch: &Scratch, name: &str, keys: &[u8], level: f64) {
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 22_050,
        bits_per_sample: 24,
        sample_format: hound::SampleFormat::Int,
    };
    let (mut writer, mut phase) = (hound::WavWriter::create(scratch.path(name), spec).unwrap(), 0.0);
    for key in keys.iter().flat_map(|&key| [key; 9000]) {
        phase += TAU * 440.0 * ((f64::from(key) - 74.0) / 12.0).exp2() / 22_050.0;
        (0..2).for_each(|_| writer.write_sample((level * f64::sin(phase)) as i32).unwrap());
    }
    writer.finalize().unwrap();
}

fn with_songs(parts: &[&str]) -> Scratch {
    let scratch = experiment(parts);
    write(&scratch, "songs/rising.mid", midi(&RISING));
    write(&scratch, "songs/deep/leaping.MID", midi(&LEAPING));
    write(&scratch, "songs/broken.mid", &midi(&RISING)[..40]);
    write(&scratch, "distractors/twin.midi", midi(&LEAPING));
    scratch
}

fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap()
}

#[test]
fn hum_ranks_the_songs_and_names_what_it_cannot_use() {
    let scratch = with_songs(&[]);
    record(&scratch, "hum.wav", &RISING, 1e6);
    record(&scratch, "silent.wav", &RISING, 0.0);
    for more in [&[][..], &["--method", "linear_scaling"], &["--anchor", "anywhere"], &["--device", "cpu-textbook"]] {
        let printed =
            scratch.repro(&[&["hum", "hum.wav", "--songs", "songs", "--songs", "songs/deep"], more].concat(), 0);
        assert!(printed.lines().nth(1).unwrap().ends_with("rising.mid"), "{printed}");
        assert_has(&printed, "broken.mid: is not a whole MIDI file");
        assert_has(&printed, "Songs searched: 2, unreadable: 1");
    }
    assert_has(&scratch.repro(&["hum", "silent.wav", "--songs", "songs"], 2), "silent.wav: is silent");
    assert_has(&scratch.repro(&["hum", "test.toml", "--songs", "songs"], 2), "test.toml: is no whole WAV");
    assert_has(&scratch.repro(&["hum", "hum.wav", "--songs", "nowhere"], 2), "nowhere: cannot be read");

    scratch.repro(&["hum", "hum.wav", "--save-pitch", "hum.pv"], 0);
    let printed = scratch.repro(&["hum", "silent.wav", "hum.pv", "--songs", "songs", "--top", "1"], 2);
    assert!(printed.contains("rising.mid") && !printed.contains("leaping"), "{printed}");
    assert_has(&printed, "1 of 2 queries could not be used");
}

#[test]
fn ties_and_unusable_queries_count_against_the_scores() {
    let scratch = with_songs(&[FILES, CPU]);
    write(&scratch, "pitch/ann/rising.pv", pitch_vector(&RISING));
    write(&scratch, "pitch/ann/leaping.pv", pitch_vector(&LEAPING));
    write(&scratch, "pitch/<b>/rising.pv", "0\n".repeat(250));
    write(&scratch, "pitch/<b>/broken.pv", pitch_vector(&RISING));
    let printed = scratch.repro(&["run", "test.toml"], 0);
    let trial = &scratch.rows(TRIALS)[0];
    assert_eq!(["top1", "top10", "mrr"].map(|score| number(trial, score)), [25.0, 50.0, 1.5 / 4.0]);

    let page = String::from_utf8(scratch.read("results/report.html")).unwrap();
    for finding in ["rising.pv: is silent", "broken.pv: has no readable song", "broken.mid: is not a whole"] {
        assert_has(&printed, finding);
        assert_has(&page, finding);
    }
    assert_has(&page, "4 queries (2 unusable) among 3 songs (1 more unreadable)");
    assert_has(&page, "A query aligned to its song");
    assert!(!page.contains("<b>/"));

    assert_has(&scratch.repro(&["check", "test.toml", "--set", "data.melodies=9"], 0), "and 6 synthetic melodies");
    write(&scratch, "distractors/rising.mid", midi(&RISING));
    assert_has(&scratch.repro(&["check", "test.toml"], 2), "rename one of them");
}

#[test]
fn the_bundled_experiment_is_synthetic_and_repeats() {
    let scratch = Scratch::new();
    scratch.repro(&["init"], 0);
    let small =
        ["sweep.data.melodies=[120]", "seeds=[1,2]", "repeat_seconds=0", "data.hums=2", "matching.query_frames=20"];
    let run = |out: &str| {
        let sets = small.iter().flat_map(|set| ["--set", set]);
        let devices = ["--device", "cpu-textbook-1", "--device", "cpu"];
        let arguments = ["run", "experiments/humming.toml", "--out", out].into_iter().chain(sets).chain(devices);
        scratch.repro(&arguments.collect::<Vec<_>>(), 0);
        scratch.rows(&format!("{out}/humming/trials.csv"))
    };
    let (first, second) = (run("first"), run("second"));
    assert_eq!(column(&first, "mrr"), column(&second, "mrr"));
    assert_eq!(column(&first, "prefix")[..4], ["true", "true", "false", "false"]);
    assert_eq!(number(&first[0], "work_fraction"), 100.0 / 240.0);
    // Three-neighbour DTW fills 20 rows of 40 columns for each hum, melody and shift.
    let cells = number(&first[6], "cells_per_second") * number(&first[6], "seconds");
    assert_eq!(cells.round(), 20.0 * 40.0 * 2.0 * 120.0 * 8.0);
    assert_has(&String::from_utf8(scratch.read("first/report.html")).unwrap(), "synthetic: 2 hums");

    for (set, finding) in [
        ("matching.method=dwt", "unknown method `dwt`"),
        ("matching.cap=true", "or false"),
        ("data.songs=here", "lacks the key `queries`"),
    ] {
        assert_has(&scratch.repro(&["check", "experiments/humming.toml", "--set", set], 2), finding);
    }
}

/// MIR-QBSH's songs, pitch and audio, and the Nottingham tunes as distractors.
fn corpus(parts: &[&str]) -> Scratch {
    let data = env::var_os("REPRO_SHARED_DATA").expect("REPRO_SHARED_DATA names the folder that holds humming/");
    let (scratch, archive) = (experiment(parts), Path::new(&data).join("humming/humming.tar.gz"));
    assert!(Command::new("tar").arg("xzf").arg(archive).arg("-C").arg(scratch.path("")).status().unwrap().success());
    scratch
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_singers_find_their_songs() {
    let cases = "[[case]]\nname = 'pitch'\n[[case]]\nname = 'audio'\ndata.queries = 'audio'\n\
                 [[case]]\nname = 'scaling'\nmatching.method = 'linear_scaling'\n[[device]]\nname = 'cpu'\nkind = 'cpu'\n";
    let scratch = corpus(&[FILES, cases]);
    assert_has(&scratch.repro(&["check", "test.toml"], 0), "403 queries (1 unusable) among 1082 songs\n");
    scratch.repro(&["run", "test.toml"], 0);
    let found: Vec<f64> = scratch.rows(TRIALS).iter().map(|trial| number(trial, "mrr")).collect();
    assert!(found[0] >= 0.90 && found[1] >= 0.87 && found[2] >= 0.80, "{found:?}");
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_pitch_is_tracked_within_a_semitone() {
    let scratch = corpus(&[]);
    let pitches = |file: &Path| -> Vec<f64> {
        fs::read_to_string(file).unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect()
    };
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let (mut voiced, mut near) = (0, 0);
    for audio in entries(&scratch.path("audio")).flat_map(|singer| entries(&singer)) {
        scratch.repro(&["hum", audio.to_str().unwrap(), "--save-pitch", "tracked.pv"], 0);
        let labels =
            scratch.path("pitch").join(audio.strip_prefix(scratch.path("audio")).unwrap()).with_extension("pv");
        let (labels, tracked) = (pitches(&labels), pitches(&scratch.path("tracked.pv")));
        voiced += labels.iter().filter(|&&label| label > 0.0).count();
        near += labels.iter().zip(tracked).filter(|&(&label, own)| label > 0.0 && (label - own).abs() <= 1.0).count();
    }
    println!("{near} of {voiced} voiced frames");
    assert!(voiced > 10_000 && 100 * near >= 97 * voiced, "{near} of {voiced}");
}
