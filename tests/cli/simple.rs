//! Workloads on the simple seam: saved outputs, refusals, and peers.

use std::fs;

use safetensors::{Dtype, SafeTensors};

use super::support::Scratch;
use super::{CPU, assert_has, column, experiment};

const MATCHING: &str = "
workload = 'string_match'
seeds = [1]
repeat_seconds = 0
data.path = 'text'
parameters.pattern = 'aba'
";

fn matching(device: &str) -> Scratch {
    let scratch = experiment(&[MATCHING, device]);
    fs::write(scratch.path("text"), "abababcaba").unwrap();
    scratch
}

#[test]
fn outputs_are_saved_on_request_even_if_the_trials_are_stored() {
    let (scratch, saved) = (matching(CPU), "results/test/outputs/default.cpu.1.safetensors");
    scratch.repro(&["run", "test.toml"], 0);
    assert!(!scratch.path(saved).exists());
    assert_eq!(column(&scratch.rows("results/test/trials.csv"), "matches"), ["3"]);

    assert_has(&scratch.repro(&["run", "test.toml", "--save-outputs"], 0), "their outputs were not saved");
    // The program must know its own file, or it would refuse to replace it.
    scratch.repro(&["run", "test.toml", "--save-outputs", "--fresh"], 0);
    let content = scratch.read(saved);
    let offsets = SafeTensors::deserialize(&content).unwrap().tensor("offsets").unwrap();
    assert_eq!((offsets.dtype(), offsets.shape()), (Dtype::I64, &[3][..]));
    assert_eq!(offsets.data(), [0i64, 2, 7].map(i64::to_le_bytes).concat());
}

#[test]
fn a_picture_is_shown_once_however_many_sizes_it_has() {
    let scratch =
        experiment(&["workload = 'roberts'\nseeds = [1]\nrepeat_seconds = 0\nsweep.data.size = [40, 90]\n", CPU]);
    scratch.repro(&["run", "test.toml"], 0);
    assert_eq!(String::from_utf8(scratch.read("results/report.html")).unwrap().matches("image/png").count(), 1);
}

#[test]
fn a_size_that_cannot_fit_is_refused_before_it_is_allocated() {
    let scratch = experiment(&["workload = 'greyscale'\nseeds = [1]\ndata.size = 1_000_000\n", CPU]);
    assert_has(&scratch.repro(&["run", "test.toml"], 1), "make the case smaller");
}

#[test]
fn a_mistyped_key_is_shown_at_its_line() {
    let scratch = experiment(&["workload = 'erasure_coding'\n[parameters]\nparity_block = 2\n", CPU]);
    let printed = scratch.repro(&["check", "test.toml"], 2);
    assert_has(&printed, "did you mean `parity_blocks`?");
    assert_has(&printed, "test.toml:3");
}

#[test]
#[ignore = "needs python3 with NumPy"]
fn a_peer_is_judged_on_its_timed_run() {
    const PEER: &str = "
import sys
sys.path.append('scripts/peers')
from arrays import OnCpu, serve
def engine(*answers):
    answers = iter(answers)
    return lambda task: OnCpu(task, 'fixed', lambda: {'offsets': next(answers)})
serve('string_match', right=engine([0, 2, 7], [0, 2, 7]), late=engine([0, 2, 7], [0, 2, 8]), short=engine([0, 7]))
";
    let device = |name| {
        format!(
            "[[device]]\nname = '{name}'\nkind = 'external'\ncommand = ['python3', 'peer.py', '--device', '{name}']\n"
        )
    };
    let scratch = matching(&["right", "late", "short"].map(device).concat());
    fs::write(scratch.path("peer.py"), PEER).unwrap();
    scratch.repro(&["init"], 0);
    scratch.repro(&["run", "test.toml", "--allow-commands"], 1);
    let rows = scratch.rows("results/test/trials.csv");
    let reason = |device: &str| &rows.iter().find(|row| row["device"] == device).unwrap()["reason"];
    assert_eq!(reason("right"), "");
    assert_has(reason("late"), "`offsets` differs from the reference, first at [2]");
    assert_has(reason("short"), "`offsets` has the shape [2], not [3]");
}
