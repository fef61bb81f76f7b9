//! What is known of one step or item, and how far its present attempt has got.

use std::{collections::HashMap, time::Duration};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::Value;
use skillrun_grammar::StepKind;

use super::{
    CheckRun, Decision, FINISH_STEP, Failure, Need, Pending, Replied, Report, Spent, StepEnd,
    StepStatus, ToolRun, UndoCommand, Values, undo::EarlierWork,
};
use crate::{
    model::ToolCall,
    system::{process::Finished, workspace::SnapshotId},
};

#[derive(Debug, Clone, Default)]
pub struct StepState {
    pub status: StepStatus,
    /// How it last finished. None while it is open.
    pub end: Option<StepEnd>,
    /// Its place in the order of finishing, from 1.
    pub finished_as: u64,
    pub started_at: Option<Timestamp>,
    pub stopped_at: Option<Timestamp>,
    /// Time spent running, up to its latest stop.
    pub elapsed: Duration,
    /// When it started or resumed, while it runs.
    pub running_since: Option<Timestamp>,
    /// Over the whole run, with its items and called steps.
    pub spent: Spent,
    /// Over the whole run.
    pub attempts: u32,
    /// How often its failure has sent the run back.
    pub gotos: u32,
    /// The workspace when it first started.
    pub first_snapshot: Option<SnapshotId>,
    /// What it had done before it was reopened, which is still there to undo.
    pub(super) earlier: Option<Box<EarlierWork>>,
    /// As `finished_as`, but making its products again does not move it.
    pub(super) undo_order: u64,
    /// As `finished_as`, for the last time that it passed or was tolerated.
    pub(super) passed_as: u64,
    /// How many times a step had finished when it last did work.
    pub(super) worked_after: Option<u64>,
    /// It is being undone.
    pub(super) is_in_undo: bool,
    /// Its `undo` commands, if it is undone without having passed.
    pub planned_undo: Vec<UndoCommand>,
    /// How many of its `undo` commands have succeeded.
    pub undone_commands: usize,
    /// The next one has started and not ended.
    pub undo_is_open: bool,
    /// The next one has run and failed.
    pub(super) undo_has_failed: bool,
    pub undo_failure: Option<Failure>,
    pub progress: Progress,
}

/// What a step has done so far. Resuming keeps this; reopening clears it.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub entered: bool,
    pub items: Option<Vec<Value>>,
    /// Its value, if it is an item.
    pub item: Option<Value>,
    /// The inputs of the skill that it uses.
    pub callee_inputs: Option<Values>,
    /// Why a `goto` came back to it.
    pub carried: Option<String>,
    pub pending: Option<Pending>,
    pub answers: Values,
    /// The questions behind the answers, for a model that takes the step up again.
    pub answered: Vec<(String, Value)>,
    /// The digests of what was approved, each with the time by which the work must begin.
    pub approved: HashMap<String, Option<Timestamp>>,
    /// A person has been asked to do the step.
    pub is_handed_over: bool,
    /// They have said that it is done, and that has not yet been checked.
    pub is_confirmed: bool,
    /// By `wait` line, since its latest work.
    pub deadlines: HashMap<String, Timestamp>,
    /// Its outputs before its checks, if it has an `undo`.
    pub outputs: Option<Values>,
    pub rejected: bool,
    /// It had passed, gates and all, and runs again because a bundle left its products behind or a `finally` step
    /// removed them.
    pub rebuilding: bool,
    /// It must pass its gates again: it is to be set up anew, or a person has declined to do it.
    pub needs_gates: bool,
    /// A person has said to set it up for an undo without them.
    pub is_waived: bool,
    /// By `run` line.
    pub commands: IndexMap<String, CommandRun>,
    /// The calls of models, with their output cut short.
    pub calls: Vec<ToolRun>,
    /// Its own model has replied, so it has a conversation.
    pub has_replied: bool,
    /// What that model has said in this attempt since its last call for work.
    pub closing_prose: String,
    pub report: Option<Report>,
    /// The checks of the latest attempt.
    pub checks: Vec<CheckRun>,
    pub attempting: bool,
    /// Failed attempts since the step started or the run resumed.
    pub tries: u32,
    pub repairs: u32,
    pub last_failure: Option<Failure>,
}

#[derive(Debug, Clone)]
pub struct CommandRun {
    pub command: String,
    pub outcome: CommandOutcome,
}

#[derive(Debug, Clone)]
pub enum CommandOutcome {
    /// It is running, or it was cut off.
    Unknown,
    Succeeded(Finished),
    Failed(Finished),
    /// It was cut off, and a person said that it took effect.
    Assumed,
}

