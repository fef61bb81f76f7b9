//! One running server. Every wait on it has a deadline.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    path::Path,
    time::Duration,
};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, Implementation,
        ProtocolVersion, Tool,
    },
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value as Json;
use tokio::time::timeout;
use url::Url;

use crate::{
    config::mcp::Transport,
    project::{mcp_servers::Configured, plugin::Plugin},
    system::{
        net,
        process::{Job, Processes, Program, Server, ServerHandle},
    },
};

const STARTUP_MS: u64 = 30_000;
const CALL_MS: u64 = 300_000;

pub(super) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<ServerHandle>,
    call_timeout: Duration,
}

/// One try at starting a server.
struct Opening<'a> {
    server: &'a Configured,
    transport: &'a Transport,
    workspace: &'a Path,
    processes: &'a Processes,
    process: Option<ServerHandle>,
}

type OpenError = Box<dyn Error + Send + Sync>;

impl Connection {
    /// Starts the server and lists its tools. An error says why not.
    pub async fn open(
        server: &Configured,
        workspace: &Path,
        processes: &Processes,
    ) -> Result<(Self, Vec<Tool>), String> {
        let launch = server.launch(workspace, processes)?;
        let setting = |name| processes.var(name).and_then(|value| value.parse().ok());
        let startup = Duration::from_millis(setting("MCP_TIMEOUT").unwrap_or(STARTUP_MS));
        let call_timeout = Duration::from_millis(
            launch
                .call_timeout_ms
                .or(setting("MCP_TOOL_TIMEOUT"))
                .unwrap_or(CALL_MS),
        );

        let mut opening = Opening {
            server,
            transport: &launch.transport,
            workspace,
            processes,
            process: None,
        };
        let cause = match timeout(startup, opening.open()).await {
            Ok(Ok((service, tools))) => {
                return Ok((
                    Self {
                        service,
                        process: opening.process,
                        call_timeout,
                    },
                    tools,
                ));
            }
            Ok(Err(cause)) => describe(&*cause),
            Err(_) => silence(startup, "MCP_TIMEOUT"),
        };
        let mut cause = explain(cause, opening.process.as_ref()).await;
        if !launch.unset.is_empty() {
            let names = Vec::from_iter(launch.unset).join(", ");
            cause += &format!("\nNot set, or withheld as a model key or declared secret: {names}");
        }
        Err(cause)
    }

    /// An `Err` means that the server is of no more use. A tool's own failure is a result.
    pub async fn call(&self, tool: &str, input: Json) -> Result<CallToolResult, String> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = serde_json::from_value(input).ok();
        let answer = unless_ended(self.process.as_ref(), self.service.call_tool(request));
        let cause = match timeout(self.call_timeout, answer).await {
            Ok(Some(Ok(result))) => return Ok(result),
            Ok(Some(Err(
                cause @ (ServiceError::TransportSend(_) | ServiceError::TransportClosed),
            ))) => describe(&cause),
            Ok(Some(Err(ServiceError::McpError(refusal)))) => return Ok(failed(&refusal.message)),
            Ok(Some(Err(cause))) => return Ok(failed(&cause.to_string())),
            Ok(None) => "it ended".into(),
            Err(_) => silence(self.call_timeout, "MCP_TOOL_TIMEOUT"),
        };
        Err(explain(cause, self.process.as_ref()).await)
    }
}

