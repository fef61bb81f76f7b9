//! A person as a step's worker.

use async_trait::async_trait;

use super::{Brief, Worker, prompt, run::Outcome};
use crate::record::{Decision, Need, Pending, Report};

/// Shows the step's text, and reports when the person says that it is done.
pub(super) struct ManualWorker;

#[async_trait]
impl Worker for ManualWorker {
    async fn work(&mut self, brief: &Brief<'_>) -> Outcome<Report> {
        let run = &brief.actor.run;
        let step = &brief.actor.step;
        if !run.progress(step, |progress| progress.is_confirmed) {
            let pending = Pending {
                prompt: prompt::for_person(brief).await?,
                need: Need::Approval {
                    commands: Vec::new(),
                    changes: Vec::new(),
                    diff: String::new(),
                    digest: String::new(),
                    expires: None,
                    manual: true,
                },
            };
            if run.ask(step, pending).await? == Decision::Rejected {
                return Err(run.rejection(step, "this step").into());
            }
        }
        Ok(Report::default())
    }

    fn is_model(&self) -> bool {
        false
    }
}
