//! One run's snapshots of one tree.

use std::{
    collections::{BTreeSet, HashSet},
    fs::Metadata,
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::SystemTime,
};

use parking_lot::Mutex;

use super::{
    committed::committed,
    error::Result,
    ignores,
    ignores::Compiler,
    repository::Repository,
    restore::Displaced,
    saved,
    scan_cache::ScanCache,
    stamps::Stamps,
    store::{ObjectId, Store},
    sweep,
    tree::{Change, Edit, SnapshotId, split_paths},
    walk::files_below,
};
use crate::{
    base::{file::change_time, globs::Globs},
    config::Host,
};

const LEFT_OUT: &str = "left-out";

/// One run's snapshots of a workspace. They live in the state folder, and need no git.
pub struct Snapshots {
    pub(crate) host: Host,
    pub(super) run_dir: PathBuf,
    /// The workspace's own folder inside the state folder.
    pub(super) state: PathBuf,
    pub(crate) store: Store,
    pub(super) scans: ScanCache,
    pub(super) compiler: Compiler,
    /// Held while files are put in place, so that two merges don't interleave.
    pub(super) writing: Mutex<()>,
    kept: Mutex<HashSet<ObjectId>>,
    real_state_dir: OnceLock<PathBuf>,
}

impl Snapshots {
    /// `run_dir` is `…/runs/ID`; content is shared with the runs beside it. Nothing happens until first use.
    pub fn new(host: &Host, run_dir: &Path) -> Self {
        let state = run_dir.ancestors().nth(2).unwrap_or(run_dir);
        Self {
            host: host.clone(),
            run_dir: run_dir.to_owned(),
            state: state.to_owned(),
            store: Store::new(state, &host.workspace),
            scans: ScanCache::new(Stamps::file(state, &host.workspace)),
            compiler: Compiler::default(),
            writing: Mutex::default(),
            kept: Mutex::default(),
            real_state_dir: OnceLock::new(),
        }
    }

    /// Ignored files that git doesn't track, and our part of HANDOFF.md, don't count.
    pub fn take(&self) -> Result<SnapshotId> {
        let _held = self.store.hold()?;
        let snapshot = self.scan()?.snapshot;
        self.sync()?;
        Ok(snapshot)
    }

    /// Says that the files may have changed. Without it, a starting point is taken from a scan that has just been made.
    pub(crate) fn note_write(&self) {
        self.scans.note_write();
    }

    /// Returns when what was stored may be named in the journal.
    pub(super) fn sync(&self) -> Result<()> {
        if self.host.is_scratch {
            return Ok(());
        }
        self.store.sync()
    }

    /// Ordered by path.
    pub fn changes(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Change>> {
        Ok(self
            .store
            .edits(from, to)?
            .iter()
            .map(Edit::change)
            .collect())
    }

    /// The content that each of the workspace's paths has in a commit.
    pub(crate) fn committed<'a>(
        &self,
        commit: Option<&str>,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Vec<Option<ObjectId>> {
        let inside = self.host.path_in_repository();
        let paths: Vec<_> = paths.map(|path| inside.join(path)).collect();
        match Repository::around(&self.host.workspace).zip(commit) {
            Some((repository, commit)) => committed(&repository.common, commit, &paths),
            None => vec![None; paths.len()],
        }
    }

    /// Whether files match, but none that a snapshot holds.
    pub fn misses_all(&self, globs: &Globs) -> Result<bool> {
        for (folder, entry) in self.store.listing(self.take()?.0)? {
            if self
                .store
                .listing(entry.id)?
                .keys()
                .any(|name| globs.is_match(&folder.join(name)))
            {
                return Ok(false);
            }
        }
        Ok(globs.any_file_exists(&self.host.workspace, |path| {
            ignores::is_by_product(Path::new(""), path)
        }))
    }

    /// When the ignored files were made and changed, as far as a bounded walk tells. Caches and kept files don't count.
    pub(crate) fn times_of_ignored(&self) -> Result<BTreeSet<SystemTime>> {
        let _held = self.store.hold()?;
        let kept = self.kept_globs()?;
        let is_product = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name != "__pycache__" && !name.ends_with("_cache") && !kept.is_match(path)
        };
        let (files, _) = files_below(&self.host.workspace, self.scan()?.skipped, is_product);
        let times = |file: &Metadata| {
            [
                Some(change_time(file)),
                file.created().ok(),
                file.modified().ok(),
            ]
        };
        Ok(files
            .iter()
            .flat_map(|(_, file)| times(file))
            .flatten()
            .collect())
    }

