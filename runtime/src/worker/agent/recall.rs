//! The conversations that a stop cut short, read back from the journal.
//!
//! The journal travels in a bundle, holds no secret, and suits any model, which a provider's own messages would not.

use std::{collections::HashMap, path::Path};

use parking_lot::Mutex;
use skillrun_grammar::text_of;

use super::history::Past;
use crate::{
    model::Role,
    record::{Decision, Event, Journal, JournalError, State, StepKey, ToolOutcome},
};

/// What was said in each step that was open when the run resumed, until its model takes the step up again.
#[derive(Default)]
pub(crate) struct Recall(Mutex<HashMap<StepKey, Vec<Past>>>);

impl Recall {
    pub fn load(&self, run_dir: &Path, state: &State) -> Result<(), JournalError> {
        let open = state
            .steps
            .iter()
            .filter(|(_, step)| step.progress.has_replied && !step.status.is_settled());
        let mut steps: HashMap<_, _> = open.map(|(key, _)| (key.clone(), Vec::new())).collect();
        if !steps.is_empty() {
            Journal::replay(run_dir, |entry| match &entry.event {
                Event::StepsReopened {
                    steps: reopened, ..
                } => {
                    for (step, past) in &mut steps {
                        if reopened.iter().any(|outer| step.is_within(outer)) {
                            past.clear();
                        }
                    }
                }
                event => {
                    if let Some((step, said)) = said_in(event)
                        && let Some(past) = steps.get_mut(step)
                    {
                        past.extend(said);
                    }
                }
            })?;
        }
        *self.0.lock() = steps;
        Ok(())
    }

    pub fn has(&self, step: &StepKey) -> bool {
        self.0.lock().contains_key(step)
    }

    pub fn take(&self, step: &StepKey) -> Option<Vec<Past>> {
        self.0.lock().remove(step)
    }

    /// For steps that start again from nothing.
    pub fn forget(&self, reopened: &[StepKey]) {
        let is_reopened = |step: &StepKey| reopened.iter().any(|outer| step.is_within(outer));
        self.0.lock().retain(|step, _| !is_reopened(step));
    }
}

/// What an event added to the conversation of a step's own model, the task and advice aside.
fn said_in(event: &Event) -> Option<(&StepKey, Vec<Past>)> {
    Some(match event {
        Event::Replied(reply) if reply.role == Role::Worker => {
            let text = (!reply.text.trim().is_empty()).then(|| Past::Said(reply.text.clone()));
            let calls = reply.calls.iter().map(Past::called);
            (&reply.step, text.into_iter().chain(calls).collect())
        }
        Event::ToolFinished(run) if run.role == Role::Worker => {
            let result = Past::Result {
                text: run.output.clone(),
                is_error: run.outcome != ToolOutcome::Succeeded,
            };
            (&run.step, vec![result])
        }
        Event::AttemptFailed { step, failure } => {
            let text = format!("The step has not passed: {failure}");
            (step, vec![Past::Told(text)])
        }
        Event::Decided {
            step,
            decision: Decision::Answered { value },
            ..
        } => {
            let text = format!("The user answered: {}", text_of(value));
            (step, vec![Past::Told(text)])
        }
        _ => return None,
    })
}
