//! A host as the worker: the model of a Claude Code or Codex conversation, which makes its own calls.
//!
//! The host's hooks and its FinishStep calls come in through a [`HostConversation`].

mod call;
mod child;
mod conversation;
mod json;
mod patch;
mod worker;

pub(crate) use self::child::OrHostChild;
pub(super) use self::worker::{Heard, HostWorker};
pub use self::{
    call::HostCall,
    conversation::{Cue, HostConversation, Question, Ruling},
    json::parse_host_json,
};
use super::agent::finish::finish_spec;
use crate::model::ToolSpec;

/// The tool with which a host's model ends a step.
pub fn finish_tool() -> ToolSpec {
    ToolSpec {
        description: "End the current step of a skillrun run. Call it alone, and only when skillrun has asked for it. \
            The reply is the failed check, the next step or the verdict."
            .into(),
        ..finish_spec()
    }
}
