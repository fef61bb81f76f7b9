//! Letting a model choose the skill for a request.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, Runner, StartError};
use crate::{
    model::{self, Arguments, Block, Conversation, Message, ModelChoice, Models, Providers, Role},
    tools::spec,
};

const PICK: &str = "Pick";

#[derive(Deserialize)]
struct Pick {
    name: String,
    #[serde(default)]
    arguments: Vec<String>,
}

impl Runner {
    /// Takes the request's words as prose, and returns the request for the skill that serves it.
    pub async fn pick(&self, request: Request) -> Result<Request, StartError> {
        let project = self.project(&request.options)?;
        let choice = ModelChoice { model: request.options.model.clone(), fallback: Vec::new() };
        let model = match &self.models {
            Some(models) => models.resolve(None)?,
            None => {
                Providers::new(&project.host, &project.config, &project.settings, choice).resolve(None)?
            }
        };
        let properties =
            json!({"name": {"type": "string"}, "arguments": {"type": "array", "items": {"type": "string"}}});
        let wish = request.words.join(" ");
        let conversation = Conversation {
            system: format!(
                "{}\nThe skills:\n{}",
                skillrun_stdlib::prompts::PICK,
                project.catalog.listing(|skill| skill.user_invocable)
            ),
            tools: [spec(PICK, "Choose the skill to run.", properties, &["name"])].into(),
            messages: vec![Message::User { results: Vec::new(), texts: vec![wish.clone()] }],
        };
        let asking = model::Request {
            conversation: &conversation,
            effort: None,
            step: "",
            role: &Role::Judge,
            on_retry: &|_, _| {},
        };
        let reply = model
            .reply(asking)
            .await
            .map_err(|error| StartError::Usage(format!("the model service failed: {error}")))?;
        let pick = reply.blocks.into_iter().find_map(|block| match block {
            Block::Call(model::ToolCall { name, input: Arguments::Object(input), .. }) if name == PICK => {
                serde_json::from_value::<Pick>(Value::Object(input)).ok()
            }
            _ => None,
        });
        let Some(pick) = pick.filter(|pick| !pick.name.is_empty()) else {
            return Err(StartError::Usage(format!(
                "the model found no skill for \"{wish}\"; `skillrun list` shows them"
            )));
        };
        let skill = project.catalog.find_for_model(&pick.name)?;
        Ok(Request { words: [skill.name].into_iter().chain(pick.arguments).collect(), ..request })
    }
}
