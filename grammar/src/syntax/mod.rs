//! Statements and expressions as written, with no name looked up yet.

mod expression;
mod keywords;
mod parser;
mod split;
mod statement;

use std::time::Duration;

use serde_json::Value;

pub(crate) use self::{
    keywords::{BUDGETS, BlockKind, Keyword, STATEMENTS, StatementSyntax, starts_like_statement},
    parser::parse_block,
    statement::TYPES,
};
use crate::{Comparison, Limits, Retry, Secret, Span, Type};

#[derive(Clone)]
pub(crate) struct Name {
    pub text: String,
    pub span: Span,
}

pub(crate) struct Term {
    pub kind: TermKind,
    pub span: Span,
}

pub(crate) enum TermKind {
    Literal(Value),
    Text(Interpolated),
    Command(Interpolated),
    List(Vec<Term>),
    Record(Vec<(Name, Term)>),
    Name(String),
    Field(Box<Term>, Name),
    Call {
        namespace: Option<Name>,
        name: Name,
        arguments: Vec<Argument>,
    },
    Not(Box<Term>),
    Binary(Operator, Box<Term>, Box<Term>),
}

/// One more text than slots: a slot stands between each two.
pub(crate) struct Interpolated {
    pub texts: Vec<String>,
    pub slots: Vec<Term>,
}

#[derive(Clone, Copy)]
pub(crate) enum Operator {
    And,
    Or,
    Coalesce,
    Matches,
    Compare(Comparison),
}

pub(crate) struct Argument {
    pub name: Option<Name>,
    pub value: Term,
}

/// An input, a parameter, an output or a question: a typed name, and what follows it.
pub(crate) struct Declaration {
    pub name: Name,
    pub ty: Type,
    pub value: Option<Term>,
    pub doc: Option<String>,
}

pub(crate) struct Definition {
    pub name: Name,
    pub params: Vec<Declaration>,
    pub body: Term,
    pub doc: Option<String>,
}

pub(crate) struct Condition {
    pub test: Term,
    pub message: Option<Term>,
}

pub(crate) struct HookStatement {
    pub event: Name,
    pub matcher: Option<Name>,
    pub condition: Condition,
}

pub(crate) struct Loop {
    pub item: Name,
    pub list: Term,
    pub parallel: usize,
}

pub(crate) enum OnFailClause {
    Stop,
    Continue,
    Undo,
    Fix { max: u32 },
    Goto { step: Name, max: u32 },
}

/// The statements of a block, by kind. Those of one kind are in the order written.
#[derive(Default)]
pub(crate) struct Block {
    /// Each statement's keyword, and where it is.
    pub keywords: Vec<(&'static StatementSyntax, Span)>,
    /// Names that a statement with a syntax error may have declared; using one is not a second error.
    pub unparsed_names: Vec<String>,
    pub inputs: Vec<Declaration>,
    pub defs: Vec<Definition>,
    pub secrets: Vec<Secret>,
    pub limits: Limits,
    pub writes: Vec<Term>,
    pub protect: Vec<Term>,
    pub hooks: Vec<HookStatement>,
    pub id: Option<Name>,
    pub after: Vec<Name>,
    pub when: Option<Term>,
    pub each: Option<Loop>,
    pub requires: Vec<Condition>,
    /// The prompt, and its condition.
    pub approvals: Vec<(Term, Option<Term>)>,
    pub asks: Vec<Declaration>,
    pub runs: Vec<(Option<Name>, Term)>,
    pub call: Option<(Name, Vec<Argument>)>,
    pub model: Option<Name>,
    pub agent: Option<Name>,
    pub tools: Vec<Name>,
    pub outputs: Vec<Declaration>,
    pub verifies: Vec<Condition>,
    pub retry: Option<Retry>,
    pub escalate: Option<Name>,
    pub on_fail: Option<OnFailClause>,
    pub undo: Vec<Term>,
    pub endings: Vec<(Term, Name)>,
}

impl Block {
    /// Where the first statement with this keyword is, even one that could not be read.
    pub fn find(&self, keyword: Keyword) -> Option<Span> {
        self.keywords
            .iter()
            .find(|(syntax, _)| syntax.keyword == keyword)
            .map(|(_, span)| *span)
    }
}

/// `90s`, `1h30m`, `500ms`
fn parse_duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text)
        .ok()
        .filter(|duration| !duration.is_zero() && duration.as_secs() < u64::from(u32::MAX))
}

impl Term {
    /// Its value, if it is written out in full.
    pub fn constant(&self) -> Option<Value> {
        match &self.kind {
            TermKind::Literal(value) => Some(value.clone()),
            TermKind::List(items) => items.iter().map(Term::constant).collect(),
            TermKind::Record(fields) => fields
                .iter()
                .map(|(name, value)| Some((name.text.clone(), value.constant()?)))
                .collect(),
            _ => None,
        }
    }
}
