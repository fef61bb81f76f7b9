//! Runs the grammar over each statement, and words its complaints.

use pest::{
    Parser as _,
    error::{ErrorVariant, InputLocation},
    iterators::Pair,
};

use super::{
    Block, BlockKind, Keyword, Name, NamedTypes, STATEMENTS, StatementSyntax,
    split::{Statement, split},
};
use crate::{Code, Diagnostic, Source, Span, diagnostic::Report};

#[derive(pest_derive::Parser)]
#[grammar = "syntax/skill.pest"]
struct Grammar;

pub(super) type Node<'a> = Pair<'a, Rule>;
pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// Adds the statements in `content` to `block`. `indent` is how far its fence is indented.
/// `types` gains those that the block names.
pub(crate) fn parse_block(
    block: &mut Block,
    kind: BlockKind,
    content: Span,
    indent: usize,
    types: &mut NamedTypes,
    report: &mut Report,
) {
    let source = report.source.clone();
    for statement in split(&source, content, report) {
        let text = source.slice(statement.span);
        let word = text
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .next()
            .unwrap_or_default();
        let word_span = Span::new(statement.span.start, statement.span.start + word.len());
        let syntax = statement_syntax(
            block,
            kind,
            word,
            if word.is_empty() {
                statement.span
            } else {
                word_span
            },
            report,
        );
        block
            .keywords
            .extend(syntax.map(|syntax| (syntax, word_span)));
        let rest = Span::new(word_span.end, statement.span.end);
        let is_read = syntax
            .filter(|_| !statement.is_broken)
            .is_some_and(|syntax| {
                let Statement { doc, .. } = statement;
                let reader = Reader {
                    source: &source,
                    text: rest,
                    indent,
                    types,
                    usage: syntax.usage,
                };
                reader
                    .statement(block, syntax, doc)
                    .map_err(|error| report.push(error))
                    .is_ok()
            });
        if let Some(named) = block
            .types
            .last()
            .filter(|it| !types.contains_key(&it.name.text))
        {
            types.insert(named.name.text.clone(), named.ty.clone());
        }
        if !is_read {
            let mut words = source
                .slice(rest)
                .split(|c: char| !c.is_alphanumeric() && c != '_');
            block
                .unparsed_names
                .extend(words.find(|word| !word.is_empty()).map(str::to_owned));
        }
    }
}

/// The statement that starts with `word`, if the block can take it.
fn statement_syntax(
    block: &Block,
    kind: BlockKind,
    word: &str,
    span: Span,
    report: &mut Report,
) -> Option<&'static StatementSyntax> {
    let Some(syntax) = StatementSyntax::named(word) else {
        let here = || {
            STATEMENTS
                .iter()
                .filter(|syntax| syntax.blocks.contains(&kind))
                .map(|syntax| syntax.word)
        };
        let message = if word.is_empty() {
            "a statement starts with a keyword".into()
        } else {
            format!("`{word}` is not a statement")
        };
        let is_continuation = matches!(word, "and" | "or" | "else");
        let hint = if is_continuation {
            "a statement goes on to the next line only inside brackets".to_owned()
        } else {
            format!(
                "a `{kind}` block takes: {}",
                here().collect::<Vec<_>>().join(", ")
            )
        };
        let synonym = match word {
            "check" | "assert" | "expect" | "ensure" => "verify",
            "if" => "when",
            "needs" | "depends" | "depends_on" | "depends-on" => "after",
            "sleep" | "poll" => "wait",
            "cleanup" | "defer" => "finally",
            "confirm" | "approval" => "approve",
            "retries" => "retry",
            "on_fail" | "on-fail" => "on",
            "rollback" => "undo",
            other => other,
        };
        report
            .add(Code::UnknownStatement, span, message)
            .hint(hint)
            .suggest(synonym, here().filter(|_| !is_continuation));
        return None;
    };
    if !syntax.blocks.contains(&kind) {
        report
            .add(
                Code::Misplaced,
                span,
                format!("`{word}` is not allowed in a `{kind}` block"),
            )
            .hint(format!("move it to a `{}` block", syntax.blocks[0]));
        return None;
    }
    if syntax.once && block.find(syntax.keyword).is_some() {
        let hint = if syntax.keyword == Keyword::When {
            "join the conditions with `and`"
        } else {
            "keep one of them"
        };
        report
            .add(
                Code::Duplicate,
                span,
                format!("a block can have only one `{word}`"),
            )
            .hint(hint);
        return None;
    }
    Some(syntax)
}

