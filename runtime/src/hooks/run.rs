//! What the journal keeps of each hook that ran.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{answer::Answer, hook::Hook};
use crate::process::clip;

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

/// A hook with its answer.
pub(super) struct Ran {
    pub hook: Arc<Hook>,
    pub answer: Answer,
    pub duration: Duration,
}

impl Ran {
    pub async fn timed(hook: Arc<Hook>, answer: impl Future<Output = Answer>) -> Self {
        let started = Instant::now();
        Self { hook, answer: answer.await, duration: started.elapsed() }
    }

    pub fn record(&self) -> HookRun {
        let (mut outcome, message) = self.answer.summary();
        if outcome == HookOutcome::Blocked
            && (self.hook.background().is_some() || !self.hook.event.can_block())
        {
            outcome = HookOutcome::Advised;
        }
        HookRun {
            event: self.hook.event.to_string(),
            hook: self.hook.label(),
            scope: self.hook.scope.to_string(),
            outcome,
            message: clip(&message, 4000).into_owned(),
            duration_ms: self.duration.as_millis() as u64,
        }
    }
}
