//! The part of a run's state that the `tests` functions go by, folded from the journal.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{
    Activity, Entry, Event, Reopening, StepKey, TestEvent, TestReport, TestState,
    activity::{Moment, Period},
    ledger,
};

#[derive(Debug, Clone, Default)]
pub struct EvidenceLog {
    /// For the run's own skill, and for each that a step calls.
    skills: IndexMap<Option<StepKey>, TestState>,
    activity: Activity,
    /// The step whose model is at work, in the last of the calls.
    working: Option<StepKey>,
    occasion: u64,
}

impl EvidenceLog {
    /// `caller` is the step that called the skill.
    pub fn of_skill(&self, caller: Option<&StepKey>) -> TestState {
        self.skills
            .get(&caller.cloned())
            .cloned()
            .unwrap_or_default()
    }

    /// What the tests showed when they were last checked.
    pub fn report(&self) -> Option<&TestReport> {
        self.skills
            .values()
            .rev()
            .find_map(|skill| skill.report.as_deref())
    }

    pub fn activity(&self) -> Activity {
        self.activity.clone()
    }

    /// Whether the event may begin or end a period of the activity.
    pub(super) fn may_be_bound(&self, event: &Event) -> bool {
        match event {
            Event::Sealed { protect, .. } => protect.is_some(),
            Event::Tests { event, .. } => {
                matches!(event, TestEvent::Running { .. } | TestEvent::Ran { .. })
            }
            _ => self.ends_call(event),
        }
    }

    fn ends_call(&self, event: &Event) -> bool {
        self.working.as_ref().is_some_and(|own| match event {
            Event::Reported { step, .. }
            | Event::AttemptFailed { step, .. }
            | Event::AttemptStarted { step } => own == step,
            Event::ToolStarted { .. } | Event::RunFinished(_) | Event::RunResumed { .. } => true,
            _ => false,
        })
    }

    /// A number that differs whenever something may have happened that bears on how the tests come out.
    pub fn occasion(&self) -> u64 {
        self.occasion
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        let event = &entry.event;
        let is_ours = matches!(event, Event::Probed { .. });
        let is_new_occasion =
            ledger::could_write_or_wait(event) || matches!(event, Event::StepFinished { .. });
        self.occasion += u64::from(is_new_occasion && !is_ours);
        match event {
            Event::Sealed {
                step,
                protect: Some(_),
                ..
            } => self.pass_work_to(Some(step.clone()), entry),
            Event::ToolStarted { subject, .. } => {
                self.pass_work_to(self.working.clone(), entry);
                if !self.skills.is_empty() {
                    self.activity.subjects.push(subject.clone());
                }
            }
            _ if self.ends_call(event) => self.pass_work_to(None, entry),
            Event::StepsReopened {
                cause: Reopening::Rewind { .. },
                ..
            } => {
                self.skills
                    .values_mut()
                    .for_each(|skill| skill.report = None);
            }
            Event::Tests { step, event } => {
                let activity = &mut self.activity;
                match (event, activity.suite_start.clone()) {
                    (TestEvent::Running { .. }, _) => {
                        activity.suite_start = Some(Moment::of(entry))
                    }
                    (TestEvent::Ran { .. }, Some(start)) if activity.has_begun() => {
                        let end = Some(Moment::of(entry));
                        activity.suites.push(Period { start, end });
                    }
                    _ => {}
                }
                let mut skill = self.skills.shift_remove(&step.caller()).unwrap_or_default();
                skill.apply(event);
                self.skills.insert(step.caller(), skill);
            }
            _ => {}
        }
    }

    /// Ends the call that is under way, and begins one for `next`.
    fn pass_work_to(&mut self, next: Option<StepKey>, entry: &Entry) {
        let calls = &mut self.activity.calls;
        if let Some(call) = calls.last_mut() {
            call.end.get_or_insert_with(|| Moment::of(entry));
        }
        calls.extend(next.as_ref().map(|_| Period {
            start: Moment::of(entry),
            end: None,
        }));
        self.working = next;
    }
}

impl super::State {
    /// The digests of all that a person has approved.
    pub(crate) fn approvals(&self) -> BTreeSet<String> {
        self.steps
            .values()
            .flat_map(|step| step.progress.approved.keys().cloned())
            .collect()
    }
}
