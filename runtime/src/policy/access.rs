//! What a call would touch, in the terms that permission rules are written in.

use std::path::PathBuf;

/// What a tool call would read, write, run or reach.
#[derive(Debug, Clone, PartialEq)]
pub enum Access {
    /// It has no effect of its own: asking, planning, loading a tool's description.
    Inert,
    /// It starts a subagent or a skill of this name, whose own calls are judged one by one.
    Delegate(String),
    /// It reads or searches this absolute path. Links are not yet resolved.
    Read(PathBuf),
    /// It writes `text` into the file at this absolute path.
    Write {
        path: PathBuf,
        text: String,
    },
    Shell {
        command: String,
        cwd: PathBuf,
    },
    Fetch(url::Url),
    /// It has the model's provider search the web for this.
    Search(String),
    /// Its effects are unknown, as with an MCP tool. Only a rule that names it allows it.
    Opaque,
}
