//! What the run did in git: its commits and tags, the branch that it is on, and what it staged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{BundleError, Result, Screen, damaged};
use crate::{
    config::Host,
    system::workspace::{
        git,
        git_view::{self, listed_paths},
        head_commit,
    },
};

#[derive(Serialize, Deserialize)]
pub(super) struct Commits {
    pub base: String,
    pub head: String,
    /// In full, as in `refs/heads/main`. None if HEAD is detached.
    branch: Option<String>,
    /// The tags from the base on, by full name.
    pub tags: BTreeMap<String, String>,
    staged: Vec<String>,
    /// The workspace, from the top of the repository. Older bundles don't say.
    #[serde(default)]
    folder: Option<String>,
    /// `core.autocrlf` was on, so the files may have line endings that no commit should.
    #[serde(default)]
    pub converts_line_endings: bool,
}

impl Commits {
    /// Packs up to `last`, or else up to HEAD.
    pub(super) fn pack(
        host: &Host,
        base: &str,
        last: Option<&str>,
        screen: &Screen,
    ) -> Result<(Self, Vec<u8>)> {
        let line = |args: &[&str]| git::line(host, &host.workspace, args);
        let current = line(&["rev-parse", "--verify", "HEAD"])?;
        let head = last.unwrap_or(&current).to_owned();
        // Otherwise the branch and the index are those of later work.
        let is_current = head == current;
        let format = "--format=%(refname) %(objectname)";
        let tags = line(&[
            "for-each-ref",
            format,
            "--contains",
            base,
            "--merged",
            &head,
            "refs/tags",
        ])?;
        let tags = tags
            .lines()
            .filter_map(|tag| tag.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()));
        let staged = listed_paths(
            host,
            &[
                "diff",
                "--cached",
                "--name-only",
                "--no-renames",
                "--relative",
                "-z",
            ],
        )?;
        let commits = Self {
            base: base.to_owned(),
            branch: line(&["symbolic-ref", "--quiet", "HEAD"])
                .ok()
                .filter(|_| is_current),
            tags: tags.collect(),
            staged: staged
                .iter()
                .filter(|_| is_current)
                .filter_map(|path| Some(path.to_str()?.to_owned()))
                .collect(),
            folder: Some(folder_of(host)),
            converts_line_endings: converts_line_endings(host),
            head,
        };
        let wanted: String = commits
            .tags
            .values()
            .chain([&commits.head])
            .map(|id| format!("{id}\n"))
            .collect();
        let range = format!("{wanted}^{base}\n");
        if commits.head != base {
            screen.check_complete()?;
        }
        screen_objects(host, &range, screen)?;
        let args = ["pack-objects", "--quiet", "--revs", "--stdout"];
        Ok((
            commits,
            git::output(host, &host.workspace, &args, range.as_bytes())?,
        ))
    }

    /// A clone may also have the run's own commits already, if the run pushed them.
    pub(super) fn check(&self, host: &Host) -> Result<()> {
        let is_id = |id: &String| {
            matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let is_sound = [&self.base, &self.head]
            .into_iter()
            .chain(self.tags.values())
            .all(is_id)
            && self
                .branch
                .iter()
                .all(|name| name.starts_with("refs/heads/"))
            && self.tags.keys().all(|name| name.starts_with("refs/tags/"));
        if !is_sound {
            return Err(damaged("it names commits or branches that git can't have"));
        }
        match head_commit(host) {
            Some(head) if head == self.base || head == self.head => {}
            found => {
                let found = found.map_or("has no commit".into(), |head| format!("is at {head}"));
                return Err(BundleError::OtherBase(format!(
                    "check out commit {}; this workspace {found}",
                    self.base
                )));
            }
        }
        if let Some(folder) = self.folder.as_ref().filter(|it| **it != folder_of(host)) {
            return Err(BundleError::OtherBase(format!(
                "its run was in `./{folder}` of the repository, and this workspace is `./{}`",
                folder_of(host)
            )));
        }
        for (name, id) in self
            .tags
            .iter()
            .chain(self.branch.iter().map(|branch| (branch, &self.head)))
        {
            let here = git::line(
                host,
                &host.workspace,
                &["rev-parse", "--quiet", "--verify", name],
            );
            if here.is_ok_and(|here| {
                here != *id && (here != self.base || self.tags.contains_key(name))
            }) {
                return Err(BundleError::OtherBase(format!(
                    "{name} is at another commit here, and would be lost"
                )));
            }
        }
        Ok(())
    }

    /// Adds the commits to the repository. Nothing refers to them yet.
    pub(super) fn fetch(&self, host: &Host, pack: &[u8]) -> Result<()> {
        git::output(
            host,
            &host.workspace,
            &["unpack-objects", "-q", "--strict"],
            pack,
        )
        .map_err(damaged)?;
        git::line(
            host,
            &host.workspace,
            &["cat-file", "-e", &format!("{}^{{commit}}", self.head)],
        )
        .map_err(damaged)?;
        Ok(())
    }

    /// Moves HEAD and the index. The workspace's files are already in place.
    pub(super) fn check_out(&self, host: &Host) -> Result<()> {
        let line = |args: &[&str]| git::line(host, &host.workspace, args);
        let before = head_commit(host).unwrap_or_default();
        for (name, id) in &self.tags {
            line(&["update-ref", name, id])?;
        }
        match &self.branch {
            Some(branch) => line(&["update-ref", branch, &self.head])
                .and_then(|_| line(&["symbolic-ref", "HEAD", branch]))?,
            None => line(&["update-ref", "--no-deref", "HEAD", &self.head])?,
        };
        if before != self.head {
            line(&["read-tree", "-m", "-i", &before, &self.head])?;
        }
        let staged: String = self.staged.iter().map(|path| format!("{path}\0")).collect();
        git::output(
            host,
            &host.workspace,
            &[
                "update-index",
                "-q",
                "--refresh",
                "--add",
                "--remove",
                "-z",
                "--stdin",
            ],
            staged.as_bytes(),
        )?;
        Ok(())
    }
}

