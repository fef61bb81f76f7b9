//! An MCP server whose tools are skills. A caller can start a run and nothing else: it can't approve, answer,
//! resume, or widen what the run may do.

pub mod login;
mod skill_tool;
pub mod stdio;

use std::{process::ExitCode, sync::Arc};

use libc::SIGINT;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
        ServerConfig,
    },
    service::RequestContext,
};
use skillrun_runtime::{
    engine::{Interrupt, Request, Runner, StartError},
    project::{Project, catalog::CatalogOptions},
    record::{Entry, Event, RunOptions, State, exit, views, views::RunResult},
};
use tokio::sync::{Mutex, mpsc};

use self::skill_tool::{SkillTool, skill_tools};
use crate::{context::Context, report::output::warn, signals::forward_signals};

const INSTRUCTIONS: &str = "Each tool runs one of this project's procedures from start to end, and checks every step. \
    If a run pauses for an approval or an answer, show the user its question and its resume command. \
    The decision is theirs: never run that command yourself.";

#[derive(Clone)]
pub struct SkillServer {
    runner: Runner,
    catalog: CatalogOptions,
    /// Empty for the project's own.
    chosen: Vec<String>,
    options: RunOptions,
    /// A workspace has one run at a time, so calls take turns.
    turn: Arc<Mutex<()>>,
    /// Raised when the caller closes the connection.
    closed: Interrupt,
}

impl SkillServer {
    pub fn new(
        context: &Context,
        chosen: Vec<String>,
        options: RunOptions,
    ) -> anyhow::Result<Self> {
        let server = Self {
            runner: context.runner(),
            catalog: context.catalog_options(),
            chosen,
            options,
            turn: Arc::default(),
            closed: Interrupt::default(),
        };
        let (tools, left_out) = server.tools()?;
        anyhow::ensure!(
            server.chosen.is_empty() || left_out.is_empty(),
            left_out.join("\n")
        );
        left_out.iter().for_each(|reason| warn(reason));
        if tools.is_empty() {
            warn("this project has no skill to serve. Name others, as in `skillrun mcp implement`");
        }
        Ok(server)
    }

    /// Serves until the input ends or a signal comes. A run that is under way then writes its handoff first.
    pub async fn serve_stdio(self) -> anyhow::Result<ExitCode> {
        let stop = self.runner.interrupt.clone();
        let turn = self.turn.clone();
        forward_signals(&stop)?;
        let closed = self.closed.clone();
        let code = tokio::select! {
            served = stdio::serve(self, closed) => served.map(|()| 0),
            signal = stop.raised() => Ok(exit::of_signal(signal)),
        };
        stop.raise(SIGINT);
        drop(turn.lock().await);
        code.map(ExitCode::from)
    }

    /// Skills are read afresh for each request, so an edit needs no restart.
    fn tools(&self) -> anyhow::Result<(Vec<SkillTool>, Vec<String>)> {
        Ok(skill_tools(
            &Project::load(self.runner.host.clone(), self.catalog.clone())?.catalog,
            &self.chosen,
        ))
    }

    async fn run(
        &self,
        request: Request,
        call: &RequestContext<RoleServer>,
    ) -> Result<State, StartError> {
        let (titles, mut started) = mpsc::unbounded_channel();
        let mut runner = Runner {
            interrupt: Interrupt::default(),
            ..self.runner.clone()
        };
        runner
            .observers
            .push(Arc::new(move |entry: &Entry, state: &State| {
                if let Event::StepStarted { step } = &entry.event {
                    let _ = titles.send(views::title(state, step));
                }
            }));
        let report = async {
            let mut count = 0.0;
            while let (Some(title), Some(token)) =
                (started.recv().await, call.meta.get_progress_token())
            {
                count += 1.0;
                // A caller that has gone away is noticed by its cancellation.
                let _ = call
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token, count).with_message(title),
                    )
                    .await;
            }
        };
        let interrupt = runner.interrupt.clone();
        let run = async move { runner.run(request).await };
        let work = async { tokio::join!(run, report).0 };
        tokio::pin!(work);
        tokio::select! {
            state = &mut work => return state,
            signal = self.stopped(call) => interrupt.raise(signal),
        }
        work.await
    }

    /// The signal that ends a call's run. A cancelled call or a closed connection ends it as Ctrl-C would.
    async fn stopped(&self, call: &RequestContext<RoleServer>) -> i32 {
        tokio::select! {
            biased;
            signal = self.runner.interrupt.raised() => signal,
            signal = self.closed.raised() => signal,
            () = call.ct.cancelled() => SIGINT,
        }
    }
}

impl ServerHandler for SkillServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("skillrun", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (tools, _) = self.tools().map_err(internal)?;
        Ok(ListToolsResult::with_all_items(
            tools.iter().map(SkillTool::describe).collect(),
        ))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _turn = tokio::select! {
            biased;
            _ = self.stopped(&call) => return Ok(refused("The call was cancelled before its run started.".into())),
            turn = self.turn.lock() => turn,
        };
        let (tools, _) = self.tools().map_err(internal)?;
        let tool = tools.iter().find(|tool| tool.name == params.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("no skill is served as `{}`", params.name), None)
        })?;
        let state = match tool.request(params.arguments.unwrap_or_default(), self.options.clone()) {
            Ok(request) => self
                .run(request, &call)
                .await
                .map_err(|error| error.to_string()),
            Err(fault) => Err(fault),
        };
        Ok(state.map_or_else(refused, |state| result_of(&state).into()))
    }
}

fn result_of(state: &State) -> CallToolResult {
    let result = RunResult::of(state);
    let text = match (result.is_error, result.outputs.is_empty()) {
        (true, _) => views::handoff(state),
        (false, true) => result.result.clone(),
        (false, false) => format!(
            "{}\nOutputs: {}",
            result.result,
            serde_json::json!(result.outputs)
        ),
    };
    let mut reply = CallToolResult::success(vec![ContentBlock::text(text)]);
    reply.is_error = Some(result.is_error);
    reply.structured_content = serde_json::to_value(result).ok();
    reply
}

fn refused(reason: String) -> CallToolResponse {
    CallToolResult::error(vec![ContentBlock::text(reason)]).into()
}

fn internal(error: anyhow::Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
