use serde_json::{Value, json};

use super::{Reply, Stream, halves, named, signature};
use crate::turn::{Part, Stop};

pub fn stream(reply: &Reply) -> Stream {
    let mut response = json!({
        "id": reply.id("resp", 0), "object": "response", "created_at": 1, "model": reply.model,
        "status": "in_progress", "output": [],
    });
    let mut events = vec![json!({"type": "response.created", "response": response})];
    let mut output = Vec::new();
    for (index, part) in reply.parts.iter().enumerate() {
        let id = reply.id("item", index);
        let delta = |kind: &str, half: &str| json!({"type": kind, "item_id": id, "output_index": index, "content_index": 0, "delta": half});
        let (start, deltas, whole) = match part {
            Part::Text(text) => {
                let item = |status: &str, content: Value| json!({"type": "message", "id": id, "role": "assistant", "status": status, "content": content});
                let content =
                    |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
                let mut deltas = vec![json!({
                    "type": "response.content_part.added", "item_id": id, "output_index": index,
                    "content_index": 0, "part": content(""),
                })];
                deltas.extend(halves(text).map(|half| delta("response.output_text.delta", half)));
                (
                    item("in_progress", json!([])),
                    deltas,
                    item("completed", json!([content(text)])),
                )
            }
            Part::Reasoning(text) => (
                json!({"type": "reasoning", "id": id, "summary": []}),
                Vec::new(),
                json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": signature(text)}),
            ),
            Part::Call { name, arguments } => {
                let item = |status: &str, arguments: &str| {
                    let mut item = json!({
                        "type": "function_call", "id": id, "call_id": reply.id("call", index),
                        "name": name, "arguments": arguments, "status": status,
                    });
                    // Codex offers an MCP server's tools in a namespace.
                    if let Some((namespace, name)) =
                        name.split_once('.').filter(|_| name.starts_with("mcp__"))
                    {
                        item["namespace"] = namespace.into();
                        item["name"] = name.into();
                    }
                    item
                };
                let deltas = halves(arguments)
                    .map(|half| delta("response.function_call_arguments.delta", half));
                (
                    item("in_progress", ""),
                    deltas.to_vec(),
                    item("completed", arguments),
                )
            }
        };
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": start}),
        );
        events.extend(deltas);
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": whole}),
        );
        output.push(whole);
    }
    let input = reply.input_tokens + reply.cached_tokens;
    response["output"] = output.into();
    response["usage"] = json!({
        "input_tokens": input, "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": reply.output_tokens, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input + reply.output_tokens,
    });
    let (status, details) = match reply.stop {
        Stop::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Refused => ("incomplete", json!({"reason": "content_filter"})),
        Stop::Finished | Stop::Paused => ("completed", Value::Null),
    };
    response["status"] = status.into();
    response["incomplete_details"] = details;
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    let numbered = |(number, mut event): (usize, Value)| {
        event["sequence_number"] = number.into();
        named(event)
    };
    let mut events: Vec<_> = events.into_iter().enumerate().map(numbered).collect();
    Stream {
        ending: events.split_off(events.len() - 1),
        events,
        whole: response,
    }
}
