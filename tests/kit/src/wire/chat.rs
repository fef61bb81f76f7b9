use serde_json::{Value, json};

use super::{Reply, Stream, halves, unnamed};
use crate::turn::{Part, Stop};

pub fn stream(reply: &Reply) -> Stream {
    let envelope = |object: &str, choices: Value, usage: &Value| {
        json!({
            "id": reply.id("chatcmpl", 0), "object": object, "created": 1, "model": reply.model,
            "choices": choices, "usage": usage,
        })
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": reason}]);
        unnamed(envelope("chat.completion.chunk", choices, &Value::Null))
    };
    let mut events = vec![chunk(json!({"role": "assistant", "content": ""}), None)];
    let mut content = String::new();
    let mut calls = Vec::new();
    for part in reply.parts {
        match part {
            Part::Text(text) => {
                events.extend(halves(text).map(|half| chunk(json!({"content": half}), None)));
                content += text;
            }
            Part::Reasoning(text) => {
                events.extend(
                    halves(text).map(|half| chunk(json!({"reasoning_content": half}), None)),
                );
            }
            Part::Call { name, arguments } => {
                let index = calls.len();
                let call = |arguments: &str| {
                    json!({
                        "index": index, "id": reply.id("call", index), "type": "function",
                        "function": {"name": name, "arguments": arguments},
                    })
                };
                let more = halves(arguments)
                    .map(|half| json!({"index": index, "function": {"arguments": half}}));
                events.extend(
                    [call("")]
                        .iter()
                        .chain(&more)
                        .map(|call| chunk(json!({"tool_calls": [call]}), None)),
                );
                calls.push(call(arguments));
            }
        }
    }
    let reason = match reply.stop {
        Stop::Length => "length",
        Stop::Refused => "content_filter",
        _ if reply.has_calls() => "tool_calls",
        _ => "stop",
    };
    let prompt = reply.input_tokens + reply.cached_tokens;
    let usage = json!({
        "prompt_tokens": prompt, "completion_tokens": reply.output_tokens,
        "total_tokens": prompt + reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    });
    let ending = vec![
        chunk(json!({}), Some(reason)),
        unnamed(envelope("chat.completion.chunk", json!([]), &usage)),
        "data: [DONE]\n\n".to_owned(),
    ];
    let message = json!({"role": "assistant", "content": content, "tool_calls": calls});
    let choices = json!([{"index": 0, "message": message, "finish_reason": reason}]);
    Stream {
        events,
        ending,
        whole: envelope("chat.completion", choices, &usage),
    }
}
