//! The work as it happens, for someone who watches. None of it is recorded, and none is made without a viewer.

use std::{io, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use similar::TextDiff;

use super::{Actor, run::Run};
use crate::{
    base::{Masker, file::read_text, shell::only_reads},
    model::Role,
    policy::Access,
    record::StepKey,
    system::{
        process::{OnStart, Tail},
        workspace::SnapshotId,
    },
};

/// No diff is made of a larger file.
const DIFF_MIB: u64 = 1;
/// How many of the files that one shell command has changed are shown.
const SHELL_EDITS: usize = 5;
const DIFF_TIME: Duration = Duration::from_millis(50);

/// Is shown work in progress, with secrets masked. Each method should return quickly.
pub trait Viewer: Send + Sync {
    /// Whether it wants prose and edits, and not just commands.
    fn follows_models(&self) -> bool;

    /// The next piece of what a step's model is saying.
    fn prose(&self, step: &StepKey, text: &str);

    /// A call has changed this file. `hunks` is a unified diff without its header.
    fn edit(&self, step: &StepKey, path: &str, hunks: &str);

    /// A shell command has changed this many more files, which are not shown.
    fn more_edits(&self, step: &StepKey, count: usize);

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

/// The text of a file that a call writes, if someone watches and it may be shown. A missing file is empty.
pub(super) fn text_to_show(actor: &Actor, path: &Path) -> Option<String> {
    actor.run.model_viewer()?;
    match path.metadata() {
        _ if !actor.scope.rights.may_read(path) => None,
        Ok(found) if found.is_file() => read_text(path, DIFF_MIB).ok(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(String::new()),
        _ => None,
    }
}

/// Shows how the file differs from `before`, which [`text_to_show`] gave.
pub(super) fn show_edit(actor: &Actor, path: &Path, before: &str) {
    if let Some(after) = text_to_show(actor, path).filter(|after| after != before) {
        let name = path.strip_prefix(&actor.scope.root).unwrap_or(path);
        show_diff(actor, name, before, &after);
    }
}

/// The files before a shell command that may change them, if someone watches. Only then are they scanned.
pub(super) async fn files_to_show(actor: &Actor, access: &Access) -> Option<SnapshotId> {
    let run = &actor.run;
    run.model_viewer()?;
    let may_edit = matches!(access, Access::Shell { command, .. } if !only_reads(command))
        && actor.scope.rights.can_write()
        && actor.scope.root == run.project.host.workspace;
    may_edit.then(|| run.files.snapshot())?.await.ok()
}

/// Shows how the files differ from `before`, which [`files_to_show`] gave.
pub(super) async fn show_shell_edits(actor: &Actor, before: SnapshotId) {
    let rights = actor.scope.rights.clone();
    let found = actor.run.files.with(move |snapshots| {
        let edits = snapshots.store.edits(&before, &snapshots.take()?)?;
        let text = |entry| {
            snapshots
                .text(entry)
                .ok()?
                .filter(|text| text.len() as u64 <= DIFF_MIB << 20)
        };
        let texts = edits
            .iter()
            .filter(|edit| rights.may_read(&snapshots.host.workspace.join(&edit.path)))
            .filter_map(|edit| Some((edit.path.clone(), text(edit.from)?, text(edit.to)?)));
        Ok((edits.len(), texts.take(SHELL_EDITS).collect::<Vec<_>>()))
    });
    let (Ok((count, texts)), Some(viewer)) = (found.await, actor.run.model_viewer()) else {
        return;
    };
    for (name, before, after) in &texts {
        show_diff(actor, name, before, after);
    }
    if count > texts.len() {
        viewer.more_edits(&actor.step, count - texts.len());
    }
}

fn show_diff(actor: &Actor, name: &Path, before: &str, after: &str) {
    let masker = actor.run.processes.masker();
    let [before, after] = [before, after].map(|text| masker.mask(text));
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(&*before, &*after);
    let hunks = diff.unified_diff().context_radius(2).to_string();
    if let Some(viewer) = actor.run.model_viewer() {
        viewer.edit(&actor.step, &masker.mask(&name.to_string_lossy()), &hunks);
    }
}
