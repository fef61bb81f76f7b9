//! Hooks that are answered by the run's models or MCP servers.

use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use skillrun_grammar::text_of;
use skillrun_stdlib::prompts;

use super::answer::Answer;
use crate::{
    project::plugin::replace_placeholders,
    worker::{Actor, agent::judge, run::Run},
};

/// With tools, the model may read the workspace.
pub(super) async fn ask_model(
    actor: &Actor,
    prompt: &str,
    model: Option<&str>,
    with_tools: bool,
    input: &Json,
) -> Result<Answer, String> {
    if actor.for_hook {
        return Ok(Answer::default());
    }
    let prompt = if prompt.contains("$ARGUMENTS") {
        prompt.replace("$ARGUMENTS", &input.to_string())
    } else {
        format!("{prompt}\n\n{input}")
    };
    let mut actor = actor.clone();
    actor.for_hook = true;
    match judge::decide(&actor, prompts::HOOK, prompt, model, with_tools).await {
        Ok(judgement) if judgement.holds => Ok(Answer::default()),
        Ok(judgement) => Ok(Answer::blocking(judgement.reason)),
        Err(failure) => Err(failure.message),
    }
}

/// Gives the tool's text. Boxed, so that the future of every event doesn't hold a server's whole start.
pub(super) fn call_tool<'a>(
    run: &'a Run,
    server: &'a str,
    tool: &'a str,
    input: Json,
) -> BoxFuture<'a, Result<String, String>> {
    Box::pin(async move {
        match run.mcp.call(server, tool, input, &run.processes).await {
            Ok(output) if output.is_error => Err(output.text),
            Ok(output) => Ok(output.text),
            Err(error) => Err(error.to_string()),
        }
    })
}

/// Fills `${tool_input.file_path}` and the like, in every string of `template`, from the hook's input.
pub(super) fn fill(template: &Json, input: &Json) -> Json {
    let field = |path: &str| {
        let value = path.split('.').try_fold(input, Json::get);
        Some(value.map(text_of).unwrap_or_default())
    };
    match template {
        Json::String(text) => replace_placeholders(text, field).into(),
        Json::Array(items) => items.iter().map(|item| fill(item, input)).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), fill(value, input)))
            .collect(),
        other => other.clone(),
    }
}
