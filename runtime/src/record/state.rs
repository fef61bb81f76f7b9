//! What a journal adds up to. The scheduler and every view read this and nothing else.

use std::{collections::HashMap, time::Duration};

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillrun_grammar::{EXIT_ID, StepKind};

use super::{
    CheckRun, CleanUp, Delivery, DeliveryFailure, Failure, FailureKind, Ledger, Need, Pending,
    Report, RunEnd, RunInfo, SignedDecision, SkillOutline, StepEnd, StepKey, StepOutline, ToolRun,
    UndoCommand, Values, exit, undo::EarlierWork,
};
use crate::{
    model::Usage,
    system::{process::Finished, workspace::SnapshotId},
};

#[derive(Debug, Clone)]
pub struct State {
    pub info: RunInfo,
    pub started_at: Timestamp,
    /// The time of the latest event.
    pub updated_at: Timestamp,
    /// Time spent running, without the gaps before each resume.
    pub elapsed: Duration,
    /// None while the run is under way.
    pub end: Option<RunEnd>,
    /// The latest attempt to deliver its change.
    pub delivery: Option<Delivery>,
    pub clean_ups: Vec<CleanUp>,
    /// The steps that have started, in the order that they first did.
    pub steps: IndexMap<StepKey, StepState>,
    pub ledger: Ledger,
    pub evidence: super::EvidenceLog,
    /// The values of each skill's `let` lines, by its exit protocol.
    pub lets: HashMap<StepKey, Values>,
    pub decisions: Vec<SignedDecision>,
    pub advice: super::AdviceLog,
    pub spent: Spent,
    /// An undo has started, so no work can go on.
    pub undoing: bool,
    pub notices: Vec<String>,
    /// What the model noted for later runs.
    pub notes: Vec<String>,
    /// Masking has hidden a value that the run may read again.
    pub(super) has_masked_values: bool,
    /// How many times a step has finished.
    pub(super) finishes: u64,
    /// How many of the notices were there when the run last ended.
    pub(super) told_notices: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Running,
    Passed,
    Failed,
    Paused,
    Interrupted,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Pending,
    /// Only while the run is under way.
    Running,
    Passed,
    Failed,
    Tolerated,
    Skipped,
    Paused,
    Undone,
}

impl StepStatus {
    /// Whether the steps that wait for this one may start.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Passed | Self::Tolerated | Self::Skipped)
    }
}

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
}

impl CommandRun {
    pub fn is_done(&self) -> bool {
        matches!(
            self.outcome,
            CommandOutcome::Succeeded(_) | CommandOutcome::Assumed
        )
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    pub usage: Usage,
    pub turns: u64,
    /// US dollars, over the replies whose price is known.
    pub known_cost: f64,
    pub unpriced_turns: u64,
}

impl Spent {
    /// None if any reply came from a model of unknown price.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced_turns == 0).then_some(self.known_cost)
    }
}

/// A step as a view lists it.
#[derive(Debug, Clone)]
pub struct Row<'a> {
    pub key: StepKey,
    pub outline: &'a StepOutline,
    /// None if it has not started.
    pub state: Option<&'a StepState>,
    /// How many `for` and `use` steps it is inside.
    pub depth: usize,
}

impl Row<'_> {
    pub fn status(&self) -> StepStatus {
        self.state.map_or(StepStatus::Pending, |state| state.status)
    }

    pub fn end(&self) -> Option<&StepEnd> {
        self.state?.end.as_ref()
    }
}

impl State {
    pub fn status(&self) -> RunStatus {
        self.end
            .as_ref()
            .map_or(RunStatus::Running, |end| end.status)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.end.as_ref()?.failure.as_ref()
    }

    pub fn delivery_failure(&self) -> Option<&DeliveryFailure> {
        self.delivery.as_ref()?.error.as_ref()
    }

    /// It has passed, and its change has yet to reach its destination.
    pub fn awaits_delivery(&self) -> bool {
        self.status() == RunStatus::Passed
            && !self.undoing
            && self.info.options.destination.is_some()
            && (self.delivery.is_none() || self.delivery_failure().is_some())
    }

    pub fn exit_code(&self) -> u8 {
        match self.status() {
            RunStatus::Passed => self
                .delivery_failure()
                .map_or(exit::PASSED, |failure| failure.exit_code),
            RunStatus::Paused => exit::PAUSED,
            RunStatus::Running | RunStatus::Interrupted => self
                .end
                .as_ref()
                .and_then(|end| end.signal)
                .map_or(exit::FAILED, exit::of_signal),
            RunStatus::Failed if self.has_failed_undo() => exit::UNDO,
            RunStatus::Failed => match self.failure().map(|failure| failure.kind) {
                Some(FailureKind::Budget) => exit::BUDGET,
                Some(FailureKind::Service) => exit::SERVICE,
                _ => exit::FAILED,
            },
        }
    }

