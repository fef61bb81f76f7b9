//! The entries that skillrun has in a host's JSON settings.

use std::io;

use serde_json::{Map, Value, json};

use super::{Installation, Launcher, json_file::JsonFile};
use crate::{
    base::text::shell_word,
    config::{
        HostAgent,
        host_agent::{SERVER_ARGUMENTS, is_attached_hook, is_attached_server},
    },
    worker::host::parse_host_json,
};

pub(super) const SERVER: &str = "skillrun";
pub(super) const TAKEN: &str = "another MCP server is called `skillrun`; rename it";
/// A hook or a FinishStep call waits for checks and commands, which have their own deadlines.
pub(super) const WAIT_SECONDS: i64 = 24 * 3600;
const ACCEPT_FLAG: &str = " --accept-unenforced";
const FINISH_RULE: &str = "mcp__skillrun__FinishStep";
/// Claude Code would otherwise let its model go on after two minutes of a check.
const BACKGROUND_VARIABLE: &str = "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS";

const EVENTS: [&str; 5] = [
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "Stop",
    "SessionEnd",
];
const CLAUDE_EVENTS: [&str; 3] = ["UserPromptExpansion", "PostToolUseFailure", "ConfigChange"];

pub(super) struct Entries<'a> {
    pub agent: HostAgent,
    pub installation: Installation,
    pub launcher: &'a Launcher,
}

impl Entries<'_> {
    /// Its group of hooks for this event, if the host has the event.
    fn group(&self, event: &str) -> Option<Value> {
        let is_fired = self.agent == HostAgent::Claude || EVENTS.contains(&event);
        is_fired.then(|| json!({"hooks": [self.handler(event)]}))
    }

    fn claude_server(&self) -> Value {
        json!({"type": "stdio", "command": self.launcher.program, "args": SERVER_ARGUMENTS, "alwaysLoad": true})
    }

    fn handler(&self, event: &str) -> Value {
        let program = shell_word(&self.launcher.program);
        let arguments = self.agent.hook_arguments() + self.installation.name();
        let flag = if self.launcher.accepts_unenforced {
            ACCEPT_FLAG
        } else {
            ""
        };
        // Once skillrun is uninstalled, the hook says nothing.
        let command =
            format!("command -v {program} >/dev/null || exit 0; exec {program}{arguments}{flag}");
        let timeout = if event == "SessionEnd" {
            3
        } else {
            WAIT_SECONDS
        };
        let mut handler = json!({"type": "command", "command": command, "timeout": timeout});
        if event == "PreToolUse" {
            handler["onFailure"] = "block".into();
        }
        handler
    }
}

/// The launcher that the first of skillrun's hooks in these settings was written for.
pub(super) fn launcher_in(settings: &Value, agent: HostAgent) -> Option<Launcher> {
    let groups = settings["hooks"]
        .as_object()?
        .values()
        .filter_map(Value::as_array)
        .flatten();
    let mut handlers = groups
        .filter_map(|group| group["hooks"].as_array())
        .flatten();
    let command = handlers.find(|handler| is_attached_hook(handler))?["command"].as_str()?;
    let (before, _) = command.split_once(&agent.hook_arguments())?;
    Some(Launcher {
        program: shlex::split(before)?.pop()?,
        accepts_unenforced: command.ends_with(ACCEPT_FLAG),
    })
}

/// Codex remembers its trust in a hook by position, so ours is appended once and then stays where it is.
pub(super) fn set_hooks(file: &mut JsonFile, entries: Option<&Entries>) -> io::Result<()> {
    for event in EVENTS.into_iter().chain(CLAUDE_EVENTS) {
        let mut wanted = entries.and_then(|entries| entries.group(event));
        file.edit(&["hooks", event], |groups: &mut Vec<Value>| {
            groups.retain_mut(|group| {
                let Some(handlers) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                    return true;
                };
                let had_any = !handlers.is_empty();
                handlers.retain(|handler| !is_attached_hook(handler));
                if !had_any || !handlers.is_empty() {
                    return true;
                }
                wanted.take().map(|ours| *group = ours).is_some()
            });
            groups.extend(wanted);
        })?;
    }
    Ok(())
}

/// A value that the person has given the variable stays.
pub(super) fn set_claude_settings(file: &mut JsonFile, is_wanted: bool) -> io::Result<()> {
    file.edit(&["permissions", "allow"], |rules: &mut Vec<Value>| {
        if !is_wanted {
            rules.retain(|rule| rule != FINISH_RULE);
        } else if !rules.iter().any(|rule| rule == FINISH_RULE) {
            rules.push(FINISH_RULE.into());
        }
    })?;
    let ours = Value::from((WAIT_SECONDS * 1000).to_string());
    file.edit(&["env"], |variables: &mut Map<_, _>| {
        if is_wanted {
            variables.entry(BACKGROUND_VARIABLE).or_insert(ours);
        } else if variables.get(BACKGROUND_VARIABLE) == Some(&ours) {
            variables.shift_remove(BACKGROUND_VARIABLE);
        }
    })
}

/// In the user's own file, also for a `project`: its `.mcp.json` is shared, and can't hold a path on this machine.
pub(super) fn set_claude_server(
    file: &mut JsonFile,
    project: Option<&str>,
    entries: Option<&Entries>,
) -> io::Result<()> {
    let keys = match project {
        Some(dir) => vec!["projects", dir, "mcpServers"],
        None => vec!["mcpServers"],
    };
    let mut is_taken = false;
    file.edit(&keys, |servers: &mut Map<_, _>| {
        is_taken = servers
            .get(SERVER)
            .is_some_and(|server| !is_attached_server(server));
        match entries {
            _ if is_taken => None,
            Some(entries) => servers.insert(SERVER.into(), entries.claude_server()),
            None => servers.shift_remove(SERVER),
        };
    })?;
    if is_taken && entries.is_some() {
        return Err(file.error(TAKEN));
    }
    Ok(())
}

/// Whether Claude Code's user file has skillrun's server, for the user or for any project.
pub(super) fn has_any_server(user_file: &str) -> bool {
    let root: Value = parse_host_json(user_file.as_bytes()).unwrap_or_default();
    let projects = root["projects"]
        .as_object()
        .into_iter()
        .flat_map(|projects| projects.values());
    let mut places = projects.chain([&root]);
    places.any(|place| is_attached_server(&place["mcpServers"][SERVER]))
}
