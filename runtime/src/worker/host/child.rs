//! A child of the host as a model, for judges and `agent` steps where no model is configured.
//!
//! The child has the person's sign-in and no tools. It writes its calls out, and skillrun makes them.

use std::{fmt::Write, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use skillrun_stdlib::prompts;

use crate::{
    base::text::one_line,
    config::{HostAgent, Price},
    model::{
        Block, Conversation, Message, Model, ModelError, ModelErrorKind, ModelInfo, Models,
        NoModel, Reply, Request, Stop, Usage,
    },
    project::Project,
    system::process::{Job, Processes, Program, find_program},
    worker::acp::closing::closing_call,
};

#[rustfmt::skip]
const CLAUDE_ARGUMENTS: &[&str] = &[
    "--print", "--output-format", "json", "--tools", "", "--strict-mcp-config", "--disable-slash-commands",
    "--no-session-persistence", "--setting-sources", "user", "--settings", r#"{"disableAllHooks":true}"#,
    "--system-prompt", "Reply as the message asks.",
];
#[rustfmt::skip]
const CODEX_ARGUMENTS: &[&str] = &[
    "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only",
    "-c", "features.hooks=false", "-c", "features.shell_tool=false", "-c", "features.multi_agent=false",
    "-c", "features.apps=false", "-c", "web_search=\"disabled\"", "-",
];

/// A host's model as the record names it. Which model that is, only the host knows.
pub(super) fn model_info(agent: HostAgent) -> ModelInfo {
    ModelInfo {
        name: format!("host/{}", agent.program()),
        window: 200_000,
        price: None,
        reports_cost: false,
    }
}

/// The configured models, with a child of the host in place of any that is missing.
pub(crate) struct OrHostChild {
    configured: Arc<dyn Models>,
    child: HostChild,
}

impl OrHostChild {
    /// With `is_free`, the child counts as costing nothing, so that a run with a cost limit can use it.
    pub fn new(
        configured: Arc<dyn Models>,
        agent: HostAgent,
        project: &Project,
        is_free: bool,
    ) -> Self {
        let host = &project.host;
        let own_path = host
            .var("CLAUDE_CODE_EXECPATH")
            .filter(|_| agent == HostAgent::Claude);
        let child = HostChild {
            agent,
            info: ModelInfo {
                price: is_free.then(Price::default),
                ..model_info(agent)
            },
            program: find_program(agent.program(), host.var("PATH"))
                .or(own_path.map(PathBuf::from)),
            alias: None,
            // It needs the variables that the host itself signs in with.
            processes: Arc::new(project.processes()),
        };
        Self { configured, child }
    }
}

impl Models for OrHostChild {
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel> {
        let missing = match self.configured.resolve(name) {
            Ok(model) => return Ok(model),
            Err(missing) => missing,
        };
        // A provider that is named is meant, and no other model stands in for it.
        if name.is_some_and(|name| name.contains('/')) {
            return Err(missing);
        }
        let alias = name.filter(|name| ["haiku", "opus", "sonnet"].contains(name));
        Ok(Arc::new(HostChild {
            alias: alias.map(str::to_owned),
            ..self.child.clone()
        }))
    }

    fn fallbacks(&self) -> Vec<String> {
        self.configured.fallbacks()
    }
}

#[derive(Clone)]
struct HostChild {
    agent: HostAgent,
    info: ModelInfo,
    program: Option<PathBuf>,
    /// Claude's name for the model that is asked for.
    alias: Option<String>,
    processes: Arc<Processes>,
}

impl HostChild {
    async fn ask(&self, prompt: String) -> Result<(String, Usage), String> {
        let program = self.program.clone().ok_or_else(|| {
            format!(
                "no model is configured, and `{}` is not on PATH",
                self.agent.program()
            )
        })?;
        let arguments = match (self.agent, &self.alias) {
            (HostAgent::Claude, Some(alias)) => [CLAUDE_ARGUMENTS, &["--model", alias]].concat(),
            (HostAgent::Claude, None) => CLAUDE_ARGUMENTS.to_vec(),
            (HostAgent::Codex, _) => CODEX_ARGUMENTS.to_vec(),
        };
        // In an empty folder it finds no project's instructions or settings.
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let arguments = arguments.into_iter().map(str::to_owned).collect();
        let job = Job {
            stdin: Some(prompt.into_bytes()),
            // It would read any file that the text names after an `@`.
            env: vec![("CLAUDE_CODE_DISABLE_ATTACHMENTS".into(), "1".into())],
            unset: vec![self.agent.shell_variable().into()],
            ..Job::new(Program::Exec(program, arguments), folder.path())
        };
        let finished = self
            .processes
            .run(job)
            .await
            .map_err(|error| error.to_string())?;
        let lines = finished.stdout.lines();
        let events: Vec<Value> = lines
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let reply = match self.agent {
            HostAgent::Claude => claudes_reply(&events),
            HostAgent::Codex => codexs_reply(&events),
        };
        reply.filter(|_| finished.exit.success()).ok_or_else(|| {
            let last = events.last().unwrap_or(&Value::Null);
            let said = last["result"]
                .as_str()
                .or(last["error"]["message"].as_str());
            format!(
                "it {}: {}",
                finished.exit,
                one_line(said.unwrap_or(&finished.stderr), 500)
            )
        })
    }
}

#[async_trait]
impl Model for HostChild {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let answer = self.ask(as_text(request.conversation)).await;
        let (text, usage) =
            answer.map_err(|it| self.info.error(ModelErrorKind::ServerError, &it))?;
        let blocks = blocks(&text, request.conversation);
        Ok(Reply::new(blocks, Stop::Finished, usage))
    }
}

