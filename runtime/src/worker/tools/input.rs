//! Describing a tool's input, and reading it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::ToolContext;
use crate::model::ToolSpec;

/// A tool whose input is an object with these `properties`, each a JSON Schema.
pub fn spec(name: &str, description: &str, properties: Json, required: &[&str]) -> ToolSpec {
    let input_schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec {
        name: name.into(),
        description: description.into(),
        input_schema,
    }
}

/// Reads a tool's input. The error is worded for the model, and names the field.
pub fn parse_input<'a, T: Deserialize<'a>>(input: &'a Json) -> Result<T, String> {
    serde_path_to_error::deserialize(input).map_err(|cause| match cause.path().iter().next() {
        Some(_) => format!("Invalid input: {cause}"),
        None => format!("Invalid input: {}", cause.inner()),
    })
}

/// Makes the path in `field` absolute, so that hooks, rules and the tool all see the same one.
/// A missing path is the workspace.
pub(super) fn settle_path(
    input: &mut Json,
    field: &str,
    cx: &ToolContext,
) -> Result<PathBuf, String> {
    let path = absolute(Path::new(input[field].as_str().unwrap_or_default()), cx);
    let fields = input
        .as_object_mut()
        .ok_or("Invalid input: expected an object")?;
    fields.insert(field.into(), path.to_string_lossy().into());
    Ok(path)
}

pub(super) fn absolute(written: &Path, cx: &ToolContext) -> PathBuf {
    let in_home = written
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(Path::new(&cx.processes.var("HOME")?).join(rest)));
    crate::base::path::normalize(&in_home.unwrap_or_else(|| cx.root.join(written)))
}
