//! Finds the placeholders in a stretch of the author's Markdown.

use super::{
    Fragment,
    positional::{Positionals, is_escaped},
};
use crate::{
    Frontmatter, Source, Span,
    braces::{Braces, classify},
    document::{Document, Outline, holding},
};

pub(super) enum Token {
    Fragment(Fragment),
    /// A Handlebars tag, braces included.
    Tag(Span),
    /// A `!` command.
    Command(Span, Vec<Token>),
}

pub(crate) struct Scanner<'a> {
    pub(super) source: &'a Source,
    outline: &'a Outline,
    names: &'a [String],
    positionals: Positionals,
    templated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Prose,
    Command,
}

/// A token and the text that it replaces.
type Found = Option<(Span, Token)>;

impl<'a> Scanner<'a> {
    pub fn new(document: &'a Document, frontmatter: &'a Frontmatter) -> Self {
        let expected = frontmatter.argument_hint.is_some() || !frontmatter.arguments.is_empty();
        Self {
            source: &document.source,
            outline: &document.outline,
            names: &frontmatter.arguments,
            positionals: Positionals::find(&document.source, &document.outline, expected),
            templated: !document.is_plain(),
        }
    }

    pub(super) fn tokens(&self, range: Span, indent: usize) -> Vec<Token> {
        self.scan(range, indent, Place::Prose)
    }

    pub fn has_placeholders(&self, range: Span) -> bool {
        self.tokens(range, 0)
            .iter()
            .any(|token| !matches!(token, Token::Fragment(Fragment::Text(_))))
    }

    fn scan(&self, range: Span, indent: usize, place: Place) -> Vec<Token> {
        let bytes = self.source.text().as_bytes();
        let text = |start, end| {
            Token::Fragment(Fragment::Text(dedent(
                self.source.slice(Span::new(start, end)),
                indent,
            )))
        };
        let mut tokens = Vec::new();
        let mut done = range.start;
        let mut at = range.start;
        while at < range.end {
            let rest = Span::new(at, range.end);
            let found = match bytes[at] {
                b'$' => self.dollar(rest, place),
                b'{' if self.templated => self.braces(rest, place),
                b'!' if place == Place::Prose => self.command(rest),
                b'@' if place == Place::Prose => self.file(rest),
                _ => None,
            };
            at += 1;
            if let Some((span, token)) =
                found.filter(|(span, _)| span.start >= done && span.end <= range.end)
            {
                tokens.extend([text(done, span.start), token]);
                (done, at) = (span.end, span.end);
            }
        }
        tokens.push(text(done, range.end));
        tokens
    }

    fn dollar(&self, rest: Span, place: Place) -> Found {
        let text = self.source.slice(rest);
        let through = |length: usize| Span::new(rest.start, rest.start + length);
        let word = |text: &str| {
            text.bytes()
                .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
                .count()
        };
        if let Some(inner) = text.strip_prefix("${") {
            let prefix = ["CLAUDE_", "user_config."]
                .into_iter()
                .find(|prefix| inner.starts_with(prefix))?;
            let name = &inner[..prefix.len() + word(&inner[prefix.len()..])];
            let variable = Token::Fragment(Fragment::Variable {
                name: name.to_owned(),
            });
            return inner[name.len()..]
                .starts_with('}')
                .then_some((through(name.len() + 3), variable));
        }
        let name = &text[1..][..word(&text[1..])];
        let is_number = name.starts_with(|c: char| c.is_ascii_digit());
        let ends_at = |known: &str| {
            text[1..]
                .strip_prefix(known)
                .is_some_and(|after| word(after) == 0)
        };
        let named = self
            .names
            .iter()
            .enumerate()
            .filter(|(_, known)| ends_at(known))
            .max_by_key(|(_, known)| known.len());
        if is_escaped(self.before(rest)) {
            // In code, a backslash before `$1` is the shell's own.
            let is_code = place == Place::Command || self.outline.fence_at(rest.start).is_some();
            let is_ours = name == "ARGUMENTS" || named.is_some() || is_number && !is_code;
            return is_ours.then(|| {
                (
                    Span::new(rest.start - 1, rest.start + 1),
                    Token::Fragment(Fragment::Text("$".into())),
                )
            });
        }
        let argument = |index, length, written: &str| {
            (
                length,
                Fragment::Argument {
                    index,
                    written: written.to_owned(),
                },
            )
        };
        let (length, fragment) = if is_number {
            argument(
                self.positionals.index(rest.start, name.as_bytes()[0])?,
                2,
                &text[..2],
            )
        } else if name == "ARGUMENTS" {
            let digits = text[10..]
                .strip_prefix('[')
                .map(|inner| (&inner[..word(inner)], &inner[word(inner)..]));
            match digits.and_then(|(digits, after)| {
                Some((digits.parse().ok()?, digits.len() + 12)).filter(|_| after.starts_with(']'))
            }) {
                Some((index, length)) => argument(index, length, &text[..length]),
                None => (10, Fragment::Arguments),
            }
        } else {
            named.map(|(index, name)| argument(index, name.len() + 1, ""))?
        };
        Some((through(length), Token::Fragment(fragment)))
    }

