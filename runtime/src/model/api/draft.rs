//! A reply as it was read, and the mending that it needs whichever API it came from.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::{text, wire_name};
use crate::model::{Arguments, Block, Conversation, Message, Quota, Reply, Stop, ToolCall, Usage};

/// Close enough to keep budgets and compaction working where a server counts nothing.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Draft {
    pub(super) parts: Vec<Part>,
    pub(super) stop: Stop,
    pub(super) usage: Usage,
    /// What the service says that it charged.
    pub cost: Option<f64>,
    pub quota: Option<Quota>,
    /// How many web searches the provider made, and the titles of the pages that it names, by URL.
    pub searches: u64,
    pub sources: IndexMap<String, String>,
    /// It came from Ollama, over an API that is not Ollama's own.
    pub is_from_ollama: bool,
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
    pub(super) fn new(parts: Vec<Part>, stop: Stop, usage: Usage) -> Self {
        Self {
            parts,
            stop,
            usage,
            ..Self::default()
        }
    }

    pub fn refusal(reason: String) -> Self {
        Self {
            cost: Some(0.0),
            ..Self::new(vec![Part::Text(reason)], Stop::Refused, Usage::default())
        }
    }

    /// `sent` is the size of the request.
    pub fn estimate_missing_usage(&mut self, sent: usize) {
        if self.usage.total() == 0 {
            let written: usize = self.parts.iter().map(Part::size).sum();
            self.usage.input_tokens = sent.div_ceil(BYTES_PER_TOKEN) as u64;
            self.usage.output_tokens = written.div_ceil(BYTES_PER_TOKEN) as u64;
        }
    }

    pub fn into_reply(mut self, conversation: &Conversation) -> Reply {
        self.make_ids_unique(conversation);
        let stop = self.stop;
        let blocks = self.parts.into_iter().filter_map(|part| match part {
            Part::Text(text) => (!text.trim().is_empty()).then_some(Block::Text(text)),
            // What came before a refusal may be half of something, and is not to be acted on.
            _ if stop == Stop::Refused => None,
            Part::Opaque(value) => Some(Block::Opaque(value)),
            Part::Call(Call {
                id,
                name,
                arguments,
            }) => {
                let tool = conversation
                    .tools
                    .iter()
                    .find(|tool| wire_name(&tool.name) == name);
                Some(Block::Call(ToolCall {
                    id,
                    name: tool.map_or(name, |tool| tool.name.clone()),
                    input: parse(arguments, stop),
                }))
            }
        });
        Reply {
            cost: self.cost,
            quota: self.quota,
            ..Reply::new(blocks.collect(), stop, self.usage)
        }
    }

    /// Some gateways give no ids, or number each reply's calls from 0. The services behind them refuse that history.
    fn make_ids_unique(&mut self, conversation: &Conversation) {
        let mut given = HashSet::new();
        let mut claim = |id: &str| {
            let mut earlier = conversation.messages.iter().flat_map(Message::calls);
            !id.is_empty() && earlier.all(|call| call.id != id) && given.insert(id.to_owned())
        };
        let mut renamed = HashMap::new();
        for (index, part) in self.parts.iter_mut().enumerate() {
            match part {
                Part::Call(call) if !claim(&call.id) => {
                    let mut id = format!("call_{}_{index}", conversation.messages.len());
                    while !claim(&id) {
                        id.push('_');
                    }
                    renamed.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
                // Responses has each call again, after all of them, as the item to send back.
                Part::Opaque(item) if item["type"] == "function_call" => {
                    if let Some(id) = renamed.get(text(&item["call_id"])) {
                        item["call_id"] = id.as_str().into();
                    }
                }
                _ => {}
            }
        }
    }
}

/// The URL and the title of a search result or a citation.
pub(super) fn source(page: &Value) -> Option<(String, String)> {
    Some((page["url"].as_str()?.into(), text(&page["title"]).into()))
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
