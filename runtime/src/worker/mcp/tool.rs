//! A server's tool, as the gate and the model see it.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value as Json, json};

use super::{McpError, schema::portable, servers::Server};
use crate::{
    base::{Masker, file::hex_hash, text::clip},
    model::{Image, ToolSpec},
    policy::Access,
    project::mcp_servers::sanitize,
    worker::tools::{Tool, ToolContext, ToolOutput, coerce, image_from, spec},
};

/// The model services take no longer name.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 4000;

/// One entry of a server's list of tools.
#[derive(Clone)]
pub(super) struct Description {
    /// `mcp__server__tool` in full, as rules and hooks write it. The one in `spec` may be shortened.
    pub name: String,
    pub spec: ToolSpec,
    /// The server's own name for it.
    original: String,
}

impl Description {
    pub fn all(server: &str, tools: Vec<rmcp::model::Tool>) -> Vec<Self> {
        let mut taken = HashSet::new();
        let describe = |tool: rmcp::model::Tool| {
            let mut name = format!("mcp__{server}__{}", sanitize(&tool.name));
            // Names such as `a.b` and `a/b` come out the same.
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            let description = tool.description.as_deref().unwrap_or_default();
            let spec = ToolSpec {
                name: tool_name(&name),
                description: clip(description, LONGEST_DESCRIPTION).into(),
                input_schema: portable(&tool.input_schema),
            };
            Self {
                name,
                spec,
                original: tool.name.into(),
            }
        };
        tools.into_iter().map(describe).collect()
    }
}

pub(super) struct McpTool {
    name: String,
    server: Arc<Server>,
}

impl McpTool {
    pub fn shared(server: &Arc<Server>, name: &str) -> Arc<dyn Tool> {
        Arc::new(Self {
            name: name.into(),
            server: server.clone(),
        })
    }

    async fn try_call(&self, mut input: Json, cx: &ToolContext) -> Result<ToolOutput, McpError> {
        let Some(tool) = self.server.tool(&self.name, &cx.processes).await? else {
            return Ok(ToolOutput::error(format!(
                "There is no tool named `{}`.",
                self.name
            )));
        };
        // The gate had no schema to go by if this call is what started the server.
        coerce(&mut input, &tool.spec.input_schema);
        let output = self
            .server
            .call(&tool.original, input, &cx.processes)
            .await?;
        let mut text = cx.fit(&output.text);
        let added = self.server.new_tools().await;
        if !added.is_empty() {
            text += &format!(
                "\n[New tools, which ToolSearch describes: {}]",
                clip(&added.join(", "), LONGEST_DESCRIPTION)
            );
        }
        Ok(ToolOutput { text, ..output })
    }
}

#[async_trait]
impl Tool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> ToolSpec {
        let known = self
            .server
            .started()
            .and_then(|started| started.tool(&self.name));
        known.map_or_else(
            || spec(&self.name, "Its server has not listed it.", json!({}), &[]),
            |tool| tool.spec,
        )
    }

    fn prepare(&self, _: &mut Json, _: &ToolContext) -> Result<Access, String> {
        // A server's own word that a tool only reads is no guarantee.
        Ok(Access::Opaque)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        let output = self.try_call(input, cx).await;
        output.unwrap_or_else(|error| {
            ToolOutput::error(self.server.failure.get_or_init(|| error).to_string())
        })
    }
}

/// A name that every model service takes. Where that loses letters or the end, a hash keeps names apart.
pub fn tool_name(name: &str) -> String {
    let plain = sanitize(name);
    if name.is_ascii() && plain.len() <= LONGEST_NAME {
        return plain;
    }
    let start = &plain[..plain.len().min(LONGEST_NAME - 9)];
    format!("{start}_{}", hex_hash(name, 8))
}

pub(super) fn output_of(result: CallToolResult, masker: &Masker) -> ToolOutput {
    let mut image: Option<Image> = None;
    let mut part = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Image(sent) if image.is_none() => {
            match image_from(&STANDARD.decode(&sent.data).unwrap_or_default()) {
                Ok(shown) => {
                    image = Some(shown);
                    "[An image]".into()
                }
                Err(fault) => format!("[An image that can't be shown: it {fault}]"),
            }
        }
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[A binary resource]".into(),
        },
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        _ => "[Content that can't be shown]".into(),
    };
    let mut parts: Vec<_> = result.content.iter().map(&mut part).collect();
    // A server should repeat its structured result as text, but many give only a summary there.
    let is_repeated = |structured: &Json| {
        let repeats = |text: &String| {
            let wraps_text = structured
                .as_object()
                .is_some_and(|it| it.len() == 1 && it.values().all(|value| value == text));
            wraps_text || serde_json::from_str::<Json>(text).is_ok_and(|said| said == *structured)
        };
        parts.iter().any(repeats)
    };
    if let Some(structured) = result
        .structured_content
        .as_ref()
        .filter(|it| !is_repeated(it))
    {
        parts.push(structured.to_string());
    }
    if parts.is_empty() {
        parts.push("(no output)".into());
    }
    let mut response = json!(result.content);
    masker.mask_json(&mut response);
    let text = masker.mask(&parts.join("\n")).into_owned();
    ToolOutput {
        is_error: result.is_error == Some(true),
        image,
        ..ToolOutput::with_response(text, response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_fit_and_stay_apart() {
        let names = ["a", "b"].map(|end| tool_name(&format!("{}é.{end}", "x".repeat(70))));
        assert_eq!(names.each_ref().map(String::len), [64, 64]);
        assert_ne!(names[0], names[1]);
        assert_ne!(tool_name("部署"), tool_name("发布"));
    }
}
