//! A checked skill. Only the checker builds one, so the runtime can rely on every name and type in it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Expr, Frontmatter, Prose, Source, Span, Type};

/// The id of the exit protocol, which no step may take.
pub const EXIT_ID: &str = "exit";

/// A position in [`Graph::steps`].
pub type StepIndex = usize;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Graph {
    pub name: String,
    pub description: String,
    pub source: Source,
    pub frontmatter: Frontmatter,
    /// The file has no `skill`, `step` or `exit` block.
    pub plain: bool,
    /// Its steps were found in the Markdown alone: the file has no `step` block, though an overlay may.
    pub inferred: bool,
    /// All text outside the steps, shown with each of them.
    pub shared: Prose,
    pub inputs: Vec<Input>,
    pub lets: Vec<Let>,
    pub scope: Scope,
    /// It has a `limit turns` that replaces the configured one. An overlay's only adds to that.
    pub has_own_turn_limit: bool,
    /// In the order written. Steps wait only for steps in this list, and never in a cycle.
    pub steps: Vec<Step>,
    /// The exit protocol, as a step that waits for all others. It has no checks if the skill wrote none.
    pub exit: Step,
    /// The number of its steps, with those of the skills that it uses.
    pub(crate) total_steps: usize,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Input {
    pub name: String,
    pub ty: Type,
    pub default: Option<serde_json::Value>,
    pub doc: Option<String>,
    pub span: Span,
}

impl Input {
    pub fn is_required(&self) -> bool {
        self.default.is_none() && !self.ty.is_optional()
    }
}

/// A value that is computed once, before the first step.
#[derive(Debug, Clone)]
pub struct Let {
    pub name: String,
    pub ty: Type,
    pub value: Expr,
}

/// The statements that a skill and a step share.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub secrets: Vec<Secret>,
    pub limits: Limits,
    /// `limit time`, where it is a name and so is not in `limits`.
    pub time_limit: Option<Expr>,
    /// Each expression is a glob or a list of globs. Empty means that there is no `writes` line.
    pub writes: Vec<Expr>,
    pub protect: Vec<Expr>,
    pub keep: Vec<Expr>,
    pub hooks: Vec<Hook>,
}

#[derive(Debug, Clone)]
pub struct Secret {
    pub name: String,
    pub optional: bool,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// US dollars.
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
    pub turns: Option<u64>,
    pub time: Option<Duration>,
}

#[derive(Debug, Clone)]
pub struct Hook {
    /// The name of an event that hooks can have, such as `PostToolUse`.
    pub event: String,
    pub matcher: Option<String>,
    pub check: Check,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    pub id: String,
    pub title: String,
    /// The step's own text without its block. The title is not repeated, unless it is all there is.
    pub prose: Prose,
    /// The step's whole text in the source, block included.
    pub span: Span,
    /// False for a step that was only inferred; such a step may end `skipped`.
    pub has_block: bool,
    /// The skill's own file has no `verify` for it, so a model's report is held against the record.
    pub rests_on_report: bool,
    /// The steps that it waits for directly; it also waits for all that those wait for.
    pub after: Vec<StepIndex>,
    pub when: Option<Check>,
    pub each: Option<Each>,
    pub requires: Vec<Check>,
    pub asks: Vec<Ask>,
    pub approvals: Vec<Approval>,
    pub work: Work,
    /// Who works on a model step, or on the repair that `on fail fix` asks for.
    pub worker: Worker,
    pub outputs: Vec<Output>,
    pub waits: Vec<Wait>,
    pub verifies: Vec<Check>,
    /// For each of its own commands.
    pub timeout: Option<Expr>,
    /// None leaves the default: 2 for a model step that can write, else 0.
    pub retry: Option<Retry>,
    pub escalate: Option<String>,
    pub on_fail: OnFail,
    pub undo: Vec<Undo>,
    pub undo_verifies: Vec<Check>,
    /// It runs when the others have ended, however they did.
    pub finally: Option<Finally>,
    pub endings: Vec<Ending>,
    pub idempotent: bool,
    pub scope: Scope,
}

