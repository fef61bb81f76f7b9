//! Letting a model choose the skill for a request.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    engine::{Request, Runner, StartError},
    model,
    model::{Arguments, Block, Conversation, Models, Reply, Role},
    project::Project,
    worker::tools::spec,
};

const PICK: &str = "Pick";
const MOST_SIGNATURES: usize = 100;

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
        let models = self.models_for(&project, &request.options);
        let properties = json!({"name": {"type": "string"}, "arguments": {"type": "array", "items": {"type": "string"}}});
        let wish = request.words.join(" ");
        let system = format!(
            "{}\nThe skills:\n{}{}",
            skillrun_stdlib::prompts::PICK,
            project.catalog.listing(|skill| skill.user_invocable),
            signatures(&project),
        );
        let tool = spec(PICK, "Choose the skill to run.", properties, &["name"]);
        let conversation = Conversation::asking(system, [tool].into(), wish.clone());
        let reply =
            reply_or_fall_back(&*models, model::Request::aside(&conversation, &Role::Judge))
                .await?;
        let pick = reply.blocks.into_iter().find_map(|block| match block {
            Block::Call(model::ToolCall {
                name,
                input: Arguments::Object(input),
                ..
            }) if name == PICK => serde_json::from_value::<Pick>(Value::Object(input)).ok(),
            _ => None,
        });
        let Some(pick) = pick.filter(|pick| !pick.name.is_empty()) else {
            return Err(StartError::Usage(format!(
                "the model found no skill for \"{wish}\"; `skillrun list` shows them"
            )));
        };
        let skill = project.catalog.find_for_model(&pick.name)?;
        Ok(Request {
            words: [skill.name].into_iter().chain(pick.arguments).collect(),
            ..request
        })
    }
}

/// One reply outside a run, from the default model or else from a fallback.
pub(in crate::engine) async fn reply_or_fall_back(
    models: &dyn Models,
    request: model::Request<'_>,
) -> Result<Reply, StartError> {
    let mut reply = models.resolve(None)?.reply(request).await;
    for name in models.fallbacks() {
        if reply.is_err() {
            reply = models.resolve(Some(&name))?.reply(request).await;
        }
    }
    reply.map_err(StartError::Service)
}

/// The inputs of the skills that declare some, in the order in which arguments fill them.
fn signatures(project: &Project) -> String {
    let offered = project
        .catalog
        .skills()
        .into_iter()
        .filter(|skill| skill.user_invocable && skill.model_invocable);
    let signature = |name: String| {
        let (graph, _) = project
            .graph_of(&project.catalog.find(&name).ok()?, Default::default())
            .ok()?;
        let inputs = graph.inputs.iter().map(|input| {
            let note = if input.is_required() {
                ""
            } else {
                " (optional)"
            };
            format!("{}: {}{note}", input.name, input.ty)
        });
        let inputs = inputs.reduce(|all, next| format!("{all}, {next}"))?;
        Some(format!("\nThe arguments of {name}: {inputs}"))
    };
    offered
        .take(MOST_SIGNATURES)
        .filter_map(|skill| signature(skill.name))
        .collect()
}
