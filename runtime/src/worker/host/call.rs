//! A host's tool call, in the terms that rules and hooks are written in.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillrun_grammar::INERT_TOOLS;

use super::patch;
use crate::{
    base::shell::{Clarity, Script, is_among},
    policy::{Access, Decision, Refusal, Rights},
    record::FINISH_STEP,
    worker::gate::Call,
};

/// The hosts' own tools that only talk, plan, or look after a subagent, whose calls are judged one by one.
const HOST_INERT_TOOLS: &str = "EnterPlanMode ExitPlanMode ListAgents ReportFindings close_agent list_agent_models \
    message_user request_user_input resume_agent send_input sleep tool_search update_plan wait wait_agent";
/// The commands of skillrun with which a model would decide for the person, or shake the run off.
const FOR_PEOPLE: &str = "attach detach host resume rewind tell undo";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostCall {
    pub id: String,
    /// The call that this one is made for, as when Codex finds a patch in a command.
    pub parent: Option<String>,
    pub tool: String,
    pub input: Value,
    pub cwd: PathBuf,
}

impl HostCall {
    /// Whether it is skillrun's FinishStep, under the name that either host or the plugin gives it.
    pub fn is_finish(&self) -> bool {
        let server = self.tool.strip_suffix(FINISH_STEP).unwrap_or_default();
        ["mcp__skillrun__", "mcp__plugin_skillrun_skillrun__"].contains(&server)
    }

    /// Whether it has no effect of its own.
    pub fn is_inert(&self) -> bool {
        INERT_TOOLS.contains(&self.tool.as_str()) || is_among(HOST_INERT_TOOLS, &self.tool)
    }

    /// Whether it changes nothing and reads only what these rights don't forbid.
    pub fn only_reads(&self, rights: &Rights) -> bool {
        let rights = rights.read_only("reading only");
        let mut parts = self.parts().into_iter();
        parts.all(|part| !matches!(part.decide(&rights), Decision::Deny(_)))
    }

    /// Whether the host will run it as a command, and not take it for a patch.
    pub fn is_command(&self) -> bool {
        matches!(self.parts()[0].access, Access::Shell { .. })
    }

    /// Each thing that it does, as the call of ours that would do the same. Never empty. What can't be made out
    /// is opaque.
    pub(super) fn parts(&self) -> Vec<Call> {
        let parts = self.known_parts().filter(|parts| !parts.is_empty());
        // Under one of our names, a rule that is meant for our tool would allow it unseen.
        let is_ours = is_among("Bash Edit Read WebFetch Write", &self.tool);
        let tool = if is_ours { "OtherTool" } else { &self.tool };
        parts.unwrap_or_else(|| vec![self.call(tool, self.input.clone(), Access::Opaque)])
    }

    /// Refuses a command that only a person may give.
    pub(super) fn overreach(&self) -> Option<Refusal> {
        let script = self.script(self.input["command"].as_str()?);
        let is_for_people = script.commands.iter().any(|command| {
            let mut arguments = command.arguments().iter();
            command.program() == Some("skillrun")
                && arguments.any(|word| is_among(FOR_PEOPLE, &word.text))
        });
        let reason = "only the user can run that, in a terminal of their own";
        is_for_people.then(|| Refusal::new("skillrun", reason))
    }

    fn known_parts(&self) -> Option<Vec<Call>> {
        let text = |field: &str| self.input[field].as_str();
        let path = |field: &str| Some(self.cwd.join(text(field)?));
        let (tool, access) = match self.tool.as_str() {
            "apply_patch" => return Some(self.edits(text("command")?)),
            "Bash" | "Monitor" => {
                let command = text("command")?;
                if let Some(patch) = self.patch_in(command) {
                    return Some(self.edits(&patch));
                }
                let command = command.to_owned();
                let cwd = self.cwd.clone();
                ("Bash", Access::Shell { command, cwd })
            }
            "Read" | "view_image" => ("Read", Access::Read(path("file_path").or(path("path"))?)),
            tool @ ("Glob" | "Grep") => {
                (tool, Access::Read(path("path").unwrap_or(self.cwd.clone())))
            }
            tool @ ("Write" | "Edit" | "MultiEdit" | "NotebookEdit") => {
                let edits = self.input["edits"].as_array().into_iter().flatten();
                let texts = [text("content"), text("new_string"), text("new_source")].into_iter();
                let texts = texts.chain(edits.map(|edit| edit["new_string"].as_str()));
                let access = Access::Write {
                    path: path("file_path").or(path("notebook_path"))?,
                    text: texts.flatten().collect(),
                };
                (tool, access)
            }
            "WebFetch" => ("WebFetch", Access::Fetch(text("url")?.parse().ok()?)),
            "WebSearch" => ("WebSearch", Access::Search(text("query")?.to_owned())),
            "Skill" => ("Skill", Access::Delegate(text("skill")?.to_owned())),
            "Agent" | "Task" | "spawn_agent" => {
                let name = text("subagent_type").unwrap_or("general-purpose");
                ("Agent", Access::Delegate(name.to_owned()))
            }
            tool if self.is_inert() => (tool, Access::Inert),
            _ => return None,
        };
        Some(vec![self.call(tool, self.input.clone(), access)])
    }

    /// The patch of a command that does nothing but hand one to `apply_patch`.
    fn patch_in(&self, command: &str) -> Option<String> {
        if !command.starts_with("apply_patch") {
            return None;
        }
        let script = self.script(command);
        let [only] = script.commands.as_slice() else {
            return None;
        };
        let is_plain = script.clarity == Clarity::Clear
            && only.written() == "apply_patch"
            && only.redirections.is_empty();
        let patch = only
            .input
            .as_ref()
            .filter(|patch| is_plain && patch.holes.is_empty());
        Some(patch?.text.clone())
    }

    fn edits(&self, patch: &str) -> Vec<Call> {
        let edit = |file: patch::PatchedFile| {
            let path = self.cwd.join(file.path);
            let input = json!({"file_path": path.to_string_lossy(), "old_string": file.removed, "new_string": file.added});
            let text = file.added;
            self.call("Edit", input, Access::Write { path, text })
        };
        patch::files(patch).into_iter().map(edit).collect()
    }

    fn script(&self, command: &str) -> Script {
        Script::parse(command, &self.cwd, Path::new("/"))
    }

    fn call(&self, tool: &str, input: Value, access: Access) -> Call {
        Call::new(tool.to_owned(), &self.id, input, access)
    }
}
