//! The servers of one run. Each starts when it is first needed.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::{
    config::{self, Configured},
    connection::Connection,
    tool::{McpTool, output_of, sanitize},
};
use crate::{
    host::Host,
    plugin::Plugin,
    process::Processes,
    settings::Settings,
    tools::{Tool, ToolOutput},
};

#[derive(Debug, Clone, thiserror::Error)]
pub enum McpError {
    #[error("{}: {cause}", path.display())]
    Config { path: PathBuf, cause: String },
    #[error("no MCP server is named `{0}`. Add it to .mcp.json")]
    Unknown(String),
    #[error("the MCP server `{server}` (from {origin}) did not start: {cause}")]
    Start { server: String, origin: String, cause: String },
    #[error("the MCP server `{server}` failed in a call of `{tool}`: {cause}")]
    Call { server: String, tool: String, cause: String },
}

#[derive(Default)]
pub struct McpServers {
    workspace: PathBuf,
    servers: Vec<(Configured, OnceCell<Result<Started, McpError>>)>,
    failure: Arc<OnceLock<McpError>>,
}

struct Started {
    client: Arc<Client>,
    tools: Vec<Arc<dyn Tool>>,
}

/// What a server's tools share.
pub(super) struct Client {
    pub server: String,
    connection: Connection,
    failure: Arc<OnceLock<McpError>>,
}

impl McpServers {
    /// Reads the configuration, and starts nothing.
    pub fn load(host: &Host, settings: &Settings, plugins: &[Plugin]) -> Result<Self, McpError> {
        let servers =
            config::find(host, settings, plugins)?.into_iter().map(|server| (server, OnceCell::new()));
        Ok(Self { workspace: host.workspace.clone(), servers: servers.collect(), failure: Arc::default() })
    }

    /// As they are written in `mcp__NAME__tool`.
    pub fn names(&self) -> Vec<String> {
        self.servers.iter().map(|(server, _)| server.name.clone()).collect()
    }

    pub async fn tools(&self, server: &str, processes: &Processes) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        Ok(self.start(server, processes).await?.tools.clone())
    }

    /// Calls a tool by the name that its server gives it. The output is masked, and not clipped.
    pub async fn call(
        &self,
        server: &str,
        tool: &str,
        input: Json,
        processes: &Processes,
    ) -> Result<ToolOutput, McpError> {
        let client = &self.start(server, processes).await?.client;
        let result = client.connection.call(tool, input).await.map_err(|cause| client.error(tool, cause))?;
        Ok(output_of(result, processes.masker()))
    }

    /// Set once a server has died or gone silent in one of the model's calls.
    pub fn failure(&self) -> Option<McpError> {
        self.failure.get().cloned()
    }

    async fn start(&self, name: &str, processes: &Processes) -> Result<&Started, McpError> {
        let found = self.servers.iter().find(|(server, _)| server.name == sanitize(name));
        let (server, started) = found.ok_or_else(|| McpError::Unknown(name.into()))?;
        let start = async || {
            let opened = Connection::open(server, &self.workspace, processes).await;
            let (connection, tools) = opened.map_err(|cause| McpError::Start {
                server: server.name.clone(),
                origin: server.origin.clone(),
                cause: processes.masker().mask(&cause).into_owned(),
            })?;
            let client =
                Arc::new(Client { server: server.name.clone(), connection, failure: self.failure.clone() });
            Ok(Started { tools: McpTool::all(&client, tools), client })
        };
        started.get_or_init(start).await.as_ref().map_err(Clone::clone)
    }
}

impl Client {
    pub async fn call_for_model(&self, tool: &str, input: Json, processes: &Processes) -> ToolOutput {
        match self.connection.call(tool, input).await {
            Ok(result) => output_of(result, processes.masker()),
            Err(cause) => {
                let error = self.error(tool, cause);
                self.failure.get_or_init(|| error.clone());
                ToolOutput::error(error.to_string())
            }
        }
    }

    fn error(&self, tool: &str, cause: String) -> McpError {
        McpError::Call { server: self.server.clone(), tool: tool.into(), cause }
    }
}
