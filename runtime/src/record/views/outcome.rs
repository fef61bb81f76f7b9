//! How a run stands, in the words that every view shares.

use std::{fmt, path::Path};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use skillrun_grammar::EXIT_ID;

use crate::{
    base::text::{count, duration, one_line},
    policy::Refusal,
    record::{
        CheckKind, CheckOutcome, CheckRun, Failure, FailureKind, Need, Row, RunStatus, State,
        StepKey, StepState, StepStatus, ToolOutcome, views::spending,
    },
};

/// A step's title on one line. An item of a `for` step also says which it is.
pub fn title(state: &State, key: &StepKey) -> String {
    let title = match state.info.skill.step(key) {
        Some(step) if step.id == EXIT_ID => "Exit protocol".to_owned(),
        Some(step) => one_line(&step.title, 100),
        None => one_line(key.as_str(), 100),
    };
    match state.item(key) {
        Some(item) => format!(
            "{title}: {}",
            one_line(&skillrun_grammar::text_of(item), 60)
        ),
        None => title,
    }
}

/// [`State::rows`], then the exit protocol if it checks something or went wrong.
pub fn rows_with_exit(state: &State) -> Vec<Row<'_>> {
    let skill = &state.info.skill;
    let row = Row {
        key: EXIT_ID.into(),
        outline: &skill.exit,
        state: state.exit(),
        depth: 0,
    };
    let mut rows = state.rows();
    rows.extend(
        (!skill.exit.checks.is_empty() || row.status() == StepStatus::Failed).then_some(row),
    );
    rows
}

/// A word for how a step stands.
pub fn verdict(step: Option<&StepState>) -> &'static str {
    match step.map_or(StepStatus::Pending, |step| step.status) {
        StepStatus::Passed if step.is_some_and(StepState::is_verified) => "verified",
        StepStatus::Passed => "passed",
        StepStatus::Failed if step.is_some_and(StepState::was_cut_off) => "cut off",
        StepStatus::Failed => "failed",
        StepStatus::Pending => "pending",
        StepStatus::Running => "running",
        StepStatus::Tolerated => "tolerated",
        StepStatus::Skipped => "skipped",
        StepStatus::Paused => "paused",
        StepStatus::Undone => "undone",
    }
}

/// The run in one line, such as `deploy failed at "Build"`.
pub fn headline(state: &State) -> String {
    let at = |key: Option<&StepKey>| {
        key.map(|key| format!(" at \"{}\"", title(state, key)))
            .unwrap_or_default()
    };
    let cut_off = state.steps.iter().rfind(|(_, step)| step.was_cut_off());
    let failure = state.failure();
    let what = match (state.status(), state.pending().next()) {
        (RunStatus::Running, _) => "is running".to_owned(),
        (RunStatus::Passed, _) if state.undoing => "passed, and then an undo ran".to_owned(),
        (RunStatus::Passed, _) => match state.ended() {
            Some(label) => format!("passed, ending early as \"{}\"", one_line(label, 60)),
            None => "passed".to_owned(),
        },
        (RunStatus::Failed, _) if failure.is_some_and(is_take_back) => match state.is_undone() {
            true => "was undone".to_owned(),
            false => "could not be fully undone".to_owned(),
        },
        (RunStatus::Failed, _) => format!("failed{}", at(failure.and_then(|it| it.step.as_ref()))),
        (RunStatus::Interrupted, _) => format!("was interrupted{}", at(cut_off.unzip().0)),
        (RunStatus::Paused, None) => "is paused".to_owned(),
        (RunStatus::Paused, Some((key, pending))) => {
            let need = match pending.need {
                Need::Approval { manual: true, .. } => "a person",
                Need::Approval { .. } => "approval",
                Need::Answer { .. } => "an answer",
                Need::UnknownOutcome { .. } => "a decision",
            };
            format!("is waiting for {need}{}", at(Some(key)))
        }
    };
    format!("{} {what}", one_line(&state.info.skill.name, 100))
}

