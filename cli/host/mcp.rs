//! The MCP server that gives a host's model FinishStep. It holds nothing, and passes each call to the run's daemon.

use std::{borrow::Cow, process::ExitCode};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
        Implementation, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
        ProtocolVersion, ServerCapabilities, ServerConfig, ServerRequest, Tool,
    },
    service::RequestContext,
};
use skillrun_runtime::{
    config::Host, engine::Interrupt, record::Values, worker::host::finish_tool,
};
use tokio::net::UnixStream;

use super::{
    form::Form,
    record::{Address, Record},
    wire::{Connection, Request, Response},
};
use crate::{context::Context, mcp::stdio};

/// Where Claude Code and Codex put the id that their hook was told.
const CALL_ID_KEYS: [&str; 2] = ["claudecode/toolUseId", "callId"];
const NO_RUN: &str = "No skillrun run is under way in this conversation, so nothing was checked and nothing has passed. \
    If the user started a skill, skillrun's hooks are off or not trusted: tell them to run `skillrun doctor`, and stop.";

pub fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let closed = Interrupt::default();
    let server = FinishServer {
        host: context.host.clone(),
        closed: closed.clone(),
    };
    context.block_on(stdio::serve(server, closed))??;
    Ok(ExitCode::SUCCESS)
}

struct FinishServer {
    host: Host,
    /// Raised when the host closes the connection.
    closed: Interrupt,
}

impl FinishServer {
    /// A server may outlive its conversation, so each daemon is asked whether the call is one that its hook saw.
    async fn finish(
        &self,
        input: Values,
        call: &RequestContext<RoleServer>,
    ) -> Option<Result<String, String>> {
        let meta = serde_json::to_value(&call.meta).ok()?;
        let id = CALL_ID_KEYS.iter().find_map(|key| meta[key].as_str())?;
        let request = Request::Finish {
            call: id.to_owned(),
            input,
        };
        for (address, _) in Record::all(&self.host).collect::<Vec<_>>() {
            if let Some(reply) = relay(&address, &request, call).await {
                return Some(reply);
            }
        }
        None
    }
}

/// None unless this daemon takes the call and lives to reply.
async fn relay(
    address: &Address,
    request: &Request,
    call: &RequestContext<RoleServer>,
) -> Option<Result<String, String>> {
    let mut daemon = Connection::new(UnixStream::connect(address.socket()).await.ok()?);
    daemon.send(request).await;
    let mut count = 0.0;
    let mut response = daemon.receive().await?;
    loop {
        match response {
            Response::Finished(reply) => return Some(reply),
            Response::Progress(line) => {
                count += 1.0;
                if let Some(token) = call.meta.get_progress_token() {
                    let progress = ProgressNotificationParam::new(token, count).with_message(line);
                    // A host that has gone away is noticed by the call's cancellation.
                    let _ = call.peer.notify_progress(progress).await;
                }
            }
            Response::Form(ref form) => {
                tokio::select! {
                    value = fill_in(form, call) => daemon.send(&value).await,
                    // The run has ended under the open form.
                    next = daemon.receive() => {
                        response = next?;
                        continue;
                    }
                }
            }
            Response::Hook(_) | Response::Nothing => return None,
        }
        response = daemon.receive().await?;
    }
}

async fn fill_in(form: &Form, call: &RequestContext<RoleServer>) -> Option<String> {
    call.peer.peer_info()?.capabilities.elicitation.as_ref()?;
    let request = CustomRequest::new("elicitation/create", Some(form.request()));
    let result = call
        .peer
        .send_request(ServerRequest::CustomRequest(request))
        .await;
    form.value_in(&serde_json::to_value(result.ok()?).ok()?)
}

impl ServerHandler for FinishServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("skillrun", env!("CARGO_PKG_VERSION")))
    }

    /// In later versions a server can't send a request of its own, as it does to show a form.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let known = ProtocolVersion::KNOWN_VERSIONS.iter().cloned();
        known
            .filter(|version| *version < ProtocolVersion::NO_INITIALIZE)
            .collect()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let spec = finish_tool();
        let schema = spec.input_schema.as_object().cloned().unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![Tool::new(
            spec.name,
            spec.description,
            schema,
        )]))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if params.name != finish_tool().name {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}`", params.name),
                None,
            ));
        }
        // Closing the connection tells the daemon of the cancellation.
        let finished = tokio::select! {
            finished = self.finish(params.arguments.unwrap_or_default(), &call) => finished,
            () = call.ct.cancelled() => None,
            _ = self.closed.raised() => None,
        };
        let reply = finished.unwrap_or_else(|| Err(NO_RUN.into()));
        Ok(match reply {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}
