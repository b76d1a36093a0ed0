//! CUDA as people have it, played by mock libraries: each setup works, or gives one message with the remedy.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::{CPU, Scratch, TINY, assert_has, column, experiment};

const CUDA: &str = "[[device]]\nname = 'cuda'\nkind = 'cuda'\n";
/// cudarc asks the loader for these names first, so they hide a machine's own libraries.
const DRIVER: &str = "system/libcuda.so";
const NVRTC: &str = "system/libnvrtc.so";
const NVRTC_12_FROM_PIP: &str = "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12";

/// A machine whose loader looks in `system`, and whose wheels are in `site`.
struct Setup {
    scratch: Scratch,
    variables: Vec<(&'static str, &'static str)>,
}

impl Setup {
    /// Each library is a path and a version.
    fn new(libraries: &[(&str, &str)]) -> Self {
        let setup = Self { scratch: experiment(&[TINY, CPU, CUDA]), variables: Vec::new() };
        libraries.iter().for_each(|(file, version)| setup.install(file, version));
        setup
    }

    fn install(&self, file: &str, version: &str) {
        let file = self.scratch.path(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["-", "--crate-type=cdylib", "--edition=2024", "-Cstrip=debuginfo"])
            .arg(format!("-Clink-arg=-Wl,-soname,{}", file.file_name().unwrap().display()))
            .arg("-o")
            .arg(file)
            .env("VERSION", version)
            .stdin(Stdio::piped())
            .spawn()
            .expect("rustc builds the mock");
        rustc.stdin.take().unwrap().write_all(include_bytes!("mock_cuda.rs")).unwrap();
        assert!(rustc.wait().unwrap().success());
    }

    fn set(&mut self, name: &'static str, value: &'static str) -> &Self {
        self.variables = vec![(name, value)];
        self
    }

    #[track_caller]
    fn repro(&self, arguments: &[&str], status: i32) -> String {
        let folders = [("LD_LIBRARY_PATH", "system"), ("PYTHONPATH", "site"), ("HOME", "home")];
        let mut command = self.scratch.command(arguments);
        command.env_clear().envs(folders.map(|(name, folder)| (name, self.scratch.path(folder))));
        let output = command.envs(self.variables.clone()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(status) && !printed.contains("panicked"), "{}: {printed}", output.status);
        printed
    }

    /// `run` skips the GPU and goes on with the CPU, and all three commands give the reason.
    #[track_caller]
    fn assert_refused(&self, reason: &str) {
        assert_eq!(self.repro(&["devices"], 0).matches(reason).count(), 1, "{}", self.repro(&["devices"], 0));
        assert_has(&self.repro(&["verify", "--device=cuda", "--workload=bfgs", "--strict"], 1), reason);
        self.assert_skipped(&[], reason);
    }

    #[track_caller]
    fn assert_skipped(&self, options: &[&str], reason: &str) {
        let printed = self.repro(&[&["run", "test.toml"], options].concat(), 0);
        assert_eq!(printed.matches(reason).count(), 1, "{printed}");
        assert_eq!(column(&self.scratch.rows("results/test/trials.csv"), "status"), ["ok", "ok", "skipped", "skipped"]);
    }

    /// The mock runs no kernel, so the furthest that an engine can get is to fail its check.
    #[track_caller]
    fn assert_reaches_the_check(&self) {
        self.repro(&["run", "test.toml", "--device=cuda"], 1);
        assert_has(&self.scratch.rows("results/test/trials.csv").pop().unwrap()["reason"], "float64");
    }
}

#[test]
fn a_driver_that_is_missing_or_old_is_named() {
    let setup = Setup::new(&[(DRIVER, "11.8")]);
    setup.assert_refused("supports only CUDA 11.8; update it to 525 or later");
    // The loader gives up at an empty file, so these hide a real driver too.
    for name in [DRIVER, "system/libcuda.so.1"] {
        fs::write(setup.scratch.path(name), "").unwrap();
    }
    setup.assert_refused("no NVIDIA driver was found (libcuda); run on a machine with");
}