fn claudes_reply(events: &[Value]) -> Option<(String, Usage)> {
    let result = events.last().filter(|result| result["is_error"] != true)?;
    let usage = Usage::deserialize(&result["usage"]).unwrap_or_default();
    Some((result["result"].as_str()?.to_owned(), usage))
}

fn codexs_reply(events: &[Value]) -> Option<(String, Usage)> {
    let message = events
        .iter()
        .rfind(|event| event["item"]["type"] == "agent_message")?;
    let end = events
        .iter()
        .rfind(|event| event["type"] == "turn.completed")?;
    let count = |field: &str| end["usage"][field].as_u64().unwrap_or_default();
    let usage = Usage {
        input_tokens: count("input_tokens").saturating_sub(count("cached_input_tokens")),
        output_tokens: count("output_tokens"),
        cache_read_input_tokens: count("cached_input_tokens"),
        cache_creation_input_tokens: 0,
    };
    Some((message["item"]["text"].as_str()?.to_owned(), usage))
}

/// The whole conversation as one message. Results are JSON strings, so that no file's text can pose as a turn.
fn as_text(conversation: &Conversation) -> String {
    let tools = serde_json::json!(conversation.tools);
    let mut text = format!(
        "{}\n<tools>\n{tools}\n</tools>\n\n<instructions>\n{}\n</instructions>\n",
        prompts::HOST_CHILD,
        conversation.system
    );
    for message in &conversation.messages {
        match message {
            Message::User { results, texts } => {
                for result in results {
                    let tag = if result.is_error { "error" } else { "result" };
                    let _ = writeln!(text, "<{tag}>{}</{tag}>", Value::from(result.text.as_str()));
                }
                for said in texts {
                    let _ = writeln!(text, "<user>\n{said}\n</user>");
                }
            }
            Message::Assistant(blocks) => {
                text += "<assistant>\n";
                for block in blocks {
                    let _ = match block {
                        Block::Text(said) => writeln!(text, "{said}"),
                        Block::Call(call) => {
                            writeln!(text, "{} {}", call.name, serde_json::json!(call.input))
                        }
                        Block::Opaque(_) => Ok(()),
                    };
                }
                text += "</assistant>\n";
            }
        }
    }
    text
}

/// A reply's prose, and the calls that are written out at its end.
fn blocks(reply: &str, conversation: &Conversation) -> Vec<Block> {
    let mut prose = reply;
    let mut blocks = Vec::new();
    loop {
        let calls = conversation
            .tools
            .iter()
            .filter_map(|tool| closing_call(prose, &tool.name));
        let Some((before, call)) = calls.max_by_key(|(before, _)| before.len()) else {
            break;
        };
        blocks.push(Block::Call(call));
        prose = before;
    }
    blocks.push(Block::Text(prose.trim_end().to_owned()));
    blocks.reverse();
    blocks
}
