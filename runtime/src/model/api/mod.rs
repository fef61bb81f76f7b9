//! The wire formats. Each writes a request from borrowed parts, and reads a stream of events.
//!
//! The messages come last in a request, so that its bytes start with those of the one before.

mod anthropic;
mod chat;
mod draft;
mod framing;
mod history;
mod ollama;
mod responses;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use serde_json::Value;

pub(super) use self::history::History;
use self::stream::{Decoder, Progress};
pub use self::{
    draft::Draft,
    framing::Framing,
    ollama::require_recent as require_recent_ollama,
    stream::{read, read_stream, silent},
};
use super::{
    Block, Image, Request, Search, ToolResult,
    endpoint::{Endpoint, Route},
};
use crate::{base::file::hex_hash, config::Api};

/// Stands in for an empty reply, which no API takes back.
const NO_REPLY: &str = "(no reply)";

/// One model at one endpoint.
pub struct Target {
    pub endpoint: Endpoint,
    pub id: String,
    pub max_output: Option<u64>,
    /// The window to ask for, if the server is Ollama.
    pub ollama_window: u64,
    pub is_openrouter: bool,
    /// The service has no web search, although its API has.
    pub lacks_search: bool,
}

impl Target {
    /// What the service lacks for this search, if anything.
    pub fn lack_for(&self, api: Api, search: &Search) -> Option<&'static str> {
        match api {
            Api::Responses if !search.blocked_domains.is_empty() => {
                Some("`blocked_domains` in its web search")
            }
            Api::Anthropic | Api::Responses if !self.lacks_search => None,
            Api::Chat if self.is_openrouter => None,
            _ => Some("web search"),
        }
    }

    /// With `search`, the provider's own search is the only tool.
    pub fn body(
        &self,
        api: Api,
        request: Request,
        search: Option<&Search>,
    ) -> serde_json::Result<Vec<u8>> {
        match api {
            Api::Anthropic => anthropic::body(self, request, search),
            Api::Chat => chat::body(self, request, search),
            Api::Responses => responses::body(self, request, search),
            Api::Ollama => ollama::body(self, request),
        }
    }

    /// The headers that the API itself asks for.
    pub fn headers(&self, api: Api, searches: bool) -> HeaderMap {
        let route = &self.endpoint.route;
        let mut headers = HeaderMap::new();
        if api != Api::Ollama && *route != Route::Bedrock {
            headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        }
        if api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if searches && matches!(route, Route::Vertex { .. }) {
            headers.insert(
                "anthropic-beta",
                HeaderValue::from_static("web-search-2025-03-05"),
            );
        }
        headers
    }
}

/// A tool that the model calls and we run, or one that the provider runs itself.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum Offered<T> {
    Ours(T),
    Providers(Value),
}

/// A search's domains under an API's own names for the two lists. An empty list is left out.
fn domain_filters(search: &Search, blocked_name: &str) -> serde_json::Map<String, Value> {
    let lists = [
        ("allowed_domains", &search.allowed_domains),
        (blocked_name, &search.blocked_domains),
    ];
    let given = lists.into_iter().filter(|(_, domains)| !domains.is_empty());
    given
        .map(|(name, domains)| (name.into(), domains.clone().into()))
        .collect()
}

/// A tool's name as every API accepts it: at most 64 letters, digits, `_` and `-`.
fn wire_name(name: &str) -> Cow<'_, str> {
    let allowed = |char: &char| char.is_ascii_alphanumeric() || matches!(char, '_' | '-');
    if (1..=64).contains(&name.len()) && name.chars().all(|char| allowed(&char)) {
        return name.into();
    }
    let start: String = name.chars().filter(allowed).take(55).collect();
    format!("{start}_{}", hex_hash(name, 8)).into()
}

/// A reply's words, for the APIs that take them as one text.
fn reply_text(blocks: &[Block]) -> String {
    let text: String = blocks.iter().filter_map(Block::as_text).collect();
    let is_empty = text.is_empty() && blocks.iter().all(|block| block.as_call().is_none());
    if is_empty { NO_REPLY.into() } else { text }
}

fn result_text(result: &ToolResult) -> &str {
    if result.text.trim().is_empty() {
        "(no output)"
    } else {
        &result.text
    }
}

/// For the APIs that have no flag for a failed call.
fn flagged_result_text(result: &ToolResult) -> Cow<'_, str> {
    if result.is_error {
        format!("Error: {}", result_text(result)).into()
    } else {
        result_text(result).into()
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a delta to one of a block's strings.
fn append(block: &mut serde_json::Map<String, Value>, field: &str, more: &str) {
    match block.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(block.insert(field.into(), more.into())),
    }
}
