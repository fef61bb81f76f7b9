//! Those who do a step, and what they do it with: tools, hooks, MCP servers and the gate.
//!
//! The engine hands a [`Worker`] a [`Brief`] and gets a report back. Nothing here knows the order of steps, or
//! runs a check.

mod acp;
mod actor;
pub(crate) mod advice;
pub(crate) mod agent;
mod brief;
pub(crate) mod dispatch;
pub(crate) mod evidence;
mod gate;
pub(crate) mod hooks;
pub mod host;
pub mod live;
mod manual;
pub mod mcp;
pub mod person;
mod pool;
pub(crate) mod prompt;
pub(crate) mod run;
pub mod tools;
pub(crate) mod worktree;

use async_trait::async_trait;

use self::run::Outcome;
pub(crate) use self::{
    actor::Actor,
    brief::{ActiveSkill, Brief, Task},
    pool::Workers,
};
use crate::record::Report;

/// Whoever does the work of one step, over all its attempts.
#[async_trait]
pub(crate) trait Worker: Send + Sync {
    /// Does what the brief asks, within the rights of its actor. The engine then checks the report, and calls
    /// again with the failure if there is another attempt.
    async fn work(&mut self, brief: &Brief<'_>) -> Outcome<Report>;

    /// Whether it is a model, whose changes are watched and whose word is checked.
    fn is_model(&self) -> bool {
        true
    }

    /// Tells it that the step is over.
    fn release(&mut self) {}
}
