//! Files and commits that were saved from being lost. They outlive their run, until a person discards them.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    backup::GitBackup,
    error::{Result, WorkspaceError},
    restore::{Displaced, relocate},
    versioned::{encode, read},
    walk::files_below,
};
use crate::{
    base::{file::replace_private, path::entries},
    config::Host,
};

/// A run's folder of sets, and the workspace's folder to which those of pruned runs move.
pub(super) const FOLDER: &str = "saved";

/// What was saved at one time: a folder of files by their path in the workspace, and beside it any repositories.
pub struct SavedSet {
    run: String,
    dir: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Repositories {
    /// Each is mirrored under its place in this list, and names only its lost references.
    repositories: Vec<GitBackup>,
}

/// What a recovery did.
pub struct Recovery {
    /// The files, branches and stashes that are back.
    pub restored: Vec<String>,
    /// The id of the set that holds the files which they replaced, if there were any.
    pub replaced: Option<String>,
}

impl SavedSet {
    /// Every set of a workspace, oldest run first. `state` is the folder that holds `runs`.
    pub fn all(state: &Path) -> Vec<Self> {
        let of_kept_runs = folders(&state.join("runs")).map(|(run, dir)| (run, dir.join(FOLDER)));
        let mut sets = Vec::new();
        for (run, saved) in of_kept_runs.chain(folders(&state.join(FOLDER))) {
            let own = folders(&saved).filter(|(name, _)| !name.contains('.'));
            sets.extend(own.map(|(_, dir)| Self {
                run: run.clone(),
                dir,
            }));
        }
        sets.sort_by_key(Self::id);
        sets
    }

    /// Moves a run's sets out of its folder, which is about to be removed.
    pub fn detach_from(run_dir: &Path) -> io::Result<()> {
        let saved = run_dir.join(FOLDER);
        match (run_dir.ancestors().nth(2), run_dir.file_name()) {
            (Some(state), Some(run)) if saved.exists() => {
                relocate(&saved, &state.join(FOLDER).join(run))
            }
            _ => Ok(()),
        }
    }

    /// A new set. Its folder is made when first needed.
    pub(super) fn for_losses(run_dir: &Path) -> Self {
        let saved = run_dir.join(FOLDER);
        let mut dir = saved.join("lost");
        for number in 2.. {
            if !dir.exists() {
                break;
            }
            dir = saved.join(format!("lost-{number}"));
        }
        Self {
            run: name_of(run_dir),
            dir,
        }
    }

    /// As `skillrun recover` takes it.
    pub fn id(&self) -> String {
        format!("{}/{}", self.run, name_of(&self.dir))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its files, then its branches and stashes.
    pub fn contents(&self) -> Result<Vec<String>> {
        let files = self
            .files()
            .into_iter()
            .map(|path| path.display().to_string());
        let references = self
            .repositories()?
            .into_iter()
            .flat_map(|repository| repository.references);
        Ok(files
            .chain(references.map(|reference| reference.to_string()))
            .collect())
    }

    /// Copies everything back, or only the files at or below `paths`. What that replaces becomes a new set.
    pub fn recover(&self, host: &Host, paths: &[PathBuf]) -> Result<Recovery> {
        let mut files = self.files();
        let is_in = |file: &PathBuf, path: &PathBuf| {
            file.starts_with(path.strip_prefix(".").unwrap_or(path))
        };
        if let Some(path) = paths
            .iter()
            .find(|path| !files.iter().any(|file| is_in(file, path)))
        {
            return Err(WorkspaceError::NotSaved(path.clone()));
        }
        files.retain(|file| paths.is_empty() || paths.iter().any(|path| is_in(file, path)));

        let displaced = Displaced::saved_in(self.dir.parent().unwrap_or(&self.dir));
        let mut restored = Vec::new();
        for file in files {
            let source = self.dir.join(&file);
            let target = host.workspace.join(&file);
            displaced.make_way(&host.workspace, &file)?;
            match fs::read_link(&source) {
                Ok(link) => symlink(link, target)?,
                Err(_) => drop(fs_err::copy(source, target)?),
            }
            restored.push(file.display().to_string());
        }
        if paths.is_empty() {
            for (index, repository) in self.repositories()?.iter().enumerate() {
                restored.extend(repository.recover(host, &self.git().join(index.to_string()))?);
            }
        }
        let replaced = match displaced {
            Displaced::SavedIn(dir) if dir.exists() => Some(
                Self {
                    run: self.run.clone(),
                    dir,
                }
                .id(),
            ),
            _ => None,
        };
        Ok(Recovery { restored, replaced })
    }

    pub fn discard(self) -> io::Result<()> {
        if self.git().exists() {
            fs_err::remove_dir_all(self.git())?;
        }
        fs_err::remove_dir_all(self.dir)
    }

    /// Takes over the mirrors of repositories that have lost commits.
    pub(super) fn add_repositories(&self, mirrors: Vec<(GitBackup, PathBuf)>) -> Result<()> {
        if mirrors.is_empty() {
            return Ok(());
        }
        let (repositories, copies): (_, Vec<_>) = mirrors.into_iter().unzip();
        fs_err::create_dir_all(&self.dir)?;
        fs_err::create_dir_all(self.git())?;
        // The list goes first: after a kill, a mirror that no list named could not be found.
        replace_private(&self.list(), &encode(&Repositories { repositories })?)?;
        for (index, copy) in copies.iter().enumerate() {
            relocate(copy, &self.git().join(index.to_string()))?;
        }
        Ok(())
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while !pending.is_empty() {
            let (found, unlisted) = files_below(&self.dir, pending, |_| true);
            files.extend(found.into_iter().map(|(path, _)| path));
            pending = unlisted;
        }
        files.sort();
        files
    }

    fn repositories(&self) -> Result<Vec<GitBackup>> {
        let list = self
            .list()
            .exists()
            .then(|| read::<Repositories>(&self.list()));
        Ok(list.transpose()?.unwrap_or_default().repositories)
    }

    fn git(&self) -> PathBuf {
        self.dir.with_extension("git")
    }

    fn list(&self) -> PathBuf {
        self.git().join("repositories.json")
    }
}

/// The entries of a folder, each with its name.
fn folders(dir: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    entries(dir).map(|entry| (name_of(&entry.path()), entry.path()))
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
