//! The conversations of a run in Claude Code's transcript format, for hooks and later steps to read.

use std::{
    borrow::Cow,
    io::{self, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Entry, Event, Replied, StepKey, ToolOutcome};
use crate::model::{Role, Usage};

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
            Event::Prompted { step, role, text } => (step, role, Message::Prompt { content: text }),
            Event::Replied(reply) => (&reply.step, &reply.role, Message::of_reply(reply)),
            Event::ToolFinished(run) => {
                let result = Block::ToolResult {
                    tool_use_id: &run.id,
                    content: &run.output,
                    is_error: run.outcome != ToolOutcome::Succeeded,
                };
                (&run.step, &run.role, Message::Result { content: [result] })
            }
            _ => return Ok(()),
        };
        let path = match role {
            Role::Worker => Self::path(&self.run_dir),
            Role::Subagent { id, .. } => Self::subagent_path(&self.run_dir, id),
            Role::Judge | Role::Summariser => return Ok(()),
        };
        let line = Line {
            r#type: match message {
                Message::Assistant { .. } => "assistant",
                _ => "user",
            },
            step,
            message,
            is_sidechain: *role != Role::Worker,
            session_id: &self
                .run_dir
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
            timestamp: entry.at,
        };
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    r#type: &'static str,
    step: &'a StepKey,
    message: Message<'a>,
    is_sidechain: bool,
    session_id: &'a str,
    timestamp: Timestamp,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    #[serde(rename = "user")]
    Prompt { content: &'a str },
    #[serde(rename = "user")]
    Result { content: [Block<'a>; 1] },
    Assistant {
        r#type: &'static str,
        model: &'a str,
        content: Vec<Block<'a>>,
        stop_reason: &'static str,
        usage: &'a Usage,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Cow<'a, Map<String, Value>>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        is_error: bool,
    },
}

impl<'a> Message<'a> {
    fn of_reply(reply: &'a Replied) -> Self {
        let text = (!reply.text.is_empty()).then_some(Block::Text { text: &reply.text });
        let calls = reply.calls.iter().map(|call| Block::ToolUse {
            id: &call.id,
            name: &call.name,
            input: call.input.fields(),
        });
        Self::Assistant {
            r#type: "message",
            model: &reply.model,
            content: text.into_iter().chain(calls).collect(),
            stop_reason: if reply.calls.is_empty() {
                "end_turn"
            } else {
                "tool_use"
            },
            usage: &reply.usage,
        }
    }
}
