//! Where a passing run's change is to go, and how far it got.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
