//! What many runs add up to: which steps fail, what they cost, and which hooks and guards earn their place.

mod skills;
mod watchers;

use indexmap::IndexMap;
use serde::Serialize;

use self::{skills::SkillTally, watchers::Observation};
pub use self::{
    skills::{RecurringFailure, SkillInsight, StepInsight},
    watchers::{Advice, Watcher, WatcherKind},
};
use crate::record::{Entry, Event, Failure, State, StepKey};

/// The most used skills and the most often fired watchers come first.
#[derive(Debug, Serialize)]
pub struct Insight {
    pub skills: Vec<SkillInsight>,
    pub watchers: Vec<Watcher>,
}

/// What a run's entries tell that its state does not.
#[derive(Debug, Default)]
pub struct Incidents {
    failures: Vec<(StepKey, Failure)>,
    observations: Vec<Observation>,
}

impl Incidents {
    pub fn note(&mut self, entry: Entry) {
        match entry.event {
            Event::AttemptFailed { step, failure } => self.failed(step, failure),
            Event::StepFinished { step, end } => end
                .failure
                .into_iter()
                .for_each(|failure| self.failed(step.clone(), failure)),
            Event::HookRan { step, hook } => {
                self.observations.push(Observation::of_hook(step, hook))
            }
            Event::ToolFinished(call) => self.observations.extend(Observation::of_call(*call)),
            _ => {}
        }
    }

    fn failed(&mut self, step: StepKey, failure: Failure) {
        self.failures
            .push((failure.step.clone().unwrap_or(step), failure));
    }
}

impl Insight {
    /// Takes runs newest first, one at a time, so memory does not grow with their number.
    pub fn of(runs: impl IntoIterator<Item = (State, Incidents)>) -> Self {
        let mut skills = IndexMap::<String, SkillTally>::new();
        let mut watchers = watchers::Tally::default();
        for (state, incidents) in runs {
            skills
                .entry(state.info.skill.name.clone())
                .or_default()
                .add(&state, &incidents.failures);
            watchers.add(&state, &incidents.observations);
        }
        let mut skills: Vec<_> = skills
            .into_iter()
            .map(|(name, tally)| tally.finish(name))
            .collect();
        skills.sort_by_key(|skill| std::cmp::Reverse(skill.runs));
        Self {
            skills,
            watchers: watchers.finish(),
        }
    }
}
