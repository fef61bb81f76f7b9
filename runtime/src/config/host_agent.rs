//! The agents that skillrun can be attached to, and the marks of its own entries in their settings.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Host;

/// The arguments with which a host starts skillrun's MCP server.
pub(crate) const SERVER_ARGUMENTS: [&str; 2] = ["host", "mcp"];

/// An agent in whose conversations skills run, with its model as the worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HostAgent {
    Claude,
    Codex,
}

impl HostAgent {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    /// The name of its program.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// What is typed before a skill's name.
    pub fn sigil(self) -> char {
        match self {
            Self::Claude => '/',
            Self::Codex => '$',
        }
    }

    /// The variable that it sets for its model's commands.
    pub fn shell_variable(self) -> &'static str {
        match self {
            Self::Claude => "CLAUDECODE",
            Self::Codex => "CODEX_THREAD_ID",
        }
    }

    /// What follows the program in skillrun's hook command, up to the name of the installation.
    pub(crate) fn hook_arguments(self) -> String {
        format!(" host hook {} --from ", self.program())
    }
}

impl fmt::Display for HostAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

impl FromStr for HostAgent {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut agents = Self::ALL.into_iter();
        agents
            .find(|agent| agent.program() == name)
            .ok_or("write `claude` or `codex`")
    }
}

impl Host {
    /// Claude Code's file of the user's MCP servers and projects.
    pub(crate) fn claude_user_file(&self) -> PathBuf {
        match self.var("CLAUDE_CONFIG_DIR") {
            Some(_) => self.claude_dir().join(".claude.json"),
            None => self.home.join(".claude.json"),
        }
    }

    /// The user's Codex folder.
    pub(crate) fn codex_dir(&self) -> PathBuf {
        self.locate(
            self.var("CODEX_HOME").unwrap_or("~/.codex"),
            &self.workspace,
        )
    }
}

/// Whether this hook handler is one that `attach` or skillrun's plugin installed.
pub(crate) fn is_attached_hook(handler: &Json) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    let mut agents = HostAgent::ALL.into_iter();
    agents.any(|agent| command.contains(&agent.hook_arguments()))
}

/// Whether this MCP server is the one that `attach` or skillrun's plugin installed.
pub(crate) fn is_attached_server(entry: &Json) -> bool {
    entry["args"] == Json::from(SERVER_ARGUMENTS.as_slice())
}
