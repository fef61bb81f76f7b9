//! What a journal adds up to. The scheduler and every view read this and nothing else.

use std::{collections::HashMap, time::Duration};

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillrun_grammar::EXIT_ID;

use super::{
    CleanUp, Delivery, DeliveryFailure, Failure, FailureKind, Ledger, Pending, RunEnd, RunInfo,
    SignedDecision, SkillOutline, StepEnd, StepKey, StepOutline, StepState, Values, exit,
};
use crate::{model::Usage, system::workspace::SnapshotId};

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
