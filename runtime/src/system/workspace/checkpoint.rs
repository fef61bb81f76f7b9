//! All that a rewind puts back: a snapshot, and beside it the modes and what git had checked out.

use serde::{Deserialize, Serialize};

use super::{
    error::{Result, WorkspaceError},
    git,
    modes::Modes,
    repository::Repository,
    snapshots::Snapshots,
    store::ObjectId,
    tree::SnapshotId,
    versioned::{decode, encode, read},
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

/// Holds a run's checkpoints, one a line. The last of each name counts.
const LIST: &str = "checkpoints";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    #[serde(default)]
    name: String,
    snapshot: SnapshotId,
    modes: Modes,
    checkout: Option<Checkout>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Checkout {
    /// None if HEAD is detached.
    branch: Option<String>,
    /// None before the first commit.
    commit: Option<String>,
}

impl Snapshots {
    /// Takes a snapshot, and keeps under `name` what [`Self::rewind`] needs besides.
    pub(crate) fn checkpoint(&self, name: &str) -> Result<SnapshotId> {
        let _held = self.store.hold()?;
        let scan = self.recent_scan()?;
        self.sync()?;
        let repository = Repository::around(&self.host.workspace);
        let checkpoint = Checkpoint {
            name: name.to_owned(),
            snapshot: scan.snapshot,
            modes: scan.modes,
            checkout: repository.map(|repository| Checkout::of(&self.host, &repository)),
        };
        self.append_line(LIST, &encode(&checkpoint)?)?;
        Ok(checkpoint.snapshot)
    }

    /// Puts back the files, their modes and the branch, or refuses and changes nothing. If the branch moves, its
    /// later commits stay under the ref that is returned.
    pub fn rewind(&self, name: &str, snapshot: &SnapshotId) -> Result<Option<String>> {
        let checkpoint = self.find_checkpoint(name)?;
        // A run from a bundle, or from release 0.1.0, has only the snapshot.
        let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.snapshot == *snapshot)
        else {
            return self.restore(snapshot).map(|()| None);
        };
        let reset = checkpoint
            .checkout
            .map(|then| then.way_back(&self.host))
            .transpose()?
            .flatten();
        self.restore(snapshot)?;
        let _held = self.store.hold()?;
        checkpoint
            .modes
            .apply(&self.host.workspace, &self.scan()?.modes)?;
        reset
            .map(|(from, to)| reset_branch(&self.host, &from, &to))
            .transpose()
    }

    fn find_checkpoint(&self, name: &str) -> Result<Option<Checkpoint>> {
        let dir = Self::records_dir(&self.run_dir);
        let list = dir.join(LIST);
        let lines = list.exists().then(|| fs_err::read(&list)).transpose()?;
        let mut listed = lines
            .iter()
            .flat_map(|lines| lines.rsplit(|&byte| byte == b'\n'))
            .filter_map(|line| decode::<Checkpoint>(line, &list).ok());
        if let Some(checkpoint) = listed.find(|checkpoint| checkpoint.name == name) {
            return Ok(Some(checkpoint));
        }
        // Stored runs may have a file for each.
        let file = dir.join(format!("{}.checkpoint", ObjectId::of(name.as_bytes())));
        file.exists().then(|| read(&file)).transpose()
    }
}

impl Checkout {
    fn of(host: &Host, repository: &Repository) -> Self {
        Self {
            branch: repository.branch(host),
            commit: repository.head(host),
        }
    }

    /// The commits between which the branch has to move for git to be as it was, if it has to.
    fn way_back(self, host: &Host) -> Result<Option<(String, String)>> {
        let refuse = |why: String| Err(WorkspaceError::CheckoutChanged(why));
        let Some(repository) = Repository::around(&host.workspace) else {
            return refuse(
                "the repository is gone; `skillrun recover` lists what was saved".into(),
            );
        };
        let now = Self::of(host, &repository);
        if OPERATIONS
            .iter()
            .any(|name| repository.dir.join(name).exists())
        {
            return refuse(
                "git is in the middle of a merge, a rebase or the like; finish or abort that first"
                    .into(),
            );
        }
        match (self.branch, self.commit, now.commit) {
            (Some(branch), ..) if now.branch.as_ref() != Some(&branch) => refuse(format!(
                "the step started on the branch {branch}; go back to it first, with `git switch {branch}`"
            )),
            (None, Some(commit), _) if now.branch.is_some() => refuse(format!(
                "the step started on no branch; go back first, with `git switch --detach {commit}`"
            )),
            (_, then, now) if then == now => Ok(None),
            (_, Some(then), Some(now))
                if git::line(host, &repository.top, &["cat-file", "-e", &then]).is_ok() =>
            {
                Ok(Some((now, then)))
            }
            _ => refuse("the branch can't be put back where it was when the step started".into()),
        }
    }
}

/// Moves the branch and the index, but no file. Returns the ref that keeps the commits.
fn reset_branch(host: &Host, from: &str, to: &str) -> Result<String> {
    let keeper = format!("refs/skillrun/rewound/{}", &from[..12]);
    git::line(host, &host.workspace, &["update-ref", &keeper, from])?;
    git::line(host, &host.workspace, &["reset", "--quiet", "--mixed", to])?;
    Ok(keeper)
}
