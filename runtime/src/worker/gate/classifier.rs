//! `auto` mode: a separate model decides the calls that no rule does.

use parking_lot::Mutex;
use skillrun_stdlib::prompts;

use super::Call;
use crate::{
    record::{Failure, FailureKind},
    worker::{Actor, agent::judge},
};

const MAX_REFUSALS_RUNNING: u32 = 3;
const MAX_REFUSALS: u32 = 20;
const MAX_CALL_BYTES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Classifier(Mutex<Refusals>);

#[derive(Default, Clone, Copy)]
struct Refusals {
    running: u32,
    total: u32,
}

impl Classifier {
    /// Why the call should not be made, if it shouldn't. The classifier sees the author's words and the call,
    /// never tool output, which anyone may have written.
    pub(super) async fn objection(
        &self,
        actor: &Actor,
        call: &Call,
    ) -> Result<Option<String>, Failure> {
        // With `</` escaped, the call can't close its own tag and go on as if it were the procedure.
        let input = call.input.to_string().replace("</", r"<\/");
        if input.len() > MAX_CALL_BYTES {
            return Ok(Some(
                "the call is too long to be judged whole; make it in smaller parts".into(),
            ));
        }
        let task = actor.run.recorder.read(|state| {
            let skill = &state.info.skill;
            let step = skill.step(&actor.step).map_or("", |step| &step.title);
            format!(
                "{}: {}\nCurrent step: {step}",
                skill.name, skill.description
            )
        });
        let root = actor.scope.root.display();
        let tool = &call.name;
        let refusals = actor
            .run
            .project
            .settings
            .auto_modes()
            .flat_map(|auto| auto.refusals());
        let rules: String = refusals
            .map(|rule| format!("\nRefuse, by the user's settings: {rule}"))
            .collect();
        let question = format!(
            "Procedure: {task}\nWorkspace: {root}{rules}\n\n<call tool=\"{tool}\">\n{input}\n</call>"
        );
        let objection = match judge::decide(actor, prompts::CLASSIFY, question, None, false).await {
            Ok(judgement) => (!judgement.holds).then_some(judgement.reason),
            Err(failure) if failure.kind == FailureKind::Error => Some(failure.message),
            Err(failure) => return Err(failure),
        };
        let mut refusals = self.0.lock();
        refusals.running = if objection.is_some() {
            refusals.running + 1
        } else {
            0
        };
        refusals.total += u32::from(objection.is_some());
        Ok(objection)
    }

    /// A model that keeps asking for what it may not have is not going to finish.
    pub(super) fn require_within_limits(&self) -> Result<(), Failure> {
        let Refusals { running, total } = *self.0.lock();
        if running < MAX_REFUSALS_RUNNING && total < MAX_REFUSALS {
            return Ok(());
        }
        let message = format!(
            "auto mode stopped the run after refusing {running} calls in a row, {total} in all"
        );
        Err(Failure::new(FailureKind::Halted, message))
    }
}
