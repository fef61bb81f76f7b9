//! Collects the diagnostics of one pass over a file.

use super::{Code, Diagnostic, nearest};
use crate::{Source, Span, limits, overlay};

pub(crate) struct Report {
    /// The file that spans refer to now.
    pub source: Source,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
}

/// The diagnostic just added, or nothing if there are too many already.
pub(crate) struct DiagnosticBuilder<'a>(Option<&'a mut Diagnostic>);

impl Report {
    pub fn new(source: &Source) -> Self {
        Self {
            source: source.clone(),
            diagnostics: Vec::new(),
            errors: 0,
        }
    }

    pub fn add(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
    ) -> DiagnosticBuilder<'_> {
        self.push(Diagnostic::new(code, &self.source, span, message))
    }

    pub fn push(&mut self, diagnostic: Diagnostic) -> DiagnosticBuilder<'_> {
        // Counted apart, so that no number of warnings can crowd out an error.
        let like_it = if diagnostic.is_error() {
            self.errors
        } else {
            self.diagnostics.len() - self.errors
        };
        if like_it >= limits::DIAGNOSTICS {
            return DiagnosticBuilder(None);
        }
        self.errors += usize::from(diagnostic.is_error());
        self.diagnostics.push(diagnostic);
        DiagnosticBuilder(self.diagnostics.last_mut())
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub fn is_full(&self) -> bool {
        self.errors >= limits::DIAGNOSTICS
    }

    pub fn finish(mut self) -> Vec<Diagnostic> {
        if self.source.has_overlay() {
            let joined = self.diagnostics.drain(..);
            self.diagnostics = joined
                .map(|found| overlay::in_own_file(&self.source, found))
                .collect();
        }
        let own = self.source.name();
        self.diagnostics
            .sort_by_key(|found| (found.source_file.name() != own, found.span.start));
        self.diagnostics
            .dedup_by(|a, b| a.span == b.span && a.message == b.message);
        self.diagnostics
    }
}

impl DiagnosticBuilder<'_> {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        if let Some(diagnostic) = &mut self.0 {
            diagnostic.hint = Some(hint.into());
        }
        self
    }

    /// Replaces the hint if one of `known` is near enough to be what was meant.
    pub fn suggest<S: AsRef<str>>(self, written: &str, known: impl IntoIterator<Item = S>) -> Self {
        match self.0.as_ref().and_then(|_| nearest(written, known)) {
            Some(name) => self.hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }
}