impl Opening<'_> {
    async fn open(
        &mut self,
    ) -> Result<(RunningService<RoleClient, ClientConfig>, Vec<Tool>), OpenError> {
        // Nearly every server knows the handshake, while an old one may hang on the newer probe.
        let service = match self.connect(ClientLifecycleMode::Initialize).await {
            Err(first) if self.may_want_no_handshake(&first) => {
                let discover = ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::LATEST],
                };
                self.connect(discover).await.map_err(|_| first)?
            }
            other => other?,
        };
        let has_tools = service
            .peer_info()
            .is_none_or(|info| info.capabilities.tools.is_some());
        let tools = match unless_ended(self.process.as_ref(), service.list_all_tools())
            .await
            .ok_or("it ended")?
        {
            Err(ServiceError::McpError(_)) if !has_tools => Vec::new(),
            tools => tools?,
        };
        Ok((service, tools))
    }

    fn may_want_no_handshake(&self, error: &OpenError) -> bool {
        match error.downcast_ref() {
            Some(ClientInitializeError::JsonRpcError(_)) => true,
            Some(ClientInitializeError::TransportError { .. }) => self.process.is_none(),
            _ => false,
        }
    }

    async fn connect(
        &mut self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<RunningService<RoleClient, ClientConfig>, OpenError> {
        let mut client = ClientConfig::default();
        client.client_info = Implementation::new("skillrun", env!("CARGO_PKG_VERSION"));
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        match self.transport {
            Transport::Stdio { command, args, env } => {
                let mut job = self.job(Program::Exec(command.clone(), args.clone()))?;
                job.env.extend(env.iter().cloned());
                let Server {
                    stdin,
                    stdout,
                    handle,
                } = self.processes.spawn(job)?;
                let connecting = client.serve_with_lifecycle((stdout, stdin), lifecycle);
                Ok(unless_ended(Some(self.process.insert(handle)), connecting)
                    .await
                    .ok_or("it ended")??)
            }
            Transport::Http {
                url,
                headers,
                headers_helper,
            } => {
                let url =
                    Url::parse(url).map_err(|cause| format!("its `url` is not valid: {cause}"))?;
                let http = net::client(&url, |name| self.processes.var(name))?;
                let headers = self.headers(headers, headers_helper.as_deref()).await?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers);
                let transport = StreamableHttpClientTransport::with_client(http.build()?, config);
                Ok(client.serve_with_lifecycle(transport, lifecycle).await?)
            }
        }
    }

    async fn headers(
        &self,
        fixed: &[(String, String)],
        helper: Option<&str>,
    ) -> Result<HashMap<HeaderName, HeaderValue>, OpenError> {
        let mut headers = fixed.to_vec();
        if let Some(helper) = helper {
            let finished = self
                .processes
                .run(self.job(Program::Bash(helper.into()))?)
                .await?;
            if !finished.exit.success() {
                return Err(format!(
                    "its `headersHelper` {}: {}",
                    finished.exit,
                    finished.stderr.trim()
                )
                .into());
            }
            let printed = serde_json::from_str::<BTreeMap<String, String>>(&finished.stdout);
            headers.extend(
                printed
                    .map_err(|_| "its `headersHelper` did not print a JSON object of strings")?,
            );
        }
        let header = |(name, value): (String, String)| {
            let parsed = name.parse().ok().zip(value.parse().ok());
            parsed.ok_or_else(|| format!("its header `{name}` is not valid").into())
        };
        headers.into_iter().map(header).collect()
    }

    fn job(&self, program: Program) -> std::io::Result<Job> {
        let mut env = vec![(
            "CLAUDE_PROJECT_DIR".into(),
            self.workspace.display().to_string(),
        )];
        if let Some(plugin) = &self.server.plugin {
            fs_err::create_dir_all(&plugin.data)?;
            env.extend(Plugin::variables(plugin));
        }
        Ok(Job {
            env,
            ..Job::new(program, self.workspace)
        })
    }
}

/// `None` if the server's process ends first. Its output may stay open, held by a child of its own.
async fn unless_ended<T>(
    process: Option<&ServerHandle>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let Some(process) = process else {
        return Some(work.await);
    };
    let ended = async {
        process.ended().await;
        // An answer may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    tokio::select! {
        biased;
        result = work => Some(result),
        () = ended => None,
    }
}

fn failed(message: &str) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

fn silence(waited: Duration, variable: &str) -> String {
    format!(
        "it gave no answer in {}. {variable} sets the wait, in milliseconds",
        humantime::format_duration(waited)
    )
}

/// The innermost cause, since the outer ones hold type names and the URL, which may have a key in it.
fn describe(error: &(dyn Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let transport = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => &error.error,
        _ => return error.to_string(),
    };
    match transport.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(cause)) => net::root_cause(cause),
        Some(StreamableHttpError::AuthRequired(_)) => {
            "it wants authorization. Give it a token in `headers`".into()
        }
        _ => transport.to_string(),
    }
}

/// Adds what the server's process has to say. If it has ended, that is the real cause.
async fn explain(cause: String, process: Option<&ServerHandle>) -> String {
    let Some(process) = process else { return cause };
    let exit = timeout(Duration::from_millis(500), process.ended())
        .await
        .ok()
        .flatten();
    let cause = exit.map_or(cause, |exit| format!("it {exit}"));
    match process.stderr().trim() {
        "" => cause,
        said => format!("{cause}. It said:\n{said}"),
    }
}
