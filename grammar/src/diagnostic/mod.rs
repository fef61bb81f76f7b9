//! Errors and warnings that point into a file.

mod codes;
mod report;

use std::fmt;

use miette::{LabeledSpan, Severity, SourceCode};

pub use self::codes::Code;
pub(crate) use self::report::Report;
use crate::{Source, Span};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    /// How to mend it.
    pub hint: Option<String>,
    pub source_file: Source,
    pub span: Span,
}

impl Diagnostic {
    /// Starts with the code's usual hint.
    pub fn new(code: Code, source: &Source, span: Span, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: Some(code.hint().to_owned()),
            source_file: source.clone(),
            span,
        }
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.source_file.line(self.span)
    }
}

/// The one of `known` that `written` is most likely a slip for.
pub fn nearest<S: AsRef<str>>(written: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let written = written.to_lowercase();
    let reach = (written.chars().count() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|name| {
            name.as_ref().len().abs_diff(written.len()) <= 4 * reach && written.len() < 200
        })
        .map(|name| {
            (
                strsim::osa_distance(&written, &name.as_ref().to_lowercase()),
                name,
            )
        })
        .filter(|(distance, _)| *distance <= reach)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

impl miette::Diagnostic for Diagnostic {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.code))
    }

    fn severity(&self) -> Option<Severity> {
        Some(self.code.severity())
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.hint.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.source_file)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(
            self.span.start..self.span.end,
        ))))
    }
}
