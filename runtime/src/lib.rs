//! Runs a checked skill and records what happens.
//!
//! The crate is ten layers. Each imports only from those that are listed before it: `base`, `config`, `system`,
//! `model`, `policy`, `record`, `project`, `worker`, `engine` and `manage`.

pub mod base;
pub mod config;
pub mod engine;
pub mod manage;
pub mod model;
pub mod policy;
pub mod project;
pub mod record;
pub mod system;
pub mod worker;

// What a program that embeds the runtime starts from.
pub use self::{
    config::host,
    record::views,
    system::process,
    worker::{live, person, tools},
};
