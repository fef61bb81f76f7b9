//! Hooks that are answered by the run's models or MCP servers.

use async_trait::async_trait;
use serde_json::Value as Json;
use skillrun_grammar::text_of;

use super::answer::Answer;
use crate::{project::plugin::replace_placeholders, record::HookRun};

/// What hooks need from the run around them.
#[async_trait]
pub trait HookServices: Send + Sync {
    /// Whether a model agrees, and its reason. With tools it may read the workspace.
    async fn judge(
        &self,
        prompt: &str,
        model: Option<&str>,
        with_tools: bool,
    ) -> Result<(bool, String), String>;

    async fn mcp(&self, server: &str, tool: &str, input: Json) -> Result<String, String>;

    fn record(&self, run: HookRun);
}

pub(super) async fn ask_model(
    services: &dyn HookServices,
    prompt: &str,
    model: Option<&str>,
    with_tools: bool,
    input: &Json,
) -> Result<Answer, String> {
    let prompt = if prompt.contains("$ARGUMENTS") {
        prompt.replace("$ARGUMENTS", &input.to_string())
    } else {
        format!("{prompt}\n\n{input}")
    };
    let (agrees, reason) = services.judge(&prompt, model, with_tools).await?;
    Ok(if agrees {
        Answer::default()
    } else {
        Answer::blocking(reason)
    })
}

/// Fills `${tool_input.file_path}` and the like, in every string of `template`, from the hook's input.
pub(super) fn fill(template: &Json, input: &Json) -> Json {
    let field = |path: &str| {
        Some(
            path.split('.')
                .try_fold(input, Json::get)
                .map(text_of)
                .unwrap_or_default(),
        )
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
