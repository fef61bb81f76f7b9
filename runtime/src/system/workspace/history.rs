//! Tells a change that came with someone else's commit, by a pull or a checkout, from one that the run made.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use super::{
    git,
    snapshots::Snapshots,
    store::ObjectId,
    tree::{Edit, Entry},
};

/// The commits that HEAD has gained since a seal.
pub(super) struct History<'a> {
    snapshots: &'a Snapshots,
    old_head: String,
    new_head: String,
    /// The commits behind the new HEAD that neither existed before the run nor were fetched.
    own: Vec<String>,
}

impl<'a> History<'a> {
    /// Nothing if HEAD has not moved. `tips` are the commits from before the run.
    pub(super) fn since(
        snapshots: &'a Snapshots,
        old_head: Option<String>,
        tips: &[String],
    ) -> Option<Self> {
        let host = &snapshots.host;
        let old_head = old_head?;
        let new_head = super::head_commit(host).filter(|head| *head != old_head)?;
        let reflog = git::line(
            host,
            &host.workspace,
            &["log", "--walk-reflogs", "--all", "--format=%H %gD %gs"],
        )
        .ok()?;
        let moves: Vec<_> = reflog.lines().filter_map(Move::parse).collect();
        let newer_than = |foreign: &mut dyn Iterator<Item = &str>| {
            let input: String = foreign.map(|commit| format!("^{commit}\n")).collect();
            let args = ["rev-list", "--ignore-missing", "--stdin", &new_head];
            let commits = git::output(host, &host.workspace, &args, input.as_bytes()).ok()?;
            Some(
                String::from_utf8_lossy(&commits)
                    .lines()
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            )
        };
        let fetched = moves
            .iter()
            .filter(|change| change.is_fetch())
            .map(|change| change.commit);
        let mut own = newer_than(&mut tips.iter().map(String::as_str).chain(fetched))?;
        // A commit that went to the remote and came back is still the run's.
        let new = newer_than(&mut tips.iter().map(String::as_str))?;
        own.extend(
            new.into_iter()
                .filter(|commit| moves.iter().any(|change| change.made(commit))),
        );
        Some(Self {
            snapshots,
            old_head,
            new_head,
            own,
        })
    }

    /// Whether the file went from its content in the old HEAD to that in the new, which no commit of the run gave it.
    pub(super) fn explains(&self, edit: &Edit) -> bool {
        let host = &self.snapshots.host;
        let args = ["rev-list", "--max-count=1", &self.new_head, "--"].map(OsStr::new);
        let last_touch = || {
            git::line(
                host,
                &host.workspace,
                &[&args[..], &[edit.path.as_os_str()]].concat(),
            )
        };
        let is_foreign = |commit: String| {
            !self.own.contains(if commit.is_empty() {
                &self.new_head
            } else {
                &commit
            })
        };
        self.holds(&self.old_head, &edit.path, edit.from)
            && self.holds(&self.new_head, &edit.path, edit.to)
            && last_touch().is_ok_and(is_foreign)
    }

    fn holds(&self, commit: &str, path: &Path, entry: Option<Entry>) -> bool {
        let host = &self.snapshots.host;
        let mut name = OsString::from(format!("{commit}:./"));
        name.push(path);
        let content = git::output(
            host,
            &host.workspace,
            &["cat-file".into(), "blob".into(), name],
            b"",
        );
        content.ok().map(|content| ObjectId::of(&content)) == entry.map(|entry| entry.id)
    }
}

/// One line of a reflog.
struct Move<'a> {
    commit: &'a str,
    name: &'a str,
    action: &'a str,
}

impl<'a> Move<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (commit, rest) = line.split_once(' ')?;
        let (name, action) = rest.split_once(' ')?;
        Some(Self {
            commit,
            name,
            action,
        })
    }

    fn is_fetch(&self) -> bool {
        self.name.starts_with("refs/remotes/")
            && (self.action.starts_with("fetch") || self.action.starts_with("pull"))
    }

    fn made(&self, commit: &str) -> bool {
        let actions = ["commit", "cherry-pick", "revert", "am", "update by push"];
        self.commit == commit && actions.iter().any(|action| self.action.starts_with(action))
    }
}
