//! The git checkout that a change is delivered from.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{
    DEFAULT_EMAIL, DEFAULT_NAME,
    call::Call,
    error::{DeliveryError, Result},
    forge::Forge,
};
use crate::{
    config::Host,
    record::bundle::refuse,
    system::{
        process,
        workspace::{Repository, git, git_view::Status, handoff_file},
    },
};

pub(super) const REMOTE: &str = "origin";

pub(crate) struct Checkout {
    pub host: Host,
    pub repository: Repository,
    /// Git's settings, each with its last value.
    config: HashMap<String, String>,
}

impl Checkout {
    pub async fn open(host: &Host) -> Result<Self> {
        let repository = Repository::around(&host.workspace).ok_or_else(|| {
            DeliveryError::Refused(format!(
                "{} is not in a git repository, so there is no branch to commit to",
                host.workspace.display()
            ))
        })?;
        let mut checkout = Self {
            host: host.clone(),
            repository,
            config: HashMap::new(),
        };
        let listed = checkout.run(&["config", "--list", "-z"]).await?;
        // A key that stands alone is true.
        let entries = listed
            .split('\0')
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        checkout.config = entries
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        checkout.default_identity();
        Ok(checkout)
    }

    /// Makes a shallow clone in the workspace of `host`, which is empty. A relative path counts from `cwd`.
    pub async fn fetch(host: &Host, url: &str, cwd: &Path) -> Result<()> {
        // Git takes a plain path as a call for a whole copy.
        let options = ["--depth=1", "--no-tags", "--no-local", "--template="];
        let mut git = process::git(host, cwd);
        git.args(["clone", "--quiet"]).args(options);
        git.args(["--origin", REMOTE, "--", url])
            .arg(&host.workspace);
        Call::new("git clone".into(), git).remote().run().await?;
        // `--recurse-submodules` would start some twenty processes for a repository that has none.
        if host.workspace.join(".gitmodules").exists() {
            let mut git = process::git(host, &host.workspace);
            git.args(["submodule", "update", "--quiet"]);
            git.args(["--init", "--recursive", "--depth=1"]);
            Call::new("git submodule update".into(), git)
                .remote()
                .run()
                .await?;
        }
        Ok(())
    }

    /// A git command at the top of the checkout. It runs no hook.
    pub fn git(&self, args: &[&str]) -> Call {
        self.git_with(&[], args)
    }

    /// The same with some settings, each as `key=value`.
    pub fn git_with(&self, settings: &[&str], args: &[&str]) -> Call {
        let mut git = process::git(&self.host, &self.repository.top);
        git.args(settings.iter().flat_map(|setting| ["-c", setting]));
        git.args(["--no-replace-objects", "--literal-pathspecs"])
            .args(args);
        Call::new(format!("git {}", args[0]), git)
    }

    /// Runs one, and gives what it printed.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        self.git(args).text().await
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key).map(String::as_str)
    }

    pub fn head(&self) -> Result<String> {
        self.repository.head(&self.host).ok_or_else(|| {
            DeliveryError::Refused("the repository has no commit for a branch to start from".into())
        })
    }

    /// The commit or tag that a full name stands for, if it exists.
    pub async fn resolve(&self, name: &str) -> Option<String> {
        let found = self.run(&["rev-parse", "--quiet", "--verify", name]).await;
        found.ok()
    }

    pub async fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        let test = self.git(&["merge-base", "--is-ancestor", earlier, later]);
        test.run().await.is_ok()
    }

    /// The address as it is written. `git remote get-url` would apply `insteadOf`, and hide the forge.
    pub fn remote_url(&self) -> Result<&str> {
        self.setting(&format!("remote.{REMOTE}.url")).ok_or_else(|| {
            DeliveryError::Refused(format!(
                "the repository has no remote `{REMOTE}` to push to; add one with `git remote add {REMOTE} URL`"
            ))
        })
    }

    /// None if the remote is a folder on this machine.
    pub fn forge(&self) -> Result<Option<Forge>> {
        Forge::of(&self.host, self.remote_url()?)
    }

    /// Refuses uncommitted work, which would be mixed into the run's commit.
    pub fn check_clean(&self, logs: &[PathBuf]) -> Result<()> {
        let top = &self.repository.top;
        let handoff = self.host.workspace.join(handoff_file::NAME);
        let mut status = Status::read(&self.host, top)?;
        status
            .untracked
            .retain(|path| *path != handoff && !logs.contains(path));
        if status.changed.contains(&handoff) && self.has_committed_notes(&handoff) {
            status.changed.remove(&handoff);
        }
        let dirty = status.uncommitted();
        Ok(refuse(
            dirty.filter_map(|path| path.strip_prefix(top).ok()),
            "a branch needs a clean checkout; commit or stash these first",
        )?)
    }

    /// Whether a tracked HANDOFF.md differs from HEAD's only in what runs wrote.
    fn has_committed_notes(&self, handoff: &Path) -> bool {
        let name = format!("HEAD:./{}", handoff_file::NAME);
        let args = ["cat-file", "--filters", &name];
        let committed = git::output(&self.host, &self.host.workspace, &args, b"");
        let [committed, present] = [committed.ok(), fs_err::read(handoff).ok()]
            .map(|content| handoff_file::personal(&content?));
        committed == present
    }

    /// Git refuses to commit for nobody, which is who a fresh CI machine has.
    fn default_identity(&mut self) {
        for role in ["author", "committer"] {
            for (part, default) in [("name", DEFAULT_NAME), ("email", DEFAULT_EMAIL)] {
                let variable = format!("GIT_{role}_{part}").to_uppercase();
                let is_set = self.host.var(&variable).is_some()
                    || [role, "user"]
                        .iter()
                        .any(|section| self.setting(&format!("{section}.{part}")).is_some());
                if !is_set {
                    self.host.set_var(variable, default);
                }
            }
        }
    }
}
