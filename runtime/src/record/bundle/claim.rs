//! Lets only one copy of a run go on. The copies agree through a ref on the repository's remote.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{BundleError, Result};
use crate::{
    config::Host,
    record::{
        Journal, StoreError,
        views::{Effect, EffectKind},
    },
    system::workspace::git,
};

/// In the folder of a run that has other copies. It holds a random text, which tells this copy from them.
const MARKER: &str = "shared";

/// The sole right to a run's next effects.
pub(crate) struct Claim {
    host: Host,
    run_dir: PathBuf,
    remote: String,
    /// The ref. Copies that have had the same effects ask for the same one.
    name: String,
    effects: usize,
    /// Why the remote did not take it, if it didn't.
    pub refusal: Option<String>,
}

impl Claim {
    /// Notes that a run has been exported or imported, so that it must be claimed before it goes on.
    pub fn require(run_dir: &Path) -> io::Result<()> {
        if Self::is_required(run_dir) {
            return Ok(());
        }
        fs_err::write(run_dir.join(MARKER), format!("{:032x}", fastrand::u128(..)))
    }

    pub fn is_required(run_dir: &Path) -> bool {
        run_dir.join(MARKER).exists()
    }

    /// Nothing if the workspace has no remote. Fails if another copy has the claim.
    pub fn take(host: &Host, run_dir: &Path) -> Result<Option<Self>> {
        let holder = fs_err::read_to_string(run_dir.join(MARKER))?;
        let Some(remote) = remote(host) else {
            return Ok(None);
        };
        let (run, effects) = count_effects(run_dir)?;
        let mut claim = Self {
            host: host.clone(),
            run_dir: run_dir.to_owned(),
            remote,
            name: format!("refs/skillrun/claims/{run}-{effects}"),
            effects,
            refusal: None,
        };
        let commit = empty_commit(host, &format!("Claim run {run} for {holder}"))?;
        // A lease on no value lets the push only create the ref, which the remote does for one pusher at most.
        let lease = format!("--force-with-lease={}:", claim.name);
        let Err(error) = claim.ask_remote(&["push", &lease], &format!("{commit}:{}", claim.name))
        else {
            return Ok(Some(claim));
        };
        let listed = claim
            .ask_remote(&["ls-remote"], &claim.name)
            .unwrap_or_default();
        if !listed.is_empty() && !listed.starts_with(&commit) {
            return Err(BundleError::Claimed {
                remote: claim.remote,
                name: claim.name,
            });
        }
        tracing::debug!(%error, "the remote did not take the claim");
        claim.refusal = listed.is_empty().then(|| {
            format!(
                "the remote `{}` can't be written from here, so nothing stops another copy of this run from going on too",
                claim.remote
            )
        });
        Ok(Some(claim))
    }

    /// Call it when the run has stopped. The claim stays for good if the run had an effect, and is given back if not.
    pub fn finish(self) -> Result<()> {
        if count_effects(&self.run_dir)?.1 > self.effects {
            fs_err::remove_file(self.run_dir.join(MARKER))?;
        } else if self.refusal.is_none() {
            self.ask_remote(&["push"], &format!(":{}", self.name))?;
        }
        Ok(())
    }

    fn ask_remote(&self, command: &[&str], reference: &str) -> Result<String> {
        let settings = [
            "http.lowSpeedLimit=1",
            "http.lowSpeedTime=30",
            "push.followTags=false",
            "push.recurseSubmodules=no",
        ];
        let settings = settings.map(|setting| ["-c", setting]);
        let args = [
            settings.as_flattened(),
            command,
            &["--", &self.remote, reference],
        ]
        .concat();
        Ok(git::line(&self.host, &self.host.workspace, &args)?)
    }
}

/// `origin`, or else the first remote.
fn remote(host: &Host) -> Option<String> {
    let remotes = git::line(host, &host.workspace, &["remote"]).ok()?;
    let origin = remotes.lines().find(|name| *name == "origin");
    origin.or(remotes.lines().next()).map(str::to_owned)
}

/// A commit with no files and no parent, whose id depends on the message alone.
fn empty_commit(host: &Host, message: &str) -> Result<String> {
    let root = &host.workspace;
    let tree = git::line(host, root, &["mktree"])?;
    let person = "skillrun <skillrun@localhost> 0 +0000";
    let commit = format!("tree {tree}\nauthor {person}\ncommitter {person}\n\n{message}\n");
    let args = ["hash-object", "-t", "commit", "-w", "--stdin"];
    let id = git::output(host, root, &args, commit.as_bytes())?;
    Ok(String::from_utf8_lossy(&id).trim().to_owned())
}

/// A run's id, and how many effects it has had that are not safe to repeat.
fn count_effects(run_dir: &Path) -> Result<(String, usize)> {
    let mut effects = Vec::new();
    let state = Journal::replay(run_dir, |entry| effects.extend(Effect::of(&entry)))
        .map_err(StoreError::from)?;
    // Each resume asks about a `manual` step again, and its person does it only once.
    effects.retain(|effect| effect.kind != EffectKind::Manual && !effect.is_idempotent(&state));
    Ok((state.info.id, effects.len()))
}
