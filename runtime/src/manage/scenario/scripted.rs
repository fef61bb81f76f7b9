//! A model, judges and a person who all say what a scenario has written for them.

use std::{
    collections::{HashMap, VecDeque},
    iter,
    sync::Arc,
};

use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Scenario, format::Series, turn::Turn};
use crate::{
    base::text::count,
    config::Price,
    model::{
        Model, ModelError, ModelErrorKind, ModelInfo, Models, NoModel, Reply, Request, Role, Stop,
        Usage,
    },
    policy::Refusal,
    record::{Decision, Need, Pending, StepKey, Values},
    worker::person::Person,
};

/// Every model name resolves to it, so `model` and `escalate` lines need no set-up.
#[derive(Clone)]
pub(super) struct Script(Arc<Mutex<Lines>>);

struct Lines {
    steps: IndexMap<String, VecDeque<Turn>>,
    subagents: IndexMap<String, VecDeque<Turn>>,
    judges: Choices,
    /// The steps whose model does nothing and says done, with the outputs that it makes up.
    lazy: HashMap<String, Values>,
    replies: usize,
    /// What was asked for and not written.
    missing: Vec<String>,
}

impl Script {
    pub fn new(scenario: &Scenario, lazy: HashMap<String, Values>) -> Self {
        let queues = |turns: &IndexMap<String, Vec<Turn>>| {
            let queue = |turns: &[Turn]| {
                turns
                    .iter()
                    .flat_map(|turn| iter::repeat_n(turn.clone(), turn.times()))
                    .collect()
            };
            turns
                .iter()
                .map(|(key, turns)| (key.clone(), queue(turns)))
                .collect()
        };
        Self(Arc::new(Mutex::new(Lines {
            steps: queues(&scenario.model),
            subagents: queues(&scenario.subagents),
            judges: Choices::new(&scenario.judges),
            lazy,
            replies: 0,
            missing: Vec::new(),
        })))
    }

    /// Where the run asked for more than the script had, or less.
    pub fn faults(&self) -> Vec<String> {
        let lines = self.0.lock();
        if !lines.missing.is_empty() {
            return lines.missing.clone();
        }
        let unused = lines
            .steps
            .iter()
            .chain(&lines.subagents)
            .filter(|(_, turns)| !turns.is_empty());
        unused
            .map(|(key, turns)| {
                format!(
                    "`{key}` has {} that the run never asked for",
                    count(turns.len(), "turn")
                )
            })
            .collect()
    }
}

impl Lines {
    fn next(&mut self, step: &StepKey, role: &Role) -> Result<Turn, String> {
        let verdict = |holds| {
            Turn::calling(
                "Verdict",
                json!({"holds": holds, "reason": "a scripted judge says so"}),
            )
        };
        match (role, self.lazy.get(&step.without_items())) {
            (Role::Summariser, _) => Ok(Turn::saying("The work so far.")),
            (Role::Worker, Some(outputs)) => Ok(Turn::done("Done.", outputs.clone())),
            (Role::Judge, Some(_)) => Ok(verdict(false)),
            (Role::Judge, None) => (self.judges.next(step).map(verdict)).ok_or_else(|| {
                format!("a judge was asked about `{step}`, which has no verdict under `judges`")
            }),
            (Role::Worker, None) => (for_step(&mut self.steps, step).and_then(VecDeque::pop_front))
                .ok_or_else(|| {
                    format!("the model was asked to work on `{step}`, which has no turn left under `model`")
                }),
            (Role::Subagent { name, .. }, _) => (self.subagents.get_mut(name).and_then(VecDeque::pop_front))
                .ok_or_else(|| format!("the subagent `{name}` has no turn left under `subagents`")),
        }
    }
}

impl Models for Script {
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel> {
        let price = Some(Price::default());
        let info = ModelInfo {
            name: format!("scripted/{}", name.unwrap_or("default")),
            window: 1_000_000,
            price,
            reports_cost: false,
        };
        Ok(Arc::new(ScriptedModel {
            info,
            script: self.clone(),
        }))
    }
}

struct ScriptedModel {
    info: ModelInfo,
    script: Script,
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let mut lines = self.script.0.lock();
        let failure = |message| ModelError {
            kind: ModelErrorKind::Unknown,
            message,
        };
        let turn = lines.next(&request.step.into(), request.role);
        let turn = turn
            .inspect_err(|missing| lines.missing.push(missing.clone()))
            .map_err(failure)?;
        lines.replies += 1;
        match turn.error {
            Some(message) => Err(failure(message)),
            None => Ok(Reply::new(
                turn.blocks(lines.replies),
                Stop::Finished,
                Usage::default(),
            )),
        }
    }
}

/// Gives the scenario's approvals and answers. Where it has none, the run pauses.
pub(super) struct ScriptedPerson {
    approvals: Mutex<Choices>,
    answers: IndexMap<String, Value>,
}

impl ScriptedPerson {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            approvals: Mutex::new(Choices::new(&scenario.approvals)),
            answers: scenario.answers.clone(),
        }
    }
}

#[async_trait]
impl Person for ScriptedPerson {
    async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        match &pending.need {
            Need::Approval { .. } => self.approvals.lock().next(step).map(|yes| {
                if yes {
                    Decision::Approved
                } else {
                    Decision::Rejected
                }
            }),
            Need::Answer { name, ty, .. } => Some(Decision::Answered {
                value: ty.admit(self.answers.get(name)?.clone()).ok()?,
            }),
            Need::UnknownOutcome { .. } => None,
        }
    }

    async fn permit(&self, _: &str, _: &str, _: &Refusal) -> bool {
        false
    }
}

/// Each step's yes or no, in turn. The last one repeats.
struct Choices(IndexMap<String, VecDeque<bool>>);

impl Choices {
    fn new(written: &IndexMap<String, Series<bool>>) -> Self {
        Self(
            written
                .iter()
                .map(|(key, series)| (key.clone(), series.items().iter().copied().collect()))
                .collect(),
        )
    }

    fn next(&mut self, step: &StepKey) -> Option<bool> {
        let choices = for_step(&mut self.0, step)?;
        if choices.len() > 1 {
            choices.pop_front()
        } else {
            choices.front().copied()
        }
    }
}

/// An item such as `lint[2]` has its own entry, or shares that of `lint`.
fn for_step<'a, T>(entries: &'a mut IndexMap<String, T>, step: &StepKey) -> Option<&'a mut T> {
    let index = entries
        .get_index_of(step.as_str())
        .or_else(|| entries.get_index_of(&step.without_items()))?;
    Some(&mut entries[index])
}