    /// Puts the files back. Whatever that replaces or removes is moved to [`Self::saved_dir`] first.
    pub fn restore(&self, to: &SnapshotId) -> Result<()> {
        self.check_restorable(to)?;
        self.put_back(to, &Displaced::saved_in(&self.saved_dir()))
    }

    /// Damage must show before the first file is changed.
    pub(super) fn check_restorable(&self, to: &SnapshotId) -> Result<()> {
        let edits = self.store.edits(&self.take()?, to)?;
        self.check_kept(&edits)?;
        let mut entries = edits.iter().filter_map(|edit| edit.to);
        entries.try_for_each(|entry| self.store.get(entry.id).map(drop))
    }

    pub(super) fn put_back(&self, to: &SnapshotId, displaced: &Displaced) -> Result<()> {
        let _writing = self.writing.lock();
        let mut edits = self.store.edits(&self.take()?, to)?;
        // The ignore rules go first. Otherwise a file that was ignored then, and isn't now, would be removed as new.
        let is_rules = |edit: &&Edit| edit.path.ends_with(ignores::FILE_NAME);
        let rules: Vec<_> = edits.iter().filter(is_rules).cloned().collect();
        if !rules.is_empty() {
            self.apply(&rules, displaced)?;
            edits = self.store.edits(&self.take()?, to)?;
        }
        let kept = self.kept_globs()?;
        edits.retain(|edit| edit.to.is_some() || !kept.is_match(&edit.path));
        self.apply(&edits, displaced)
    }

    /// Holds one numbered folder for each time that files were put back.
    pub fn saved_dir(&self) -> PathBuf {
        self.run_dir.join(saved::FOLDER)
    }

    /// Holds the run's seals, and the list of what a sweep must keep for it.
    pub(super) fn records_dir(run_dir: &Path) -> PathBuf {
        run_dir.join("snapshots")
    }

    /// Tells sweeps that this run uses the listing, and all that it leads to.
    pub(crate) fn keep(&self, listing: ObjectId) -> Result<()> {
        if self.kept.lock().insert(listing) {
            self.append_line(sweep::KEPT, listing.to_string().as_bytes())?;
        }
        Ok(())
    }

    /// Keeps a file that the user had us write or read, such as a bundle, out of this run's later snapshots.
    pub(crate) fn leave_out(&self, file: &Path) -> Result<()> {
        let file = fs_err::canonicalize(file)?;
        if !file.starts_with(self.host.project_root()) {
            return Ok(());
        }
        // One beside the workspace is in no snapshot, but delivery would take it for a change there.
        let path = file.strip_prefix(&self.host.workspace).unwrap_or(&file);
        self.append(LEFT_OUT, &[path.as_os_str().as_bytes(), b"\0"].concat())
    }

    /// What `leave_out` was given, and the state folder, which is inside the workspace if that is the home folder.
    pub(crate) fn left_out(&self) -> Vec<PathBuf> {
        let listed =
            std::fs::read(Self::records_dir(&self.run_dir).join(LEFT_OUT)).unwrap_or_default();
        let resolve = || self.host.state_dir().canonicalize().unwrap_or_default();
        let state = self
            .real_state_dir
            .get_or_init(resolve)
            .strip_prefix(&self.host.workspace)
            .ok()
            .map(Path::to_owned);
        split_paths(&listed).chain(state).collect()
    }

    /// The break comes first, so that a line torn by a crash doesn't spoil the next.
    pub(super) fn append_line(&self, name: &str, line: &[u8]) -> Result<()> {
        self.append(name, &[b"\n", line].concat())
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let dir = Self::records_dir(&self.run_dir);
        fs_err::create_dir_all(&dir)?;
        Ok(fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(dir.join(name))?
            .write_all(bytes)?)
    }
}