/// Reads one stretch of the source: a statement after its keyword, or the inside of a `{{ }}`.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub text: Span,
    pub indent: usize,
    pub types: &'a NamedTypes,
    pub usage: &'static str,
}

impl<'a> Reader<'a> {
    /// The rule's parts, without punctuation.
    pub fn parse(&self, rule: Rule) -> Parsed<impl Iterator<Item = Node<'a>> + use<'a>> {
        match Grammar::parse(rule, self.source.slice(self.text)) {
            Ok(nodes) => Ok(nodes.filter(is_meaningful)),
            Err(error) => Err(self.explain(&error)),
        }
    }

    pub fn span(&self, node: &Node) -> Span {
        Span::new(
            self.text.start + node.as_span().start(),
            self.text.start + node.as_span().end(),
        )
    }

    pub fn name(&self, node: &Node) -> Name {
        Name {
            text: node.as_str().to_owned(),
            span: self.span(node),
        }
    }

    pub fn error(&self, code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, self.source, span, message)
    }

    /// The next part, which the grammar promises.
    pub fn next(&self, nodes: &mut impl Iterator<Item = Node<'a>>) -> Parsed<Node<'a>> {
        nodes.next().ok_or_else(|| self.incomplete())
    }

    pub fn incomplete(&self) -> Diagnostic {
        self.error(Code::Syntax, self.text, "this statement is incomplete")
    }

    fn explain(&self, error: &pest::error::Error<Rule>) -> Diagnostic {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let rest = self
            .source
            .slice(Span::new(self.text.start + at, self.text.end));
        let found = rest.split_whitespace().next().unwrap_or_default();
        let start = self.text.end - rest.trim_start().len();
        let mut expected: Vec<_> = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } => positives
                .iter()
                .filter_map(|rule| describe(*rule))
                .collect(),
            ErrorVariant::CustomError { .. } => Vec::new(),
        };
        if expected.contains(&"a value") {
            expected = vec!["a value"];
        }
        if is_unfinished_if(self.source.slice(Span::new(self.text.start, start)))
            && expected.is_empty()
        {
            expected = vec!["`else`"];
        }
        expected.sort_unstable();
        expected.dedup();
        let message = match (expected.join(" or "), found) {
            (expected, "") => format!("expected {expected} here"),
            (expected, found) if expected.is_empty() => format!("did not expect `{found}`"),
            (expected, found) => format!("expected {expected}, but found `{found}`"),
        };
        let hint = match found.chars().next() {
            Some('&') => "write `and`".to_owned(),
            Some('|') => "write `or`".to_owned(),
            Some('!') => "write `not`".to_owned(),
            Some('n') if rest.trim_start().starts_with("not in") => {
                "write `not x in list`".to_owned()
            }
            Some('=') if !self.usage.contains('=') => "write `==` to compare".to_owned(),
            Some('\'' | '“' | '”' | '‘') => {
                "strings go between straight double quotes".to_owned()
            }
            Some(c @ ('：' | '，' | '（' | '）' | '＝' | '？')) => {
                format!("`{c}` is a full-width character; write the ASCII one")
            }
            _ => format!("write it as: {}", self.usage),
        };
        self.error(Code::Syntax, Span::new(start, start + found.len()), message)
            .with_hint(hint)
    }
}

fn is_unfinished_if(text: &str) -> bool {
    let count = |word| text.split_whitespace().filter(|it| *it == word).count();
    count("then") > count("else")
}

pub(super) fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.into_inner().filter(is_meaningful)
}

fn is_meaningful(node: &Node) -> bool {
    use Rule::*;
    !matches!(
        node.as_rule(),
        EOI | colon
            | equals
            | close
            | close_list
            | close_record
            | else_
            | when
            | as_
            | parallel
            | every
            | fail
            | max
            | if_
            | then
            | for_word
            | throughout_
            | within_
            | until
    )
}

fn describe(rule: Rule) -> Option<&'static str> {
    use Rule::*;
    Some(match rule {
        EOI => "the end of the statement",
        expr | check | verified | argument | command | number | regex | list | record | not
        | negate => "a value",
        name | word | secret | param | entry | field_type => "a name",
        type_ | choices | list_type | record_type => "a type",
        string => "a string in double quotes",
        amount => "a number",
        colon => "`:`",
        equals => "`=`",
        close => "`)`",
        close_list => "`]`",
        close_record => "`}`",
        when => "`when`",
        as_ => "`as`",
        fresh => "`fresh`",
        fail => "`fail`",
        reject => "`reject`",
        max | longest => "`max`",
        then => "`then`",
        stop | continue_ | undo | fix | goto => "what to do",
        _ => return None,
    })
}
