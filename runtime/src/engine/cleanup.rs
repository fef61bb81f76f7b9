//! The `finally` steps, which run when a skill's other steps have ended.

use std::collections::BTreeSet;

use futures_util::{FutureExt, future::BoxFuture};
use skillrun_grammar::{Finally, Graph, StepIndex, Work};

use super::{context::StepContext, scopes, step, watch};
use crate::{
    record::{Event, Failure, Reopening, State, StepKey, StepState, StepStatus},
    worker::run::{Halt, Outcome},
};

/// Whether the skill, or one that it uses, has a `finally` step.
pub(super) fn is_needed(graph: &Graph) -> bool {
    graph
        .skills()
        .into_iter()
        .any(|skill| finally_steps(skill).next().is_some())
}

fn finally_steps(graph: &Graph) -> impl Iterator<Item = StepIndex> {
    (0..graph.steps.len()).filter(|&index| graph.steps[index].finally.is_some())
}

/// Runs those that are still to run in the skill that `top` is the top of. A failure does not stop the later ones.
pub(super) fn run(top: &StepContext) -> BoxFuture<'_, Outcome<()>> {
    async move {
        let mut outcome = Ok(());
        // A used skill cleans up by itself, unless a signal or a limit cut it off, or an undo set it up again.
        let is_undoing = top.run().recorder.read(|state| state.undoing);
        for index in (0..top.index).rev() {
            if matches!(&top.at(index).step().work, Work::Use(call) if is_needed(&call.skill)) {
                for unit in recorded_units(top.at(index))
                    .iter()
                    .filter(|unit| is_undoing || !unit.status().is_settled())
                {
                    outcome = outcome.and(run_in_callee(unit).await);
                }
            }
        }
        for index in finally_steps(top.graph()) {
            outcome = outcome.and(run_step(top.at(index)).await);
        }
        outcome
    }
    .boxed()
}

/// The step, or its items. Those include the ones of an earlier list that an undo has brought back.
fn recorded_units(cx: StepContext) -> Vec<StepContext> {
    if cx.step().each.is_none() {
        return vec![cx];
    }
    cx.run().recorder.read_unmasked(|state| {
        let items = state.steps.keys();
        let items = items.filter(|key| key.item_of(&cx.key).as_ref() == Some(key));
        let unit = |key: &StepKey| {
            Some(StepContext {
                key: key.clone(),
                item: Some(state.item(key)?.clone()),
                ..cx.clone()
            })
        };
        items.filter_map(unit).collect()
    })
}

async fn run_in_callee(cx: &StepContext) -> Outcome<()> {
    match scopes::entered_callee(cx).await? {
        Some(callee) => run(&callee).await,
        None => Ok(()),
    }
}

async fn run_step(cx: StepContext) -> Outcome<()> {
    if cx.end().is_some() {
        return Ok(());
    }
    if !is_due(&cx) {
        step::skip(&cx);
        return Ok(());
    }
    if let Err(breach) = require_no_breach(&cx).await {
        let notice = format!(
            "`{}` did not run, since its commands may depend on protected files that have changed",
            cx.key
        );
        cx.run().recorder.notice(notice);
        return Err(breach.into());
    }
    step::start(cx.clone()).await;
    step::outcome(&cx)
}

/// Whether there is anything to clean up. A named step that its gates stopped has made nothing, and a lock that it
/// found is somebody else's.
fn is_due(cx: &StepContext) -> bool {
    let steps = &cx.graph().steps;
    cx.run().recorder.read(|state| {
        if cx.step().finally == Some(Finally::AfterNamed) {
            let mut named = cx.step().after.iter();
            return named.any(|&index| state.has_worked_since(&cx.frame.key(index), &cx.key));
        }
        let mut started = (0..steps.len())
            .filter(|&index| steps[index].finally.is_none())
            .filter_map(|index| state.steps.get(&cx.frame.key(index)));
        started.any(|step| step.started_at.is_some() && step.status != StepStatus::Skipped)
    })
}

async fn require_no_breach(cx: &StepContext) -> Result<(), Failure> {
    let run = cx.run();
    for (_, seal) in run.recorder.read(|state| state.ledger.open_seals()) {
        watch::require_intact(&run.files.compare(&seal).await?.breaches)?;
    }
    Ok(())
}

/// Takes a `finally` step to its end before it is reopened, which would forget a command that was cut off. Only that
/// command's question stops the caller: if the step fails, it has another turn later.
async fn finish(cx: &StepContext) -> Outcome<()> {
    match Box::pin(run_step(cx.clone())).await {
        Err(Halt::Paused) => Err(Halt::Paused),
        _ => Ok(()),
    }
}

