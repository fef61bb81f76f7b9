//! The way in: from a file's text to a checked graph.

use crate::{Diagnostic, Graph, Source};

/// What a skill may refer to. It is asked only about names that the skill uses.
pub trait Resolver {
    /// The `def` lines of a namespace such as `git`.
    fn library(&self, namespace: &str) -> Option<Source>;
    fn skill(&self, name: &str) -> Option<Source>;
    fn has_agent(&self, name: &str) -> bool;

    /// The lists are asked for only to suggest a name.
    fn libraries(&self) -> Vec<String>;
    fn skills(&self) -> Vec<String>;
    fn agents(&self) -> Vec<String>;
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Infer no steps: a plain file is one step.
    pub single_step: bool,
}

#[derive(Debug, Clone)]
pub struct Compiled {
    /// Present unless one of the diagnostics is an error.
    pub graph: Option<Graph>,
    /// In the order of the file.
    pub diagnostics: Vec<Diagnostic>,
}

pub fn compile(_name: &str, source: Source, _resolver: &dyn Resolver, _options: Options) -> Compiled {
    Compiled {
        graph: None,
        diagnostics: crate::Frontmatter::read(&source).map_or_else(|error| vec![error], |read| read.warnings),
    }
}
