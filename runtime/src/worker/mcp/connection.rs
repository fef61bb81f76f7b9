//! One running server. Every wait on it has a deadline.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use indexmap::IndexMap;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, PaginatedRequestParams, Tool},
};
use serde_json::Value as Json;
use tokio::time::timeout;

use super::{
    fault::{Fault, Retry, describe, explain, silence, unless_ended},
    opening::{Opening, Service},
};
use crate::{
    config::Host,
    project::mcp_servers::Configured,
    system::process::{Processes, ServerHandle},
};

const STARTUP_MS: u64 = 30_000;
const CALL_MS: u64 = 300_000;

pub(super) struct Connection {
    name: String,
    service: Service,
    process: Option<Arc<ServerHandle>>,
    list_timeout: Duration,
    call_timeout: Duration,
}

impl Connection {
    /// Starts the server and lists its tools. An error says why not.
    pub async fn open(
        server: &Configured,
        host: &Host,
        processes: &Processes,
    ) -> Result<(Self, Vec<Tool>), String> {
        let launch = server.launch(processes)?;
        let setting = |name| processes.var(name).and_then(|value| value.parse().ok());
        let startup = Duration::from_millis(setting("MCP_TIMEOUT").unwrap_or(STARTUP_MS));
        let call_ms = launch.call_timeout_ms.or(setting("MCP_TOOL_TIMEOUT"));

        tracing::debug!(server = %server.name, ?startup, "connecting to an MCP server");
        let opening = Opening {
            server,
            transport: &launch.transport,
            host,
            processes,
            process: Default::default(),
        };
        let open = async {
            let service = opening.open().await?;
            let connection = Self {
                name: server.name.clone(),
                service,
                process: opening.process.lock().clone(),
                list_timeout: startup,
                call_timeout: Duration::from_millis(call_ms.unwrap_or(CALL_MS)),
            };
            let tools = connection.list_pages().await?;
            Ok((connection, tools))
        };
        let cause = match timeout(startup, open).await {
            Ok(Ok(opened)) => return Ok(opened),
            Ok(Err(fault)) => describe(&fault, &server.name),
            Err(_) => silence(startup, "MCP_TIMEOUT"),
        };
        let process = opening.process.into_inner();
        let mut cause = explain(cause, process.as_deref()).await;
        if !launch.unset.is_empty() {
            let names = Vec::from_iter(launch.unset).join(", ");
            cause += &format!("\nNot set, or withheld as a model key or declared secret: {names}");
        }
        Err(cause)
    }

    /// Whether the server has announced other tools since it last listed them.
    pub fn tools_changed(&self) -> bool {
        self.service.service().tools_changed.load(Ordering::Relaxed)
    }

    /// Its tools as they are now, if it answers.
    pub async fn list(&self) -> Option<Vec<Tool>> {
        timeout(self.list_timeout, self.list_pages())
            .await
            .ok()?
            .ok()
    }

    /// An `Err` means that the server is of no more use. A tool's own failure is a result.
    pub async fn call(&self, tool: &str, input: Json) -> Result<CallToolResult, String> {
        tracing::debug!(server = %self.name, tool, "calling an MCP tool");
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = serde_json::from_value(input).ok();
        let answer =
            Retry::IfUntouched.run(|| self.answer(self.service.call_tool(request.clone())));
        let cause = match timeout(self.call_timeout, answer).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(fault)) => match self.survives(&fault).await {
                Some(message) => {
                    return Ok(CallToolResult::error(vec![ContentBlock::text(message)]));
                }
                None => describe(&fault, &self.name),
            },
            Err(_) => silence(self.call_timeout, "MCP_TOOL_TIMEOUT"),
        };
        Err(explain(cause, self.process.as_deref()).await)
    }

    /// What to tell the model of a failed call, if the server is still of use.
    async fn survives(&self, fault: &Fault) -> Option<String> {
        tracing::debug!(server = %self.name, cause = %describe(fault, &self.name), "an MCP call failed");
        match fault.downcast_ref()? {
            ServiceError::McpError(refusal) => Some(refusal.message.to_string()),
            ServiceError::TransportSend(_) if Retry::Always.covers(fault) => {
                self.list().await?;
                let cause = describe(fault, &self.name);
                Some(format!(
                    "The call failed ({cause}), and may or may not have had its effect."
                ))
            }
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => None,
            other => Some(other.to_string()),
        }
    }

    /// Some servers give the same cursor for ever, or go round in a circle.
    async fn list_pages(&self) -> Result<Vec<Tool>, Fault> {
        self.service
            .service()
            .tools_changed
            .store(false, Ordering::Relaxed);
        let info = self.service.peer_info();
        let has_tools = info.is_none_or(|info| info.capabilities.tools.is_some());
        let mut tools = IndexMap::new();
        let mut cursors = HashSet::new();
        let mut cursor = None;
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = || self.answer(self.service.list_tools(Some(params.clone())));
            let page = match Retry::Always.run(request).await {
                Err(fault)
                    if !has_tools
                        && matches!(fault.downcast_ref(), Some(ServiceError::McpError(_))) =>
                {
                    break;
                }
                page => page?,
            };
            let known = tools.len();
            let is_empty = page.tools.is_empty();
            tools.extend(page.tools.into_iter().map(|tool| (tool.name.clone(), tool)));
            cursor = page
                .next_cursor
                .filter(|next| !next.is_empty() && cursors.insert(next.clone()));
            let is_repeat = !is_empty && tools.len() == known;
            if cursor.is_none() || is_repeat {
                break;
            }
        }
        Ok(tools.into_values().collect())
    }

    async fn answer<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Fault> {
        Ok(unless_ended(self.process.as_deref(), request)
            .await
            .ok_or("it ended")??)
    }
}
