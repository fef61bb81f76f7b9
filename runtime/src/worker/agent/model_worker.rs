//! A model as a step's worker. Its turns come from a provider's API, or from an outside agent over ACP.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Thread, carry, finish, history, thread::BYTES_PER_TOKEN};
use crate::{
    record::{Failure, FailureKind, Report, StepKey},
    worker::{
        Brief, Worker,
        hooks::HookEvent,
        prompt,
        run::{Halt, Outcome},
    },
};

/// The conversation that a skill's steps share, while no step has it.
pub(crate) type SharedThread = Arc<Mutex<Option<Thread>>>;

pub(crate) struct ModelWorker {
    shared: SharedThread,
    /// The conversation of the attempt before.
    thread: Option<Thread>,
    /// The step, if the next one may go on in its conversation.
    hands_on: Option<StepKey>,
}

impl ModelWorker {
    pub fn new(shared: SharedThread) -> Self {
        Self {
            shared,
            thread: None,
            hands_on: None,
        }
    }

    async fn converse(&mut self, brief: &Brief<'_>) -> Outcome<Report> {
        let mut thread = if let Some(mut thread) = self.thread.take() {
            thread
                .texts
                .extend(brief.task.failure().map(prompt::feedback));
            thread
        } else {
            let background = prompt::background(brief);
            let mut thread = self.open_thread(brief, &background).await?;
            assign(&mut thread, brief, background).await?;
            thread
        };
        let report = finish::work(&mut thread, brief).await;
        // A conversation that broke off may hold calls with no results.
        let is_whole = matches!(
            &report,
            Ok(_)
                | Err(Halt::Failed(Failure {
                    kind: FailureKind::Stalled | FailureKind::Blocked,
                    ..
                }))
        );
        self.thread = is_whole.then_some(thread);
        report
    }

    /// The shared conversation if this step may go on in it, else a new one.
    async fn open_thread(
        &mut self,
        brief: &Brief<'_>,
        background: &str,
    ) -> Result<Thread, Failure> {
        let run = &brief.actor.run;
        let worker = &brief.step.worker;
        let model = brief.actor.model(None)?;
        // The shared conversation's tools are fixed, so a step with none has one of its own.
        let shares = worker.agent.is_none() && !worker.has_no_tools() && !brief.may_overlap;
        self.hands_on = shares.then(|| brief.actor.step.clone());
        let shared = shares.then(|| self.shared.lock().take()).flatten();
        let shared = shared.filter(|thread| {
            !worker.fresh_context && thread.model.info().name == model.info().name
        });
        let (recap, directory) = match shared {
            Some(thread) if carry::goes_on(&thread, brief, background) => {
                return Ok(thread);
            }
            Some(thread) => (history::recap(&thread), thread.directory),
            None => Default::default(),
        };
        let tools = match worker.has_no_tools() {
            true if brief.is_isolated() => [finish::item_spec()].into(),
            true => [finish::finish_spec()].into(),
            false => {
                // An agent's prefix is its own anyway, so no cache is lost by fitting the tools to it.
                let only = brief.agent.map(|_| &brief.actor.scope.rights);
                run.toolbox.for_steps(run, only).await?
            }
        };
        let mut thread = Thread::new(model, prompt::system(brief), tools);
        thread.recap = recap;
        thread.directory = directory;
        Ok(thread)
    }
}

#[async_trait]
impl Worker for ModelWorker {
    async fn work(&mut self, brief: &Brief<'_>) -> Outcome<Report> {
        let ((), report) = tokio::join!(biased; brief.actor.prepare_shell(), self.converse(brief));
        report
    }

    /// Hands the conversation on to the next step. An outside agent ends here, with what it left running.
    fn release(&mut self) {
        let thread = self
            .thread
            .take()
            .filter(|thread| thread.model.outside().is_none());
        if let Some((mut thread, step)) = thread.zip(self.hands_on.take()) {
            thread.known_steps.insert(step);
            *self.shared.lock() = Some(thread);
        }
    }
}

/// Gives the step to a conversation, with whatever that has not yet heard.
async fn assign(thread: &mut Thread, brief: &Brief<'_>, background: String) -> Result<(), Failure> {
    let actor = brief.actor;
    let task = prompt::task(brief).await?;
    let in_full = prompt::paragraphs([background.clone(), task.clone()]);
    let news = prompt::unheard_steps(brief, &mut thread.known_steps);
    let text = if thread.is_new() {
        let recap = thread.quote(
            "This is the latest of your work on those steps.",
            &thread.recap,
        );
        prompt::paragraphs([background, recap, task])
    } else {
        prompt::paragraphs([news, task])
    };
    thread.assign(text, in_full);
    if let Some(past) = actor.run.shared.recall.take(&actor.step) {
        let room = carry::most_tokens(thread, brief) as usize * BYTES_PER_TOKEN;
        thread.inherit(history::fitted(past, room));
    }
    if let Some(agent) = brief.agent {
        let start = HookEvent::SubagentStart {
            id: actor.step.as_str(),
            name: &agent.name,
        };
        thread.fire_hooks(actor, start).await?;
    }
    Ok(())
}