#[test]
fn a_card_that_is_hidden_absent_or_old_is_named() {
    let mut setup = Setup::new(&[(DRIVER, "13.0"), (NVRTC, "13.0")]);
    setup.assert_skipped(&["--set=device.cuda.gpu=3"], "there is no GPU 3: this process sees 1");
    assert_has(&setup.repro(&["verify", "--device=cuda", "--workload=bfgs", "--gpu=3"], 0), "there is no GPU 3");
    setup.set("CUDA_VISIBLE_DEVICES", "").assert_refused(r#"no GPU with CUDA_VISIBLE_DEVICES=""; unset it"#);
    setup.set("MOCK_ARCHITECTURE", "61").assert_refused("has compute capability 6.1; use a card of 7.5");
    for (status, remedy) in [("34", "take the `stubs` folder out"), ("803", "restart"), ("999", "nvidia-smi")] {
        assert_has(&setup.set("MOCK_INIT_STATUS", status).repro(&["devices"], 0), remedy);
    }
}

#[test]
fn the_oldest_driver_has_every_call_that_the_engines_make() {
    let setup = Setup::new(&[(DRIVER, "12.0"), (NVRTC, "12.1")]);
    setup.assert_reaches_the_check();
    for probe in ["primes, online", "width 1, batch 5", "strides, online", "one weight", "one melody"] {
        let printed = setup.repro(&["verify", "--device=cuda", "--device=cuda-textbook", "--probe", probe], 1);
        assert_has(&printed, "failed, 0 skipped");
    }
}

#[test]
#[ignore = "needs a machine with no CUDA toolkit"]
fn an_unfit_nvrtc_is_named_and_the_remedy_works() {
    let mut setup = Setup::new(&[(DRIVER, "12.8")]);
    setup.assert_refused("NVRTC was not found; run `pip install --upgrade 'nvidia-cuda-nvrtc-cu12'`");
    setup.set("MOCK_ARCHITECTURE", "120");
    for (version, fault) in [
        ("12.0", "NVRTC 12.0 is too old; run `pip install"),
        ("13.0", "NVRTC 13.0 is too new for the driver, which supports CUDA 12.8; run `pip install"),
        ("12.4", "NVRTC 12.4 is too old for a card of compute capability 12.0; run `pip install"),
    ] {
        setup.install(NVRTC, version);
        setup.assert_refused(fault);
    }
    setup.install(NVRTC_12_FROM_PIP, "12.9");
    assert_has(&setup.repro(&["devices"], 0), "NVRTC: 12.9");
    setup.assert_reaches_the_check();
}

#[test]
#[ignore = "needs a machine with no CUDA toolkit"]
fn cublaslt_is_asked_for_only_where_it_is_used_and_must_suit_the_driver() {
    let mut setup =
        Setup::new(&[(DRIVER, "12.4"), (NVRTC, "12.4"), ("site/nvidia/cu13/lib/libcublasLt.so.13", "13.1")]);
    setup.assert_reaches_the_check();
    let wide = ["run", "test.toml", "--device=cuda", "--set=network.layers.0.units=2048", "--set=training.batch=200"];
    let remedy = "cuBLASLt for CUDA 12 was not found; run `pip install --upgrade 'nvidia-cublas-cu12'`";
    assert_has(&setup.set("MOCK_ARCHITECTURE", "75").repro(&wide, 0), remedy);
    setup.install("site/nvidia/cublas/lib/libcublasLt.so.12", "12.9");
    assert_has(&setup.repro(&["devices"], 0), "cuBLASLt: 12.9.0");
    setup.install("system/libcublasLt.so", "13.1");
    assert_has(&setup.repro(&wide, 0), "cuBLASLt 13.1.0 is too new for the driver, which supports CUDA 12.4; update");
}

#[test]
#[ignore = "needs NVRTC 13 from pip, and a machine with no CUDA toolkit"]
fn the_real_wheel_compiles_once_it_has_its_builtins() {
    let ask = "import nvidia.cu13; print(*nvidia.cu13.__path__, sep='\\n')";
    let wheel = String::from_utf8(Command::new("python3").args(["-c", ask]).output().unwrap().stdout).unwrap();
    let wheel = PathBuf::from(wheel.lines().next().expect("python3 finds the wheel")).join("lib");
    let setup = Setup::new(&[(DRIVER, "13.0")]);
    let folder = setup.scratch.path("site/nvidia/cu13/lib");
    fs::create_dir_all(&folder).unwrap();
    let link = |name| std::os::unix::fs::symlink(wheel.join(name), folder.join(name)).unwrap();
    link("libnvrtc.so.13");
    setup.assert_refused("NVRTC 13.0 lacks its file libnvrtc-builtins.so.13.0; run `pip install");
    link("libnvrtc-builtins.so.13.0");
    setup.assert_reaches_the_check();
    // These launches are checked against the real cubins.
    for probe in ["strides, online", "one weight", "one melody"] {
        let printed = setup.repro(&["verify", "--device=cuda", "--device=cuda-textbook", "--probe", probe], 1);
        assert!(printed.contains("failed, 0 skipped") && !printed.contains("signature"), "{printed}");
    }
}

#[test]
fn streams_and_replicas_reach_the_check_and_a_missing_card_is_named() {
    let setup = Setup::new(&[(DRIVER, "12.0"), (NVRTC, "12.1")]);
    setup.assert_skipped(&["--set=device.cuda.gpus=[0, 1]"], "there is no GPU 1: this process sees 1");
    for (key, path) in [
        ("streams=3", "3 slices, a stream to a layer"),
        ("gpus=[0, 0, 0]", "3 replicas sharing a card, device copies"),
        ("gpus=auto", "tiled"),
    ] {
        setup.repro(&["run", "test.toml", "--device=cuda", &format!("--set=device.cuda.{key}")], 1);
        let row = setup.scratch.rows("results/test/trials.csv").pop().unwrap();
        assert_has(&row["reason"], "float64");
        assert_has(&row["path"], path);
    }
}
