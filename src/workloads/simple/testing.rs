//! What each workload's tests are written with.

use sha2::{Digest, Sha256};

use super::cpu::CpuExecutor;
use super::job::Work;
use super::session::{SimpleSession, Start};
use super::{Adapter, Benchmark};
use crate::cpu::lanes;
use crate::cuda::Gpu;
use crate::target::{Engine, Precision, Target};

/// Runs the settings on every engine, checks each against the reference, and returns the bytes of the outputs.
/// The tuned CPU engine runs at each SIMD level, and the CUDA engines if there is a card.
#[track_caller]
pub fn outputs_of<B: Benchmark>(toml: &str) -> Vec<Vec<u8>> {
    on_every_engine(&Adapter::of::<B>("test").work(toml).unwrap_or_else(|error| panic!("{error}")), toml)
}

#[track_caller]
pub(super) fn on_every_engine(work: &Work, label: &str) -> Vec<Vec<u8>> {
    let levels = lanes::present();
    let textbook = [1, 3].map(|threads| (Engine::Textbook, levels[0], threads));
    let tuned = levels.iter().flat_map(|&level| [1, 3].map(|threads| (Engine::Tuned, level, threads)));
    let on_cpu = textbook.into_iter().chain(tuned).map(|(engine, level, threads)| {
        SimpleSession::new(work, Box::new(CpuExecutor::new(work.problem.cpu(engine, level), threads).unwrap()))
    });
    let card = Gpu::open(0).ok();
    let on_card = [Engine::Textbook, Engine::Tuned].into_iter().filter(|_| card.is_some());
    let on_card =
        on_card.flat_map(|engine| work.arrangements(Target::Cuda { engine, precision: Precision::Fp32, gpu: 0 }));
    let on_card = on_card.map(|(target, variant)| work.open(target, variant));

    let mut last = Vec::new();
    for mut session in on_cpu.chain(on_card.map(Result::unwrap)) {
        if let Err(error) = session.verify(1, Start::UNTIMED) {
            panic!("{label}: {}: {error}", crate::workloads::Session::path(&session));
        }
        last = session.check_outputs().unwrap().1.iter().map(|output| output.bytes().to_vec()).collect();
    }
    last
}

/// The scores of the tuned CPU engine.
pub fn scores_of<B: Benchmark>(toml: &str) -> Vec<f64> {
    scores_with_seed::<B>(toml, 1)
}

pub fn scores_with_seed<B: Benchmark>(toml: &str, seed: u64) -> Vec<f64> {
    let work = Adapter::of::<B>("test").work(toml).unwrap();
    let mut session = work.open(Target::Cpu { engine: Engine::Tuned, threads: 2 }, None).unwrap();
    session.verify(seed, Start::UNTIMED).unwrap();
    work.problem.scores(session.check_outputs().unwrap().1)
}

/// An output's bytes as numbers.
pub fn values<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// A file that lasts as long as the folder, and `data.path` for it.
pub fn file_of(name: &str, content: impl AsRef<[u8]>) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    (folder, format!("data.path = '{}'\n", path.display()))
}

/// The message with which the settings are refused.
#[track_caller]
pub fn refusal_of<B: Benchmark>(toml: &str) -> String {
    Adapter::of::<B>("test").work(toml).err().expect("the settings are refused").to_string()
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `data.path` for a file among the data that cannot ship with the project.
pub fn shared_path(file: &str) -> String {
    format!("data.path = '{}'\n", crate::testing::shared_data().join(file).display())
}

/// The outside oracle's answers for a folder of that data.
pub fn shared_answers(folder: &str) -> serde_json::Value {
    let path = crate::testing::shared_data().join(folder).join("expected.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
