//! Why work stopped, and what may be done about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StepKey;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// What the check or the command printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The innermost step that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepKey>,
    /// The line of that step's skill that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// A check did not hold.
    Check,
    /// A `run` command did not exit 0.
    Command,
    /// An expression had no value: a timeout, a missing field, an unclear judgement.
    Error,
    /// The model kept replying without working or finishing.
    Stalled,
    /// The model gave up.
    Blocked,
    /// A person said no.
    Rejected,
    /// A person had a run undone that had not failed.
    TakenBack,
    /// A hook or a deny rule stopped the step.
    Refused,
    /// A hook stopped the whole run, or `auto` mode refused too often.
    Halted,
    /// A protected file changed.
    Protection,
    Budget,
    /// The model service or an MCP server failed.
    Service,
    /// The journal or a snapshot could not be written.
    Record,
    /// skillrun, or a tool of the program that embeds it, panicked.
    Panic,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            output: String::new(),
            step: None,
            line: None,
        }
    }

    pub fn error(message: impl ToString) -> Self {
        Self::new(FailureKind::Error, message.to_string())
    }

    pub fn with_output(self, output: impl Into<String>) -> Self {
        Self {
            output: output.into(),
            ..self
        }
    }

    /// Names the line, unless a more exact one is named already.
    pub fn at_line(self, line: usize) -> Self {
        Self {
            line: self.line.or(Some(line)),
            ..self
        }
    }

    /// The message, then the output.
    pub fn full_text(&self) -> String {
        match self.output.trim_end() {
            "" => self.message.clone(),
            output => format!("{}\n{output}", self.message),
        }
    }
}

impl FailureKind {
    /// Whether `retry`, `escalate` and `on fail fix` get a go.
    pub fn allows_retry(self) -> bool {
        matches!(
            self,
            Self::Check | Self::Command | Self::Error | Self::Stalled
        )
    }

    /// Whether `on fail` applies. The other kinds stop the run whatever the skill says.
    pub fn allows_on_fail(self) -> bool {
        self.allows_retry() || matches!(self, Self::Blocked | Self::Rejected | Self::Refused)
    }
}
