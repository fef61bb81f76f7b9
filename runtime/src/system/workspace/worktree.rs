//! A copy of the workspace for a model to work in beside others, and the way back.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{
    error::Result,
    git,
    protection::Protection,
    repository::Repository,
    restore::Displaced,
    snapshots::Snapshots,
    tree::{Change, Edit, Entry, Kind, SnapshotId},
};
use crate::config::Host;

/// A copy of the workspace. In a repository it is a clone that borrows the objects, so git works in it and no model
/// writes the user's `.git`.
pub struct Worktree {
    /// Holds the copy, which is further down if the workspace is a sub-folder of its repository.
    dir: PathBuf,
    snapshots: Snapshots,
    base: SnapshotId,
    /// The commits that its branches started at.
    tips: Vec<String>,
    is_settled: bool,
}

/// The result of merging a worktree.
#[derive(Debug, PartialEq)]
pub enum Merge {
    Clean(Vec<Change>),
    /// Nothing was merged, and the copy stays at `kept`.
    Conflict {
        paths: Vec<String>,
        kept: PathBuf,
    },
}

impl Worktree {
    /// The copy holds uncommitted work too, but no ignored files.
    pub fn create(host: &Host, snapshots: &Snapshots, name: &str) -> Result<Self> {
        let parent = host.cache_dir().join("worktrees");
        fs_err::create_dir_all(&parent)?;
        let name: String = name
            .chars()
            .take(40)
            .map(|c| if c.is_alphanumeric() { c } else { '-' })
            .collect();
        let dir = tempfile::Builder::new()
            .prefix(&format!("{name}-"))
            .tempdir_in(&parent)?;
        let path = match Repository::around(&host.workspace) {
            Some(repository) => clone(host, &repository, dir.path())?,
            None => dir.path().to_owned(),
        };
        fs_err::create_dir_all(&path)?;
        let copy = Snapshots::new(&host.at(&path)?, &snapshots.run_dir);
        let mut edits = copy.store.edits(&copy.take()?, &snapshots.take()?)?;
        // What is too large to keep, or can't be read, stays behind like the ignored files.
        edits.retain(|edit| edit.to.is_none_or(|to| copy.store.has(to.id)));
        copy.apply(&edits, &Displaced::Dropped)?;
        Ok(Self {
            base: copy.take()?,
            tips: tips(host, dir.path()),
            snapshots: copy,
            dir: dir.keep(),
            is_settled: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.snapshots.host.workspace
    }

    /// Gives the commits that were made in the copy branches in the user's repository, and returns their names.
    pub fn save_commits(&self, host: &Host) -> Result<Vec<String>> {
        let mut made = tips(host, &self.dir);
        made.retain(|commit| !self.tips.contains(commit));
        let name = self.dir.file_name().unwrap_or_default().to_string_lossy();
        let copy = self.dir.to_string_lossy();
        let mut branches = Vec::new();
        for commit in made.iter().filter(|_| !self.tips.is_empty()) {
            let branch = format!("skillrun/{name}-{}", &commit[..7]);
            let refspec = format!("{commit}:refs/heads/{branch}");
            let options = [
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-auto-gc",
                "--no-recurse-submodules",
            ];
            git::line(
                host,
                &host.workspace,
                &[&["fetch"], &options[..], &["--", &copy, &refspec]].concat(),
            )?;
            branches.push(branch);
        }
        Ok(branches)
    }

    /// Brings all of the copy's changes into the workspace, or none. Edits to different lines of one file combine.
    /// A change to a protected file is a conflict.
    pub fn merge(
        mut self,
        snapshots: &Snapshots,
        protection: Option<&Protection>,
    ) -> Result<Merge> {
        self.is_settled = true;
        let _held = snapshots.store.hold()?;
        let _writing = snapshots.writing.lock();
        let mut theirs = snapshots.store.edits(&self.base, &self.snapshots.take()?)?;
        for edit in theirs.iter_mut().filter(|edit| edit.to.is_none()) {
            // A file that has only become ignored must not be removed from the workspace.
            edit.to = snapshots.store.current_entry(self.path(), &edit.path)?;
        }
        theirs.retain(|edit| edit.from != edit.to);
        let mut edits = Vec::new();
        let mut conflicts = Vec::new();
        for edit in &theirs {
            let is_protected =
                protection.is_some_and(|protection| snapshots.is_breach(protection, edit));
            match combine(snapshots, edit, &theirs)?.filter(|_| !is_protected) {
                Some(edit) => edits.push(edit),
                None => conflicts.push(edit.change().path),
            }
        }
        if !conflicts.is_empty() {
            return Ok(Merge::Conflict {
                paths: conflicts,
                kept: self.path().to_owned(),
            });
        }
        edits.retain(|edit| edit.from != edit.to);
        snapshots.apply(&edits, &Displaced::saved_in(&snapshots.saved_dir()))?;
        // The work is safe by now, so a folder that can't be removed is no reason to fail.
        let _ = fs_err::remove_dir_all(&self.dir);
        Ok(Merge::Clean(edits.iter().map(Edit::change).collect()))
    }
}

impl Drop for Worktree {
    /// A copy that is given up is removed only if nothing was done in it.
    fn drop(&mut self) {
        if !self.is_settled && self.snapshots.take().is_ok_and(|now| now == self.base) {
            let _ = fs_err::remove_dir_all(&self.dir);
        }
    }
}

fn tips(host: &Host, clone: &Path) -> Vec<String> {
    Repository::at(clone)
        .map(|clone| clone.tips(host))
        .unwrap_or_default()
}

/// Returns where the workspace is inside the clone.
fn clone(host: &Host, repository: &Repository, dir: &Path) -> Result<PathBuf> {
    let args = [
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        "--template=",
        "--",
    ]
    .map(OsStr::new);
    git::line(
        host,
        dir,
        &[&args[..], &[repository.top.as_os_str(), dir.as_os_str()]].concat(),
    )?;
    // A push from the copy would move the user's branches.
    git::line(
        host,
        dir,
        &["config", "remote.origin.pushurl", "no-push-from-a-worktree"],
    )?;
    for key in ["user.name", "user.email"] {
        if let Ok(value) = git::line(host, &repository.top, &["config", "--local", key]) {
            git::line(host, dir, &["config", key, &value])?;
        }
    }
    if let Some(rules) = super::repository::text(&repository.common.join("info/exclude")) {
        fs_err::create_dir_all(dir.join(".git/info"))?;
        fs_err::write(dir.join(".git/info/exclude"), rules)?;
    }
    if let Some(head) = repository.head(host) {
        git::line(host, dir, &["reset", "--quiet", "--hard", &head])?;
    }
    Ok(dir.join(
        host.workspace
            .strip_prefix(&repository.top)
            .unwrap_or(Path::new("")),
    ))
}

/// The copy's edit, restated against the workspace as it is now. Nothing if the two clash.
fn combine(snapshots: &Snapshots, edit: &Edit, all: &[Edit]) -> Result<Option<Edit>> {
    let root = &snapshots.host.workspace;
    let ours = snapshots.store.current_entry(root, &edit.path)?;
    let to = match (edit.from, ours, edit.to) {
        (_, None, Some(_)) if is_obstructed(root, &edit.path, all) => return Ok(None),
        (base, ours, theirs) if ours == base || ours == theirs => theirs,
        (Some(base), Some(ours), Some(theirs)) => {
            match merge_text(snapshots, [ours, base, theirs])? {
                Some(merged) => Some(merged),
                None => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    Ok(Some(Edit {
        path: edit.path.clone(),
        from: ours,
        to,
    }))
}

/// Whether a new file's place is taken by a folder, or one of its folders by a file, that the copy doesn't remove.
fn is_obstructed(root: &Path, path: &Path, all: &[Edit]) -> bool {
    let is_cleared = |place: &Path| {
        all.iter()
            .any(|edit| edit.to.is_none() && edit.path.starts_with(place))
    };
    crate::base::globs::self_and_parents(path).any(|place| {
        root.join(place)
            .symlink_metadata()
            .is_ok_and(|there| there.is_dir() == (place == path))
            && !is_cleared(place)
    })
}

fn merge_text(snapshots: &Snapshots, sides: [Entry; 3]) -> Result<Option<Entry>> {
    if sides
        .iter()
        .any(|side| !matches!(side.kind, Kind::File | Kind::Executable))
    {
        return Ok(None);
    }
    let mut args = vec!["merge-file", "--stdout"];
    let scratch = tempfile::tempdir_in(&snapshots.run_dir)?;
    for (name, side) in ["ours", "base", "theirs"].into_iter().zip(sides) {
        if !snapshots.store.has(side.id) {
            return Ok(None);
        }
        fs_err::write(scratch.path().join(name), snapshots.store.get(side.id)?)?;
        args.push(name);
    }
    let Ok(merged) = git::output(&snapshots.host, scratch.path(), &args, b"") else {
        return Ok(None);
    };
    let [ours, base, theirs] = sides;
    let kind = if ours.kind == base.kind {
        theirs.kind
    } else {
        ours.kind
    };
    Ok(Some(Entry {
        kind,
        id: snapshots.store.put(&merged)?,
    }))
}
