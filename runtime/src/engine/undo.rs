//! Taking back the steps that passed.

use std::cmp::Reverse;

use skillrun_grammar::{Script, Work};

use super::{
    commands::Effect,
    context::StepContext,
    eval::{self, Evaluator},
};
use crate::{
    record::{Event, Failure, State, StepKey, StepState, StepStatus, UndoCommand, Values},
    system::process::Exit,
    worker::run::Scope,
};

/// A step's `undo` commands. They are worked out when it passes, so that a later undo depends on nothing but the
/// journal.
pub(super) async fn commands(
    cx: &StepContext,
    outputs: &Values,
) -> Result<Vec<UndoCommand>, Failure> {
    let mut commands = Vec::new();
    for action in &cx.step().undo {
        let Script { text, shown } = Evaluator::new(cx)
            .with_locals(outputs)
            .script(&action.command)
            .await?;
        commands.push(UndoCommand {
            command: shown,
            script: text,
            secrets: cx.scope.secrets.clone(),
        });
    }
    Ok(commands)
}

/// Those of a step that failed, for the handoff alone: nobody knows what state it left, so these are never run.
pub(super) fn of_half_run(cx: &StepContext) -> Vec<UndoCommand> {
    let begun = cx.progress(|progress| match cx.step().work {
        Work::Run(_) => !progress.commands.is_empty(),
        _ => !progress.calls.is_empty() || progress.callee_inputs.is_some(),
    });
    let listed = |command| UndoCommand {
        command,
        script: String::new(),
        secrets: Vec::new(),
    };
    cx.step()
        .undo
        .iter()
        .filter(|_| begun)
        .map(|action| listed(eval::preview(cx, &action.command)))
        .collect()
}

/// Undoes the passed steps of the skill that `top` is the top of, newest first, and stops at the first that fails.
pub(super) async fn undo_passed(top: &StepContext) {
    let run = top.run();
    for (step, commands) in run
        .recorder
        .read_unmasked(|state| undoable(state, top.frame.caller.as_ref()))
    {
        run.record(Event::UndoStarted { step: step.clone() });
        let failure = undo_step(top, &step, commands).await.err();
        let failed = failure.is_some();
        run.record(Event::UndoFinished { step, failure });
        if failed {
            return;
        }
    }
}

async fn undo_step(
    top: &StepContext,
    step: &StepKey,
    commands: Vec<UndoCommand>,
) -> Result<(), Failure> {
    for UndoCommand {
        command,
        script,
        secrets,
    } in commands
    {
        let mut cx = top.with_scope(Scope {
            secrets,
            ..(*top.scope).clone()
        });
        cx.key = step.clone();
        cx.run().recorder.require_restored(&script)?;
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

/// The passed steps inside `caller` that have an `undo`, newest first, with the commands that are left.
pub(super) fn undoable(
    state: &State,
    caller: Option<&StepKey>,
) -> Vec<(StepKey, Vec<UndoCommand>)> {
    let is_inside = |key: &StepKey| caller.is_none_or(|caller| key.is_within(caller));
    let mut steps: Vec<_> = state
        .steps
        .iter()
        .filter(|(key, step)| step.status == StepStatus::Passed && is_inside(key))
        .collect();
    steps.sort_by_key(|(_, step)| Reverse(step.finished_as));
    let left = |(key, step): (&StepKey, &StepState)| {
        let all = Some(&step.end.as_ref()?.undo).filter(|all| !all.is_empty())?;
        Some((
            key.clone(),
            all.iter().skip(step.undone_commands).cloned().collect(),
        ))
    };
    steps.into_iter().filter_map(left).collect()
}
