//! Makes the commit of a verified tree, and tells such commits from a person's.

use std::collections::BTreeSet;

use skillrun_grammar::EXIT_ID;

use super::{DEFAULT_EMAIL, checkout::Checkout, error::Result};
use crate::{
    record::{State, bundle::refuse, views},
    system::workspace::{Edit, Snapshots},
};

/// Trailers. The first names the commit that the run started from, and the second the tree that it verified.
const BASE: &str = "Skillrun-Base";
const TREE: &str = "Skillrun-Tree";

/// A verified tree, as a difference from a commit.
pub(super) struct Change<'a> {
    pub state: &'a State,
    /// Holds the edits' content.
    pub snapshots: &'a Snapshots,
    /// They apply to `head`.
    pub edits: &'a [Edit],
    /// Git's settings in which the run's checkout may differ from this one, each as `key=value`.
    pub settings: &'a [&'a str],
    /// The commit that the run started from.
    pub base: &'a str,
    /// The run's last commit.
    pub head: &'a str,
}

impl Change<'_> {
    /// A commit after the run's own whose tree is the verified one. None if that is the tree that the run began with.
    pub async fn commit(&self, checkout: &Checkout) -> Result<Option<String>> {
        self.check_clean_up()?;
        if self.edits.is_empty() && self.head == self.base {
            return Ok(None);
        }
        let tree = self.write_tree(checkout).await?;
        let [base, head] = [self.base, self.head].map(|commit| format!("{commit}^{{tree}}"));
        let trees = checkout.run(&["rev-parse", &base, &head]).await?;
        match trees.lines().position(|known| known == tree) {
            Some(0) => return Ok(None),
            Some(_) => return Ok(Some(self.head.to_owned())),
            None => {}
        }
        let message = format!(
            "{}\n\n{BASE}: {}\n{TREE}: {tree}\n",
            views::request_title(self.state),
            self.base
        );
        let signs = checkout.setting("commit.gpgsign").is_some_and(|value| {
            matches!(value.to_lowercase().as_str(), "true" | "yes" | "on" | "1")
        });
        let sign = if signs { "--gpg-sign" } else { "--no-gpg-sign" };
        let commit = checkout.git(&["commit-tree", sign, "-p", self.head, &tree]);
        commit.input(message).text().await.map(Some)
    }

    /// A `finally` step comes after every check, so it may only put files back as the run found them.
    fn check_clean_up(&self) -> Result<()> {
        if !self.state.info.skill.steps.iter().any(|step| step.finally) {
            return Ok(());
        }
        let (first, last) = self.state.ends()?;
        // With no exit check, nothing has seen what they left when the run stopped earlier, either.
        let passes: Vec<_> = match self.state.ledger.tree(&EXIT_ID.into()) {
            Some(seen) => vec![(&seen.snapshot, last)],
            None => (self.state.clean_ups.iter())
                .map(|pass| (&pass.before, pass.after.as_ref().unwrap_or(last)))
                .collect(),
        };
        let changed = |from, to| -> Result<BTreeSet<_>> {
            let edits = self.snapshots.store.edits(from, to)?;
            Ok(edits.into_iter().map(|edit| edit.path).collect())
        };
        let mut unverified = BTreeSet::new();
        for (before, after) in passes {
            unverified.extend(&changed(before, after)? - &changed(after, last)?);
        }
        Ok(refuse(
            &unverified & &changed(first, last)?,
            "a `finally` step changed these files after the run had verified them; have git ignore them, or change them in an earlier step",
        )?)
    }

    /// The content comes from the snapshot and not from the workspace, so nothing can change it in between.
    /// It still passes through git's index, which converts line endings and large files as the repository asks.
    async fn write_tree(&self, checkout: &Checkout) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let files = scratch.path().join("files");
        let prefix = checkout.host.path_in_repository();
        self.snapshots.extract(self.edits, &files.join(prefix))?;
        // The edits have the modes to commit, and the folder is nobody's checkout.
        let settings = [
            &["core.fileMode=true", "core.sparseCheckout=false"],
            self.settings,
        ]
        .concat();
        let git = |args: &[&str]| {
            checkout.git_with(&settings, args).with(|git| {
                git.current_dir(&files)
                    .env("GIT_DIR", &checkout.repository.dir)
                    .env("GIT_WORK_TREE", &files)
                    .env("GIT_INDEX_FILE", scratch.path().join("index"))
            })
        };
        git(&["read-tree", self.head]).run().await?;
        for (action, is_present) in [("--force-remove", false), ("--add", true)] {
            let mut paths = Vec::new();
            for edit in self
                .edits
                .iter()
                .filter(|edit| edit.to.is_some() == is_present)
            {
                paths.extend(prefix.join(&edit.path).as_os_str().as_encoded_bytes());
                paths.push(0);
            }
            if !paths.is_empty() {
                git(&["update-index", action, "-z", "--stdin"])
                    .input(paths)
                    .run()
                    .await?;
            }
        }
        git(&["write-tree"]).text().await
    }
}

/// Whether a branch can move from `tip` to `commit` and lose only what runs made.
pub(super) async fn may_replace(checkout: &Checkout, tip: &str, commit: &str) -> bool {
    let mut seen = Vec::new();
    let mut next = tip.to_owned();
    while !checkout.is_ancestor(&next, commit).await {
        match start_of_run(checkout, &next).await {
            Some(start) if !seen.contains(&start) => seen.push(std::mem::replace(&mut next, start)),
            _ => return false,
        }
    }
    true
}

/// If a run made this commit, the one before that run's work. A commit that was amended or rebased is a person's.
async fn start_of_run(checkout: &Checkout, commit: &str) -> Option<String> {
    let text = checkout.run(&["cat-file", "commit", commit]).await.ok()?;
    let (header, message) = text.split_once("\n\n")?;
    let field = |name: &str| header.lines().find_map(|line| line.strip_prefix(name));
    let trailer = |name: &str| {
        let mut lines = message.lines().rev();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    };
    let address = format!("<{DEFAULT_EMAIL}>");
    let start = if trailer(TREE) == field("tree ") {
        trailer(BASE)
    } else if field("committer ")?.contains(&address) && field("author ")?.contains(&address) {
        field("parent ")
    } else {
        None
    };
    start
        .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(str::to_owned)
}

pub(super) async fn is_of_a_run(checkout: &Checkout, commit: &str) -> bool {
    start_of_run(checkout, commit).await.is_some()
}
