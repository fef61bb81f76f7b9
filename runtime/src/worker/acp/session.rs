//! One conversation with an agent, in a process of its own. Dropping it ends the process.

use std::{path::Path, time::Duration};

use agent_client_protocol::{
    self as acp, ByteStreams, ErrorCode, JsonRpcRequest, Responder, UntypedMessage,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            ContentBlock, ContentChunk, Implementation, InitializeRequest, NewSessionRequest,
            PermissionOption, PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
            RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
            SessionId, SessionNotification, SessionUpdate, SetSessionConfigOptionRequest,
            SetSessionModeRequest, ToolCallUpdate,
        },
    },
};
use futures_util::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::{
    base::text::clip,
    model::{Model, ModelError, ModelErrorKind, ModelInfo, OutsideAgent, Stop, Usage},
    system::process::{Processes, ServerHandle},
};

/// All that one session may send.
const SESSION_BYTES: u64 = 512 << 20;
/// How long a process whose connection broke gets to end and say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Session {
    link: Link,
    id: SessionId,
    updates: mpsc::UnboundedReceiver<Update>,
    /// The answer to the prompt that is under way.
    turn: parking_lot::Mutex<Option<BoxFuture<'static, acp::Result<Value>>>>,
    _connection: JoinSet<acp::Result<()>>,
}

struct Link {
    model: ModelInfo,
    /// How long the agent may take over each answer but a turn's.
    idle: Duration,
    agent: ConnectionTo<acp::Agent>,
    process: ServerHandle,
}

pub enum Update {
    /// A piece of the agent's message.
    Text(String),
    /// News of a call. With a permission, the agent waits for the answer before it makes the call.
    Call(Box<ToolCallUpdate>, Option<Box<Permission>>),
    /// It is at work on something that we don't record.
    Busy,
    TurnEnded(Stop, Usage),
}

pub struct Permission {
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse, acp::V1>,
}

impl Permission {
    /// "Always" is never chosen, since later calls would then not be asked about.
    pub fn can_allow(&self) -> bool {
        self.options
            .iter()
            .any(|option| option.kind == PermissionOptionKind::AllowOnce)
    }

    pub fn answer(self, allow: bool) {
        let kind = if allow {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        let outcome = match self.options.into_iter().find(|option| option.kind == kind) {
            Some(option) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
            }
            None => RequestPermissionOutcome::Cancelled,
        };
        // If the connection is gone, the next update says so.
        self.responder
            .respond(RequestPermissionResponse::new(outcome))
            .ok();
    }
}

/// The answer to a prompt. Its token counts are not yet a stable part of the protocol.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TurnEnd {
    stop_reason: String,
    #[serde(default)]
    usage: Value,
}

impl Session {
    /// `idle` is how long the agent may take over each answer.
    pub async fn open(
        agent: &OutsideAgent,
        processes: &Processes,
        cwd: &Path,
        idle: Duration,
    ) -> Result<Self, ModelError> {
        let model = agent.info();
        let failed = |cause: String| model.error(ModelErrorKind::ServerError, &cause);
        let server = processes
            .spawn(agent.job(cwd, processes))
            .map_err(|cause| failed(format!("it did not start: {cause}")))?;
        let (notices, updates) = mpsc::unbounded_channel();
        let requests = notices.clone();
        let (connected, peer) = oneshot::channel();
        let client = acp::Client
            .v1()
            .on_receive_notification(
                async move |notice: SessionNotification, _| {
                    notices.send(notice.update.into()).ok();
                    Ok(())
                },
                acp::on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let permission = Permission {
                        options: request.options,
                        responder,
                    };
                    let call = Box::new(request.tool_call);
                    requests
                        .send(Update::Call(call, Some(permission.into())))
                        .ok();
                    Ok(())
                },
                acp::on_receive_request!(),
            );
        let stdout = server.stdout.take(SESSION_BYTES);
        let streams = ByteStreams::new(server.stdin.compat_write(), stdout.compat());
        let mut connection = JoinSet::new();
        connection.spawn(client.connect_with(
            streams,
            async move |agent: ConnectionTo<acp::Agent>| {
                connected.send(agent.clone()).ok();
                agent.incoming_closed().await;
                Ok(())
            },
        ));
        let peer = peer
            .await
            .map_err(|_| failed(format!("it ended at once: {}", server.handle.stderr())))?;
        let link = Link {
            model: model.clone(),
            idle,
            agent: peer,
            process: server.handle,
        };
        Ok(Self {
            id: link.begin(agent, cwd).await?,
            link,
            updates,
            turn: Default::default(),
            _connection: connection,
        })
    }

    /// Starts a turn. [`Session::next`] tells what happens in it.
    pub fn prompt(&mut self, text: String) {
        let request = UntypedMessage::new(
            "session/prompt",
            PromptRequest::new(self.id.clone(), vec![text.into()]),
        );
        let agent = self.link.agent.clone();
        *self.turn.get_mut() =
            Some(async move { agent.send_request(request?).block_task().await }.boxed());
    }

    pub async fn next(&mut self, idle: Duration) -> Result<Update, ModelError> {
        let Some(turn) = self.turn.get_mut() else {
            return Ok(Update::TurnEnded(Stop::Finished, Usage::default()));
        };
        let answer = tokio::select! {
            // What was said before the turn ended comes first.
            biased;
            Some(update) = self.updates.recv() => return Ok(update),
            answer = turn => answer,
            _ = self.link.process.ended() => Err(acp::Error::internal_error()),
            () = tokio::time::sleep(idle) => return Err(self.link.silent(idle)),
        };
        *self.turn.get_mut() = None;
        let TurnEnd { stop_reason, usage } =
            match answer.and_then(|answer| Ok(TurnEnd::deserialize(answer)?)) {
                Ok(end) => end,
                Err(error) => return Err(self.link.explain(error).await),
            };
        let count = |name| usage[name].as_u64().unwrap_or_default();
        let usage = Usage {
            input_tokens: count("inputTokens"),
            output_tokens: count("outputTokens"),
            cache_read_input_tokens: count("cachedReadTokens"),
            cache_creation_input_tokens: count("cachedWriteTokens"),
        };
        let stop = match stop_reason.as_str() {
            "max_tokens" => Stop::Length,
            "refusal" => Stop::Refused,
            _ => Stop::Finished,
        };
        Ok(Update::TurnEnded(stop, usage))
    }
}

