//! Runs a checked skill and records what happens.

mod acp;
mod agent;
pub mod bundle;
pub mod catalog;
pub mod config;
pub mod context;
pub mod doctor;
pub mod engine;
pub mod file;
pub mod hooks;
pub mod host;
pub mod mcp;
pub mod model;
mod net;
mod path;
pub mod person;
pub mod plugin;
pub mod policy;
pub mod process;
pub mod project;
pub mod record;
mod run;
pub mod scenario;
pub mod settings;
pub mod tools;
pub mod views;
pub mod workspace;
