//! The tools that act on the run itself, and so need more than a tool's context.

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    ask_user::{self, AskInput},
    skill_tool::{self, SkillInput},
    subagent::{self, AgentInput},
    tool_search::{self, SearchInput},
    web_search,
};
use crate::{
    model::ToolSpec,
    policy::Access,
    project::catalog::Catalog,
    record::{Event, Failure},
    worker::{
        Actor,
        run::{Halt, Outcome},
        tools::{ToolOutput, parse_input, spec},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OwnTool {
    Agent,
    Skill,
    AskUserQuestion,
    Note,
    WebSearch,
    ToolSearch,
}

#[derive(Deserialize)]
struct NoteInput {
    text: String,
}

impl OwnTool {
    pub const DEFERRED: [Self; 5] = [
        Self::Agent,
        Self::Skill,
        Self::AskUserQuestion,
        Self::Note,
        Self::WebSearch,
    ];

    pub fn named(name: &str) -> Option<Self> {
        let name = if name == "Task" { "Agent" } else { name };
        Self::DEFERRED
            .into_iter()
            .chain([Self::ToolSearch])
            .find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "Agent",
            Self::Skill => "Skill",
            Self::AskUserQuestion => "AskUserQuestion",
            Self::Note => "Note",
            Self::WebSearch => "WebSearch",
            Self::ToolSearch => "ToolSearch",
        }
    }

    pub fn access(self, input: &Value) -> Result<Access, String> {
        match self {
            Self::Agent => parse_input(input)
                .map(|input: AgentInput| Access::Delegate(input.agent().to_owned())),
            Self::Skill => parse_input(input)
                .map(|input: SkillInput| Access::Delegate(input.name().to_owned())),
            Self::AskUserQuestion => parse_input(input).map(|_: AskInput| Access::Inert),
            Self::Note => parse_input(input).map(|_: NoteInput| Access::Inert),
            Self::WebSearch => web_search::parse(input).map(|search| Access::Search(search.query)),
            Self::ToolSearch => parse_input(input).map(|_: SearchInput| Access::Inert),
        }
    }

    pub fn spec(self, catalog: &Catalog) -> ToolSpec {
        let text = || json!({"type": "string"});
        match self {
            Self::Agent => self.describe(
                subagent::describe(catalog),
                json!({"description": text(), "prompt": text(), "subagent_type": text(), "model": text(), "isolation": {"enum": ["worktree"]}}),
                "prompt",
            ),
            Self::Skill => self.describe(skill_tool::describe(catalog), json!({"skill": text(), "args": text()}), "skill"),
            Self::AskUserQuestion => self.describe(ask_user::DESCRIPTION.into(), ask_user::properties(), "questions"),
            Self::Note => {
                let description = "Keep one short fact about this project that would have saved you time. Later runs of this skill see it.";
                self.describe(description.into(), json!({"text": text()}), "text")
            }
            Self::WebSearch => self.describe(web_search::DESCRIPTION.into(), web_search::properties(), "query"),
            Self::ToolSearch => Self::search_spec(""),
        }
    }

    pub fn search_spec(names: &str) -> ToolSpec {
        let description =
            format!("Describe more tools, by name or keywords, to call with CallTool: {names}");
        Self::ToolSearch.describe(description, json!({"query": {"type": "string"}}), "query")
    }

    fn output(self, text: String) -> ToolOutput {
        let response = match self {
            Self::Agent => {
                json!({"status": "completed", "content": [{"type": "text", "text": text}]})
            }
            _ => json!(text),
        };
        ToolOutput {
            // Only the words say whether a subagent failed, the user said no, or a skill asks for more.
            is_inconclusive: matches!(self, Self::Agent | Self::Skill | Self::AskUserQuestion),
            ..ToolOutput::with_response(text, response)
        }
    }

    fn describe(self, description: String, properties: Value, required: &str) -> ToolSpec {
        spec(self.name(), &description, properties, &[required])
    }
}

/// Makes a call that the gate has admitted. `answers` are a hook's, by question.
/// Boxed, since a subagent's calls come back through the gate.
pub(super) fn call<'a>(
    actor: &'a Actor,
    tool: OwnTool,
    input: &'a Value,
    answers: Option<&'a Value>,
) -> BoxFuture<'a, Outcome<ToolOutput>> {
    async move {
        match run(actor, tool, input, answers).await {
            Ok(text) => Ok(tool.output(text)),
            // What stops the whole run still does. Any other failure is the caller's to deal with.
            Err(Halt::Failed(failure)) if failure.kind.allows_on_fail() => {
                Ok(ToolOutput::error(failure.full_text()))
            }
            Err(halt) => Err(halt),
        }
    }
    .boxed()
}

async fn run(
    actor: &Actor,
    tool: OwnTool,
    input: &Value,
    answers: Option<&Value>,
) -> Outcome<String> {
    fn typed<T: DeserializeOwned>(input: &Value) -> Result<T, Failure> {
        parse_input(input).map_err(Failure::error)
    }
    match tool {
        OwnTool::Agent => subagent::call(actor, typed(input)?).await,
        OwnTool::Skill => skill_tool::call(actor, typed(input)?).await,
        OwnTool::AskUserQuestion => ask_user::call(actor, typed(input)?, answers).await,
        OwnTool::Note => Ok(note(actor, typed(input)?)?),
        OwnTool::WebSearch => Ok(web_search::call(actor, input).await?),
        OwnTool::ToolSearch => Ok(tool_search::call(actor, typed(input)?).await?),
    }
}

fn note(actor: &Actor, input: NoteInput) -> Result<String, Failure> {
    let text = actor.run.processes.masker().mask(&input.text).into_owned();
    actor
        .run
        .memory
        .add_note(&actor.scope.skill, &text)
        .map_err(Failure::error)?;
    actor.run.record(Event::Noted {
        step: actor.step.clone(),
        text,
    });
    Ok("Noted.".into())
}
