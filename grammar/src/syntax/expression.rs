//! From an expression's parse tree to a [`Term`].

use std::sync::LazyLock;

use pest::pratt_parser::{Assoc, Op, PrattParser};
use serde_json::Value;

use super::{
    Argument, Comprehension, Interpolated, Name, Operator, Term, TermKind,
    parser::{Node, Parsed, Reader, Rule, children},
    split::statement_length,
};
use crate::{
    Arithmetic, Code, Comparison, Span,
    braces::{Braces, classify},
    limits,
    prose::dedent,
};

/// Loosest first.
static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    let left = |rule| Op::infix(rule, Assoc::Left);
    PrattParser::new()
        .op(left(Rule::or))
        .op(left(Rule::and))
        .op(Op::prefix(Rule::not))
        .op(left(Rule::equal)
            | left(Rule::not_equal)
            | left(Rule::less)
            | left(Rule::less_or_equal)
            | left(Rule::greater)
            | left(Rule::greater_or_equal)
            | left(Rule::in_)
            | left(Rule::matches))
        .op(left(Rule::add) | left(Rule::subtract))
        .op(left(Rule::multiply) | left(Rule::divide) | left(Rule::remainder))
        .op(Op::infix(Rule::coalesce, Assoc::Right))
        .op(Op::prefix(Rule::negate))
        .op(Op::postfix(Rule::field) | Op::postfix(Rule::arguments) | Op::postfix(Rule::index))
});

impl<'a> Reader<'a> {
    /// An outermost expression.
    pub fn term(&self, node: Node<'a>) -> Parsed<Term> {
        let is_operator = |node: &Node| {
            let rule = node.as_rule();
            operator(rule).is_some()
                || matches!(
                    rule,
                    Rule::not | Rule::negate | Rule::field | Rule::arguments | Rule::index
                )
        };
        // Every operator takes a byte, so most expressions need no counting.
        if node.as_str().len() > limits::OPERATORS
            && node
                .clone()
                .into_inner()
                .flatten()
                .filter(is_operator)
                .count()
                > limits::OPERATORS
        {
            return Err(self.error(
                Code::TooLarge,
                self.span(&node),
                "this expression has too many operators",
            ));
        }
        self.value(node)
    }

    pub fn terms(&self, nodes: &mut impl Iterator<Item = Node<'a>>) -> Parsed<Vec<Term>> {
        nodes.map(|node| self.term(node)).collect()
    }

    pub fn arguments(&self, node: Node<'a>) -> Parsed<Vec<Argument>> {
        let argument = |node| {
            let nodes = &mut children(node).peekable();
            let name = nodes
                .next_if(|node| node.as_rule() == Rule::name)
                .map(|node| self.name(&node));
            Ok(Argument {
                name,
                value: self.term(self.next(nodes)?)?,
            })
        };
        children(node).map(argument).collect()
    }

    /// A word, or a string with no `{{ }}` in it.
    pub fn fixed_text(&self, node: &Node<'a>) -> Parsed<Name> {
        if node.as_rule() != Rule::string {
            return Ok(self.name(node));
        }
        match self.value(node.clone())?.kind {
            TermKind::Literal(Value::String(text)) => Ok(Name {
                text,
                span: self.span(node),
            }),
            _ => Err(self
                .error(
                    Code::Syntax,
                    self.span(node),
                    "this string cannot hold a value",
                )
                .with_hint("write it out")),
        }
    }

