//! One skill in a run, the run's own or one that it uses: starting its steps as the schedule says.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use parking_lot::Mutex;
use skillrun_grammar::{Graph, StepIndex};
use tokio::sync::OnceCell;

use super::{
    schedule::{Next, Schedule},
    site::Site,
    start::survey,
};
use crate::{
    project::catalog::SkillFile,
    record::{Event, Failure, Reopening, State, StepEnd, StepKey, StepStatus, Values},
    worker::{
        agent::Thread,
        run::{Halt, Outcome, Run},
        tools::ShellState,
    },
};

pub(super) struct Frame {
    pub run: Arc<Run>,
    pub graph: Arc<Graph>,
    pub file: SkillFile,
    /// The `use` step that runs this skill.
    pub caller: Option<StepKey>,
    pub inputs: Values,
    pub arguments: Vec<String>,
    /// The conversation that its steps share, while no step has it.
    pub thread: Mutex<Option<Thread>>,
    /// The text that each of its conversations starts with.
    pub prefix: OnceCell<String>,
    pub shell: Arc<ShellState>,
}

impl Frame {
    pub fn new(
        run: Arc<Run>,
        graph: Arc<Graph>,
        file: SkillFile,
        caller: Option<StepKey>,
        inputs: Values,
    ) -> Self {
        let (thread, prefix, shell) = Default::default();
        Self {
            run,
            graph,
            file,
            caller,
            inputs,
            arguments: Vec::new(),
            thread,
            prefix,
            shell,
        }
    }

    pub fn schedule(&self) -> Schedule<'_> {
        Schedule::new(&self.graph, self.caller.as_ref())
    }
}

impl Site {
    /// Runs the skill that this site is the top of, and returns how its exit protocol ended.
    /// Boxed, since a step may use another skill.
    pub fn run_skill(&self) -> BoxFuture<'_, Outcome<StepEnd>> {
        async move { self.with_skill_protection().await?.drive().await }.boxed()
    }

    async fn drive(&self) -> Outcome<StepEnd> {
        let run = self.run();
        let schedule = self.frame.schedule();
        let alone = |index: StepIndex| {
            survey::runs_alone(
                &run.project.catalog,
                &self.scope,
                &self.frame.graph,
                self.at(index).step(),
            )
        };
        let mut running = FuturesUnordered::new();
        let mut positions = Default::default();
        loop {
            match run
                .recorder
                .read(|state| schedule.next(state, &mut positions, &alone))
            {
                Next::Start(index) => {
                    // An interrupt that has been raised takes effect here, before the step can start anything.
                    tokio::task::yield_now().await;
                    run.recorder.healthy()?;
                    running.push(self.at(index).start());
                }
                Next::Wait => running
                    .next()
                    .await
                    .ok_or_else(|| Failure::error("a step is recorded as running, but is not"))?,
                Next::Skip(steps) => {
                    for index in steps {
                        let end = StepEnd {
                            status: StepStatus::Skipped,
                            ..StepEnd::default()
                        };
                        run.record(Event::StepFinished {
                            step: schedule.key(index).clone(),
                            end: Box::new(end),
                        });
                    }
                }
                Next::Goto { from, reopen } => {
                    let from = schedule.key(from).clone();
                    let carried = run.recorder.read(|state| carried_from(state, &from));
                    let steps = reopen
                        .into_iter()
                        .map(|index| schedule.key(index).clone())
                        .collect();
                    // The shared conversation holds work that no longer stands.
                    self.frame.thread.lock().take();
                    run.record(Event::StepsReopened {
                        steps,
                        cause: Reopening::Goto { from, carried },
                    });
                }
                Next::Paused => return Err(Halt::Paused),
                Next::Failed { step, undo } => {
                    if undo {
                        self.undo_passed().await;
                    }
                    let failure = self.at(step).end().and_then(|end| end.failure);
                    return Err(failure
                        .unwrap_or_else(|| Failure::error("a step was cut off"))
                        .into());
                }
                Next::Passed => return Ok(self.end().unwrap_or_default()),
            }
        }
    }
}

/// What the target of a `goto` is told about the step that failed.
fn carried_from(state: &State, from: &StepKey) -> String {
    let failure = state.step_end(from).and_then(|end| end.failure.as_ref());
    let failed = failure
        .and_then(|failure| failure.step.as_ref())
        .unwrap_or(from);
    let mut text = format!(
        "The later step `{failed}` failed: {}",
        failure.map(Failure::full_text).unwrap_or_default()
    );
    if let Some(report) = state
        .steps
        .get(failed)
        .and_then(|step| step.progress.report.as_ref())
    {
        text += &format!(
            "\nIts summary: {}\nIts outputs: {}",
            report.summary,
            serde_json::Value::Object(report.outputs.clone())
        );
    }
    text
}
