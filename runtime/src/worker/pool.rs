//! Which kind of worker a step gets.

use skillrun_grammar::Step;

use super::{
    Worker,
    agent::{ModelWorker, SharedThread},
    run::Run,
};

/// The workers of one skill, and what they pass on from step to step.
#[derive(Default)]
pub(crate) struct Workers {
    thread: SharedThread,
}

impl Workers {
    /// A worker that has not yet seen this step.
    pub fn assign(&self, _run: &Run, _step: &Step) -> Box<dyn Worker> {
        Box::new(ModelWorker::new(self.thread.clone()))
    }

    /// Drops what the workers remember, since it holds work that no longer stands.
    pub fn forget(&self) {
        self.thread.lock().take();
    }
}
