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

use super::{
    Scenario,
    format::{Approval, Series},
    turn::Turn,
};
use crate::{
    base::text::count,
    config::Price,
    model::{Model, ModelError, ModelErrorKind, ModelInfo, Models, NoModel, Reply, Request, Role},
    policy::Refusal,
    record::{Decision, Event, Need, Pending, StepKey, Values},
    worker::person::Person,
};

/// Every model name resolves to it, so `model` and `escalate` lines need no set-up.
#[derive(Clone)]
pub(super) struct Script(Arc<Mutex<Lines>>);

struct Lines {
    steps: IndexMap<String, VecDeque<Turn>>,
    subagents: IndexMap<String, VecDeque<Turn>>,
    judges: Choices<bool>,
    /// What the person has said, and the run has not yet taken.
    advice: Vec<String>,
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
            advice: Vec::new(),
            lazy,
            replies: 0,
            missing: Vec::new(),
        })))
    }

    /// Has the person say what is written ahead of a step's next turn, once a model is about to be given the step.
    pub fn observe(&self, event: &Event) {
        if let Event::AttemptStarted { step }
        | Event::RepairStarted { step, .. }
        | Event::SentBack { step, .. } = event
        {
            self.0.lock().advise(step);
        }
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
    fn advise(&mut self, step: &StepKey) {
        while let Some(turn) = for_step(&mut self.steps, step)
            .and_then(|turns| turns.pop_front_if(|turn| turn.is_only_advice()))
        {
            self.advice.extend(turn.advice);
        }
    }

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
        lines.advice.extend(turn.advice.clone());
        if *request.role == Role::Worker && !turn.may_end_step() {
            lines.advise(&request.step.into());
        }
        match turn.error {
            Some(message) => Err(failure(message)),
            None => Ok(Reply::unmetered(turn.blocks(lines.replies))),
        }
    }
}

/// Gives the scenario's approvals, answers and advice. Where it has none, the run pauses.
pub(super) struct ScriptedPerson {
    approvals: Mutex<Choices<Approval>>,
    /// Why the latest approval was rejected.
    reason: Mutex<Option<String>>,
    /// None with live models, since advice is written among the scripted turns.
    script: Option<Script>,
    answers: IndexMap<String, Value>,
}

impl ScriptedPerson {
    pub fn new(scenario: &Scenario, script: Option<Script>) -> Self {
        Self {
            script,
            reason: Mutex::default(),
            approvals: Mutex::new(Choices::new(&scenario.approvals)),
            answers: scenario.answers.clone(),
        }
    }
}

#[async_trait]
impl Person for ScriptedPerson {
    async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        match &pending.need {
            Need::Approval { .. } => Some(match self.approvals.lock().next(step)? {
                Approval::Given(true) => Decision::Approved,
                Approval::Given(false) => Decision::Rejected,
                Approval::Rejected { reject } => {
                    *self.reason.lock() = Some(reject);
                    Decision::Rejected
                }
            }),
            Need::Answer { name, ty, .. } => Some(Decision::Answered {
                value: ty.admit(self.answers.get(name)?.clone()).ok()?,
            }),
            Need::UnknownOutcome { .. } => None,
        }
    }

    fn reason(&self) -> Option<String> {
        self.reason.lock().take()
    }

    fn advice(&self) -> Option<String> {
        let said = std::mem::take(&mut self.script.as_ref()?.0.lock().advice);
        (!said.is_empty()).then(|| said.join("\n"))
    }

    async fn permit(&self, _: &str, _: &str, _: &Refusal) -> bool {
        false
    }
}

/// Each step's yes or no, in turn. The last one repeats.
struct Choices<T>(IndexMap<String, VecDeque<T>>);

impl<T: Clone> Choices<T> {
    fn new(written: &IndexMap<String, Series<T>>) -> Self {
        let queue = |series: &Series<T>| series.items().to_vec().into();
        let queues = written.iter().map(|(key, it)| (key.clone(), queue(it)));
        Self(queues.collect())
    }

    fn next(&mut self, step: &StepKey) -> Option<T> {
        let choices = for_step(&mut self.0, step)?;
        if choices.len() > 1 {
            choices.pop_front()
        } else {
            choices.front().cloned()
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
