//! OpenAI Chat Completions, and the many servers that nearly follow it.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Decoder, Draft, Offered, Progress, Target,
    anthropic::CacheMark,
    append, data_url, domain_filters,
    draft::{Call, Part, openai_usage, source},
    flagged_result_text,
    history::{self, Json},
    list, reply_text, text, wire_name,
};
use crate::{
    config::Api,
    model::{
        Block, Message, Request, Search, Stop, ToolResult, ToolSpec, Usage, dialect::is_gpt,
        fault::Fault,
    },
};

/// Where Gemini signs the reasoning behind a call. It is kept as a block just before that call.
const EXTRA: &str = "extra_content";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tool_stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<KeptThinking>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<Function<'a, Definition<'a>>>>,
    messages: Vec<Json>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "enabled")]
struct KeptThinking {
    clear_thinking: bool,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(super) struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    function: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
pub(super) struct Definition<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: &'a Value,
}

impl<'a> Definition<'a> {
    pub fn of(tool: &'a ToolSpec) -> Self {
        Self {
            name: wire_name(&tool.name),
            description: &tool.description,
            parameters: &tool.input_schema,
        }
    }
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: String,
    },
    #[serde(rename = "user")]
    Images {
        content: Vec<ImagePart>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
    Assistant {
        content: String,
        /// The reasoning fields, under whatever names they came.
        #[serde(flatten)]
        reasoning: Option<Cow<'a, Value>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<'a, Invocation<'a>>>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "image_url")]
struct ImagePart {
    image_url: ImageUrl,
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

pub fn body(
    target: &Target,
    request: Request,
    search: Option<&Search>,
) -> serde_json::Result<Vec<u8>> {
    let conversation = request.conversation;
    let effort = request.effort;
    let id = target.id.as_str();
    let endpoint = &target.endpoint;
    let all = &conversation.messages;
    let write = |index: usize| match &all[index] {
        Message::User { results, texts } => Ok(user(results, texts)),
        Message::Assistant(blocks) => Ok(vec![assistant(id, blocks)?]),
    };
    let mut messages = vec![history::json(&Turn::System {
        content: &conversation.system,
    })?];
    messages.extend(history::items(
        conversation,
        (Api::Chat, id),
        all.len(),
        write,
    )?);
    // OpenAI's newer models refuse `max_tokens`, and Ollama reads nothing else.
    let is_openai = endpoint.is_at("api.openai.com") || is_gpt(id);
    let tools = conversation.tools.iter().map(function).map(Offered::Ours);
    serde_json::to_vec(&Body {
        model: id,
        stream: true,
        stream_options: StreamOptions {
            include_usage: true,
        },
        max_tokens: target.max_output.filter(|_| !is_openai),
        max_completion_tokens: target.max_output.filter(|_| is_openai),
        // Over this API, some models can reason or have tools, but not both.
        reasoning_effort: match id {
            _ if conversation.tools.is_empty() => effort,
            _ if id.starts_with("gpt-5.6") => Some("none"),
            _ if id.starts_with("gpt-5.4") || id.starts_with("gpt-5.5") => None,
            _ => effort,
        },
        // Anthropic's models cache only on request.
        cache_control: (target.is_openrouter && id.starts_with("anthropic/"))
            .then_some(CacheMark {}),
        // GLM is otherwise silent for as long as it writes a call.
        tool_stream: endpoint.is_at("z.ai"),
        // It also discards the reasoning that is sent back.
        thinking: endpoint.is_at("z.ai").then_some(KeptThinking {
            clear_thinking: false,
        }),
        tools: tools.chain(search.map(search_tool)).collect(),
        messages,
    })
}

/// A tool on offer. Ollama takes this form too.
pub(super) fn function(tool: &ToolSpec) -> Function<'_, Definition<'_>> {
    Function {
        id: None,
        extra_content: None,
        function: Definition::of(tool),
    }
}

fn search_tool<T>(search: &Search) -> Offered<T> {
    let parameters = domain_filters(search, "excluded_domains");
    Offered::Providers(json!({"type": "openrouter:web_search", "parameters": parameters}))
}

fn user<'a>(results: &'a [ToolResult], texts: &[String]) -> Vec<Turn<'a>> {
    let result = |result: &'a ToolResult| Turn::Tool {
        tool_call_id: &result.call_id,
        content: flagged_result_text(result),
    };
    let mut messages: Vec<_> = results.iter().map(result).collect();
    // A tool's message can hold only text.
    let images = results.iter().filter_map(|result| result.image.as_ref());
    let images: Vec<_> = images
        .map(|image| ImagePart {
            image_url: ImageUrl {
                url: data_url(image),
            },
        })
        .collect();
    messages.extend((!images.is_empty()).then_some(Turn::Images { content: images }));
    messages.extend((!texts.is_empty()).then(|| Turn::User {
        content: texts.join("\n\n"),
    }));
    messages
}

