//! Taking in a person's advice, and putting it to a step's model.

use std::{convert::Infallible, time::Duration};

use super::{Actor, prompt::headed, run::Run};
use crate::{
    model::Role,
    record::{Advice, Event, Inbox, Signature, State, StepKey},
};

const POLL: Duration = Duration::from_millis(200);

const EARLIER: &str = "Earlier in this run, the user said:";

/// The answer to a FinishStep call that advice has overtaken.
pub(super) const NOT_YET: &str = "The step is still open: the user has written meanwhile. Act on that, then call FinishStep again.";

/// Records advice as it comes, from the run's person and from `skillrun tell`.
pub(crate) async fn listen(run: &Run) -> Infallible {
    let inbox = Inbox::new(&run.dir);
    loop {
        tokio::time::sleep(POLL).await;
        hear_person(run);
        inbox.take().into_iter().for_each(|it| record(run, it));
    }
}

/// Records what the run's person has said since they were last asked.
pub(crate) fn hear_person(run: &Run) {
    if let Some(text) = run.person.as_ref().and_then(|person| person.advice()) {
        let signature = Signature::of(&run.project.host);
        record(run, Advice { text, signature });
    }
}

fn record(run: &Run, advice: Advice) {
    run.record(run.recorder.read(|state| state.advise(advice)));
}

/// Whether there is advice that this actor must hear. Only a step's own model gets any.
pub(crate) fn is_due(actor: &Actor) -> bool {
    let run = &actor.run;
    hear_person(run);
    actor.role == Role::Worker
        && run
            .recorder
            .read(|state| state.advice.due(&actor.step).next().is_some())
}

/// The advice that is due, in words for the model. It counts as heard from now on.
pub(super) fn deliver(actor: &Actor) -> Option<String> {
    if !is_due(actor) {
        return None;
    }
    let run = &actor.run;
    let said = run
        .recorder
        .read(|state| quote(state.advice.due(&actor.step)));
    run.record(Event::AdviceHeard {
        step: actor.step.clone(),
    });
    Some(format!(
        "The user says, about this step:{said}\nFollow that. The step's limits and checks stay as they are."
    ))
}

/// The advice that other conversations have heard, for a new one.
pub(super) fn earlier(state: &State, step: &StepKey) -> String {
    headed(EARLIER, quote(state.advice.earlier(step)))
}

/// The advice that these steps have heard, for a conversation that goes on and had no part in them.
pub(super) fn heard_at(state: &State, steps: &[StepKey]) -> String {
    headed(EARLIER, quote(state.advice.heard_at(steps)))
}

fn quote<'a>(advice: impl Iterator<Item = &'a Advice>) -> String {
    advice
        .map(|advice| format!("\n<user>\n{}\n</user>", advice.text))
        .collect()
}
