//! Talking to models. Nothing here knows about steps, tools' effects or the journal.

mod conversation;
mod service;
mod usage;

pub use conversation::*;
pub use service::*;
pub use usage::*;