#[derive(Debug, Clone)]
pub enum Work {
    Model,
    Run(Vec<Action>),
    Use(Use),
    /// A person does it.
    Manual,
    /// The step has only checks, questions and computed outputs.
    None,
}

#[derive(Debug, Clone)]
pub struct Undo {
    pub command: Expr,
    /// It also takes back work that broke off.
    pub always: bool,
}

/// The steps that a `finally` step cleans up after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finally {
    AfterAny,
    /// Those of its [`Step::after`].
    AfterNamed,
}

/// `wait 5m`, or `wait until EXPR every 10s max 5m`.
#[derive(Debug, Clone)]
pub struct Wait {
    /// As written after `wait`.
    pub text: String,
    pub until: Option<Check>,
    pub poll: Poll,
}

/// For how long a condition is asked, and how often. Both are durations.
#[derive(Debug, Clone)]
pub struct Poll {
    pub length: Expr,
    pub every: Option<Expr>,
}

/// A `run` line.
#[derive(Debug, Clone)]
pub struct Action {
    /// The name of the result, in `run name = …`.
    pub name: Option<String>,
    /// Has the type of a command.
    pub command: Expr,
}

#[derive(Debug, Clone)]
pub struct Use {
    pub skill: Arc<Graph>,
    pub arguments: Vec<(String, Expr)>,
    pub span: Span,
}

#[derive(Debug, Clone, Default)]
pub struct Worker {
    pub model: Option<String>,
    pub agent: Option<String>,
    pub fresh_context: bool,
    /// Permission rules as written, such as `Bash(git diff *)`. None leaves the skill's, and `tools none` is empty.
    pub tools: Option<Vec<String>>,
}

/// A condition that is reported by its text: `when`, `require`, `verify`, or a hook's body.
#[derive(Debug, Clone)]
pub struct Check {
    /// A bool or a command.
    pub expr: Expr,
    /// The expression as written.
    pub text: String,
    /// The string after `else`.
    pub message: Option<Expr>,
    /// It must keep holding for this long.
    pub throughout: Option<Box<Poll>>,
}

#[derive(Debug, Clone)]
pub struct Each {
    pub name: String,
    pub list: Expr,
    /// How many items may run at once; at least 1.
    pub parallel: usize,
}

#[derive(Debug, Clone)]
pub struct Ask {
    pub name: String,
    pub ty: Type,
    pub prompt: Expr,
}

#[derive(Debug, Clone)]
pub struct Approval {
    pub prompt: Expr,
    pub when: Option<Check>,
    /// How long after the question the work may still begin.
    pub within: Option<Expr>,
}

#[derive(Debug, Clone)]
pub struct Output {
    pub name: String,
    pub ty: Type,
    pub doc: Option<String>,
    /// None when the model must return it.
    pub value: Option<Expr>,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Retry {
    pub times: u32,
    pub every: Option<Expr>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFail {
    Stop,
    Continue,
    Undo,
    Fix {
        max: u32,
    },
    /// With `only_if_rejected`, as `on reject` has it, any failure but a rejection with a reason stops the run.
    Goto {
        step: StepIndex,
        max: u32,
        only_if_rejected: bool,
    },
}

impl OnFail {
    /// The words that start its statement.
    pub fn trigger(self) -> &'static str {
        match self {
            Self::Goto {
                only_if_rejected: true,
                ..
            } => "on reject",
            _ => "on fail",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Ending {
    pub when: Check,
    pub label: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Model,
    Run,
    Use,
    Manual,
    Check,
}

impl Worker {
    /// `tools none`
    pub fn has_no_tools(&self) -> bool {
        self.tools.as_ref().is_some_and(Vec::is_empty)
    }
}

impl Step {
    pub fn kind(&self) -> StepKind {
        match self.work {
            Work::Model => StepKind::Model,
            Work::Run(_) => StepKind::Run,
            Work::Use(_) => StepKind::Use,
            Work::Manual => StepKind::Manual,
            Work::None => StepKind::Check,
        }
    }
}