    pub fn step_status(&self, key: &StepKey) -> StepStatus {
        self.steps
            .get(key)
            .map_or(StepStatus::Pending, |step| step.status)
    }

    pub fn step_end(&self, key: &StepKey) -> Option<&StepEnd> {
        self.steps.get(key)?.end.as_ref()
    }

    /// The value of an item of a `for`.
    pub(crate) fn item(&self, key: &StepKey) -> Option<&Value> {
        let listed = || {
            let position = key.position()?;
            let whole = self.steps.get(&key.parent()?)?;
            whole.progress.items.as_ref()?.get(position)
        };
        // One that an undo has brought back may be of an earlier list.
        let own = self.steps.get(key).and_then(|it| it.progress.item.as_ref());
        own.or_else(listed)
    }

    /// Whether `step` has got past its gates and worked since `other` last passed, if that ever did.
    pub(crate) fn has_worked_since(&self, step: &StepKey, other: &StepKey) -> bool {
        let passed = self.steps.get(other).map_or(0, |other| other.passed_as);
        self.steps.get(step).is_some_and(|step| {
            // A `for` step with no items has passed without any.
            let has_passed = step.status == StepStatus::Passed && step.passed_as > passed;
            has_passed || step.worked_after.is_some_and(|worked| worked >= passed)
        })
    }

    /// The files as this step first found them. One without a snapshot goes by the step around it, or by the run.
    pub fn snapshot_before(&self, step: Option<&StepKey>) -> Option<SnapshotId> {
        let mut outwards = step.into_iter().flat_map(StepKey::ancestors);
        let own = outwards.find_map(|key| self.steps.get(&key)?.first_snapshot.clone());
        own.or(self.info.snapshot.clone())
    }

    /// The steps of the run's own skill that have started, without their items and called steps.
    pub fn own_steps(&self) -> impl Iterator<Item = &StepState> {
        let outlines = self.info.skill.steps.iter();
        outlines.filter_map(|step| self.steps.get(step.id.as_str()))
    }

    /// How many of those are settled.
    pub fn steps_done(&self) -> usize {
        self.own_steps()
            .filter(|step| step.status.is_settled())
            .count()
    }

    /// The exit protocol of the run's own skill.
    pub fn exit(&self) -> Option<&StepState> {
        self.steps.get(EXIT_ID)
    }

    /// The skill's result, once its exit protocol has held.
    pub fn outputs(&self) -> Option<&Values> {
        let exit = self
            .exit()
            .filter(|exit| exit.status == StepStatus::Passed)?;
        exit.end.as_ref().map(|end| &end.outputs)
    }

    /// The label of the `end when` that ended the run.
    pub fn ended(&self) -> Option<&str> {
        self.info.skill.steps.iter().find_map(|step| {
            self.steps
                .get(step.id.as_str())?
                .end
                .as_ref()?
                .ended
                .as_deref()
        })
    }

    /// The latest decision at this step.
    pub fn decision(&self, step: &StepKey) -> Option<&SignedDecision> {
        self.decisions.iter().rfind(|made| made.step == *step)
    }

    /// What the run is waiting for.
    pub fn pending(&self) -> impl Iterator<Item = (&StepKey, &Pending)> {
        self.steps
            .iter()
            .filter_map(|(key, step)| Some((key, step.progress.pending.as_ref()?)))
    }

    /// Every step in the order written, each followed by its items or called steps. Exit protocols are left out.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        self.list_skill(&self.info.skill, None, 0, &mut rows);
        rows
    }

    fn list_skill<'a>(
        &'a self,
        skill: &'a SkillOutline,
        caller: Option<&StepKey>,
        depth: usize,
        rows: &mut Vec<Row<'a>>,
    ) {
        for outline in &skill.steps {
            self.list_step(outline, StepKey::new(caller, &outline.id), depth, rows);
        }
    }

    fn list_step<'a>(
        &'a self,
        outline: &'a StepOutline,
        key: StepKey,
        depth: usize,
        rows: &mut Vec<Row<'a>>,
    ) {
        let state = self.steps.get(&key);
        rows.push(Row {
            key: key.clone(),
            outline,
            state,
            depth,
        });
        let Some(progress) = state.map(|state| &state.progress) else {
            return;
        };
        for position in 0..progress.items.as_ref().map_or(0, Vec::len) {
            self.list_step(outline, key.item(position), depth + 1, rows);
        }
        if let (Some(callee), Some(_)) = (&outline.callee, &progress.callee_inputs) {
            self.list_skill(callee, Some(&key), depth + 1, rows);
        }
    }
}
