//! Outside agents, driven over the Agent Client Protocol.
//!
//! Such an agent runs its own loop and its own tools. Nothing here decides what it may do: its calls
//! are put in the terms of ours, for the gate.

mod call;
pub(super) mod closing;
mod driver;
mod session;

pub(crate) use self::{driver::take_turn, session::Session};
