//! Anthropic Messages.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Decoder, Draft, NO_REPLY, Offered, Progress, Target, append, domain_filters,
    draft::{Call, Part, source},
    history::{self, Json},
    list, result_text, text, wire_name,
};
use crate::{
    config::Api,
    model::{
        Block, Conversation, Message, Request, Search, Stop, ToolResult, Usage, endpoint::Route,
        fault::Fault,
    },
};

#[derive(Serialize)]
struct Body<'a> {
    /// Bedrock and Vertex have the model in the URL, and the version here.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anthropic_version: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    anthropic_beta: Vec<&'a str>,
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    messages: Vec<Json>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "adaptive")]
struct Thinking {}

#[derive(Serialize)]
struct OutputConfig<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct CacheMark {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Base64<'a>,
    },
    ToolUse {
        id: &'a str,
        name: Cow<'a, str>,
        input: Cow<'a, Map<String, Value>>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Output<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Blocks(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Base64<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body(
    target: &Target,
    request: Request,
    search: Option<&Search>,
) -> serde_json::Result<Vec<u8>> {
    let conversation = request.conversation;
    let effort = request.effort;
    let system = words(&conversation.system).map(|content| Marked {
        content,
        cache_control: Some(CacheMark {}),
    });
    let tools = conversation.tools.iter().map(|tool| Tool {
        name: wire_name(&tool.name),
        description: &tool.description,
        input_schema: &tool.input_schema,
    });
    let route = &target.endpoint.route;
    let anthropic_version = match route {
        Route::Bedrock => Some("bedrock-2023-05-31"),
        Route::Vertex { .. } => Some("vertex-2023-10-16"),
        _ => None,
    };
    let betas = target
        .endpoint
        .headers
        .get("anthropic-beta")
        .filter(|_| *route == Route::Bedrock);
    let betas = betas.and_then(|betas| betas.to_str().ok());
    serde_json::to_vec(&Body {
        model: anthropic_version.is_none().then_some(&target.id),
        anthropic_version,
        anthropic_beta: betas
            .into_iter()
            .flat_map(|betas| betas.split(','))
            .map(str::trim)
            .collect(),
        max_tokens: target.max_output,
        stream: *route != Route::Bedrock,
        thinking: effort.map(|_| Thinking {}),
        output_config: effort.map(|effort| OutputConfig { effort }),
        tools: tools
            .map(Offered::Ours)
            .chain(search.map(search_tool))
            .collect(),
        system: system.into_iter().collect(),
        messages: messages(conversation, &target.id)?,
    })
}

/// The last two user messages get a mark. The last writes the cache. The one before is where the previous request
/// wrote it: a mark looks back only 20 blocks, and a reply with many calls adds more than that.
fn messages(conversation: &Conversation, model: &str) -> serde_json::Result<Vec<Json>> {
    let all = &conversation.messages;
    // A question with no tool but its answer's gets one reply, so nothing would read what was paid for writing.
    let is_one_off = all.len() == 1 && conversation.tools.len() <= 1;
    let is_marked = |index: &usize| matches!(all[*index], Message::User { .. }) && !is_one_off;
    let first_marked = (0..all.len()).rev().filter(is_marked).take(2).last();
    let unmarked = first_marked.unwrap_or(all.len());

    let write = |index: usize| Ok(vec![turn(&all[index])]);
    let mut items = history::items(conversation, (Api::Anthropic, model), unmarked, write)?;
    for (index, message) in all.iter().enumerate().skip(unmarked) {
        let mut turn = turn(message);
        if let Some(last) = turn.content.last_mut().filter(|_| is_marked(&index)) {
            last.cache_control = Some(CacheMark {});
        }
        items.push(history::json(&turn)?);
    }
    Ok(items)
}

fn search_tool<T>(search: &Search) -> Offered<T> {
    let mut tool = domain_filters(search, "blocked_domains");
    tool.insert("type".into(), json!("web_search_20250305"));
    tool.insert("name".into(), json!("web_search"));
    tool.insert("max_uses".into(), json!(Search::MOST_USES));
    Offered::Providers(tool.into())
}

fn turn(message: &Message) -> Turn<'_> {
    let (role, mut content): (_, Vec<_>) = match message {
        Message::User { results, texts } => {
            let texts = texts.iter().filter_map(|text| words(text));
            ("user", results.iter().map(result).chain(texts).collect())
        }
        Message::Assistant(blocks) => ("assistant", blocks.iter().filter_map(block).collect()),
    };
    // A message may be neither empty nor end in thinking.
    let is_thinking = |last: &Content| match last {
        Content::Opaque(block) => {
            block["type"] == "thinking" || block["type"] == "redacted_thinking"
        }
        _ => false,
    };
    if content.last().is_none_or(is_thinking) {
        content.push(Content::Text { text: NO_REPLY });
    }
    let unmarked = |content| Marked {
        content,
        cache_control: None,
    };
    let content = content.into_iter().map(unmarked).collect();
    Turn { role, content }
}

/// The API refuses a text block that is blank.
fn words(text: &str) -> Option<Content<'_>> {
    (!text.trim().is_empty()).then_some(Content::Text { text })
}

fn block(block: &Block) -> Option<Content<'_>> {
    match block {
        Block::Text(text) => words(text),
        Block::Opaque(value) => Some(Content::Opaque(value)),
        Block::Call(call) => Some(Content::ToolUse {
            id: &call.id,
            name: wire_name(&call.name),
            input: call.input.fields(),
        }),
    }
}

