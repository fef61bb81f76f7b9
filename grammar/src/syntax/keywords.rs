//! The statements: where each may stand, how it is written and what it means.

use std::fmt;

use super::parser::Rule;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockKind {
    Skill,
    Step,
    Exit,
    /// A file of `def` lines.
    Library,
}

impl BlockKind {
    pub const NAMES: [&str; 3] = ["skill", "step", "exit"];

    pub fn named(info: &str) -> Option<BlockKind> {
        [Skill, Step, Exit]
            .into_iter()
            .zip(Self::NAMES)
            .find(|(_, name)| *name == info)
            .map(|(kind, _)| kind)
    }
}

impl fmt::Display for BlockKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES.get(*self as usize).unwrap_or(&"library"))
    }
}

/// The word that starts a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    Input,
    Def,
    Secret,
    Limit,
    Writes,
    Protect,
    Hook,
    Id,
    After,
    When,
    For,
    Require,
    Approve,
    Ask,
    Run,
    Use,
    Model,
    Agent,
    Context,
    Tools,
    Output,
    Verify,
    Retry,
    Escalate,
    On,
    Undo,
    End,
    Idempotent,
    Type,
    Let,
    Wait,
    Timeout,
    Finally,
    Manual,
    Keep,
}

/// How a statement is written, and where.
pub(crate) struct StatementSyntax {
    pub keyword: Keyword,
    pub word: &'static str,
    pub blocks: &'static [BlockKind],
    /// A block may have only one.
    pub once: bool,
    pub(super) rule: Rule,
    pub usage: &'static str,
    pub meaning: &'static str,
}

use BlockKind::{Exit, Library, Skill, Step};

const fn many(
    keyword: Keyword,
    word: &'static str,
    blocks: &'static [BlockKind],
    rule: Rule,
    usage: &'static str,
    meaning: &'static str,
) -> StatementSyntax {
    StatementSyntax {
        keyword,
        word,
        blocks,
        once: false,
        rule,
        usage,
        meaning,
    }
}

const fn once(
    keyword: Keyword,
    word: &'static str,
    blocks: &'static [BlockKind],
    rule: Rule,
    usage: &'static str,
    meaning: &'static str,
) -> StatementSyntax {
    StatementSyntax {
        once: true,
        ..many(keyword, word, blocks, rule, usage, meaning)
    }
}

