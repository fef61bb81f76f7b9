//! The interface of a tool, whether built in, from an MCP server or added by an embedding program.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::ToolContext;
use crate::{
    model::{Image, ToolSpec},
    policy::Access,
    record::ToolOutcome,
};

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn spec(&self) -> ToolSpec;

    /// Checks the input, makes its paths absolute and says what the call would touch. It has no effect.
    /// An error goes to the model, and the call is not made.
    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String>;

    /// Makes a call that was prepared and allowed. Dropping the future cancels it.
    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput;
}

#[derive(Debug, Clone)]
pub struct ToolOutput {
    /// What the model sees.
    pub text: String,
    pub is_error: bool,
    /// It is no error, but no plain success either, such as a search's "no". A step can't end before the model has read it.
    pub is_inconclusive: bool,
    /// What hooks see as `tool_response`.
    pub response: Json,
    pub image: Option<Image>,
}

impl ToolOutput {
    /// How the record has it, if the call was made.
    pub(crate) fn outcome(&self) -> ToolOutcome {
        match self.is_error {
            true => ToolOutcome::Failed,
            false => ToolOutcome::Succeeded,
        }
    }

    pub fn ok(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::with_response(text.clone(), text.into())
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::ok(text)
        }
    }

    pub fn with_response(text: impl Into<String>, response: Json) -> Self {
        Self {
            text: text.into(),
            is_error: false,
            is_inconclusive: false,
            response,
            image: None,
        }
    }
}

/// Why a built-in tool failed, in words for the model.
pub(super) type ToolError = Box<dyn std::error::Error + Send + Sync>;

impl From<Result<ToolOutput, ToolError>> for ToolOutput {
    fn from(result: Result<ToolOutput, ToolError>) -> Self {
        result.unwrap_or_else(|failure| Self::error(failure.to_string()))
    }
}

/// Does file work off the runtime's thread, so that parallel steps and signals are served meanwhile.
pub(super) async fn blocking(
    cx: &ToolContext,
    work: impl FnOnce(&ToolContext) -> Result<ToolOutput, ToolError> + Send + 'static,
) -> ToolOutput {
    let cx = cx.clone();
    tokio::task::spawn_blocking(move || work(&cx))
        .await
        .unwrap_or_else(|cause| Err(cause.into()))
        .into()
}
