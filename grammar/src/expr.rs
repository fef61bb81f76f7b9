//! Expressions after checking: every name is resolved and every call is bound.

use std::sync::Arc;

use crate::{Function, Span, StepIndex, Type};

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    /// In the file that holds the expression, which inside a [`Def`] may be a library.
    pub span: Span,
}

impl Expr {
    pub(crate) fn literal(value: impl Into<serde_json::Value>, span: Span) -> Self {
        let kind = ExprKind::Literal(value.into());
        Self { kind, span }
    }
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    Literal(serde_json::Value),
    /// A string with `{{…}}` in it: the parts, joined as text.
    Text(Vec<Expr>),
    List(Vec<Expr>),
    Record(Vec<(String, Expr)>),
    Var(Var),
    /// A field of a record or of JSON. A missing one is an error, unless `optional`.
    Field {
        of: Box<Expr>,
        name: String,
        optional: bool,
    },
    Command(Command),
    /// Reads from a command, running it first unless it is the named result of a `run`.
    Read {
        command: Box<Expr>,
        part: CommandPart,
    },
    Builtin(Builtin, Vec<Expr>),
    /// One argument per parameter, in the order of [`Def::params`].
    Call(Arc<Def>, Vec<Expr>),
    Passed(StepIndex),
    /// `items(step)`
    Items(StepIndex),
    Apply(Function, Vec<Expr>),
    /// `[value for item in list if filter]`. The first and the last read the item as a [`Var::Item`].
    Comprehension {
        value: Box<Expr>,
        list: Box<Expr>,
        filter: Option<Box<Expr>>,
    },
    If {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// `command.stdin(input)`
    Stdin {
        command: Box<Expr>,
        input: Box<Expr>,
    },
    Not(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Coalesce(Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// The pattern is a string. The checker has tried it if it was a literal.
    Matches {
        text: Box<Expr>,
        pattern: Box<Expr>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Var {
    Input(String),
    /// A value of the step itself: an output, an answer, the `for` item or a `run` result.
    Local(String),
    /// An output or answer of another step. Null if that step was skipped or tolerated.
    Output {
        step: StepIndex,
        name: String,
    },
    /// A parameter of the enclosing `def`, by position.
    Param(usize),
    /// The item of an enclosing comprehension, counted from the outermost.
    Item(usize),
    Let(String),
    /// The record `run`, with the run's `id`.
    Run,
    /// The input of a hook.
    Event,
    /// The label of the `end when` that ended the run, or null.
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandPart {
    Status,
    Output,
    Stdout,
    Lines,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// An item in a list, or text inside text.
    In,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    Len,
    Exists,
    Read,
    Changed,
    Judge,
    /// `project.command(name)`: the project's command of that name.
    ProjectCommand,
    /// `project.has(name)`: whether there is such a command.
    ProjectHas,
    /// `project.paths(name)`: the project's globs of that name.
    ProjectPaths,
    /// `project.inline_tests()`
    InlineTests,
    /// `project.inline_settings()`
    InlineSettings,
    /// A function of `tests` or `lint`.
    Evidence(crate::Evidence),
    /// `file.valid_json(path)`
    ValidJson,
    /// `file.valid_yaml(path)`
    ValidYaml,
    /// `csv.read(path)`
    CsvRead,
    /// `csv.text(rows)`
    CsvText,
    /// `sql.check(glob)`
    SqlCheck,
}

#[derive(Debug)]
pub struct Def {
    /// With its namespace, if it is from a library.
    pub name: String,
    pub params: Vec<(String, Type)>,
    pub body: Expr,
    /// The body as written.
    pub text: String,
    pub doc: Option<String>,
}

/// Shell text with holes for values.
#[derive(Debug, Clone)]
pub struct Command {
    pub pieces: Vec<Piece>,
}

#[derive(Debug, Clone)]
pub enum Piece {
    Shell(String),
    Slot(Expr, Quoting),
}

/// The quotes that surround a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    /// None, but in a place where a list must stay one word.
    OneWord,
    Single,
    Double,
}
