//! The way in: from a file's text to a checked graph.

use crate::{
    Code, Diagnostic, Frontmatter, Graph, Source, Span,
    check::{Callees, Checker},
    diagnostic::Report,
    document::Document,
    limits, overlay,
};

/// What a skill may refer to. It is asked only about names that the skill uses.
pub trait Resolver {
    /// The `def` lines of a namespace such as `git`.
    fn library(&self, namespace: &str) -> Option<Source>;
    fn skill(&self, name: &str) -> Option<Source>;
    fn has_agent(&self, name: &str) -> bool;

    /// The lists are asked for only to suggest a name.
    fn libraries(&self) -> Vec<String> {
        Vec::new()
    }

    fn skills(&self) -> Vec<String> {
        Vec::new()
    }

    fn agents(&self) -> Vec<String> {
        Vec::new()
    }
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

/// Reports every problem in one pass, and executes nothing.
pub fn compile(name: &str, source: Source, resolver: &dyn Resolver, options: Options) -> Compiled {
    compile_within(name, source, resolver, options, &mut Callees::default())
}

pub(crate) fn compile_within(
    name: &str,
    source: Source,
    resolver: &dyn Resolver,
    options: Options,
    callees: &mut Callees,
) -> Compiled {
    let base = overlay::extended_name(&source)
        .filter(|_| !source.has_overlay())
        .and_then(|base| resolver.skill(&base));
    let source = base.map_or_else(|| source.clone(), |base| base.with_overlay(&source));
    let mut report = Report::new(&source);
    callees.open.push(source.name().to_owned());
    let graph = read(name, &source, options, &mut report).and_then(|(frontmatter, document)| {
        Checker::new(&document, &frontmatter, resolver, callees, &mut report).check(name)
    });
    callees.open.pop();
    Compiled {
        graph: graph.filter(|_| !report.has_errors()),
        diagnostics: report.finish(),
    }
}

pub(crate) fn read(
    name: &str,
    source: &Source,
    options: Options,
    report: &mut Report,
) -> Option<(Frontmatter, Document)> {
    if source.text().len() > limits::FILE_BYTES {
        report.add(
            Code::TooLarge,
            Span::default(),
            format!("a skill can have at most {} MiB", limits::FILE_BYTES >> 20),
        );
        return None;
    }
    let frontmatter = Frontmatter::read(source)
        .map_err(|error| report.push(error))
        .ok()
        .or_else(|| Frontmatter::skipped(source))?;
    if let Some(base) = frontmatter.fields.text(overlay::EXTENDS) {
        let at = frontmatter.fields.span(overlay::EXTENDS);
        report
            .add(
                Code::UnknownName,
                at,
                format!("there is no skill `{base}` to extend"),
            )
            .hint("`skillrun list` shows the skills");
        return None;
    }
    let files = overlay::files(source);
    let body = Span::new(frontmatter.body_span().start, files[0].1.end);
    // An overlay names steps, so they are inferred for it in any case.
    let options = Options {
        single_step: options.single_step && files.len() == 1,
    };
    let mut document = Document::read(name, source, body, options, report);
    for &(_, file) in &files[1..] {
        let blocks = overlay::blocks(&document, file, report);
        document.overlays.extend(blocks);
    }
    Some((frontmatter, document))
}
