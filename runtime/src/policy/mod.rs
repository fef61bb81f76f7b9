//! Decides whether a tool call may be made. It starts no process and changes nothing.

mod mode;
mod refusal;

pub use mode::{Mode, UnknownMode};
pub use refusal::{Decision, Refusal};
