//! The backup of a repository: a mirror of git's folder, in which the objects are hard links.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::Command,
};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::mirror::{self, Method, Mirror};
use crate::{
    config::Host,
    system::workspace::{
        committed::committed,
        error::Result,
        git,
        repository::{Repository, text},
        restore::copy_whole,
        store::ObjectId,
        walk::files_below,
    },
};

/// A repository as it was when it was mirrored.
#[derive(Serialize, Deserialize)]
pub(in crate::system::workspace) struct GitBackup {
    pub top: PathBuf,
    /// The folder that was mirrored.
    common: PathBuf,
    /// The text of `.git` where that is a file, as in a submodule or a linked worktree.
    pointer: Option<String>,
    head: Option<String>,
    pub references: Vec<Reference>,
    pub is_whole: bool,
}

/// A branch, a tag, an entry of the stash, or a detached HEAD.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::system::workspace) struct Reference {
    /// In full, as `refs/heads/main`. Every entry of the stash is `refs/stash`.
    name: String,
    commit: String,
}

const STASH: &str = "refs/stash";
/// How the references start that hold a person's own work.
const OWN: [&str; 4] = ["refs/heads/", "refs/tags/", STASH, "HEAD"];

impl GitBackup {
    /// `copy` may hold parts of an earlier mirror.
    pub(super) fn back_up(
        host: &Host,
        repository: &Repository,
        copy: &Path,
        mirror: &mut Mirror,
    ) -> Result<Self> {
        // Submodules are repositories of their own, and `git init` makes the samples again.
        let (mut files, unlisted) = files_below(&repository.common, vec![PathBuf::new()], |path| {
            let is_sample =
                path.starts_with("hooks") && path.extension().is_some_and(|end| end == "sample");
            path != "modules" && !is_sample
        });
        mirror::reconcile(copy, &mut files)?;
        let method = |path: &Path| {
            let is_object = path.starts_with("objects") || path.starts_with("lfs/objects");
            if is_object {
                Method::Link
            } else {
                Method::Copy
            }
        };
        let missed = mirror.add(&repository.common, copy, files, method);
        for needed in ["objects", "refs"] {
            fs_err::create_dir_all(copy.join(needed))?;
        }
        let mut references = references(host, repository);
        references.retain(|reference| OWN.iter().any(|kind| reference.name.starts_with(kind)));
        Ok(Self {
            top: repository.top.clone(),
            common: repository.common.clone(),
            pointer: text(&repository.top.join(".git")),
            head: repository.head(host),
            references,
            is_whole: missed.is_empty() && unlisted.is_empty(),
        })
    }

    /// The references whose commits the repository no longer leads to, or no longer has whole.
    pub(super) fn lost(&self, host: &Host, copy: &Path) -> Vec<Reference> {
        let now = match self.is_bare() {
            true => Some(Repository::bare(&self.common)),
            false => Repository::at(&self.top),
        };
        let Some(now) = now.filter(|repository| repository.dir.join("HEAD").exists()) else {
            return self.references.clone();
        };
        let kept: HashSet<_> = references(host, &now)
            .into_iter()
            .map(|kept| kept.commit)
            .collect();
        let list = |options: &[&str], input: String| {
            let mut command = bare_git(host, copy);
            command.env("GIT_OBJECT_DIRECTORY", now.common.join("objects"));
            git::run(
                command,
                &[&["rev-list", "--stdin"], options].concat(),
                input.as_bytes(),
            )
            .ok()
        };
        // Git's own clean-up removes files too, so a missing one is only a reason to look.
        let (objects, _) = files_below(copy, vec!["objects".into()], |_| true);
        let is_damaged = objects
            .iter()
            .any(|(path, _)| !now.common.join(path).exists())
            && list(
                &["--objects", "--quiet"],
                kept.iter().map(|commit| format!("{commit}\n")).collect(),
            )
            .is_none();
        let others: String = kept.iter().map(|commit| format!("^{commit}\n")).collect();
        let is_lost = |reference: &&Reference| {
            !kept.contains(&reference.commit)
                && list(
                    &["--max-count=1"],
                    format!("{}\n{others}", reference.commit),
                )
                .is_none_or(|unreached| !unreached.is_empty())
        };
        let lost = self
            .references
            .iter()
            .filter(|reference| is_damaged || is_lost(reference));
        lost.cloned().collect()
    }

    /// The content that each of these absolute paths has in the commit that was checked out.
    pub(super) fn committed(&self, copy: &Path, paths: &[PathBuf]) -> Vec<Option<ObjectId>> {
        let from_top = |path: &PathBuf| path.strip_prefix(&self.top).unwrap_or(path).to_owned();
        let paths: Vec<_> = paths.iter().map(from_top).collect();
        committed(copy, self.head.as_deref().unwrap_or_default(), &paths)
    }

