//! Starting a server, or reaching it, as far as the handshake.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, RoleClient,
    model::{ClientConfig, Implementation, ProtocolVersion},
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        RunningService,
    },
    transport::{
        StreamableHttpClientTransport, auth::AuthClient,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use url::Url;

use super::{
    fault::{Fault, Retry, unless_ended, wants_login},
    tokens::TokenFile,
};
use crate::{
    config::{Host, mcp::Transport},
    project::mcp_servers::Configured,
    system::{
        net,
        process::{Job, Processes, Program, ServerHandle},
    },
};

pub(super) type Service = RunningService<RoleClient, Client>;

/// Our side of the protocol.
#[derive(Default)]
pub(super) struct Client {
    /// The server has said that its tools are not what it last listed.
    pub tools_changed: AtomicBool,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.client_info = Implementation::new("skillrun", env!("CARGO_PKG_VERSION"));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.store(true, Ordering::Relaxed);
    }
}

/// One server that is being started.
pub(super) struct Opening<'a> {
    pub server: &'a Configured,
    pub transport: &'a Transport,
    /// Has only the user's own variables.
    pub host: &'a Host,
    pub processes: &'a Processes,
    /// Outlives a failed start, to tell what went wrong.
    pub process: Mutex<Option<Arc<ServerHandle>>>,
}

impl Opening<'_> {
    pub async fn open(&self) -> Result<Service, Fault> {
        // Nearly every server knows the handshake, while an old one may hang on the newer probe.
        let handshake = || self.connect(ClientLifecycleMode::Initialize);
        match Retry::Always.run(handshake).await {
            Err(first) if self.may_want_no_handshake(&first) => {
                let discover = ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::LATEST],
                };
                self.connect(discover).await.map_err(|_| first)
            }
            other => other,
        }
    }

    fn may_want_no_handshake(&self, fault: &Fault) -> bool {
        match fault.downcast_ref() {
            Some(ClientInitializeError::JsonRpcError(_)) => true,
            Some(ClientInitializeError::TransportError { .. }) => {
                matches!(self.transport, Transport::Http { .. }) && !wants_login(fault)
            }
            _ => false,
        }
    }

    async fn connect(&self, lifecycle: ClientLifecycleMode) -> Result<Service, Fault> {
        match self.transport {
            Transport::Stdio { command, args, env } => {
                let mut job = self.job(Program::Exec(command.clone(), args.clone()))?;
                job.env.extend(env.iter().cloned());
                let server = self.processes.spawn(job)?;
                let process = self.process.lock().insert(Arc::new(server.handle)).clone();
                let streams = (server.stdout, server.stdin);
                let connecting = Client::default().serve_with_lifecycle(streams, lifecycle);
                Ok(unless_ended(Some(&process), connecting)
                    .await
                    .ok_or("it ended")??)
            }
            Transport::Http {
                url,
                headers,
                headers_helper,
                ..
            } => {
                let headers = self.headers(headers, headers_helper.as_deref()).await?;
                self.connect_http(&parse_url(url)?, headers, lifecycle)
                    .await
            }
        }
    }

    async fn connect_http(
        &self,
        url: &Url,
        headers: HashMap<HeaderName, HeaderValue>,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Service, Fault> {
        let login = if headers.contains_key(&AUTHORIZATION) {
            None
        } else {
            TokenFile::new(self.host, url).restore().await?
        };
        let config =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        let client = Client::default();
        let Some(login) = login else {
            let http = net::client(url, |name| self.processes.var(name))?.build()?;
            let transport = StreamableHttpClientTransport::with_client(http, config);
            return Ok(client.serve_with_lifecycle(transport, lifecycle).await?);
        };
        // A project's proxy or certificates would see the token.
        let http = net::client(url, |name| self.host.var(name).map(Into::into))?.build()?;
        let transport =
            StreamableHttpClientTransport::with_client(AuthClient::new(http, login), config);
        Ok(client.serve_with_lifecycle(transport, lifecycle).await?)
    }

    async fn headers(
        &self,
        fixed: &[(String, String)],
        helper: Option<&str>,
    ) -> Result<HashMap<HeaderName, HeaderValue>, Fault> {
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
        let dir = &self.server.project_dir;
        let mut job = Job::new(program, dir);
        job.env = vec![("CLAUDE_PROJECT_DIR".into(), dir.display().to_string())];
        if let Some(plugin) = &self.server.plugin {
            fs_err::create_dir_all(&plugin.data)?;
            job.env.extend(plugin.variables());
        }
        Ok(job)
    }
}

pub(super) fn parse_url(url: &str) -> Result<Url, String> {
    Url::parse(url).map_err(|cause| format!("its `url` is not valid: {cause}"))
}
