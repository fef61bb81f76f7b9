//! As much of a skill as the views need, so that a journal can be read without its skill.

use serde::{Deserialize, Serialize};
use skillrun_grammar::{EXIT_ID, Graph, OnFail, Step, StepKind, Work};

use super::StepKey;
use crate::base::file::short_hash;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SkillOutline {
    pub name: String,
    pub description: String,
    /// The skill's file.
    pub path: String,
    pub steps: Vec<StepOutline>,
    pub exit: StepOutline,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepOutline {
    pub id: String,
    pub title: String,
    pub kind: StepKind,
    pub line: usize,
    /// The ids of the steps that it waits for directly.
    pub after: Vec<String>,
    /// Its `verify` lines as written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    /// How many `run` lines it has.
    #[serde(default)]
    pub commands: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<UndoOutline>,
    /// It has `on fail undo`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undoes_on_failure: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finally: bool,
    /// A hash of its text, to tell whether it was edited.
    pub fingerprint: String,
    /// The skill that it uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<Box<SkillOutline>>,
}

/// What a step's `undo` lines include.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct UndoOutline {
    pub has_always: bool,
    pub has_checks: bool,
}

impl SkillOutline {
    pub fn of(graph: &Graph) -> Self {
        Self {
            name: graph.name.clone(),
            description: graph.description.clone(),
            path: graph.source.name().to_owned(),
            steps: graph
                .steps
                .iter()
                .map(|step| StepOutline::of(graph, step))
                .collect(),
            exit: StepOutline::of(graph, &graph.exit),
        }
    }

    /// The step that a key names, and the skill that holds it.
    pub fn locate(&self, key: &StepKey) -> Option<(&SkillOutline, &StepOutline)> {
        let mut found: Option<(&SkillOutline, &StepOutline)> = None;
        for id in key.ids() {
            let skill = match found {
                Some((_, step)) => step.callee.as_deref()?,
                None => self,
            };
            let step = if id == EXIT_ID {
                &skill.exit
            } else {
                skill.steps.iter().find(|step| step.id == id)?
            };
            found = Some((skill, step));
        }
        found
    }

    pub fn step(&self, key: &StepKey) -> Option<&StepOutline> {
        self.locate(key).map(|(_, step)| step)
    }
}

impl StepOutline {
    fn of(graph: &Graph, step: &Step) -> Self {
        Self {
            id: step.id.clone(),
            title: step.title.clone(),
            kind: step.kind(),
            line: graph.source.line(step.span),
            after: step
                .after
                .iter()
                .map(|&index| graph.steps[index].id.clone())
                .collect(),
            checks: step
                .verifies
                .iter()
                .map(|check| check.text.clone())
                .collect(),
            idempotent: step.idempotent,
            commands: match &step.work {
                Work::Run(actions) => actions.len(),
                _ => 0,
            },
            undo: step.undo.first().map(|_| UndoOutline {
                has_always: step.undo.iter().any(|undo| undo.always),
                has_checks: !step.undo_verifies.is_empty(),
            }),
            undoes_on_failure: step.on_fail == OnFail::Undo,
            finally: step.finally.is_some(),
            fingerprint: fingerprint(graph.source.slice(step.span)),
            callee: match &step.work {
                Work::Use(call) => Some(Box::new(SkillOutline::of(&call.skill))),
                _ => None,
            },
        }
    }
}

/// A list item's number is left out, so that adding a step does not count as editing those after it.
fn fingerprint(text: &str) -> String {
    let text = text.trim().trim_start_matches(|c: char| c.is_ascii_digit());
    short_hash(text.as_bytes())
}