impl Drop for Session {
    /// Agents start commands in process groups of their own, so one in mid-turn gets a moment to end those.
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (self.turn.get_mut(), tokio::runtime::Handle::try_current())
        {
            let process = self.link.process.clone();
            process.terminate();
            runtime.spawn(async move { timeout(LAST_WORDS, process.ended()).await });
        }
    }
}

impl Link {
    /// The handshake, as far as a session with the agent's model and mode.
    async fn begin(&self, agent: &OutsideAgent, cwd: &Path) -> Result<SessionId, ModelError> {
        let us = Implementation::new("skillrun", env!("CARGO_PKG_VERSION"));
        let greeting = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let version = self.ask(greeting).await?.protocol_version;
        if version != ProtocolVersion::V1 {
            let cause = format!("it speaks version {version} of the protocol, not 1");
            return Err(self.error(ModelErrorKind::Unknown, &cause));
        }
        let session = NewSessionRequest::new(cwd).meta(agent.session_options());
        let id = self.ask(session).await?.session_id;
        if let Some(model) = &agent.model {
            let choice = SetSessionConfigOptionRequest::new(id.clone(), "model", model.as_str());
            self.ask(choice).await?;
        }
        if let Some(mode) = &agent.mode {
            self.ask(SetSessionModeRequest::new(id.clone(), mode.clone()))
                .await?;
        }
        Ok(id)
    }

    async fn ask<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response, ModelError> {
        let answer = timeout(self.idle, self.agent.send_request(request).block_task()).await;
        match answer.map_err(|_| self.silent(self.idle))? {
            Ok(answer) => Ok(answer),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// If the process has ended, that is the real cause.
    async fn explain(&self, error: acp::Error) -> ModelError {
        if error.code == ErrorCode::AUTH_REQUIRED {
            let message = format!(
                "{}: sign in with the agent's own program, then try again",
                error.message
            );
            return self.error(ModelErrorKind::AuthenticationFailed, &message);
        }
        let is_gone = self.agent.is_incoming_closed() || self.agent.termination().is_some();
        let grace = if is_gone { LAST_WORDS } else { Duration::ZERO };
        let cause = match timeout(grace, self.process.ended()).await {
            Ok(Some(exit)) => format!("it {exit}. {}", self.process.stderr()),
            _ => error.to_string(),
        };
        self.error(ModelErrorKind::ServerError, &cause)
    }

    fn silent(&self, idle: Duration) -> ModelError {
        let idle = humantime::format_duration(idle);
        let said = self.process.stderr();
        let cause = format!("timed out: it said nothing for {idle}. {said}");
        self.error(ModelErrorKind::ServerError, &cause)
    }

    fn error(&self, kind: ModelErrorKind, cause: &str) -> ModelError {
        self.model.error(kind, &clip(cause.trim(), 4000))
    }
}

impl From<SessionUpdate> for Update {
    fn from(update: SessionUpdate) -> Self {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk {
                content: ContentBlock::Text(text),
                ..
            }) => Self::Text(text.text),
            SessionUpdate::ToolCall(call) => Self::Call(Box::new(call.into()), None),
            SessionUpdate::ToolCallUpdate(call) => Self::Call(Box::new(call), None),
            _ => Self::Busy,
        }
    }
}
