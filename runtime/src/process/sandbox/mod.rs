//! Limits where a command can write, and whether it can use the network.

#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod grants;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod members;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub use linux::Sandbox;
use schemars::JsonSchema;
use serde::Deserialize;
#[cfg(not(target_os = "linux"))]
pub use unsupported::Sandbox;

/// What the model's shell, and the checks of its steps, may do.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Whether writes are limited to the workspace, temporary folders and package caches.
    pub enabled: bool,
    /// More folders that may be written: absolute, from `~/`, or relative to the workspace.
    pub writable: Vec<String>,
    /// With `false`, no TCP connection can be made or accepted.
    pub network: bool,
    /// Variables that the model's shell keeps although they are named like credentials.
    pub pass_env: Vec<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, writable: Vec::new(), network: true, pass_env: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the sandbox is turned off in skillrun.toml")]
    Disabled,
    #[error("this system has no Landlock, which the sandbox needs (Linux 5.13 or later)")]
    Unsupported,
}
