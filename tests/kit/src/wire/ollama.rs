use serde_json::{Value, json};

use super::{Reply, Stream, halves};
use crate::turn::{Part, Stop};

pub fn stream(reply: &Reply) -> Stream {
    let line = |field: &str, value: Value| {
        let mut message = json!({"role": "assistant", "content": ""});
        message[field] = value;
        json!({"model": reply.model, "created_at": "2027-01-01T00:00:00Z", "message": message, "done": false})
    };
    let mut events = Vec::new();
    for part in reply.parts {
        match part {
            Part::Text(text) => {
                events.extend(halves(text).map(|half| line("content", half.into())))
            }
            Part::Reasoning(text) => {
                events.extend(halves(text).map(|half| line("thinking", half.into())))
            }
            Part::Call { name, arguments } => {
                let arguments = arguments.parse::<Value>().unwrap_or_default();
                events.push(line(
                    "tool_calls",
                    json!([{"function": {"name": name, "arguments": arguments}}]),
                ));
            }
        }
    }
    let mut last = line("content", "".into());
    last["done"] = true.into();
    last["done_reason"] = if reply.stop == Stop::Length {
        "length"
    } else {
        "stop"
    }
    .into();
    last["prompt_eval_count"] = (reply.input_tokens + reply.cached_tokens).into();
    last["eval_count"] = reply.output_tokens.into();
    Stream {
        events: events.iter().map(|event| format!("{event}\n")).collect(),
        ending: vec![format!("{last}\n")],
        whole: last,
    }
}