fn assistant<'a>(id: &str, blocks: &'a [Block]) -> serde_json::Result<Turn<'a>> {
    let mut reasoning = None;
    let mut tool_calls = Vec::new();
    let mut extra_content = None;
    for block in blocks {
        match block {
            Block::Text(_) => {}
            Block::Opaque(fields) if fields.get(EXTRA).is_some() => {
                extra_content = fields.get(EXTRA)
            }
            Block::Opaque(fields) => reasoning = Some(Cow::Borrowed(fields)),
            Block::Call(call) => tool_calls.push(Function {
                id: Some(&call.id),
                extra_content: extra_content.take(),
                function: Invocation {
                    name: wire_name(&call.name),
                    arguments: serde_json::to_string(&call.input.fields())?,
                },
            }),
        }
    }

    // DeepSeek refuses a history that lacks the field.
    if reasoning.is_none() && id.contains("deepseek") {
        reasoning = Some(Cow::Owned(json!({"reasoning_content": ""})));
    }
    Ok(Turn::Assistant {
        content: reply_text(blocks),
        reasoning,
        tool_calls,
    })
}

#[derive(Default)]
pub struct Chunks {
    text: String,
    reasoning: Map<String, Value>,
    /// OpenRouter's signed reasoning blocks.
    details: Vec<Map<String, Value>>,
    calls: Vec<OpenCall>,
    refused: bool,
    stop: Option<Stop>,
    usage: Usage,
    cost: Option<f64>,
    sources: IndexMap<String, String>,
    is_from_ollama: bool,
}

struct OpenCall {
    index: Option<u64>,
    call: Call,
    extra: Option<Value>,
}

impl Decoder for Chunks {
    fn prose(event: &Value) -> Option<&str> {
        event["choices"][0]["delta"]["content"].as_str()
    }

