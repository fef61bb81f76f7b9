//! A reply as it was read, and the mending that it needs whichever API it came from.

use std::collections::HashSet;

use serde_json::Value;

use super::wire_name;
use crate::model::{Arguments, Block, Conversation, Reply, Stop, ToolCall, Usage};

/// Close enough to keep budgets and compaction working where a server counts nothing.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Debug, PartialEq)]
pub struct Draft {
    pub(super) parts: Vec<Part>,
    pub(super) stop: Stop,
    pub(super) usage: Usage,
}

#[derive(Debug, PartialEq)]
pub(super) enum Part {
    Text(String),
    Call(Call),
    Opaque(Value),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Draft {
    /// `sent` is the size of the request.
    pub fn into_reply(self, conversation: &Conversation, sent: usize) -> Reply {
        let Self {
            parts,
            stop,
            mut usage,
        } = self;
        if usage.prompt() == 0 && usage.output_tokens == 0 {
            usage.input_tokens = sent.div_ceil(BYTES_PER_TOKEN) as u64;
            usage.output_tokens = parts
                .iter()
                .map(Part::size)
                .sum::<usize>()
                .div_ceil(BYTES_PER_TOKEN) as u64;
        }
        let mut ids = HashSet::new();
        let blocks = parts
            .into_iter()
            .enumerate()
            .filter_map(|(index, part)| match part {
                Part::Text(text) => (!text.trim().is_empty()).then_some(Block::Text(text)),
                // What came before a refusal may be half of something, and is not to be acted on.
                _ if stop == Stop::Refused => None,
                Part::Opaque(value) => Some(Block::Opaque(value)),
                Part::Call(Call {
                    id,
                    name,
                    arguments,
                }) => {
                    let usable = !id.is_empty() && ids.insert(id.clone());
                    let tool = conversation
                        .tools
                        .iter()
                        .find(|tool| wire_name(&tool.name) == name);
                    Some(Block::Call(ToolCall {
                        id: if usable {
                            id
                        } else {
                            format!("call_{}_{index}", conversation.messages.len())
                        },
                        name: tool.map_or(name, |tool| tool.name.clone()),
                        input: parse(arguments, stop),
                    }))
                }
            });
        Reply {
            blocks: blocks.collect(),
            stop,
            usage,
        }
    }
}

impl Part {
    fn size(&self) -> usize {
        match self {
            Self::Text(text)
            | Self::Call(Call {
                arguments: text, ..
            }) => text.len(),
            Self::Opaque(value) => value.to_string().len(),
        }
    }
}

/// No arguments at all are an empty object, unless the reply was cut off before they began.
pub(super) fn parse(arguments: String, stop: Stop) -> Arguments {
    match serde_json::from_str(&arguments) {
        Ok(input) => Arguments::Object(input),
        Err(_) if arguments.trim().is_empty() && stop != Stop::Length => {
            Arguments::Object(Default::default())
        }
        Err(_) => Arguments::Malformed(arguments),
    }
}

/// OpenAI's two APIs count cached tokens as part of the input.
pub(super) fn openai_usage(input: &Value, details: &Value, output: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or_default();
    let read = count(&details["cached_tokens"]);
    let written = count(&details["cache_write_tokens"]);
    Usage {
        input_tokens: count(input).saturating_sub(read).saturating_sub(written),
        output_tokens: count(output),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    }
}