    /// Puts back the files that git's folder lacks, then gives each reference a name. Returns those names.
    pub fn recover(&self, host: &Host, copy: &Path) -> Result<Vec<String>> {
        let is_gone = !self.common.join("HEAD").exists();
        let start = PathBuf::from(if is_gone { "" } else { "objects" });
        let (mut files, _) = files_below(copy, vec![start], |_| true);
        // With HEAD last, a recovery that is cut off can be repeated.
        files.sort_by_key(|(path, _)| path == "HEAD");
        fs_err::create_dir_all(self.common.join("refs"))?;
        for (path, _) in files {
            if !self.common.join(&path).exists() {
                copy_whole(&copy.join(&path), &self.common.join(&path))?;
            }
        }
        let dot_git = self.top.join(".git");
        if let Some(pointer) = self.pointer.as_ref().filter(|_| !dot_git.exists()) {
            fs_err::create_dir_all(&self.top)?;
            fs_err::write(dot_git, pointer)?;
        }
        self.recover_shallow_ends(host, copy)?;
        let name = |reference: &Reference| self.name(host, reference);
        self.references.iter().map(name).collect()
    }

    /// Git can't read a shallow history without the list of the commits at which it ends.
    fn recover_shallow_ends(&self, host: &Host, copy: &Path) -> Result<()> {
        let Some(ends) = text(&copy.join("shallow")) else {
            return Ok(());
        };
        let walk = ["rev-list", "--quiet", "--stdin"];
        if self.git(host, &walk, ends.as_bytes()).is_err() {
            let file = self.common.join("shallow");
            fs_err::write(&file, text(&file).unwrap_or_default() + &ends)?;
        }
        Ok(())
    }

    fn is_bare(&self) -> bool {
        self.top == self.common
    }

    /// What a git command prints in the repository itself.
    fn git(&self, host: &Host, args: &[&str], input: &[u8]) -> Result<String> {
        let output = match self.is_bare() {
            true => git::run(bare_git(host, &self.common), args, input)?,
            false => git::output(host, &self.top, args, input)?,
        };
        Ok(git::trimmed(output))
    }

    /// Never moves a reference: if its name is taken, it gets a branch under `recovered/`.
    fn name(&self, host: &Host, reference: &Reference) -> Result<String> {
        let Reference { name, commit } = reference;
        let run = |args: &[&str]| self.git(host, args, b"");
        if name == STASH {
            if !run(&["stash", "list", "--format=%H"])?.contains(commit) {
                run(&[
                    "stash",
                    "store",
                    "--message",
                    "recovered by skillrun",
                    commit,
                ])?;
            }
            return Ok(reference.to_string());
        }
        let spare = format!(
            "refs/heads/recovered/{}-{}",
            reference.short_name(),
            &commit[..8]
        );
        let name = match run(&["rev-parse", "--verify", "--quiet", name]) {
            Ok(now) if now == *commit => name,
            Err(_) if run(&["update-ref", name, commit, ""]).is_ok() => name,
            _ => run(&["update-ref", &spare, commit]).map(|_| &spare)?,
        };
        Ok(Reference {
            name: name.clone(),
            commit: commit.clone(),
        }
        .to_string())
    }
}

/// Git on a folder with no checkout, such as a mirror, whose configuration is from before any model worked.
fn bare_git(host: &Host, copy: &Path) -> Command {
    let mut command = git::offline(host, copy);
    command.args(["--git-dir=.", "--work-tree=."]);
    command
}

impl Reference {
    fn short_name(&self) -> &str {
        self.name.splitn(3, '/').last().unwrap_or_default()
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let kind = match self.name.split('/').nth(1) {
            Some("stash") => return f.write_str("a stash"),
            Some("heads") => "the branch",
            Some("tags") => "the tag",
            _ => "the commits at",
        };
        write!(f, "{kind} {}", self.short_name())
    }
}

fn references(host: &Host, repository: &Repository) -> Vec<Reference> {
    let log = text(&repository.common.join("logs").join(STASH)).unwrap_or_default();
    let stashes = log
        .lines()
        .filter_map(|entry| Some((STASH.to_owned(), entry.split(' ').nth(1)?.to_owned())));
    let detached = repository
        .head(host)
        .filter(|_| repository.branch(host).is_none());
    let all = stashes
        .chain(repository.references(host))
        .chain(detached.map(|commit| ("HEAD".to_owned(), commit)));
    let distinct: IndexSet<_> = all.collect();
    distinct
        .into_iter()
        .map(|(name, commit)| Reference { name, commit })
        .collect()
}
