//! A hook that has run, and the record of it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{answer::Answer, hook::Hook};
use crate::{
    base::text::clip,
    record::{Event, HookOutcome, HookRun},
    worker::Actor,
};

/// A hook with its answer.
pub(super) struct Ran {
    pub hook: Arc<Hook>,
    pub answer: Answer,
    pub duration: Duration,
}

impl Ran {
    pub async fn timed(hook: Arc<Hook>, answer: impl Future<Output = Answer>) -> Self {
        let started = Instant::now();
        let answer = answer.await;
        let duration = started.elapsed();
        tracing::debug!(event = %hook.event, scope = %hook.scope, outcome = ?answer.summary().0, ?duration, "a hook ran");
        Self {
            hook,
            answer,
            duration,
        }
    }

    pub fn record(&self, actor: &Actor) {
        let (mut outcome, message) = self.answer.summary();
        if outcome == HookOutcome::Blocked
            && (self.hook.background().is_some() || !self.hook.event.can_block())
        {
            outcome = HookOutcome::Advised;
        }
        let hook = HookRun {
            event: self.hook.event.to_string(),
            hook: self.hook.label(),
            scope: self.hook.scope.to_string(),
            outcome,
            message: clip(&message, 4000).into_owned(),
            duration_ms: self.duration.as_millis() as u64,
        };
        let step = Some(actor.step.clone());
        actor.run.record(Event::HookRan { step, hook });
    }
}