fn is_take_back(failure: &Failure) -> bool {
    failure.kind == FailureKind::TakenBack
}

/// The run in figures, such as `3 of 5 steps done, 2 verified · 4.2s · 12.3k tokens · $0.04`.
pub fn tally(state: &State) -> String {
    let steps = &state.info.skill.steps;
    let done = state.steps_done();
    let mut progress = format!("{done} of {} done", count(steps.len(), "step"));
    for word in ["verified", "tolerated", "skipped", "undone"] {
        match state
            .own_steps()
            .filter(|step| verdict(Some(step)) == word)
            .count()
        {
            0 => {}
            number => progress += &format!(", {number} {word}"),
        }
    }
    let mut figures = vec![progress, duration(state.elapsed)];
    figures.extend(spending(&state.spent));
    figures.join(" · ")
}

/// A line of a skill's file.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    /// From the workspace, if it is inside.
    pub path: &'a Path,
    pub line: usize,
}

impl<'a> Place<'a> {
    /// `line` of the skill that holds this step, or else the step's first line.
    pub fn of(state: &'a State, key: &StepKey, line: Option<usize>) -> Option<Self> {
        let (skill, step) = state.info.skill.locate(key)?;
        let path = Path::new(&skill.path);
        Some(Self {
            path: path.strip_prefix(&state.info.workspace).unwrap_or(path),
            line: line.unwrap_or(step.line),
        })
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}

/// A failure, with what the state knows about it.
#[derive(Debug, Clone, Copy)]
pub struct Fault<'a> {
    pub failure: &'a Failure,
    pub place: Option<Place<'a>>,
    /// The check that did not hold, if the failure's message does not quote it.
    pub check: Option<&'a CheckRun>,
}

impl<'a> Fault<'a> {
    /// What stopped the run.
    pub fn of(state: &'a State) -> Option<Self> {
        let failure = state.failure().filter(|failure| !is_take_back(failure))?;
        let key = failure.step.as_ref();
        let step = key.and_then(|key| state.steps.get(key));
        let is_cause = |check: &&CheckRun| {
            check.outcome != CheckOutcome::Held
                && check.kind != CheckKind::Judge
                && Some(check.line) == failure.line
        };
        let check = step.and_then(|step| step.progress.checks.iter().rfind(is_cause));
        Some(Self {
            failure,
            place: key.and_then(|key| Place::of(state, key, failure.line)),
            check: check.filter(|check| !failure.message.contains(&check.text)),
        })
    }
}

/// A model's call that did not run.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RefusedCall {
    pub step: StepKey,
    pub tool: String,
    /// The command, path or name that the call was about.
    pub subject: String,
    #[serde(flatten)]
    pub refusal: Refusal,
    /// How often the step made this call.
    pub times: u32,
}

pub(super) fn refusals(state: &State) -> Vec<RefusedCall> {
    let mut refused = IndexMap::new();
    for call in state.steps.values().flat_map(|step| &step.progress.calls) {
        let ToolOutcome::Refused(refusal) = &call.outcome else {
            continue;
        };
        let first = || RefusedCall {
            step: call.step.clone(),
            tool: call.tool.clone(),
            subject: call.subject.clone(),
            refusal: refusal.clone(),
            times: 0,
        };
        refused
            .entry((&call.step, &call.tool, &call.subject))
            .or_insert_with(first)
            .times += 1;
    }
    refused.into_values().collect()
}

/// The refused calls, less those that a resume has since permitted.
pub fn standing_refusals(state: &State) -> Vec<RefusedCall> {
    let allowed = &state.info.options.policy.allow;
    let mut refused = refusals(state);
    refused.retain(|call| {
        call.refusal
            .allow
            .as_ref()
            .is_none_or(|rule| !allowed.contains(rule))
    });
    refused
}