    fn event(&mut self, chunk: Value) -> Result<Progress, Fault> {
        if let usage @ Value::Object(_) = &chunk["usage"] {
            self.usage = openai_usage(
                &usage["prompt_tokens"],
                &usage["prompt_tokens_details"],
                &usage["completion_tokens"],
            );
            self.cost = reported_cost(usage);
        }
        self.is_from_ollama |= chunk["system_fingerprint"] == "fp_ollama";
        let choice = &chunk["choices"][0];
        let delta = &choice["delta"];
        let citations = list(&delta["annotations"])
            .iter()
            .map(|note| &note["url_citation"]);
        self.sources.extend(citations.filter_map(source));
        let mut progress = false;
        for field in ["content", "refusal", "reasoning_content", "reasoning"] {
            let more = text(&delta[field]);
            match field {
                _ if more.is_empty() => continue,
                "content" | "refusal" => self.text += more,
                _ => append(&mut self.reasoning, field, more),
            }
            self.refused |= field == "refusal";
            progress = true;
        }
        for detail in list(&delta["reasoning_details"])
            .iter()
            .filter_map(Value::as_object)
        {
            self.add_detail(detail);
            progress = true;
        }
        for call in list(&delta["tool_calls"]) {
            progress |= self.add_call(call);
        }
        self.stop = match text(&choice["finish_reason"]) {
            "" => self.stop,
            "length" => Some(Stop::Length),
            "model_context_window_exceeded" => return Err(Fault::window_filled()),
            "content_filter" | "sensitive" => Some(Stop::Refused),
            reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort") => {
                return Err(Fault::broken(format!("the reply broke off: {reason}")));
            }
            _ => Some(Stop::Finished),
        };
        Ok(Progress::of(progress))
    }

    fn finish(mut self, done: bool) -> Option<Draft> {
        let has_content = !self.text.is_empty() || !self.calls.is_empty();
        let stop = self
            .stop
            .or((done && has_content).then_some(Stop::Finished))?;
        if !self.details.is_empty() {
            self.reasoning
                .insert("reasoning_details".into(), self.details.into());
        }
        let reasoning = (!self.reasoning.is_empty()).then(|| Part::Opaque(self.reasoning.into()));
        let mut parts = Vec::from_iter(reasoning);
        parts.push(Part::Text(self.text));
        for OpenCall { call, extra, .. } in self.calls {
            parts.extend(extra.map(|extra| Part::Opaque(json!({EXTRA: extra}))));
            parts.push(Part::Call(call));
        }
        let stop = if self.refused { Stop::Refused } else { stop };
        Some(Draft {
            cost: self.cost,
            sources: self.sources,
            is_from_ollama: self.is_from_ollama,
            ..Draft::new(parts, stop, self.usage)
        })
    }
}

/// OpenRouter's charge. With the user's own upstream key that is only a fee, and the upstream's bill comes on top.
fn reported_cost(usage: &Value) -> Option<f64> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream
        .filter(|_| usage["is_byok"] == true)
        .unwrap_or_default();
    Some(usage["cost"].as_f64()? + upstream).filter(|cost| *cost >= 0.0)
}

impl Chunks {
    /// Pieces belong together by index. Servers that give none, or always the same, start a call with a
    /// new id, or with a name after arguments that are complete.
    fn add_call(&mut self, piece: &Value) -> bool {
        let index = piece["index"].as_u64();
        let id = text(&piece["id"]);
        let name = text(&piece["function"]["name"]);
        let arguments = match &piece["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            other => text(other).to_owned(),
        };
        let starts_another = |call: &Call| match (id, call.id.as_str()) {
            _ if name.is_empty() || call.name.is_empty() => false,
            ("", _) | (_, "") => {
                arguments.starts_with('{') && serde_json::from_str::<Value>(&call.arguments).is_ok()
            }
            (new, old) => new != old,
        };
        let progress = !arguments.is_empty();
        let extra = piece.get(EXTRA).filter(|extra| !extra.is_null()).cloned();
        let mut newest_first = self.calls.iter_mut().rev();
        match newest_first.find(|open| index.is_none() || open.index == index) {
            Some(open) if !starts_another(&open.call) => {
                open.extra = extra.or(open.extra.take());
                for (field, value) in [(&mut open.call.id, id), (&mut open.call.name, name)] {
                    if field.is_empty() {
                        *field = value.into();
                    }
                }
                open.call.arguments += &arguments;
            }
            _ => self.calls.push(OpenCall {
                index,
                call: Call {
                    id: id.into(),
                    name: name.into(),
                    arguments,
                },
                extra,
            }),
        }
        progress
    }

    /// A block's text comes in pieces and its signature last. It verifies only as a whole.
    fn add_detail(&mut self, piece: &Map<String, Value>) {
        let continues = |last: &&mut Map<_, _>| {
            !piece.contains_key("data")
                && ["type", "index"]
                    .iter()
                    .all(|field| last.get(*field) == piece.get(*field))
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece.clone());
        };
        for (field, value) in piece
            .iter()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            match field.as_str() {
                "text" | "summary" => append(last, field, text(value)),
                _ => drop(last.insert(field.clone(), value.clone())),
            }
        }
    }
}
