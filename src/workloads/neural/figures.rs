//! Pictures of the test set and of what the devices made of it.

use crate::data::Images;
use crate::store::{Categories, Content, Figure, Kind, Picture};
use crate::target::Engine;
use crate::workloads::Evidence;

const SAMPLES: usize = 12;
const MOST_DISAGREEMENTS: usize = 36;
/// A larger confusion matrix cannot be read.
const MOST_CLASSES: usize = 64;

/// The class that a device chose for each test image.
struct Choices<'a> {
    from: &'a Evidence<'a>,
    classes: Vec<u32>,
}

/// Each piece of evidence is a list of the classes chosen.
pub fn draw(test: &Images, evidence: &[Evidence]) -> Vec<Figure> {
    let mut choices: Vec<Choices> = evidence
        .iter()
        .filter_map(|from| Some(Choices { from, classes: serde_json::from_value(from.content.clone()).ok()? }))
        .filter(|choices| choices.classes.len() == test.count())
        .collect();
    choices.sort_by_key(|choices| choices.from.device.engine != Engine::Tuned);
    let of_kind = |kind| choices.iter().find(|choices| choices.from.device.kind == kind);
    let (cpu, gpu) = (of_kind(Kind::Cpu), of_kind(Kind::Cuda));

    let mut figures = vec![samples(test)];
    figures.extend(gpu.or(choices.first()).and_then(|choices| confusion(test, choices)));
    figures.extend(cpu.zip(gpu).map(|(cpu, gpu)| disagreements(test, cpu, gpu)));
    figures
}

fn samples(test: &Images) -> Figure {
    let pictures = (0..SAMPLES.min(test.count())).map(|index| picture(test, index, test.labels()[index].to_string()));
    Figure {
        title: "The data".into(),
        caption: "The first test images, with their labels.".into(),
        content: Content::ImageGrid { images: pictures.collect() },
    }
}

fn confusion(test: &Images, choices: &Choices) -> Option<Figure> {
    let classes = *test.labels().iter().chain(&choices.classes).max()? as usize + 1;
    if classes > MOST_CLASSES {
        return None;
    }
    let mut values = vec![vec![0.0; classes]; classes];
    for (&label, &chosen) in test.labels().iter().zip(&choices.classes) {
        values[label as usize][chosen as usize] += 1.0;
    }
    let axis = |label: &str| Categories { label: label.into(), names: (0..classes).map(|c| c.to_string()).collect() };
    Some(Figure {
        title: "Confusion matrix".into(),
        caption: format!(
            "The {} test images on {}, seed {}.",
            test.count(),
            choices.from.device.name,
            choices.from.seed
        ),
        content: Content::Matrix { rows: axis("True class"), columns: axis("Chosen class"), values },
    })
}

fn disagreements(test: &Images, cpu: &Choices, gpu: &Choices) -> Figure {
    let differing: Vec<usize> = (0..test.count()).filter(|&index| cpu.classes[index] != gpu.classes[index]).collect();
    let pictures = differing.iter().take(MOST_DISAGREEMENTS).map(|&index| {
        let (label, cpu, gpu) = (test.labels()[index], cpu.classes[index], gpu.classes[index]);
        picture(test, index, format!("true {label}, CPU {cpu}, GPU {gpu}"))
    });
    let finding = match differing.len() {
        0 => format!("agree on all {} test images", test.count()),
        count @ ..=MOST_DISAGREEMENTS => format!("disagree on {count} of {} test images", test.count()),
        count => format!("disagree on {count} of {} test images; these are the first", test.count()),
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

fn picture(images: &Images, index: usize, caption: String) -> Picture {
    let shape = images.shape();
    let planes = if shape.channels == 3 { 3 } else { 1 };
    Picture {
        caption,
        width: shape.width,
        height: shape.height,
        pixels: images.image(index)[..planes * shape.plane()].into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::Shape;
    use crate::store::Device;

    #[test]
    fn the_gpu_is_set_against_the_labels_and_the_cpu() {
        let test = Images::new(Shape::flat(1), vec![10, 20, 30], vec![0, 1, 1]);
        let [cpu, gpu] = [Kind::Cpu, Kind::Cuda].map(|kind| Device { kind, ..Device::default() });
        let evidence = [(&cpu, [0, 1, 1]), (&gpu, [0, 1, 0])];
        let figures =
            draw(&test, &evidence.map(|(device, classes)| Evidence { device, seed: 1, content: json!(classes) }));

        assert!(matches!(&figures[1].content, Content::Matrix { values, .. } if *values == [[1.0, 0.0], [1.0, 1.0]]));
        let expected = Picture { caption: "true 1, CPU 1, GPU 0".into(), width: 1, height: 1, pixels: vec![30] };
        assert_eq!(figures[2].content, Content::ImageGrid { images: vec![expected] });
    }
}
