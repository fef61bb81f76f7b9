//! Taking steps back.

use skillrun_grammar::Script;

use super::{
    checks, cleanup,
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

/// Works out the `undo` commands of a step that has just failed, since a `goto` or a rewind may replace the values
/// that they read. If that can't be done, the undo tries again and reports why.
pub(super) async fn plan_early(cx: &StepContext) {
    let recorder = &cx.run().recorder;
    if let Some(lines) = recorder.read(|state| state.undo_lines_of_latest_work(&cx.key)) {
        Box::pin(plan(cx, lines)).await.ok();
    }
}

async fn plan(cx: &StepContext, lines: UndoLines) -> Result<(), Failure> {
    let outputs = known_outputs(cx, lines).await?;
    let commands = commands(cx, lines, &outputs).await?;
    cx.run().record(Event::UndoPlanned {
        step: cx.key.clone(),
        commands,
    });
    Ok(())
}

/// Undoes the steps inside `caller`, or all, newest first, and stops at the first that fails.
pub(super) async fn take_back(top: &StepContext, caller: Option<&StepKey>) {
    let run = top.run();
    let steps = run.recorder.read(|state| state.undoable(caller));
    let mut open_skills = Vec::new();
    for (position, (step, lines)) in steps.iter().enumerate() {
        run.record(Event::UndoStarted { step: step.clone() });
        let undo = async {
            if run.has_cleanup && (position == 0 || steps[position - 1].0.caller() != step.caller())
            {
                Box::pin(enter_skills(top, &steps[position..], &mut open_skills)).await?;
            }
            undo_step(top, step, *lines).await
        };
        let failure = undo.await.err();
        let failed = failure.is_some();
        run.record(Event::UndoFinished {
            step: step.clone(),
            failure,
        });
        if failed {
            return;
        }
    }
}

/// Sets up the skills around the first of the steps that are left to undo, and cleans up the `open` ones that it
/// is not in. A used skill thus holds its lock no longer than it did in the run.
async fn enter_skills(
    top: &StepContext,
    left: &[(StepKey, UndoLines)],
    open: &mut Vec<StepContext>,
) -> Result<(), Failure> {
    let skills = skills_around(top, &left[0].0).await?;
    let shared = open
        .iter()
        .zip(&skills)
        .take_while(|(was, is)| was.key == is.key)
        .count();
    for skill in open.drain(shared..).rev() {
        // A failure is on record, and the steps before the skill can still be undone.
        cleanup::run(&skill).await.ok();
    }
    for skill in skills.into_iter().skip(shared) {
        let undone = |&index: &usize| {
            let outer = skill.frame.key(index);
            left.iter().any(|(key, _)| key.is_within(&outer))
        };
        let undone: Vec<_> = (0..skill.index).filter(undone).collect();
        cleanup::set_up_for_undo(&skill, &undone).await?;
        open.push(skill);
    }
    Ok(())
}

async fn undo_step(top: &StepContext, key: &StepKey, lines: UndoLines) -> Result<(), Failure> {
    let recorder = &top.run().recorder;
    if recorder.read(|state| state.steps[key].undo_commands().is_empty()) {
        plan(&context_of(top, key).await?, lines).await?;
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
async fn context_of(top: &StepContext, key: &StepKey) -> Result<StepContext, Failure> {
    let skills = skills_around(top, key).await?;
    scopes::with_timeout(&unit_around(skills.last().unwrap_or(top), key)?).await
}

/// `top`, then the top of each used skill that this step is inside.
async fn skills_around(top: &StepContext, key: &StepKey) -> Result<Vec<StepContext>, Failure> {
    let mut skills = vec![top.clone()];
    while let Some(skill) = skills
        .last()
        .filter(|skill| skill.frame.caller != key.caller())
    {
        let callee = scopes::entered_callee(&unit_around(skill, key)?).await?;
        skills.push(callee.ok_or_else(|| forgotten(key))?);
    }
    Ok(skills)
}

/// The step or item of a skill that has this key, or that calls the one which has.
fn unit_around(top: &StepContext, key: &StepKey) -> Result<StepContext, Failure> {
    let index = (0..top.index).find(|&index| key.is_within(&top.frame.key(index)));
    let step = top.at(index.ok_or_else(|| forgotten(key))?);
    let Some(item) = key.item_of(&step.key) else {
        return Ok(step);
    };
    let value = top
        .run()
        .recorder
        .read_unmasked(|state| state.item(&item).cloned());
    Ok(StepContext {
        key: item,
        item: Some(value.ok_or_else(|| forgotten(key))?),
        ..step
    })
}

fn forgotten(key: &StepKey) -> Failure {
    Failure::error(format!(
        "`{key}` has been reopened or removed, so its values are no longer known"
    ))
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
                assumed_by: None,
            });
        }
        effect.review(&result).await?;
    }
    Ok(())
}
