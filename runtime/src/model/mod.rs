//! Talking to models. Nothing here knows about steps, tools' effects or the journal.

mod api;
mod client;
mod conversation;
mod endpoint;
mod fault;
mod known;
mod outside;
mod presets;
mod providers;
mod service;
mod usage;

pub use api::read_stream;
pub use conversation::*;
pub use outside::OutsideAgent;
pub use providers::*;
pub use service::*;
pub use usage::*;
