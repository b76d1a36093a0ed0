//! Pictures of the data and of what the devices made of it.

use serde::{Deserialize, Serialize};

use super::scoring::shown;
use crate::data::{Images, Target, classes};
use crate::sort;
use crate::store::{Axis, Categories, Content, Figure, Kind, Lane, Line, Picture};
use crate::target::Engine;
use crate::workloads::Evidence;

const SAMPLES: usize = 12;
/// A larger image is shown by every second pixel, or third, and so on.
const LONGEST_SIDE: usize = 128;
const MOST_TARGETS: usize = 4;
const MOST_DISAGREEMENTS: usize = 36;
/// A larger confusion matrix cannot be read.
const MOST_CLASSES: usize = 64;

/// What a network's trial leaves as evidence.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    /// The one chosen for each test image, unless the trial was a prefix.
    pub classes: Vec<u32>,
    /// Or a regression's outputs for some of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<f32>,
    pub timeline: Vec<Lane>,
}

impl Seen {
    pub fn of(evidence: &Evidence) -> Self {
        Self::deserialize(&evidence.content).unwrap_or_default()
    }

    pub fn stored(&self) -> Option<serde_json::Value> {
        serde_json::to_value(self).ok()
    }
}

struct Choices<'a> {
    from: &'a Evidence<'a>,
    classes: Vec<u32>,
}

pub fn draw(train: Option<&Images>, test: &Images, targets: &[Target], evidence: &[Evidence]) -> Vec<Figure> {
    if !targets.is_empty() {
        return evidence.iter().find_map(|from| predictions(test, targets, from)).unwrap_or_default();
    }
    let mut choices: Vec<Choices> = evidence
        .iter()
        .map(|from| Choices { from, classes: Seen::of(from).classes })
        .filter(|choices| choices.classes.len() == test.count())
        .collect();
    sort::by_key(&mut choices, |choices| choices.from.device.engine != Engine::Tuned);
    let of_kind = |kind| choices.iter().find(|choices| choices.from.device.kind == kind);
    let (cpu, gpu) = (of_kind(Kind::Cpu), of_kind(Kind::Cuda));

    let mut figures = Vec::from_iter(samples(train, test));
    figures.extend(gpu.or(choices.first()).and_then(|choices| confusion(test, choices)));
    figures.extend(cpu.zip(gpu).map(|(cpu, gpu)| disagreements(test, cpu, gpu)));
    figures
}

/// Each target as it was predicted, against its true value.
fn predictions(test: &Images, targets: &[Target], from: &Evidence) -> Option<Vec<Figure>> {
    let (wanted, outputs) = (test.targets()?, Some(Seen::of(from).outputs).filter(|outputs| !outputs.is_empty())?);
    let figure = |(at, target): (usize, &Target)| {
        let value = |row: &[f32]| f64::from(row[at]) * target.deviation + target.mean;
        let pairs = shown(wanted, targets.len()).zip(outputs.chunks_exact(targets.len()));
        let points = Vec::from_iter(pairs.map(|(wanted, output)| (value(wanted), value(output))));
        let ends = [f64::min, f64::max].map(|end| points.iter().map(|point| point.0).reduce(end).unwrap_or(0.0));
        let axis = |kind: &str| Axis { label: format!("{kind} {}", target.name), logarithmic: false };
        let caption =
            format!("{} of the {} test rows on {}, seed {}.", points.len(), test.count(), from.device.name, from.seed);
        let lines = vec![
            Line { name: "exact".into(), points: ends.map(|end| (end, end)).into(), scattered: false },
            Line { name: from.device.name.clone(), points, scattered: true },
        ];
        let content = Content::Series { x: axis("True"), y: axis("Predicted"), lines };
        Figure { title: format!("Predicted against true: {}", target.name), caption, content }
    };
    Some(targets.iter().enumerate().take(MOST_TARGETS).map(figure).collect())
}

/// Both splits are shown, since one of them alone may be transposed or mislabelled.
fn samples(train: Option<&Images>, test: &Images) -> Option<Figure> {
    let few = |images: &Images, mark: &str| -> Vec<Picture> {
        let places = classes::in_turns(images.labels()).into_iter().take(SAMPLES);
        places.filter_map(|at| picture(images, at, format!("{mark}{}", label(images, at)))).collect()
    };
    let (images, splits) = match train {
        Some(train) => ([few(train, "train: "), few(test, "test: ")].concat(), "training and test"),
        None => (few(test, ""), "test"),
    };
    (!images.is_empty()).then(|| Figure {
        title: "The data".into(),
        caption: format!(
            "The first {splits} images, class by class, with their labels. They should be upright and rightly named."
        ),
        content: Content::ImageGrid { images },
    })
}

