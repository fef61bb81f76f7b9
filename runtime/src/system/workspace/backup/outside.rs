//! The work that git does not hold in the rest of the repository, when the workspace is a subfolder of it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Backup, GitBackup, is_worth_keeping,
    losses::{is_unchanged, save_from_mirror},
    mirror::{Method, Mirror},
};
use crate::{
    config::Host,
    system::workspace::{
        error::Result, git, git_view::Status, ignores::is_build_folder, restore::relocate,
        saved::SavedSet, store::ObjectId, walk::files_below,
    },
};

/// The repository around a workspace that is not its top.
pub(super) struct Outside<'a> {
    host: &'a Host,
    repository: &'a GitBackup,
    /// The workspace, from the top.
    subfolder: &'a Path,
    uncommitted: PathBuf,
    ignored: PathBuf,
}

impl<'a> Outside<'a> {
    pub fn of(host: &'a Host, repositories: &'a [GitBackup], backup: &Backup) -> Option<Self> {
        let repository = repositories.first()?;
        let subfolder = host.workspace.strip_prefix(&repository.top).ok()?;
        (!subfolder.as_os_str().is_empty()).then(|| Self {
            host,
            repository,
            subfolder,
            uncommitted: backup.0.join("outside-uncommitted"),
            ignored: backup.0.join("outside-ignored"),
        })
    }

    /// Returns what was past the limits, by path from the workspace.
    pub fn back_up(&self, mirror: &mut Mirror) -> Vec<PathBuf> {
        let top = &self.repository.top;
        let Ok(mut status) = self.status() else {
            return vec![self.way_up()];
        };
        status.ignored.retain(|path| !is_build_folder(top, path));
        let state = self.host.state_dir().canonicalize().unwrap_or_default();
        let is_wanted = |path: &Path| {
            !path.starts_with(self.subfolder)
                && top.join(path) != state
                && is_worth_keeping(top, path)
        };
        let mut missed = Vec::new();
        for (starts, copy) in [
            (status.uncommitted().cloned().collect(), &self.uncommitted),
            (Vec::from_iter(status.ignored), &self.ignored),
        ] {
            let (files, unlisted) = files_below(top, starts, is_wanted);
            missed.extend(mirror.add(top, copy, files, |_| Method::Copy));
            missed.extend(unlisted);
        }
        self.seen_from_workspace(missed)
    }

    /// Saves the files that have changed, and returns those that were not merely edited, by path from the workspace.
    /// `git` is the repository's mirror.
    pub fn save_losses(&self, git: &Path, set: &SavedSet) -> Result<Vec<PathBuf>> {
        let top = &self.repository.top;
        let saved = set.folder_above(self.subfolder.components().count());
        let (mut changed, _) = files_below(&self.uncommitted, vec![PathBuf::new()], |_| true);
        changed.retain(|(path, old)| {
            !is_unchanged(&self.uncommitted.join(path), old, &top.join(path))
        });
        changed.sort_by(|a, b| a.0.cmp(&b.0));
        let files: Vec<_> = changed.iter().map(|(path, _)| top.join(path)).collect();
        let committed = self.repository.committed(git, &files);

        let mut lost = Vec::new();
        for ((path, _), committed) in changed.into_iter().zip(committed) {
            let copy = self.uncommitted.join(&path);
            let now = content(&top.join(&path));
            if now.is_some() && now == content(&copy) {
                continue;
            }
            relocate(&copy, &saved.join(&path))?;
            lost.extend((now.is_none() || now == committed).then_some(path));
        }
        lost.extend(save_from_mirror(top, &self.ignored, &saved)?);
        Ok(self.seen_from_workspace(lost))
    }

    /// The paths count from the top.
    fn status(&self) -> Result<Status> {
        let top = &self.repository.top;
        // In a repository of dotfiles, the untracked files are the whole home folder.
        let home = self.host.home.canonicalize().unwrap_or_default();
        let others: &[&str] = match home.starts_with(top) {
            true => &["--untracked-files=no"],
            false => &Status::WITH_UNTRACKED,
        };
        let rest = format!(":(exclude,literal){}", self.subfolder.display());
        let scope = ["--ignore-submodules=all", "--", &rest];
        let args = [&Status::COMMAND[..], others, &scope].concat();
        let listed = git::run(git::offline(self.host, top), &args, b"")?;
        Ok(Status::parse(&listed, Path::new("")))
    }

    fn way_up(&self) -> PathBuf {
        self.subfolder.components().map(|_| "..").collect()
    }

    fn seen_from_workspace(&self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.iter().map(|path| self.way_up().join(path)).collect()
    }
}

/// As git would store it. None for what is neither a file nor a link.
fn content(path: &Path) -> Option<ObjectId> {
    if let Ok(target) = fs::read_link(path) {
        return Some(ObjectId::of(target.as_os_str().as_encoded_bytes()));
    }
    let file = path.is_file().then(|| fs::File::open(path))?;
    file.and_then(ObjectId::of_reader).ok()
}
