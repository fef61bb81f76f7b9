//! One run of a skill on a stage.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;

use super::{
    Scenario, ScenarioError, Suite,
    scripted::{Script, ScriptedPerson},
    stage::Stage,
};
use crate::{
    engine::{Interrupt, Request, Runner},
    model::Models,
    record::{Entry, Event, RunOptions, State, StepKey, StepStatus},
};

/// Plays scenarios.
pub struct Tester {
    /// Its host is the real machine, where the skills are read from.
    pub runner: Runner,
    /// Added to each scenario's own.
    pub options: RunOptions,
    /// Whether the scratch folder of a scenario that fails stays, for a look.
    pub keep_failed: bool,
}

pub(super) struct Trial {
    pub state: State,
    pub events: Vec<Event>,
}

/// Who plays, beside the scenario's person.
pub(super) struct Cast {
    pub models: Arc<dyn Models>,
    /// Set if the person is to give the advice that it holds.
    pub script: Option<Script>,
    /// Ends the run early, once the events so far are enough.
    pub enough: Box<Enough>,
}

type Enough = dyn Fn(&Event, &State) -> bool + Send + Sync;

impl Cast {
    pub fn new(models: Arc<dyn Models>) -> Self {
        Self {
            models,
            script: None,
            enough: Box::new(|_, _| false),
        }
    }
}

impl Tester {
    pub(super) fn request(&self, suite: &Suite, scenario: &Scenario, stage: &Stage) -> Request {
        let mut options = RunOptions {
            max_turns: scenario.max_turns,
            single_step: scenario.single_step,
            plugin_dirs: suite.plugins.clone(),
            ..RunOptions::default()
        };
        options.policy.allow = scenario.allow.clone();
        options.policy.deny = scenario.deny.clone();
        options.policy.mode = scenario.permission_mode;
        options.merge(RunOptions {
            no_project_config: false,
            ..self.options.clone()
        });
        Request {
            words: [
                vec![stage.skill.display().to_string()],
                scenario.arguments.clone(),
            ]
            .concat(),
            inputs: Request::typed(&scenario.inputs),
            options,
        }
    }

    pub(super) async fn play(
        &self,
        request: Request,
        scenario: &Scenario,
        stage: &Stage,
        cast: Cast,
    ) -> Result<Trial, ScenarioError> {
        let events = Arc::new(Mutex::new(Vec::new()));
        let interrupt = Interrupt::default();
        let seen = events.clone();
        let stop = interrupt.clone();
        let person = ScriptedPerson::new(scenario, cast.script.clone());
        let watch = move |entry: &Entry, state: &State| {
            seen.lock().push(entry.event.clone());
            cast.script
                .iter()
                .for_each(|script| script.observe(&entry.event));
            if (cast.enough)(&entry.event, state) {
                stop.raise(rustix::process::Signal::TERM.as_raw());
            }
        };
        let runner = Runner {
            host: stage.host(),
            observers: vec![Arc::new(watch)],
            person: Some(Arc::new(person)),
            models: Some(cast.models),
            waits: false,
            interrupt,
            ..self.runner.clone()
        };
        let state = Box::pin(runner.run(request)).await?;
        Ok(Trial {
            state,
            events: std::mem::take(&mut events.lock()),
        })
    }

    /// Removes the stage, or says where it stays.
    pub(super) fn keep_if_failed(&self, stage: Stage, failed: bool) -> Option<PathBuf> {
        (failed && self.keep_failed).then(|| stage.keep())
    }
}

impl Trial {
    /// The skill's own steps in the order that they started, less those that were skipped.
    pub fn path(&self) -> Vec<String> {
        let mut path = Vec::<Option<&StepKey>>::new();
        let mut open = HashMap::new();
        for event in &self.events {
            match event {
                Event::StepStarted { step }
                    if self
                        .state
                        .info
                        .skill
                        .steps
                        .iter()
                        .any(|own| own.id == step.as_str()) =>
                {
                    open.entry(step).or_insert_with(|| {
                        path.push(Some(step));
                        path.len() - 1
                    });
                }
                Event::StepFinished { step, end } => {
                    if let Some(position) = open
                        .remove(step)
                        .filter(|_| end.status == StepStatus::Skipped)
                    {
                        path[position] = None;
                    }
                }
                _ => {}
            }
        }
        path.into_iter().flatten().map(StepKey::to_string).collect()
    }
}
