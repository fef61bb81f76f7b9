//! A syntax tree of PostgreSQL text, kept flat so that no depth of it can overflow the stack.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::{Captures, Regex};
pub(crate) use squawk_parser::SyntaxKind as Kind;
use squawk_parser::{EntryPoint, LexedStr, StrStep};

/// The most levels of brackets, `CASE` and prefix operators. The parser recurses on each.
const MAX_NESTING: usize = 64;
const OPERATOR_CHARS: &str = "+-*/<>=~!@#%^&|`?";
/// PostgreSQL cuts a name to this many bytes.
const NAME_BYTES: usize = 63;

/// Every node and token but spaces and comments, each before those inside it.
pub(crate) struct Tree<'a> {
    text: &'a str,
    entries: Vec<Entry>,
    /// Each syntax error's offset and message, in order.
    pub errors: Vec<(usize, String)>,
}

struct Entry {
    kind: Kind,
    bytes: Range<usize>,
    /// The index after the last entry inside it.
    end: usize,
    is_token: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree<'a>,
    index: usize,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str, language: EntryPoint) -> Self {
        let lexed = LexedStr::new(text);
        let mut tree = Tree {
            text,
            entries: Vec::new(),
            errors: Vec::new(),
        };
        if let Some(offset) = too_deep(text) {
            let message = format!("it nests more than {MAX_NESTING} levels deep");
            tree.errors.push((offset, message));
            return tree;
        }
        let unclosed = lexed.errors();
        let unclosed = unclosed.map(|(range, message)| (range.start as usize, message.to_owned()));
        tree.errors.extend(unclosed);
        let mut open = Vec::new();
        let mut offset = 0;
        let output = language.parse(&lexed.to_input());
        lexed.intersperse_trivia(&output, &mut |step| match step {
            StrStep::Enter { kind } => {
                open.push(tree.entries.len());
                tree.push(kind, offset..offset, false);
            }
            StrStep::Token { kind, text } => {
                if !is_trivia(kind) {
                    tree.push(kind, offset..offset + text.len(), true);
                }
                offset += text.len();
            }
            StrStep::Exit => {
                if let Some(index) = open.pop() {
                    tree.entries[index].end = tree.entries.len();
                    tree.entries[index].bytes.end = offset;
                }
            }
            StrStep::Error { msg, pos } => tree.errors.push((pos, msg.to_owned())),
        });
        tree.errors.sort_by_key(|(offset, _)| *offset);
        tree
    }

    fn push(&mut self, kind: Kind, bytes: Range<usize>, is_token: bool) {
        self.entries.push(Entry {
            kind,
            bytes,
            end: self.entries.len() + 1,
            is_token,
        });
    }

    /// None if the text was refused.
    pub fn root(&'a self) -> Option<Node<'a>> {
        (!self.entries.is_empty()).then_some(Node {
            tree: self,
            index: 0,
        })
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.index]
    }

    fn at(self, index: usize) -> Self {
        Node { index, ..self }
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn bytes(self) -> Range<usize> {
        self.entry().bytes.clone()
    }

    pub fn text(self) -> &'a str {
        &self.tree.text[self.bytes()]
    }

    /// The nodes and tokens directly inside it.
    fn parts(self) -> impl Iterator<Item = Self> {
        let end = self.entry().end;
        let inside = move |index: usize| (index < end).then(|| self.at(index));
        std::iter::successors(inside(self.index + 1), move |part| inside(part.entry().end))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.parts().filter(|part| !part.entry().is_token)
    }

    pub fn child(self, kind: Kind) -> Option<Self> {
        self.children().find(|child| child.kind() == kind)
    }

    /// Whether a node or token of this kind is directly inside it.
    pub fn has(self, kind: Kind) -> bool {
        self.parts().any(|part| part.kind() == kind)
    }

    /// Itself and every node and token inside it, in the order written.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub fn all(self, kind: Kind) -> impl Iterator<Item = Self> {
        self.descendants().filter(move |node| node.kind() == kind)
    }

    pub fn first(self, kind: Kind) -> Option<Self> {
        self.all(kind).next()
    }

    /// The identifier that it holds, as PostgreSQL stores it.
    pub fn name(self) -> String {
        let text = self.text().trim();
        let mut name = match text.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
            Some(quoted) => quoted.replace("\"\"", "\""),
            None => text.to_ascii_lowercase(),
        };
        name.truncate(name.floor_char_boundary(NAME_BYTES));
        name
    }

    /// The identifiers of this kind inside it.
    pub fn names(self, kind: Kind) -> Vec<String> {
        self.all(kind).map(Node::name).collect()
    }

    /// The parts of a dotted name.
    pub fn path(self) -> Vec<String> {
        self.descendants()
            .filter(|node| matches!(node.kind(), Kind::PATH_SEGMENT | Kind::PATH_SEGMENT_REF))
            .map(Node::name)
            .collect()
    }

    /// The content of a string literal, and its offset.
    pub fn string(self) -> Option<(Cow<'a, str>, usize)> {
        let text = self.text();
        let start = self.bytes().start;
        if let Some(tagged) = text.strip_prefix('$') {
            let quote = tagged.find('$')? + 2;
            let content = text.get(quote..text.len().checked_sub(quote)?)?;
            return Some((content.into(), start + quote));
        }
        let quoted = text.trim_start_matches(['e', 'E']).strip_prefix('\'')?;
        Some((
            quoted.strip_suffix('\'')?.replace("''", "'").into(),
            start + 1,
        ))
    }
}

/// The text with spaces in place of what only psql reads: its commands, and the rows after a `COPY`.
pub(crate) fn without_psql(text: &str) -> Cow<'_, str> {
    static PSQL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?im)^[ \t]*\\[a-z].*|(?<copy>^copy\b[^;]*\bfrom\s+stdin\b[^;]*;)(?s:.*?)^\\\.";
        Regex::new(pattern).expect("the pattern is valid")
    });
    PSQL.replace_all(text, |found: &Captures| {
        let kept = found.name("copy").map_or("", |copy| copy.as_str());
        let blanks = found[0][kept.len()..].bytes();
        let blanks = blanks.map(|byte| if byte == b'\n' { '\n' } else { ' ' });
        kept.chars().chain(blanks).collect::<String>()
    })
}

fn is_trivia(kind: Kind) -> bool {
    matches!(kind, Kind::WHITESPACE | Kind::COMMENT)
}

/// The offset at which the text nests too deeply, if it does.
fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut prefixes = 0;
    let mut offset = 0;
    for token in squawk_lexer::tokenize(text) {
        let word = &text[offset..offset + token.len as usize];
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
        match word {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            ";" => depth = 0,
            _ if is("case") => depth += 1,
            _ if is("end") => depth = depth.saturating_sub(1),
            _ if is("not") || word.len() == 1 && OPERATOR_CHARS.contains(word) => prefixes += 1,
            _ if word.trim().is_empty() || word.starts_with("--") || word.starts_with("/*") => {}
            _ => prefixes = 0,
        }
        if depth + prefixes > MAX_NESTING {
            return Some(offset);
        }
        offset += word.len();
    }
    None
}
