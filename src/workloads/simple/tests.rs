use std::collections::HashSet;
use std::path::Path;

use super::testing::{on_every_engine, refusal_of};
use super::*;
use crate::cuda::cubin;
use crate::error::Error;
use crate::settings::Node;
use crate::store::Device;
use crate::workloads::{Outcome, Placement, SIMPLE};

/// Copies its input, whose first byte is the seed, unless it is told to go wrong.
struct Copying {
    source: bytes::Source,
    fault: Fault,
}

#[derive(Serialize, Deserialize)]
struct Parameters {
    fault: Fault,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fault {
    None,
    /// It writes nothing after its first run.
    Lazy,
    Short,
}

impl Benchmark for Copying {
    type Data = bytes::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[];
    const BENCHES: &[(&str, &str)] = &[];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("first", "The first byte")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { source: bytes::Source::new(data, b"abc")?, fault: parameters.fault })
    }
}

impl Problem for Copying {
    fn outline(&self) -> Outline {
        let [input, output] = ["original", "copy"].map(|name| Layout::of::<u8>(name, &[self.source.size]));
        let (inputs, outputs) = (vec![input], vec![output.varying()]);
        Outline { inputs, outputs, items: self.source.size, is_seeded: true, ..Outline::default() }
    }

    fn generate(&self, seed: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.source.fill(inputs[0].bytes_mut())?;
        inputs[0].bytes_mut()[0] = seed as u8;
        expected[0] = Array::zeroed(&self.outline().outputs[0]);
        expected[0].bytes_mut().copy_from_slice(inputs[0].bytes());
        Ok(())
    }

    fn cpu(&self, _: Engine, _: Level) -> CpuEngine<'_> {
        let mut runs = 0;
        CpuEngine::new("copy", move |_, inputs, outputs| {
            runs += 1;
            if runs == 1 || self.fault != Fault::Lazy {
                outputs[0].bytes_mut().copy_from_slice(inputs[0].bytes());
            }
            outputs[0].set_rows(self.source.size - usize::from(self.fault == Fault::Short))
        })
    }

    fn kernels(&self, _: Engine, _: Card) -> Kernels {
        unreachable!("these tests use the CPU")
    }

    fn cuda(&self, _: Engine, _: &[Module], _: &DeviceArrays) -> Result<CudaEngine> {
        unreachable!("these tests use the CPU")
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![outputs[0].bytes()[0].into()]
    }

    fn prefix(&self, bytes: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { source: self.source.prefix(bytes), ..*self }))
    }
}

/// Checks a device with seed 1, and then times seed 7.
fn trial(fault: &str, prefix_items: Option<usize>) -> Result<Outcome> {
    let settings = Node::parse_file(Path::new("test"), &format!("data.size = 100\nparameters.fault = '{fault}'"))?;
    let devices = [Device { threads: Some(1), prefix_items, ..Device::default() }];
    let job = Adapter::of::<Copying>("copying").workload().prepare(&settings, &devices)?;
    let mut session = job.open(Placement { device: &devices[0], prefix_items, folder: Path::new("") })?;
    session.check(1)?;
    session.prepare_seed(7)?;
    session.time(7)?;
    session.conclude()
}

#[test]
fn each_seed_gets_its_own_input_and_a_prefix_has_no_score() {
    assert_eq!(trial("none", None).unwrap().scores["first"], 7.0);
    let prefix = trial("none", Some(25)).unwrap();
    assert_eq!((prefix.work_fraction, prefix.steps, prefix.scores.len()), (0.25, 25, 0));
    assert_eq!(trial("none", Some(100)).unwrap().work_fraction, 1.0);
}

#[test]
fn an_engine_that_is_right_only_off_the_clock_is_caught() {
    let wrong = Error::Wrong("`copy` differs from the reference, first at [0]".into());
    assert_eq!(trial("lazy", None).unwrap_err(), wrong);
}

#[test]
fn an_output_of_the_wrong_length_is_caught() {
    assert_eq!(trial("short", None).unwrap_err(), Error::Wrong("`copy` has the shape [99], not [100]".into()));
}

#[test]
fn bad_data_is_refused_with_its_cause() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    for (data, message) in [
        ("path = 'no such file'".into(), "cannot be read"),
        ("path = '.'".into(), "is not an ordinary file"),
        (format!("path = '{}'", empty.path().display()), "is empty"),
        ("size = 0".into(), "a whole number from 1 to"),
        ("alphabet = ''".into(), "1 to 256 bytes"),
        ("sise = 1".into(), "did you mean `size`?"),
    ] {
        let refusal = refusal_of::<Copying>(&format!("data = {{ {data} }}\nparameters.fault = 'none'"));
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_bad_picture_size_is_refused_with_its_cause() {
    for (size, message) in
        [("0", "from 1 to"), ("[8, 0]", "from 1 to"), ("[8]", "two numbers"), ("'8x8'", "[width, height]")]
    {
        let read = Node::parse_file(Path::new("test"), &format!("size = {size}")).unwrap().read::<picture::Data>();
        assert!(read.is_err_and(|error| error.to_string().contains(message)), "{size}");
    }
}

#[test]
fn every_probe_passes_at_every_simd_level() {
    for adapter in SIMPLE {
        for (name, toml) in adapter.probes {
            let work = adapter.work(toml).unwrap();
            assert_eq!(on_every_engine(&work, &format!("{} {name}", adapter.name)).len(), work.outline.outputs.len());
        }
    }
}

#[test]
fn every_workload_has_its_experiment_peer_and_page() {
    for Adapter { name, .. } in SIMPLE {
        for file in [
            format!("experiments/{name}.toml"),
            format!("scripts/peers/{name}.py"),
            format!("docs/workloads/{name}.md"),
        ] {
            assert!(Path::new(env!("CARGO_MANIFEST_DIR")).join(&file).exists(), "{file} is missing");
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_probe_for_the_oldest_card_and_every_benchmark_for_the_newest() {
    let (oldest, newest) = (Card::T4, Card::H100);
    let mut programs = HashSet::new();
    for adapter in SIMPLE {
        for (cases, card) in [(adapter.probes, oldest), (adapter.benches, newest)] {
            for problem in cases.iter().map(|(_, toml)| adapter.work(toml).unwrap().problem) {
                let of_engines = [Engine::Textbook, Engine::Tuned].map(|engine| problem.kernels(engine, card).programs);
                programs.extend(of_engines.into_iter().flatten().map(|program| (program, card.architecture)));
            }
        }
    }
    crate::cpu::parallel::for_chunks(&mut Vec::from_iter(programs), 1, |_, chunk| {
        let (program, architecture) = &chunk[0];
        assert!(cubin(program, *architecture).unwrap().starts_with(b"\x7fELF"));
    });
}
