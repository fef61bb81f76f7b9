//! A conversation, in a form that every provider's API can be written from.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::api::History;

/// Messages are only ever added, so each request extends the one before.
#[derive(Debug, Clone)]
pub struct Conversation {
    pub system: String,
    pub tools: Arc<[ToolSpec]>,
    pub messages: Vec<Message>,
    pub(super) history: History,
}

impl Conversation {
    pub fn new(system: String, tools: Arc<[ToolSpec]>) -> Self {
        Self {
            system,
            tools,
            messages: Vec::new(),
            history: History::default(),
        }
    }

    /// One that opens with this text from the user.
    pub fn asking(system: String, tools: Arc<[ToolSpec]>, text: String) -> Self {
        let mut conversation = Self::new(system, tools);
        conversation.messages.push(Message::User {
            results: Vec::new(),
            texts: vec![text],
        });
        conversation
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

#[derive(Debug, Clone)]
pub enum Message {
    /// The results of the calls in the reply before, in their order, then any text.
    User {
        results: Vec<ToolResult>,
        texts: Vec<String>,
    },
    Assistant(Vec<Block>),
}

impl Message {
    pub(super) fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let blocks = match self {
            Self::Assistant(blocks) => blocks.as_slice(),
            Self::User { .. } => &[],
        };
        blocks.iter().filter_map(Block::as_call)
    }
}

#[derive(Debug, Clone)]
pub enum Block {
    Text(String),
    Call(ToolCall),
    /// Reasoning, or anything else that goes back to the provider exactly as it came.
    Opaque(Value),
}

impl Block {
    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn as_call(&self) -> Option<&ToolCall> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: Arguments,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Arguments {
    Object(Map<String, Value>),
    /// Not a JSON object, or cut off. Such a call is never run.
    Malformed(String),
}

impl Arguments {
    /// Broken arguments count as none, since servers parse the history and would refuse it.
    pub(crate) fn fields(&self) -> Cow<'_, Map<String, Value>> {
        match self {
            Self::Object(fields) => Cow::Borrowed(fields),
            Self::Malformed(_) => Cow::default(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub image: Option<Image>,
    pub is_error: bool,
}

#[derive(Debug, Clone)]
pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}
