//! Ollama's own chat API. Unlike its imitations of the others, it can be told to refuse a prompt rather than cut it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, Progress, Target,
    chat::{Definition, Function, function},
    draft::{Call, Part},
    flagged_result_text,
    history::{self, Json},
    list, reply_text, text, wire_name,
};
use crate::{
    config::Api,
    model::{Block, Message, Request, Stop, ToolCall, ToolResult, Usage, fault::Fault},
};

/// The first that has `truncate` and `shift`. Older ones pass over them.
const LEAST_VERSION: [u32; 3] = [0, 12, 6];

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    truncate: bool,
    shift: bool,
    options: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<&'a str>,
    tools: Vec<Function<'a, Definition<'a>>>,
    messages: Vec<Json>,
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<&'a str>,
    },
    Tool {
        tool_call_id: &'a str,
        tool_name: Cow<'a, str>,
        content: Cow<'a, str>,
    },
    Assistant {
        content: String,
        #[serde(skip_serializing_if = "str::is_empty")]
        thinking: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
    },
}

/// `answer` is the body of `/api/version`.
pub fn require_recent(answer: &str) -> Result<(), Fault> {
    let answer: Value = serde_json::from_str(answer).unwrap_or_default();
    let version = text(&answer["version"]);
    let numbers: Vec<u32> = version
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect();
    let [major, minor, patch] = LEAST_VERSION;
    // A build from source, and the hosted service, call themselves 0.0.0.
    if version == "0.0.0" || numbers[..] >= LEAST_VERSION[..] {
        return Ok(());
    }
    let found = match version {
        "" => "this server doesn't say which Ollama it is".into(),
        version => format!("this is Ollama {version}"),
    };
    Err(Fault::lasting(format!(
        "{found}, and only from {major}.{minor}.{patch} on can it be kept from cutting a long prompt. \
         Upgrade it, or accept that risk with `api = \"chat\"` for this provider and a base URL that ends in /v1"
    )))
}

pub fn body(target: &Target, request: Request) -> serde_json::Result<Vec<u8>> {
    let conversation = request.conversation;
    let all = &conversation.messages;
    let write = |index: usize| match &all[index] {
        Message::User { results, texts } => Ok(user(results, texts, all[..index].last())),
        Message::Assistant(blocks) => Ok(vec![assistant(blocks)]),
    };
    let mut messages = vec![history::json(&Turn::System {
        content: &conversation.system,
    })?];
    messages.extend(history::items(
        conversation,
        (Api::Ollama, &target.id),
        all.len(),
        write,
    )?);
    serde_json::to_vec(&Body {
        model: &target.id,
        stream: true,
        truncate: false,
        shift: false,
        options: Options {
            num_ctx: target.ollama_window,
            num_predict: target.max_output,
        },
        think: request.effort.map(|effort| match effort {
            "low" | "medium" => effort,
            _ => "high",
        }),
        tools: conversation.tools.iter().map(function).collect(),
        messages,
    })
}

/// `reply` made the calls, and has their tools' names.
fn user<'a>(
    results: &'a [ToolResult],
    texts: &[String],
    reply: Option<&'a Message>,
) -> Vec<Turn<'a>> {
    let result = |result: &'a ToolResult| {
        let mut calls = reply.into_iter().flat_map(Message::calls);
        let call = calls.find(|call| call.id == result.call_id);
        Turn::Tool {
            tool_call_id: &result.call_id,
            tool_name: call.map(|call| wire_name(&call.name)).unwrap_or_default(),
            content: flagged_result_text(result),
        }
    };
    let mut messages: Vec<_> = results.iter().map(result).collect();
    let images = results.iter().filter_map(|result| result.image.as_ref());
    let images: Vec<_> = images.map(|image| image.base64.as_str()).collect();
    if !texts.is_empty() || !images.is_empty() {
        let content = texts.join("\n\n");
        messages.push(Turn::User { content, images });
    }
    messages
}

fn assistant(blocks: &[Block]) -> Turn<'_> {
    let mut thinking = "";
    let mut tool_calls = Vec::new();
    for block in blocks {
        match block {
            Block::Text(_) => {}
            Block::Opaque(thought) => thinking = text(thought),
            Block::Call(ToolCall { id, name, input }) => {
                tool_calls.push(json!({"id": id, "function": {"name": wire_name(name), "arguments": input.fields()}}));
            }
        }
    }

    Turn::Assistant {
        content: reply_text(blocks),
        thinking,
        tool_calls,
    }
}

#[derive(Default)]
pub struct Lines {
    text: String,
    thinking: String,
    calls: Vec<Call>,
    end: Option<(Stop, Usage)>,
}

impl Decoder for Lines {
    fn prose(event: &Value) -> Option<&str> {
        event["message"]["content"].as_str()
    }

    fn event(&mut self, line: Value) -> Result<Progress, Fault> {
        let message = &line["message"];
        self.text += text(&message["content"]);
        self.thinking += text(&message["thinking"]);
        self.calls
            .extend(list(&message["tool_calls"]).iter().map(|call| Call {
                id: text(&call["id"]).into(),
                name: text(&call["function"]["name"]).into(),
                arguments: call["function"]["arguments"].to_string(),
            }));
        if line["done"] != true {
            let said = [&message["content"], &message["thinking"]]
                .map(text)
                .concat();
            return Ok(Progress::of(
                !said.is_empty() || message["tool_calls"].is_array(),
            ));
        }
        let usage = Usage {
            input_tokens: line["prompt_eval_count"].as_u64().unwrap_or_default(),
            output_tokens: line["eval_count"].as_u64().unwrap_or_default(),
            ..Usage::default()
        };
        let stop = if line["done_reason"] == "length" {
            Stop::Length
        } else {
            Stop::Finished
        };
        self.end = Some((stop, usage));
        Ok(Progress::Complete)
    }

    fn finish(self, _: bool) -> Option<Draft> {
        let (stop, usage) = self.end?;
        let thought = (!self.thinking.is_empty()).then(|| Part::Opaque(self.thinking.into()));
        let calls = self.calls.into_iter().map(Part::Call);
        let parts = thought
            .into_iter()
            .chain([Part::Text(self.text)])
            .chain(calls);
        Some(Draft::new(parts.collect(), stop, usage))
    }
}
