//! The edits to a skill after which its run can't go on.

use crate::{
    engine::StartError,
    record::{CommandOutcome, SkillOutline, State, StepKey, StepStatus},
};

pub(super) fn check(state: &State, now: &SkillOutline) -> Result<(), StartError> {
    if state.info.skill == *now {
        return Ok(());
    }
    let edited = edited_passed_steps(state, now);
    if !edited.is_empty() {
        return Err(StartError::Usage(format!(
            "the skill was edited, and these passed steps differ or now wait for a new step: {}; put them back as \
             they were, go back before them with `skillrun rewind --to ID`, or start a new run",
            edited.join(", ")
        )));
    }
    let is_dropped = |key: &&StepKey| now.step(key).is_none() && has_effects(state, key);
    let Some(step) = state.steps.keys().find(is_dropped) else {
        return Ok(());
    };
    let renamed = step.ancestors().filter(|key| now.step(key).is_none());
    let renamed = renamed.last().unwrap_or_else(|| step.clone());
    Err(StartError::Usage(format!(
        "the skill was edited, and `{step}` is no longer in it, so what that step did would be repeated or never \
         undone; put it back, add `id {}` to it if it was renamed, or start a new run",
        renamed.id()
    )))
}

/// The steps that passed must be as they were, or the record would vouch for text that never ran.
fn edited_passed_steps<'a>(state: &'a State, now: &SkillOutline) -> Vec<&'a str> {
    let differs = |key: &&StepKey| {
        let old = state.info.skill.step(key);
        let new = now.step(key);
        let is_settled = |id: &String| {
            state
                .step_status(&StepKey::new(key.caller().as_ref(), id))
                .is_settled()
        };
        old.map(|step| &step.fingerprint) != new.map(|step| &step.fingerprint)
            || new.is_some_and(|step| !step.after.iter().all(is_settled))
    };
    let passed = state
        .steps
        .iter()
        .filter(|(key, step)| step.status == StepStatus::Passed && !key.is_exit());
    passed
        .map(|(key, _)| key)
        .filter(differs)
        .map(StepKey::as_str)
        .collect()
}

/// Whether the step owes an undo, or has a command that a resume would not just run again.
fn has_effects(state: &State, key: &StepKey) -> bool {
    let Some(outline) = state.info.skill.step(key) else {
        return false;
    };
    let mut commands = state.steps[key].progress.commands.values();
    let has_run = commands.any(|run| !matches!(run.outcome, CommandOutcome::Failed(_)));
    has_run && !outline.idempotent || state.undo_lines(key).is_some()
}
