//! A server's tool, as the gate and the model see it.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value as Json, json};

use super::servers::Client;
use crate::{
    model::{Image, ToolSpec},
    process::{Masker, clip},
    tools::{Access, Tool, ToolContext, ToolOutput, image_from},
};

/// The model services take no longer name.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 4000;

pub(super) struct McpTool {
    /// `mcp__server__tool` in full, as rules and hooks write it.
    name: String,
    tool: rmcp::model::Tool,
    client: Arc<Client>,
}

impl McpTool {
    pub fn all(client: &Arc<Client>, tools: Vec<rmcp::model::Tool>) -> Vec<Arc<dyn Tool>> {
        let mut taken = HashSet::new();
        let wrap = |tool: rmcp::model::Tool| {
            let mut name = format!("mcp__{}__{}", client.server, sanitize(&tool.name));
            // Names such as `a.b` and `a/b` come out the same.
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            Arc::new(Self { name, tool, client: client.clone() }) as Arc<dyn Tool>
        };
        tools.into_iter().map(wrap).collect()
    }
}

#[async_trait]
impl Tool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> ToolSpec {
        let mut schema = (*self.tool.input_schema).clone();
        schema.shift_remove("$schema");
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        let description =
            clip(self.tool.description.as_deref().unwrap_or_default(), LONGEST_DESCRIPTION).into();
        ToolSpec { name: shorten(&self.name), description, input_schema: schema.into() }
    }

    fn prepare(&self, _: &mut Json, _: &ToolContext) -> Result<Access, String> {
        // A server's own word that a tool only reads is no guarantee.
        Ok(Access::Opaque)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        let output = self.client.call_for_model(&self.tool.name, input, &cx.processes).await;
        ToolOutput { text: cx.fit(&output.text), ..output }
    }
}

pub(super) fn sanitize(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn shorten(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.into();
    }
    format!("{}_{}", &name[..LONGEST_NAME - 9], &blake3::hash(name.as_bytes()).to_hex()[..8])
}

pub(super) fn output_of(result: CallToolResult, masker: &Masker) -> ToolOutput {
    let mut image: Option<Image> = None;
    let mut part = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Image(sent) if image.is_none() => {
            image = STANDARD.decode(&sent.data).ok().as_deref().and_then(image_from);
            if image.is_some() { "[An image]" } else { "[An image that can't be shown]" }.into()
        }
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[A binary resource]".into(),
        },
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        _ => "[Content that can't be shown]".into(),
    };
    let mut parts: Vec<_> = result.content.iter().map(&mut part).collect();
    if parts.is_empty() {
        parts.push(result.structured_content.as_ref().map_or("(no output)".into(), Json::to_string));
    }
    let mut response = json!(result.content);
    masker.mask_json(&mut response);
    let text = masker.mask(&parts.join("\n")).into_owned();
    ToolOutput { text, is_error: result.is_error == Some(true), response, image }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_fit_and_stay_apart() {
        let names = ["a", "b"].map(|end| shorten(&sanitize(&format!("{}é.{end}", "x".repeat(70)))));
        assert_eq!(names.each_ref().map(String::len), [64, 64]);
        assert_ne!(names[0], names[1]);
    }
}
