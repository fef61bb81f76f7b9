//! The two ends of a run: the hooks that open it, and the verdict, record and handoff that close it.

use std::{
    any::Any,
    panic::AssertUnwindSafe,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::sync::OnceCell;

use super::{
    Interrupt, claims, cleanup,
    context::StepContext,
    frame, scopes,
    start::survey,
    undo,
    watch::{self, Watch},
};
use crate::{
    config::hooks::EventName,
    project::restrictions,
    record::{Event, Failure, FailureKind, RunEnd, RunStatus, State, StepKey, Store, views},
    system::workspace::{Snapshots, handoff_file, head_commit},
    worker::{
        advice,
        hooks::HookEvent,
        run::{Budget, Halt, Outcome, Run},
    },
};

/// How long a run that was cut off may still take to list the files that it changed.
const LISTING_GRACE: Duration = Duration::from_secs(1);

/// A run that this process drives.
pub(super) struct LiveRun {
    /// The top of the run's own skill.
    top: StepContext,
    interrupt: Interrupt,
    /// The same, once its `let` lines and its protection are worked out.
    entered: OnceCell<StepContext>,
    has_fired_session_end: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Fresh,
    Resumed,
}

impl LiveRun {
    pub fn new(top: StepContext, interrupt: Interrupt) -> Self {
        Self {
            top,
            interrupt,
            entered: OnceCell::new(),
            has_fired_session_end: AtomicBool::new(false),
        }
    }

    pub fn run(&self) -> &Run {
        self.top.run()
    }

    /// Runs the skill until it ends or is interrupted.
    pub async fn drive(&self, start: Start) -> State {
        let recorder = &self.run().recorder;
        let used = recorder.read(|state| state.elapsed);
        let budget = Budget {
            step: None,
            limits: self.top.graph().scope.limits,
        };
        let work = Box::pin(async {
            self.open(start).await?;
            let top = self.entered().await?;
            if start == Start::Resumed {
                claims::recheck_edited(top).await?;
            }
            // A time limit that is a name is known only now.
            let named = scopes::budget(top, &top.graph().scope, None).await?;
            named
                .within_time(recorder, used, frame::run_skill(top))
                .await??;
            Ok(self.take_verdict(top).await?)
        });
        self.until_interrupted(async { budget.within_time(recorder, used, work).await? })
            .await
    }

    /// Undoes the steps inside `caller`, or all, and ends the run as failed by `cause`.
    pub async fn undo(&self, caller: Option<&StepKey>, cause: Failure) -> State {
        self.until_interrupted(async {
            // Only steps that are set up again need the skill's `let` lines and protection.
            let top = match self.run().has_cleanup {
                true => self.entered().await?,
                false => &self.top,
            };
            undo::take_back(top, caller).await;
            Err(cause.into())
        })
        .await
    }

    /// Ends the run as failed by `cause`, with no more work but its `finally` steps.
    pub async fn fail(&self, cause: Failure) -> State {
        self.until_interrupted(async { Err(cause.into()) }).await
    }

    /// Removes old runs. Those that can't be removed now are tried again after the next.
    pub fn prune(&self) {
        let project = &self.run().project;
        let store = Store::new(&project.host);
        let snapshots = self.run().files.blocking();
        let has_pruned = store
            .prune(project.config.limits.kept_runs)
            .unwrap_or_default();
        if has_pruned || snapshots.holds_abandoned_packs() {
            snapshots.sweep().ok();
        }
    }

    async fn entered(&self) -> Result<&StepContext, Failure> {
        self.entered
            .get_or_try_init(|| scopes::protect_skill(&self.top))
            .await
    }

    /// Ends the run as `work` does, or as interrupted. The `finally` steps come after either, and only a second
    /// signal stops those.
    async fn until_interrupted(&self, work: impl Future<Output = Outcome<()>>) -> State {
        let run = self.run();
        let mut end = self.race(self.interrupt.raised(), work).await;
        // Whoever closes it on a signal may not have had its turn yet, and it must get no `finally` step.
        if let (RunStatus::Interrupted, Some(conversation)) = (end.status, &run.conversation) {
            conversation.close();
        }
        let has_started = run.recorder.read(|state| !state.steps.is_empty());
        if end.status != RunStatus::Paused && has_started && run.has_cleanup {
            let has_passed = end.status == RunStatus::Passed;
            let cleaned = self
                .race(self.interrupt.raised_again(), self.clean_up(has_passed))
                .await;
            if has_passed || cleaned.status == RunStatus::Interrupted {
                end = cleaned;
            }
        }
        self.stop_commands().await;
        self.close(end).await
    }

    async fn race(
        &self,
        signal: impl Future<Output = i32>,
        work: impl Future<Output = Outcome<()>>,
    ) -> RunEnd {
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        tokio::select! {
            biased;
            signal = signal => {
                // Dropping the work kills its commands outright, so they first get the chance to end by themselves.
                self.stop_commands().await;
                RunEnd { signal: Some(signal), ..RunEnd::new(RunStatus::Interrupted, None) }
            }
            outcome = &mut work => match outcome.unwrap_or_else(|payload| Err(panicked(&*payload).into())) {
                Ok(()) => RunEnd::new(RunStatus::Passed, None),
                Err(Halt::Paused) => RunEnd::new(RunStatus::Paused, None),
                Err(Halt::Failed(failure)) => RunEnd::new(RunStatus::Failed, Some(failure)),
            },
            never = advice::listen(self.run()) => match never {},
        }
    }

    async fn stop_commands(&self) {
        self.run().hooks.stop_background(&self.top.actor());
        self.run().stop_processes().await;
    }

    async fn clean_up(&self, has_passed: bool) -> Outcome<()> {
        let top = self.entered().await?;
        // The clean-up runs even if that can't be recorded.
        let recorded = self.record_files_before_clean_up(top).await;
        cleanup::run(top).await?;
        recorded?;
        // The author's own commands may take down what the checks saw. A model's work comes before the verdict.
        let mut steps = top.graph().steps.iter();
        if has_passed && steps.any(|step| step.finally.is_some() && survey::may_give_to_model(step))
        {
            self.take_verdict(top).await?;
        }
        Ok(self.run().recorder.healthy()?)
    }

    /// Delivery must know what the `finally` steps changed, which the exit checks' tree tells where there is one.
    async fn record_files_before_clean_up(&self, top: &StepContext) -> Result<(), Failure> {
        let run = self.run();
        let is_needed = run.recorder.read(|state| {
            let info = &state.info;
            info.base_commit.is_some()
                && info.snapshot.is_some()
                && !state.undoing
                && state.ledger.tree(&top.key).is_none()
        });
        if is_needed && top.graph().steps.iter().any(|step| step.finally.is_some()) {
            let snapshot = run.files.snapshot().await?;
            run.record(Event::CleanUpStarted { snapshot });
        }
        Ok(())
    }

    async fn open(&self, start: Start) -> Result<(), Failure> {
        let run = self.run();
        let warnings = run
            .project
            .settings
            .warnings
            .iter()
            .chain(self.top.scope.hooks.warnings());
        warnings
            .chain(&run.rights.warnings())
            .chain(&restrictions::warnings(&run.project))
            .for_each(|warning| run.recorder.notice(warning));

        let is_unbegun = run
            .recorder
            .read(|state| state.steps.values().all(|step| step.started_at.is_none()));
        if is_unbegun
            && (run.takes_snapshots || run.may_be_delivered)
            && run.recorder.read(|state| state.info.snapshot.is_none())
        {
            run.record(Event::WorkspaceRecorded {
                snapshot: run.files.snapshot().await?,
            });
        }

        // A backup from before a crash lacks what the user has done since.
        self.save_losses().await;
        scopes::warn_of_near_misses(&self.top).await?;

        let name = self.top.graph().name.as_str();
        let args = self.top.frame.skill.arguments.join(" ");
        let prompt = format!("/{name} {args}");
        let prompt = prompt.trim_end();
        let source = if start == Start::Fresh {
            "startup"
        } else {
            "resume"
        };
        // These may stop a run, so a resumed run that has done nothing yet meets them again.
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
        let actor = self.top.actor();
        for event in events.into_iter().flatten() {
            let context = actor
                .hooks()
                .fire_or_fail(event, FailureKind::Refused)
                .await?;
            run.shared.opening_context.lock().extend(context);
        }
        Ok(())
    }

    /// Decides a run whose steps have all passed. It comes after the last hook, since hooks can change files.
    async fn take_verdict(&self, top: &StepContext) -> Result<(), Failure> {
        let run = self.run();
        run.hooks.stop_background(&top.actor());
        let watch = Watch::over_checks(top, top.scope.hooks.listens(EventName::SessionEnd)).await?;
        self.fire_session_end().await;
        watch.close().await?;
        claims::confirm_exit(top).await?;
        watch::close_open_seals(run).await?;
        run.recorder.healthy()?;
        run.recorder.read(|state| state.ledger.verdict(&top.key))
    }

    /// What the hooks answer changes nothing.
    async fn fire_session_end(&self) {
        if !self.has_fired_session_end.swap(true, Ordering::Relaxed) {
            self.top
                .actor()
                .hooks()
                .fire(HookEvent::SessionEnd)
                .await
                .ok();
        }
    }

    async fn close(&self, mut end: RunEnd) -> State {
        let run = self.run();
        if let Err(failure) = self.list_changes(&mut end).await {
            run.recorder
                .notice(format!("the changed files can't be listed: {failure}"));
        }
        // What is cut short here is finished by the next `resume` or `recover`.
        tokio::select! {
            () = self.save_losses() => {}
            _ = async { self.interrupt.raised().await; tokio::time::sleep(LISTING_GRACE).await } => {}
        }
        advice::hear_person(run);
        let status = end.status;
        let was_healthy = run.recorder.healthy().is_ok();
        run.record(Event::RunFinished(end));
        if let Err(failure) = run.recorder.sync()
            && was_healthy
        {
            run.recorder.notice(failure.message);
        }
        if status != RunStatus::Passed {
            self.hand_off(status).await;
        }
        self.fire_session_end().await;
        run.stop_processes().await;
        run.recorder.read(State::clone)
    }

    /// Saves what only the backup still holds of the user's work, and says how to get it back.
    async fn save_losses(&self) {
        let run = self.run();
        if !Snapshots::has_backup(&run.dir) {
            return;
        }
        match run.files.with(Snapshots::save_losses).await {
            Ok(None) => {}
            Ok(Some(losses)) => run.recorder.notice(losses.to_string()),
            Err(failure) => run.recorder.notice(format!(
                "the backup can't be compared, so it is kept whole: {failure}"
            )),
        }
    }

    async fn list_changes(&self, end: &mut RunEnd) -> Result<(), Failure> {
        let run = self.run();
        let Some(start) = run.recorder.read(|state| state.info.snapshot.clone()) else {
            return Ok(());
        };
        end.head = head_commit(&run.project.host);
        let is_out_of_budget = end
            .failure
            .as_ref()
            .is_some_and(|failure| failure.kind == FailureKind::Budget);
        let deadline = async {
            if !is_out_of_budget {
                self.interrupt.raised().await;
            }
            tokio::time::sleep(LISTING_GRACE).await;
        };
        let (now, changes) = tokio::select! {
            biased;
            found = run.files.changes_since(Some(start)) => found?,
            () = deadline => return Err(Failure::error("the run was stopped while they were read")),
        };
        end.snapshot = Some(now);
        end.changes = changes;
        Ok(())
    }

    async fn hand_off(&self, status: RunStatus) {
        let run = self.run();
        let text = run.recorder.read(views::handoff);
        match handoff_file::write(&self.top.scope.root, &self.top.graph().name, &run.id, &text) {
            Ok(path) => {
                let event = HookEvent::Handoff {
                    status: status.name(),
                    path: &path.to_string_lossy(),
                    text: &text,
                };
                // The run has ended, so what the hooks answer changes nothing.
                self.top.actor().hooks().fire(event).await.ok();
            }
            Err(error) => run.recorder.notice(format!(
                "the handoff can't be written: {error}; `skillrun show --handoff` prints it"
            )),
        }
    }
}

fn panicked(payload: &(dyn Any + Send)) -> Failure {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or_default();
    Failure::new(
        FailureKind::Panic,
        "skillrun panicked, which is a bug; please report it",
    )
    .with_output(text)
}
