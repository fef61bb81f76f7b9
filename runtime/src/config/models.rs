//! The parts of `skillrun.toml` that are about models.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::duration;

/// A service that serves models. For a built-in provider, each field replaces the preset's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// The wire format. The default is "responses" for GPT models where the service has it, and otherwise "chat".
    pub api: Option<Api>,
    /// Such as "https://api.example.com/v1". For the "anthropic" format, leave out the "/v1".
    pub base_url: Option<String>,
    /// The name of the environment variable that holds the key.
    pub key_variable: Option<String>,
    /// The context window of its models, in tokens.
    pub window: Option<u64>,
    /// The most tokens that one reply may have.
    pub max_output: Option<u64>,
    /// The price of its models.
    pub price: Option<Price>,
    /// What differs for one model, by its id.
    pub models: BTreeMap<String, ModelConfig>,
    #[serde(skip)]
    pub(crate) projects_url: bool,
    #[serde(skip)]
    pub(crate) projects_key: bool,
}

impl ProviderConfig {
    /// A project may not decide where a key goes: the user's own values stand, and the project's are marked.
    pub(crate) fn defer_to(&mut self, users: Option<&Self>) {
        let url = users.and_then(|own| own.base_url.clone());
        let key = users.and_then(|own| own.key_variable.clone());
        self.projects_url = url.is_none() && self.base_url.is_some();
        self.projects_key = key.is_none() && self.key_variable.is_some();
        self.base_url = url.or(self.base_url.take());
        self.key_variable = key.or(self.key_variable.take());
    }

    pub(crate) fn model(&self, id: &str) -> ModelConfig {
        let own = self.models.get(id).copied().unwrap_or_default();
        ModelConfig {
            window: own.window.or(self.window),
            max_output: own.max_output.or(self.max_output),
            price: own.price.or(self.price),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// The context window, in tokens.
    pub window: Option<u64>,
    /// The most tokens that one reply may have.
    pub max_output: Option<u64>,
    pub price: Option<Price>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// Anthropic Messages
    Anthropic,
    /// OpenAI Chat Completions
    Chat,
    /// OpenAI Responses
    Responses,
    /// Ollama's own chat API
    Ollama,
}

/// How long to keep trying a model service.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RequestsConfig {
    /// How often a failed request is sent again. The default is until the deadline, or 6 if a fallback model can take over.
    pub retries: Option<u32>,
    /// The first wait, unless the service names a longer one. It doubles, up to 64 times this.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub backoff: Duration,
    /// No retry starts later than this after a request's first failure.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub deadline: Duration,
    /// A reply that makes no progress for this long has failed. Keep-alives count only during a thought.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub idle: Duration,
}

impl Default for RequestsConfig {
    fn default() -> Self {
        Self {
            retries: None,
            backoff: Duration::from_millis(500),
            deadline: Duration::from_secs(600),
            idle: Duration::from_secs(300),
        }
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input price if left out.
    pub cache_read: Option<f64>,
    /// The input price if left out.
    pub cache_write: Option<f64>,
    /// Higher rates for a request with a long prompt.
    pub long: Option<LongPrompts>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongPrompts {
    /// The prompt size, in tokens, past which the whole request costs more.
    pub above: u64,
    /// What the input and cache prices are multiplied by.
    pub input: f64,
    /// What the output price is multiplied by.
    pub output: f64,
}
