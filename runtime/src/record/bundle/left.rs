//! What a passed run left in its checkout, by its snapshots and by git. Paths count from the workspace.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{Result, files::paths};
use crate::{
    config::Host,
    record::State,
    system::workspace::{
        SnapshotId, Snapshots,
        git_view::{self, GitTree, Index, Status},
        head_commit,
    },
};

pub(super) struct Left<'a> {
    pub host: &'a Host,
    snapshots: &'a Snapshots,
    verified: SnapshotId,
    /// The paths that the run changed.
    pub edited: BTreeSet<PathBuf>,
    /// Those that have changed since.
    pub later: BTreeSet<PathBuf>,
    /// The reports and bundles that the user had us write. These paths are absolute.
    pub left_out: BTreeSet<PathBuf>,
    /// The commit that the run started from.
    pub base: Rc<GitTree>,
    /// Its last commit.
    pub head: Rc<GitTree>,
    pub index: Index,
    pub status: Status,
    /// `core.fileMode`.
    pub trusts_modes: bool,
    is_at_head: bool,
}

impl<'a> Left<'a> {
    pub fn read(state: &State, snapshots: &'a Snapshots, base: &str, head: &str) -> Result<Self> {
        let host = &snapshots.host;
        let (first, verified) = state.ends()?;
        let left_out = snapshots.left_out().into_iter();
        let base_tree = Rc::new(git_view::tree(host, base)?);
        let head_tree = match head == base {
            true => base_tree.clone(),
            false => Rc::new(git_view::tree(host, head)?),
        };
        Ok(Self {
            host,
            snapshots,
            verified: verified.clone(),
            edited: paths(&snapshots.store.edits(first, verified)?),
            later: paths(&snapshots.store.edits(verified, &snapshots.take()?)?),
            left_out: left_out.map(|path| host.workspace.join(path)).collect(),
            base: base_tree,
            head: head_tree,
            index: Index::read(host)?,
            status: Status::read(host, host.project_root())?,
            trusts_modes: git_view::is_set(host, "core.fileMode") != Some(false),
            is_at_head: head_commit(host).as_deref() == Some(head),
        })
    }

    pub fn root(&self) -> &Path {
        &self.host.workspace
    }

    /// Those of these paths that are among the verified files.
    pub fn verified(&self, paths: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let files = self.snapshots.files_beside(&self.verified, paths)?;
        Ok(files.into_keys().filter(|it| paths.contains(it)).collect())
    }

    pub fn has_verified_files_in(&self, top: &Path) -> Result<bool> {
        let is_inside = |folder: &Path| folder.starts_with(top);
        Ok(!self
            .snapshots
            .files_in(&self.verified, is_inside)?
            .is_empty())
    }

    /// The index as the run left it. Once HEAD has moved on, the run's last commit stands in.
    pub fn staged(&self) -> &GitTree {
        if self.is_at_head {
            &self.index.entries
        } else {
            &self.head
        }
    }
}