#[rustfmt::skip]
pub(crate) const STATEMENTS: &[StatementSyntax] = &[
    many(Keyword::Input, "input", &[Skill], Rule::input_, "input name: TYPE [= DEFAULT]", "A typed argument of the skill."),
    many(Keyword::Def, "def", &[Skill, Library], Rule::def_, "def name(a: TYPE) = EXPR", "A reusable expression."),
    many(Keyword::Secret, "secret", &[Skill, Step], Rule::secret_, "secret NAME[?]", "A variable that only this scope's commands get."),
    many(Keyword::Limit, "limit", &[Skill, Step], Rule::limit_, "limit cost 5 | tokens 2000000 | turns 80 | time 30m", "A budget."),
    many(Keyword::Writes, "writes", &[Skill, Step], Rule::globs_, "writes \"GLOB\", …", "What the model may change."),
    many(Keyword::Protect, "protect", &[Skill, Step], Rule::globs_, "protect \"GLOB\", …", "What the model may not change."),
    many(Keyword::Hook, "hook", &[Skill, Step], Rule::hook_, "hook EVENT [\"MATCHER\"] EXPR", "A hook for this scope; it reads `event`."),
    once(Keyword::Id, "id", &[Step], Rule::name_, "id name", "The name that other steps use for this one."),
    many(Keyword::After, "after", &[Step], Rule::names_, "after a, b | after start", "The steps to wait for, instead of all earlier ones."),
    once(Keyword::When, "when", &[Step], Rule::condition_, "when EXPR", "Otherwise the step is skipped."),
    once(Keyword::For, "for", &[Step], Rule::for_, "for item in EXPR [parallel N]", "Does the step once for each item."),
    many(Keyword::Require, "require", &[Step], Rule::check_, "require EXPR [else \"message\"]", "Must hold before the work starts."),
    many(Keyword::Approve, "approve", &[Step], Rule::approve_, "approve \"text\" [within 4h] [when EXPR]", "A person agrees before the work starts."),
    many(Keyword::Ask, "ask", &[Step], Rule::ask_, "ask name: TYPE \"text\"", "A person gives a typed value."),
    many(Keyword::Run, "run", &[Step], Rule::run_, "run [name =] `command`", "Run by the runner itself, in order."),
    once(Keyword::Use, "use", &[Step], Rule::use_, "use skill(name: EXPR)", "Calls a skill; its outputs become the step's."),
    once(Keyword::Model, "model", &[Step], Rule::word_, "model NAME", "The model that does the work."),
    once(Keyword::Agent, "agent", &[Step], Rule::word_, "agent NAME", "The agent that does the work."),
    once(Keyword::Context, "context", &[Step], Rule::context_, "context fresh", "Starts from the earlier steps' summaries."),
    many(Keyword::Tools, "tools", &[Step], Rule::tools_, "tools Read, Bash(git diff *) | tools none", "Exactly these tools."),
    many(Keyword::Output, "output", &[Step, Exit], Rule::input_, "output name: TYPE [= EXPR]", "A value that the model returns, or a computed one."),
    many(Keyword::Verify, "verify", &[Step, Exit], Rule::verify_, "verify EXPR [throughout 5m [every 10s]] [else \"message\"]", "Must hold afterwards."),
    once(Keyword::Retry, "retry", &[Step], Rule::retry_, "retry N [every 10s]", "How often to try again."),
    once(Keyword::Escalate, "escalate", &[Step], Rule::word_, "escalate MODEL", "One last try, on another model."),
    once(Keyword::On, "on", &[Step, Exit], Rule::on_, "on fail stop | continue | undo | fix max N | goto ID max N; on reject goto ID max N", "What follows a failure, or only a rejection with a reason."),
    many(Keyword::Undo, "undo", &[Step], Rule::undo_, "undo [always] `command` | undo verify EXPR", "How to take the step back."),
    many(Keyword::End, "end", &[Step], Rule::end_, "end when EXPR as \"label\"", "Skips the remaining steps."),
    once(Keyword::Idempotent, "idempotent", &[Step], Rule::nothing_, "idempotent", "The step's commands are safe to run again."),
    many(Keyword::Type, "type", &[Skill], Rule::type_def_, "type Name = TYPE", "A name for a type."),
    many(Keyword::Let, "let", &[Skill], Rule::let_, "let name[: TYPE] = EXPR", "A value that is computed once, before the first step."),
    many(Keyword::Wait, "wait", &[Step], Rule::wait_, "wait 5m | wait until EXPR [every 10s] max 10m", "Waits after the work, before `verify`."),
    once(Keyword::Timeout, "timeout", &[Step], Rule::condition_, "timeout 2h", "How long each of the step's own commands may take."),
    once(Keyword::Finally, "finally", &[Step], Rule::nothing_, "finally", "The step cleans up, however the run ends."),
    once(Keyword::Manual, "manual", &[Step], Rule::nothing_, "manual", "A person does the step."),
    many(Keyword::Keep, "keep", &[Skill, Step], Rule::globs_, "keep \"GLOB\", …", "Ignored files that belong to the run, and travel with it."),
];

impl StatementSyntax {
    pub fn named(word: &str) -> Option<&'static StatementSyntax> {
        STATEMENTS.iter().find(|syntax| syntax.word == word)
    }
}

/// Whether the first line that is not a comment starts with a keyword.
pub(crate) fn starts_like_statement(text: &str) -> bool {
    let line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    line.and_then(|line| line.split_whitespace().next())
        .and_then(StatementSyntax::named)
        .is_some()
}

/// What a `limit` statement bounds.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Budget {
    Cost,
    Tokens,
    Turns,
    Time,
}

pub(crate) const BUDGETS: [(&str, Budget); 4] = [
    ("cost", Budget::Cost),
    ("tokens", Budget::Tokens),
    ("turns", Budget::Turns),
    ("time", Budget::Time),
];
