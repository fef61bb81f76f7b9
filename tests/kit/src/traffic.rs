//! What a model server was sent, in sum.

use serde_json::Value;

use crate::ModelServer;

/// A mark in an Anthropic request, which is no part of what is cached.
pub const CACHE_MARK: &str = r#","cache_control":{"type":"ephemeral"}"#;

#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    pub requests: usize,
    /// The bytes of all their bodies.
    pub sent: usize,
    /// Of those, the bytes that a prefix cache could not have served from the request before.
    pub new: usize,
}

impl ModelServer {
    pub fn traffic(&self) -> Traffic {
        let requests = self.requests();
        let mut traffic = Traffic::default();
        let mut cached = Vec::new();
        for request in requests {
            let parts = cached_parts(&serde_json::from_slice(&request.body).unwrap());
            let repeated: usize = parts
                .iter()
                .zip(&cached)
                .take_while(|(part, before)| part == before)
                .map(|(part, _)| part.len())
                .sum();
            traffic.requests += 1;
            traffic.sent += request.body.len();
            traffic.new += request.body.len().saturating_sub(repeated);
            cached = parts;
        }
        traffic
    }
}

/// Providers cache the tools, then the system text, then the messages, whatever their order in the JSON.
fn cached_parts(request: &Value) -> Vec<String> {
    let fixed = ["tools", "system", "instructions"].map(|key| &request[key]);
    let messages = ["messages", "input"]
        .into_iter()
        .flat_map(|key| request[key].as_array().into_iter().flatten());
    fixed
        .into_iter()
        .chain(messages)
        .filter(|part| !part.is_null())
        .map(|part| part.to_string().replace(CACHE_MARK, ""))
        .collect()
}
