//! A step from start to finish: `when`, `for`, then its attempts.

mod assignee;
mod attempt;
mod gates;
mod items;
pub(super) mod run_lines;
mod stop_hooks;
mod unchecked;
mod verify;

use serde_json::Value;
use skillrun_grammar::OnFail;

use super::{
    checks,
    context::StepContext,
    eval::{self, Evaluator},
    scopes, undo,
};
use crate::{
    record::{CheckKind, Event, Failure, StepEnd, StepStatus, Values},
    worker::run::{Halt, Outcome},
};

/// Records the start at once, so that the schedule sees it before the work is first polled.
pub(super) fn start(cx: StepContext) -> impl Future<Output = ()> + Send {
    cx.run().record(Event::StepStarted {
        step: cx.key.clone(),
    });
    async move {
        let used = cx.run().recorder.read(|state| state.steps[&cx.key].elapsed);
        let work = async {
            let budget = scopes::budget(&cx, &cx.step().scope, Some(cx.key.clone())).await?;
            let timed = scopes::with_timeout(&cx).await?;
            budget
                .within_time(&cx.run().recorder, used, Box::pin(perform(&timed)))
                .await?
        };
        let outcome = work.await;
        finish(&cx, outcome).await;
    }
}

/// Ends a step that will not start.
pub(super) fn skip(cx: &StepContext) {
    record_end(cx, skipped());
}

fn skipped() -> StepEnd {
    StepEnd {
        status: StepStatus::Skipped,
        ..StepEnd::default()
    }
}

async fn perform(cx: &StepContext) -> Outcome<StepEnd> {
    let step = cx.step();
    if !cx.progress(|progress| progress.entered) {
        if let Some(when) = &step.when
            && !checks::holds(cx, CheckKind::When, when, &Values::new()).await?
        {
            return Ok(skipped());
        }
        let items = match &step.each {
            Some(each) => Some(eval::items(Evaluator::new(cx).value(&each.list).await?)?),
            None => None,
        };
        enter(cx, items, cx.run().takes_snapshots).await?;
    }
    match &step.each {
        Some(each) => items::run(cx, each.parallel).await,
        None => attempt::run(cx).await,
    }
}

async fn enter(
    cx: &StepContext,
    items: Option<Vec<Value>>,
    takes_snapshot: bool,
) -> Result<(), Failure> {
    let files = &cx.run().files;
    // `rewind` goes back to the first start of one of the run's own steps.
    let is_first = || {
        cx.run()
            .recorder
            .read(|state| state.steps[&cx.key].first_snapshot.is_none())
    };
    let snapshot = if !takes_snapshot {
        None
    } else if cx.key.parent().is_none() && is_first() {
        let step = cx.key.clone();
        Some(
            files
                .with(move |snapshots| snapshots.checkpoint(step.as_str()))
                .await?,
        )
    } else {
        Some(files.snapshot().await?)
    };
    cx.run().record(Event::StepEntered {
        step: cx.key.clone(),
        items,
        snapshot,
    });
    Ok(())
}

async fn finish(cx: &StepContext, outcome: Outcome<StepEnd>) {
    let step = cx.key.clone();
    let end = match outcome {
        Ok(end) => end,
        Err(Halt::Paused) => return cx.run().record(Event::StepPaused { step }),
        Err(Halt::Failed(mut failure)) => {
            failure.step.get_or_insert_with(|| step.clone());
            if failure.kind.allows_on_fail() {
                undo::plan_early(cx).await;
            }
            let undoing = is_being_undone(cx);
            let tolerated =
                cx.step().on_fail == OnFail::Continue && failure.kind.allows_on_fail() && !undoing;
            StepEnd {
                status: if tolerated {
                    StepStatus::Tolerated
                } else {
                    StepStatus::Failed
                },
                failure: Some(failure.at_line(cx.line(cx.step().span))),
                undo: undo::of_half_run(cx),
                ..StepEnd::default()
            }
        }
    };
    record_end(cx, end);
}

fn record_end(cx: &StepContext, end: StepEnd) {
    cx.run().record(Event::StepFinished {
        step: cx.key.clone(),
        end: Box::new(end),
    });
}

/// Once an undo has started, no failure is retried or tolerated, but that of a `finally` step or of a
/// step that is set up again for the undo.
fn is_being_undone(cx: &StepContext) -> bool {
    cx.step().finally.is_none()
        && !cx.progress(|progress| progress.rebuilding)
        && cx.run().recorder.read(|state| state.undoing)
}

/// How a step or item that has stopped went, as the record has it.
pub(super) fn outcome(cx: &StepContext) -> Outcome<()> {
    match cx.end() {
        None => Err(Halt::Paused),
        Some(StepEnd {
            status: StepStatus::Failed,
            failure: Some(failure),
            ..
        }) => Err(failure.into()),
        Some(_) => Ok(()),
    }
}
