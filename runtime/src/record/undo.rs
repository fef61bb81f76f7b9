//! Which steps an undo takes back, and how far it has got.

use std::{cmp::Reverse, collections::HashMap};

use indexmap::IndexMap;
use serde_json::Value;
use skillrun_grammar::{EXIT_ID, StepKind};

use super::{
    Failure, Progress, RunStatus, State, StepKey, StepState, StepStatus, UndoCommand, Values,
};

/// Which of a step's `undo` lines are to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UndoLines {
    /// Its work was done whole, whatever its checks then found.
    All,
    /// Its work broke off.
    Always,
}

/// An `on fail undo` that has been decided.
pub(crate) struct Rollback {
    /// The `use` step whose skill is taken back. None for the run's own.
    pub within: Option<StepKey>,
    pub cause: Failure,
}

/// What a step had done when that was forgotten, so that it could be done again.
#[derive(Debug, Clone)]
pub(super) struct EarlierWork {
    /// None if it left nothing to undo.
    lines: Option<UndoLines>,
    commands: Vec<UndoCommand>,
    order: u64,
    progress: Progress,
}

impl State {
    /// None if an undo would leave this step alone.
    pub fn undo_lines(&self, key: &StepKey) -> Option<UndoLines> {
        let earlier = || self.earlier_to_undo(key)?.lines;
        self.undo_lines_of_latest_work(key).or_else(earlier)
    }

    /// The outputs with which a step passed. An undo also reads those of a step that has been reopened since.
    pub fn step_outputs(&self, key: &StepKey) -> Option<&Values> {
        let step = self.steps.get(key)?;
        let earlier = step.earlier.as_ref().filter(|_| self.undoing);
        step.passed_outputs()
            .or_else(|| earlier?.progress.outputs.as_ref())
    }

    /// Keeps what an undo needs of these steps' work, which is about to be forgotten.
    pub(super) fn set_work_aside(&mut self, keys: &[StepKey]) {
        for key in keys {
            let lines = self.undo_lines_of_latest_work(key);
            let is_owed = self.earlier_to_undo(key).is_some();
            let step = self.steps.get_mut(key);
            let Some(step) = step.filter(|step| step.progress.entered && !is_owed) else {
                continue;
            };
            let mut progress = step.progress.clone();
            progress.pending = None;
            progress.outputs = step.passed_outputs().cloned().or(progress.outputs);
            step.earlier = Some(Box::new(EarlierWork {
                lines,
                commands: step.undo_commands().to_vec(),
                order: step.order_of_latest_work(),
                progress,
            }));
        }
    }

