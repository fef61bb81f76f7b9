//! `auto` mode: a separate model decides the calls that no rule does.

use parking_lot::Mutex;
use serde_json::Value;
use skillrun_stdlib::prompts;

use super::Actor;
use crate::{
    policy::Refusal,
    record::{Failure, FailureKind},
};

const MAX_REFUSALS_RUNNING: u32 = 3;
const MAX_REFUSALS: u32 = 20;
const MAX_CALL_BYTES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Classifier {
    /// In a row, and in all.
    refusals: Mutex<(u32, u32)>,
}

impl Classifier {
    /// A model that keeps asking for what it may not have is not going to finish.
    pub(super) fn within_limits(&self) -> Result<(), Failure> {
        let (running, total) = *self.refusals.lock();
        if running < MAX_REFUSALS_RUNNING && total < MAX_REFUSALS {
            return Ok(());
        }
        let message = format!(
            "auto mode stopped the run after refusing {running} calls in a row, {total} in all"
        );
        Err(Failure::new(FailureKind::Halted, message))
    }
}

impl Actor {
    /// The classifier sees the author's words and the call, never tool output, which anyone may have written.
    pub(super) async fn classify(
        &self,
        tool: &str,
        input: &Value,
        refusal: Refusal,
    ) -> Result<Option<Refusal>, Failure> {
        let task = self.run.recorder.read(|state| {
            let step = state
                .info
                .skill
                .step(&self.step)
                .map_or("", |step| &step.title);
            format!(
                "{}: {}\nCurrent step: {step}",
                state.info.skill.name, state.info.skill.description
            )
        });
        // With `</` escaped, the call can't close its own tag and go on as if it were the procedure.
        let root = self.scope.root.display();
        let input = input.to_string().replace("</", r"<\/");
        let question = format!(
            "Procedure: {task}\nWorkspace: {root}\n\n<call tool=\"{tool}\">\n{input}\n</call>"
        );
        if input.len() > MAX_CALL_BYTES {
            let reason = "the call is too long to be judged whole; make it in smaller parts".into();
            return Ok(Some(Refusal {
                rule: "auto mode".into(),
                reason,
                ..refusal
            }));
        }
        let reason = match self.consult(prompts::CLASSIFY, question, None, false).await {
            Ok(judgement) if judgement.holds => None,
            Ok(judgement) => Some(judgement.reason),
            Err(failure) if failure.kind == FailureKind::Error => Some(failure.message),
            Err(failure) => return Err(failure),
        };
        let mut refusals = self.run.shared.classifier.refusals.lock();
        *refusals = if reason.is_some() {
            (refusals.0 + 1, refusals.1 + 1)
        } else {
            (0, refusals.1)
        };
        Ok(reason.map(|reason| Refusal {
            rule: "auto mode".into(),
            reason,
            ..refusal
        }))
    }
}
