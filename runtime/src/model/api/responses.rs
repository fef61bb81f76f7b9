//! OpenAI Responses, with nothing stored on the server.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, NO_REPLY, Offered, Progress, Target,
    chat::Definition,
    data_url,
    draft::{Call, Part, openai_usage, parse, source},
    flagged_result_text,
    history::{self, Json},
    list, text, wire_name,
};
use crate::{
    base::file::hex_hash,
    config::Api,
    model::{Arguments, Block, Message, Request, Search, Stop, ToolResult, Usage, fault::Fault},
};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    include: &'a [&'a str],
    prompt_cache_key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning<'a>>,
    tools: Vec<Offered<Tool<'a>>>,
    instructions: &'a str,
    input: Vec<Json>,
}

#[derive(Serialize)]
struct Reasoning<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    definition: Definition<'a>,
    /// On by default here, which would make every optional field required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Vec<Content<'a>>,
    },
    FunctionCall {
        call_id: &'a str,
        name: Cow<'a, str>,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Cow<'a, str>,
    },
    #[serde(untagged)]
    Opaque(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Content<'a> {
    #[serde(rename = "input_text")]
    Text { text: &'a str },
    #[serde(rename = "input_image")]
    Image { image_url: String },
    #[serde(rename = "output_text")]
    Reply { text: &'a str },
}

pub fn body(
    target: &Target,
    request: Request,
    search: Option<&Search>,
) -> serde_json::Result<Vec<u8>> {
    let conversation = request.conversation;
    let effort = request.effort;
    let all = &conversation.messages;
    let write = |index: usize| match &all[index] {
        Message::User { results, texts } => Ok(user(results, texts)),
        Message::Assistant(blocks) => assistant(blocks),
    };
    let input = history::items(conversation, (Api::Responses, &target.id), all.len(), write)?;
    let tools = conversation.tools.iter().map(|tool| Tool {
        definition: Definition::of(tool),
        strict: false,
    });
    let reasons = !target.id.starts_with("gpt-4");
    serde_json::to_vec(&Body {
        model: &target.id,
        stream: true,
        store: false,
        include: if reasons {
            &["reasoning.encrypted_content"]
        } else {
            &[]
        },
        // Requests with one key go to the machine that has their prefix.
        prompt_cache_key: &hex_hash(&conversation.system, 32),
        max_output_tokens: target.max_output,
        reasoning: effort.map(|effort| Reasoning { effort }),
        tools: tools
            .map(Offered::Ours)
            .chain(search.map(search_tool))
            .collect(),
        instructions: &conversation.system,
        input,
    })
}

fn search_tool<T>(search: &Search) -> Offered<T> {
    let mut tool = json!({"type": "web_search"});
    if !search.allowed_domains.is_empty() {
        tool["filters"] = json!({"allowed_domains": search.allowed_domains});
    }
    Offered::Providers(tool)
}

fn user<'a>(results: &'a [ToolResult], texts: &'a [String]) -> Vec<Item<'a>> {
    let result = |result: &'a ToolResult| Item::FunctionCallOutput {
        call_id: &result.call_id,
        output: flagged_result_text(result),
    };
    let mut input: Vec<_> = results.iter().map(result).collect();
    let images = results.iter().filter_map(|result| result.image.as_ref());
    let images = images.map(|image| Content::Image {
        image_url: data_url(image),
    });
    let content: Vec<_> = images
        .chain(texts.iter().map(|text| Content::Text { text }))
        .collect();
    input.extend((!content.is_empty()).then_some(Item::Message {
        role: "user",
        content,
    }));
    input
}

/// A reasoning item is valid only beside the very items that followed it, so a reply that has its
/// original items is written from those alone.
fn assistant(blocks: &[Block]) -> serde_json::Result<Vec<Item<'_>>> {
    let said = |text| Item::Message {
        role: "assistant",
        content: vec![Content::Reply { text }],
    };
    let has_originals = blocks.iter().any(|block| matches!(block, Block::Opaque(_)));
    let mut input = Vec::from_iter(blocks.is_empty().then(|| said(NO_REPLY)));
    for block in blocks {
        input.push(match block {
            Block::Opaque(item) => Item::Opaque(item),
            _ if has_originals => continue,
            Block::Text(text) => said(text),
            Block::Call(call) => Item::FunctionCall {
                call_id: &call.id,
                name: wire_name(&call.name),
                arguments: serde_json::to_string(&call.input.fields())?,
            },
        });
    }
    Ok(input)
}

