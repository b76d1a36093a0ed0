//! A paper's own programs: built, run and read as they are.

use std::fs;

use crate::programs::{COMMAND, RUN, TRIALS, claim, device, script};
use crate::support::Scratch;
use crate::{assert_has, column, experiment};

const CLAIMS: &str = "results/test/claims.csv";
const ONCE: &str = "seeds = [1]\n";

fn write(scratch: &Scratch, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    fs::write(scratch.path(name), content).unwrap();
}

fn text(scratch: &Scratch, name: &str) -> String {
    String::from_utf8(scratch.read(name)).unwrap()
}

fn number(row: &crate::Row, name: &str) -> f64 {
    row[name].parse().unwrap_or_else(|_| panic!("{name} in {row:?}"))
}

#[test]
fn a_program_builds_once_and_runs_with_its_folder_input_and_variables() {
    let keys = "folder = 'code'\nbuild = [['cp', 'source', 'program'], ['sh', '-c', 'chmod +x program; echo $WHO >> builds']]\n\
                stdin = 'in-{n}'\nenv = { WHO = 'me', N = '{n}' }\n";
    let scratch = experiment(&[
        COMMAND,
        ONCE,
        "sweep.parameters.n = [1, 2]\n",
        &script("expected", "echo me {n} input{n}"),
        &(device("a", &["./program"]) + keys),
        &(device("b", &["./program"]) + keys),
    ]);
    write(&scratch, "code/source", "#!/bin/sh\necho $WHO $N $(cat)");
    (1..=2).for_each(|n| write(&scratch, &format!("code/in-{n}"), format!("input{n}")));
    assert_has(&scratch.repro(&["check", "test.toml"], 0), "built by cp source program");
    scratch.repro(&RUN[..2], 0);
    assert!(!scratch.path("code/program").exists());
    scratch.repro(&RUN, 0);
    assert_eq!(text(&scratch, "code/builds"), "me\n");
    assert_eq!(column(&scratch.rows(TRIALS), "answer_check"), ["passed"; 6]);
    assert_has(&scratch.repro(&[&RUN[..], &["--resume"]].concat(), 0), "6 of 6 trials are already stored");

    // A wrong answer outlasts a rebuild, but not a mended source.
    write(&scratch, "code/source", "#!/bin/sh\n[ -e mended ] && echo $WHO $N $(cat) || echo 0");
    scratch.repro(&RUN, 1);
    write(&scratch, "code/mended", "");
    assert_has(&scratch.repro(&RUN, 1), "stay on the record");
    write(&scratch, "code/source", "#!/bin/sh\necho $WHO $N $(cat)");
    scratch.repro(&RUN, 0);
}

#[test]
fn a_rebuild_by_nvcc_is_no_change_to_the_program() {
    let build = "build = ['sh', '-c', '(cat a.cu; echo \"# tmpxft_$$\") > a; chmod +x a']\n";
    let scratch = experiment(&[COMMAND, ONCE, &script("first", "echo 1"), &(device("a", &["./a"]) + build)]);
    write(&scratch, "a.cu", "#!/bin/sh\n[ -e lucky ] && echo 1 || echo 2\n");
    scratch.repro(&RUN, 1);
    write(&scratch, "lucky", "");
    scratch.repro(&RUN, 1);
    write(&scratch, "a.cu", "#!/bin/sh\necho 1\n");
    scratch.repro(&RUN, 0);
}

#[test]
fn a_build_that_goes_wrong_says_how() {
    let built = |name, code: &str| device(name, &["./p"]) + &format!("build = ['sh', '-c', {code:?}]\n");
    let scratch = experiment(&[
        COMMAND,
        ONCE,
        &built("broken", "seq 100 >&2; echo 'p.c:3: error: no such thing' >&2; exit 2"),
        &(device("no-tool", &["./p"]) + "build = ['no-such-compiler']\n"),
        &(device("no-folder", &["./p"]) + "folder = 'absent'\n"),
        &built("replaced", "printf '#!/bin/sh\necho 1' > p; chmod +x p"),
        &built("last", "printf '#!/bin/sh\necho  1' > p"),
    ]);
    assert_has(&scratch.repro(&RUN, 1), "  100\n  p.c:3: error: no such thing\n");
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "status"), ["failed", "skipped", "skipped", "failed", "ok"]);
    for (trial, reason) in
        trials.iter().zip(["no such thing", "no-such-compiler", "`absent`", "a later device's build"])
    {
        assert_has(&trial["reason"], reason);
    }
}

