//! A list of layers resolved into stages, with every shape and parameter offset known.

use std::ops::Range;

use super::Normalisation;
use super::layer::{Activation, Layer, Pointwise, Pooling, Window};
use crate::data::Shape;

/// Kernels index parameters and one sample's activations with 32-bit integers.
const MAX_VALUES: usize = 1 << 28;

/// Parameters are one flat array: each stage's weights, then its biases, in PyTorch's layout.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    stages: Vec<Stage>,
    normalisation: Normalisation,
}

/// An operation and the activation that follows it: the unit that engines fuse.
#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    pub op: Op,
    pub activation: Activation,
    pub input: Shape,
    pub output: Shape,
    /// `[out, in]` or `[out, in, k, k]`; empty, like `biases`, where the operation has none.
    pub weights: Range<usize>,
    pub biases: Range<usize>,
    /// The operation's place in the list of layers.
    pub layer: usize,
    /// Its place in an `nn.Sequential`, where an implied flatten counts too.
    pub number: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Op {
    Dense,
    Conv(Window),
    Pool(Pooling, Window),
    Pointwise(Pointwise),
    /// Carries an activation that has no operation of its own to follow.
    Copy,
}

/// A named part of the parameter array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tensor {
    pub name: String,
    pub dimensions: Vec<usize>,
    pub range: Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ShapeError {
    /// The layer at fault, if a single one is.
    pub layer: Option<usize>,
    pub message: String,
}

impl Network {
    pub fn new(input: Shape, layers: &[Layer]) -> Result<Self, ShapeError> {
        let mut stages: Vec<Stage> = Vec::new();
        let (mut shape, mut flat, mut implied_flattens) = (input, false, 0);
        for (index, &layer) in layers.iter().enumerate() {
            let refuse =
                |fault: String| ShapeError { layer: Some(index), message: format!("layer {index} ({layer}) {fault}") };
            let mut activation = Activation::Identity;
            match (layer, stages.last_mut()) {
                (Layer::Flatten, _) => {
                    flat = true;
                    continue;
                }
                (Layer::Activation(applied), Some(last)) if last.activation == Activation::Identity => {
                    last.activation = applied;
                    continue;
                }
                (Layer::Activation(applied), _) => activation = applied,
                (Layer::Dense { .. }, _) => {
                    implied_flattens += usize::from(!flat);
                    flat = true;
                }
                (Layer::Conv { kernel, .. } | Layer::Pool { kernel, .. }, _) if flat => {
                    return Err(refuse(format!(
                        "needs an image of at least {kernel}×{kernel}, but gets a flat row of {} values; \
                         move it before the first flatten or dense layer",
                        shape.size()
                    )));
                }
                _ => {}
            }
            let (op, output) = resolve(layer, shape).map_err(refuse)?;
            let start = stages.last().map_or(0, |last| last.biases.end);
            let (weights, biases) = parameter_ranges(op, shape, output, start).ok_or_else(|| {
                refuse(format!(
                    "turns {shape} into {output}, which passes the limit of {MAX_VALUES} parameters \
                     or outputs; make it smaller"
                ))
            })?;
            let number = index + implied_flattens;
            stages.push(Stage { op, activation, input: shape, output, weights, biases, layer: index, number });
            shape = output;
        }
        if !stages.iter().any(Stage::has_parameters) {
            let message = "the network has nothing to train; add a dense or conv layer".into();
            return Err(ShapeError { layer: None, message });
        }
        Ok(Self { stages, normalisation: Normalisation::none(input.channels) })
    }

    pub fn normalised(self, normalisation: Normalisation) -> Self {
        let channels = self.input().channels;
        assert!(normalisation.mean.len() == channels && normalisation.deviation.len() == channels);
        Self { normalisation, ..self }
    }

    /// The same operations, with `units(index)` units or filters in each stage that has parameters.
    pub fn resized(&self, units: impl Fn(usize) -> usize) -> Option<Self> {
        let (mut stages, mut input, mut start) = (Vec::new(), self.input(), 0);
        for (index, stage) in self.stages.iter().enumerate() {
            let channels = if stage.has_parameters() { units(index) } else { input.channels };
            let output = Shape { channels, ..stage.output };
            let (weights, biases) = parameter_ranges(stage.op, input, output, start)?;
            start = biases.end;
            stages.push(Stage { input, output, weights, biases, ..stage.clone() });
            input = output;
        }
        Some(self.restaged(stages))
    }

