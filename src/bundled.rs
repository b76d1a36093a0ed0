//! The experiments that are built into the program.

/// The path and content of each experiment, script and example. `build.rs` makes the list.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The text of the experiment whose results folder has this name.
pub fn experiment(name: &str) -> Option<&'static str> {
    let path = format!("experiments/{name}.toml");
    FILES.iter().find(|(known, _)| *known == path).map(|&(_, text)| text)
}
