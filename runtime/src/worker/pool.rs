//! Which kind of worker a step gets.

use skillrun_grammar::{Step, Work};

use super::{
    Worker,
    agent::{ModelWorker, SharedThread},
    host::{Heard, HostWorker},
    manual::ManualWorker,
    run::Run,
};

/// The workers of one skill, and what they pass on from step to step.
#[derive(Default)]
pub(crate) struct Workers {
    thread: SharedThread,
    heard: Heard,
}

impl Workers {
    /// A worker that has not yet seen this step.
    pub fn assign(&self, run: &Run, step: &Step) -> Box<dyn Worker> {
        if matches!(step.work, Work::Manual) {
            return Box::new(ManualWorker);
        }
        let model = ModelWorker::new(self.thread.clone());
        match run.conversation.as_ref().filter(|it| !it.is_closed()) {
            Some(conversation) => Box::new(HostWorker::new(
                conversation.clone(),
                self.heard.clone(),
                model,
            )),
            None => Box::new(model),
        }
    }

    /// Drops what the workers remember, since it holds work that no longer stands.
    pub fn forget(&self) {
        self.thread.lock().take();
    }
}
