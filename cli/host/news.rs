//! What the person is shown of a run while it goes on.

use parking_lot::Mutex;
use skillrun_runtime::record::{Entry, Event, State, StepStatus, views};
use tokio::sync::Notify;

use crate::report::{narration, output::Ink};

/// The lines that the person has not been shown yet.
#[derive(Default)]
pub struct News {
    lines: Mutex<Vec<String>>,
    pub added: Notify,
}

impl News {
    pub fn observe(&self, entry: &Entry, state: &State) {
        let line = match &entry.event {
            Event::StepStarted { step } if !narration::is_silent(state, step) => {
                format!(
                    "{} {}",
                    Ink::PLAIN.mark(StepStatus::Running),
                    views::title(state, step)
                )
            }
            Event::StepFinished { step, .. } if !narration::is_silent(state, step) => {
                narration::step_line(state, step, Ink::PLAIN)
            }
            event => match narration::remark(event, state) {
                Some(narration::Remark::Incident(_, text)) => format!("  {text}"),
                _ => return,
            },
        };
        self.add(line);
    }

    pub fn add(&self, line: String) {
        self.lines.lock().push(line);
        self.added.notify_waiters();
    }

    pub fn latest(&self) -> Option<String> {
        self.lines.lock().last().cloned()
    }

    pub fn take(&self) -> Option<String> {
        let lines = std::mem::take(&mut *self.lines.lock());
        (!lines.is_empty()).then(|| format!("skillrun:\n{}", lines.join("\n")))
    }
}