#[test]
fn times_and_scores_are_read_by_pattern() {
    let scratch = experiment(&[
        COMMAND,
        r"timing = { pattern = 'Total: (\S+)', unit = 'us' }
          output.scores = [{ name = 'error', pattern = 'error (\S+)', take = 'last' }]
        ",
        &script("cpu", "echo Total: 8 us; echo error 9; echo error 3; echo sum 42"),
        &script("gpu", "echo sum 42; echo error 2; echo all 2000 ns, kernel 500 ns >&2"),
        r"timing = { pattern = 'all (\d+)', compute_pattern = 'kernel (\d+)', unit = 'ns' }
        ",
        &claim("gpu", "cpu"),
    ]);
    scratch.repro(&RUN, 0);
    assert_eq!(scratch.rows(CLAIMS)[0]["verdict"], "reproduced");
    let trials = scratch.rows(TRIALS);
    let figures = |row| ["seconds", "compute_seconds", "reported_seconds", "error"].map(|name| number(row, name));
    assert_eq!([figures(&trials[0]), figures(&trials[6])], [[8e-6, 8e-6, 8e-6, 3.0], [2e-6, 5e-7, 2e-6, 2.0]]);

    let printed = scratch.repro(&[&RUN[..], &["--set", r"timing.pattern='Elapsed (\S+)'"]].concat(), 1);
    ["matches nothing", "Total: 8 us"].iter().for_each(|part| assert_has(&printed, part));
    assert_eq!(scratch.rows(CLAIMS)[0]["verdict"], "not_run");
}

#[test]
fn an_answer_file_must_come_from_that_very_run() {
    let scratch = experiment(&[
        COMMAND,
        ONCE,
        "output = { files = ['out'], tolerance = 1e-3 }\n",
        &script("first", "echo $$; echo 1 2 > out"),
        &script("idle", "true"),
        &script("toucher", "touch out"),
        &script("appender", "echo 1.0001, 2 >> out"),
        &(script("other-name", "echo 1 2 > own{seed}") + "output.files = ['own{seed}']\n"),
    ]);
    scratch.repro(&RUN, 1);
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "answer_check"), ["passed", "", "wrong", "passed", "passed"]);
    assert_has(&trials[1]["reason"], "did not write `out`");
    assert_eq!(text(&scratch, "out"), "1.0001, 2\n");
}

#[test]
fn a_users_file_with_the_answers_name_is_kept_and_is_no_answer() {
    let scratch =
        experiment(&[COMMAND, ONCE, "output.files = ['out']\n", &script("a", "echo 1 > out"), &script("b", "true")]);
    for content in ["1\n", "precious"] {
        write(&scratch, "out", content);
        let modified = || scratch.path("out").metadata().unwrap().modified().unwrap();
        let before = modified();
        scratch.repro(&RUN, 1);
        assert_eq!(column(&scratch.rows(TRIALS), "status"), ["ok", "failed"]);
        assert_eq!((text(&scratch, "out"), modified()), (content.into(), before));
    }
    let interrupting = "device.a.command.2='rm out; kill -INT $PPID; sleep 600'";
    assert_eq!(scratch.command(&[&RUN[..], &["--set", interrupting]].concat()).output().unwrap().status.code(), None);
    assert_eq!(text(&scratch, "out"), "precious");
    assert!(!scratch.path("out.kept-by-repro-1").exists());
}

#[test]
fn raw_arrays_npy_files_and_text_are_compared_as_numbers() {
    let copying = |name| device(name, &["cp", name, "out"]);
    let scratch = experiment(&[
        COMMAND,
        ONCE,
        "output = { files = ['out'], dtype = 'float32', tolerance = 1e-3 }\n",
        &["raw", "npy", "off", "nan", "short", "cut"].map(copying).concat(),
    ]);
    let raw = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let header = b"\x93NUMPY\x01\x00\x38\x00{'descr': '<f8', 'fortran_order': False, 'shape': (2,)}\n";
    write(&scratch, "npy", [&header[..], &1.0001f64.to_le_bytes(), &2f64.to_le_bytes()].concat());
    write(&scratch, "cut", [0; 7]);
    for (name, values) in [("raw", &[1.0, 2.0][..]), ("off", &[1.0, 2.1]), ("nan", &[f32::NAN, 2.0]), ("short", &[1.0])]
    {
        write(&scratch, name, raw(values));
    }
    scratch.repro(&RUN, 1);
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "answer_check"), ["passed", "passed", "wrong", "wrong", "wrong", ""]);
    assert_has(&trials[2]["reason"], "in out, number 2 is 2.09");
    assert_has(&trials[5]["reason"], "7 bytes");

    let as_text = script("text", "echo 1.0, 2") + &device("npy", &["cat", "npy"]);
    write(&scratch, "test.toml", [COMMAND, ONCE, "output.tolerance = 1e-3\n", &as_text].concat());
    scratch.repro(&RUN, 0);
}

