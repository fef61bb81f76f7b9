//! The servers of one run. Each starts when it is first needed.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use url::Url;

use super::{
    PendingLogin,
    connection::Connection,
    opening::parse_url,
    tokens::TokenFile,
    tool::{Description, McpTool, output_of},
};
use crate::{
    config::{
        Host, Variables,
        mcp::{OAuthConfig, Transport},
        settings::Settings,
    },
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
    #[error("can't log in to the MCP server `{server}`: {cause}")]
    Login { server: String, cause: String },
}

impl McpError {
    pub(super) fn login(server: &str, cause: &impl ToString) -> Self {
        Self::Login {
            server: server.into(),
            cause: cause.to_string(),
        }
    }
}

/// Its copies share the running servers.
#[derive(Clone, Default)]
pub struct McpServers(Vec<Arc<Server>>);

pub(super) struct Server {
    configured: Configured,
    /// Has only the user's own variables.
    host: Arc<Host>,
    started: OnceCell<Result<Started, McpError>>,
    /// Why it failed a model's call.
    pub failure: OnceLock<McpError>,
}

pub(super) struct Started {
    connection: Connection,
    tools: Mutex<Arc<[Description]>>,
}

impl McpServers {
    /// Reads the configuration, and starts nothing.
    pub fn load(host: &Host, settings: &Settings, plugins: &[Plugin]) -> Result<Self, McpError> {
        let users = std::cell::LazyCell::new(|| Arc::new(Variables::new(host, settings).users));
        let server = |configured| {
            Arc::new(Server {
                configured,
                host: users.clone(),
                started: OnceCell::new(),
                failure: OnceLock::new(),
            })
        };
        let configured = mcp_servers::find(host, settings, plugins)?;
        Ok(Self(configured.into_iter().map(server).collect()))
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
        let started = server.start(processes).await?;
        if started.connection.tools_changed() {
            server.list_again(started).await;
        }
        let tools = started.tools();
        Ok(tools
            .iter()
            .map(|tool| McpTool::shared(server, &tool.name))
            .collect())
    }

    /// The tool with this full or shortened name. One that its server has not listed is taken at the name's word,
    /// so that the gate can judge the call first: only an allowed call starts the server, or has it list again.
    pub fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        let listed = self.0.iter().find_map(|server| {
            let tools = server.started()?.tools();
            let tool = tools
                .iter()
                .find(|tool| tool.name == name || tool.spec.name == name)?;
            Some(McpTool::shared(server, &tool.name))
        });
        listed.or_else(|| {
            let is_named = |server: &&Arc<Server>| {
                name.starts_with(&format!("mcp__{}__", server.configured.name))
            };
            Some(McpTool::shared(self.0.iter().find(is_named)?, name))
        })
    }

    /// Begins an OAuth login.
    pub async fn login(&self, name: &str, processes: &Processes) -> Result<PendingLogin, McpError> {
        let server = self.server(name)?;
        let (url, oauth) = server.address(processes)?;
        let pending = PendingLogin::start(name, &url, oauth, &server.host).await;
        pending.map_err(|cause| McpError::login(name, &cause))
    }

    /// Forgets a login, and says whether there was one.
    pub fn logout(&self, name: &str, processes: &Processes) -> Result<bool, McpError> {
        let server = self.server(name)?;
        let (url, _) = server.address(processes)?;
        let removed = TokenFile::new(&server.host, &url).remove();
        removed.map_err(|cause| McpError::login(name, &cause))
    }

    /// Calls a tool by the name that its server gives it. The output is masked, and not clipped.
    pub async fn call(
        &self,
        server: &str,
        tool: &str,
        input: Json,
        processes: &Processes,
    ) -> Result<ToolOutput, McpError> {
        self.server(server)?.call(tool, input, processes).await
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
        let start = async || match Connection::open(&self.configured, &self.host, processes).await {
            Ok((connection, tools)) => Ok(Started {
                connection,
                tools: Mutex::new(Description::all(name, tools).into()),
            }),
            Err(cause) => Err(McpError::Start {
                server: name.clone(),
                origin: origin.clone(),
                cause: processes.masker().mask(&cause).into_owned(),
            }),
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
    ) -> Result<ToolOutput, McpError> {
        let started = self.start(processes).await?;
        match started.connection.call(tool, input).await {
            Ok(result) => Ok(output_of(result, processes.masker())),
            Err(cause) => Err(McpError::Call {
                server: self.configured.name.clone(),
                tool: tool.into(),
                cause,
            }),
        }
    }

    /// The tool of this full name. A server need not announce that it has new ones.
    pub async fn tool(
        &self,
        name: &str,
        processes: &Processes,
    ) -> Result<Option<Description>, McpError> {
        let started = self.start(processes).await?;
        if started.tool(name).is_none() {
            self.list_again(started).await;
        }
        Ok(started.tool(name))
    }

    /// The tools that the server has announced since it last listed them.
    pub async fn new_tools(&self) -> Vec<String> {
        let Some(started) = self.started().filter(|it| it.connection.tools_changed()) else {
            return Vec::new();
        };
        let before = started.tools();
        self.list_again(started).await;
        let now = started.tools();
        let names = now.iter().map(|tool| tool.name.clone());
        names
            .filter(|name| before.iter().all(|old| old.name != *name))
            .collect()
    }

    async fn list_again(&self, started: &Started) {
        if let Some(tools) = started.connection.list().await {
            *started.tools.lock() = Description::all(&self.configured.name, tools).into();
        }
    }

    fn address(&self, processes: &Processes) -> Result<(Url, OAuthConfig), McpError> {
        let launch = self.configured.launch(processes);
        let address = launch.and_then(|launch| match launch.transport {
            Transport::Http { url, oauth, .. } => Ok((parse_url(&url)?, oauth)),
            Transport::Stdio { .. } => {
                Err("it is a command, and only an HTTP server has a login".into())
            }
        });
        address.map_err(|cause| McpError::login(&self.configured.name, &cause))
    }
}

impl Started {
    fn tools(&self) -> Arc<[Description]> {
        self.tools.lock().clone()
    }

    pub fn tool(&self, name: &str) -> Option<Description> {
        self.tools().iter().find(|tool| tool.name == name).cloned()
    }
}
