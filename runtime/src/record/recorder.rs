//! The one way that events enter a run: masked, written, folded, then shown.

use std::{io, path::Path, sync::Arc};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde_json::json;

use super::{
    Entry, Event, Failure, FailureKind, FileClocks, Journal, JournalError, State,
    masking::Masking,
    restorable::{Restorable, Restored, keep_replaced_secrets},
};
use crate::system::process::Processes;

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
    /// The state with the real values, from when one first held a secret.
    unmasked: RwLock<Option<State>>,
    /// What begins the stand-ins of the secrets in the journal's earlier entries.
    markers: Vec<String>,
    /// Why the journal could not be written. From then on no side effect may start.
    fault: Mutex<Option<Failure>>,
    processes: Arc<Processes>,
    observers: Vec<Arc<dyn Observer>>,
    clocks: FileClocks,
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
            unmasked: RwLock::default(),
            markers: Vec::new(),
            fault: Mutex::new(None),
            processes,
            observers,
            clocks: FileClocks::default(),
        }
    }

    /// Reads these clocks wherever a model's call or a run of the suite begins or ends.
    pub(crate) fn with_clocks(self, clocks: FileClocks) -> Self {
        Self { clocks, ..self }
    }

    /// Takes up the real values of a stored run, as far as its secrets are still the same.
    pub fn restore(mut self, run_dir: &Path) -> Result<Self, JournalError> {
        if self.state.get_mut().has_masked_values {
            let Restored { state, markers } = Restored::read(run_dir, self.processes.masker())?;
            self.unmasked = RwLock::new(state);
            self.markers = markers;
        }
        Ok(self)
    }

    /// The state follows even if the disk is full, so that the run can still say how far it got.
    pub fn record(&self, mut event: Event) {
        let masker = self.processes.masker();
        let real = (!masker.is_empty() && Restorable::is_kept_for(&event)).then(|| event.clone());
        if !masker.is_empty() {
            Masking(masker).event(&mut event);
        }
        let real = real.filter(|real| json!(real) != json!(event));
        let may_follow_a_write =
            matches!(event, Event::CommandFinished { .. } | Event::RunFinished(_));
        if may_follow_a_write && (real.is_some() || self.read(|state| state.has_masked_values)) {
            self.attempt(|journal| keep_replaced_secrets(journal.run_dir(), masker));
        }
        let mut entry = Entry::new(event, Timestamp::now());
        if self.read(|state| state.evidence.may_be_bound(&entry.event)) {
            entry.clocks = self.clocks.read();
        }
        entry.restorable = real
            .clone()
            .map(|real| Box::new(self.read(|state| Restorable::new(real, masker, &state.info.id))));
        tracing::trace!(event = %json!(entry.event), "recorded");
        // An entry after a lost one would tell a false story.
        if self.healthy().is_ok() {
            self.attempt(|journal| journal.append(&entry));
        }
        let mut unmasked = self.unmasked.write();
        match (real, &mut *unmasked) {
            (Some(real), unmasked) => unmasked
                .get_or_insert_with(|| self.read(State::clone))
                .apply(&Entry::new(real, entry.at)),
            (None, Some(unmasked)) => unmasked.apply(&entry),
            (None, None) => {}
        }
        drop(unmasked);
        self.state.write().apply(&entry);
        entry.restorable = None;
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

    /// Looks at the state, in which secrets are masked.
    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.read())
    }

    /// Looks at the state with its real values. They are for comparisons and arguments, and never for showing.
    pub(crate) fn read_unmasked<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        match &*self.unmasked.read() {
            Some(state) => look(state),
            None => self.read(look),
        }
    }

    /// Fails if a recorded value held a secret that could not be put back.
    pub(crate) fn require_restored(
        &self,
        value: &(impl Serialize + ?Sized),
    ) -> Result<(), Failure> {
        if self.markers.is_empty() {
            return Ok(());
        }
        Restored::require_no_stand_in(&json!(value).to_string(), &self.markers)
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
