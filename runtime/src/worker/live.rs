//! The work as it happens, for someone who watches. None of it is recorded, and none is made without a viewer.

use std::{io, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use similar::TextDiff;

use super::{Actor, run::Run};
use crate::{
    base::{Masker, file::read_text},
    model::Role,
    record::StepKey,
    system::process::{OnStart, Tail},
};

/// No diff is made of a larger file.
const DIFF_MIB: u64 = 1;
const DIFF_TIME: Duration = Duration::from_millis(50);

/// Is shown work in progress, with secrets masked. Each method should return quickly.
pub trait Viewer: Send + Sync {
    /// Whether it wants prose and edits, and not just commands.
    fn follows_models(&self) -> bool;

    /// The next piece of what a step's model is saying.
    fn prose(&self, step: &StepKey, text: &str);

    /// A call has changed this file. `hunks` is a unified diff without its header.
    fn edit(&self, step: &StepKey, path: &str, hunks: &str);

    /// A command has started.
    fn command(&self, step: &StepKey, tail: Tail);
}

impl Run {
    /// For the jobs whose output is worth watching.
    pub fn show_output(&self, step: &StepKey) -> Option<OnStart> {
        let viewer = self.viewer.clone()?;
        let step = step.clone();
        Some(Arc::new(move |tail| viewer.command(&step, tail)))
    }

    fn model_viewer(&self) -> Option<&dyn Viewer> {
        let viewer = self.viewer.as_deref();
        viewer.filter(|viewer| viewer.follows_models())
    }
}

/// Passes one reply's prose on to the viewer. It holds back what may be the start of a secret, until it is dropped.
pub(super) struct ProseStream<'a> {
    viewer: &'a dyn Viewer,
    step: &'a StepKey,
    masker: &'a Masker,
    /// None until the first piece.
    held: Mutex<Option<Vec<u8>>>,
}

impl<'a> ProseStream<'a> {
    /// None unless someone watches, and this is a step's own model.
    pub fn open(actor: &'a Actor) -> Option<Self> {
        let viewer = actor.run.model_viewer()?;
        (actor.role == Role::Worker).then(|| Self {
            viewer,
            step: &actor.step,
            masker: actor.run.processes.masker(),
            held: Mutex::default(),
        })
    }

    pub fn push(&self, text: &str) {
        self.pass_on(text, false);
    }

    /// Shows the reply's whole text if none of it came in pieces.
    pub fn finish(self, whole: &str) {
        if self.held.lock().is_none() {
            self.push(whole);
        }
    }

    fn pass_on(&self, text: &str, is_last: bool) {
        let mut held = self.held.lock();
        let held = held.get_or_insert_default();
        held.extend_from_slice(text.as_bytes());
        let mut masked = Vec::new();
        self.masker
            .drain(held, is_last, |bytes| masked.extend_from_slice(bytes));
        if !masked.is_empty() {
            self.viewer
                .prose(self.step, &String::from_utf8_lossy(&masked));
        }
    }
}

impl Drop for ProseStream<'_> {
    fn drop(&mut self) {
        self.pass_on("", true);
    }
}

/// The masked text of a file that a call writes, if someone watches and it may be shown. A missing file is empty.
pub(super) fn text_to_show(actor: &Actor, path: &Path) -> Option<String> {
    actor.run.model_viewer()?;
    let mut text = match path.metadata() {
        _ if !actor.scope.rights.may_read(path) => return None,
        Ok(found) if found.is_file() => read_text(path, DIFF_MIB).ok()?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        _ => return None,
    };
    actor.run.processes.masker().mask_in_place(&mut text);
    Some(text)
}

/// Shows how the file differs from `before`, which [`text_to_show`] gave.
pub(super) fn show_edit(actor: &Actor, path: &Path, before: &str) {
    let after = text_to_show(actor, path).filter(|after| after != before);
    let Some((viewer, after)) = actor.run.model_viewer().zip(after) else {
        return;
    };
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(before, &after);
    let hunks = diff.unified_diff().context_radius(2).to_string();
    let name = path.strip_prefix(&actor.scope.root).unwrap_or(path);
    let name = name.to_string_lossy();
    let masker = actor.run.processes.masker();
    viewer.edit(&actor.step, &masker.mask(&name), &hunks);
}
