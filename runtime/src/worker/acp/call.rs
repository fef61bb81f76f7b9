//! An outside agent's tool call, in the terms that rules and hooks are written in.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    ContentBlock, ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::{Value, json};
use url::Url;

use crate::{base::shell::is_among, policy::Access, worker::gate::Call};

/// All that the agent has said of one call so far.
pub struct AgentCall {
    fields: ToolCall,
    /// What a command has printed, from agents that send it piece by piece.
    printed: String,
}

impl AgentCall {
    pub fn new(update: &ToolCallUpdate) -> Self {
        Self {
            fields: ToolCall::new(update.tool_call_id.clone(), ""),
            printed: String::new(),
        }
    }

    pub fn update(&mut self, update: ToolCallUpdate) {
        let pieces = update
            .meta
            .iter()
            .flatten()
            .filter(|(key, _)| key.starts_with("terminal_output"));
        self.printed
            .extend(pieces.filter_map(|(_, piece)| piece["data"].as_str()));
        self.fields.update(update.fields);
    }

    fn exit_code(&self) -> Option<i64> {
        self.fields.raw_output.as_ref()?["exit_code"].as_i64()
    }

    /// Whether the agent says that it is running, or that its command exited.
    pub fn has_started(&self) -> bool {
        self.fields.status == ToolCallStatus::InProgress || self.exit_code().is_some()
    }

    /// Whether it succeeded, once it has ended.
    pub fn ending(&self) -> Option<bool> {
        match self.fields.status {
            ToolCallStatus::Completed => Some(self.exit_code().unwrap_or(0) == 0),
            ToolCallStatus::Failed => Some(false),
            _ => None,
        }
    }

    pub fn output(&self) -> String {
        let texts = self
            .fields
            .content
            .iter()
            .filter_map(|content| match content {
                ToolCallContent::Content(content) => match &content.content {
                    ContentBlock::Text(text) => Some(text.text.as_str()),
                    _ => None,
                },
                _ => None,
            });
        match &self.fields.raw_output {
            _ if !self.printed.is_empty() => self.printed.clone(),
            Some(Value::String(text)) => text.clone(),
            Some(other) if texts.clone().next().is_none() => other.to_string(),
            _ => texts.collect::<Vec<_>>().join("\n"),
        }
    }

    /// Each thing that it does, as the call of ours that would do the same. Never empty. What can't be made out is
    /// opaque, and allowed only by a rule that names it.
    pub fn parts(&self, root: &Path) -> Vec<Call> {
        let name = self.fields.name.as_deref();
        let title = &self.fields.title;
        let raw = self
            .fields
            .raw_input
            .clone()
            .filter(Value::is_object)
            .unwrap_or(json!({}));
        let id = self.fields.tool_call_id.to_string();
        let part = |tool: &str, field: &str, value: &str, access| {
            let mut input = raw.clone();
            input[field] = value.into();
            Call::new(tool.into(), &id, input, access)
        };
        let mut paths = self.paths(root, &raw);
        if paths.is_empty() && self.fields.kind == ToolKind::Search {
            paths.push(root.to_owned());
        }
        let files = |tools: &[&str], field, access: &dyn Fn(PathBuf) -> Access| {
            // Claude's names are ours already, and so are its inputs.
            let tool = name.filter(|name| tools.contains(name)).unwrap_or(tools[0]);
            let each =
                |path: &PathBuf| part(tool, field, &path.to_string_lossy(), access(path.clone()));
            paths.iter().map(each).collect()
        };

        let parts: Vec<_> = match (self.fields.kind, command_of(&raw["command"])) {
            _ if name.is_some_and(|name| name.starts_with("mcp")) => Vec::new(),
            (ToolKind::Execute | ToolKind::Read | ToolKind::Search, Some(command)) => {
                let cwd = raw["cwd"]
                    .as_str()
                    .map_or(root.into(), |cwd| root.join(cwd));
                let access = Access::Shell {
                    command: command.clone(),
                    cwd,
                };
                vec![part("Bash", "command", &command, access)]
            }
            (ToolKind::Edit | ToolKind::Delete | ToolKind::Move, _) => {
                let write = |path: PathBuf| Access::Write {
                    text: self.written(root, &path, &raw),
                    path,
                };
                files(&["Edit", "Write"], "file_path", &write)
            }
            (ToolKind::Read, _) => files(&["Read"], "file_path", &Access::Read),
            (ToolKind::Search, _) => files(&["Grep", "Glob"], "path", &Access::Read),
            (ToolKind::Think, _) => vec![part("Think", "description", title, Access::Inert)],
            (ToolKind::Fetch, _) => {
                let fetch =
                    |url: Url| part("WebFetch", "url", url.as_str(), Access::Fetch(url.clone()));
                Vec::from_iter(
                    raw["url"]
                        .as_str()
                        .and_then(|url| url.parse().ok())
                        .map(fetch),
                )
            }
            _ => Vec::new(),
        };
        if !parts.is_empty() {
            return parts;
        }
        // Under one of our names, a rule that is meant for our tool would allow it unseen.
        let tool = name.filter(|name| !is_among("Bash Edit Glob Grep Read WebFetch Write", name));
        let tool = tool.unwrap_or("OtherTool");
        vec![part(tool, "description", title, Access::Opaque)]
    }

    fn paths(&self, root: &Path, raw: &Value) -> Vec<PathBuf> {
        let given = ["file_path", "path"]
            .into_iter()
            .filter_map(|field| raw[field].as_str())
            .map(Path::new);
        let located = self
            .fields
            .locations
            .iter()
            .map(|location| location.path.as_path());
        let mut paths: Vec<_> = given
            .chain(located)
            .chain(self.diffs().map(|(path, _)| path))
            .map(|path| root.join(path))
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }

    fn written(&self, root: &Path, path: &Path, raw: &Value) -> String {
        let diffs = self
            .diffs()
            .filter(|(changed, _)| root.join(changed) == path)
            .map(|(_, text)| text);
        raw["content"]
            .as_str()
            .or(raw["new_string"].as_str())
            .map_or_else(|| diffs.collect(), Into::into)
    }

    fn diffs(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.fields
            .content
            .iter()
            .filter_map(|content| match content {
                ToolCallContent::Diff(diff) => Some((diff.path.as_path(), diff.new_text.as_str())),
                _ => None,
            })
    }
}

/// A command is a script, or the words of one, often those that hand a script to a shell.
fn command_of(command: &Value) -> Option<String> {
    if let Some(script) = command.as_str() {
        return Some(script.into());
    }
    let words: Vec<_> = command
        .as_array()?
        .iter()
        .map(Value::as_str)
        .collect::<Option<_>>()?;
    let is_shell = |program: &str| {
        let name = program
            .strip_prefix("/bin/")
            .or(program.strip_prefix("/usr/bin/"))
            .unwrap_or(program);
        ["bash", "sh", "zsh"].contains(&name)
    };
    match words[..] {
        [] => None,
        [program, "-c" | "-lc", script] if is_shell(program) => Some(script.into()),
        _ => shlex::try_join(words).ok(),
    }
}