fn folder_of(host: &Host) -> String {
    host.path_in_repository().to_string_lossy().into_owned()
}

pub(super) fn converts_line_endings(host: &Host) -> bool {
    git_view::is_set(host, "core.autocrlf") == Some(true)
}

/// What git knows of and a bundle can't carry.
pub(super) fn left_behind(host: &Host) -> Result<Vec<String>> {
    let changed = |options: &[&str]| {
        listed_paths(
            host,
            &[
                &["diff", "--name-only", "--no-renames", "--no-ext-diff", "-z"],
                options,
            ]
            .concat(),
        )
    };
    let inside = host.path_in_repository();
    let staged = changed(&["--cached"])?;
    let unstaged = changed(&[])?;
    let outside = staged
        .union(&unstaged)
        .filter(|path| !path.starts_with(inside));
    let lists = [
        (
            "these changes are outside the workspace, and stay behind",
            outside.cloned().collect::<BTreeSet<_>>(),
        ),
        (
            "these files changed after they were staged, and will be staged as they are now",
            staged.intersection(&unstaged).cloned().collect(),
        ),
    ];
    let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
    Ok(lists
        .map(|(what, paths)| format!("{what}: {}", super::files::name(&paths)))
        .collect())
}

/// A commit can't be left out as a file can, so a secret in one stops the export.
pub(super) fn screen_objects(host: &Host, range: &str, screen: &Screen) -> Result<()> {
    let listed = git::output(
        host,
        &host.workspace,
        &["rev-list", "--objects", "--stdin"],
        range.as_bytes(),
    )?;
    let listed = String::from_utf8_lossy(&listed);
    let objects = || {
        listed
            .lines()
            .map(|line| line.split_once(' ').unwrap_or((line, "")))
    };
    let top = host.repository_root().unwrap_or(&host.workspace);
    let ids: String = objects().map(|(id, _)| format!("{id}\n")).collect();
    let content = git::output(
        host,
        &host.workspace,
        &["cat-file", "--batch"],
        ids.as_bytes(),
    )?;
    if screen.finds_secret(&content)
        || objects().any(|(_, path)| !path.is_empty() && !(screen.may_read)(&top.join(path)))
    {
        return Err(BundleError::Secret("a commit or tag since the run's base"));
    }
    Ok(())
}
