//! The checks, guards, agents and prompts that ship with skillrun, as text.

pub mod agents;
pub mod guards;
pub mod libraries;
pub mod prompts;
pub mod runners;

/// The commands and test files of each kind of repository, as TOML.
pub const PROJECT_KINDS: &str = include_str!("../projects.toml");