impl StepState {
    /// It passed, and a check held.
    pub fn is_verified(&self) -> bool {
        self.status == StepStatus::Passed && self.end.as_ref().is_some_and(|end| end.verified)
    }

    /// The run ended while it was at work.
    pub fn was_cut_off(&self) -> bool {
        self.status == StepStatus::Failed && self.end.is_none()
    }

    /// It failed after its commands had succeeded, so a plain resume would only repeat its checks.
    pub fn failed_after_commands(&self) -> bool {
        let commands = &self.progress.commands;
        self.status == StepStatus::Failed
            && !commands.is_empty()
            && commands.values().all(CommandRun::is_done)
    }

    pub(super) fn set_status(&mut self, status: StepStatus, at: Timestamp) {
        if let Some(since) = self.running_since.take() {
            self.elapsed = self.elapsed.saturating_add(between(since, at));
            self.stopped_at = Some(at);
        }
        self.running_since = (status == StepStatus::Running).then_some(at);
        self.status = status;
    }

    /// Only its commands are forgotten. Its items and called steps are reopened on their own, if at all.
    pub(super) fn rebuild(&mut self) {
        self.reset();
        self.progress.commands.clear();
        self.progress.attempting = false;
        self.progress.rebuilding = true;
        self.progress.deadlines.clear();
    }

    /// Gives a step that did not finish its retries back.
    pub(super) fn reset(&mut self) {
        // A rejection that has failed the step is spent; one that has not yet been acted on still stands.
        self.progress.rejected &= self.end.is_none();
        self.status = StepStatus::Pending;
        self.end = None;
        self.progress.tries = 0;
        self.progress.repairs = 0;
    }
}

impl Progress {
    /// Whether the work of a step of this kind may have had an effect.
    pub fn has_begun(&self, kind: StepKind) -> bool {
        match kind {
            StepKind::Run => !self.commands.is_empty(),
            StepKind::Use => self.callee_inputs.is_some(),
            StepKind::Manual => self.is_handed_over,
            StepKind::Model | StepKind::Check => !self.calls.is_empty(),
        }
    }

    /// The command that may or may not have taken effect.
    pub fn cut_off_command(&self) -> Option<&str> {
        let mut runs = self.commands.values();
        let run = runs.find(|run| matches!(run.outcome, CommandOutcome::Unknown))?;
        Some(&run.command)
    }

    /// The question to put about that command.
    pub fn unknown_outcome(&self) -> Option<Pending> {
        let command = self.cut_off_command()?.to_owned();
        let prompt =
            format!("`{command}` was cut off, so its outcome is unknown. Did it take effect?");
        Some(Pending {
            prompt,
            need: Need::UnknownOutcome { command },
        })
    }

    pub(super) fn hear(&mut self, reply: &Replied) {
        self.has_replied = true;
        let finishes = |call: &ToolCall| call.name == FINISH_STEP;
        let has_worked = !reply.calls.iter().all(finishes);
        if has_worked {
            self.closing_prose.clear();
        }
        if (!has_worked || reply.calls.iter().any(finishes)) && !reply.text.trim().is_empty() {
            self.closing_prose += &format!("{}\n\n", reply.text.trim_end());
        }
    }

    pub(super) fn decide(&mut self, decision: &Decision) {
        let Some(pending) = self.pending.take() else {
            return;
        };
        match (pending.need, decision) {
            (Need::Approval { manual: true, .. }, Decision::Approved) => self.is_confirmed = true,
            (
                Need::Approval {
                    digest, expires, ..
                },
                Decision::Approved,
            ) => {
                self.approved.insert(digest, expires);
            }
            (Need::Answer { name, .. }, Decision::Answered { value }) => {
                self.answers.insert(name, value.clone());
                self.answered.push((pending.prompt, value.clone()));
            }
            (Need::UnknownOutcome { .. }, Decision::Redo) => {
                self.commands
                    .retain(|_, run| !matches!(run.outcome, CommandOutcome::Unknown));
            }
            (Need::UnknownOutcome { .. }, Decision::AssumedDone) => {
                let cut_off = self
                    .commands
                    .values_mut()
                    .filter(|run| matches!(run.outcome, CommandOutcome::Unknown));
                cut_off.for_each(|run| run.outcome = CommandOutcome::Assumed);
            }
            (need, _) => {
                self.rejected = true;
                // An earlier yes would hold again if the files were put back.
                self.approved.clear();
                self.needs_gates |= need.is_manual();
            }
        }
    }
}

impl CommandRun {
    pub fn is_done(&self) -> bool {
        matches!(
            self.outcome,
            CommandOutcome::Succeeded(_) | CommandOutcome::Assumed
        )
    }
}

/// Zero if the clock was set back.
pub(super) fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
