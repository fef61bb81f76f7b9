//! Which steps an undo takes back, and how far it has got.

use std::cmp::Reverse;

use skillrun_grammar::{EXIT_ID, StepKind};

use super::{Failure, RunStatus, State, StepEnd, StepKey, StepState, StepStatus, UndoCommand};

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

impl State {
    /// None if an undo would leave this step alone.
    pub fn undo_lines(&self, key: &StepKey) -> Option<UndoLines> {
        let earlier = || self.pass_to_undo(key).map(|_| UndoLines::All);
        self.undo_lines_of_latest_work(key).or_else(earlier)
    }

    /// The pass of a reopened step that has done nothing since which an undo would take back.
    pub(super) fn pass_to_undo(&self, key: &StepKey) -> Option<&StepEnd> {
        let step = self
            .steps
            .get(key)
            .filter(|step| step.status != StepStatus::Undone)?;
        let pass = step.earlier_pass.as_ref()?;
        self.undo_lines_of_latest_work(key)
            .is_none()
            .then_some(pass)
    }

    fn undo_lines_of_latest_work(&self, key: &StepKey) -> Option<UndoLines> {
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
        let is_inside =
            |key: &StepKey| caller.is_none_or(|caller| key != caller && key.is_within(caller));
        let mut steps: Vec<_> = self
            .steps
            .iter()
            .filter(|(key, _)| is_inside(key))
            .collect();
        // One that never finished is newer than all that did, and than the steps that it calls.
        steps.sort_by_key(|(key, step)| {
            let has_finished = step.end.is_some() || self.pass_to_undo(key).is_some();
            Reverse(if has_finished {
                step.finished_as
            } else {
                u64::MAX
            })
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

impl StepState {
    /// Those worked out when it passed, or else when its undo began.
    pub fn undo_commands(&self) -> &[UndoCommand] {
        match &self.end {
            Some(end) if end.status == StepStatus::Passed => &end.undo,
            _ => &self.planned_undo,
        }
    }

    /// The `undo` command that may or may not have taken effect.
    pub fn cut_off_undo(&self) -> Option<&UndoCommand> {
        self.undo_commands()
            .get(self.undone_commands)
            .filter(|_| self.undo_is_open)
    }
}
