//! What a host tells a hook, in one form for both hosts.

use std::{
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillrun_runtime::{config::HostAgent, worker::host::HostCall};

/// How far back in Codex's transcript a command that has just ended is looked for.
const TRANSCRIPT_TAIL_BYTES: u64 = 4 << 20;

/// A hook's standard input.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    pub session_id: String,
    pub hook_event_name: String,
    pub cwd: PathBuf,
    pub permission_mode: Option<String>,
    /// Set for a subagent.
    pub agent_id: Option<String>,
    pub prompt: String,
    pub command_name: String,
    pub command_args: String,
    pub tool_name: String,
    pub tool_input: Value,
    transcript_path: Option<PathBuf>,
    tool_use_id: String,
    parent_tool_use_id: Option<String>,
    tool_response: Value,
    error: Option<String>,
    last_assistant_message: Option<String>,
    background_tasks: Option<Vec<Value>>,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The person has typed something that starts no run.
    Prompt,
    Call {
        call: HostCall,
        by_subagent: bool,
    },
    Result {
        call: HostCall,
        by_subagent: bool,
        text: String,
        is_error: bool,
        response: Value,
    },
    Stop {
        last_words: String,
        /// The host will wake the model when its subagents or commands end.
        will_wake: bool,
    },
    SettingsChanged,
    SessionEnd,
}

impl Input {
    /// The main conversation's prompt. A subagent's task is submitted as one too.
    pub fn submitted_prompt(&self) -> Option<&str> {
        let is_prompt = self.hook_event_name == "UserPromptSubmit" && self.agent_id.is_none();
        is_prompt.then(|| self.prompt.trim())
    }

    /// A prompt that is surely the person's. One in tags may be the host's own notification.
    pub fn typed_prompt(&self) -> Option<&str> {
        self.submitted_prompt()
            .filter(|prompt| !prompt.starts_with('<'))
    }

    /// None for what a run has no use for.
    pub fn event(&self, agent: HostAgent) -> Option<Event> {
        Some(match self.hook_event_name.as_str() {
            "UserPromptSubmit" => self.typed_prompt().map(|_| Event::Prompt)?,
            "PreToolUse" => Event::Call {
                call: self.call(),
                by_subagent: self.agent_id.is_some(),
            },
            "PostToolUse" | "PostToolUseFailure" => {
                let (text, is_error) = self.result(agent);
                Event::Result {
                    call: self.call(),
                    by_subagent: self.agent_id.is_some(),
                    text,
                    is_error,
                    response: self.tool_response.clone(),
                }
            }
            "Stop" => Event::Stop {
                last_words: self.last_assistant_message.clone().unwrap_or_default(),
                will_wake: self
                    .background_tasks
                    .as_ref()
                    .is_some_and(|tasks| !tasks.is_empty()),
            },
            "ConfigChange" => Event::SettingsChanged,
            "SessionEnd" => Event::SessionEnd,
            _ => return None,
        })
    }

    pub fn call(&self) -> HostCall {
        HostCall {
            id: self.tool_use_id.clone(),
            parent: self.parent_tool_use_id.clone(),
            tool: self.tool_name.clone(),
            input: self.tool_input.clone(),
            cwd: self.cwd.clone(),
        }
    }

    /// What the call gave, and whether it failed. A command that is not known to have exited 0 has failed.
    fn result(&self, agent: HostAgent) -> (String, bool) {
        let response = &self.tool_response;
        if self.hook_event_name == "PostToolUseFailure" {
            return (self.error.clone().unwrap_or_default(), true);
        }
        let text = response
            .as_str()
            .map_or_else(|| response.to_string(), str::to_owned);
        match (agent, self.tool_name.as_str()) {
            (HostAgent::Claude, "Bash" | "Monitor") => {
                let streams =
                    ["stdout", "stderr"].map(|name| response[name].as_str().unwrap_or_default());
                let text = streams.join("\n").trim_end().to_owned();
                if self.tool_name == "Monitor" || !response["backgroundTaskId"].is_null() {
                    return (
                        text + "\nIt runs in the background, so its result is not known.",
                        true,
                    );
                }
                // Claude Code takes some statuses other than 0 for success, such as that of a grep with no match.
                let has_status = !response["returnCodeInterpretation"].is_null();
                (text, has_status || response["interrupted"] == true)
            }
            (HostAgent::Codex, "Bash") => {
                let transcript = self.transcript_path.as_deref();
                match transcript.and_then(|path| exit_code(path, &self.tool_use_id)) {
                    Some(0) => (text, false),
                    Some(code) => (format!("{text}\nExit code {code}"), true),
                    None => (text + "\nCodex did not record its exit code.", true),
                }
            }
            _ => (text, response["isError"] == true),
        }
    }
}

/// Codex tells a hook no exit code, but has just written it to its transcript.
fn exit_code(transcript: &Path, call: &str) -> Option<i64> {
    let mut file = std::fs::File::open(transcript).ok()?;
    let start = file
        .metadata()
        .ok()?
        .len()
        .saturating_sub(TRANSCRIPT_TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    let lines = tail
        .rsplit(|&byte| byte == b'\n')
        .filter_map(|line| str::from_utf8(line).ok());
    lines.filter(|line| line.contains(call)).find_map(|line| {
        let entry: Value = serde_json::from_str(line).ok()?;
        let item = &entry["payload"]["item"];
        item["exit_code"].as_i64().filter(|_| item["id"] == call)
    })
}
