//! One run's snapshots of one tree.

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use parking_lot::Mutex;

use super::{
    error::Result,
    ignores::{self, Compiler},
    restore::Displaced,
    store::{ObjectId, Store},
    sweep,
    tree::{Change, Edit, SnapshotId},
};
use crate::host::Host;

/// Snapshots live in the state folder. They need no git, and never write to a repository.
pub struct Snapshots {
    pub(super) host: Host,
    pub(super) run_dir: PathBuf,
    /// The workspace's own folder inside the state folder.
    pub(super) state: PathBuf,
    pub(super) store: Store,
    pub(super) compiler: Compiler,
    /// Held while files are put in place, so that two merges don't interleave.
    pub(super) writing: Mutex<()>,
    kept: Mutex<HashSet<ObjectId>>,
    state_inside: OnceLock<Option<PathBuf>>,
}

impl Snapshots {
    /// `run_dir` is `…/runs/ID`; content is shared with the runs beside it. Nothing happens until first use.
    pub fn new(host: &Host, run_dir: &Path) -> Self {
        let state = run_dir.ancestors().nth(2).unwrap_or(run_dir);
        Self {
            host: host.clone(),
            run_dir: run_dir.to_owned(),
            state: state.to_owned(),
            store: Store::new(state),
            compiler: Compiler::default(),
            writing: Mutex::default(),
            kept: Mutex::default(),
            state_inside: OnceLock::new(),
        }
    }

    /// Ignored files that git doesn't track, and our part of HANDOFF.md, don't count.
    pub fn take(&self) -> Result<SnapshotId> {
        let _held = self.store.hold()?;
        Ok(self.scan()?.snapshot)
    }

    /// Ordered by path.
    pub fn changes(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Change>> {
        Ok(self.store.edits(from, to)?.iter().map(Edit::change).collect())
    }

    /// Puts the files back. Whatever that replaces or removes is moved to [`Self::saved_dir`] first.
    pub fn restore(&self, to: &SnapshotId) -> Result<()> {
        let _writing = self.writing.lock();
        let displaced = &Displaced::saved_in(&self.saved_dir());
        let mut edits = self.store.edits(&self.take()?, to)?;
        self.check_kept(&edits)?;
        // The ignore rules go first. Otherwise a file that was ignored then, and isn't now, would be removed as new.
        let is_rules = |edit: &&Edit| edit.path.ends_with(ignores::FILE_NAME);
        let rules: Vec<_> = edits.iter().filter(is_rules).cloned().collect();
        if !rules.is_empty() {
            self.apply(&rules, displaced)?;
            edits = self.store.edits(&self.take()?, to)?;
        }
        self.apply(&edits, displaced)
    }

    /// Holds one numbered folder for each time that files were put back.
    pub fn saved_dir(&self) -> PathBuf {
        self.run_dir.join("saved")
    }

    /// Holds the run's seals, and the list of what a sweep must keep for it.
    pub(super) fn records_dir(run_dir: &Path) -> PathBuf {
        run_dir.join("snapshots")
    }

    /// Tells sweeps that this run uses the listing, and all that it leads to.
    pub(crate) fn keep(&self, listing: ObjectId) -> Result<()> {
        if self.kept.lock().insert(listing) {
            fs_err::create_dir_all(Self::records_dir(&self.run_dir))?;
            let mut list =
                fs_err::OpenOptions::new().create(true).append(true).open(sweep::kept_list(&self.run_dir))?;
            // The break comes first, so that a line torn by a crash doesn't spoil the next.
            list.write_all(format!("\n{listing}").as_bytes())?;
        }
        Ok(())
    }

    /// The state folder may be inside the workspace, as when that is the home folder.
    pub(super) fn is_state_dir(&self, relative: &Path) -> bool {
        let inside = self.state_inside.get_or_init(|| {
            let state = self.host.state_dir().canonicalize().ok()?;
            Some(state.strip_prefix(&self.host.workspace).ok()?.to_owned())
        });
        inside.as_deref() == Some(relative)
    }
}