#[derive(Default)]
pub struct Events {
    items: Vec<Value>,
    is_thinking: bool,
    end: Option<(Stop, Usage)>,
}

impl Decoder for Events {
    fn prose(event: &Value) -> Option<&str> {
        event["delta"]
            .as_str()
            .filter(|_| event["type"] == "response.output_text.delta")
    }

    fn event(&mut self, mut event: Value) -> Result<Progress, Fault> {
        let response = &event["response"];
        let stop = match text(&event["type"]) {
            "error" => return Err(Fault::in_stream(&event)),
            "response.failed" => return Err(Fault::in_stream(&response["error"])),
            "response.completed" => Stop::Finished,
            "response.incomplete"
                if response["incomplete_details"]["reason"] == "content_filter" =>
            {
                Stop::Refused
            }
            "response.incomplete" => Stop::Length,
            "response.output_item.done" => {
                self.is_thinking = false;
                self.items.push(event["item"].take());
                return Ok(Progress::Some);
            }
            "response.created" | "response.output_item.added" => {
                self.is_thinking = event["item"]["type"] == "reasoning";
                return Ok(Progress::Some);
            }
            _ => return Ok(Progress::of(!text(&event["delta"]).is_empty())),
        };
        let usage = &response["usage"];
        let details = &usage["input_tokens_details"];
        let usage = openai_usage(&usage["input_tokens"], details, &usage["output_tokens"]);
        self.end = Some((stop, usage));
        // Some servers list the items only here, and some only as they go.
        if list(&response["output"]).len() > self.items.len() {
            self.items = list(&response["output"]).to_vec();
        }
        Ok(Progress::Complete)
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking
    }

    fn finish(self, _: bool) -> Option<Draft> {
        let (mut stop, usage) = self.end?;
        let mut parts = Vec::new();
        let mut replayable = stop == Stop::Finished
            && self
                .items
                .last()
                .is_some_and(|item| item["type"] != "reasoning");
        for item in &self.items {
            if item["type"] == "function_call" {
                let [id, name, arguments] =
                    ["call_id", "name", "arguments"].map(|field| text(&item[field]).to_owned());
                let is_repeat = parts
                    .iter()
                    .any(|part| matches!(part, Part::Call(call) if call.id == id));
                replayable &= !id.is_empty()
                    && !is_repeat
                    && matches!(parse(arguments.clone(), stop), Arguments::Object(_));
                parts.push(Part::Call(Call {
                    id,
                    name,
                    arguments,
                }));
            }
            for content in list(&item["content"])
                .iter()
                .filter(|_| item["type"] == "message")
            {
                if content["type"] == "refusal" {
                    stop = Stop::Refused;
                }
                parts.push(Part::Text(
                    [text(&content["text"]), text(&content["refusal"])].concat(),
                ));
            }
        }
        let searches = self
            .items
            .iter()
            .filter(|item| item["type"] == "web_search_call")
            .count() as u64;
        let contents = self.items.iter().flat_map(|item| list(&item["content"]));
        let sources = contents
            .flat_map(|content| list(&content["annotations"]))
            .filter_map(source)
            .collect();
        if replayable {
            parts.extend(self.items.into_iter().map(Part::Opaque));
        }
        Some(Draft {
            searches,
            sources,
            ..Draft::new(parts, stop, usage)
        })
    }
}
