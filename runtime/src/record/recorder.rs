//! The one way that events enter a run: masked, written, folded, then shown.

use std::{io, sync::Arc};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};

use super::{
    Decision, Entry, Event, Failure, FailureKind, Journal, Need, Reopening, State, ToolOutcome,
    Values,
};
use crate::{base::Masker, model::Arguments, system::process::Processes};

/// Sees each event of a run, with the state that it led to. It should return quickly.
pub trait Observer: Send + Sync {
    fn observe(&self, entry: &Entry, state: &State);
}

impl<F: Fn(&Entry, &State) + Send + Sync> Observer for F {
    fn observe(&self, entry: &Entry, state: &State) {
        self(entry, state);
    }
}

pub struct Recorder {
    journal: Mutex<Journal>,
    state: RwLock<State>,
    /// Why the journal could not be written. From then on no side effect may start.
    fault: Mutex<Option<Failure>>,
    processes: Arc<Processes>,
    observers: Vec<Arc<dyn Observer>>,
}

impl Recorder {
    pub fn new(
        journal: Journal,
        state: State,
        processes: Arc<Processes>,
        observers: Vec<Arc<dyn Observer>>,
    ) -> Self {
        Self {
            journal: Mutex::new(journal),
            state: RwLock::new(state),
            fault: Mutex::new(None),
            processes,
            observers,
        }
    }

    /// The state follows even if the disk is full, so that the run can still say how far it got.
    pub fn record(&self, mut event: Event) {
        if !self.processes.masker().is_empty() {
            Masking(self.processes.masker()).event(&mut event);
        }
        let entry = Entry {
            event,
            at: Timestamp::now(),
        };
        tracing::trace!(event = %serde_json::json!(entry.event), "recorded");
        // An entry after a lost one would tell a false story.
        if self.healthy().is_ok() {
            self.attempt(|journal| journal.append(&entry));
        }
        self.state.write().apply(&entry);
        let state = self.state.read();
        self.observers
            .iter()
            .for_each(|observer| observer.observe(&entry, &state));
    }

    /// Call before a side effect, which must not happen if this fails.
    pub fn sync(&self) -> Result<(), Failure> {
        self.attempt(Journal::sync);
        self.healthy()
    }

    pub fn healthy(&self) -> Result<(), Failure> {
        self.fault.lock().clone().map_or(Ok(()), Err)
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.read())
    }

    /// Tells the user, once a run.
    pub fn notice(&self, text: impl Into<String>) {
        let text = text.into();
        if !self.read(|state| state.notices.contains(&text)) {
            self.record(Event::Notice { text });
        }
    }

    fn attempt(&self, write: impl FnOnce(&mut Journal) -> io::Result<()>) {
        if let Err(error) = write(&mut self.journal.lock()) {
            let message = format!("the run stopped because its journal can't be written: {error}");
            self.fault
                .lock()
                .get_or_insert(Failure::new(FailureKind::Record, message));
        }
    }
}

/// Masks free text only: a secret that happens to equal a step's id must not break the journal.
struct Masking<'a>(&'a Masker);

impl Masking<'_> {
    fn event(&self, event: &mut Event) {
        match event {
            Event::RunFinished(end) => end
                .failure
                .iter_mut()
                .for_each(|failure| self.failure(failure)),
            Event::StepEntered { items, .. } => items
                .iter_mut()
                .flatten()
                .for_each(|item| self.0.mask_json(item)),
            Event::SkillCalled { inputs, .. } => self.values(inputs),
            Event::AttemptFailed { failure, .. }
            | Event::UndoFinished {
                failure: Some(failure),
                ..
            } => self.failure(failure),
            Event::StepFinished { end, .. } => {
                self.text(&mut end.summary);
                self.values(&mut end.outputs);
                end.failure
                    .iter_mut()
                    .for_each(|failure| self.failure(failure));
                for undo in &mut end.undo {
                    self.text(&mut undo.command);
                    self.text(&mut undo.script);
                }
            }
            Event::Asked { pending, .. } => {
                self.text(&mut pending.prompt);
                if let Need::Approval { commands, .. } = &mut pending.need {
                    commands.iter_mut().for_each(|command| self.text(command));
                }
            }
            Event::Decided {
                decision: Decision::Answered { value },
                ..
            } => self.0.mask_json(value),
            Event::Checked { check, .. } => self.text(&mut check.output),
            Event::Replied(reply) => {
                self.text(&mut reply.text);
                for call in &mut reply.calls {
                    match &mut call.input {
                        Arguments::Object(input) => self.values(input),
                        Arguments::Malformed(text) => self.text(text),
                    }
                }
            }
            Event::ToolFinished(run) => {
                self.text(&mut run.subject);
                self.text(&mut run.output);
                if let ToolOutcome::Refused(refusal) = &mut run.outcome {
                    self.text(&mut refusal.reason);
                    refusal.allow.iter_mut().for_each(|rule| self.text(rule));
                }
            }
            Event::Reported { report, .. } => {
                self.text(&mut report.summary);
                self.values(&mut report.outputs);
            }
            Event::HookRan { hook, .. } => {
                self.text(&mut hook.hook);
                self.text(&mut hook.message);
            }
            Event::StepsReopened {
                cause: Reopening::Goto { carried: text, .. },
                ..
            }
            | Event::CommandStarted { command: text, .. }
            | Event::Prompted { text, .. }
            | Event::ModelRetried { cause: text, .. }
            | Event::ToolStarted { subject: text, .. }
            | Event::Noted { text, .. }
            | Event::Notice { text } => self.text(text),
            // A run refuses inputs that hold a secret, and processes mask their own output.
            Event::RunStarted(_)
            | Event::RunResumed { .. }
            | Event::Delivered { .. }
            | Event::CommandFinished { .. }
            | Event::StepStarted { .. }
            | Event::StepPaused { .. }
            | Event::AttemptStarted { .. }
            | Event::RepairStarted { .. }
            | Event::StepsReopened { .. }
            | Event::Decided { .. }
            | Event::WorkspaceRecorded { .. }
            | Event::Probed { .. }
            | Event::Claimed { .. }
            | Event::SentBack { .. }
            | Event::Sealed { .. }
            | Event::Unsealed { .. }
            | Event::Compacted { .. }
            | Event::CommandsRestarted { .. }
            | Event::UndoStarted { .. }
            | Event::UndoCommandStarted { .. }
            | Event::UndoCommandFinished { .. }
            | Event::UndoFinished { .. } => {}
        }
    }

    fn text(&self, text: &mut String) {
        self.0.mask_in_place(text);
    }

    fn values(&self, values: &mut Values) {
        values
            .values_mut()
            .for_each(|value| self.0.mask_json(value));
    }

    fn failure(&self, failure: &mut Failure) {
        self.text(&mut failure.message);
        self.text(&mut failure.output);
    }
}
