use serde_json::{Value, json};

use super::{Reply, Stream, halves, named, signature};
use crate::turn::{Part, Stop};

pub fn stream(reply: &Reply) -> Stream {
    let mut message = json!({
        "id": reply.id("msg", 0), "type": "message", "role": "assistant", "model": reply.model,
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": reply.input_tokens, "output_tokens": 0,
            "cache_read_input_tokens": reply.cached_tokens, "cache_creation_input_tokens": 0,
        },
    });
    let mut events = vec![named(json!({"type": "message_start", "message": message}))];
    let mut content = Vec::new();
    for (index, part) in reply.parts.iter().enumerate() {
        let deltas = |kind: &str, field: &str, text| {
            halves(text)
                .map(|half| json!({"type": kind, field: half}))
                .to_vec()
        };
        let (start, deltas, whole) = match part {
            Part::Text(text) => (
                json!({"type": "text", "text": ""}),
                deltas("text_delta", "text", text),
                json!({"type": "text", "text": text}),
            ),
            Part::Reasoning(text) => {
                let mut deltas = deltas("thinking_delta", "thinking", text);
                deltas.push(json!({"type": "signature_delta", "signature": signature(text)}));
                let whole =
                    json!({"type": "thinking", "thinking": text, "signature": signature(text)});
                (
                    json!({"type": "thinking", "thinking": "", "signature": ""}),
                    deltas,
                    whole,
                )
            }
            Part::Call { name, arguments } => {
                let block = |input| json!({"type": "tool_use", "id": reply.id("toolu", index), "name": name, "input": input});
                let input: Value = serde_json::from_str(arguments).unwrap_or_default();
                (
                    block(json!({})),
                    deltas("input_json_delta", "partial_json", arguments),
                    block(input),
                )
            }
        };
        events.push(named(
            json!({"type": "content_block_start", "index": index, "content_block": start}),
        ));
        events.extend(deltas.iter().map(|delta| {
            named(json!({"type": "content_block_delta", "index": index, "delta": delta}))
        }));
        events.push(named(json!({"type": "content_block_stop", "index": index})));
        content.push(whole);
    }
    let reason = match reply.stop {
        Stop::Finished if reply.has_calls() => "tool_use",
        Stop::Finished => "end_turn",
        Stop::Length => "max_tokens",
        Stop::Refused => "refusal",
        Stop::Paused => "pause_turn",
    };
    let ending = vec![
        named(json!({
            "type": "message_delta",
            "delta": {"stop_reason": reason, "stop_sequence": null},
            "usage": {"output_tokens": reply.output_tokens},
        })),
        named(json!({"type": "message_stop"})),
    ];
    message["content"] = content.into();
    message["stop_reason"] = reason.into();
    message["usage"]["output_tokens"] = reply.output_tokens.into();
    Stream {
        events,
        ending,
        whole: message,
    }
}