    /// Moves each item's earlier work to where the new list has its value, since only work on the same value replaces
    /// it. Items that are no longer listed go after the list's end.
    pub(super) fn match_earlier_items(&mut self, whole: &StepKey, items: &[Value]) {
        if self.step(whole).earlier.is_none() {
            return;
        }
        let mut by_item = IndexMap::<_, Vec<_>>::new();
        for (key, step) in &mut self.steps {
            if let Some(item) = key.item_of(whole)
                && let Some(work) = step.earlier.take()
            {
                by_item.entry(item).or_default().push((key.clone(), work));
            }
        }
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, value) in items.iter().enumerate().rev() {
            positions
                .entry(value.to_string())
                .or_default()
                .push(position);
        }
        let mut unlisted = items.len()..;
        for (item, works) in by_item {
            if works.iter().all(|(_, work)| work.lines.is_none()) {
                continue;
            }
            let value = works
                .iter()
                .find(|(key, _)| *key == item)
                .and_then(|(_, work)| work.progress.item.as_ref());
            let listed = value.and_then(|value| positions.get_mut(&value.to_string())?.pop());
            let to = whole.item(listed.or_else(|| unlisted.next()).unwrap_or_default());
            for (key, work) in works {
                self.step(&key.moved(&item, &to)).earlier = Some(work);
            }
        }
    }

    /// Makes a step's earlier work its latest again, if that is what its undo takes back.
    pub(super) fn bring_work_back(&mut self, key: &StepKey) {
        let Some(work) = self.earlier_to_undo(key).cloned() else {
            return;
        };
        let step = &mut self.steps[key];
        step.planned_undo = work.commands;
        step.progress = work.progress;
        for outer in key.ancestors().skip(1) {
            if let Some(outer) = self.steps.get_mut(&outer)
                && let Some(work) = outer.earlier.as_ref().filter(|_| !outer.progress.entered)
            {
                outer.progress = work.progress.clone();
            }
        }
    }

    /// The earlier work of a step that has done nothing since which an undo would take back.
    fn earlier_to_undo(&self, key: &StepKey) -> Option<&EarlierWork> {
        let step = self.steps.get(key)?;
        let work = step.earlier.as_deref()?;
        let is_owed = work.lines.is_some()
            && step.status != StepStatus::Undone
            && self.undo_lines_of_latest_work(key).is_none();
        is_owed.then_some(work)
    }

    pub(crate) fn undo_lines_of_latest_work(&self, key: &StepKey) -> Option<UndoLines> {
        let step = self.steps.get(key)?;
        let progress = &step.progress;
        match step.status {
            StepStatus::Passed => return step.undo_commands().first().map(|_| UndoLines::All),
            StepStatus::Undone | StepStatus::Skipped => return None,
            _ if progress.items.is_some() => return None,
            _ => {}
        }
        let outline = self.info.skill.step(key)?;
        let done = progress
            .commands
            .values()
            .filter(|run| run.is_done())
            .count();
        let is_whole = match outline.kind {
            StepKind::Run => done >= outline.commands,
            StepKind::Use => {
                self.step_status(&StepKey::new(Some(key), EXIT_ID)) == StepStatus::Passed
            }
            StepKind::Manual => progress.report.is_some(),
            StepKind::Model | StepKind::Check => false,
        };
        outline.undo.and_then(|undo| match undo.has_always {
            _ if is_whole => Some(UndoLines::All),
            true if progress.has_begun(outline.kind) => Some(UndoLines::Always),
            _ => None,
        })
    }

    /// The steps inside `caller` that an undo would take back, newest first.
    pub fn undoable(&self, caller: Option<&StepKey>) -> Vec<(StepKey, UndoLines)> {
        let mut steps: Vec<_> = self
            .steps
            .iter()
            .filter(|(key, _)| is_inside(key, caller))
            .collect();
        steps.sort_by_key(|(key, step)| {
            let earlier = self.earlier_to_undo(key);
            Reverse(earlier.map_or(step.order_of_latest_work(), |work| work.order))
        });
        let with_lines = |(key, _): (&StepKey, _)| Some((key.clone(), self.undo_lines(key)?));
        steps.into_iter().filter_map(with_lines).collect()
    }

    /// Whether an undo has started and none of its commands failed or was cut off.
    pub fn is_undone(&self) -> bool {
        self.undoing
            && !self.has_failed_undo()
            && self.steps.values().all(|step| !step.undo_is_open)
    }

    /// Whether a `finally` step has failed, was cut off, or must run again.
    pub fn has_unfinished_cleanup(&self) -> bool {
        self.unfinished_cleanup().next().is_some()
    }

    pub(crate) fn unfinished_cleanup(&self) -> impl Iterator<Item = (&StepKey, &StepState)> {
        self.steps.iter().filter(|(key, step)| {
            let is_finally = || self.info.skill.step(key).is_some_and(|step| step.finally);
            step.started_at.is_some() && !step.status.is_settled() && is_finally()
        })
    }

    /// Whether steps inside `caller`, or any, are being undone or cleaned up after an undo.
    pub(crate) fn is_rolling_back(&self, caller: Option<&StepKey>) -> bool {
        if !self.undoing {
            return false;
        }
        let undone = self.steps.iter().filter(|(_, step)| step.is_in_undo);
        let cleaning = self.unfinished_cleanup();
        let cleaning = cleaning.filter(|(_, step)| step.status == StepStatus::Running);
        undone
            .chain(cleaning)
            .any(|(key, _)| is_inside(key, caller))
    }

    /// The step that an undo could not set up again, since a requirement was not met.
    pub(crate) fn gated_set_up(&self) -> Option<&StepKey> {
        let is_gated = |(key, step): &(&StepKey, &StepState)| {
            let failure = step.end.as_ref().and_then(|end| end.failure.as_ref());
            self.undoing
                && step.progress.needs_gates
                && failure.is_some_and(|it| it.step.as_ref() == Some(key))
        };
        Some(self.steps.iter().find(is_gated)?.0)
    }

    pub fn has_failed_undo(&self) -> bool {
        self.steps.values().any(|step| step.undo_failure.is_some())
    }

    /// The rollback that the run stopped in, or just before. Resuming finishes it.
    pub(crate) fn unfinished_rollback(&self) -> Option<Rollback> {
        let is_open = self.status() == RunStatus::Interrupted
            || self.undoing && self.pending().next().is_some();
        // What came of a command that was cut off decides whether its step is taken back.
        let is_unclear = || {
            self.steps
                .values()
                .any(|step| step.progress.cut_off_command().is_some())
        };
        if !is_open || !self.undoing && is_unclear() {
            return None;
        }
        let asks_for_undo = |key: &StepKey| {
            self.info
                .skill
                .step(key)
                .is_some_and(|step| step.undoes_on_failure)
        };
        let (key, cause) = self.steps.iter().find_map(|(key, step)| {
            let end = step
                .end
                .as_ref()
                .filter(|end| end.status == StepStatus::Failed)?;
            let cause = end
                .failure
                .as_ref()
                .filter(|cause| cause.kind.allows_on_fail())?;
            asks_for_undo(key).then_some((key, cause.clone()))
        })?;
        let callers = std::iter::successors(Some(key.clone()), StepKey::caller);
        let within = callers.filter(asks_for_undo).last()?.caller();
        (self.undoing || !self.undoable(within.as_ref()).is_empty())
            .then_some(Rollback { within, cause })
    }
}

