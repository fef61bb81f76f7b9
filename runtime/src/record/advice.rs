//! What people have told a run's models, and which steps have heard it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillrun_grammar::StepKind;

use super::{Event, Signature, State, StepKey, StepStatus};

/// Words for a model. They change no right and no check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub text: String,
    pub signature: Signature,
}

/// One piece of advice in a run.
#[derive(Debug, Clone)]
pub struct GivenAdvice {
    pub advice: Advice,
    pub at: Timestamp,
    pub heard_by: Vec<StepKey>,
    /// The open steps that it was meant for, and that have yet to hear it.
    awaited_by: Vec<StepKey>,
}

impl GivenAdvice {
    /// Advice that no step has heard, and that none waits for, goes to the next model that works.
    fn is_due(&self, step: &StepKey) -> bool {
        self.awaited_by.contains(step) || self.awaited_by.is_empty() && self.heard_by.is_empty()
    }
}

/// A run's advice, oldest first.
#[derive(Debug, Clone, Default)]
pub struct AdviceLog(Vec<GivenAdvice>);

impl AdviceLog {
    pub fn all(&self) -> &[GivenAdvice] {
        &self.0
    }

    /// What this step's model must hear before the step ends.
    pub fn due(&self, step: &StepKey) -> impl Iterator<Item = &Advice> {
        let due = self.0.iter().filter(|given| given.is_due(step));
        due.map(|given| &given.advice)
    }

    /// What a model has heard already, less what this step is about to hear.
    pub fn earlier(&self, step: &StepKey) -> impl Iterator<Item = &Advice> {
        let is_earlier = |given: &&GivenAdvice| !given.heard_by.is_empty() && !given.is_due(step);
        self.0.iter().filter(is_earlier).map(|given| &given.advice)
    }

    /// What these steps, or their items and called steps, have heard.
    pub fn heard_at(&self, steps: &[StepKey]) -> impl Iterator<Item = &Advice> {
        let is_among = |hearer: &StepKey| steps.iter().any(|step| hearer.is_within(step));
        let heard = self
            .0
            .iter()
            .filter(move |given| given.heard_by.iter().any(is_among));
        heard.map(|given| &given.advice)
    }

    /// What no model has heard.
    pub fn unheard(&self) -> impl Iterator<Item = &Advice> {
        let unheard = self.0.iter().filter(|given| given.heard_by.is_empty());
        unheard.map(|given| &given.advice)
    }

    pub(crate) fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::Advised { advice, steps } => self.0.push(GivenAdvice {
                advice: advice.clone(),
                at,
                heard_by: Vec::new(),
                awaited_by: steps.clone(),
            }),
            Event::AdviceHeard { step } => {
                for given in self.0.iter_mut().filter(|given| given.is_due(step)) {
                    given.heard_by.push(step.clone());
                }
                self.stop_waiting(step);
            }
            Event::StepFinished { step, .. } => self.stop_waiting(step),
            Event::StepsReopened { steps, .. } => {
                steps.iter().for_each(|step| self.stop_waiting(step));
            }
            _ => {}
        }
    }

    fn stop_waiting(&mut self, step: &StepKey) {
        for given in &mut self.0 {
            given.awaited_by.retain(|other| !other.is_within(step));
        }
    }
}

impl State {
    /// The event that gives advice to the model steps that are under way, or where the run has stopped.
    pub(crate) fn advise(&self, advice: Advice) -> Event {
        let open: &[_] = match self.end {
            None => &[StepStatus::Running],
            Some(_) => &[StepStatus::Failed, StepStatus::Paused],
        };
        let attempted = self
            .steps
            .iter()
            .filter(|(_, step)| step.attempts > 0 && open.contains(&step.status));
        let steps = attempted
            .map(|(key, _)| key)
            .filter(|key| self.is_model_step(key));
        Event::Advised {
            advice,
            steps: steps.cloned().collect(),
        }
    }

    pub(super) fn is_model_step(&self, key: &StepKey) -> bool {
        let step = self.info.skill.step(key);
        step.is_some_and(|step| step.kind == StepKind::Model)
    }
}
