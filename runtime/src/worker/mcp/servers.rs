//! The servers of one run. Each starts when it is first needed.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use rmcp::model::CallToolResult;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::{
    connection::Connection,
    tool::{Description, McpTool, output_of},
};
use crate::{
    config::{Host, settings::Settings},
    project::{
        mcp_servers,
        mcp_servers::{Configured, sanitize},
        plugin::Plugin,
    },
    system::process::Processes,
    worker::tools::{Tool, ToolOutput},
};

#[derive(Debug, Clone, thiserror::Error)]
pub enum McpError {
    #[error(transparent)]
    Config(#[from] mcp_servers::ServerFileError),
    #[error("no MCP server is named `{0}`. Add it to .mcp.json")]
    Unknown(String),
    #[error("the MCP server `{server}` (from {origin}) did not start: {cause}")]
    Start {
        server: String,
        origin: String,
        cause: String,
    },
    #[error("the MCP server `{server}` failed in a call of `{tool}`: {cause}")]
    Call {
        server: String,
        tool: String,
        cause: String,
    },
}

/// Its copies share the running servers.
#[derive(Clone, Default)]
pub struct McpServers(Vec<Arc<Server>>);

pub(super) struct Server {
    configured: Configured,
    workspace: PathBuf,
    started: OnceCell<Result<Started, McpError>>,
    /// Why it failed a model's call.
    pub failure: OnceLock<McpError>,
}

pub(super) struct Started {
    connection: Connection,
    pub tools: Vec<Description>,
}

impl McpServers {
    /// Reads the configuration, and starts nothing.
    pub fn load(host: &Host, settings: &Settings, plugins: &[Plugin]) -> Result<Self, McpError> {
        let server = |configured| {
            let workspace = host.workspace.clone();
            Arc::new(Server {
                configured,
                workspace,
                started: OnceCell::new(),
                failure: OnceLock::new(),
            })
        };
        Ok(Self(
            mcp_servers::find(host, settings, plugins)?
                .into_iter()
                .map(server)
                .collect(),
        ))
    }

    /// As they are written in `mcp__NAME__tool`.
    pub fn names(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|server| server.configured.name.clone())
            .collect()
    }

    /// Starts the server if need be.
    pub async fn tools(
        &self,
        server: &str,
        processes: &Processes,
    ) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        let server = self.server(server)?;
        Ok(server
            .start(processes)
            .await?
            .tools
            .iter()
            .map(|tool| McpTool::shared(server, &tool.name))
            .collect())
    }

    /// The tool with this full or shortened name. A server that has not started is taken at the name's word,
    /// so that the gate can judge the call first: only an allowed call starts it.
    pub fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        self.0.iter().find_map(|server| match server.started.get() {
            Some(Ok(started)) => {
                let tool = started
                    .tools
                    .iter()
                    .find(|tool| tool.name == name || tool.spec.name == name)?;
                Some(McpTool::shared(server, &tool.name))
            }
            _ => name
                .starts_with(&format!("mcp__{}__", server.configured.name))
                .then(|| McpTool::shared(server, name)),
        })
    }

    /// Calls a tool by the name that its server gives it. The output is masked, and not clipped.
    pub async fn call(
        &self,
        server: &str,
        tool: &str,
        input: Json,
        processes: &Processes,
    ) -> Result<ToolOutput, McpError> {
        Ok(output_of(
            self.server(server)?.call(tool, input, processes).await?,
            processes.masker(),
        ))
    }

    /// Set once a server has failed one of the model's calls, by not starting, dying or going silent.
    pub fn failure(&self) -> Option<McpError> {
        self.0
            .iter()
            .find_map(|server| server.failure.get().cloned())
    }

    fn server(&self, name: &str) -> Result<&Arc<Server>, McpError> {
        let found = self
            .0
            .iter()
            .find(|server| server.configured.name == sanitize(name));
        found.ok_or_else(|| McpError::Unknown(name.into()))
    }
}

impl Server {
    pub fn started(&self) -> Option<&Started> {
        self.started.get()?.as_ref().ok()
    }

    pub async fn start(&self, processes: &Processes) -> Result<&Started, McpError> {
        let Configured { name, origin, .. } = &self.configured;
        let start =
            async || match Connection::open(&self.configured, &self.workspace, processes).await {
                Ok((connection, tools)) => Ok(Started {
                    connection,
                    tools: Description::all(name, tools),
                }),
                Err(cause) => {
                    let cause = processes.masker().mask(&cause).into_owned();
                    Err(McpError::Start {
                        server: name.clone(),
                        origin: origin.clone(),
                        cause,
                    })
                }
            };
        self.started
            .get_or_init(start)
            .await
            .as_ref()
            .map_err(Clone::clone)
    }

    pub async fn call(
        &self,
        tool: &str,
        input: Json,
        processes: &Processes,
    ) -> Result<CallToolResult, McpError> {
        let result = self
            .start(processes)
            .await?
            .connection
            .call(tool, input)
            .await;
        result.map_err(|cause| McpError::Call {
            server: self.configured.name.clone(),
            tool: tool.into(),
            cause,
        })
    }
}

impl Started {
    pub fn tool(&self, name: &str) -> Option<&Description> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}
