//! Runs a checked skill and records what happens.

pub mod acp;

mod agent;

pub mod bundle;

pub mod catalog;

pub mod config;

pub mod context;

pub mod doctor;

pub mod engine;

pub mod hooks;

pub mod host;

pub mod mcp;

pub mod model;

mod net;

pub mod person;

pub mod process;

pub mod project;

pub mod record;

pub mod policy;

mod run;

pub mod scenario;

pub mod settings;

pub mod plugin;

pub mod tools;

pub mod workspace;

pub mod views;
