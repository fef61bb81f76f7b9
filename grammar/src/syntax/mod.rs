//! Statements and expressions as written, with no name looked up yet.

mod expression;
mod keywords;
mod parser;
mod split;
mod statement;
mod types;

use serde_json::Value;

pub(crate) use self::{
    keywords::{BUDGETS, BlockKind, Keyword, STATEMENTS, StatementSyntax, starts_like_statement},
    parser::parse_block,
    types::{NamedTypes, TYPES},
};
use crate::{Arithmetic, Comparison, Limits, Secret, Span, Type, parse_duration};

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
    Negate(Box<Term>),
    Binary(Operator, Box<Term>, Box<Term>),
    Index(Box<Term>, Box<Term>),
    Comprehension(Box<Comprehension>),
    /// The test and both branches.
    If(Box<[Term; 3]>),
    /// A command, and the arguments of its `.stdin(…)`.
    Stdin(Box<Term>, Vec<Argument>),
}

/// `[value for name in list if filter]`
pub(crate) struct Comprehension {
    pub value: Term,
    pub name: Name,
    pub list: Term,
    pub filter: Option<Term>,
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
    Arithmetic(Arithmetic),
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
    pub throughout: Option<PollClause>,
}

pub(crate) struct PollClause {
    pub length: Term,
    pub every: Option<Term>,
}

pub(crate) struct WaitStatement {
    /// After the keyword.
    pub span: Span,
    pub until: Option<Condition>,
    pub poll: PollClause,
}

pub(crate) struct LetStatement {
    pub name: Name,
    pub ty: Option<Type>,
    pub value: Term,
    pub doc: Option<String>,
}

pub(crate) struct ApproveStatement {
    pub prompt: Term,
    pub when: Option<Term>,
    pub within: Option<Term>,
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
    Fix {
        max: u32,
    },
    Goto {
        step: Name,
        max: u32,
        only_if_rejected: bool,
    },
}

/// The statements of a block, by kind. Those of one kind are in the order written.
#[derive(Default)]
pub(crate) struct Block {
    /// Each statement's keyword, and where it is.
    pub keywords: Vec<(&'static StatementSyntax, Span)>,
    /// Names that a statement with a syntax error may have declared; using one is not a second error.
    pub unparsed_names: Vec<String>,
    pub inputs: Vec<Declaration>,
    pub types: Vec<Declaration>,
    pub lets: Vec<LetStatement>,
    pub defs: Vec<Definition>,
    pub secrets: Vec<Secret>,
    pub limits: Limits,
    pub time_limit: Option<Term>,
    pub timeout: Option<Term>,
    pub waits: Vec<WaitStatement>,
    pub writes: Vec<Term>,
    pub protect: Vec<Term>,
    pub keep: Vec<Term>,
    pub hooks: Vec<HookStatement>,
    pub id: Option<Name>,
    pub after: Vec<Name>,
    pub when: Option<Term>,
    pub each: Option<Loop>,
    pub requires: Vec<Condition>,
    pub approvals: Vec<ApproveStatement>,
    pub asks: Vec<Declaration>,
    pub runs: Vec<(Option<Name>, Term)>,
    pub call: Option<(Name, Vec<Argument>)>,
    pub model: Option<Name>,
    pub agent: Option<Name>,
    pub tools: Vec<Name>,
    pub outputs: Vec<Declaration>,
    pub verifies: Vec<Condition>,
    /// How many times, and the pause between them.
    pub retry: Option<(u32, Option<Term>)>,
    pub escalate: Option<Name>,
    pub on_fail: Option<OnFailClause>,
    /// Each command, and whether it has `always`.
    pub undo: Vec<(Term, bool)>,
    pub undo_verifies: Vec<Condition>,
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

impl Term {
    /// Its value, if it is written out in full. A word such as `90s` is not, since a value may have that name.
    pub fn constant(&self) -> Option<Value> {
        self.written_out(false)
    }

    /// Its value as a default, where no name can be read.
    pub fn default_value(&self) -> Option<Value> {
        self.written_out(true)
    }

    fn written_out(&self, with_durations: bool) -> Option<Value> {
        match &self.kind {
            TermKind::Literal(value) => Some(value.clone()),
            TermKind::Name(word) if with_durations => {
                parse_duration(word).map(|_| word.as_str().into())
            }
            TermKind::List(items) => items
                .iter()
                .map(|item| item.written_out(with_durations))
                .collect(),
            TermKind::Record(fields) => fields
                .iter()
                .map(|(name, value)| Some((name.text.clone(), value.written_out(with_durations)?)))
                .collect(),
            _ => None,
        }
    }
}
