//! The part of a run's state that the `tests` functions go by, folded from the journal.

use std::{
    collections::BTreeSet,
    fs::Metadata,
    ops::Range,
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use indexmap::IndexMap;

use super::{Entry, Event, Reopening, StepKey, TestEvent, TestReport, TestState, ledger};
use crate::base::file::change_time;

#[derive(Debug, Clone, Default)]
pub struct EvidenceLog {
    /// For the run's own skill, and for each that a step calls.
    skills: IndexMap<Option<StepKey>, TestState>,
    activity: Activity,
    /// The step whose model is at work, and when its latest call began.
    working: Option<(StepKey, SystemTime)>,
    occasion: u64,
}

/// When code that a model wrote could run.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// Its work, in periods that each begin with a tool call.
    pub calls: Vec<Range<SystemTime>>,
    /// The runs of the suite that followed.
    pub suites: Vec<Range<SystemTime>>,
}

/// Files get their times from a clock that may be this far behind ours.
const CLOCK_LAG: Duration = Duration::from_millis(10);

impl Activity {
    /// The call during which a file was last written or put in place.
    pub(crate) fn call_that_wrote(&self, file: &Metadata) -> Option<usize> {
        // A link elsewhere, as into a package store, changes a file's status too.
        let changed = (file.nlink() == 1).then(|| change_time(file));
        let mut times = changed.into_iter().chain(file.modified().ok());
        times.find_map(|time| period(&self.calls, time))
    }

    /// Whether a call or a run of the suite made the folder. Not every file system tells.
    pub(crate) fn made(&self, folder: &Metadata) -> bool {
        let is_during = |time| {
            period(&self.calls, time)
                .or(period(&self.suites, time))
                .is_some()
        };
        folder.created().is_ok_and(is_during)
    }

    /// Whether a call or a run of the suite did anything to the file.
    pub(crate) fn touched(&self, file: &Metadata) -> bool {
        let changed_during = |periods| period(periods, change_time(file)).is_some();
        self.call_that_wrote(file).is_some()
            || changed_during(&self.calls)
            || changed_during(&self.suites)
    }
}

fn period(periods: &[Range<SystemTime>], time: SystemTime) -> Option<usize> {
    let around = |period: &Range<SystemTime>| time + CLOCK_LAG >= period.start && time < period.end;
    let index = periods.iter().rposition(|period| period.contains(&time));
    index.or_else(|| periods.iter().position(around))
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
        let mut activity = self.activity.clone();
        let open = self
            .working
            .as_ref()
            .map(|(_, since)| *since..SystemTime::now());
        activity.calls.extend(open);
        activity
    }

    /// A number that differs whenever something may have happened that bears on how the tests come out.
    pub fn occasion(&self) -> u64 {
        self.occasion
    }

    pub(super) fn apply(&mut self, Entry { event, at, .. }: &Entry) {
        let at = UNIX_EPOCH + at.as_duration().unsigned_abs();
        let is_ours = matches!(event, Event::Probed { .. });
        let is_new_occasion =
            ledger::could_write_or_wait(event) || matches!(event, Event::StepFinished { .. });
        self.occasion += u64::from(is_new_occasion && !is_ours);
        match event {
            Event::Sealed {
                step,
                protect: Some(_),
                ..
            } => {
                self.end_call(at);
                self.working = Some((step.clone(), at));
            }
            Event::ToolStarted { .. } => self.working = self.end_call(at).map(|step| (step, at)),
            Event::Reported { step, .. }
            | Event::AttemptFailed { step, .. }
            | Event::AttemptStarted { step }
                if self.working.as_ref().is_some_and(|(own, _)| own == step) =>
            {
                self.end_call(at);
            }
            Event::RunFinished(_) | Event::RunResumed { .. } => drop(self.end_call(at)),
            Event::StepsReopened {
                cause: Reopening::Rewind { .. },
                ..
            } => {
                self.skills
                    .values_mut()
                    .for_each(|skill| skill.report = None);
            }
            Event::Tests { step, event } => {
                if let TestEvent::Ran { duration_ms, .. } = event
                    && !self.activity.calls.is_empty()
                {
                    self.activity
                        .suites
                        .push(at - Duration::from_millis(duration_ms + 1)..at);
                }
                let mut skill = self.skills.shift_remove(&step.caller()).unwrap_or_default();
                skill.apply(event);
                self.skills.insert(step.caller(), skill);
            }
            _ => {}
        }
    }

    fn end_call(&mut self, at: SystemTime) -> Option<StepKey> {
        let (step, since) = self.working.take()?;
        self.activity.calls.push(since..at);
        Some(step)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lagging_time_falls_in_a_period_that_is_shorter_than_the_lag() {
        let at = |ms| SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
        let periods = [at(100)..at(104), at(200)..at(300)];
        let found = [89, 98, 102, 104, 195].map(|ms| period(&periods, at(ms)));
        assert_eq!(found, [None, Some(0), Some(0), None, Some(1)]);
    }
}
