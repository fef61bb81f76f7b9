//! Turns scanned Markdown into [`Prose`], with a Handlebars template only if it has a tag.

use std::sync::Arc;

use handlebars::{Template, TemplateErrorReason};
use serde_json::Value;

use super::{
    Fragment, Prose,
    render::FRAGMENT_HELPER,
    scan::{Scanner, Token, dedent},
};
use crate::{Code, ShellPiece, Source, Span, bind_shell, diagnostic::Report, limits};

/// Prose whose template has not been checked yet.
#[derive(Default)]
pub(crate) struct ProseBuilder {
    prose: Prose,
    pub template: Option<Template>,
    /// The author's tags, in order.
    pub tags: Vec<Span>,
}

impl ProseBuilder {
    /// Joins the ranges as paragraphs, taking `indent` from their lines.
    pub fn read(
        scanner: &Scanner,
        ranges: &[Span],
        indent: usize,
        report: &mut Report,
    ) -> ProseBuilder {
        let source = scanner.source;
        let mut builder = ProseBuilder::default();
        let mut tokens = Vec::new();
        for range in ranges
            .iter()
            .map(|&range| trimmed(source, range))
            .filter(|range| !range.is_empty())
        {
            if !tokens.is_empty() {
                builder.prose.text += "\n\n";
                tokens.push(Token::Fragment(Fragment::Text("\n\n".into())));
            }
            builder.prose.text += &dedent(source.slice(range), indent);
            tokens.extend(scanner.tokens(range, indent));
        }
        let is_tag = |token: &Token| matches!(token, Token::Tag(_));
        let has_tags = tokens.iter().any(|token| {
            is_tag(token) || matches!(token, Token::Command(_, inner) if inner.iter().any(is_tag))
        });
        let mut template = String::new();
        for token in tokens {
            let (fragment, paths) = match token {
                Token::Fragment(Fragment::Text(text)) if has_tags && is_inert(&text) => {
                    template += &text;
                    continue;
                }
                Token::Fragment(fragment) => (fragment, Vec::new()),
                Token::Command(span, inner) => builder.command(span, inner, report),
                Token::Tag(span) => {
                    builder.tags.push(span);
                    let Some(path) = plain_path(source.slice(span)) else {
                        template += source.slice(span);
                        continue;
                    };
                    (Fragment::Value(Value::Null), vec![path.to_owned()])
                }
            };
            if has_tags {
                template += &format!(
                    "{{{{{FRAGMENT_HELPER} {} {}}}}}",
                    builder.prose.fragments.len(),
                    paths.join(" ")
                );
                builder.prose.fragments.push(fragment);
            } else {
                super::push(&mut builder.prose.fragments, fragment);
            }
        }
        if has_tags {
            builder.template = builder.compile(&template, report);
        }
        builder
    }

    pub fn finish(self) -> Prose {
        Prose {
            template: self.template.map(Arc::new),
            ..self.prose
        }
    }

    /// The command, and the paths of the values in it.
    fn command(
        &mut self,
        span: Span,
        tokens: Vec<Token>,
        report: &mut Report,
    ) -> (Fragment, Vec<String>) {
        let mut inner = Vec::new();
        let mut paths = Vec::new();
        for token in tokens {
            match token {
                Token::Fragment(fragment) => super::push(&mut inner, fragment),
                Token::Tag(tag) | Token::Command(tag, _) => {
                    match plain_path(report.source.slice(tag)) {
                        Some(path) => {
                            paths.push(path.to_owned());
                            inner.push(Fragment::Value(Value::Null));
                            self.tags.push(tag);
                        }
                        None => drop(report.add(
                            Code::Template,
                            tag,
                            "only a plain `{{name}}` can be inside a `!` command",
                        )),
                    }
                }
            }
        }
        let piece = |fragment: &Fragment| match fragment {
            Fragment::Text(text) => ShellPiece::Shell(text.clone()),
            _ => ShellPiece::Value(Value::Null),
        };
        if let Err(unsafe_slot) = bind_shell(&inner.iter().map(piece).collect::<Vec<_>>()) {
            report.add(Code::UnsafeValue, span, unsafe_slot.to_string());
        }
        (Fragment::Command(inner), paths)
    }

