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

pub(crate) struct Keyword {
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
    word: &'static str,
    blocks: &'static [BlockKind],
    rule: Rule,
    usage: &'static str,
    meaning: &'static str,
) -> Keyword {
    Keyword {
        word,
        blocks,
        once: false,
        rule,
        usage,
        meaning,
    }
}

const fn once(
    word: &'static str,
    blocks: &'static [BlockKind],
    rule: Rule,
    usage: &'static str,
    meaning: &'static str,
) -> Keyword {
    Keyword {
        once: true,
        ..many(word, blocks, rule, usage, meaning)
    }
}

#[rustfmt::skip]
pub(crate) const KEYWORDS: &[Keyword] = &[
    many("input", &[Skill], Rule::input_, "input name: TYPE [= DEFAULT]", "A typed argument of the skill."),
    many("def", &[Skill, Library], Rule::def_, "def name(a: TYPE) = EXPR", "A reusable expression."),
    many("secret", &[Skill, Step], Rule::secret_, "secret NAME[?]", "A variable that only this scope's commands get."),
    many("limit", &[Skill, Step], Rule::limit_, "limit cost 5 | tokens 2000000 | turns 80 | time 30m", "A budget."),
    many("writes", &[Skill, Step], Rule::globs_, "writes \"GLOB\", …", "What the model may change."),
    many("protect", &[Skill, Step], Rule::globs_, "protect \"GLOB\", …", "What the model may not change."),
    many("hook", &[Skill, Step], Rule::hook_, "hook EVENT [\"MATCHER\"] EXPR", "A hook for this scope; it reads `event`."),
    once("id", &[Step], Rule::name_, "id name", "The name that other steps use for this one."),
    many("after", &[Step], Rule::names_, "after a, b | after start", "The steps to wait for, instead of all earlier ones."),
    once("when", &[Step], Rule::condition_, "when EXPR", "Otherwise the step is skipped."),
    once("for", &[Step], Rule::for_, "for item in EXPR [parallel N]", "Does the step once for each item."),
    many("require", &[Step], Rule::check_, "require EXPR [else \"message\"]", "Must hold before the work starts."),
    many("approve", &[Step], Rule::approve_, "approve \"text\" [when EXPR]", "A person agrees before the work starts."),
    many("ask", &[Step], Rule::ask_, "ask name: TYPE \"text\"", "A person gives a typed value."),
    many("run", &[Step], Rule::run_, "run [name =] `command`", "Run by the runner itself, in order."),
    once("use", &[Step], Rule::use_, "use skill(name: EXPR)", "Calls a skill; its outputs become the step's."),
    once("model", &[Step], Rule::word_, "model NAME", "The model that does the work."),
    once("agent", &[Step], Rule::word_, "agent NAME", "The agent that does the work."),
    once("context", &[Step], Rule::context_, "context fresh", "Starts from the earlier steps' summaries."),
    many("tools", &[Step], Rule::nothing_, "tools Read, Bash(git diff *)", "Exactly these tools."),
    many("output", &[Step, Exit], Rule::input_, "output name: TYPE [= EXPR]", "A value that the model returns, or a computed one."),
    many("verify", &[Step, Exit], Rule::check_, "verify EXPR [else \"message\"]", "Must hold afterwards."),
    once("retry", &[Step], Rule::retry_, "retry N [every 10s]", "How often to try again."),
    once("escalate", &[Step], Rule::word_, "escalate MODEL", "One last try, on another model."),
    once("on", &[Step, Exit], Rule::on_, "on fail stop | continue | undo | fix max N | goto ID max N", "What follows a failure."),
    many("undo", &[Step], Rule::condition_, "undo `command`", "How to take the step back."),
    many("end", &[Step], Rule::end_, "end when EXPR as \"label\"", "Skips the remaining steps."),
    once("idempotent", &[Step], Rule::nothing_, "idempotent", "The step's commands are safe to run again."),
];

impl Keyword {
    pub fn named(word: &str) -> Option<&'static Keyword> {
        KEYWORDS.iter().find(|keyword| keyword.word == word)
    }
}

/// Whether the first line that is not a comment starts with a keyword.
pub(crate) fn starts_like_statement(text: &str) -> bool {
    let line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    line.and_then(|line| line.split_whitespace().next())
        .and_then(Keyword::named)
        .is_some()
}