fn confusion(test: &Images, choices: &Choices) -> Option<Figure> {
    let classes = *test.labels().iter().chain(&choices.classes).max()? as usize + 1;
    if classes > MOST_CLASSES || !test.is_labelled() {
        return None;
    }
    let mut values = vec![vec![0.0; classes]; classes];
    for (&label, &chosen) in test.labels().iter().zip(&choices.classes) {
        values[label as usize][chosen as usize] += 1.0;
    }
    let axis = |label: &str| Categories {
        label: label.into(),
        names: (0..classes as u32).map(|c| test.class_name(c)).collect(),
    };
    Some(Figure {
        title: "Confusion matrix".into(),
        caption: format!(
            "The {} test samples on {}, seed {}.",
            test.count(),
            choices.from.device.name,
            choices.from.seed
        ),
        content: Content::Matrix { rows: axis("True class"), columns: axis("Chosen class"), values },
    })
}

fn disagreements(test: &Images, cpu: &Choices, gpu: &Choices) -> Figure {
    let differing: Vec<usize> = (0..test.count()).filter(|&index| cpu.classes[index] != gpu.classes[index]).collect();
    let pictures = differing.iter().take(MOST_DISAGREEMENTS).filter_map(|&index| {
        let [cpu, gpu] = [cpu, gpu].map(|choices| test.class_name(choices.classes[index]));
        picture(test, index, format!("true {}, CPU {cpu}, GPU {gpu}", label(test, index)))
    });
    let finding = match differing.len() {
        0 => format!("agree on all {} test samples", test.count()),
        count @ ..=MOST_DISAGREEMENTS => format!("disagree on {count} of {} test samples", test.count()),
        count => format!("disagree on {count} of {} test samples; these are the first", test.count()),
    };
    Figure {
        title: "Where CPU and GPU disagree".into(),
        caption: format!(
            "With seed {}, {} and {} {finding}.",
            cpu.from.seed, cpu.from.device.name, gpu.from.device.name
        ),
        content: Content::ImageGrid { images: pictures.collect() },
    }
}

fn label(images: &Images, index: usize) -> String {
    if images.is_labelled() { images.class_name(images.labels()[index]) } else { "unknown".into() }
}

/// `None` for a sample that is a mere list of features.
fn picture(images: &Images, index: usize, caption: String) -> Option<Picture> {
    let shape = Some(images.shape()).filter(|shape| shape.plane() > 1 && images.floats().is_none())?;
    let step = shape.height.max(shape.width).div_ceil(LONGEST_SIDE);
    let planes = images.image(index).chunks(shape.plane()).take(if shape.channels == 3 { 3 } else { 1 });
    let rows = planes.flat_map(|plane| plane.chunks(shape.width).step_by(step));
    let pixels = rows.flat_map(|row| row.iter().step_by(step)).copied().collect();
    Some(Picture { caption, width: shape.width.div_ceil(step), height: shape.height.div_ceil(step), pixels })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::Shape;
    use crate::store::Device;

    #[test]
    fn the_gpu_is_set_against_the_labels_and_the_cpu() {
        let test =
            Images::new(Shape::new(1, 1, 2), vec![10, 11, 20, 21, 30, 31], vec![0, 1, 1]).named(vec!["cat".into()]);
        let [cpu, gpu] = [Kind::Cpu, Kind::Cuda].map(|kind| Device { kind, ..Device::default() });
        let evidence = [(&cpu, [0, 1, 1]), (&gpu, [0, 1, 0])];
        let figures = draw(
            None,
            &test,
            &[],
            &evidence.map(|(device, classes)| Evidence {
                device,
                seed: 1,
                content: json!({ "classes": classes, "timeline": [] }),
            }),
        );

        assert!(matches!(&figures[1].content, Content::Matrix { values, .. } if *values == [[1.0, 0.0], [1.0, 1.0]]));
        let expected = Picture { caption: "true 1, CPU 1, GPU cat".into(), width: 2, height: 1, pixels: vec![30, 31] };
        assert_eq!(figures[2].content, Content::ImageGrid { images: vec![expected] });
    }
}