    fn braces(&self, rest: Span, place: Place) -> Found {
        let inside = self.source.slice(rest).strip_prefix("{{")?;
        if place == Place::Prose && self.outline.fence_at(rest.start).is_some() {
            return None;
        }
        let literal = |start| {
            Some((
                Span::new(start, rest.start + 2),
                Token::Fragment(Fragment::Text("{{".into())),
            ))
        };
        match classify(self.before(rest), inside) {
            Braces::Escaped => literal(rest.start - 1),
            Braces::Foreign => literal(rest.start),
            Braces::Ours => {
                let closer = if inside.starts_with("!--") {
                    "--}}"
                } else if inside.starts_with('{') {
                    "}}}"
                } else {
                    "}}"
                };
                // An unclosed tag takes the rest, which Handlebars then refuses.
                let end = inside
                    .find(closer)
                    .map_or(rest.end, |at| rest.start + 2 + at + closer.len());
                let span = Span::new(rest.start, end);
                Some((span, Token::Tag(span)))
            }
        }
    }

    fn command(&self, rest: Span) -> Found {
        let (span, shell, indent) = match self.outline.fence_at(rest.start) {
            Some(fence) => {
                let is_command = fence.info.contains(rest.start)
                    && fence.is_command(self.source)
                    && !fence.quoted;
                let shell = self.source.slice(fence.content);
                let start =
                    fence.content.start + fence.indent.min(shell.len() - shell.trim_start().len());
                is_command.then_some((
                    fence.span,
                    Span::new(start, fence.content.end),
                    fence.indent,
                ))?
            }
            None => {
                let code = self.outline.code_spans
                    [holding(&self.outline.code_spans, rest.start + 1, |span| *span)?];
                let is_command = code.start == rest.start + 1
                    && !self.source.slice(code).starts_with("``")
                    && self
                        .before(rest)
                        .chars()
                        .next_back()
                        .is_none_or(|c| c.is_whitespace() || c == '：');
                is_command.then_some((rest.to(code), Span::new(code.start + 1, code.end - 1), 0))?
            }
        };
        Some((
            span,
            Token::Command(span, self.scan(shell, indent, Place::Command)),
        ))
    }

    fn file(&self, rest: Span) -> Found {
        let starts_word = self
            .before(rest)
            .chars()
            .next_back()
            .is_none_or(|c| c.is_whitespace() || c == '(' || !c.is_ascii());
        let in_code = self.outline.fence_at(rest.start).is_some()
            || holding(&self.outline.code_spans, rest.start, |span| *span).is_some();
        if !starts_word || in_code {
            return None;
        }
        let ends_path = |c: char| c.is_whitespace() || "@`\"'<>(),;*|，。；：、（）".contains(c);
        let path = self.source.slice(rest)[1..]
            .split(ends_path)
            .next()?
            .trim_end_matches(['.', ':', '!', '?']);
        if path.is_empty() || path.contains("{{") {
            return None;
        }
        let start = path.split(['$', '\\']).next()?;
        Some((
            Span::new(rest.start, rest.start + 1 + start.len()),
            Token::Fragment(Fragment::File(start.to_owned())),
        ))
    }

    fn before(&self, rest: Span) -> &str {
        self.source
            .slice(Span::new(self.outline.body.start, rest.start))
    }
}

/// Takes up to `indent` spaces or tabs from the start of every line but the first.
pub(crate) fn dedent(text: &str, indent: usize) -> String {
    let mut lines = text.split_inclusive('\n');
    let mut dedented = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        dedented += &line[line
            .bytes()
            .take(indent)
            .take_while(|byte| b" \t".contains(byte))
            .count()..];
    }
    dedented
}
