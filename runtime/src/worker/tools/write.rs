//! The Write tool.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput,
    encoding::in_style_of,
    file_change::{Extent, change_file},
    input::settle_path,
    parse_input, spec,
    tool::ToolError,
};
use crate::{model::ToolSpec, policy::Access};

pub struct Write;

#[derive(Deserialize)]
struct Input<'a> {
    file_path: &'a str,
    content: &'a str,
}

#[async_trait]
impl Tool for Write {
    fn name(&self) -> &str {
        "Write"
    }

    fn spec(&self) -> ToolSpec {
        let description = "Create or overwrite a file, making its folders.";
        let properties = json!({"file_path": {"type": "string"}, "content": {"type": "string"}});
        spec(
            self.name(),
            description,
            properties,
            &["file_path", "content"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        let text = parse_input::<Input>(input)?.content.to_owned();
        Ok(Access::Write {
            path: settle_path(input, "file_path", cx)?,
            text,
        })
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        write(&input, cx).into()
    }
}

fn write(input: &Json, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let Input { file_path, content } = parse_input(input)?;
    let path = Path::new(file_path);
    let shown = cx.show(path);
    let mut remark = "";
    let changed = change_file(path, Extent::Whole, cx, |old, charset| {
        charset.admit(content, &shown)?;
        let styled = in_style_of(old.unwrap_or_default(), content);
        if styled != content {
            remark = " It keeps its CRLF line endings or byte order mark.";
        }
        Ok(styled.into())
    })?;
    let (kind, verb) = if changed.before.is_some() {
        ("update", "Replaced")
    } else {
        ("create", "Created")
    };
    let response =
        changed.describe(json!({"type": kind, "filePath": file_path, "content": content}));
    Ok(ToolOutput::with_response(
        format!("{verb} {shown}.{remark}"),
        response,
    ))
}
