//! The workspace as git has it: in a commit, in the index, and in its status. Paths count from the workspace.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{error::Result, git};
use crate::config::Host;

/// A file or a submodule, in a commit or in the index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GitEntry {
    pub mode: Mode,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

pub(crate) type GitTree = BTreeMap<PathBuf, GitEntry>;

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
    let entries = records(&listed).map(|([mode, _, id], path)| (path, GitEntry::new(mode, id)));
    Ok(entries.collect())
}

pub(crate) fn differing(one: &GitTree, other: &GitTree) -> BTreeSet<PathBuf> {
    let all = one.keys().chain(other.keys());
    all.filter(|path| one.get(*path) != other.get(*path))
        .cloned()
        .collect()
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

impl GitEntry {
    fn new(mode: &str, id: &str) -> Self {
        let mode = match mode {
            "100755" => Mode::Executable,
            "120000" => Mode::Link,
            "160000" => Mode::Submodule,
            _ => Mode::File,
        };
        Self {
            mode,
            id: id.to_owned(),
        }
    }
}

impl Index {
    pub(crate) fn read(host: &Host) -> Result<Self> {
        let args = ["ls-files", "--stage", "-v", "-z"];
        let listed = git::output(host, &host.workspace, &args, b"")?;
        let is_sparse = is_set(host, "core.sparseCheckout") == Some(true);
        let mut index = Self::default();
        for ([tag, mode, id], path) in records(&listed) {
            let is_absent = || host.workspace.join(&path).symlink_metadata().is_err();
            match tag {
                "S" | "s" if is_sparse && is_absent() => index.sparse.insert(path.clone()),
                "S" | "s" | "h" => index.hidden.insert(path.clone()),
                _ => false,
            };
            index.entries.insert(path, GitEntry::new(mode, id));
        }
        Ok(index)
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

/// Of each record, the first three words and the path after its tab.
fn records(listed: &[u8]) -> impl Iterator<Item = ([&str; 3], PathBuf)> {
    listed.split(|&byte| byte == 0).filter_map(|record| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
        let words = [words.next()?, words.next()?, words.next()?];
        Some((words, OsStr::from_bytes(&record[tab + 1..]).into()))
    })
}