#[test]
fn the_keys_that_a_message_suggests_mend_the_comparison() {
    let cpu = script("cpu", "echo Number of threads: 4; echo sum 42; echo Total time: 0.00000$$ seconds");
    let gpu = script("gpu", "echo 'WG size of kernel = 16 (x)'; echo sum 42; echo Total time: 0.0000001 seconds");
    let wrong = script("wrong", "echo GPU sum 41; echo Total time: 0.0000001 seconds");
    let scratch = experiment(&[COMMAND, ONCE, &cpu, &gpu, &wrong]);
    scratch.repro(&RUN, 1);
    let trials = scratch.rows(TRIALS);
    assert!(!trials[2]["reason"].contains("ignore"), "{trials:?}");
    let (_, keys) = trials[1]["reason"].split_once("under [output]: ").unwrap();
    let (ignore, timing) = keys.split_once(". To use its own time, add under [timing]: ").unwrap();
    let tables = format!("[output]\n{ignore}\n[timing]\n{}\n", timing.replace(" and ", "\n"));
    write(&scratch, "test.toml", [COMMAND, ONCE, &tables, &cpu, &gpu, &wrong].concat());
    scratch.repro(&RUN, 1);
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "answer_check"), ["passed", "passed", "wrong"]);
    assert_eq!(number(&trials[1], "seconds"), 1e-7);
}

