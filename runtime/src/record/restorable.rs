//! Masks that a resumed run can take off again, if it has the same secrets.
//!
//! An entry whose values held a secret is stored twice: masked, for every reader, and with a stand-in for each
//! secret. A stand-in says which printed form of which secret was there, with 16 bits of a hash: enough to notice
//! that the secret has changed, and too few to tell what it is.

use std::{collections::HashMap, io, path::Path};

use serde::{Deserialize, Serialize};

use super::{Entry, Event, Failure, Journal, JournalError, State, masking::Masking};
use crate::base::{
    Masker, Secret,
    file::{hex_hash, read_optional, replace_durably},
};

/// An event with stand-ins in place of its secrets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restorable {
    /// Begins each stand-in. It is random, so no text that a model wrote earlier can pass for one.
    marker: String,
    event: Event,
}

impl Restorable {
    /// Whether the event has values that expressions or an `undo` read later.
    pub(super) fn is_kept_for(event: &Event) -> bool {
        matches!(
            event,
            Event::StepEntered { .. }
                | Event::SkillCalled { .. }
                | Event::LetComputed { .. }
                | Event::OutputsComputed { .. }
                | Event::UndoPlanned { .. }
                | Event::Decided { .. }
                | Event::CommandFinished { .. }
                | Event::Reported { .. }
                | Event::StepFinished { .. }
        )
    }

    pub(super) fn new(mut event: Event, masker: &Masker, run_id: &str) -> Self {
        let marker = format!("<{:016x}:", fastrand::u64(..));
        Masking(&Masker::replacing(stand_ins(masker, &marker, run_id))).event(&mut event);
        Self { marker, event }
    }

    fn restore(mut self, masker: &Masker, run_id: &str) -> Event {
        let reversed =
            stand_ins(masker, &self.marker, run_id).map(|(form, stand_in)| (stand_in, form));
        Masking(&Masker::replacing(reversed)).event(&mut self.event);
        self.event
    }
}

/// Each printed form of a secret, and its stand-in `MARKER NUMBER:CHECK:LABEL>`.
fn stand_ins(
    masker: &Masker,
    marker: &str,
    run_id: &str,
) -> impl Iterator<Item = (String, String)> {
    // The number keeps apart two forms whose checks happen to be equal.
    let mut seen = HashMap::<_, usize>::new();
    masker.pairs().into_iter().map(move |(form, label)| {
        let check = hex_hash(format!("{run_id}\0{form}"), 4);
        let name = format!("{check}:{label}");
        let number = seen
            .entry(name.clone())
            .and_modify(|number| *number += 1)
            .or_default();
        (form, format!("{marker}{number}:{name}>"))
    })
}

/// In a run's folder: the secrets that were replaced in their files, or that a command declared, while its values
/// held one. Nothing else could give those back. No bundle takes it along.
const REPLACED_SECRETS: &str = "replaced-secrets.json";

pub(super) fn keep_replaced_secrets(run_dir: &Path, masker: &Masker) -> io::Result<()> {
    let secrets = masker.lost_secrets();
    if secrets.is_empty() {
        return Ok(());
    }
    replace_durably(
        &run_dir.join(REPLACED_SECRETS),
        &serde_json::to_vec(&secrets)?,
    )
}

/// A stored run with its real values.
pub(super) struct Restored {
    pub state: Option<State>,
    pub markers: Vec<String>,
}

impl Restored {
    pub fn read(run_dir: &Path, masker: &Masker) -> Result<Self, JournalError> {
        if let Some(text) = read_optional(&run_dir.join(REPLACED_SECRETS))? {
            masker.learn(serde_json::from_str::<Vec<Secret>>(&text).map_err(io::Error::from)?);
        }
        let mut state = None::<State>;
        let mut markers = Vec::new();
        Journal::replay(run_dir, |mut entry: Entry| match &mut state {
            Some(state) => {
                if let Some(restorable) = entry.restorable.take() {
                    markers.push(restorable.marker.clone());
                    entry.event = restorable.restore(masker, &state.info.id);
                }
                state.apply(&entry);
            }
            None => state = State::from_entries([&entry]),
        })?;
        state.iter_mut().for_each(State::abandon);
        Ok(Self { state, markers })
    }

    pub fn require_no_stand_in(text: &str, markers: &[String]) -> Result<(), Failure> {
        let Some((_, rest)) = markers.iter().find_map(|marker| text.split_once(marker)) else {
            return Ok(());
        };
        let label = rest
            .split('>')
            .next()
            .and_then(|stand_in| stand_in.splitn(3, ':').last())
            .unwrap_or_default();
        Err(Failure::error(format!(
            "a recorded value holds {label}, which is now unset or different; set it as it was"
        )))
    }
}
