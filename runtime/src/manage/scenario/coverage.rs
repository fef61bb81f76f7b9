//! The steps and branches of a skill that its scenarios reached.

use std::collections::HashSet;

use serde::Serialize;
use skillrun_grammar::{EXIT_ID, Graph, OnFail, Step};

use super::trial::Trial;
use crate::record::{CheckKind, CheckOutcome, Event, Reopening, StepStatus};

#[derive(Debug, Default)]
pub struct Coverage(HashSet<(String, Branch)>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Branch {
    Runs,
    /// This `when` was false.
    Skipped(String),
    /// With this label.
    Ends(String),
    /// Whatever its `on fail` says.
    Recovers,
}

/// Something that no scenario reached.
#[derive(Debug, Serialize)]
pub struct Gap {
    pub step: String,
    pub line: usize,
    pub what: String,
}

impl Coverage {
    pub(super) fn of(trial: &Trial) -> Self {
        let mut reached = HashSet::new();
        for event in &trial.events {
            let (step, branch) = match event {
                Event::StepEntered { step, .. } => (step, Branch::Runs),
                Event::Checked { step, check }
                    if check.kind == CheckKind::When && check.outcome == CheckOutcome::Failed =>
                {
                    (step, Branch::Skipped(check.text.clone()))
                }
                Event::RepairStarted { step, .. }
                | Event::StepsReopened {
                    cause: Reopening::Goto { from: step, .. },
                    ..
                } => (step, Branch::Recovers),
                Event::StepFinished { step, end } => match (end.status, &end.ended) {
                    (_, Some(label)) => (step, Branch::Ends(label.clone())),
                    (StepStatus::Tolerated, _) => (step, Branch::Recovers),
                    (StepStatus::Failed, _) if trial.state.undoing => (step, Branch::Recovers),
                    _ => continue,
                },
                _ => continue,
            };
            reached.insert((step.without_items(), branch));
        }
        Self(reached)
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// In the order written. A step that never ran is one gap, whatever its branches.
    pub fn gaps(&self, graph: &Graph) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for step in graph.steps.iter().chain([&graph.exit]) {
            let has = |branch: &Branch| self.0.contains(&(step.id.clone(), branch.clone()));
            let mut missed = branches(step, graph);
            missed.retain(|(branch, _)| !has(branch));
            let missed = match has(&Branch::Runs) {
                true => missed.into_iter().map(|(_, what)| what).collect(),
                false if step.id == EXIT_ID && step.verifies.is_empty() => Vec::new(),
                false => vec!["the step itself".to_owned()],
            };
            gaps.extend(missed.into_iter().map(|what| Gap {
                step: step.id.clone(),
                line: graph.source.line(step.span),
                what,
            }));
        }
        gaps
    }
}

fn branches(step: &Step, graph: &Graph) -> Vec<(Branch, String)> {
    let mut branches = Vec::new();
    if let Some(when) = &step.when {
        let what = format!("`when {}` being false", when.text);
        branches.push((Branch::Skipped(when.text.clone()), what));
    }
    for ending in &step.endings {
        let what = format!("ending as \"{}\"", ending.label);
        branches.push((Branch::Ends(ending.label.clone()), what));
    }
    let how = match step.on_fail {
        OnFail::Stop => return branches,
        OnFail::Continue => "continue",
        OnFail::Undo => "undo",
        OnFail::Fix { .. } => "fix",
        OnFail::Goto { step, .. } => &format!("goto {}", graph.steps[step].id),
    };
    let what = format!("`{} {how}`", step.on_fail.trigger());
    branches.push((Branch::Recovers, what));
    branches
}
