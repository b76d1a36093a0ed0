//! Where a setting was written.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::error::Error;

#[derive(Debug, Clone)]
pub struct Place {
    source: Rc<Source>,
    span: Range<usize>,
}

#[derive(Debug)]
enum Source {
    File { path: PathBuf, text: String },
    Argument(String),
}

impl Place {
    pub(super) fn file(path: &Path, text: &str) -> Self {
        Self { source: Rc::new(Source::File { path: path.into(), text: text.into() }), span: 0..0 }
    }

    /// A command-line argument, as it was typed.
    pub fn argument(text: String) -> Self {
        Self { source: Rc::new(Source::Argument(text)), span: 0..0 }
    }

    pub(super) fn at(&self, span: Range<usize>) -> Self {
        Self { source: self.source.clone(), span }
    }

    /// The file or argument as a whole.
    pub fn whole(&self) -> Self {
        self.at(0..0)
    }

    pub fn is_in_file(&self) -> bool {
        matches!(*self.source, Source::File { .. })
    }

    /// What a path written here is relative to: its file's folder, or else the current one.
    pub fn folder(&self) -> &Path {
        match &*self.source {
            Source::File { path, .. } => path.parent().unwrap_or(Path::new("")),
            Source::Argument(_) => Path::new(""),
        }
    }

    pub fn error(&self, fault: impl Display) -> Error {
        match &*self.source {
            Source::Argument(argument) => Error::Input(format!("{argument}: {fault}")),
            Source::File { path, text } => {
                let Some(marked) = text.get(self.span.clone()).filter(|_| self.span.end > 0) else {
                    return Error::in_file(path, fault);
                };
                let first_line = self.span.start..self.span.start + marked.lines().next().map_or(0, str::len);
                let snippet = Snippet::source(text.as_str())
                    .path(path.display().to_string())
                    .annotation(AnnotationKind::Primary.span(first_line));
                let report = [Level::ERROR.no_name().primary_title(fault.to_string()).element(snippet)];
                Error::Input(Renderer::plain().render(&report))
            }
        }
    }
}
