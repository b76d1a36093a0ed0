//! Another program as the engine. `docs/peers.md` has the protocol.

use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Array;
use super::instance::Instance;
use super::session::{Executor, Start};
use crate::cpu::flush_bytes;
use crate::error::{Error, Result};
use crate::store::Sample;
use crate::workloads::Placement;
use crate::workloads::peer::{Channel, Files, duration};

pub struct PeerExecutor {
    channel: Channel,
    files: Files,
    path: String,
    /// The one whose inputs the peer has.
    instance: Rc<Instance>,
    outputs: Vec<Array>,
}

#[derive(Deserialize)]
struct Times {
    seconds: Option<f64>,
    compute_seconds: Option<f64>,
}

impl PeerExecutor {
    pub fn open(placement: Placement, workload: &str, parameters: &Value, instance: Rc<Instance>) -> Result<Self> {
        let (files, inputs) = (Files::new()?, Vec::from_iter(instance.inputs.iter().map(Array::layout)));
        write_inputs(&files, &instance)?;
        let names = Vec::from_iter(inputs.iter().copied().chain(&instance.outputs).map(|layout| layout.name));
        let request = json!({
            "workload": workload,
            "parameters": parameters,
            "inputs": inputs,
            "outputs": instance.outputs,
            "files": files.paths(&names),
            "flush_bytes": flush_bytes(),
        });
        let (channel, path) = Channel::set_up(placement, request)?;
        Ok(Self { channel, files, path, outputs: Vec::new(), instance })
    }
}

fn write_inputs(files: &Files, instance: &Instance) -> Result<()> {
    instance.inputs.iter().try_for_each(|input| files.write_bytes(input.layout().name, input.bytes()))
}

impl Executor for PeerExecutor {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn is_peer(&self) -> bool {
        true
    }

    fn load(&mut self, instance: Rc<Instance>) -> Result<()> {
        if !Rc::ptr_eq(&instance, &self.instance) {
            write_inputs(&self.files, &instance)?;
            self.channel.ask::<IgnoredAny>(&json!({ "op": "load" }))?;
        }
        (self.outputs, self.instance) = (instance.new_outputs(), instance);
        Ok(())
    }

    fn run(&mut self, start: Start) -> Result<Sample> {
        let Times { seconds, compute_seconds } = self.channel.ask(&json!({ "op": "run", "poison": start.poison }))?;
        let total = duration("seconds", seconds)?;
        let compute = duration("compute_seconds", compute_seconds)?.min(total);
        Ok(Sample { seconds: total.as_secs_f64(), compute_seconds: compute.as_secs_f64() })
    }

    fn outputs(&mut self) -> Result<&[Array]> {
        self.channel.ask::<IgnoredAny>(&json!({ "op": "save" }))?;
        for output in &mut self.outputs {
            let layout = output.layout().clone();
            let found = self.files.size(layout.name)?;
            if layout.varies {
                output.set_rows(found / layout.with_rows(1).bytes())?;
            }
            if found != output.bytes().len() {
                let (name, needed) = (layout.name, output.bytes().len());
                return Err(Error::Wrong(format!("the peer wrote {found} bytes of `{name}`, not {needed}")));
            }
            self.files.take_bytes(layout.name, output.bytes_mut())?;
        }
        Ok(&self.outputs)
    }
}
