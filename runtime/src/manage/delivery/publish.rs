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
    system::workspace::{SnapshotId, Snapshots},
};

/// How to publish.
#[derive(Debug, Clone, Default)]
pub struct Publication {
    pub flags: Flags,
    /// Whether to push the tags that the run made.
    pub tags: bool,
}

/// Pushes the change of the bundle's run, and returns that run with its delivery. After an error, nothing was pushed.
pub async fn publish(
    runner: &Runner,
    passed: PassedBundle,
    publication: &Publication,
) -> Result<State> {
    let checkout = Checkout::open(&runner.host).await?;
    passed.deliver(runner, &checkout, publication).await
}

/// The same in a fresh clone, whose branch may have moved on since the run.
pub(crate) async fn publish_in_clone(
    runner: &Runner,
    passed: PassedBundle,
    publication: &Publication,
) -> Result<State> {
    let checkout = Checkout::open(&runner.host).await?;
    let base = passed.base()?;
    if checkout.head()? != base {
        let fetch = checkout.git(&["fetch", "--quiet", "--depth=1", REMOTE, base]);
        unless_interrupted(&runner.interrupt, fetch.remote().run()).await?;
        checkout
            .git(&["reset", "--quiet", "--hard", base])
            .run()
            .await?;
    }
    passed.deliver(runner, &checkout, publication).await
}

/// A bundle whose run passed.
pub struct PassedBundle {
    bundle: Bundle,
    state: State,
    verified: SnapshotId,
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
        let verified = state.end.as_ref().and_then(|end| end.snapshot.clone());
        let verified = verified.ok_or_else(|| {
            DeliveryError::Refused("the run kept no record of the files that it verified".into())
        })?;
        Ok(Self {
            bundle,
            state,
            verified,
        })
    }

    fn base(&self) -> Result<&str> {
        let base = self.state.info.base_commit.as_deref();
        base.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or_else(|| DeliveryError::Refused("the run was not in a git repository".into()))
    }

    async fn deliver(
        mut self,
        runner: &Runner,
        checkout: &Checkout,
        publication: &Publication,
    ) -> Result<State> {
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
        let unpacked = self.bundle.unpack(&self.verified, &snapshots)?;
        let change = Change {
            state: &self.state,
            snapshots: &snapshots,
            edits: &unpacked.edits,
            onto: &checkout.head()?,
            base: self.base()?,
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
