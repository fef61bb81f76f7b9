//! Outside agents, driven over the Agent Client Protocol.
//!
//! Such an agent runs its own loop and its own tools. Nothing here decides what it may do: its calls
//! are put in the terms of ours, for the gate.

mod call;
mod closing;
mod session;

pub(crate) use agent_client_protocol::v1::schema::ToolCallUpdate as CallNews;
pub(crate) use call::{Call, Intent};
pub(crate) use closing::{closing_call, how_to_close};
pub(crate) use session::{Permission, Session, Update};
