//! The `[acp]` tables of `skillrun.toml`.

use schemars::JsonSchema;
use serde::Deserialize;

/// An outside agent. For `claude` and `codex`, each field replaces the preset's.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// The program that speaks the Agent Client Protocol on its standard streams, and its arguments.
    pub command: Vec<String>,
    /// The session mode to select. Choose the one in which the agent asks the most.
    pub mode: Option<String>,
    /// It asks permission for every call, so that tool rules and hooks hold.
    pub asks_first: Option<bool>,
    /// Variables with its keys, which it would otherwise not get. Only the user's own file can pass any.
    pub pass_env: Option<Vec<String>>,
    /// The project's file has a say in this agent.
    #[serde(skip)]
    pub(crate) from_project: bool,
}
