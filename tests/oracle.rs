//! Every engine must end where PyTorch's float64 did, on each case in `tests/oracle`.

mod support;

use safetensors::SafeTensors;
use support::{Scratch, fixture};

const CASES: [&str; 7] =
    ["mlp-online", "mlp-mse-momentum", "cnn-strided", "lenet5", "mlp-adam", "cnn-adamw", "table-regression"];
const BOUND: f64 = 1e-3;

/// `keys` are laid over the device's own.
fn ends_at_the_oracle(device: &str, keys: &[&str]) {
    for case in CASES {
        let (scratch, file) = (Scratch::new(), fixture(&format!("oracle/{case}/oracle.toml")));
        let settings = Vec::from_iter(keys.iter().map(|key| format!("--set=device.{device}.{key}")));
        // With --strict a skipped device fails the test.
        let mut arguments = vec!["run", &file, "--device", device, "--save-weights", "--strict"];
        arguments.extend(settings.iter().map(String::as_str));
        scratch.repro(&arguments, 0);
        assert_eq!(scratch.rows("results/oracle/trials.csv")[0]["status"], "ok");

        let files = [
            format!("results/oracle/weights/default.{device}.1.safetensors"),
            fixture(&format!("oracle/{case}/start.safetensors")),
            fixture(&format!("oracle/{case}/end.safetensors")),
        ]
        .map(|name| scratch.read(&name));
        let [ours, start, end] = files.each_ref().map(|file| SafeTensors::deserialize(file).unwrap());
        assert_eq!(ours.len(), end.len());
        for name in end.names() {
            let error = distance(&ours, &end, name) / distance(&start, &end, name);
            assert!(error <= BOUND, "{case} on {device} {keys:?}: {name} is off by {error:e} of its change");
        }
    }
}

fn distance(a: &SafeTensors, b: &SafeTensors, name: &str) -> f64 {
    let [a, b] = [a, b].map(|file| file.tensor(name).unwrap());
    assert_eq!((a.shape(), a.dtype()), (b.shape(), b.dtype()), "{name}");
    let [a, b] = [&a, &b].map(|tensor| tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
    a.zip(b).map(|(a, b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

#[test]
fn textbook_cpu() {
    ends_at_the_oracle("cpu-textbook", &[]);
}

#[test]
fn tuned_cpu() {
    ends_at_the_oracle("cpu", &[]);
}

#[test]
#[ignore = "needs a GPU"]
fn textbook_cuda() {
    ends_at_the_oracle("cuda-textbook", &[]);
}

#[test]
#[ignore = "needs a GPU"]
fn tuned_cuda() {
    ends_at_the_oracle("cuda", &[]);
}

#[test]
#[ignore = "needs a GPU"]
fn streams() {
    ends_at_the_oracle("cuda", &["streams=4"]);
    ends_at_the_oracle("cuda", &["streams=3", "stream_per=slice"]);
}

#[test]
#[ignore = "needs a GPU"]
fn replicas_on_one_card() {
    ends_at_the_oracle("cuda", &["gpus=[0, 0, 0]"]);
}

#[test]
#[ignore = "needs a GPU and NCCL"]
fn every_card() {
    ends_at_the_oracle("cuda", &["gpus=all"]);
}
