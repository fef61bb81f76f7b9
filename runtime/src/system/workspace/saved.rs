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

/// `lost.up2` holds the files of the set `lost` whose paths start two folders above the workspace.
const ABOVE: &str = "up";

/// What was saved at one time: a folder of files by their path in the workspace, and beside it any repositories and
/// any files from outside the workspace.
pub struct SavedSet {
    run: String,
    dir: PathBuf,
}

/// One file of a set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SavedFile {
    /// How many folders above the workspace its path starts.
    levels: usize,
    path: PathBuf,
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
            let own = folders(&saved).filter(|(_, dir)| levels_above(dir).is_some());
            sets.extend(own.map(|(_, dir)| Self {
                run: run.clone(),
                dir: dir.with_extension(""),
            }));
        }
        sets.sort_by_key(Self::id);
        sets.dedup_by_key(|set| set.id());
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
        let mut set = Self {
            run: name_of(run_dir),
            dir: saved.join("lost"),
        };
        for number in 2.. {
            if set.file_folders().is_empty() {
                break;
            }
            set.dir = saved.join(format!("lost-{number}"));
        }
        set
    }

    /// As `skillrun recover` takes it.
    pub fn id(&self) -> String {
        format!("{}/{}", self.run, name_of(&self.dir))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder for the files whose paths start this many levels above the workspace.
    pub(super) fn folder_above(&self, levels: usize) -> PathBuf {
        match levels {
            0 => self.dir.clone(),
            _ => self.dir.with_extension(format!("{ABOVE}{levels}")),
        }
    }

    /// Its files, then its branches and stashes.
    pub fn contents(&self) -> Result<Vec<String>> {
        let files = self
            .files()
            .into_iter()
            .map(|file| file.name().display().to_string());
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
        let is_in = |file: &SavedFile, path: &PathBuf| {
            file.name()
                .starts_with(path.strip_prefix(".").unwrap_or(path))
        };
        if let Some(path) = paths
            .iter()
            .find(|path| !files.iter().any(|file| is_in(file, path)))
        {
            return Err(WorkspaceError::NotSaved(path.clone()));
        }
        files.retain(|file| paths.is_empty() || paths.iter().any(|path| is_in(file, path)));

        let replaced = Self {
            run: self.run.clone(),
            dir: next_numbered(self.dir.parent().unwrap_or(&self.dir)),
        };
        let mut restored = Vec::new();
        for file in files {
            let root = host.workspace.ancestors().nth(file.levels);
            let root = root.ok_or_else(|| WorkspaceError::NotSaved(file.name()))?;
            let source = self.folder_above(file.levels).join(&file.path);
            let target = root.join(&file.path);
            Displaced::SavedIn(replaced.folder_above(file.levels)).make_way(root, &file.path)?;
            match fs::read_link(&source) {
                Ok(link) => symlink(link, target)?,
                Err(_) => drop(fs_err::copy(source, target)?),
            }
            restored.push(file.name().display().to_string());
        }
        if paths.is_empty() {
            for (index, repository) in self.repositories()?.iter().enumerate() {
                restored.extend(repository.recover(host, &self.git().join(index.to_string()))?);
            }
        }
        let replaced = (!replaced.file_folders().is_empty()).then(|| replaced.id());
        Ok(Recovery { restored, replaced })
    }

    pub fn discard(self) -> io::Result<()> {
        if self.git().exists() {
            fs_err::remove_dir_all(self.git())?;
        }
        let mut folders = self.file_folders().into_iter();
        folders.try_for_each(|(_, dir)| fs_err::remove_dir_all(dir))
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

    /// The folders of files that exist, each with its levels above the workspace.
    fn file_folders(&self) -> Vec<(usize, PathBuf)> {
        folders(self.dir.parent().unwrap_or(&self.dir))
            .filter(|(_, dir)| dir.with_extension("") == self.dir)
            .filter_map(|(_, dir)| Some((levels_above(&dir)?, dir)))
            .collect()
    }

    fn files(&self) -> Vec<SavedFile> {
        let mut files = Vec::new();
        for (levels, dir) in self.file_folders() {
            let mut pending = vec![PathBuf::new()];
            while !pending.is_empty() {
                let (found, unlisted) = files_below(&dir, pending, |_| true);
                files.extend(
                    found
                        .into_iter()
                        .map(|(path, _)| SavedFile { levels, path }),
                );
                pending = unlisted;
            }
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

impl SavedFile {
    /// Its path from the workspace.
    fn name(&self) -> PathBuf {
        PathBuf::from("../".repeat(self.levels)).join(&self.path)
    }
}

/// The folder of the next numbered set in `saved`.
pub(super) fn next_numbered(saved: &Path) -> PathBuf {
    let numbers =
        folders(saved).filter_map(|(_, dir)| dir.file_stem()?.to_str()?.parse::<u32>().ok());
    saved.join((u64::from(numbers.max().unwrap_or(0)) + 1).to_string())
}

/// How far above the workspace the paths in a set's folder start. None if it is no folder of files.
fn levels_above(dir: &Path) -> Option<usize> {
    match dir.extension() {
        Some(end) => end.to_str()?.strip_prefix(ABOVE)?.parse().ok(),
        None => Some(0),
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
