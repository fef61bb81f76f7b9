//! The `[sandbox]` table of `skillrun.toml`.

use schemars::JsonSchema;
use serde::Deserialize;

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
        Self {
            enabled: true,
            writable: Vec::new(),
            network: true,
            pass_env: Vec::new(),
        }
    }
}
