//! What an editor asks about a skill, answered even while the skill has errors.

mod complete;

use indexmap::IndexMap;

pub use self::complete::{Completion, CompletionKind, complete};
use super::{Callees, Checker, names::Binding};
use crate::{
    Diagnostic, Options, Resolver, Source, Span, compile::read, diagnostic::Report,
    syntax::BlockKind,
};

#[derive(Debug, Clone, Default)]
pub struct Analysis {
    pub diagnostics: Vec<Diagnostic>,
    /// The inputs, then the steps with their outputs.
    pub outline: Vec<Symbol>,
    mentions: Vec<Mention>,
}

/// A name or a keyword in the text, and what it stands for.
#[derive(Debug, Clone)]
pub struct Mention {
    pub span: Span,
    /// In the language, as in `version: string`.
    pub signature: String,
    pub doc: Option<String>,
    pub definition: Option<(Source, Span)>,
}

#[derive(Debug, Clone)]
pub struct Symbol {
    pub name: String,
    pub detail: String,
    pub is_step: bool,
    pub span: Span,
    /// The part of `span` that names it.
    pub label: Span,
    pub children: Vec<Symbol>,
}

/// What the checker notes only for an editor.
#[derive(Default)]
pub(super) struct EditorIndex {
    mentions: Vec<Mention>,
    /// Each step's own values.
    pub locals: Vec<IndexMap<String, Binding>>,
}

impl Analysis {
    pub fn mention_at(&self, offset: usize) -> Option<&Mention> {
        let touches =
            |mention: &&Mention| (mention.span.start..=mention.span.end).contains(&offset);
        self.mentions
            .iter()
            .filter(touches)
            .min_by_key(|mention| (mention.span.end == offset, mention.span.len()))
    }
}

pub fn analyze(name: &str, source: &Source, resolver: &dyn Resolver) -> Analysis {
    let (analysis, diagnostics) = after_checking(name, source, resolver, |checker| Analysis {
        diagnostics: Vec::new(),
        outline: checker.outline(),
        mentions: checker.editor_index.take().unwrap_or_default().mentions,
    });
    Analysis {
        diagnostics,
        // Places in a joined text are in no file that an editor has open.
        ..Some(analysis)
            .filter(|_| !source.has_overlay())
            .unwrap_or_default()
    }
}

/// Checks every `def` of a library. A skill checks only those that it calls.
pub fn check_library(namespace: &str, resolver: &dyn Resolver) -> Vec<Diagnostic> {
    let caller = Source::new("", "");
    let (_, mut diagnostics) = after_checking("", &caller, resolver, |checker| {
        checker.functions(namespace)
    });
    diagnostics.retain(|found| found.source_file.name() != caller.name());
    diagnostics
}

fn after_checking<T: Default>(
    name: &str,
    source: &Source,
    resolver: &dyn Resolver,
    ask: impl FnOnce(&mut Checker) -> T,
) -> (T, Vec<Diagnostic>) {
    let mut report = Report::new(source);
    let mut callees = Callees::default();
    callees.open.push(source.name().to_owned());
    let answer =
        read(name, source, Options::default(), &mut report).and_then(|(frontmatter, document)| {
            let mut checker =
                Checker::new(&document, &frontmatter, resolver, &mut callees, &mut report);
            checker.editor_index = Some(EditorIndex::default());
            checker.check(name)?;
            Some(ask(&mut checker))
        });
    (answer.unwrap_or_default(), report.finish())
}

impl Checker<'_> {
    /// `describe` runs only for an editor, and not inside a library.
    pub(super) fn index_mention(&mut self, describe: impl FnOnce(&Self) -> Mention) {
        if self.editor_index.is_some() && self.report.source.name() == self.document.source.name() {
            let mention = describe(self);
            if let Some(editor_index) = &mut self.editor_index {
                editor_index.mentions.push(mention);
            }
        }
    }

    /// For a keyword or a built-in function, which is defined in no file.
    pub(super) fn index_built_in(
        &mut self,
        span: Span,
        signature: impl FnOnce() -> String,
        doc: &str,
    ) {
        self.index_mention(|_| Mention {
            span,
            signature: signature(),
            doc: Some(doc.to_owned()),
            definition: None,
        });
    }

    pub(super) fn index_value(&mut self, span: Span, name: &str, binding: &Binding) {
        self.index_mention(|this| Mention {
            span,
            signature: format!("{name}: {}", binding.ty),
            doc: binding.doc.clone(),
            definition: (!binding.span.is_empty())
                .then(|| (this.document.source.clone(), binding.span)),
        });
    }

    pub(super) fn index_step(&mut self, span: Span, step: usize) {
        self.index_mention(|this| Mention {
            span,
            signature: format!("id {}", this.id(step)),
            doc: Some(this.signatures[step].title.clone()),
            definition: Some((this.document.source.clone(), this.signatures[step].span)),
        });
    }

    fn outline(&self) -> Vec<Symbol> {
        let value = |(name, binding): (&String, &Binding)| Symbol {
            name: name.clone(),
            detail: binding.ty.to_string(),
            is_step: false,
            span: binding.span,
            label: binding.span,
            children: Vec::new(),
        };
        let source = &self.document.source;
        let steps = self
            .document
            .steps
            .iter()
            .map(|step| (step.span, step.label(source)));
        let exit = self
            .document
            .blocks
            .of(BlockKind::Exit)
            .next()
            .map(|block| (block.span, block.info));
        let steps =
            steps
                .chain(exit)
                .zip(&self.signatures)
                .map(|((span, label), (id, signature))| Symbol {
                    name: if signature.title.is_empty() {
                        id
                    } else {
                        &signature.title
                    }
                    .clone(),
                    detail: id.clone(),
                    is_step: true,
                    span,
                    label,
                    children: signature
                        .values
                        .iter()
                        .filter(|(_, binding)| span.contains(binding.span.start))
                        .map(value)
                        .collect(),
                });
        self.inputs
            .iter()
            .chain(&self.lets)
            .map(value)
            .chain(steps)
            .collect()
    }
}
