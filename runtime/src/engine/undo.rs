//! Taking steps back.

use futures_util::{FutureExt, future::BoxFuture};
use skillrun_grammar::Script;

use super::{
    checks,
    commands::Effect,
    context::StepContext,
    eval::{self, Evaluator},
    outputs, scopes,
};
use crate::{
    record::{CheckKind, Event, Failure, StepKey, StepStatus, UndoCommand, UndoLines, Values},
    system::process::Exit,
    worker::run::Scope,
};

/// A step's `undo` commands. They are worked out when it passes, so that a later undo depends on nothing but the
/// journal.
pub(super) async fn commands(
    cx: &StepContext,
    lines: UndoLines,
    outputs: &Values,
) -> Result<Vec<UndoCommand>, Failure> {
    let mut commands = Vec::new();
    for action in &cx.step().undo {
        if lines == UndoLines::Always && !action.always {
            continue;
        }
        let Script { text, shown } = Evaluator::new(cx)
            .with_locals(outputs)
            .script(&action.command)
            .await?;
        commands.push(UndoCommand {
            command: shown,
            script: text,
            secrets: cx.scope.secrets.clone(),
            timeout: cx.timeout,
        });
    }
    Ok(commands)
}

/// Those of a step that failed, as the handoff shows them where an undo would leave the step alone.
pub(super) fn of_half_run(cx: &StepContext) -> Vec<UndoCommand> {
    let begun = cx.progress(|progress| progress.has_begun(cx.step().kind()));
    let listed = |command| UndoCommand {
        command,
        script: String::new(),
        secrets: Vec::new(),
        timeout: None,
    };
    cx.step()
        .undo
        .iter()
        .filter(|_| begun)
        .map(|action| listed(eval::preview(cx, &action.command)))
        .collect()
}

/// Undoes the steps inside `caller`, or all, newest first, and stops at the first that fails.
pub(super) async fn take_back(top: &StepContext, caller: Option<&StepKey>) {
    let run = top.run();
    for (step, lines) in run.recorder.read(|state| state.undoable(caller)) {
        run.record(Event::UndoStarted { step: step.clone() });
        let failure = undo_step(top, &step, lines).await.err();
        let failed = failure.is_some();
        run.record(Event::UndoFinished { step, failure });
        if failed {
            return;
        }
    }
}

async fn undo_step(top: &StepContext, key: &StepKey, lines: UndoLines) -> Result<(), Failure> {
    let recorder = &top.run().recorder;
    if recorder.read(|state| state.steps[key].undo_commands().is_empty()) {
        let cx = context_of(top, key).await?;
        let outputs = known_outputs(&cx, lines).await?;
        recorder.record(Event::UndoPlanned {
            step: key.clone(),
            commands: commands(&cx, lines, &outputs).await?,
        });
    }
    let left = recorder.read_unmasked(|state| {
        let step = &state.steps[key];
        step.undo_commands()
            .iter()
            .skip(step.undone_commands)
            .cloned()
            .collect()
    });
    run_commands(top, key, left).await?;
    let outline = recorder.read(|state| state.info.skill.step(key)?.undo);
    if outline.is_some_and(|undo| undo.has_checks) {
        let cx = context_of(top, key).await?;
        let outputs = known_outputs(&cx, lines).await?;
        checks::require(
            &cx,
            CheckKind::UndoVerify,
            cx.step().undo_verifies.iter().collect(),
            &outputs,
        )
        .await?;
    }
    Ok(())
}

/// The outputs that a step's undo can read. Work that broke off has none: one computed now could name something else.
async fn known_outputs(cx: &StepContext, lines: UndoLines) -> Result<Values, Failure> {
    if cx.status() == StepStatus::Passed {
        return Ok(eval::own_outputs(cx));
    }
    if let Some(outputs) = cx.progress(|progress| progress.outputs.clone()) {
        return Ok(outputs);
    }
    if lines == UndoLines::Always {
        return Ok(Values::new());
    }
    let step = cx.step();
    let commands = step.undo.iter().map(|undo| &undo.command);
    let exprs: Vec<_> = commands
        .chain(step.undo_verifies.iter().map(|check| &check.expr))
        .collect();
    let outputs = outputs::read_by(cx, &exprs, &Values::new()).await?;
    cx.run().record(Event::OutputsComputed {
        step: cx.key.clone(),
        outputs: outputs.clone(),
    });
    Ok(outputs)
}

/// The step or item with this key, in the skill that `top` is the top of or in one that it has called.
fn context_of<'a>(
    top: &'a StepContext,
    key: &'a StepKey,
) -> BoxFuture<'a, Result<StepContext, Failure>> {
    async move {
        let missing = || {
            Failure::error(format!(
                "`{key}` has been reopened or removed, so its values are no longer known"
            ))
        };
        let index = (0..top.index).find(|&index| key.is_within(&top.frame.key(index)));
        let units = top.at(index.ok_or_else(missing)?).units();
        let unit = units
            .into_iter()
            .find(|unit| key.is_within(&unit.key))
            .ok_or_else(missing)?;
        if unit.key == *key {
            return scopes::with_timeout(&unit).await;
        }
        context_of(
            &scopes::entered_callee(&unit).await?.ok_or_else(missing)?,
            key,
        )
        .await
    }
    .boxed()
}

async fn run_commands(
    top: &StepContext,
    step: &StepKey,
    commands: Vec<UndoCommand>,
) -> Result<(), Failure> {
    for UndoCommand {
        command,
        script,
        secrets,
        timeout,
    } in commands
    {
        let mut cx = top.with_scope(Scope {
            secrets,
            ..(*top.scope).clone()
        });
        cx.key = step.clone();
        cx.run().recorder.require_restored(&script)?;
        cx.timeout = timeout;
        let effect = Effect::admit(
            &cx,
            Script {
                text: script,
                shown: command,
            },
        )
        .await?;
        let result = effect
            .run(Event::UndoCommandStarted { step: step.clone() })
            .await?;
        if result.exit != Exit::TimedOut {
            cx.run().record(Event::UndoCommandFinished {
                step: step.clone(),
                succeeded: result.exit.success(),
            });
        }
        effect.review(&result).await?;
    }
    Ok(())
}