    fn value(&self, node: Node<'a>) -> Parsed<Term> {
        let span = self.span(&node);
        let text = node.as_str();
        let inside = |quotes: usize| Span::new(span.start + quotes, span.end - quotes);
        let kind = match node.as_rule() {
            Rule::expr => return self.operation(node),
            Rule::string => match self.interpolated(inside(1), unescape)? {
                Interpolated { mut texts, slots } if slots.is_empty() => {
                    TermKind::Literal(texts.pop().into())
                }
                parts => TermKind::Text(parts),
            },
            Rule::command => {
                let padded = inside(if text.starts_with("``") && text.len() >= 4 {
                    2
                } else {
                    1
                });
                let shell = self.source.slice(padded).trim_start();
                let start = padded.end - shell.len();
                if shell.is_empty() || shell.contains('\0') {
                    return Err(self.error(
                        Code::InvalidValue,
                        span,
                        "a command cannot be empty or hold a NUL byte",
                    ));
                }
                let shell = Span::new(start, start + shell.trim_end().len());
                TermKind::Command(self.interpolated(shell, |text| dedent(text, self.indent))?)
            }
            Rule::regex => {
                let (pattern, flags) = text[1..].rsplit_once('/').unwrap_or_default();
                let flags = if flags.is_empty() {
                    String::new()
                } else {
                    format!("(?{flags})")
                };
                TermKind::Literal((flags + pattern).into())
            }
            Rule::number => {
                let number = text
                    .parse::<i64>()
                    .map(Value::from)
                    .or_else(|_| text.parse::<f64>().map(Value::from));
                let number = number.ok().filter(Value::is_number);
                TermKind::Literal(number.ok_or_else(|| {
                    self.error(Code::InvalidValue, span, "this number is too large")
                })?)
            }
            Rule::list => self.list(node)?,
            Rule::conditional => {
                let parts = &mut children(node);
                let mut part = || self.value(self.next(parts)?);
                TermKind::If(Box::new([part()?, part()?, part()?]))
            }
            Rule::record => {
                let entry = |node| {
                    let nodes = &mut children(node);
                    Ok((
                        self.fixed_text(&self.next(nodes)?)?,
                        self.value(self.next(nodes)?)?,
                    ))
                };
                TermKind::Record(children(node).map(entry).collect::<Parsed<_>>()?)
            }
            _ => match text {
                "true" => TermKind::Literal(true.into()),
                "false" => TermKind::Literal(false.into()),
                "null" => TermKind::Literal(Value::Null),
                name => TermKind::Name(name.to_owned()),
            },
        };
        Ok(Term { kind, span })
    }

    fn list(&self, node: Node<'a>) -> Parsed<TermKind> {
        let mut items = Vec::new();
        for part in children(node) {
            if part.as_rule() != Rule::comprehension {
                items.push(self.value(part)?);
                continue;
            }
            let parts = &mut children(part).filter(|node| node.as_rule() != Rule::in_);
            return Ok(TermKind::Comprehension(Box::new(Comprehension {
                value: items.pop().ok_or_else(|| self.incomplete())?,
                name: self.name(&self.next(parts)?),
                list: self.value(self.next(parts)?)?,
                filter: parts.next().map(|test| self.value(test)).transpose()?,
            })));
        }
        Ok(TermKind::List(items))
    }

    fn operation(&self, node: Node<'a>) -> Parsed<Term> {
        let whole = self.span(&node);
        let mut term = PRECEDENCE
            .map_primary(|node| self.value(node))
            .map_prefix(|prefix, operand| {
                let operand = Box::new(operand?);
                Ok(Term {
                    span: self.span(&prefix).to(operand.span),
                    kind: match prefix.as_rule() {
                        Rule::not => TermKind::Not(operand),
                        _ => TermKind::Negate(operand),
                    },
                })
            })
            .map_postfix(|operand, node| self.postfix(operand?, node))
            .map_infix(|left, node, right| {
                let left = Box::new(left?);
                let right = Box::new(right?);
                let operator = operator(node.as_rule()).ok_or_else(|| self.incomplete())?;
                Ok(Term {
                    span: left.span.to(right.span),
                    kind: TermKind::Binary(operator, left, right),
                })
            })
            .parse(children(node))?;
        // With the brackets around its first and last operands.
        if matches!(
            term.kind,
            TermKind::Not(_)
                | TermKind::Negate(_)
                | TermKind::Binary(..)
                | TermKind::Field(..)
                | TermKind::Index(..)
                | TermKind::Stdin(..)
                | TermKind::If(_)
        ) {
            term.span = Span::new(
                whole.start,
                whole.start + self.source.slice(whole).trim_end().len(),
            );
        }
        Ok(term)
    }

    fn postfix(&self, operand: Term, node: Node<'a>) -> Parsed<Term> {
        let span = operand.span.to(self.span(&node));
        if node.as_rule() == Rule::field {
            let name = self.name(&self.next(&mut children(node))?);
            return Ok(Term {
                kind: TermKind::Field(Box::new(operand), name),
                span,
            });
        }
        if node.as_rule() == Rule::index {
            let at = self.span(&node);
            if self.source.text()[..at.start].ends_with(char::is_whitespace) {
                let error = self.error(Code::Syntax, at, "a list follows a value here");
                return Err(error.with_hint("write an index with no space before `[`"));
            }
            let key = self.value(self.next(&mut children(node))?)?;
            return Ok(Term {
                kind: TermKind::Index(Box::new(operand), Box::new(key)),
                span,
            });
        }
        let as_name = |term: Term| match term.kind {
            TermKind::Name(text) => Ok(Name {
                text,
                span: term.span,
            }),
            _ => Err(self
                .error(Code::Syntax, span, "only a function can be called")
                .with_hint("values have no methods; write `len(x)`")),
        };
        let (namespace, name) = match operand.kind {
            TermKind::Field(command, name) if name.text == "stdin" => {
                let kind = TermKind::Stdin(command, self.arguments(node)?);
                return Ok(Term { kind, span });
            }
            TermKind::Field(namespace, name) => (Some(as_name(*namespace)?), name),
            _ => (None, as_name(operand)?),
        };
        Ok(Term {
            kind: TermKind::Call {
                namespace,
                name,
                arguments: self.arguments(node)?,
            },
            span,
        })
    }

