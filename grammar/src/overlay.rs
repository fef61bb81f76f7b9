//! Overlays: skills with `extends`, which add blocks to the steps of another.
//!
//! A skill and its overlays are checked as one text, the skill first. Every span then has one meaning, and a run
//! that keeps a copy of the text keeps them all.

use crate::{
    Code, Diagnostic, Fields, Frontmatter, Source, Span,
    diagnostic::Report,
    document::{Document, Fence, Section, slug},
    syntax::BlockKind,
};

/// The frontmatter key that names the skill below.
pub(crate) const EXTENDS: &str = "extends";

/// Between two files, around the name of the first. A form feed keeps it apart from anything that people write.
const SEAM_START: &str = "\n\u{c}<!-- end of ";
const SEAM_END: &str = " -->\n";

/// Only the skill's own values count, so in an overlay these would be lost without a word.
const FIXED_KEYS: [&str; 10] = [
    "agent",
    "allowed-tools",
    "arguments",
    "context",
    "disable-model-invocation",
    "disallowed-tools",
    "effort",
    "hooks",
    "model",
    "user-invocable",
];

/// The name of the skill that this file extends, if it is an overlay.
pub fn extended_name(source: &Source) -> Option<String> {
    let may_be = source.text().contains(EXTENDS);
    may_be.then(|| Fields::read(source).ok()?.text(EXTENDS))?
}

impl Source {
    /// This skill with an overlay on it, under the overlay's name.
    pub fn with_overlay(&self, overlay: &Source) -> Source {
        let parts = [
            self.text(),
            SEAM_START,
            self.name(),
            SEAM_END,
            overlay.text(),
        ];
        Source::new(overlay.name(), &parts.concat())
    }

    pub fn has_overlay(&self) -> bool {
        self.text().contains(SEAM_START)
    }

    /// The line where the span starts, in the file that it came from.
    pub fn line_in_file(&self, span: Span) -> usize {
        let file = Span::new(file_at(self, span.start).1.start, span.start);
        self.line(span) - self.line(file) + 1
    }
}

/// The name and place of each file in the text: the skill, then its overlays.
pub(crate) fn files(source: &Source) -> Vec<(&str, Span)> {
    let mut files = Vec::new();
    let mut start = 0;
    while let Some((text, rest)) = source.text()[start..].split_once(SEAM_START)
        && let Some((name, rest)) = rest.split_once(SEAM_END)
    {
        files.push((name, Span::new(start, start + text.len())));
        start = source.text().len() - rest.len();
    }
    files.push((source.name(), Span::new(start, source.text().len())));
    files
}

pub(crate) fn file_at(source: &Source, offset: usize) -> (&str, Span) {
    let mut files = files(source).into_iter();
    files
        .rfind(|(_, span)| span.start <= offset)
        .unwrap_or_default()
}

/// Makes a diagnostic about the joined text point into the file that it concerns.
pub(crate) fn in_own_file(joined: &Source, diagnostic: Diagnostic) -> Diagnostic {
    if diagnostic.source_file.name() != joined.name() {
        return diagnostic;
    }
    let (name, file) = file_at(joined, diagnostic.span.start);
    let inside = |offset: usize| offset.clamp(file.start, file.end) - file.start;
    Diagnostic {
        source_file: Source::new(name, joined.slice(file)),
        span: Span::new(inside(diagnostic.span.start), inside(diagnostic.span.end)),
        ..diagnostic
    }
}

/// Where the blocks of an overlay go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Skill,
    Step(usize),
    Exit,
}

/// The blocks of the overlay that lies at `file` in the document's text.
pub(crate) fn blocks(document: &Document, file: Span, report: &mut Report) -> Vec<(Target, Fence)> {
    let source = &document.source;
    let shifted = |span: Span| Span::new(file.start + span.start, file.start + span.end);
    let frontmatter = match Frontmatter::read(&Source::new("", source.slice(file))) {
        Ok(frontmatter) => frontmatter,
        Err(error) => {
            report
                .add(error.code, shifted(error.span), error.message)
                .hint(error.hint.unwrap_or_default());
            return Vec::new();
        }
    };
    let fields = &frontmatter.fields;
    for key in fields.keys().filter(|key| FIXED_KEYS.contains(key)) {
        report
            .add(
                Code::Loosens,
                shifted(fields.span(key)),
                format!("an overlay can't set `{key}`"),
            )
            .hint("remove it; `tools` and `hook` statements narrow a step");
    }

    let (outline, found) = document.read_beside(shifted(frontmatter.body_span()), report);
    let mut blocks = Vec::new();
    blocks.extend(
        found
            .of(BlockKind::Skill)
            .map(|fence| (Target::Skill, *fence)),
    );
    blocks.extend(
        found
            .of(BlockKind::Exit)
            .map(|fence| (Target::Exit, *fence)),
    );
    for fence in found.of(BlockKind::Step) {
        let heading = outline.heading_at(fence.span.start);
        let Some(heading) = heading.map(|index| &outline.headings[index]) else {
            report.add(
                Code::UnmatchedTitle,
                fence.info,
                "this block has no heading to say which step it is for",
            );
            continue;
        };
        let at = source.line_at(heading.span.start);
        let step = find_step(document, &heading.title, at, report);
        blocks.extend(step.map(|index| (Target::Step(index), *fence)));
    }
    blocks
}

/// The one step with this title, whatever its case, punctuation and leading number.
fn find_step(document: &Document, title: &str, at: Span, report: &mut Report) -> Option<usize> {
    let words = |title: &str| slug(title, usize::MAX);
    let wanted = words(title);
    let has_title = |step: &Section| {
        words(&step.title) == wanted || words(document.source.slice(step.head)) == wanted
    };
    let matching: Vec<_> = (0..document.steps.len())
        .filter(|&index| has_title(&document.steps[index]))
        .collect();
    let count = match matching.as_slice() {
        [index] => return Some(*index),
        [] => "no step",
        _ => "more than one step",
    };
    let titles = document.steps.iter().map(|step| &step.title);
    let listed: Vec<_> = titles.clone().map(|title| format!("\"{title}\"")).collect();
    let message = format!("the extended skill has {count} called \"{title}\"");
    report
        .add(Code::UnmatchedTitle, at, message)
        .hint(format!("its steps are: {}", listed.join(", ")))
        .suggest(title, titles.filter(|_| matching.is_empty()));
    None
}
