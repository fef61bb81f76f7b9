//! Where a passing run's change is to go, and how far it got.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{State, bundle::BundleError};
use crate::system::workspace::SnapshotId;

/// Fixed when the run starts, since the run may leave another branch checked out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub branch: String,
    /// The branch that a pull request is for. None is the remote's default.
    pub base: Option<String>,
    /// Whether to push, and open a pull request.
    pub pr: bool,
}

/// What became of a passing run's change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    /// The branch's name, or null if nothing was committed.
    pub branch: Option<String>,
    /// The commit that holds the verified tree, or null.
    pub commit: Option<String>,
    /// The remote's branch is at that commit.
    pub pushed: bool,
    /// The pull or merge request, or null.
    pub url: Option<String>,
    /// Why the delivery stopped, or null.
    pub error: Option<DeliveryFailure>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeliveryFailure {
    pub message: String,
    /// 1 if it was refused, 5 if the remote or the forge failed, or 128 plus a signal's number.
    pub exit_code: u8,
}

/// The files around one pass through the `finally` steps.
#[derive(Debug, Clone)]
pub struct CleanUp {
    pub before: SnapshotId,
    /// None until the run has ended with a record of its files.
    pub after: Option<SnapshotId>,
}

impl State {
    /// The files as the run found them, and as it left them.
    pub(crate) fn ends(&self) -> Result<(&SnapshotId, &SnapshotId), BundleError> {
        let last = self.end.as_ref().and_then(|end| end.snapshot.as_ref());
        self.info.snapshot.as_ref().zip(last).ok_or_else(|| {
            BundleError::Undeliverable(format!(
                "run {} has no record of its files: it is under way, was killed, or took no snapshots",
                self.info.id
            ))
        })
    }

    /// The commit that the run left checked out, or that its delivery made. Older journals don't say.
    pub(crate) fn last_commit(&self) -> Option<&str> {
        let delivered = self.delivery.as_ref().and_then(|it| it.commit.as_deref());
        delivered.or_else(|| self.end.as_ref()?.head.as_deref())
    }
}

impl Delivery {
    /// How far it got, in a few words. They say nothing of its error.
    pub fn progress(&self) -> String {
        match (&self.url, &self.branch) {
            (Some(url), _) => url.clone(),
            (None, Some(branch)) if self.pushed => format!("pushed {branch}"),
            (None, Some(branch)) => format!("committed to {branch}"),
            (None, None) if self.error.is_some() => "nothing was committed".to_owned(),
            (None, None) => "nothing changed".to_owned(),
        }
    }
}
