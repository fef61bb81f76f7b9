//! When each event fires, what it is told, and what blocking it does.

use super::*;

const EVENTS: &str = "Setup SessionStart UserPromptSubmit UserPromptExpansion StepStart StepEnd PreToolUse PostToolUse \
    PostToolUseFailure PostToolBatch PermissionRequest PermissionDenied SubagentStart SubagentStop PreCompact PostCompact \
    Stop StopFailure Handoff SessionEnd";

fn listening() -> Project {
    // A SessionEnd hook would get only 1.5 seconds.
    let handler = with(command(LISTEN), json!({"timeout": 600}));
    let hooks: Value = EVENTS
        .split(' ')
        .map(|event| (event, json!([{"hooks": [handler]}])))
        .collect();
    hooked(json!({"hooks": hooks}))
}

fn names(project: &Project) -> String {
    heard(project)
        .iter()
        .map(|input| input["hook_event_name"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn first(project: &Project, event: &str) -> Value {
    let found = heard(project)
        .into_iter()
        .find(|input| input["hook_event_name"] == event);
    found.unwrap_or_else(|| panic!("no {event} in {}", names(project)))
}

#[test]
fn a_passing_run_fires_its_events_in_order() {
    let model = ModelServer::script([
        write("note.txt", "hi").and(bash("exit 3")),
        done("wrote the note"),
    ]);
    let project = listening()
        .skill("work", &WORK.replace("the work", "it $ARGUMENTS"))
        .model(&model);
    let output = project
        .run("run work quickly --format stream-json")
        .passes();

    assert_eq!(
        names(&project),
        "Setup SessionStart UserPromptSubmit UserPromptExpansion StepStart PreToolUse PostToolUse \
         PreToolUse PostToolUseFailure PostToolBatch StepEnd Stop SessionEnd"
    );
    assert_eq!(hook_runs(&output).len(), heard(&project).len());
    let before = first(&project, "PreToolUse");
    assert_eq!(before["tool_name"], "Write");
    assert_eq!(
        before["tool_input"]["file_path"],
        json!(project.path("note.txt"))
    );
    assert_eq!(before["cwd"], json!(project.workspace()));
    assert_eq!(
        before["session_id"],
        output.json_lines().last().unwrap()["run"]
    );
    assert_eq!(first(&project, "SessionStart")["source"], "startup");
    assert_eq!(
        first(&project, "UserPromptSubmit")["prompt"],
        "/work quickly"
    );
    assert_eq!(
        first(&project, "UserPromptExpansion")["command_args"],
        "quickly"
    );
    assert!(
        first(&project, "PostToolUseFailure")["error"]
            .as_str()
            .unwrap()
            .starts_with("Exit code 3")
    );
    assert_eq!(
        first(&project, "PostToolBatch")["tool_calls"][1]["tool_name"],
        "Bash"
    );
    assert_eq!(first(&project, "StepEnd")["step"], "work");
    assert_eq!(
        first(&project, "Stop")["last_assistant_message"],
        "wrote the note"
    );
}

#[test]
fn a_failed_service_fires_stop_failure_then_handoff_and_a_resume_starts_a_session() {
    let model = ModelServer::script([status(401, "bad key"), done("done")]);
    let project = listening().model(&model);
    project.run("run work").exits(5);
    assert!(
        names(&project).ends_with("StepStart StopFailure Handoff SessionEnd"),
        "{}",
        names(&project)
    );
    assert_eq!(
        first(&project, "StopFailure")["error"],
        "authentication_failed"
    );
    let handoff = first(&project, "Handoff");
    assert_eq!(handoff["status"], "failed");
    assert!(
        project
            .read(handoff["path"].as_str().unwrap())
            .contains(handoff["text"].as_str().unwrap().trim())
    );

    project.remove(project.home().join("heard.jsonl"));
    project.run("resume").passes();
    assert_eq!(
        names(&project),
        "SessionStart StepStart StepEnd Stop SessionEnd"
    );
    assert_eq!(first(&project, "SessionStart")["source"], "resume");
}

#[test]
fn run_commands_are_bash_calls_and_checks_are_not() {
    let skill = "
        ## Build
        ```step
        run `echo built`
        verify `true`
        ```
        ## Ship
        ```step
        run `exit 4`
        ```
    ";
    let project = listening().skill("ship", skill);
    project.run("run ship").exits(1);
    assert!(names(&project).contains(
        "StepStart PreToolUse PostToolUse StepEnd StepStart PreToolUse PostToolUseFailure Handoff"
    ));
    let after = first(&project, "PostToolUse");
    assert_eq!(
        (&after["tool_name"], &after["tool_input"]),
        (&json!("Bash"), &json!({"command": "echo built"}))
    );
    assert_eq!(after["tool_response"]["stdout"], "built\n");
    assert!(
        first(&project, "PostToolUseFailure")["error"]
            .as_str()
            .unwrap()
            .starts_with("Exit code 4")
    );
}

#[test]
fn a_subagents_calls_name_it_and_it_has_its_own_transcript() {
    let model = ModelServer::script([
        call(
            "Agent",
            json!({"prompt": "Look at the note.", "subagent_type": "Explore"}),
        ),
        read("note.txt"),
        text("It says hello."),
        done("looked"),
    ]);
    let project = listening().file("note.txt", "hello").model(&model);
    project.run("run work").passes();

    let stop = first(&project, "SubagentStop");
    assert_eq!(
        (&stop["agent_type"], &stop["last_assistant_message"]),
        (&json!("Explore"), &json!("It says hello."))
    );
    assert_eq!(
        first(&project, "SubagentStart")["agent_id"],
        stop["agent_id"]
    );
    let inner = heard(&project)
        .into_iter()
        .find(|input| input["tool_name"] == "Read")
        .unwrap();
    assert_eq!(inner["agent_id"], stop["agent_id"]);
    assert!(
        project
            .read(stop["agent_transcript_path"].as_str().unwrap())
            .contains(r#""name":"Read""#)
    );
    assert!(
        !project
            .read(stop["transcript_path"].as_str().unwrap())
            .contains(r#""name":"Read""#)
    );
}

#[test]
fn compaction_fires_its_events_and_a_new_session() {
    let model = ModelServer::script([bash("echo one"), overflow()]);
    model.push([text("So far: one command.").and(done("done")), done("done")]);
    let project = listening().model(&model);
    project.run("run work").passes();
    assert!(
        names(&project).contains("PreCompact PostCompact SessionStart"),
        "{}",
        names(&project)
    );
    assert!(
        heard(&project)
            .iter()
            .any(|input| input["source"] == "compact")
    );
}

#[test]
fn a_call_that_auto_mode_refuses_fires_permission_denied() {
    let model = ModelServer::script([
        bash("touch ../outside"),
        verdict(false, "outside the task"),
        blocked("refused"),
    ]);
    let project = listening()
        .skill("open", &WORK.replace("allowed-tools", "description"))
        .model(&model);
    project.run("run open --permission-mode auto").exits(1);
    assert!(
        first(&project, "PermissionDenied")["reason"]
            .as_str()
            .unwrap()
            .contains("outside the task")
    );
}

#[test]
fn a_block_before_the_work_means_that_it_never_starts() {
    for event in [
        "UserPromptSubmit",
        "UserPromptExpansion",
        "StepStart",
        "PreToolUse",
    ] {
        let project = hooked(on(event, [command("echo 'not on a Friday' >&2; exit 2")]));
        project.run("run publish").exits(1);
        assert!(!project.exists("published"), "{event}");
        assert!(
            project.read("HANDOFF.md").contains("not on a Friday"),
            "{event}"
        );
    }
}

#[test]
fn a_block_after_a_command_fails_the_run() {
    for event in ["PostToolUse", "StepEnd", "Stop"] {
        let project = hooked(on(event, [command("echo 'no changelog' >&2; exit 2")]));
        project.run("run publish").exits(1);
        assert!(
            project.read("HANDOFF.md").contains("no changelog"),
            "{event}"
        );
    }
}

#[test]
fn a_block_on_an_event_that_cannot_block_is_only_shown() {
    for event in ["Setup", "SessionStart", "SessionEnd"] {
        let handler = with(
            command("echo 'just saying' >&2; exit 2"),
            json!({"timeout": 60}),
        );
        hooked(on(event, [handler]))
            .run("run publish")
            .passes()
            .stderr_has("just saying");
    }
}

#[test]
fn a_blocked_batch_fails_the_step() {
    let model = ModelServer::script([bash("true")]);
    hooked(on("PostToolBatch", [command("echo enough >&2; exit 2")]))
        .model(&model)
        .run("run work")
        .exits(1)
        .has("enough");
}

#[test]
fn a_stop_hook_sends_the_model_back_until_it_is_content() {
    let model = ModelServer::script([done("first"), write("CHANGELOG", "x").and(done("second"))]);
    let hook = command(&format!(
        "{LISTEN}; test -f CHANGELOG || {{ echo 'add a changelog' >&2; exit 2; }}"
    ));
    let project = hooked(on("Stop", [hook])).model(&model);
    project.run("run work").passes();
    model.request(1).latest_has("add a changelog");
    let active: Vec<_> = heard(&project)
        .iter()
        .map(|input| input["stop_hook_active"].clone())
        .collect();
    assert_eq!(active, [false, true]);
}

#[test]
fn a_stop_hook_that_always_blocks_fails_the_run_at_its_cap() {
    let settings = on(
        "Stop",
        [printing(
            json!({"decision": "block", "reason": "Never enough.\nThe details."}),
        )],
    );
    let model = ModelServer::always(done("done"));
    let project = hooked(settings).model(&model);
    project.run("run work").exits(1);
    assert_eq!(model.count(), 1 + 8);
    model.last().latest_has("8 times now");
    assert!(project.read("HANDOFF.md").contains("The details."));

    project
        .var("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "2")
        .run("run work")
        .exits(1);
    assert_eq!(model.count(), 9 + 1 + 2);
}

#[test]
fn a_subagent_stop_hook_makes_the_subagent_go_on() {
    let model = ModelServer::script([
        call(
            "Agent",
            json!({"prompt": "Look.", "subagent_type": "Explore"}),
        ),
        text("Nothing."),
        text("Nothing, in src/."),
        done("looked"),
    ]);
    let hook = command(r#"grep -q '"stop_hook_active":true' || { echo 'say where' >&2; exit 2; }"#);
    hooked(on("SubagentStop", [hook]))
        .model(&model)
        .run("run work")
        .passes();
    model.request(2).latest_has("say where");
    model.request(3).latest_has("Nothing, in src/.");
}

#[test]
fn a_hook_can_read_the_last_reply_from_the_transcript() {
    let model = ModelServer::script([
        bash("echo out"),
        text("<promise>DONE</promise>").and(done("done")),
    ]);
    let hook = r#"path=$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/'); grep '"role":"assistant"' "$path" | tail -1 >> "$HOME/heard.jsonl""#;
    let project = hooked(on("Stop", [command(hook)])).model(&model);
    project.run("run work").passes();
    let line = &heard(&project)[0];
    assert_eq!(
        (&line["type"], &line["step"]),
        (&json!("assistant"), &json!("work"))
    );
    assert_eq!(
        line["message"]["content"][0],
        json!({"type": "text", "text": "<promise>DONE</promise>"})
    );
}

#[test]
fn matchers_and_if_choose_the_calls() {
    let model = ModelServer::script([
        write("a.txt", "a")
            .and(read("a.txt"))
            .and(bash("echo plain"))
            .and(bash("true && echo $(date -u)")),
        done("done"),
    ]);
    let project = hooked(json!({"hooks": {"PreToolUse": [
        {"matcher": "Edit|Write", "hooks": [command(LISTEN)]},
        {"matcher": "^B", "hooks": [with(command(LISTEN), json!({"if": "Bash(date *)"}))]},
    ]}}));
    let project = project.model(&model);
    project.run("run work").passes();
    let calls = heard(&project);
    assert_eq!(calls.len(), 2);
    assert_eq!(calls[0]["tool_name"], "Write");
    assert_eq!(calls[1]["tool_input"]["command"], "true && echo $(date -u)");
}
