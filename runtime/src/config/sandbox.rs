//! The `[sandbox]` table of `skillrun.toml`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// What the model's shell, and the checks that run what a model wrote, may do.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Whether writes are limited to the workspace, temporary folders and package caches, and stored logins are closed.
    pub enabled: bool,
    /// More folders that may be written: absolute, from `~/`, or relative to the workspace.
    pub writable: Vec<String>,
    /// Stored logins that may be read all the same, such as `~/.aws`.
    pub readable: Vec<String>,
    /// With `false`, nothing can be sent or received over the network, loopback included.
    pub network: bool,
    /// Variables that sandboxed commands keep although they hold credentials.
    pub pass_env: Vec<String>,
    /// Restrictions that a run may go on without where they can't be enforced, such as `sandbox.network`. It counts
    /// only in your own `skillrun.toml`, and never for a managed setting.
    pub unenforced: Vec<String>,
    #[serde(skip)]
    pub denied: Denied,
}

/// What Claude Code's `sandbox` settings close. Nothing in `skillrun.toml` opens it again.
#[derive(Debug, Clone, Default)]
pub struct Denied {
    pub writes: Vec<PathBuf>,
    pub reads: Vec<PathBuf>,
    /// What stays readable inside `reads`.
    pub reads_except: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// If set, no Unix socket can be used but these, and on Linux none at all.
    pub unix_sockets_except: Option<Vec<PathBuf>>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            writable: Vec::new(),
            readable: Vec::new(),
            network: true,
            pass_env: Vec::new(),
            unenforced: Vec::new(),
            denied: Denied::default(),
        }
    }
}
