//! `CallTool`: how a model calls a tool that is not in its fixed list.

use serde_json::{Value, json};

use crate::{
    model::{Arguments, ToolCall, ToolSpec},
    worker::tools::{coerce, spec},
};

const DISPATCHER: &str = "CallTool";

pub(super) fn dispatcher_spec() -> ToolSpec {
    let properties = json!({"name": {"type": "string"}, "input": {"type": "object"}});
    spec(
        DISPATCHER,
        "Call a tool that ToolSearch described.",
        properties,
        &["name", "input"],
    )
}

/// The tool that a call is really for, and its input.
pub(super) fn addressee(call: &ToolCall) -> (&str, Result<Value, String>) {
    let Arguments::Object(input) = &call.input else {
        return (
            &call.name,
            Err(
                "The call was not run: its arguments were cut off or are not a JSON object.".into(),
            ),
        );
    };
    if call.name != DISPATCHER {
        return (&call.name, Ok(Value::Object(input.clone())));
    }
    let mut inner = input.get("input").cloned().unwrap_or(json!({}));
    coerce(&mut inner, &json!({"type": "object"}));
    match (input.get("name").and_then(Value::as_str), inner) {
        (Some(name), input @ Value::Object(_)) => (name, Ok(input)),
        _ => (
            DISPATCHER,
            Err("CallTool needs `name`, a string, and `input`, an object.".into()),
        ),
    }
}
