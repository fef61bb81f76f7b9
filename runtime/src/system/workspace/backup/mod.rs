//! Keeps the user's work from a model. A backup is made before the model first works, and when the run stops, the
//! part of it that exists nowhere else any more is saved. The rest is dropped.

mod git;
mod losses;
mod mirror;
mod outside;

use std::{
    collections::BTreeSet,
    fs, panic,
    path::{Path, PathBuf},
    thread,
};

use serde::{Deserialize, Serialize};

pub(super) use self::git::GitBackup;
pub use self::losses::Losses;
use self::{
    mirror::{Method, Mirror},
    outside::Outside,
};
use super::{
    error::Result,
    ignores::{is_build_folder, is_by_product},
    modes::Modes,
    protection::Protection,
    repository::Repository,
    scan::Scan,
    seal::Seal,
    snapshots::Snapshots,
    tree::SnapshotId,
    versioned::{encode, read},
    walk::files_below,
};
use crate::base::file::replace_private;

/// Of ignored files that a build makes again.
const BUILD_EXTENSIONS: [&str; 4] = ["class", "o", "pyc", "tsbuildinfo"];

/// The folders of git's that may hold thousands of files, few of which change from one run to the next.
const REUSED: [&str; 3] = ["objects", "refs", "logs"];

/// What a run's `backup` folder holds, besides the files that it mirrors.
#[derive(Serialize, Deserialize)]
struct Manifest {
    /// Most files are in here, and need no second copy.
    snapshot: SnapshotId,
    modes: Modes,
    /// The workspace's repository first, if it is in one. Each is mirrored under its place in this list.
    repositories: Vec<GitBackup>,
}

/// A run's `backup` folder.
struct Backup(PathBuf);

impl Backup {
    fn of(run_dir: &Path) -> Self {
        Self(run_dir.join("backup"))
    }

    fn manifest(&self) -> PathBuf {
        self.0.join("manifest.json")
    }

    /// Holds the files that no snapshot does: ignored ones and very large ones.
    fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    fn git(&self) -> PathBuf {
        self.0.join("git")
    }

    fn remove(&self) -> Result<()> {
        if self.0.exists() {
            fs_err::remove_dir_all(&self.0)?;
        }
        Ok(())
    }
}

impl Snapshots {
    /// Whether a run has a backup that [`Self::save_losses`] has not dealt with.
    pub fn has_backup(run_dir: &Path) -> bool {
        Backup::of(run_dir).manifest().exists()
    }

    /// Seals the files for a model's work, and backs them up unless that is done. Also gives what was past the
    /// backup's limits.
    pub(crate) fn prepare_for_model(
        &self,
        protection: &Protection,
    ) -> Result<(Seal, Vec<PathBuf>)> {
        let _held = self.store.hold()?;
        let scan = self.recent_scan()?;
        if Self::has_backup(&self.run_dir) {
            return Ok((self.seal_scan(&scan, protection)?, Vec::new()));
        }
        // The seal mostly waits for the disk.
        thread::scope(|scope| {
            let backup = thread::Builder::new().spawn_scoped(scope, || self.back_up(&scan))?;
            let seal = self.seal_scan(&scan, protection)?;
            let missed = backup
                .join()
                .unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            Ok((seal, missed))
        })
    }

    /// The caller holds the store.
    fn back_up(&self, scan: &Scan) -> Result<Vec<PathBuf>> {
        let _writing = self.writing.lock();
        if Self::has_backup(&self.run_dir) {
            return Ok(Vec::new());
        }
        let backup = Backup::of(&self.run_dir);
        backup.remove()?;
        fs_err::create_dir_all(&backup.0)?;
        let root = &self.host.workspace;

        let mut mirror = Mirror::default();
        let mut repositories = Vec::new();
        for repository in &repositories_of(root, &scan.nested) {
            let copy = backup.git().join(repositories.len().to_string());
            fs_err::create_dir_all(&copy)?;
            for name in REUSED {
                fs::rename(self.spare(name, repositories.len()), copy.join(name)).ok();
            }
            repositories.push(GitBackup::back_up(
                &self.host,
                repository,
                &copy,
                &mut mirror,
            )?);
        }
        let left_out = self.left_out();
        let is_wanted = |path: &Path| {
            is_worth_keeping(root, path) && !left_out.iter().any(|other| other == path)
        };
        let ignored = scan
            .skipped
            .iter()
            .filter(|path| !is_build_folder(root, path));
        let starts = scan.large.iter().chain(ignored).cloned().collect();
        let (files, unlisted) = files_below(root, starts, is_wanted);
        let mut missed = mirror.add(root, &backup.files(), files, |_| Method::Copy);
        missed.extend(unlisted);
        if let Some(outside) = Outside::of(&self.host, &repositories, &backup) {
            missed.extend(outside.back_up(&mut mirror));
        }
        let incomplete = repositories.iter().filter(|backup| !backup.is_whole);
        missed.extend(incomplete.map(|backup| backup.top.join(".git")));

        let manifest = Manifest {
            snapshot: scan.snapshot.clone(),
            modes: scan.modes.clone(),
            repositories,
        };
        replace_private(&backup.manifest(), &encode(&manifest)?)?;
        tracing::debug!(
            copied_bytes = mirror.copied_bytes,
            missed = missed.len(),
            "backed up the workspace"
        );
        Ok(missed)
    }

    /// Saves what the backup alone still holds, and drops the rest of it.
    pub(crate) fn save_losses(&self) -> Result<Option<Losses>> {
        if !Self::has_backup(&self.run_dir) {
            return Ok(None);
        }
        let _held = self.store.hold()?;
        let backup = Backup::of(&self.run_dir);
        let manifest: Manifest = read(&backup.manifest())?;
        let repositories = manifest.repositories.len();
        let losses = losses::save(self, &backup, manifest)?;
        fs::remove_file(backup.manifest())?;
        for index in 0..repositories {
            let copy = backup.git().join(index.to_string());
            for name in REUSED {
                fs::rename(copy.join(name), self.spare(name, index)).ok();
            }
        }
        backup.remove()?;
        Ok(losses)
    }

    /// Where one of a mirror's [`REUSED`] folders waits for the next backup.
    fn spare(&self, name: &str, repository: usize) -> PathBuf {
        self.state.join(format!("git-{name}-{repository}"))
    }
}

/// False for what a build or an install makes again.
fn is_worth_keeping(root: &Path, path: &Path) -> bool {
    let is_compiled = path
        .extension()
        .is_some_and(|end| BUILD_EXTENSIONS.iter().any(|known| end == *known));
    !is_compiled && !is_by_product(root, path)
}

/// The workspace's repository, those inside it, and each submodule of these that has no checkout in it.
fn repositories_of(root: &Path, nested: &[Repository]) -> Vec<Repository> {
    let mut all = Vec::from_iter(Repository::around(root));
    all.extend_from_slice(nested);
    let mut dirs: BTreeSet<_> = all.iter().flat_map(Repository::submodule_dirs).collect();
    dirs.retain(|dir| all.iter().all(|known| known.common != *dir));
    all.extend(dirs.iter().map(|dir| Repository::bare(dir)));
    all
}
