//! What git had checked out and staged in one repository, and the way back to that.

use std::{
    fs,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    error::{Result, WorkspaceError},
    git,
    repository::Repository,
    restore::copy_whole,
    store::ObjectId,
    tree::split_paths,
};
use crate::config::Host;

/// The files in git's folder that tell of an operation under way.
const OPERATIONS: [&str; 5] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
];

/// Holds the commits that a rewind has taken off a branch or out of the index.
const KEEPERS: &str = "refs/skillrun/rewound";

#[derive(Serialize, Deserialize)]
pub(super) struct Checkout {
    /// None if HEAD is detached.
    branch: Option<String>,
    /// None before the first commit.
    commit: Option<String>,
    /// The name of the index's copy among the run's records. Without one, nothing counts as staged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<String>,
}

/// The changes that put a repository back. Working them out changes nothing that a user sees.
pub(super) struct Reset<'a> {
    git: Git<'a>,
    /// The workspace's part of the repository, as a pathspec.
    scope: PathBuf,
    /// The tree from which that part of the index is filled.
    index: Option<String>,
    /// A commit of what is staged now.
    staged: Option<String>,
    head: Option<HeadMove>,
}

struct HeadMove {
    branch: Option<String>,
    commit: String,
    /// The commits that HEAD and the branch leave.
    left: Vec<String>,
}

/// Git on a repository with an empty folder for its files, so that it touches none and runs no filter.
struct Git<'a> {
    host: &'a Host,
    repository: Repository,
    empty: TempDir,
}

impl Checkout {
    /// `records` is the folder for the copy of the index.
    pub fn record(host: &Host, repository: &Repository, records: &Path) -> Self {
        Self {
            branch: repository.branch(host),
            commit: repository.head(host),
            index: keep_index(repository, records),
        }
    }

    /// The way back for the repository that holds the workspace. `top` is None for that one, and else the folder of
    /// a repository inside the workspace.
    pub fn way_back<'a>(
        &self,
        host: &'a Host,
        top: Option<&Path>,
        records: &Path,
    ) -> Result<Reset<'a>> {
        let refuse = |why: String| {
            let place = top.map(|top| format!("in {}, ", top.display()));
            WorkspaceError::CheckoutChanged(place.unwrap_or_default() + &why)
        };
        let repository = match top {
            Some(top) => Repository::at(&host.workspace.join(top)),
            None => Repository::around(&host.workspace),
        };
        let repository = repository.ok_or_else(|| {
            refuse("the repository is gone; `skillrun recover` lists what was saved".into())
        })?;
        let is_under_way = |name: &&str| repository.dir.join(name).exists();
        if OPERATIONS.iter().any(is_under_way) {
            return Err(refuse(
                "git is in the middle of a merge, a rebase or the like; finish or abort that first"
                    .into(),
            ));
        }
        let now = Self::record(host, &repository, records);
        // Updating a submodule leaves its branch, and that is the step's work.
        if top.is_none() && now.branch != self.branch {
            return Err(refuse(self.how_to_switch_back()));
        }
        let subfolder = host.workspace.strip_prefix(&repository.top);
        let subfolder = subfolder.unwrap_or(Path::new("")).to_owned();
        let git = Git::new(host, repository)?;
        let head = self.head_move(&now, &git, &subfolder).map_err(refuse)?;

        // Checkpoints of earlier releases have a commit but no index.
        let is_known = self.index.is_some() || self.commit.is_none() || head.is_some();
        let mut index = None;
        let mut staged = None;
        if is_known && self.index != now.index {
            let then = git.staged_tree(self, records);
            let then = then.map_or_else(|| git.tree_of(self.commit.as_deref()), Ok)?;
            let replaced = git.staged_tree(&now, records);
            if replaced.as_ref() != Some(&then) {
                index = Some(then);
                staged = git.commit_staged(replaced, now.commit.as_deref())?;
            }
        }
        Ok(Reset {
            git,
            scope: Path::new(".").join(subfolder),
            index,
            staged,
            head,
        })
    }

    fn how_to_switch_back(&self) -> String {
        match &self.branch {
            Some(branch) => format!(
                "the step started on the branch {branch}; go back to it first, with `git switch {branch}`"
            ),
            None => format!(
                "the step started on no branch; go back first, with `git switch --detach {}`",
                self.commit.as_deref().unwrap_or_default()
            ),
        }
    }

    /// How HEAD has to move, or why it can't. Commits that lie outside the workspace's `subfolder` stay.
    fn head_move(
        &self,
        now: &Self,
        git: &Git,
        subfolder: &Path,
    ) -> std::result::Result<Option<HeadMove>, String> {
        if (&self.branch, &self.commit) == (&now.branch, &now.commit) {
            return Ok(None);
        }
        let impossible = || "the branch can't be put back where it was when the step started";
        let commits = self.commit.as_ref().zip(now.commit.as_ref());
        let (then, tip) = commits.ok_or_else(impossible)?;
        let changed = git.output(&["diff-tree", "-r", "--name-only", "-z", then, tip]);
        let changed = changed.map_err(|_| impossible())?;
        let (inside, outside): (Vec<_>, Vec<_>) =
            split_paths(&changed).partition(|path| path.starts_with(subfolder));
        match outside.first() {
            None => {}
            Some(_) if inside.is_empty() => return Ok(None),
            Some(path) => {
                return Err(format!(
                    "the commits made after the step started also change {}, outside the workspace; take them \
                     back first, with `git reset --soft {then}`",
                    path.display()
                ));
            }
        }
        let branch = self
            .branch
            .as_ref()
            .map(|name| format!("refs/heads/{name}"));
        let branch_tip = branch
            .as_ref()
            .and_then(|name| git.line(&["rev-parse", "--verify", name]).ok());
        let mut left = Vec::from_iter([tip.clone()].into_iter().chain(branch_tip));
        left.dedup();
        left.retain(|commit| commit != then);
        Ok(Some(HeadMove {
            branch,
            commit: then.clone(),
            left,
        }))
    }
}