    /// The network of inference, where dropout does nothing.
    pub fn without_dropout(&self) -> Self {
        self.with_stages(|stage| match stage.op {
            Op::Pointwise(Pointwise::Dropout { .. }) => {
                (stage.activation != Activation::Identity).then(|| Stage { op: Op::Copy, ..stage.clone() })
            }
            _ => Some(stage.clone()),
        })
    }

    /// `change` may leave out only stages that keep the shape and have no parameters.
    pub(super) fn with_stages(&self, change: impl Fn(&Stage) -> Option<Stage>) -> Self {
        self.restaged(self.stages.iter().filter_map(change).collect())
    }

    /// The same inputs, taken through other stages.
    pub(super) fn restaged(&self, stages: Vec<Stage>) -> Self {
        Self { stages, normalisation: self.normalisation.clone() }
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    pub fn normalisation(&self) -> &Normalisation {
        &self.normalisation
    }

    pub fn input(&self) -> Shape {
        self.stages[0].input
    }

    pub fn outputs(&self) -> usize {
        self.last_stage().output.size()
    }

    pub fn parameter_count(&self) -> usize {
        self.last_stage().biases.end
    }

    /// The first stage with parameters: no gradient needs to flow further back than its output.
    pub fn first_trained(&self) -> usize {
        self.stages.iter().position(Stage::has_parameters).unwrap_or(0)
    }

    /// The parameters under the names that `nn.Sequential` gives them.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        for stage in self.stages.iter().filter(|stage| stage.has_parameters()) {
            let outputs = stage.output.channels;
            let dimensions = match stage.op {
                Op::Conv(window) => vec![outputs, stage.input.channels, window.kernel, window.kernel],
                _ => vec![outputs, stage.input.size()],
            };
            let name = |part| format!("{}.{part}", stage.number);
            tensors.push(Tensor { name: name("weight"), dimensions, range: stage.weights.clone() });
            tensors.push(Tensor { name: name("bias"), dimensions: vec![outputs], range: stage.biases.clone() });
        }
        tensors
    }

    /// Floating-point operations to infer one sample: two for each multiply-add of a weight.
    pub fn forward_operations(&self) -> f64 {
        self.stages.iter().map(|stage| 2.0 * stage.multiply_adds() as f64).sum()
    }

    /// The same count for a sample's forward pass, weight gradients and input gradients.
    pub fn training_operations(&self) -> f64 {
        3.0 * self.forward_operations() - 2.0 * self.stages[self.first_trained()].multiply_adds() as f64
    }

    fn last_stage(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }
}

impl Stage {
    pub fn is_conv(&self) -> bool {
        matches!(self.op, Op::Conv(_))
    }

    pub fn pointwise(&self) -> Option<Pointwise> {
        if let Op::Pointwise(pointwise) = self.op { Some(pointwise) } else { None }
    }

    /// Its kind, if it pools 2×2 squares that neither overlap nor are cut short.
    pub fn pooling_of_whole_squares(&self) -> Option<Pooling> {
        let Op::Pool(pooling, square) = self.op else { return None };
        let is_whole = 2 * self.output.height <= self.input.height && 2 * self.output.width <= self.input.width;
        ((square.kernel, square.stride) == (2, 2) && is_whole).then_some(pooling)
    }

    /// Whether its gradient jumps at a zero or a tie, which rounding can put on either side.
    pub fn has_kink(&self) -> bool {
        self.activation == Activation::Relu
            || matches!(self.op, Op::Pool(Pooling::Max, _) | Op::Pointwise(Pointwise::LeakyRelu { .. }))
    }

    pub fn has_parameters(&self) -> bool {
        !self.weights.is_empty()
    }

    /// The weights that feed one output.
    pub fn fan_in(&self) -> usize {
        self.weights.len() / self.output.channels
    }

    pub fn multiply_adds(&self) -> usize {
        self.fan_in() * self.output.size()
    }
}

