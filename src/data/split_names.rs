//! Which part of a set a folder or an array is for, told from its name.

/// Words that say nothing of the part, as in `training_set`. The longer comes first.
const FILLERS: [&str; 6] = ["dataset", "set", "data", "images", "imgs", "split"];

/// In the order in which they are preferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Train,
    Test,
    Validation,
}

/// If the name says nothing else: `train`, `test1`, `Validation Set`.
pub fn part_named(name: &str) -> Option<Part> {
    let letters = name.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), "");
    match FILLERS.iter().fold(letters, |letters, filler| letters.replace(filler, "")).as_str() {
        "train" | "training" => Some(Part::Train),
        "test" | "testing" => Some(Part::Test),
        "val" | "valid" | "validation" => Some(Part::Validation),
        _ => None,
    }
}

/// If one of its words says it: `seg_train`.
pub fn part_mentioned(name: &str) -> Option<Part> {
    name.split(|letter: char| !letter.is_alphabetic()).find_map(part_named)
}
