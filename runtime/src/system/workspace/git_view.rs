//! The workspace as git has it: in a commit, in the index, and in its status. Paths count from the workspace.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub(crate) use super::git_tree::{GitTree, Mode};
use super::{error::Result, git};
use crate::config::Host;

#[derive(Default)]
pub(crate) struct Index {
    pub entries: GitTree,
    /// The files that a sparse checkout leaves out.
    pub sparse: BTreeSet<PathBuf>,
    /// The files whose changes git is told not to see, by `skip-worktree` or `assume-unchanged`.
    pub hidden: BTreeSet<PathBuf>,
}

/// What `git status` lists, in the whole repository.
#[derive(Default)]
pub(crate) struct Status {
    pub changed: BTreeSet<PathBuf>,
    pub untracked: BTreeSet<PathBuf>,
    /// Files, and whole folders.
    pub ignored: BTreeSet<PathBuf>,
}

pub(crate) fn tree(host: &Host, commit: &str) -> Result<GitTree> {
    let listed = git::output(host, &host.workspace, &["ls-tree", "-r", "-z", commit], b"")?;
    Ok(GitTree::parse(listed))
}

/// Whether a setting is on, if it is given. A word that is no boolean, such as `input`, is on.
pub(crate) fn is_set(host: &Host, key: &str) -> Option<bool> {
    let ask = |option| git::line(host, &host.workspace, &["config", option, key]).ok();
    ask("--get")?;
    Some(ask("--bool").is_none_or(|value| value == "true"))
}

/// The files that git neither tracks nor ignores. Unlike a status, this runs no filter.
pub(crate) fn untracked(host: &Host) -> Result<BTreeSet<PathBuf>> {
    listed_paths(host, &["ls-files", "--others", "--exclude-standard", "-z"])
}

/// The files, and the folders of other repositories, in which the workspace differs from a commit.
pub(crate) fn uncommitted(host: &Host, commit: &str) -> Result<BTreeSet<PathBuf>> {
    let diff = ["diff", "--name-only", "--no-renames", "--no-ext-diff"];
    let args = [&diff[..], &["--relative", "-z", commit, "--"]].concat();
    let mut found = listed_paths(host, &args)?;
    found.extend(untracked(host)?);
    Ok(found)
}

pub(crate) fn listed_paths(host: &Host, args: &[&str]) -> Result<BTreeSet<PathBuf>> {
    Ok(super::split_paths(&git::output(host, &host.workspace, args, b"")?).collect())
}

impl Index {
    pub(crate) fn read(host: &Host) -> Result<Self> {
        let args = ["ls-files", "--stage", "-v", "-z"];
        let listed = git::output(host, &host.workspace, &args, b"")?;
        let is_sparse = is_set(host, "core.sparseCheckout") == Some(true);
        let entries = GitTree::parse(listed);
        let (mut sparse, mut hidden) = (BTreeSet::new(), BTreeSet::new());
        for entry in entries.entries() {
            let is_absent = || host.workspace.join(entry.path).symlink_metadata().is_err();
            match entry.tag {
                "S" | "s" if is_sparse && is_absent() => sparse.insert(entry.path.into()),
                "S" | "s" | "h" => hidden.insert(entry.path.into()),
                _ => false,
            };
        }
        Ok(Self {
            entries,
            sparse,
            hidden,
        })
    }
}

impl Status {
    /// The command whose output [`Self::parse`] reads. More options may follow.
    pub(super) const COMMAND: [&str; 4] = ["status", "--porcelain", "--no-renames", "-z"];
    pub(super) const WITH_UNTRACKED: [&str; 2] = ["--untracked-files=all", "--ignored=matching"];

    /// `top` is the top of a checkout. The paths are absolute.
    pub(crate) fn read(host: &Host, top: &Path) -> Result<Self> {
        let args = [&Self::COMMAND[..], &Self::WITH_UNTRACKED].concat();
        Ok(Self::parse(&git::output(host, top, &args, b"")?, top))
    }

    /// Each path is joined to `top`.
    pub(super) fn parse(listed: &[u8], top: &Path) -> Self {
        let mut status = Self::default();
        let entries = listed.split(|&byte| byte == 0);
        for (state, path) in entries.filter_map(|entry| entry.split_at_checked("XY ".len())) {
            let paths = match state {
                b"?? " => &mut status.untracked,
                b"!! " => &mut status.ignored,
                _ => &mut status.changed,
            };
            paths.insert(top.join(OsStr::from_bytes(path)));
        }
        status
    }

    pub(crate) fn uncommitted(&self) -> impl Iterator<Item = &PathBuf> {
        self.changed.union(&self.untracked)
    }
}
