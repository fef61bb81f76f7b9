//! The conversations of a run in Claude Code's transcript format, for hooks and later steps to read.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value as Json, json};

use super::{Entry, Event, Replied, ToolOutcome};
use crate::model::{Arguments, Role};

pub struct Transcript {
    run_dir: PathBuf,
    /// The file that got the last line, and most likely gets the next.
    open: Option<fs_err::File>,
}

impl Transcript {
    pub fn new(run_dir: &Path) -> Self {
        Self {
            run_dir: run_dir.to_owned(),
            open: None,
        }
    }

    /// The folder of all the run's transcripts.
    pub fn dir(run_dir: &Path) -> PathBuf {
        run_dir.join("transcripts")
    }

    /// The transcript of the steps' own conversations. Each line names its step.
    pub fn path(run_dir: &Path) -> PathBuf {
        Self::dir(run_dir).join("main.jsonl")
    }

    pub fn subagent_path(run_dir: &Path, id: &str) -> PathBuf {
        let name = id.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        Self::dir(run_dir).join(format!("agent-{name}.jsonl"))
    }

    /// Writes the entry if it is part of a conversation. Judges and summarisers are left out.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let (step, role, message) = match &entry.event {
            Event::Prompted { step, role, text } => {
                (step, role, json!({"role": "user", "content": text}))
            }
            Event::Replied(reply) => (&reply.step, &reply.role, assistant_message(reply)),
            Event::ToolFinished(run) => {
                let result = json!({
                    "type": "tool_result",
                    "tool_use_id": run.id,
                    "content": run.output,
                    "is_error": run.outcome != ToolOutcome::Succeeded,
                });
                (
                    &run.step,
                    &run.role,
                    json!({"role": "user", "content": [result]}),
                )
            }
            _ => return Ok(()),
        };
        let path = match role {
            Role::Worker => Self::path(&self.run_dir),
            Role::Subagent { id, .. } => Self::subagent_path(&self.run_dir, id),
            Role::Judge | Role::Summariser => return Ok(()),
        };
        let line = json!({
            "type": message["role"],
            "step": step,
            "message": message,
            "isSidechain": *role != Role::Worker,
            "sessionId": self.run_dir.file_name().unwrap_or_default().to_string_lossy(),
            "timestamp": entry.at,
        });
        let file = match &mut self.open {
            Some(file) if file.path() == path => file,
            open => {
                fs_err::create_dir_all(Self::dir(&self.run_dir))?;
                open.insert(
                    fs_err::OpenOptions::new()
                        .create(true)
                        .append(true)
                        .open(path)?,
                )
            }
        };
        let mut line = serde_json::to_vec(&line)?;
        line.push(b'\n');
        // One write, so that a hook reading alongside never sees half a line.
        file.write_all(&line)
    }
}

fn assistant_message(reply: &Replied) -> Json {
    let text = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let calls = reply.calls.iter().map(|call| {
        let input = match &call.input {
            Arguments::Object(input) => json!(input),
            Arguments::Malformed(_) => json!({}),
        };
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    });
    json!({
        "role": "assistant",
        "type": "message",
        "model": reply.model,
        "content": text.into_iter().chain(calls).collect::<Json>(),
        "stop_reason": if reply.calls.is_empty() { "end_turn" } else { "tool_use" },
        "usage": reply.usage,
    })
}