/// The operation of a layer and the shape of its output.
fn resolve(layer: Layer, input: Shape) -> Result<(Op, Shape), String> {
    let slide = |window: Window, channels: usize, ceil: bool| {
        if window.kernel == 0 || window.stride == 0 || channels == 0 {
            return Err("has a size of zero; use 1 or more".to_owned());
        }
        if window.kernel.max(window.stride).max(window.padding) > usize::from(u16::MAX) {
            return Err(format!("has a kernel, stride or padding above {}; make it smaller", u16::MAX));
        }
        match (window.places(input.height, ceil), window.places(input.width, ceil)) {
            (Some(height), Some(width)) => Ok(Shape::new(channels, height, width)),
            _ => Err(format!(
                "has a {0}×{0} window, which does not fit its {1}×{2}×{3} input; \
                 use a smaller kernel, or shrink the image less before it",
                window.kernel, input.channels, input.height, input.width
            )),
        }
    };
    match layer {
        Layer::Dense { units: 0 } => Err("has no units; use 1 or more".into()),
        Layer::Dense { units } => Ok((Op::Dense, Shape::flat(units))),
        Layer::Conv { filters, kernel, stride, padding } => {
            let window = Window { kernel, stride, padding };
            Ok((Op::Conv(window), slide(window, filters, false)?))
        }
        Layer::Pool { pooling, kernel, stride, ceil } => {
            let window = Window { kernel, stride, padding: 0 };
            Ok((Op::Pool(pooling, window), slide(window, input.channels, ceil)?))
        }
        Layer::Pointwise(pointwise) => Ok((Op::Pointwise(pointwise), input)),
        Layer::Activation(_) | Layer::Flatten => Ok((Op::Copy, input)),
    }
}

/// Where a stage's weights and biases lie, or `None` if the stage is too large.
fn parameter_ranges(op: Op, input: Shape, output: Shape, start: usize) -> Option<(Range<usize>, Range<usize>)> {
    let (fan_in, biases) = match op {
        Op::Dense => (input.size(), output.channels),
        Op::Conv(window) => (input.channels.checked_mul(window.kernel * window.kernel)?, output.channels),
        Op::Pool(..) | Op::Pointwise(_) | Op::Copy => (0, 0),
    };
    let middle = fan_in.checked_mul(biases)?.checked_add(start)?;
    let end = middle.checked_add(biases)?;
    let outputs = output.channels.checked_mul(output.height)?.checked_mul(output.width)?;
    (end.max(outputs) <= MAX_VALUES).then_some((start..middle, middle..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIGIT: Shape = Shape::new(1, 28, 28);
    const TANH: Layer = Layer::Activation(Activation::Tanh);

    fn names(layers: &[Layer]) -> Vec<String> {
        Network::new(DIGIT, layers).unwrap().tensors().into_iter().map(|tensor| tensor.name).collect()
    }

    #[test]
    fn an_implied_flatten_takes_a_number() {
        let (hidden, output) = (Layer::Dense { units: 30 }, Layer::Dense { units: 10 });
        assert_eq!(names(&[hidden, TANH, output]), ["1.weight", "1.bias", "3.weight", "3.bias"]);
        assert_eq!(names(&[Layer::Flatten, hidden, TANH, output]), names(&[hidden, TANH, output]));
    }

    #[test]
    fn rounding_up_follows_pytorch() {
        let places = |side, kernel, stride, ceil| Window { kernel, stride, padding: 0 }.places(side, ceil);
        assert_eq!(places(32, 3, 2, false), Some(15));
        assert_eq!(places(32, 3, 2, true), Some(16));
        assert_eq!(places(4, 1, 2, true), Some(2));
        assert_eq!(places(2, 3, 2, true), Some(1));
        assert_eq!(places(2, 3, 2, false), None);
    }

    #[test]
    fn a_misfit_names_the_layer_and_both_shapes() {
        let conv = |kernel| Layer::Conv { filters: 4, kernel, stride: 1, padding: 0 };
        let error = Network::new(DIGIT, &[conv(26), TANH, conv(5)]).unwrap_err();
        assert_eq!(error.layer, Some(2));
        assert!(error.message.contains("5×5 window") && error.message.contains("4×3×3 input"), "{error}");
        assert!(Network::new(DIGIT, &[Layer::Flatten, conv(1)]).unwrap_err().message.contains("784 values"));
        assert!(Network::new(DIGIT, &[Layer::Dense { units: usize::MAX }]).unwrap_err().message.contains("limit"));
    }
}
