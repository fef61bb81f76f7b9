//! The object that `--format json` prints.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{RefusedCall, headline, outcome::refusals};
use crate::{
    model::Usage,
    record::{
        Delivery, Failure, Need, Pending, Row, RunStatus, SignedDecision, State, StepKey,
        StepStatus, Values,
    },
    system::workspace::handoff_file,
};

/// How a run of a skill ended.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunResult {
    /// The format of this object: 1.
    pub version: u32,
    /// `passed`, `failed`, `paused` or `interrupted`. Only `show` can say `running`.
    pub status: RunStatus,
    /// The run's id.
    pub run: String,
    /// The skill's name.
    pub skill: String,
    /// Every step in the order written, each followed by its items or called steps.
    pub steps: Vec<StepResult>,
    /// The outputs of the exit protocol. Empty unless it held.
    pub outputs: Values,
    /// The label of the `end when` that ended the run early, or null.
    pub ended: Option<String>,
    /// What the run is waiting for.
    pub pending: Vec<PendingResult>,
    /// What the project's tests showed when they were last checked, if the skill checks them by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<crate::record::TestReport>,
    /// What people decided, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<SignedDecision>,
    /// Tokens over the whole run, resumes included.
    pub usage: Usage,
    /// The path of HANDOFF.md, or null if the run passed.
    pub handoff: Option<PathBuf>,
    /// What stopped a failed run, or null.
    pub failure: Option<Failure>,
    /// The model's calls that a rule, a guard or a hook refused.
    pub refused: Vec<RefusedCall>,
    /// What became of the change, with `--branch` or `--pr`. Otherwise null, and also until the run has passed.
    pub delivery: Option<Delivery>,
    /// True unless the run passed, and was delivered if that was asked for.
    pub is_error: bool,
    /// The model's explanation or last summary if the run passed, and otherwise why it did not.
    pub result: String,
    /// Replies from models, judges and subagents included.
    pub num_turns: u64,
    /// US dollars, or null if a model's price is unknown.
    pub total_cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct StepResult {
    /// `build`, the item `lint[2]`, or `release/tag` for a step of a called skill.
    pub id: StepKey,
    /// As written in the skill.
    pub title: String,
    /// `passed`, `failed`, `tolerated`, `skipped`, `paused`, `undone` or `pending`.
    pub status: StepStatus,
    /// It passed, and a check held.
    pub verified: bool,
    /// Over the whole run, resumes included.
    pub attempts: u32,
    /// Its outputs by name.
    pub outputs: Values,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PendingResult {
    /// The step, as `--approve`, `--reject`, `--redo` and `--assume-done` take it.
    pub id: StepKey,
    /// `approval`, `answer` or `unknown_outcome`.
    pub kind: PendingKind,
    /// The question for a person.
    pub prompt: String,
    /// For an answer, the name that `--answer` takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For an answer, its type as a skill writes it.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PendingKind {
    Approval,
    Answer,
    UnknownOutcome,
}

impl RunResult {
    pub fn of(state: &State) -> Self {
        let status = state.status();
        Self {
            version: 1,
            status,
            run: state.info.id.clone(),
            skill: state.info.skill.name.clone(),
            steps: state.rows().iter().map(StepResult::of).collect(),
            outputs: state.outputs().cloned().unwrap_or_default(),
            ended: state.ended().map(str::to_owned),
            pending: state
                .pending()
                .map(|(key, pending)| PendingResult::of(key, pending))
                .collect(),
            tests: state.evidence.report().cloned(),
            decisions: state.decisions.clone(),
            usage: state.spent.usage,
            handoff: Self::handoff_path(state),
            failure: state.failure().cloned(),
            refused: refusals(state),
            delivery: state.delivery.clone(),
            is_error: status != RunStatus::Passed || state.delivery_failure().is_some(),
            result: Self::outcome(state),
            num_turns: state.spent.turns,
            total_cost_usd: state.spent.cost(),
        }
    }

    fn outcome(state: &State) -> String {
        if let Some(failure) = state.delivery_failure() {
            return format!(
                "{}, but was not delivered: {}",
                headline(state),
                failure.message
            );
        }
        match (state.failure(), super::answer(state)) {
            (Some(failure), _) => format!("{}: {failure}", headline(state)),
            (None, answer) if state.status() == RunStatus::Passed && !answer.is_empty() => answer,
            (None, _) => headline(state),
        }
    }

    /// Where the run's handoff belongs, if it has one.
    pub fn handoff_path(state: &State) -> Option<PathBuf> {
        let stopped = !matches!(state.status(), RunStatus::Passed | RunStatus::Running);
        stopped.then(|| state.info.workspace.join(handoff_file::NAME))
    }

    /// What a model said of the last step that one finished.
    pub fn last_summary(state: &State) -> Option<&str> {
        let passed = state
            .steps
            .values()
            .filter(|step| step.status == StepStatus::Passed);
        let reports = passed.filter_map(|it| Some((it.finished_as, it.progress.report.as_ref()?)));
        let summaries = reports.map(|(order, report)| (order, report.summary.as_str()));
        Some(summaries.filter(|(_, text)| !text.is_empty()).max()?.1)
    }
}

impl StepResult {
    fn of(row: &Row) -> Self {
        Self {
            id: row.key.clone(),
            title: row.outline.title.clone(),
            status: row.status(),
            verified: row.state.is_some_and(|step| step.is_verified()),
            attempts: row.state.map_or(0, |step| step.attempts),
            outputs: row.end().map(|end| end.outputs.clone()).unwrap_or_default(),
        }
    }
}

impl PendingResult {
    fn of(key: &StepKey, pending: &Pending) -> Self {
        let (kind, asked) = match &pending.need {
            Need::Approval { .. } => (PendingKind::Approval, None),
            Need::Answer { name, ty, .. } => {
                (PendingKind::Answer, Some((name.clone(), ty.to_string())))
            }
            Need::UnknownOutcome { .. } => (PendingKind::UnknownOutcome, None),
        };
        let (name, ty) = asked.unzip();
        Self {
            id: key.clone(),
            kind,
            prompt: pending.prompt.clone(),
            name,
            ty,
        }
    }
}