    /// `finish` turns the text between the slots into what it stands for.
    fn interpolated(&self, span: Span, finish: impl Fn(&str) -> String) -> Parsed<Interpolated> {
        let text = self.source.slice(span);
        let mut parts = Interpolated {
            texts: Vec::new(),
            slots: Vec::new(),
        };
        let mut pending = String::new();
        let mut done = 0;
        while let Some(at) = text[done..].find("{{").map(|at| done + at) {
            // In `{{{name}}}` the outer braces are text, as in JSON.
            let at = at
                + text[at + 2..]
                    .bytes()
                    .take_while(|&byte| byte == b'{')
                    .count();
            let inside = &text[at + 2..];
            match classify(&text[..at], inside) {
                Braces::Escaped => pending += &format!("{}{{{{", &text[done..at - 1]),
                Braces::Foreign => pending += &text[done..at + 2],
                Braces::Ours => {
                    let start = span.start + at + 2;
                    let escape = "write `\\{{` for braces that are meant as text";
                    let unclosed = || {
                        self.error(
                            Code::Syntax,
                            Span::new(start - 2, start),
                            "`{{` is never closed",
                        )
                        .with_hint(escape)
                    };
                    let length = inside.find("}}").ok_or_else(unclosed)?;
                    parts
                        .texts
                        .push(finish(&(std::mem::take(&mut pending) + &text[done..at])));
                    parts.slots.push(
                        self.slot(Span::new(start, start + length))
                            .map_err(|error| error.with_hint(escape))?,
                    );
                    done = at + length + 4;
                    continue;
                }
            }
            done = at + 2;
        }
        parts.texts.push(finish(&(pending + &text[done..])));
        Ok(parts)
    }

    fn slot(&self, text: Span) -> Parsed<Term> {
        match statement_length(self.source.slice(text)) {
            Ok(length) if length == text.len() => {}
            Ok(_) => {
                return Err(self.error(
                    Code::Syntax,
                    text,
                    "expected one expression between `{{` and `}}`",
                ));
            }
            Err((_, code, message)) => return Err(self.error(code, text, message)),
        }
        let reader = Reader { text, ..*self };
        reader.term(reader.next(&mut reader.parse(Rule::condition_)?)?)
    }
}

fn operator(rule: Rule) -> Option<Operator> {
    Some(match rule {
        Rule::and => Operator::And,
        Rule::or => Operator::Or,
        Rule::coalesce => Operator::Coalesce,
        Rule::matches => Operator::Matches,
        Rule::equal => Operator::Compare(Comparison::Equal),
        Rule::not_equal => Operator::Compare(Comparison::NotEqual),
        Rule::less => Operator::Compare(Comparison::Less),
        Rule::less_or_equal => Operator::Compare(Comparison::LessOrEqual),
        Rule::greater => Operator::Compare(Comparison::Greater),
        Rule::greater_or_equal => Operator::Compare(Comparison::GreaterOrEqual),
        Rule::in_ => Operator::Compare(Comparison::In),
        Rule::add => Operator::Arithmetic(Arithmetic::Add),
        Rule::subtract => Operator::Arithmetic(Arithmetic::Subtract),
        Rule::multiply => Operator::Arithmetic(Arithmetic::Multiply),
        Rule::divide => Operator::Arithmetic(Arithmetic::Divide),
        Rule::remainder => Operator::Arithmetic(Arithmetic::Remainder),
        _ => return None,
    })
}

/// A backslash before anything else stays, so that a pattern such as `"\d+"` can be written plainly.
fn unescape(text: &str) -> String {
    let mut unescaped = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('n')) => unescaped.push('\n'),
            (_, Some('t')) => unescaped.push('\t'),
            (_, Some(quoted @ ('"' | '\\'))) => unescaped.push(quoted),
            (_, other) => unescaped.extend([c].into_iter().chain(other)),
        }
    }
    unescaped
}
