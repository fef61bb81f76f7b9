//! What a run's commit holds of a submodule: the commit that the run's last one records, or its removal.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Result, left::Left, refuse};
use crate::system::workspace::{
    Repository,
    git_view::{GitTree, Mode, Status},
    is_generated,
};

/// Takes the submodules' paths out of `changed`, and puts in those that were removed. Refuses any other change.
pub(super) fn settle(left: &Left, changed: &mut BTreeSet<PathBuf>) -> Result<()> {
    let mut refused = left.head.differing(left.staged());
    refused.retain(|path| is_submodule(left.staged(), path));
    let submodules = left.head.entries().filter(|it| it.mode == Mode::Submodule);
    for path in submodules.map(|it| it.path) {
        let is_gone = !left.root().join(path).is_dir()
            && !left.index.sparse.contains(path)
            && !is_any_within(&left.later, path);
        if is_gone || !is_submodule(left.staged(), path) {
            changed.insert(path.into());
        } else if is_any_within(changed, path) {
            changed.retain(|inner| !inner.starts_with(path));
            if !is_as_recorded(left, path)? {
                refused.insert(path.into());
            }
        }
    }
    refuse(
        refused,
        "these submodules have uncommitted changes, or are at a commit that the run did not commit here",
    )
}

fn is_as_recorded(left: &Left, path: &Path) -> Result<bool> {
    if is_any_within(&left.later, path) {
        return Ok(false);
    }
    let folder = left.root().join(path);
    let Some(repository) = Repository::at(&folder) else {
        return Ok(!left.has_verified_files_in(path)?);
    };
    // A pull moves what is recorded, and leaves the checkout where it was.
    let recorded = [left.head.get(path), left.base.get(path)];
    let commit = repository.head(left.host);
    let status = Status::read(left.host, &folder)?;
    Ok(recorded
        .iter()
        .flatten()
        .any(|entry| Some(entry.id) == commit.as_deref())
        && status.changed.is_empty()
        && status.untracked.iter().all(|it| is_generated(&folder, it)))
}

fn is_submodule(tree: &GitTree, path: &Path) -> bool {
    tree.get(path).is_some_and(|it| it.mode == Mode::Submodule)
}

fn is_any_within(paths: &BTreeSet<PathBuf>, folder: &Path) -> bool {
    paths.iter().any(|path| path.starts_with(folder))
}
