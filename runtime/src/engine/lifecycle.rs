//! The two ends of a run: the hooks that open it, and the record and handoff that close it.

use super::{Interrupt, site::Site};
use crate::{
    record::{Event, Failure, FailureKind, RunEnd, RunStatus, State, Store, views},
    system::workspace::{Snapshots, handoff_file},
    worker::{
        agent::heed,
        hooks::HookEvent,
        run::{Budget, Halt, Outcome},
    },
};

impl Site {
    /// Runs the skill until it ends or is interrupted. `source` is SessionStart's: `startup` or `resume`.
    pub async fn live(&self, interrupt: &Interrupt, source: &str) -> State {
        self.until_interrupted(interrupt, async {
            let used = self.run().recorder.read(|state| state.elapsed);
            let budget = Budget {
                step: None,
                limits: self.frame.graph.scope.limits,
            };
            let work = async {
                self.open(source).await?;
                self.run_skill().await.map(drop)
            };
            budget.within_time(used, work).await?
        })
        .await
    }

    /// Ends the run as `work` does, or as interrupted.
    pub async fn until_interrupted(
        &self,
        interrupt: &Interrupt,
        work: impl Future<Output = Outcome<()>>,
    ) -> State {
        let run = self.run();
        let mut work = Box::pin(work);
        let end = |status, failure, signal| RunEnd {
            status,
            failure,
            signal,
            snapshot: None,
            changes: Vec::new(),
        };
        let end = tokio::select! {
            biased;
            signal = interrupt.raised() => end(RunStatus::Interrupted, None, Some(signal)),
            outcome = &mut work => match outcome.and_then(|()| Ok(run.recorder.healthy()?)) {
                Ok(()) => end(RunStatus::Passed, None, None),
                Err(Halt::Paused) => end(RunStatus::Paused, None, None),
                Err(Halt::Failed(failure)) => end(RunStatus::Failed, Some(failure), None),
            },
        };
        run.hooks.stop_background(&self.actor());
        // Dropping the work kills its commands outright, so they first get the chance to end by themselves.
        run.stop_processes().await;
        drop(work);
        self.close(end).await
    }

    async fn open(&self, source: &str) -> Result<(), Failure> {
        let run = self.run();
        let actor = self.actor();
        let frame = &self.frame;
        let warnings = run
            .project
            .settings
            .warnings
            .iter()
            .chain(self.scope.hooks.warnings());
        warnings
            .chain(&run.rights.warnings())
            .for_each(|warning| run.recorder.notice(warning));

        let name = frame.graph.name.as_str();
        let args = frame.arguments.join(" ");
        let prompt = format!("/{name} {args}");
        let prompt = prompt.trim_end();
        // These may stop a run, so a resumed run that has done nothing yet meets them again.
        let is_unbegun = run
            .recorder
            .read(|state| state.steps.values().all(|step| step.started_at.is_none()));
        let events = [
            is_unbegun.then_some(HookEvent::Setup),
            Some(HookEvent::SessionStart { source }),
            is_unbegun.then_some(HookEvent::UserPromptSubmit { prompt }),
            is_unbegun.then_some(HookEvent::UserPromptExpansion {
                name,
                args: &args,
                source: "skill",
                prompt,
            }),
        ];
        for event in events.into_iter().flatten() {
            let context = heed(actor.fire(event).await?, FailureKind::Refused)?;
            run.shared.opening_context.lock().extend(context);
        }
        Ok(())
    }

    async fn close(&self, mut end: RunEnd) -> State {
        let run = self.run();
        let actor = self.actor();
        if let Some(start) = run.recorder.read(|state| state.info.snapshot.clone()) {
            match run
                .snapshots
                .take()
                .and_then(|now| Ok((run.snapshots.changes(&start, &now)?, Some(now))))
            {
                Ok(found) => (end.changes, end.snapshot) = found,
                Err(error) => run
                    .recorder
                    .notice(format!("the changed files can't be listed: {error}")),
            }
        }
        let status = end.status;
        let was_healthy = run.recorder.healthy().is_ok();
        run.record(Event::RunFinished(end));
        if let Err(failure) = run.recorder.sync()
            && was_healthy
        {
            run.recorder.notice(failure.message);
        }
        // The run has ended, so what these hooks answer changes nothing.
        if status != RunStatus::Passed {
            let text = run.recorder.read(views::handoff);
            match handoff_file::write(&self.scope.root, &self.frame.graph.name, &run.id, &text) {
                Ok(path) => {
                    let event = HookEvent::Handoff {
                        status: status.name(),
                        path: &path.to_string_lossy(),
                        text: &text,
                    };
                    actor.fire(event).await.ok();
                }
                Err(error) => run.recorder.notice(format!(
                    "the handoff can't be written: {error}; `skillrun show --handoff` prints it"
                )),
            }
        }
        actor.fire(HookEvent::SessionEnd).await.ok();
        run.stop_processes().await;
        run.recorder.read(State::clone)
    }

    /// Old runs that can't be removed now are tried again after the next.
    pub fn prune(&self) {
        let project = &self.run().project;
        let store = Store::new(&project.host);
        if store
            .prune(project.config.limits.kept_runs)
            .unwrap_or_default()
        {
            Snapshots::sweep(store.dir()).ok();
        }
    }
}
