//! The files to lay over a passed run's last commit, so that it holds what the run verified.
//!
//! Only the checkout that the run worked in can tell which they are, so a bundle carries the answer.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Result, files::is_within, left::Left, refuse, submodules};
use crate::{
    base::globs::self_and_parents,
    record::State,
    system::workspace::{
        Edit, Entry, Kind, SnapshotId, Snapshots,
        git_view::{self, Mode},
        handoff_file, is_generated,
    },
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Overlay(Vec<File>);

/// A path to take from the verified snapshot, or to remove if that lacks it.
#[derive(Serialize, Deserialize)]
struct File {
    path: Name,
    /// The index's word, where git doesn't trust the file system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    is_executable: Option<bool>,
}

/// A path in JSON, which has no strings but Unicode ones.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(OsString),
}

impl Overlay {
    /// `head` is the run's last commit. Refuses a change that no commit here can hold.
    pub(crate) fn of(state: &State, snapshots: &Snapshots, base: &str, head: &str) -> Result<Self> {
        let left = Left::read(state, snapshots, base, head)?;
        check_recorded(&left)?;
        let mut changed = candidates(&left, state, head)?;
        changed.retain(|path| !left.index.sparse.contains(path) && !is_private(&left, path));
        submodules::settle(&left, &mut changed)?;
        let is_repository = |folder: &Path| left.root().join(folder).join(".git").exists();
        refuse(
            left.verified(&changed)?
                .iter()
                .filter(|path| self_and_parents(path).any(is_repository)),
            "these files are in another repository, so a commit here can't hold them",
        )?;
        refuse(
            changed.intersection(&left.index.hidden),
            "these files changed, but may also hold private edits, as git is told not to look at them; \
             to deliver all that they hold, clear their `skip-worktree` or `assume-unchanged` with `git update-index`",
        )?;

        let file = |path: PathBuf| {
            let staged = left.staged().get(&path);
            let is_executable = staged.is_some_and(|entry| entry.mode == Mode::Executable);
            File {
                path: path.into(),
                is_executable: (!left.trusts_modes).then_some(is_executable),
            }
        };
        Ok(Self(changed.into_iter().map(file).collect()))
    }

    pub(crate) fn paths(&self) -> BTreeSet<PathBuf> {
        self.0.iter().map(|file| file.path.to_path()).collect()
    }

    /// The edits to the run's last commit. They have no old side.
    pub(crate) fn edits(&self, snapshots: &Snapshots, verified: &SnapshotId) -> Result<Vec<Edit>> {
        let files = snapshots.files_beside(verified, &self.paths())?;
        let edit = |file: &File| {
            let path = file.path.to_path();
            let to = files.get(&path).map(|entry| {
                let kind = match (entry.kind, file.is_executable) {
                    (Kind::File, Some(true)) => Kind::Executable,
                    (Kind::Executable, Some(false)) => Kind::File,
                    (kind, _) => kind,
                };
                Entry { kind, ..*entry }
            });
            Edit {
                path,
                from: None,
                to,
            }
        };
        Ok(self.0.iter().map(edit).collect())
    }
}

/// The paths at which the verified files may differ from the run's last commit.
fn candidates(left: &Left, state: &State, head: &str) -> Result<BTreeSet<PathBuf>> {
    let mut found = left.base.differing(&left.head);
    // With a destination the run began in a clean checkout. Without, its checks also saw what was uncommitted.
    if state.info.options.destination.is_none() {
        found.extend(git_view::uncommitted(left.host, head)?);
        found.extend(left.later.iter().cloned());
    }
    if !left.trusts_modes {
        found.extend(left.verified(&left.head.differing(left.staged()))?);
    }
    // What has only appeared since, as when a sparse checkout is widened, is nothing that the run removed.
    let verified = left.verified(&left.later)?;
    found.retain(|path| verified.contains(path) || !left.later.contains(path));
    found.remove(Path::new(handoff_file::NAME));
    // Git's word alone won't do for these, since a model can edit the index.
    found.extend(left.edited.iter().cloned());
    Ok(found)
}

/// Whether it is a report of ours, or else untracked and either ignored or a person's HANDOFF.md.
fn is_private(left: &Left, path: &Path) -> bool {
    let absolute = left.root().join(path);
    let trees = [&*left.base, &left.head, left.staged()];
    let is_tracked = trees.iter().any(|tree| tree.get(path).is_some());
    let is_ignored = is_within(&absolute, &left.status.ignored);
    is_within(&absolute, &left.left_out)
        || !is_tracked && (is_ignored || path == Path::new(handoff_file::NAME))
}

/// Refuses what git would commit and no snapshot holds, since the run's checks may have needed it.
fn check_recorded(left: &Left) -> Result<()> {
    let root = left.root();
    let is_ours = |path: &PathBuf| is_within(path, &left.left_out);
    let changed = left.status.changed.iter().filter(|path| !is_ours(path));
    let untracked = left.status.untracked.iter();
    let untracked = untracked.filter(|path| !is_ours(path) && !is_generated(root, path));
    let outside = changed
        .chain(untracked.clone())
        .filter(|path| !path.starts_with(root));
    refuse(
        outside.map(|path| relative(root, path)),
        "these changes are outside the workspace; run from a folder that holds them",
    )?;
    // A folder in the list is another repository.
    let new_files = untracked
        .filter(|path| !path.is_dir())
        .filter_map(|path| path.strip_prefix(root).ok())
        .filter(|path| *path != Path::new(handoff_file::NAME) && !left.later.contains(*path));
    let new_files = BTreeSet::from_iter(new_files.map(Path::to_owned));
    refuse(
        &new_files - &left.verified(&new_files)?,
        "git doesn't ignore these files, but the run kept no record of them; have git ignore them, or `git add` them in a step",
    )
}

/// A path outside the workspace, from there.
fn relative(root: &Path, path: &Path) -> PathBuf {
    let mut up = PathBuf::new();
    for folder in root.ancestors() {
        if let Ok(rest) = path.strip_prefix(folder) {
            return up.join(rest);
        }
        up.push("..");
    }
    path.to_owned()
}

impl Name {
    fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes.into(),
        }
    }
}

impl From<PathBuf> for Name {
    fn from(path: PathBuf) -> Self {
        let text = path.into_os_string().into_string();
        text.map_or_else(Self::Bytes, Self::Text)
    }
}
