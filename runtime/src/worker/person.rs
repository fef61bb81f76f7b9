//! Someone who can be asked while a run goes on.

use async_trait::async_trait;

use crate::{
    policy::Refusal,
    record::{Decision, Pending, StepKey},
};

/// A run without one pauses for approvals and answers, and refuses calls that need consent.
#[async_trait]
pub trait Person: Send + Sync {
    /// None, as for silence or the end of input, leaves the step paused.
    async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision>;

    /// Their reason for the rejection that `decide` has just given.
    fn reason(&self) -> Option<String> {
        None
    }

    /// What they have said for the model since the last call. It is asked often, and must not wait.
    fn advice(&self) -> Option<String> {
        None
    }

    /// Whether one call that the rules leave open may run.
    async fn permit(&self, tool: &str, subject: &str, unless_permitted: &Refusal) -> bool;
}