/// Gets a skill ready to go on after its `finally` steps have run: what they removed is made again, and they
/// will run again.
pub(super) async fn reopen(top: &StepContext) -> Outcome<()> {
    let is_named = |cx: &StepContext| cx.step().finally == Some(Finally::AfterNamed);
    let has_passed = top.status() == StepStatus::Passed;
    // Once the exit protocol has passed, only its checks can still need anything, and only the verdict repeats them.
    let will_check = top.frame.caller.is_none() && !top.step().verifies.is_empty();
    let needed: Vec<_> = finally_steps(top.graph())
        .map(|index| top.at(index))
        .filter(|cx| !has_passed || will_check && is_named(cx))
        .collect();
    if needed
        .iter()
        .any(|cx| cx.progress(|it| it.entered && !it.rebuilding))
    {
        for cx in &needed {
            finish(cx).await?;
        }
    }
    for cx in needed {
        let has_run = cx.progress(|progress| progress.entered);
        if !has_run && cx.end().is_none() {
            continue;
        }
        if has_run && is_named(&cx) {
            cx.step()
                .after
                .iter()
                .for_each(|&named| set_up_again(&top.at(named)));
        }
        reopen_step(&cx, Reopening::Cleanup);
    }
    Ok(())
}

/// Gets a skill ready to undo these steps after its `finally` steps have run: what they removed is made again if
/// one of the steps waits for it, and they will then run again.
pub(super) async fn set_up_for_undo(
    top: &StepContext,
    undone: &[StepIndex],
) -> Result<(), Failure> {
    let schedule = top.frame.schedule();
    let awaited: BTreeSet<_> = undone
        .iter()
        .flat_map(|&index| schedule.with_prerequisites(index).split_off(1))
        .collect();
    let mut removed = BTreeSet::new();
    for cx in finally_steps(top.graph()).map(|index| top.at(index)) {
        let has_ever_started = |state: &State| {
            state
                .steps
                .get(&cx.key)
                .is_some_and(StepState::has_ever_started)
        };
        if !cx.run().recorder.read(has_ever_started) {
            continue;
        }
        let has_run = cx.progress(|progress| progress.entered);
        let is_named = cx.step().finally == Some(Finally::AfterNamed);
        let needed: Vec<_> = (cx.step().after.iter())
            .filter(|index| is_named && awaited.contains(index))
            .map(|&index| top.at(index))
            // One that is not settled was to be set up again, and the run stopped first.
            .filter(|named| {
                named.status() != StepStatus::Skipped && (has_run || !named.status().is_settled())
            })
            .collect();
        if needed.is_empty() && (is_named || !has_run) {
            continue;
        }
        if has_run && finish(&cx).await.is_err() {
            return Err(Failure::error(format!(
                "a command of `{}` was cut off; say what came of it with `--assume-done ID` or `--redo ID`",
                cx.key
            )));
        }
        for named in needed {
            set_up_again(&named);
            reopen_step(&named, Reopening::Setup);
            removed.insert(named.index);
        }
        if cx.end().is_some() || has_run {
            reopen_step(&cx, Reopening::Cleanup);
        }
    }
    // A step has more prerequisites than any that it waits for.
    let mut removed = Vec::from_iter(removed);
    removed.sort_by_key(|&index| schedule.with_prerequisites(index).len());
    for cx in removed.into_iter().map(|index| top.at(index)) {
        step::start(cx.clone()).await;
        let message = format!("`{}` could not be set up again for the undo", cx.key);
        match step::outcome(&cx) {
            Ok(()) => {}
            Err(Halt::Paused) => {
                return Err(Failure::error(message + ", since it waits for a person"));
            }
            Err(Halt::Failed(cause)) => {
                let gated = cx
                    .run()
                    .recorder
                    .read(|state| state.gated_set_up().cloned());
                let way_on = gated
                    .map(|step| format!("; `skillrun undo --redo {step}` sets it up all the same"));
                return Err(Failure {
                    message: format!("{message}: {}{}", cause.message, way_on.unwrap_or_default()),
                    ..cause
                });
            }
        }
    }
    Ok(())
}

fn reopen_step(cx: &StepContext, cause: Reopening) {
    let steps = vec![cx.key.clone()];
    cx.run().record(Event::StepsReopened { steps, cause });
}

fn set_up_again(cx: &StepContext) {
    let run = cx.run();
    let (passed, unfinished): (Vec<_>, Vec<_>) = run.recorder.read(|state| {
        let within = state.steps.iter().filter(|(key, _)| key.is_within(&cx.key));
        let begun = within.filter(|(_, step)| {
            step.status == StepStatus::Passed || !step.progress.commands.is_empty()
        });
        begun
            .map(|(key, _)| key.clone())
            .partition(|key| state.step_status(key).is_settled())
    });
    for step in unfinished {
        run.record(Event::CommandsRestarted { step });
    }
    if !passed.is_empty() {
        run.record(Event::StepsReopened {
            steps: passed,
            cause: Reopening::Setup,
        });
    }
}
