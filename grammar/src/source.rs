//! A file's text, and places in it.

use std::{
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use miette::{MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

/// A range of bytes in [`Source::text`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Self {
        Self::new(self.start, last.end)
    }

    pub fn len(self) -> usize {
        self.end.saturating_sub(self.start)
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn contains(self, offset: usize) -> bool {
        (self.start..self.end).contains(&offset)
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self::new(range.start, range.end)
    }
}

/// A named text with no byte order mark and only `\n` line ends. Cheap to clone.
#[derive(Clone)]
pub struct Source(Arc<File>);

struct File {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.to_owned()
        };
        Self(Arc::new(File {
            name: name.into(),
            text,
            line_starts: OnceLock::new(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Empty if the span is not from this text.
    pub fn slice(&self, span: Span) -> &str {
        self.text().get(span.start..span.end).unwrap_or_default()
    }

    /// The line where the span starts, counted from 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_starts()
            .partition_point(|&start| start <= span.start)
    }

    /// The character where the span starts in its line, counted from 1.
    pub fn column(&self, span: Span) -> usize {
        self.slice(Span::new(self.line_at(span.start).start, span.start))
            .chars()
            .count()
            + 1
    }

    /// A line by its number from 1, without its line end.
    pub fn line_span(&self, line: usize) -> Option<Span> {
        let starts = self.line_starts();
        let start = *starts.get(line.checked_sub(1)?)?;
        Some(Span::new(
            start,
            starts.get(line).map_or(self.text().len(), |next| next - 1),
        ))
    }

    /// The line that holds `offset`, without its line end.
    pub fn line_at(&self, offset: usize) -> Span {
        self.line_span(self.line(Span::new(offset, offset)))
            .unwrap_or_default()
    }

    /// The lines of a span, each with its place and without its line end.
    pub(crate) fn lines(&self, span: Span) -> impl Iterator<Item = (Span, &str)> {
        self.slice(span)
            .split_inclusive('\n')
            .scan(span.start, |next, line| {
                let start = std::mem::replace(next, *next + line.len());
                let line = line.strip_suffix('\n').unwrap_or(line);
                Some((Span::new(start, start + line.len()), line))
            })
    }

    fn line_starts(&self) -> &[usize] {
        self.0.line_starts.get_or_init(|| {
            std::iter::once(0)
                .chain(self.text().match_indices('\n').map(|(at, _)| at + 1))
                .collect()
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name()).finish()
    }
}

impl SourceCode for Source {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let found = self.text().read_span(span, lines_before, lines_after)?;
        Ok(Box::new(MietteSpanContents::new_named(
            self.name().to_owned(),
            found.data(),
            *found.span(),
            found.line(),
            found.column(),
            found.line_count(),
        )))
    }
}
