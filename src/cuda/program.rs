//! A kernel file and the constants that specialise it.

use std::fmt::Write;

/// Every file under `kernels/`, by the name that `#include` gives it. `build.rs` makes the list.
pub(super) const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// The kernel reads the constants from `constants.h`. They are numbers only, never code.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub(super) file: &'static str,
    pub(super) constants: String,
}

impl Program {
    pub fn new(file: &'static str) -> Self {
        Self { file, constants: "#pragma once\n".into() }
    }

    pub fn int(self, name: &str, value: usize) -> Self {
        self.define(format_args!("constexpr int {name} = {value};"))
    }

    pub fn flag(self, name: &str, value: bool) -> Self {
        self.define(format_args!("constexpr bool {name} = {value};"))
    }

    /// A macro for `#if`, where a constant will not do.
    pub fn defined(self, name: &str, value: bool) -> Self {
        self.define(format_args!("#define {name} {}", u8::from(value)))
    }

    pub fn floats(self, name: &str, values: impl IntoIterator<Item = f32>) -> Self {
        let values = braced(values.into_iter().map(|value| format!("{value:e}f")));
        self.define(format_args!("__device__ constexpr float {name}[] = {values};"))
    }

    /// A macro that initialises an array of structs whose fields are all integers.
    pub fn table(self, name: &str, rows: impl IntoIterator<Item = impl AsRef<[usize]>>) -> Self {
        let rows = braced(rows.into_iter().map(|row| braced(row.as_ref().iter().map(usize::to_string))));
        self.define(format_args!("#define {name} {rows}"))
    }

    fn define(mut self, line: std::fmt::Arguments) -> Self {
        // Writing to a string cannot fail.
        let _ = writeln!(self.constants, "{line}");
        self
    }
}

fn braced(items: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", items.collect::<Vec<_>>().join(", "))
}
