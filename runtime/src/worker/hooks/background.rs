//! `async` hooks: they decide nothing, and what they say reaches the model on a later turn.

use std::{sync::Arc, time::Instant};

use futures_util::FutureExt;
use tokio::task::JoinHandle;

use super::{Verdict, answer::Answer, feedback::Feedback, hook::Hook, run::Ran};
use crate::{config::hooks::EventName, worker::Actor};

#[derive(Default)]
pub(super) struct Background {
    running: Vec<Running>,
    /// Finished and recorded, but the model has not had a turn since.
    unheard: Vec<Ran>,
}

struct Running {
    hook: Arc<Hook>,
    started: Instant,
    task: JoinHandle<Ran>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Background {
    pub fn start(
        &mut self,
        hook: &Arc<Hook>,
        answer: impl Future<Output = Answer> + Send + 'static,
    ) {
        let task = tokio::spawn(Ran::timed(hook.clone(), answer));
        self.running.push(Running {
            hook: hook.clone(),
            started: Instant::now(),
            task,
        });
    }

    /// Records the hooks that have finished. With `ending`, it stops and records the rest too.
    pub fn collect(&mut self, ending: bool, actor: &Actor) {
        let over = |running: &mut Running| running.task.is_finished() || ending;
        for mut running in self.running.extract_if(.., over) {
            let finished = tokio::task::unconstrained(&mut running.task)
                .now_or_never()
                .and_then(Result::ok);
            let ran = finished.unwrap_or_else(|| Ran {
                hook: running.hook.clone(),
                answer: Answer::broken("it was still running when the run ended"),
                duration: running.started.elapsed(),
            });
            ran.record(actor);
            self.unheard.push(ran);
        }
    }

    /// Adds what finished hooks said, if `event` comes just before a turn of the model.
    pub fn deliver(&mut self, event: EventName, verdict: &mut Verdict, feedback: &Feedback) {
        if !event.precedes_a_turn() {
            return;
        }
        for Ran { hook, answer, .. } in self.unheard.drain(..) {
            let wakes = hook
                .background()
                .is_some_and(|command| command.async_rewake);
            match answer.block.filter(|_| wakes) {
                Some(reason) if event == EventName::Stop => {
                    verdict.block(hook.name(), &reason, false, feedback)
                }
                reason => verdict
                    .context
                    .extend(reason.map(|reason| feedback.tell(&reason))),
            }
            verdict
                .context
                .extend(answer.context.iter().map(|text| feedback.tell(text)));
            verdict.messages.extend(answer.messages);
        }
    }
}
