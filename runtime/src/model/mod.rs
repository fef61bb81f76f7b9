//! Talking to models. Nothing here knows about steps, tools' effects or the journal.

mod api;
mod auth;
mod client;
mod cloud;
mod conversation;
mod dialect;
mod endpoint;
mod fault;
mod known;
mod names;
mod outside;
mod presets;
mod provider;
mod providers;
mod quota;
mod retry;
mod search;
mod service;
mod transport;
mod usage;

pub use api::read_stream;
pub use conversation::*;
pub use outside::OutsideAgent;
pub use providers::*;
pub use quota::{Quota, QuotaReport, Resource};
pub use search::Search;
pub use service::*;
pub use usage::*;
