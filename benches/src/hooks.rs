//! What one of the hooks that `attach` installs costs a host, with the shell that starts it.

use skillrun_testkit::*;

use crate::{
    measure::{Sample, repeat, sample},
    project,
};

const ROUNDS: usize = 41;
/// A call's turn, its start and its end.
const EVENTS_PER_CALL: usize = 3;

/// While a workspace has this many skills.
pub fn outside_a_run(skills: usize) -> Sample {
    let project = attached();
    (0..skills).for_each(|n| project.write_skill(&format!("skill-{n}"), "Do it."));
    time_a_call(&project)
}

/// When the journal has this many events.
pub fn inside_a_run(events: usize) -> Sample {
    let project = attached();
    project.sh(&hook(
        &project,
        "UserPromptExpansion",
        json!({"command_name": "s"}),
    ));
    let pair =
        ["PreToolUse", "PostToolUse"].map(|event| format!("({})", hook(&project, event, a_call())));
    let calls = events.div_ceil(EVENTS_PER_CALL);
    let answers = project.sh(&format!(
        "for _ in $(seq {calls}); do {}; done",
        pair.join("; ")
    ));
    assert_eq!(
        answers.matches(r#""permissionDecision":"allow""#).count(),
        calls
    );
    let sample = time_a_call(&project);
    project.sh(&hook(&project, "SessionEnd", json!({})));
    sample
}

fn attached() -> Project {
    let skill = "---\nallowed-tools: Bash\n---\nWork.\n```step\nverify true\n```\n```skill\nlimit turns 10000\n```\n";
    let project = project().skill("s", skill).git();
    project.run("attach claude").passes();
    project
}

fn a_call() -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": "touch file"}, "tool_use_id": "call"})
}

fn time_a_call(project: &Project) -> Sample {
    let command = hook(project, "PreToolUse", a_call());
    repeat(ROUNDS, || sample(project, "sh", &["-c", &command]))
}

/// The event's hook as a command, with its input from a file.
fn hook(project: &Project, event: &str, mut input: Value) -> String {
    input["hook_event_name"] = event.into();
    input["session_id"] = "bench".into();
    input["cwd"] = json!(project.workspace());
    project.write(format!("../{event}.json"), &input.to_string());
    let settings: Value =
        serde_json::from_str(&project.read(".claude/settings.local.json")).unwrap();
    let command = settings["hooks"][event][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    format!("{command} < ../{event}.json")
}
