//! Talking to models. Nothing here knows about steps, tools' effects or the journal.

mod api;
mod client;
mod config;
mod conversation;
mod endpoint;
mod fault;
mod known;
mod presets;
mod providers;
mod service;
mod usage;

pub use api::read_stream;
pub use config::*;
pub use conversation::*;
pub use providers::*;
pub use service::*;
pub use usage::*;
