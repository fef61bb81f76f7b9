//! A turn, written in each API's format.

mod anthropic;
pub(crate) mod bedrock;
mod chat;
mod ollama;
mod responses;

use serde_json::{Value, json};

use crate::{
    Request, Turn,
    turn::{Part, Stop},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// Anthropic Messages
    Anthropic,
    /// OpenAI Chat Completions
    Chat,
    /// OpenAI Responses
    Responses,
    /// Ollama's own
    Ollama,
}

pub(crate) struct Reply<'a> {
    number: usize,
    model: &'a str,
    parts: &'a [Part],
    stop: Stop,
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: u64,
}

pub(crate) struct Stream {
    pub events: Vec<String>,
    /// The events that say that the reply is complete.
    pub ending: Vec<String>,
    /// The same reply for a client that doesn't stream.
    pub whole: Value,
}

impl<'a> Reply<'a> {
    pub fn new(request: &'a Request, turn: &'a Turn) -> Self {
        let size = |(Part::Text(text)
                    | Part::Reasoning(text)
                    | Part::Call {
                        arguments: text, ..
                    }): &Part| { text.len() };
        let written: usize = turn.parts.iter().map(size).sum();
        let (input_tokens, output_tokens) = turn
            .tokens
            .unwrap_or((request.body.len() as u64 / 4, written as u64 / 4 + 1));
        Self {
            number: request.index,
            model: &request.model,
            parts: &turn.parts,
            stop: turn.stop,
            input_tokens,
            output_tokens,
            cached_tokens: turn.cached,
        }
    }

    fn has_calls(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Call { .. }))
    }

    fn id(&self, kind: &str, part: usize) -> String {
        format!("{kind}_{}_{part}", self.number)
    }
}

impl Api {
    /// The hosted services' three.
    pub const ALL: [Api; 3] = [Api::Anthropic, Api::Chat, Api::Responses];

    pub(crate) fn serving(path: &str) -> Option<Self> {
        match path.split('?').next()?.rsplit('/').next()? {
            "messages" | bedrock::ACTION => Some(Self::Anthropic),
            method if method.ends_with(":streamRawPredict") => Some(Self::Anthropic),
            "chat" => Some(Self::Ollama),
            "completions" => Some(Self::Chat),
            "responses" => Some(Self::Responses),
            _ => None,
        }
    }

    pub(crate) fn stream(self, reply: &Reply) -> Stream {
        match self {
            Self::Anthropic => anthropic::stream(reply),
            Self::Chat => chat::stream(reply),
            Self::Responses => responses::stream(reply),
            Self::Ollama => ollama::stream(reply),
        }
    }

    pub(crate) fn error(self, code: u16, message: &str) -> Value {
        let kind = match code {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        match self {
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
            Self::Ollama => json!({"error": message}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": null}}),
        }
    }

    pub(crate) fn overflow(self) -> Value {
        if self == Self::Anthropic {
            return self.error(400, "prompt is too long: 210000 tokens > 200000 maximum");
        }
        if self == Self::Ollama {
            return self.error(400, "the input length exceeds the context length");
        }
        let mut body = self.error(400, "The input is larger than this model accepts.");
        body["error"]["code"] = "context_length_exceeded".into();
        body
    }

    pub(crate) fn error_event(self, reply: &Reply, message: &str) -> String {
        match self {
            Self::Anthropic => named(self.error(529, message)),
            Self::Chat => unnamed(self.error(500, message)),
            Self::Ollama => format!("{}\n", self.error(500, message)),
            Self::Responses => named(json!({
                "type": "response.failed",
                "response": {"id": reply.id("resp", 0), "status": "failed", "output": [], "error": {"code": "server_error", "message": message}},
            })),
        }
    }

    pub(crate) fn ping(self) -> String {
        match self {
            Self::Anthropic => named(json!({"type": "ping"})),
            Self::Chat => {
                ": waiting\n\n".to_owned()
                    + &unnamed(json!({"choices": [{"index": 0, "delta": {}}]}))
            }
            Self::Responses => named(json!({"type": "keepalive"})),
            Self::Ollama => "\n".into(),
        }
    }
}

fn named(data: Value) -> String {
    format!(
        "event: {}\ndata: {data}\n\n",
        data["type"].as_str().unwrap()
    )
}

fn unnamed(data: Value) -> String {
    format!("data: {data}\n\n")
}

/// Every text goes out in two deltas, so that a client has to join them.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

fn signature(reasoning: &str) -> String {
    format!("signed:{reasoning}")
}
