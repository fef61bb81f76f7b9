//! Which `idempotent` steps run again on another machine, to make the ignored files that stayed behind.
//!
//! One that another effect followed is held back: a backup that is taken again after the migration is no backup.

use std::time::{Duration, UNIX_EPOCH};

use indexmap::IndexSet;
use skillrun_grammar::StepKind;

use super::{BundleError, Result};
use crate::{
    base::text::shell_word,
    record::{
        Entry, Event, Reopening, State, StepKey, StepStatus,
        views::{Effect, EffectKind},
    },
    system::workspace::Snapshots,
};

/// How far a file's times may lag behind the clock.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// A passed step or item whose commands are safe to repeat.
struct Repeatable<'a> {
    key: &'a StepKey,
    /// Another step has had an effect since.
    is_followed: bool,
}

/// The steps, as `--redo` names them, that are held back and wrote ignored files.
pub(super) fn undecided(
    entries: &[Entry],
    state: &State,
    snapshots: &Snapshots,
) -> Result<Vec<StepKey>> {
    let followed = repeatable(entries, state)
        .into_iter()
        .filter(|step| step.is_followed);
    let followed: IndexSet<_> = followed.map(|step| whole(step.key)).collect();
    if followed.is_empty() || has_ended(state) {
        return Ok(Vec::new());
    }
    let written = snapshots.times_of_ignored()?;
    let wrote = |step: &StepKey| {
        let mut times = entries.iter().filter_map(|entry| match &entry.event {
            Event::CommandStarted { step: key, .. } | Event::CommandFinished { step: key, .. }
                if key.is_within(step) =>
            {
                Some(UNIX_EPOCH + entry.at.as_duration().unsigned_abs())
            }
            _ => None,
        });
        let period = times.next().zip(times.next_back());
        period.is_some_and(|(start, end)| {
            written
                .range(start - FILE_CLOCK_TICK..)
                .next()
                .is_some_and(|time| *time <= end)
        })
    };
    Ok(followed.into_iter().filter(wrote).collect())
}

/// The events that close an import. `undecided` is as the exporter found it, and none if it didn't look.
/// `decide` gives a person's choice for a step that is held back: whether to run it again.
pub(super) fn events(
    entries: &[Entry],
    state: &State,
    undecided: Option<&[StepKey]>,
    mut decide: impl FnMut(&StepKey) -> Option<bool>,
) -> Result<Vec<Event>> {
    if has_ended(state) {
        return Ok(Vec::new());
    }
    let steps = repeatable(entries, state);
    let held_back: IndexSet<_> = steps
        .iter()
        .filter(|step| step.is_followed)
        .map(|step| whole(step.key))
        .collect();
    let mut events = Vec::new();
    let mut left = IndexSet::new();
    for step in held_back {
        let id = shell_word(step.as_str());
        match decide(&step) {
            Some(true) => continue,
            Some(false) => {}
            None if undecided.is_none_or(|steps| steps.contains(&step)) => {
                return Err(BundleError::Undecided(id));
            }
            None => events.push(Event::Notice {
                text: format!("`{step}` is not run again here, since other effects came after it"),
            }),
        }
        left.insert(step);
    }
    let is_repeated = |key: &&StepKey| !left.contains(&whole(key));
    let repeated = steps.iter().map(|step| step.key).filter(is_repeated);
    let around = repeated.flat_map(StepKey::ancestors);
    let steps: IndexSet<_> = around
        .filter(|key| state.step_status(key) == StepStatus::Passed)
        .collect();
    events.extend((!steps.is_empty()).then(|| Event::StepsReopened {
        steps: steps.into_iter().collect(),
        cause: Reopening::Import,
    }));
    Ok(events)
}

fn repeatable<'a>(entries: &[Entry], state: &'a State) -> Vec<Repeatable<'a>> {
    // A model's edits travel, and are not made again.
    let is_effect =
        |entry: &Entry| Effect::of(entry).is_some_and(|effect| effect.kind != EffectKind::Edit);
    let since_last_effect = &entries[entries.iter().rposition(is_effect).unwrap_or_default()..];
    let finished = since_last_effect
        .iter()
        .filter_map(|entry| match &entry.event {
            Event::CommandFinished { step, .. } => Some(whole(step)),
            _ => None,
        });
    let latest: IndexSet<_> = finished.collect();
    let is_repeatable = |key: &&StepKey| {
        let outline = state.info.skill.step(key);
        let progress = &state.steps[*key].progress;
        let has_run = !progress.commands.is_empty()
            || progress
                .items
                .as_ref()
                .is_some_and(|items| !items.is_empty());
        has_run
            && state.step_status(key) == StepStatus::Passed
            && outline.is_some_and(|step| step.kind == StepKind::Run && step.idempotent)
    };
    let steps = state.steps.keys().filter(is_repeatable);
    steps
        .map(|key| Repeatable {
            key,
            is_followed: !latest.contains(&whole(key)),
        })
        .collect()
}

fn has_ended(state: &State) -> bool {
    state.undoing || state.outputs().is_some()
}

/// The `for` step of an item. Any other step is its own.
fn whole(key: &StepKey) -> StepKey {
    let parent = key.parent().filter(|_| key.position().is_some());
    parent.unwrap_or_else(|| key.clone())
}