impl Reset<'_> {
    /// Moves the index and HEAD, but no file. Returns what was kept, as in "the later commits under REF".
    pub fn apply(self) -> Result<Vec<String>> {
        let git = &self.git;
        let top = git.repository.top.strip_prefix(&git.host.workspace).ok();
        let place = top
            .filter(|top| !top.as_os_str().is_empty())
            .map(|top| format!(" in {}", top.display()))
            .unwrap_or_default();
        let later = self.head.iter().flat_map(|head| &head.left);
        let later = later.map(|commit| ("the later commits", commit));
        let staged = self.staged.iter().map(|commit| ("what was staged", commit));
        let mut kept = Vec::new();
        for (what, commit) in later.chain(staged) {
            let keeper = format!("{KEEPERS}/{}", &commit[..12]);
            git.line(&["update-ref", &keeper, commit])?;
            kept.push(format!("{what}{place} under {keeper}"));
        }
        if let Some(tree) = &self.index {
            let reset = ["reset", "--quiet", tree, "--"].map(Path::new);
            git::run(git.command(), &[&reset[..], &[&self.scope]].concat(), b"")?;
        }
        if let Some(HeadMove { branch, commit, .. }) = &self.head {
            let name = branch.as_deref().unwrap_or("HEAD");
            git.line(&[
                "update-ref",
                "--no-deref",
                "-m",
                "skillrun rewind",
                name,
                commit,
            ])?;
            if let Some(branch) = branch {
                git.line(&["symbolic-ref", "HEAD", branch])?;
            }
        }
        Ok(kept)
    }
}

impl<'a> Git<'a> {
    fn new(host: &'a Host, repository: Repository) -> Result<Self> {
        Ok(Self {
            host,
            repository,
            empty: tempfile::tempdir()?,
        })
    }

    fn command(&self) -> Command {
        let mut command = git::offline(self.host, self.empty.path());
        command
            .args(["--literal-pathspecs", "--work-tree=.", "--git-dir"])
            .arg(&self.repository.dir);
        command
    }

    fn output(&self, args: &[&str]) -> Result<Vec<u8>> {
        git::run(self.command(), args, b"")
    }

    fn line(&self, args: &[&str]) -> Result<String> {
        self.output(args).map(git::trimmed)
    }

    /// None if there is no copy of the index, or it has conflicts or names content that git has dropped.
    fn staged_tree(&self, checkout: &Checkout, records: &Path) -> Option<String> {
        let index = records.join(checkout.index.as_ref()?);
        let mut command = self.command();
        command.env(
            "GIT_INDEX_FILE",
            Some(index).filter(|index| index.exists())?,
        );
        git::run(command, &["write-tree"], b"")
            .ok()
            .map(git::trimmed)
    }

    fn tree_of(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => self.line(&["rev-parse", &format!("{commit}^{{tree}}")]),
            None => self.line(&["mktree"]),
        }
    }

    /// None if the tree holds nothing that `head` does not.
    fn commit_staged(&self, tree: Option<String>, head: Option<&str>) -> Result<Option<String>> {
        let committed = self.tree_of(head)?;
        let Some(tree) = tree.filter(|tree| *tree != committed) else {
            return Ok(None);
        };
        let mut command = self.command();
        command.args([
            "-c",
            "user.name=skillrun",
            "-c",
            "user.email=skillrun@localhost",
        ]);
        let mut args = vec![
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Staged before a rewind",
            &tree,
        ];
        args.extend(head.into_iter().flat_map(|head| ["-p", head]));
        git::run(command, &args, b"").map(git::trimmed).map(Some)
    }
}

/// Keeps each version of the index once, and returns its name. A link will do, since git never writes one in place.
fn keep_index(repository: &Repository, records: &Path) -> Option<String> {
    let index = repository.dir.join("index");
    let file = index
        .symlink_metadata()
        .ok()
        .filter(|file| file.is_file())?;
    // The checksum at its end tells apart two versions from one tick of the clock.
    let mut end = [0; 20];
    let offset = file.len().checked_sub(end.len() as u64)?;
    fs::File::open(&index)
        .ok()?
        .read_exact_at(&mut end, offset)
        .ok()?;
    let stamp = format!(
        "{} {offset} {}.{}",
        file.ino(),
        file.mtime(),
        file.mtime_nsec()
    );
    let name = format!("{}.index", ObjectId::of(&[stamp.as_bytes(), &end].concat()));
    let copy = records.join(&name);
    let is_kept =
        copy.exists() || fs::hard_link(&index, &copy).is_ok() || copy_whole(&index, &copy).is_ok();
    is_kept.then_some(name)
}
