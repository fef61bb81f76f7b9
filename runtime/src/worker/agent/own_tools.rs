//! The tools that act on the run itself, and so need more than a tool's context.

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use skillrun_grammar::{Type, text_of};

use super::{
    Actor, delegate,
    delegate::{AgentInput, SkillInput},
};
use crate::{
    model::{Role, ToolSpec},
    policy::Access,
    project::catalog::Catalog,
    record::{Decision, Event, Need, Pending, Values},
    worker::{
        run::Outcome,
        tools::{ToolOutput, parse_input, spec},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnTool {
    Agent,
    Skill,
    AskUserQuestion,
    Note,
    ToolSearch,
}

#[derive(Deserialize)]
struct SearchInput {
    query: String,
    max_results: Option<usize>,
}

#[derive(Deserialize)]
struct NoteInput {
    text: String,
}

#[derive(Deserialize)]
struct AskInput {
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
}

impl OwnTool {
    pub const DEFERRED: [Self; 4] = [Self::Agent, Self::Skill, Self::AskUserQuestion, Self::Note];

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
            Self::ToolSearch => parse_input(input).map(|_: SearchInput| Access::Inert),
        }
    }

    pub fn spec(self, catalog: &Catalog) -> ToolSpec {
        let text = || json!({"type": "string"});
        match self {
            Self::Agent => self.describe(
                delegate::describe_agents(catalog),
                json!({"description": text(), "prompt": text(), "subagent_type": text(), "model": text(), "isolation": {"enum": ["worktree"]}}),
                "prompt",
            ),
            Self::Skill => self.describe(delegate::describe_skills(catalog), json!({"skill": text(), "args": text()}), "skill"),
            Self::AskUserQuestion => {
                let options = json!({"type": "array", "items": {"type": "object", "properties": {"label": text()}}});
                let question = json!({"type": "object", "properties": {"question": text(), "options": options}, "required": ["question"]});
                let description = "Ask the user what you can't find out or decide yourself. The run waits for the answer.";
                self.describe(description.into(), json!({"questions": {"type": "array", "items": question}}), "questions")
            }
            Self::Note => {
                let description = "Keep one short fact about this project that would have saved you time. Later runs of this skill see it.";
                self.describe(description.into(), json!({"text": text()}), "text")
            }
            Self::ToolSearch => Self::search_spec(""),
        }
    }

    pub fn search_spec(names: &str) -> ToolSpec {
        let description =
            format!("Describe more tools, by name or keywords, to call with CallTool: {names}");
        Self::ToolSearch.describe(description, json!({"query": {"type": "string"}}), "query")
    }

    fn describe(self, description: String, properties: Value, required: &str) -> ToolSpec {
        spec(self.name(), &description, properties, &[required])
    }
}

impl Actor {
    /// Boxed, since a subagent's calls come back through the gate.
    pub(super) fn call_own<'a>(
        &'a self,
        tool: OwnTool,
        input: &'a Value,
        answers: Option<&'a Value>,
    ) -> BoxFuture<'a, Outcome<ToolOutput>> {
        async move {
            let result = match tool {
                OwnTool::Agent => self.delegate(parse_input(input)).await?,
                OwnTool::Skill => self.load_skill(parse_input(input)).await?,
                OwnTool::AskUserQuestion => self.ask_user(parse_input(input), answers).await?,
                OwnTool::Note => parse_input(input).and_then(|input| self.note(input)),
                OwnTool::ToolSearch => self.search_tools(input).await,
            };
            Ok(match result {
                Ok(text) if tool == OwnTool::Agent => {
                    let response =
                        json!({"status": "completed", "content": [{"type": "text", "text": text}]});
                    ToolOutput::with_response(text, response)
                }
                other => other.map_or_else(ToolOutput::error, ToolOutput::ok),
            })
        }
        .boxed()
    }

    async fn search_tools(&self, input: &Value) -> Result<String, String> {
        let SearchInput { query, max_results } = parse_input(input)?;
        let found = self
            .run
            .toolbox
            .search(
                &self.run,
                &self.scope.rights,
                &query,
                max_results.unwrap_or(5),
            )
            .await?;
        if found.is_empty() {
            return Ok("No tool matches.".into());
        }
        serde_json::to_string(&found).map_err(|error| error.to_string())
    }

    fn note(&self, input: NoteInput) -> Result<String, String> {
        let text = self.run.processes.masker().mask(&input.text).into_owned();
        self.run
            .memory
            .add_note(&self.scope.skill, &text)
            .map_err(|error| error.to_string())?;
        self.run.record(Event::Noted {
            step: self.step.clone(),
            text,
        });
        Ok("Noted.".into())
    }

    /// `answers` are a hook's, by question.
    async fn ask_user(
        &self,
        input: Result<AskInput, String>,
        answers: Option<&Value>,
    ) -> Outcome<Result<String, String>> {
        let questions = match input {
            Ok(input) if self.role == Role::Worker => input.questions,
            Ok(_) => {
                return Ok(Err(
                    "Only the step itself can ask the user. Put the question in your conclusion."
                        .into(),
                ));
            }
            Err(fault) => return Ok(Err(fault)),
        };
        if let Some(answers) = answers {
            return Ok(Ok(format!("The user answered: {answers}")));
        }
        let word = |question: &Question| match question
            .options
            .iter()
            .map(|choice| choice.label.as_str())
            .collect::<Vec<_>>()
        {
            labels if labels.is_empty() => question.question.clone(),
            labels => format!("{} ({})", question.question, labels.join(" / ")),
        };
        let prompt = questions.iter().map(word).collect::<Vec<_>>().join("\n");
        let (known, asked) = self.run.progress(&self.step, |progress| {
            let known = progress
                .answered
                .iter()
                .find(|(asked, _)| *asked == prompt)
                .map(|(_, answer)| answer.clone());
            (known, progress.answered.len())
        });
        // The hyphen keeps it apart from the names of `ask` lines.
        let need = Need::Answer {
            name: format!("question-{}", asked + 1),
            ty: Type::String,
            later: Vec::new(),
        };
        let answer = match known {
            Some(answer) => answer,
            None => match self.run.ask(&self.step, Pending { prompt, need }).await? {
                Decision::Answered { value } => value,
                _ => return Ok(Err("The user declined to answer.".into())),
            },
        };
        Ok(Ok(format!("The user answered: {}", text_of(&answer))))
    }
}

pub(super) fn parse<T: DeserializeOwned>(input: &Values) -> Result<T, String> {
    parse_input(&Value::Object(input.clone()))
}
