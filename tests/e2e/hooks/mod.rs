//! Hooks through the binary. This file holds what the parts share.

mod answers;
mod broken;
mod events;
mod handlers;
mod scopes;

use skillrun_testkit::*;

use crate::project;

/// One model step that may use any core tool, and whose check always holds.
const WORK: &str = "
    ---
    allowed-tools: Bash, Read, Write, Edit
    ---
    ## Work
    Do the work.
    ```step
    verify `true`
    retry 0
    ```
";

/// One step with no model, which leaves a mark.
const PUBLISH: &str = "
    ## Publish
    ```step
    run `touch published`
    ```
";

/// Adds each input to a log outside the workspace, for [`heard`].
const LISTEN: &str = r#"cat >> "$HOME/heard.jsonl""#;

fn command(text: &str) -> Value {
    json!({"type": "command", "command": text})
}

/// A command that prints this answer.
fn printing(answer: Value) -> Value {
    command(&format!("cat <<'END'\n{answer}\nEND"))
}

/// The handler with more fields.
fn with(mut handler: Value, fields: Value) -> Value {
    handler
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    handler
}

/// Settings with these handlers on one event.
fn on(event: &str, handlers: impl IntoIterator<Item = Value>) -> Value {
    json!({"hooks": {event: [{"hooks": handlers.into_iter().collect::<Vec<_>>()}]}})
}

fn hooked(settings: Value) -> Project {
    project()
        .skill("work", WORK)
        .skill("publish", PUBLISH)
        .settings(settings)
}

fn heard(project: &Project) -> Vec<Value> {
    let log = std::fs::read_to_string(project.home().join("heard.jsonl")).unwrap_or_default();
    log.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The journal's entries for hooks, as `stream-json` printed them.
fn hook_runs(output: &Output) -> Vec<Value> {
    output
        .json_lines()
        .into_iter()
        .filter(|line| line["type"] == "hook_ran")
        .map(|line| line["hook"].clone())
        .collect()
}