fn is_inside(key: &StepKey, caller: Option<&StepKey>) -> bool {
    caller.is_none_or(|caller| key != caller && key.is_within(caller))
}

impl StepState {
    /// Also if that was under another number, as an item of an earlier list.
    pub(crate) fn has_ever_started(&self) -> bool {
        self.started_at.is_some() || self.earlier.is_some()
    }

    fn passed_outputs(&self) -> Option<&Values> {
        let end = self.end.as_ref()?;
        (end.status == StepStatus::Passed).then_some(&end.outputs)
    }

    /// Work that never finished is newer than all that did, and than the steps that it calls.
    fn order_of_latest_work(&self) -> u64 {
        if self.end.is_some() || self.progress.rebuilding {
            self.undo_order
        } else {
            u64::MAX
        }
    }

    /// Those worked out when it finished, or else when its undo began.
    pub fn undo_commands(&self) -> &[UndoCommand] {
        match &self.end {
            Some(end) if end.status == StepStatus::Passed => &end.undo,
            _ => &self.planned_undo,
        }
    }

    pub(super) fn next_undo(&self) -> Option<&UndoCommand> {
        self.undo_commands().get(self.undone_commands)
    }

    /// The `undo` command that may or may not have taken effect.
    pub fn cut_off_undo(&self) -> Option<&UndoCommand> {
        self.next_undo().filter(|_| self.undo_is_open)
    }

    /// The `undo` command whose failure stopped the undo.
    pub fn failed_undo(&self) -> Option<&UndoCommand> {
        self.next_undo().filter(|_| self.undo_has_failed)
    }
}
