//! Delivery from a bundle, by a job that holds the write token.
//!
//! The bundle comes from a machine where a model worked, so it is only read. Its skill is not loaded, its files never
//! reach the checkout, and the remote and the base branch are the checkout's own.

use std::path::Path;

use super::{
    BRANCH_PREFIX, Flags,
    branch::{self, Purpose},
    call::unless_interrupted,
    checkout::{Checkout, REMOTE},
    commit::Change,
    error::{DeliveryError, Result},
    push::push_tags,
    send,
};
use crate::{
    config::Host,
    engine::Runner,
    record::{Delivery, RunStatus, State, bundle::Bundle, views},
    system::workspace::Snapshots,
};

/// How to publish.
#[derive(Debug, Clone, Default)]
pub struct Publication {
    pub flags: Flags,
    /// Whether to push the tags that the run made.
    pub tags: bool,
}

/// A bundle whose run passed.
pub struct PassedBundle {
    bundle: Bundle,
    state: State,
}

impl PassedBundle {
    pub fn read(host: &Host, path: &Path) -> Result<Self> {
        let bundle = Bundle::read(path)?;
        let (mut state, _) = bundle.run(host)?;
        state.abandon();
        if state.status() != RunStatus::Passed || state.undoing {
            return Err(DeliveryError::Refused(format!(
                "only a run that passed is published, and {}",
                views::headline(&state)
            )));
        }
        state.ends()?;
        Ok(Self { bundle, state })
    }

    fn base(&self) -> Result<&str> {
        let base = self.state.info.base_commit.as_deref();
        base.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or_else(|| DeliveryError::Refused("the run was not in a git repository".into()))
    }

    /// Pushes the run's change, and returns the run with its delivery. After an error, nothing was pushed.
    pub async fn publish(mut self, runner: &Runner, publication: &Publication) -> Result<State> {
        let checkout = &Checkout::open(&runner.host).await?;
        let base = self.base()?;
        // The branch of a batch's fresh clone may have moved on since the run.
        if runner.host.is_scratch && checkout.head()? != base {
            let fetch = checkout.git(&["fetch", "--quiet", "--depth=1", REMOTE, base]);
            unless_interrupted(&runner.interrupt, fetch.remote().run()).await?;
            checkout.run(&["reset", "--quiet", "--hard", base]).await?;
        }
        checkout.remote_url()?;
        let info = &self.state.info;
        let purpose = Purpose {
            skill: &info.skill.name,
            inputs: &info.inputs,
            arguments: &info.arguments,
        };
        // Any other name could be one that a workflow deploys from.
        let recorded = info
            .options
            .destination
            .as_ref()
            .map(|destination| &destination.branch);
        let recorded = recorded.filter(|name| name.starts_with(BRANCH_PREFIX));
        let flags = Flags {
            branch: publication.flags.branch.as_ref().or(recorded).cloned(),
            pr: publication.flags.pr,
        };
        let destination = branch::destination(checkout, &purpose, &flags).await?;

        let scratch = tempfile::tempdir()?;
        let mut host = checkout.host.clone();
        host.is_scratch = true;
        let snapshots = Snapshots::new(&host, &scratch.path().join("runs/published"));
        let (_, verified) = self.state.ends()?;
        let unpacked = self.bundle.unpack(verified, &snapshots)?;
        let line_endings = format!("core.autocrlf={}", unpacked.converts_line_endings);
        let change = Change {
            state: &self.state,
            snapshots: &snapshots,
            edits: &unpacked.edits,
            settings: &[&line_endings],
            base,
            head: &unpacked.head,
        };
        let commit = change.commit(checkout).await?;
        let mut tags = Vec::new();
        for (name, id) in unpacked.tags.into_iter().filter(|_| publication.tags) {
            if checkout.resolve(&name).await.is_none() {
                tags.push((name, id));
            }
        }

        let mut delivery = Delivery {
            branch: commit.as_ref().map(|_| destination.branch.clone()),
            commit: commit.clone(),
            ..Delivery::default()
        };
        let work = async {
            if let Some(commit) = &commit {
                send(checkout, &self.state, &destination, commit, &mut delivery).await?;
            }
            push_tags(checkout, &tags).await
        };
        let outcome = unless_interrupted(&runner.interrupt, work).await;
        if let Some(commit) = &delivery.commit {
            // The bundle still has the change, so a local branch that is in the way is no failure.
            let _ = branch::update(checkout, &destination, commit, false).await;
        }
        delivery.error = outcome.err().map(Into::into);
        self.state.delivery = Some(delivery);
        Ok(self.state)
    }
}
