//! What the journal keeps of each hook that ran.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    pub event: String,
    /// Its command, address or check, shortened to one line.
    pub hook: String,
    /// Where it was declared, such as "project settings" or "skill deploy".
    pub scope: String,
    pub outcome: HookOutcome,
    pub message: String,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookOutcome {
    /// It had nothing to say.
    Passed,
    /// It let the action go ahead, with context, a message, a permission or a changed input.
    Advised,
    Blocked,
    /// It crashed, timed out or gave an answer that can't be read.
    Broken,
}
