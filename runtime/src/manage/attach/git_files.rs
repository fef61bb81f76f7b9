//! Keeping the working tree clean: git ignores the files that `attach` creates, and those that it tracks stay.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use super::Edit;
use crate::{
    base::{file::read_optional, path::resolve},
    config::{Host, HostAgent},
    system::workspace::git,
};

pub(super) fn is_tracked(host: &Host, file: &Path) -> bool {
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else {
        return false;
    };
    let args = [OsStr::new("ls-files"), OsStr::new("--"), name];
    git::line(host, dir, &args).is_ok_and(|listed| !listed.is_empty())
}

/// One host's entries in the repository's own list of ignored files, which its linked worktrees share.
pub(super) struct Excludes<'a> {
    host: &'a Host,
    checkout: &'a Path,
    path: PathBuf,
    /// The line above each entry.
    comment: String,
}

impl<'a> Excludes<'a> {
    /// None unless `checkout` is the top of one.
    pub fn of(host: &'a Host, checkout: &'a Path, agent: HostAgent) -> Option<Self> {
        if !checkout.join(".git").exists() {
            return None;
        }
        let path = git::line(host, checkout, &["rev-parse", "--git-path", "info/exclude"]);
        Some(Self {
            host,
            checkout,
            path: checkout.join(path.ok()?),
            comment: format!("# skillrun attach {}", agent.program()),
        })
    }

    /// Has git ignore the project files that `edits` create, since they name a path on this machine.
    pub fn add_created(self, edits: &[Edit]) -> io::Result<Option<Edit>> {
        let before = read_optional(&self.path)?.unwrap_or_default();
        let mut text = before.clone();
        let created = edits.iter().filter(|edit| !edit.path.exists());
        for file in created.filter_map(|edit| edit.path.strip_prefix(self.checkout).ok()) {
            let lines = format!("{}\n/{}\n", self.comment, file.display());
            if !text.contains(&lines) {
                if !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
                text += &lines;
            }
        }
        Ok((text != before).then(|| Edit::write(self.path, text)))
    }

    /// Drops the entries whose file no worktree has after `edits`. One that remains may hold the person's secrets.
    pub fn remove_gone(self, edits: &[Edit]) -> io::Result<Option<Edit>> {
        let removed = edits.iter().filter(|edit| edit.text.is_none());
        let removed: Vec<_> = removed.map(|edit| resolve(&edit.path)).collect();
        let worktrees = self.worktrees();
        let remains = |entry: &str| {
            let file = entry.trim_end().trim_start_matches('/');
            let mut copies = worktrees.iter().map(|dir| resolve(&dir.join(file)));
            copies.any(|copy| copy.is_file() && !removed.contains(&copy))
        };
        let before = read_optional(&self.path)?.unwrap_or_default();
        let mut text = String::new();
        let mut lines = before.split_inclusive('\n').peekable();
        while let Some(line) = lines.next() {
            let is_ours = line.trim_end() == self.comment;
            if !is_ours || lines.next_if(|entry| !remains(entry)).is_none() {
                text += line;
            }
        }
        Ok((text != before).then(|| Edit::write_or_remove(self.path, text)))
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        let list = git::line(
            self.host,
            self.checkout,
            &["worktree", "list", "--porcelain"],
        );
        let list = list.unwrap_or_default();
        let listed = list
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "));
        // For a submodule, git lists its own folder and not the checkout.
        listed
            .map(PathBuf::from)
            .chain([self.checkout.to_owned()])
            .collect()
    }
}
