//! Inference, layer by layer. A short batch runs as a full one whose last rows are ignored.

use super::elementwise::Elementwise;
use super::general::{self, General};
use super::passes::{ForwardPass, Planner};
use super::textbook::Textbook;
use super::{Products, Setting};
use crate::cuda::{Gpu, Graph, Launch, compile_ahead};
use crate::error::Result;
use crate::nn::Inference;
use crate::nn::cuda::layout::shape_argument;
use crate::nn::cuda::predictor::{InferenceBuffers, InferencePath};
use crate::target::Precision;

pub struct LayeredInference {
    graph: Option<Graph>,
    scale: Launch,
    forward: ForwardPass,
    path: String,
    gpu: Gpu,
}

impl LayeredInference {
    pub fn textbook(gpu: &Gpu, inference: &Inference, buffers: &InferenceBuffers) -> Result<Self> {
        Self::new(gpu, inference, buffers, |kernels| Textbook::new(gpu, kernels))
    }

    pub fn general(gpu: &Gpu, inference: &Inference, precision: Precision, buffers: &InferenceBuffers) -> Result<Self> {
        let setting = Setting::alone(precision, gpu.card());
        compile_ahead(general::programs(&inference.network, inference.batch, false, setting), gpu.card());
        let plain = Self::new(gpu, inference, buffers, |kernels| Ok(General::new(gpu, kernels, setting)))?;
        Ok(Self { graph: Some(Graph::record(gpu, || plain.enqueue(inference.batch))?), ..plain })
    }

    fn new<P: Products>(
        gpu: &Gpu,
        &Inference { ref network, ref images, batch: rows }: &Inference,
        buffers: &InferenceBuffers,
        products: impl FnOnce(&Elementwise) -> Result<P>,
    ) -> Result<Self> {
        let kernels = Elementwise::load::<P>(gpu)?;
        let mut products = products(&kernels)?;
        let planner = Planner {
            network,
            rows,
            training: false,
            parameters: &buffers.parameters,
            outputs: buffers.outputs.address(),
        };
        let forward = planner.forward(gpu, &kernels, &mut products)?;
        let scale = kernels.kernel("scale_pixels")?.over(rows * network.input().size()).arg(&buffers.pixels);
        let scale = scale.arg(shape_argument(network.input())).arg(forward.scaling(images)).arg(&forward.inputs[0]);
        Ok(Self { graph: None, scale, forward, path: products.path(), gpu: gpu.clone() })
    }
}

impl InferencePath for LayeredInference {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn enqueue(&self, _images: usize) -> Result<()> {
        match &self.graph {
            Some(graph) => graph.enqueue(),
            None => {
                self.scale.enqueue()?;
                self.forward.passes.iter().try_for_each(|pass| pass.enqueue(&self.gpu))
            }
        }
    }
}
