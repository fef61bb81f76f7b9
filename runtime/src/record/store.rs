//! Where a workspace's runs are kept: `STATE/workspaces/KEY/runs/ID`.

use std::{
    io,
    os::unix::{ffi::OsStrExt, fs::DirBuilderExt},
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{Entry, Journal, JournalError, RunStatus, State};
use crate::{
    base::file::short_hash,
    config::Host,
    system::workspace::{Lock, SavedSet, Snapshots},
};

#[derive(Debug, Clone)]
pub struct Store {
    dir: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("this workspace has no runs yet; start one with `skillrun run SKILL`")]
    Empty,
    #[error("this workspace has no run `{0}`; `skillrun runs` lists them")]
    Unknown(String),
    #[error("more than one run starts with `{0}`; give the whole id")]
    Ambiguous(String),
}

impl Store {
    pub fn new(host: &Host) -> Self {
        let key = short_hash(host.workspace.as_os_str().as_bytes());
        Self {
            dir: host.state_dir().join("workspaces").join(key),
        }
    }

    /// Holds everything kept for this workspace.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.dir.join("runs").join(id)
    }

    /// The process that drives a run holds this file's lock.
    pub fn run_lock(&self, id: &str) -> PathBuf {
        self.run_dir(id).join("lock")
    }

    /// Makes the store's folders, for the user alone: a record holds code and command output.
    pub fn prepare(&self) -> io::Result<()> {
        let runs = self.dir.join("runs");
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&runs)
            .map_err(|error| {
                let advice = "set SKILLRUN_STATE_DIR to a folder that you can write";
                io::Error::new(
                    error.kind(),
                    format!("can't create {}: {error}; {advice}", runs.display()),
                )
            })
    }

    /// Makes the folder of a new run and returns its id. Ids sort by time.
    pub fn create_run(&self) -> io::Result<String> {
        self.prepare()?;
        loop {
            let now = Timestamp::now();
            let id = format!(
                "{}-{:04x}",
                now.strftime("%Y%m%d-%H%M%S"),
                now.subsec_microsecond() / 16
            );
            match fs_err::create_dir(self.run_dir(&id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                result => return result.map(|()| id),
            }
        }
    }

    /// Newest first.
    pub fn ids(&self) -> io::Result<Vec<String>> {
        let entries = match fs_err::read_dir(self.dir.join("runs")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let mut ids: Vec<_> = entries
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        Ok(ids)
    }

    /// A process killed in its first instant leaves a folder with no run in it.
    pub fn has_begun(&self, id: &str) -> bool {
        Journal::path(&self.run_dir(id))
            .metadata()
            .is_ok_and(|file| file.len() > 0)
    }

    /// The run that an id or the start of one names, or the latest.
    pub fn find(&self, run: Option<&str>) -> Result<String, StoreError> {
        let mut ids = self
            .ids()?
            .into_iter()
            .filter(|id| id.starts_with(run.unwrap_or_default()))
            .filter(|id| self.has_begun(id));
        match (ids.next(), run) {
            (None, None) => Err(StoreError::Empty),
            (None, Some(run)) => Err(StoreError::Unknown(run.to_owned())),
            (Some(_), Some(run)) if ids.next().is_some() => {
                Err(StoreError::Ambiguous(run.to_owned()))
            }
            (Some(id), _) => Ok(id),
        }
    }

    /// As [`Store::find`], but a run that is under way comes before the latest.
    pub fn find_current(&self, run: Option<&str>) -> Result<String, StoreError> {
        let driven = self.ids()?.into_iter().find(|id| self.is_driven(id));
        self.find(run.or(driven.as_deref()))
    }

    pub(super) fn is_driven(&self, id: &str) -> bool {
        Lock::is_held(&self.run_lock(id))
    }

    /// A run's state, for reading. One whose process has died reads as interrupted.
    pub fn load(&self, id: &str) -> Result<State, StoreError> {
        self.replay(id, |_| {})
    }

    /// As [`Store::load`], showing `visit` each entry on the way.
    pub fn replay(&self, id: &str, visit: impl FnMut(Entry)) -> Result<State, StoreError> {
        let mut state = Journal::replay(&self.run_dir(id), visit)?;
        if state.end.is_none() && !self.is_driven(id) {
            state.abandon();
        }
        Ok(state)
    }

    /// Removes passed and failed runs beyond the newest `keep`, but not what they saved. Returns whether it removed any.
    pub fn prune(&self, keep: usize) -> io::Result<bool> {
        let ids = self.ids()?;
        // Waiting for a tenth more spreads the cost of sweeping the snapshots over many runs.
        if ids.len() <= keep + keep / 10 {
            return Ok(false);
        }
        let finished = |id: &&String| {
            self.load(id).is_ok_and(|state| {
                matches!(state.status(), RunStatus::Passed | RunStatus::Failed)
                    && state.pending().next().is_none()
                    && !Snapshots::has_backup(&self.run_dir(id))
            })
        };
        let old: Vec<_> = ids.iter().skip(keep.max(1)).filter(finished).collect();
        old.iter().map(|id| self.run_dir(id)).try_for_each(|dir| {
            SavedSet::detach_from(&dir).and_then(|()| fs_err::remove_dir_all(dir))
        })?;
        Ok(!old.is_empty())
    }
}
