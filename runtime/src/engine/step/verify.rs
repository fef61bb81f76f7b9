//! Everything after a step's work: `wait`, computed outputs, `verify`, `end when` and the closing hooks.

use serde_json::Value;
use skillrun_grammar::{Builtin, ExprKind, Work};

use crate::{
    config::hooks::EventName,
    engine::{
        checks, claims, context::StepContext, outputs, scopes, start::survey, undo, waits,
        watch::Watch,
    },
    record::{CheckKind, Event, Failure, FailureKind, StepEnd, StepStatus, UndoLines},
    worker::{dispatch::Dispatcher, hooks::HookEvent},
};

/// Takes what the work gave, and gives the end of a step that has passed.
pub(super) async fn conclude(cx: &StepContext, work: StepEnd) -> Result<StepEnd, Failure> {
    let step = cx.step();
    let has_hooks = has_closing_hooks(cx)?;
    let is_command = |kind: &ExprKind| {
        matches!(
            kind,
            ExprKind::Command(_) | ExprKind::Builtin(Builtin::ProjectCommand, _)
        )
    };
    let exprs = step
        .verifies
        .iter()
        .chain(step.waits.iter().flat_map(|wait| &wait.until))
        .map(|check| &check.expr)
        .chain(step.outputs.iter().flat_map(|output| &output.value));
    let watch = Watch::over_checks(cx, has_hooks || survey::contains(exprs, is_command)).await?;
    // A server that a model left is there for the checks of its own step.
    if matches!(step.work, Work::Model) && watch.cx.watched.is_some() && cx.scope.rights.can_write()
    {
        cx.run().processes.resume_leftovers();
    }
    let end = check_and_close(&watch.cx, work, has_hooks).await;
    watch.close().await?;
    end
}

async fn check_and_close(
    cx: &StepContext,
    work: StepEnd,
    has_hooks: bool,
) -> Result<StepEnd, Failure> {
    let step = cx.step();
    waits::run(cx, &work.outputs).await?;
    let needs_tree = !step.verifies.is_empty() && (has_hooks || is_looked_at_later(cx));
    // A later check of the exit protocol may run a model's code, and spoil what an earlier one saw.
    let is_exposed = cx.is_exit() && !claims::exposed_checks(cx).is_empty();
    let before = if is_exposed {
        Some(claims::tree(cx).await?)
    } else {
        None
    };
    let mut end = check(cx, work.clone()).await?;
    let tree = if needs_tree && before.is_none() {
        Some(claims::tree(cx).await?)
    } else {
        before
    };
    claims::record(cx, tree.clone());
    if has_hooks {
        fire_closing_hooks(cx, &end).await?;
        if let Some(tree) = tree
            && !cx.run().files.compare(&tree).await?.is_same_tree
        {
            end = check(cx, work).await?;
            claims::record(cx, Some(claims::tree(cx).await?));
        }
    }
    Ok(end)
}

async fn check(cx: &StepContext, work: StepEnd) -> Result<StepEnd, Failure> {
    let step = cx.step();
    let mut end = StepEnd {
        status: StepStatus::Passed,
        verified: work.verified || !step.verifies.is_empty(),
        ..work
    };
    for ask in &step.asks {
        let answer = cx.progress(|progress| progress.answers.get(&ask.name).cloned());
        end.outputs
            .extend(answer.map(|answer| (ask.name.clone(), answer)));
    }
    end.outputs = outputs::all(cx, &end.outputs).await?;
    if !step.undo.is_empty() && !end.outputs.is_empty() {
        cx.run().record(Event::OutputsComputed {
            step: cx.key.clone(),
            outputs: end.outputs.clone(),
        });
    }
    checks::require(
        cx,
        CheckKind::Verify,
        step.verifies.iter().collect(),
        &end.outputs,
    )
    .await?;
    for ending in &step.endings {
        if checks::holds(cx, CheckKind::EndWhen, &ending.when, &end.outputs).await? {
            end.ended = Some(ending.label.clone());
            break;
        }
    }
    end.undo = undo::commands(cx, UndoLines::All, &end.outputs).await?;
    Ok(end)
}

/// Whether the ledger will be asked if the step's checks still hold: by `passed()`, after a Stop hook, or for the
/// run's verdict.
fn is_looked_at_later(cx: &StepContext) -> bool {
    let hooks = &cx.scope.hooks;
    let takes_snapshots = cx.run().takes_snapshots;
    if cx.is_exit() && cx.frame.caller.is_none() {
        return takes_snapshots
            || cx.run().may_be_delivered
            || hooks.listens(EventName::SessionEnd);
    }
    takes_snapshots && hooks.listens(EventName::Stop) || claims::is_asked_about(cx)
}

fn has_closing_hooks(cx: &StepContext) -> Result<bool, Failure> {
    let hooks = &cx.scope.hooks;
    Ok(!cx.is_exit()
        && (hooks.listens(EventName::StepEnd)
            || hooks.listens(EventName::SubagentStop) && scopes::agent(cx)?.is_some()
            || scopes::step_hooks(cx)?.listens(EventName::Stop)))
}

/// A block counts as a failed check, so a model gets to repair it.
async fn fire_closing_hooks(cx: &StepContext, end: &StepEnd) -> Result<(), Failure> {
    let actor = cx.actor();
    let active = cx.progress(|progress| progress.tries > 0);
    let last_message = &end.summary;
    let own = scopes::step_hooks(cx)?;
    Dispatcher::new(&actor, &own)
        .fire_or_fail(
            HookEvent::Stop {
                active,
                last_message,
            },
            FailureKind::Check,
        )
        .await?;
    if let Some(agent) = scopes::agent(cx)? {
        let stop = HookEvent::SubagentStop {
            id: cx.key.as_str(),
            name: &agent.name,
            active,
            last_message,
        };
        actor.hooks().fire_or_fail(stop, FailureKind::Check).await?;
    }
    let mut outputs = Value::Object(end.outputs.clone());
    cx.run().processes.masker().mask_json(&mut outputs);
    let event = HookEvent::StepEnd {
        step: cx.key.as_str(),
        title: &cx.step().title,
        outputs: &outputs,
    };
    actor
        .hooks()
        .fire_or_fail(event, FailureKind::Check)
        .await
        .map(drop)
}