    fn compile(&self, template: &str, report: &mut Report) -> Option<Template> {
        let source = report.source.clone();
        if let Some(&tag) = self.tags.get(limits::TEMPLATE_TAGS) {
            report.add(
                Code::TooLarge,
                tag,
                format!("this text has more than {} tags", limits::TEMPLATE_TAGS),
            );
            return None;
        }
        // The open blocks, each with the depth outside it; `else if` nests too.
        let mut open = Vec::new();
        let mut depth = 0;
        for &tag in &self.tags {
            let text = source.slice(tag).trim_start_matches(['{', '~', ' ']);
            if text.starts_with('#') {
                open.push((tag, depth));
                depth += 1;
            } else if text.starts_with("else ") || text.starts_with('^') {
                depth += 1;
            } else if text.starts_with('/') {
                depth = open.pop().map_or(depth, |(_, outside)| outside);
            }
            if depth + text.matches(['(', '[', '{']).count() > limits::NESTING {
                report.add(Code::TooLarge, tag, "this template nests too deeply");
                return None;
            }
        }
        let error = match Template::compile(template) {
            Ok(template) => return Some(template),
            Err(error) => error,
        };
        let is_broken = |tag: &&Span| {
            let text = source.slice(**tag);
            !text
                .trim_start_matches(['{', '~', ' '])
                .starts_with(['#', '/', '^'])
                && !text.contains("else")
                && Template::compile(text).is_err()
        };
        let first_line =
            |tag: Span| Span::new(tag.start, tag.end.min(source.line_at(tag.start).end));
        let (tag, message) = match (
            self.tags.iter().find(is_broken),
            open.last(),
            error.reason(),
        ) {
            (Some(tag), ..) => (*tag, "this is not a Handlebars tag".to_owned()),
            (_, Some((tag, _)), _) => (*tag, "this block is never closed".to_owned()),
            (.., TemplateErrorReason::InvalidSyntax(_)) => (
                *self.tags.last()?,
                "the tags up to this one do not pair up".to_owned(),
            ),
            (.., reason) => (*self.tags.last()?, reason.to_string()),
        };
        report.add(Code::Template, first_line(tag), message);
        None
    }
}

impl Prose {
    /// Text with no placeholders.
    pub(crate) fn literal(text: &str) -> Prose {
        Prose {
            text: text.to_owned(),
            fragments: vec![Fragment::Text(text.to_owned())],
            template: None,
        }
    }
}

/// Whether Handlebars would copy this text as it is, whatever tags stand beside it.
fn is_inert(text: &str) -> bool {
    !text.contains("{{") && !text.ends_with(['\\', '{']) && !text.starts_with('}')
}

/// The path of a tag that only inserts a value.
fn plain_path(tag: &str) -> Option<&str> {
    let inside = tag.strip_prefix("{{")?.strip_suffix("}}")?;
    let path = inside
        .strip_prefix('{')
        .and_then(|inner| inner.strip_suffix('}'))
        .unwrap_or(inside)
        .trim();
    let is_path = path.starts_with(|c: char| c.is_alphanumeric() || "_@.".contains(c))
        && path
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./@[]".contains(c));
    (is_path && path != "else").then_some(path)
}

/// Without white space around it, or a rule that only parts it from what follows.
fn trimmed(source: &Source, range: Span) -> Span {
    let whole = source.slice(range);
    let text = whole.trim_start();
    let start = range.start + whole.len() - text.len();
    let text = text.trim_end();
    let text = if text == "---" {
        ""
    } else {
        text.strip_suffix("\n\n---").unwrap_or(text).trim_end()
    };
    Span::new(start, start + text.len())
}