#[test]
fn banners_alone_are_no_answer() {
    let writing = |name, answer| script(name, &format!("echo Done; echo time 0.00000$$; echo {answer} > result.txt"));
    let scratch = experiment(&[COMMAND, &writing("a", 1), &writing("b", 2), &claim("b", "a")]);
    assert_has(&scratch.repro(&RUN, 1), r#"files = ["result.txt"]"#);
    scratch.repro(&[&RUN[..], &["--set", r"timing.pattern='time (\S+)'"]].concat(), 0);
    assert_eq!(scratch.rows(CLAIMS)[0]["verdict"], "inconclusive");
}

#[test]
#[cfg(target_os = "linux")]
fn threads_are_set_limited_and_swept() {
    let code = "echo repro: omp=$OMP_NUM_THREADS rayon=$RAYON_NUM_THREADS given={threads} \
                allowed=$(env -u OMP_NUM_THREADS nproc)";
    let most = std::thread::available_parallelism().unwrap().get().min(2);
    let counts = Vec::from_iter(1..=most);
    for (sweep, own) in [("device.a.threads", "smt = true"), ("parameters.t", "threads = '{t}'")] {
        let settings = format!("sweep.{sweep} = {:?}\n", [&counts[..], &[100_000]].concat());
        let scores = "output.scores = ['omp', 'rayon', 'given', 'allowed']\n";
        let scratch = experiment(&[COMMAND, ONCE, &settings, scores, &script("a", code), own]);
        assert!(scratch.command(&RUN).env("OMP_NUM_THREADS", "9").output().unwrap().status.success());
        let trials = scratch.rows(TRIALS);
        for (trial, &count) in trials.iter().zip(&counts) {
            assert_eq!(["omp", "rayon", "given", "allowed"].map(|name| number(trial, name)), [count as f64; 4]);
        }
        assert_has(&trials[most]["reason"], "asks for 100000 threads");
    }
}

#[test]
fn only_variables_that_affect_speed_are_recorded() {
    let keys = "env = { OMP_PLACES = 'cores', API_KEY = 'hunter2' }\n";
    let scratch = experiment(&[COMMAND, ONCE, &script("a", "echo 1"), keys]);
    let inherited = [("OMP_PROC_BIND", "close"), ("CUDA_TOKEN", "hunter2")];
    assert!(scratch.command(&RUN).envs(inherited).output().unwrap().status.success());
    assert_has(&scratch.rows(TRIALS)[0]["path"], "OMP_PROC_BIND=close OMP_PLACES=cores ");
    for name in [TRIALS, "results/test/run.json", "results/report.html"] {
        assert!(!text(&scratch, name).contains("hunter2"), "{name}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn usage_is_the_programs_own() {
    let large = device("large", &["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]);
    let scratch = experiment(&[COMMAND, ONCE, &large, &device("small", &["sleep", "0.2"])]);
    scratch.repro(&RUN, 0);
    let trials = scratch.rows(TRIALS);
    assert!((200.0..220.0).contains(&(number(&trials[0], "peak_memory_bytes") / 1048576.0)), "{trials:?}");
    assert!(number(&trials[1], "peak_memory_bytes") < 5e6, "{trials:?}");
    let busy = number(&trials[0], "user_seconds") + number(&trials[0], "system_seconds");
    assert!(busy > 0.0 && (busy / number(&trials[0], "wall_seconds") - number(&trials[0], "cores_used")).abs() < 1e-6);
}

#[test]
fn a_mistaken_key_is_refused_with_its_remedy() {
    for (keys, remedy) in [
        ("command = ['sleep 0.01']", r#"each argument an item of its own: ["sleep", "0.01"]"#),
        ("command = ['true']\nbuild = 'make -j4'", r#"["make", "-j4"]"#),
        ("command = ['true']\nbuild = ['make', 'N={seed}']", "built once"),
        ("command = ['true']\nstdin = '{sede}'", "did you mean `seed`"),
        ("command = ['true']\ntiming.pattern = 'time \\S+'", "in brackets"),
        ("command = ['true']\noutput.ignore = ['(']", "unclosed group"),
        ("command = ['true']\nthreads = 'many'", "whole number"),
        ("command = ['true']\ncontainer.runtime = 'podman'", "`image`"),
        ("command = ['true']\n[sweep]\ndevice.a.command = [['false']]", "only a device's `threads`"),
    ] {
        let scratch = experiment(&[COMMAND, "[[device]]\nname = 'a'\n", keys]);
        assert_has(&scratch.repro(&["check", "test.toml"], 2), remedy);
    }
}

#[test]
fn one_line_gives_a_verdict_and_a_file_that_gives_the_same() {
    let scratch = Scratch::new();
    write(&scratch, "time.toml", "the user's");
    write(&scratch, "cpu.sh", "echo took $((7 * $1)) ns; echo $1 $WHO > out");
    write(&scratch, "gpu.sh", "echo took $1 ns; echo $1.0001 me > out");
    let options = ["--claim", "6..8", "--sweep", "n=1,2", "--pattern", r"took (\d+)", "--unit", "ns", "--files", "out"];
    let sets = ["--set", "output.tolerance=1e-3", "--set", "repeat_seconds=0", "--set", "reruns=0"];
    let line = [&["time", "WHO=me sh cpu.sh {n}", "sh gpu.sh {n}"][..], &options, &sets].concat();
    for call in [&line[..], &line, &["run", "time-2.toml", "--allow-commands"]] {
        scratch.repro(call, 0);
        let claims = scratch.rows("results/time-2/claims.csv");
        assert_eq!([column(&claims, "verdict"), column(&claims, "baseline")], [["reproduced"; 2], ["cpu"; 2]]);
    }
    assert_eq!(text(&scratch, "time.toml"), "the user's");
    for (mistake, remedy) in
        [(["--claim", "8..6"], "reversed"), (["--sweep", "m=1"], "{m}"), (["a | b", "c"], "no shell")]
    {
        assert_has(&scratch.repro(&[&["time", "true", "true"][..], &mistake].concat(), 2), remedy);
    }
    assert!(!scratch.path("time-3.toml").exists());
}

#[test]
#[ignore = "needs make and a C compiler with OpenMP"]
fn the_heat_example_passes_and_a_planted_mistake_does_not() {
    let scratch = Scratch::new();
    scratch.repro(&["init"], 0);
    let small = ["--set", "parameters.size=70", "--set", "repeat_seconds=0", "--set", "device.openmp.threads=1"];
    let run = [
        &["run", "examples/heat/heat.toml", "--allow-commands", "--device", "serial", "--device", "openmp"][..],
        &small,
    ]
    .concat();
    scratch.repro(&run, 0);
    assert_eq!(column(&scratch.rows("results/heat/trials.csv"), "answer_check"), ["passed"; 12]);

    let source = text(&scratch, "examples/heat/heat.c");
    write(
        &scratch,
        "examples/heat/heat.c",
        source.replace("#include <omp.h>", "#include <omp.h>\n#undef RATE\n#define RATE 0.201f"),
    );
    scratch.repro(&run, 1);
    assert_eq!(scratch.rows("results/heat/claims.csv").last().unwrap()["verdict"], "wrong_answer");
}
