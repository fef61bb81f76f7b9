//! What starts a run in a conversation, and what a start that is refused leaves as it was.

use skillrun_testkit::*;

use super::{SHIP, fake::FakeHost, has, site, status};

#[test]
fn a_refused_start_leaves_a_paused_run_holding_the_model() {
    let project = site().skill("broken", "## A\n```step\nverfy true\n```\n");
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/gated");
    host.bash("echo fixed > note.txt").unwrap();
    has(&host.done(), "--approve deploy");
    project.write("note.txt", "broken\n");
    for prompt in ["skillrun continue", "/broken"] {
        has(&host.types(prompt), "did not start");
        host.types("Go on");
        has(&host.bash("./deploy.sh").unwrap_err(), "can only read");
    }
    project.write("note.txt", "fixed\n");
    let approval = json!({"action": "accept", "content": {"decision": "approve"}});
    host.form_result.replace(approval);
    host.types("skillrun continue");
    has(&host.done(), "gated passed");
    has(&host.types("/broken"), "did not start");
    host.bash("touch free").unwrap();
}

#[test]
fn resume_takes_over_only_the_run_that_it_names() {
    let model = ModelServer::script([bash("echo fixed > note.txt"), done("Fixed.")]);
    let project = site()
        .skill("fails", "## A\n```step\nverify `false`\n```\n")
        .model(&model);
    let older = project.run("run fails --format json").exits(1).json();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/ship");
    for run in ["nosuchrun", older["run"].as_str().unwrap()] {
        project.run(["resume", run]).exits(2);
        host.bash("touch still-at-work").unwrap();
    }
    assert_eq!(status(&project), "running");
    let live = project.run("show --format json").json();
    project
        .run(["resume", live["run"].as_str().unwrap()])
        .passes();
}

#[test]
fn a_stub_stands_only_for_a_skill_that_claude_cannot_see() {
    let own = "## Mine\n```step\nrun `touch mine`\n```\n";
    let project = site()
        .skill("review", own)
        .file(".agents/skills/implement/SKILL.md", own)
        .git();
    let host = FakeHost::start(&project, "claude", "one");
    has(&host.types("/skillrun:review"), "Find the change");
    assert!(!project.exists("mine"));
    host.types("skillrun stop");
    has(&host.types("/review"), "Mine");
    has(&host.types("/skillrun:implement"), "Mine");
}

#[test]
fn codex_never_reads_a_skill_as_text_whatever_else_the_prompt_has() {
    let project = site()
        .file(".agents/skills/job/SKILL.md", SHIP)
        .file(".agents/skills/2fa/SKILL.md", SHIP);
    let host = FakeHost::start(&project, "codex", "one");
    for prompt in [
        "$HOME is full, so $job",
        "<div> is broken, $job",
        "please $2fa",
    ] {
        has(&host.types(prompt), "start the prompt with $");
    }
    for prompt in ["$HOME is full", "<div> costs $5 or $", "$nothing, $else"] {
        assert_eq!(host.types(prompt), "");
    }
    has(&host.types("$2fa"), "# Step 1 of 2");
}

#[test]
fn half_a_character_in_an_event_is_read_as_a_replacement() {
    let project = site()
        .skill("echo", "Say $ARGUMENTS")
        .home_file(".claude.json", r#"{"history": ["cut \ud83d"]}"#);
    let host = FakeHost::start(&project, "claude", "one");
    let hook = |event: &str, fields: &str| {
        let cwd = json!(project.workspace());
        let input = format!(
            r#"{{"session_id": "one", "cwd": {cwd}, "hook_event_name": "{event}", {fields}}}"#
        );
        project
            .run_with_input("host hook claude --from project", &input)
            .passes()
    };
    let typed = r#""command_name": "echo", "command_args": "a\ud83d\ud83d\ude00\ude00 \\ud83d""#;
    hook("UserPromptExpansion", typed)
        .has("a\u{fffd}😀\u{fffd}")
        .has(r"\ud83d");
    hook(
        "PostToolUse",
        r#""tool_name": "Bash", "tool_response": {"stdout": "\ud83d"}"#,
    );
    let call = r#""tool_name": "Bash", "tool_input": {"command": "skillrun resume # \ud83d"}"#;
    hook("PreToolUse", call).has("deny");
    has(&host.types("skillrun stop"), "interrupted");
}
