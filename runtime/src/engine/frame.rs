//! One skill in a run, the run's own or one that it uses: starting its steps as the schedule says.

use std::sync::{Arc, OnceLock};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::Value;
use skillrun_grammar::StepIndex;
use tokio::sync::OnceCell;

use super::{
    cleanup,
    context::StepContext,
    schedule::{Next, Positions, Schedule, step_at},
    start::survey,
    step, undo,
};
use crate::{
    record::{Decision, Event, Failure, FailureKind, Reopening, State, StepEnd, StepKey},
    worker::{
        ActiveSkill, Workers,
        run::{Halt, Outcome, Run},
        tools::ShellState,
    },
};

pub(super) struct Frame {
    pub run: Arc<Run>,
    pub skill: ActiveSkill,
    /// The `use` step that runs this skill.
    pub caller: Option<StepKey>,
    pub workers: Workers,
    /// The text that all its steps share, once a worker has needed it.
    pub shared_text: OnceCell<String>,
    /// The commands that each step's prose names.
    pub named_commands: OnceLock<Vec<Vec<String>>>,
    pub shell: Arc<ShellState>,
}

impl Frame {
    pub fn new(run: Arc<Run>, skill: ActiveSkill, caller: Option<StepKey>) -> Self {
        Self {
            run,
            skill,
            caller,
            workers: Workers::default(),
            shared_text: OnceCell::new(),
            named_commands: OnceLock::new(),
            shell: Arc::default(),
        }
    }

    pub fn key(&self, index: StepIndex) -> StepKey {
        StepKey::new(self.caller.as_ref(), &step_at(&self.skill.graph, index).id)
    }

    pub fn schedule(&self) -> Schedule<'_> {
        Schedule::new(&self.skill.graph, self.caller.as_ref())
    }

    /// The steps that this one waits for, however indirectly.
    pub fn earlier_keys(&self, index: StepIndex) -> Vec<StepKey> {
        let schedule = self.schedule();
        schedule.with_prerequisites(index)[1..]
            .iter()
            .map(|&index| schedule.key(index).clone())
            .collect()
    }
}

/// Runs the skill that `top` is the top of, and returns how its exit protocol ended.
/// Boxed, since a step may use another skill.
pub(super) fn run_skill(top: &StepContext) -> BoxFuture<'_, Outcome<StepEnd>> {
    run_steps(top).boxed()
}

async fn run_steps(top: &StepContext) -> Outcome<StepEnd> {
    let run = top.run();
    super::evidence::prepare(top).await?;
    cleanup::reopen(top).await?;
    let schedule = top.frame.schedule();
    let alone = |index: StepIndex| {
        survey::runs_alone(
            &run.project.catalog,
            &top.scope,
            top.graph(),
            step_at(top.graph(), index),
        )
    };
    let mut running = FuturesUnordered::new();
    let mut positions = Positions::default();
    loop {
        match run
            .recorder
            .read(|state| schedule.next(state, &mut positions, &alone))
        {
            Next::Start(index) => {
                // An interrupt that has been raised takes effect here, before the step can start anything.
                tokio::task::yield_now().await;
                run.recorder.healthy()?;
                running.push(step::start(top.at(index)));
            }
            Next::Wait => running
                .next()
                .await
                .ok_or_else(|| Failure::error("a step is recorded as running, but is not"))?,
            Next::Skip(steps) => {
                steps
                    .into_iter()
                    .for_each(|index| step::skip(&top.at(index)));
            }
            Next::Goto { from, reopen } => {
                let from = schedule.key(from).clone();
                let carried = run.recorder.read(|state| carried_from(state, &from));
                let steps: Vec<_> = reopen
                    .into_iter()
                    .map(|index| schedule.key(index).clone())
                    .collect();
                top.frame.workers.forget();
                run.shared.recall.forget(&steps);
                run.record(Event::StepsReopened {
                    steps,
                    cause: Reopening::Goto { from, carried },
                });
            }
            Next::Paused => return Err(Halt::Paused),
            Next::Failed { step, undo } => {
                // A used skill may have tried its own undo already, and that stops here too.
                if undo && !run.recorder.read(State::has_failed_undo) {
                    undo::take_back(top, top.frame.caller.as_ref()).await;
                }
                let failure = top.at(step).end().and_then(|end| end.failure);
                return Err(failure
                    .unwrap_or_else(|| Failure::error("a step was cut off"))
                    .into());
            }
            Next::Passed => return Ok(top.end().unwrap_or_default()),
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
    if failure.is_some_and(|failure| failure.kind == FailureKind::Rejected)
        && let Some(decision) = state.decision(failed)
    {
        text += &format!("\nThey had been asked: {}", decision.prompt);
        // The model starts a new conversation, and would otherwise offer again what was turned down before.
        let rejections = state
            .decisions
            .iter()
            .filter(|made| made.step == *failed && made.decision == Decision::Rejected);
        for reason in rejections
            .rev()
            .skip(1)
            .filter_map(|made| made.signature.reason.as_ref())
        {
            text += &format!("\nThey rejected an earlier one, saying: {reason}");
        }
    }
    if let Some(report) = state
        .steps
        .get(failed)
        .and_then(|step| step.progress.report.as_ref())
    {
        text += &format!(
            "\nIts summary: {}\nIts outputs: {}",
            report.summary,
            Value::Object(report.outputs.clone())
        );
    }
    text
}