fn result(result: &ToolResult) -> Content<'_> {
    let text = result_text(result);
    let content = result.image.as_ref().map_or(Output::Text(text), |image| {
        let source = Base64 {
            media_type: image.media_type,
            data: &image.base64,
        };
        Output::Blocks(vec![Content::Text { text }, Content::Image { source }])
    });
    Content::ToolResult {
        tool_use_id: &result.call_id,
        content,
        is_error: result.is_error,
    }
}

#[derive(Default)]
pub struct Events {
    /// Each block by its index, and the JSON text of its input.
    blocks: BTreeMap<u64, (Map<String, Value>, String)>,
    usage: Usage,
    searches: u64,
    stop_reason: String,
    /// Why it refused.
    stop_details: Value,
    is_thinking: bool,
    complete: bool,
}

impl Decoder for Events {
    fn prose(event: &Value) -> Option<&str> {
        event["delta"]["text"].as_str()
    }

    fn event(&mut self, event: Value) -> Result<Progress, Fault> {
        let index = event["index"].as_u64().unwrap_or_default();
        match text(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                self.is_thinking = text(&event["content_block"]["type"]).ends_with("thinking");
                self.blocks.entry(index).or_default().0 = event["content_block"]
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
            }
            "content_block_delta" => return Ok(self.extend(index, &event["delta"])),
            "content_block_stop" => self.is_thinking = false,
            "message_delta" => {
                self.count(&event["usage"]);
                if event["delta"]["stop_reason"] == "model_context_window_exceeded" {
                    return Err(Fault::window_filled());
                }
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop_reason = reason.into();
                    self.stop_details = event["delta"]["stop_details"].clone();
                }
            }
            "message_stop" => {
                self.complete = true;
                return Ok(Progress::Complete);
            }
            _ => return Ok(Progress::None),
        }
        Ok(Progress::Some)
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking
    }

    fn finish(self, _: bool) -> Option<Draft> {
        let stop = stop(&self.stop_reason);
        let blocks = self.blocks.values().map(|(block, _)| block);
        let found = blocks
            .filter_map(|block| block.get("content"))
            .flat_map(list);
        let sources = found.filter_map(source).collect();
        let blocks = self.blocks.into_values();
        let mut parts: Vec<_> = blocks
            .filter_map(|(block, input)| part(block, input, stop))
            .collect();
        // Such calls may not be what the model meant.
        if self.stop_reason == "schema_enforcement_failed" {
            parts.retain(|part| matches!(part, Part::Text(_)));
        }
        let reasons = ["category", "explanation"].map(|field| self.stop_details[field].as_str());
        let reasons: Vec<_> = reasons.into_iter().flatten().collect();
        parts.extend((!reasons.is_empty()).then(|| Part::Text(reasons.join(": "))));
        self.complete.then(|| Draft {
            searches: self.searches,
            sources,
            ..Draft::new(parts, stop, self.usage)
        })
    }
}

impl Events {
    fn extend(&mut self, index: u64, delta: &Value) -> Progress {
        let (block, input) = self.blocks.entry(index).or_default();
        let field = match text(&delta["type"]) {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "input_json_delta" => "partial_json",
            _ => return Progress::None,
        };
        let more = text(&delta[field]);
        if field == "partial_json" {
            input.push_str(more)
        } else {
            append(block, field, more)
        }
        // Thinking that is hidden from us still shows that the model is at work.
        Progress::of(!more.is_empty() || field == "thinking")
    }

    /// The counts are totals so far, and each may be missing.
    fn count(&mut self, usage: &Value) {
        let total = &mut self.usage;
        let update = |count: &mut u64, name| {
            *count = usage[name]
                .as_u64()
                .filter(|new| *new > 0)
                .unwrap_or(*count)
        };
        update(&mut total.input_tokens, "input_tokens");
        update(&mut total.output_tokens, "output_tokens");
        update(
            &mut total.cache_read_input_tokens,
            "cache_read_input_tokens",
        );
        update(
            &mut total.cache_creation_input_tokens,
            "cache_creation_input_tokens",
        );
        let searches = usage["server_tool_use"]["web_search_requests"].as_u64();
        self.searches = searches.unwrap_or(self.searches);
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" => Stop::Length,
        "pause_turn" => Stop::Paused,
        "refusal" => Stop::Refused,
        _ => Stop::Finished,
    }
}

fn part(block: Map<String, Value>, input: String, stop: Stop) -> Option<Part> {
    let mut block = Value::Object(block);
    Some(match text(&block["type"]) {
        "text" | "" => Part::Text(text(&block["text"]).into()),
        "tool_use" => {
            // Some servers send the whole input at the start of the block.
            let whole = block["input"]
                .as_object()
                .is_some_and(|whole| input.is_empty() && !whole.is_empty());
            let arguments = if whole {
                block["input"].to_string()
            } else {
                input
            };
            Part::Call(Call {
                id: text(&block["id"]).into(),
                name: text(&block["name"]).into(),
                arguments,
            })
        }
        // Thinking that was cut off before its signature can't be sent back.
        "thinking" if stop == Stop::Length && text(&block["signature"]).is_empty() => return None,
        _ => {
            if let Ok(input) = serde_json::from_str(&input) {
                block["input"] = input;
            }
            Part::Opaque(block)
        }
    })
}
