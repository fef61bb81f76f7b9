//! What the runner needs from a model, whoever serves it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Block, Conversation, Quota, Search, ToolCall, Usage};
use crate::config::Price;

/// Turns the names that skills and users write into models.
pub trait Models: Send + Sync {
    /// None asks for the run's default. This makes no request.
    fn resolve(&self, name: Option<&str>) -> Result<Arc<dyn Model>, NoModel>;

    /// The models to turn to, in order, when a service fails.
    fn fallbacks(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Says what is missing and how to supply it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct NoModel(pub String);

#[async_trait]
pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// One whole reply, after any retries. Dropping the future abandons the request.
    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError>;

    /// Has the provider search the web. The reply is one text, with its sources.
    async fn search(&self, _search: &Search, _on_retry: OnRetry<'_>) -> Result<Reply, ModelError> {
        Err(self.info().refusal("has no web search"))
    }

    /// An outside agent runs its own tools, and is driven rather than asked for replies.
    fn outside(&self) -> Option<&crate::model::OutsideAgent> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct ModelInfo {
    /// `provider/id`
    pub name: String,
    /// The context window, in tokens.
    pub window: u64,
    pub price: Option<Price>,
    /// Each reply says what it cost, so a cost limit needs no price.
    pub reports_cost: bool,
}

impl ModelInfo {
    pub fn provider(&self) -> &str {
        self.name
            .split_once('/')
            .map_or("", |(provider, _)| provider)
    }

    /// A failure of this model, under its name.
    pub(crate) fn error(&self, kind: ModelErrorKind, cause: &str) -> ModelError {
        let message = format!("{}: {cause}", self.name);
        ModelError { kind, message }
    }

    /// The error for a request that this model can't serve. `why` follows its name.
    pub(super) fn refusal(&self, why: &str) -> ModelError {
        ModelError {
            kind: ModelErrorKind::InvalidRequest,
            message: format!("{} {why}", self.name),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub conversation: &'a Conversation,
    pub effort: Option<&'a str>,
    /// The step that the reply is for. Providers ignore it; scripted models go by it.
    pub step: &'a str,
    pub role: &'a Role,
    pub on_retry: OnRetry<'a>,
    /// Set if someone watches the prose. A model that doesn't stream can ignore it.
    pub on_prose: Option<OnProse<'a>>,
}

impl<'a> Request<'a> {
    /// One that belongs to no step, and that nobody watches.
    pub fn aside(conversation: &'a Conversation, role: &'a Role) -> Self {
        Self {
            conversation,
            effort: None,
            step: "",
            role,
            on_retry: &|_, _| {},
            on_prose: None,
        }
    }
}

/// Given each piece of a reply's prose as it arrives.
pub type OnProse<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// Told of each wait before a retry.
pub type OnRetry<'a> = &'a (dyn Fn(Duration, &ModelError) + Send + Sync);

/// Why a model is being asked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It does a step's work.
    Worker,
    Subagent {
        name: String,
        id: String,
    },
    /// It decides a claim: for `judge()`, an unchecked step, a hook or `auto` mode.
    Judge,
    /// It summarises a conversation that has grown too long.
    Summariser,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: Stop,
    pub usage: Usage,
    /// In US dollars, where the model's price and `usage` don't tell it all.
    pub cost: Option<f64>,
    /// The quota that the service says is closest to running out.
    pub quota: Option<Quota>,
}

impl Reply {
    pub fn new(blocks: Vec<Block>, stop: Stop, usage: Usage) -> Self {
        Self {
            blocks,
            stop,
            usage,
            cost: None,
            quota: None,
        }
    }

    /// A finished one that used no tokens.
    pub(crate) fn unmetered(blocks: Vec<Block>) -> Self {
        Self::new(blocks, Stop::Finished, Usage::default())
    }

    /// What it cost in US dollars, if that is known.
    pub fn cost_on(&self, model: &ModelInfo) -> Option<f64> {
        self.cost.or_else(|| Some(model.price?.cost(&self.usage)))
    }

    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(Block::as_text);
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(Block::as_call)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stop {
    /// The model ended its turn, with or without calls.
    #[default]
    Finished,
    /// The reply hit the output limit. A call that was cut off is `Arguments::Malformed`.
    Length,
    /// The provider wants the turn sent back as it is, to go on.
    Paused,
    Refused,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelErrorKind {
    RateLimit,
    Overloaded,
    AuthenticationFailed,
    BillingError,
    InvalidRequest,
    ModelNotFound,
    ServerError,
    /// The conversation no longer fits the window.
    ContextOverflow,
    Unknown,
}
