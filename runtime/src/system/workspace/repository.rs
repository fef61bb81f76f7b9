//! What the hot path needs to know about a git repository, read from its files without starting git.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use super::walk::files_below;
use crate::{base::path::entries, config::Host};

/// The folders of a git repository.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Repository {
    /// The top of the checkout.
    pub top: PathBuf,
    /// Holds HEAD and the index.
    pub dir: PathBuf,
    /// Holds the refs, the hooks and the config. It differs from `dir` in a linked worktree.
    pub common: PathBuf,
}

/// The commit that the workspace has checked out, if it is in a repository that has one.
pub fn head_commit(host: &Host) -> Option<String> {
    Repository::around(&host.workspace)?.head(host)
}

/// Whether husky has been set up to run the hooks of the workspace's repository.
pub fn has_husky_hooks(host: &Host) -> bool {
    let hooks = Repository::around(&host.workspace)
        .and_then(|repository| repository.setting("core.hooksPath"));
    hooks.is_some_and(|dir| dir.contains(".husky") || dir.ends_with("/_"))
}

impl Repository {
    /// The repository that holds this folder.
    pub(crate) fn around(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    /// The repository whose top is this folder.
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(Self::plain(top));
        }
        let dir = top
            .join(text(&dot_git)?.strip_prefix("gitdir:")?.trim())
            .canonicalize()
            .ok()?;
        let common = text(&dir.join("commondir"))
            .and_then(|common| dir.join(common.trim()).canonicalize().ok());
        Some(Self {
            top: top.to_owned(),
            common: common.unwrap_or_else(|| dir.clone()),
            dir,
        })
    }

    /// Where `git init` would put things.
    pub(super) fn plain(top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            dir: top.join(".git"),
            common: top.join(".git"),
        }
    }

    /// A git folder by itself. With no checkout, it is its own top.
    pub(super) fn bare(dir: &Path) -> Self {
        Self {
            top: dir.to_owned(),
            dir: dir.to_owned(),
            common: dir.to_owned(),
        }
    }

    /// The git folders of its submodules and theirs, checked out or not.
    pub(super) fn submodule_dirs(&self) -> Vec<PathBuf> {
        let folders = |dir: &Path| {
            let folders =
                entries(dir).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.map(|entry| entry.path())
        };
        let mut pending: Vec<_> = folders(&self.common.join("modules")).collect();
        let mut found = Vec::new();
        // A submodule's name may hold slashes.
        while let Some(dir) = pending.pop() {
            if dir.join("HEAD").is_file() {
                pending.extend(folders(&dir.join("modules")));
                found.extend(dir.canonicalize());
            } else {
                pending.extend(folders(&dir));
            }
        }
        found
    }

    pub(crate) fn head(&self, host: &Host) -> Option<String> {
        if self.common.join("reftable").exists() {
            return super::git::line(host, &self.top, &["rev-parse", "--verify", "HEAD"]).ok();
        }
        let head = text(&self.dir.join("HEAD"))?;
        let commit = match head.trim().strip_prefix("ref: ") {
            Some(name) => text(&self.common.join(name)).or_else(|| {
                text(&self.common.join("packed-refs"))?
                    .lines()
                    .find_map(|line| {
                        line.split_once(' ')
                            .filter(|(_, packed)| *packed == name)
                            .map(|(commit, _)| commit.to_owned())
                    })
            })?,
            None => head,
        };
        as_commit(&commit)
    }

    /// The branch that is checked out. None if HEAD is detached.
    pub(crate) fn branch(&self, host: &Host) -> Option<String> {
        let name = if self.common.join("reftable").exists() {
            super::git::line(host, &self.top, &["symbolic-ref", "HEAD"]).ok()?
        } else {
            text(&self.dir.join("HEAD"))?.replacen("ref: ", "", 1)
        };
        name.trim().strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// The commits at HEAD and at every branch and tag, local or remote.
    pub(crate) fn tips(&self, host: &Host) -> Vec<String> {
        let references = self.references(host).into_iter();
        let named = references
            .filter(|(name, _)| name != "refs/stash")
            .map(|(_, commit)| commit);
        let tips: BTreeSet<_> = named.chain(self.head(host)).collect();
        tips.into_iter().collect()
    }

    /// The object that each ref names, by the ref's full name.
    pub(super) fn references(&self, host: &Host) -> BTreeMap<String, String> {
        let listed = if self.common.join("reftable").exists() {
            super::git::line(host, &self.top, &["show-ref"]).ok()
        } else {
            text(&self.common.join("packed-refs"))
        };
        let lines = listed.iter().flat_map(|refs| refs.lines());
        let packed = lines.filter_map(|line| line.split_once(' '));
        let packed =
            packed.filter_map(|(commit, name)| Some((name.to_owned(), as_commit(commit)?)));
        let (files, _) = files_below(&self.common, vec!["refs".into()], |_| true);
        let loose = files.into_iter().filter_map(|(name, _)| {
            let commit = as_commit(&text(&self.common.join(&name))?)?;
            Some((name.to_str()?.to_owned(), commit))
        });
        packed.chain(loose).collect()
    }

    pub(super) fn config_files(&self) -> [PathBuf; 2] {
        [self.common.join("config"), self.dir.join("config.worktree")]
    }

    /// The hooks, and the files that say where hooks and config are looked for.
    pub(super) fn code_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.common.join("hooks"), self.dir.join("commondir")];
        paths.extend(self.setting("core.hooksPath").map(|dir| self.top.join(dir)));
        paths.extend(Some(self.top.join(".git")).filter(|pointer| pointer.is_file()));
        paths
    }

    pub(super) fn setting(&self, key: &str) -> Option<String> {
        setting(&self.common.join("config"), key)
    }
}

/// The value that one of git's config files gives a key, such as `core.excludesFile`.
pub(super) fn setting(config: &Path, key: &str) -> Option<String> {
    let name = key.rsplit('.').next()?.to_ascii_lowercase();
    // This is asked before each command, and the key is seldom there.
    let text = text(config).filter(|text| text.to_ascii_lowercase().contains(&name))?;
    let config: gix_config::File = text.parse().ok()?;
    Some(config.string(key)?.to_string())
}

/// Nothing for what is missing, or is not a regular file: reading a pipe would never end.
pub(super) fn text(path: &Path) -> Option<String> {
    path.is_file()
        .then(|| fs::read(path).ok())?
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn as_commit(text: &str) -> Option<String> {
    let text = text.trim();
    (text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_read_as_git_reads_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (config, expected) in [
            ("[core]\n\thooksPath = a ; why\n", Some("a")),
            ("[CORE] hookspath = \"a #b\"\r\n", Some("a #b")),
            (
                "\u{feff}[core]\nhooksPath = x\n[core]\nhooksPath = a\\\nb\n",
                Some("ab"),
            ),
            (
                "[other]\nhooksPath = a\n[core \"sub\"]\nhooksPath = b\n",
                None,
            ),
        ] {
            fs::write(&file, config).unwrap();
            let found = setting(file.path(), "core.hooksPath");
            assert_eq!(found.as_deref(), expected, "{config}");
        }
    }
}
