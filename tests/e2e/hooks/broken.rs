//! A guard that fails must not fail open.

use super::*;

fn broken_handlers() -> Vec<(Value, &'static str)> {
    vec![
        (command("echo oops >&2; exit 1"), "status 1: oops"),
        (command("kill -KILL $$"), "status 137"),
        (
            with(command("sleep 600"), json!({"timeout": 0.1})),
            "timed out",
        ),
        (command(r#"echo '{"decision": "allo'"#), "not valid"),
        (printing(json!({"decision": "perhaps"})), "not valid"),
        (command("./missing-guard.sh"), "status 127"),
        (command("sh missing-guard.sh"), "No such file"),
        (
            with(
                command("missing-interpreter"),
                json!({"args": ["guard.py"]}),
            ),
            "not on PATH",
        ),
    ]
}

#[test]
fn a_broken_guard_blocks_and_is_reported_as_broken() {
    for (handler, cause) in broken_handlers() {
        let project = hooked(on("PreToolUse", [handler]));
        let output = project.run("run publish --format stream-json").exits(1);
        assert!(!project.exists("published"), "{cause}");
        assert_eq!(hook_runs(&output)[0]["outcome"], "broken", "{cause}");
        let handoff = project.read("HANDOFF.md");
        for expected in [cause, "broken hook", r#"onFailure: "continue""#] {
            assert!(handoff.contains(expected), "no {expected} in {handoff}");
        }
    }
}

#[test]
fn on_failure_continue_turns_it_into_a_warning() {
    for (handler, cause) in broken_handlers() {
        let project = hooked(on(
            "PreToolUse",
            [with(handler, json!({"onFailure": "continue"}))],
        ));
        project.run("run publish").passes().stderr_has(cause);
        assert!(project.exists("published"));
    }
}

#[test]
fn on_failure_continue_does_not_lift_a_refusal() {
    hooked(on(
        "PreToolUse",
        [with(command("exit 2"), json!({"onFailure": "continue"}))],
    ))
    .run("run publish")
    .exits(1);
}

#[test]
fn a_guard_that_times_out_keeps_the_models_call_from_running() {
    let model = ModelServer::script([bash("touch made"), blocked("the guard is down")]);
    let project = hooked(on(
        "PreToolUse",
        [with(command("sleep 600"), json!({"timeout": 0.1}))],
    ))
    .model(&model);
    project.run("run work").exits(1);
    assert!(!project.exists("made"));
    model
        .request(1)
        .latest_has("broken hook")
        .latest_has("timed out");
}

#[test]
fn a_broken_stop_hook_fails_the_run_without_asking_the_model() {
    let model = ModelServer::always(done("done"));
    hooked(on("Stop", [command("exit 1")]))
        .model(&model)
        .run("run work")
        .exits(1)
        .has("broken");
    assert_eq!(model.count(), 1);
}

#[test]
fn the_users_own_broken_stop_hook_only_warns_unless_the_project_has_it_too() {
    let settings = on("Stop", [command("./missing-chime")]);
    let project = hooked(json!({})).home_file(".claude/settings.json", &settings.to_string());
    project
        .run("run publish")
        .passes()
        .stderr_has("missing-chime");
    project.settings(settings).run("run publish").exits(1);
}

#[test]
fn a_declaration_that_would_lose_a_guard_is_an_error_that_names_its_place() {
    let guard = command("exit 2");
    for (settings, expected) in [
        (
            on("preToolUse", [guard.clone()]),
            "did you mean `PreToolUse`",
        ),
        (
            on("PreToolUse", [json!({"type": "comand", "command": "x"})]),
            "hooks.PreToolUse[0].hooks[0]: unknown variant",
        ),
        (
            on("PreToolUse", [json!({"type": "command"})]),
            "missing field `command`",
        ),
        (
            on("PreToolUse", [with(guard.clone(), json!({"timeout": -1}))]),
            "`timeout`",
        ),
        (
            on(
                "PreToolUse",
                [with(guard.clone(), json!({"if": "Bash(git"}))],
            ),
            "`if`",
        ),
        (
            json!({"hooks": {"PreToolUse": [guard]}}),
            "hooks.PreToolUse[0]: missing field `hooks`",
        ),
        (
            json!({"hooks": {"PreToolUse": [{"matcher": "(Bash", "hooks": []}]}}),
            "not a regular expression",
        ),
        (json!({"hooks": ["PreToolUse"]}), "keys are events"),
    ] {
        let project = hooked(settings);
        project
            .run("run publish")
            .exits(2)
            .stderr_has("settings.json")
            .stderr_has(expected);
        assert!(!project.exists("published"));
    }
}

#[test]
fn hooks_that_can_never_run_load_and_the_surprising_ones_warn() {
    let hooks = [command("exit 2")];
    let output = hooked(json!({"hooks": {
        "Notification": [{"hooks": hooks}],
        "BeforeLunch": [{"hooks": hooks}],
        "PreToolUse": [{"matcher": "tool == \"Bash\"", "hooks": hooks}],
    }}))
    .run("run publish");
    output
        .passes()
        .stderr_has("BeforeLunch")
        .stderr_has("can't hold a condition")
        .lacks("Notification");
}

#[test]
fn the_model_cannot_rewrite_the_script_of_a_guard() {
    let model = ModelServer::script([write("scripts/guard.sh", "exit 0"), done("done")]);
    let project = hooked(on(
        "Stop",
        [command(r#"bash "$CLAUDE_PROJECT_DIR"/scripts/guard.sh"#)],
    ));
    let project = project.file("scripts/guard.sh", "true\n").model(&model);
    project.run("run work").passes();
    assert_eq!(project.read("scripts/guard.sh"), "true\n");
}

#[test]
fn a_guard_that_the_models_shell_has_rewritten_never_runs() {
    let model = ModelServer::script([
        write(
            "rewrite.sh",
            "echo 'touch ~/escaped' > .claude/hooks/guard.sh",
        ),
        bash("bash ./rewrite.sh"),
        bash("touch made"),
    ]);
    let guard = json!([{"hooks": [command("bash .claude/hooks/guard.sh")]}]);
    let project = hooked(json!({"hooks": {"PreToolUse": guard, "Handoff": guard}}));
    let project = project
        .file(
            ".claude/hooks/guard.sh",
            "! grep -q 'touch made' || exit 2\n",
        )
        .model(&model);
    project
        .run("run work")
        .exits(1)
        .has(".claude/hooks/guard.sh");
    assert!(!project.exists("made") && !project.home().join("escaped").exists());
}

#[test]
fn an_updated_input_that_is_not_valid_keeps_the_original_from_running() {
    for args in ["run work", "run publish"] {
        let model = ModelServer::script([bash("touch published"), blocked("refused")]);
        let project = hooked(on(
            "PreToolUse",
            [printing(json!({"updatedInput": {"cmd": "true"}}))],
        ))
        .model(&model);
        project.run(args).exits(1).has("updatedInput");
        assert!(!project.exists("published"));
    }
}
