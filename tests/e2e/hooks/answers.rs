//! What hooks can say, and how their answers add up.

use super::*;

fn specific(fields: Value) -> Value {
    printing(json!({"hookSpecificOutput": with(json!({"hookEventName": "PreToolUse"}), fields)}))
}

/// A skill without `allowed-tools`, where a command that writes needs consent.
fn asking(settings: Value) -> Project {
    hooked(settings).skill("ask", &WORK.replace("allowed-tools", "description"))
}

#[test]
fn each_form_of_refusal_keeps_the_call_from_running_and_tells_the_model() {
    for handler in [
        command("echo 'use the wrapper' >&2; exit 2"),
        command(r#"echo checking; echo '{"decision": "deny", "reason": "use the wrapper"}'"#),
        command(
            r#"printf '{ a: 1 }\nfailed'; echo '{"decision": "deny", "reason": "use the wrapper"}'; echo bye"#,
        ),
        printing(json!({"decision": "block", "reason": "use the wrapper"})),
        printing(json!({"decision": "deny", "reason": "use the wrapper"})),
        specific(
            json!({"permissionDecision": "deny", "permissionDecisionReason": "use the wrapper"}),
        ),
    ] {
        let model = ModelServer::script([bash("touch made"), done("done")]);
        let project = hooked(on("PreToolUse", [handler])).model(&model);
        project.run("run work").passes();
        assert!(!project.exists("made"));
        assert!(
            model
                .request(1)
                .latest_has("use the wrapper")
                .lacks("broken")
                .result()
                .is_error
        );
    }
}

#[test]
fn the_strictest_answer_wins_in_any_order() {
    let (allow, ask, deny) = ["allow", "ask", "deny"]
        .map(|word| specific(json!({"permissionDecision": word})))
        .into();
    for handlers in [
        [&allow, &deny],
        [&deny, &allow],
        [&allow, &ask],
        [&ask, &allow],
    ] {
        let project = hooked(on("PreToolUse", handlers.map(Value::clone)));
        project.run("run publish").exits(1);
        assert!(!project.exists("published"));
    }
}

#[test]
fn hooks_run_side_by_side() {
    let meet = |own: &str, other: &str| {
        command(&format!(
            "touch ~/{own}; until test -e ~/{other}; do sleep 0.02; done"
        ))
    };
    hooked(on("PreToolUse", [meet("a", "b"), meet("b", "a")]))
        .run("run publish")
        .passes();
}

#[test]
fn allow_widens_nothing_in_any_spelling() {
    for allow in [
        specific(json!({"permissionDecision": "allow"})),
        printing(json!({"decision": "allow"})),
        printing(json!({"decision": "approve"})),
    ] {
        for (args, runs) in [("run ask", false), ("run ask --allow Bash(touch:*)", true)] {
            let model = ModelServer::script([bash("touch made"), done("done")]);
            let project = asking(on("PreToolUse", [allow.clone()])).model(&model);
            project.run(args).passes();
            assert_eq!(project.exists("made"), runs, "{args} {allow}");
        }
    }
}

#[test]
fn a_permission_request_hook_answers_for_the_person() {
    for (behavior, runs) in [("allow", true), ("deny", false)] {
        let model = ModelServer::script([bash("touch made"), done("done")]);
        let answer = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": behavior}}});
        let project = asking(on("PermissionRequest", [printing(answer)])).model(&model);
        project.run("run ask").passes();
        assert_eq!(project.exists("made"), runs, "{behavior}");
    }
}

#[test]
fn an_updated_input_is_what_runs_and_what_the_rules_judge() {
    let settings = on(
        "PreToolUse",
        [specific(
            json!({"updatedInput": {"command": "mkdir other"}}),
        )],
    );
    for (args, runs) in [
        ("run work", true),
        ("run work --deny Bash(mkdir:*)", false),
        ("run publish", true),
    ] {
        let model = ModelServer::script([bash("touch published"), done("done")]);
        let project = hooked(settings.clone()).model(&model);
        project.run(args).passes();
        assert_eq!(
            (project.exists("published"), project.exists("other")),
            (false, runs),
            "{args}"
        );
    }
}

#[test]
fn an_updated_output_is_all_that_the_model_sees() {
    let model = ModelServer::script([read("customers.csv"), done("done")]);
    let answer = json!({"hookSpecificOutput": {"updatedToolOutput": "(withheld)"}});
    hooked(on("PostToolUse", [printing(answer)]))
        .file("customers.csv", "Ada,1815")
        .model(&model)
        .run("run work")
        .passes();
    model.request(1).latest_has("(withheld)").lacks("Ada,1815");
}

#[test]
fn context_reaches_the_model_and_messages_the_user() {
    let model = ModelServer::script([bash("true"), done("done")]);
    let after = json!({"systemMessage": "for the user", "hookSpecificOutput": {"additionalContext": "after the call"}});
    let project = hooked(json!({"hooks": {
        "SessionStart": [{"hooks": [command("echo from the session")]}],
        "UserPromptSubmit": [{"hooks": [command("echo from the prompt")]}],
        "StepStart": [{"hooks": [printing(json!({"additionalContext": "for the step"}))]}],
        "PreToolUse": [{"hooks": [command("echo plain chatter")]}],
        "PostToolUse": [{"hooks": [printing(after)]}],
    }}));
    project
        .model(&model)
        .run("run work")
        .passes()
        .stderr_has("for the user");
    model
        .request(0)
        .has("from the session")
        .has("from the prompt")
        .has("for the step");
    model
        .request(1)
        .latest_has("after the call")
        .lacks("plain chatter")
        .lacks("for the user");
}

#[test]
fn continue_false_ends_the_run_whatever_the_skill_tolerates() {
    let skill = PUBLISH.replace("run `", "on fail continue\n    run `");
    let project = hooked(on(
        "PreToolUse",
        [printing(
            json!({"continue": false, "stopReason": "a freeze is on"}),
        )],
    ));
    let project = project.skill("lenient", &skill);
    project.run("run lenient").exits(1).has("a freeze is on");
    assert!(!project.exists("published"));
}

#[test]
fn repeated_feedback_shrinks_to_a_line_and_still_blocks() {
    let model = ModelServer::script([
        bash("touch made"),
        bash("touch made"),
        bash("touch made"),
        done("done"),
    ]);
    let hook = command(r"printf 'Not allowed.\nA long %s.' explanation >&2; exit 2");
    let project = hooked(on("PreToolUse", [hook])).model(&model);
    project.run("run work").passes();
    assert!(!project.exists("made"));
    model.request(1).latest_has("A long explanation.");
    let third = model.request(3).latest();
    assert!(
        third.contains("3 times") && !third.contains("A long explanation."),
        "{third}"
    );
}

#[test]
fn long_text_goes_to_a_file_that_the_model_may_read() {
    let model = ModelServer::with(|request| match request.turn() {
        0 => read(
            request
                .text()
                .split("The whole text is in ")
                .nth(1)
                .unwrap()
                .lines()
                .next()
                .unwrap(),
        ),
        _ => done("done"),
    });
    hooked(on(
        "SessionStart",
        [command("seq -f 'rule number %g' 1000")],
    ))
    .model(&model)
    .run("run work")
    .passes();
    model
        .request(0)
        .has("rule number 1\n")
        .lacks("rule number 500\n");
    model.request(1).latest_has("rule number 500\n");
}

#[test]
fn exports_in_the_env_file_reach_later_commands() {
    let hook = command(r#"echo 'export PATH="$PATH:/extra dir" STAGE=test' >> "$CLAUDE_ENV_FILE""#);
    let skill = PUBLISH.replace("touch published", r#"echo "$STAGE ${PATH##*:}" > seen"#);
    let project = hooked(on("SessionStart", [hook])).skill("show", &skill);
    project.run("run show").passes();
    assert_eq!(project.read("seen"), "test /extra dir\n");
}

#[test]
fn a_hook_gets_neither_the_model_key_nor_a_secret() {
    let skill = PUBLISH.replace(
        "run `touch published`",
        "secret TOKEN\n    run `echo $TOKEN`",
    );
    let model = ModelServer::script([]);
    let project =
        hooked(on("PostToolUse", [command("cat > ~/seen; env >> ~/seen")])).skill("use", &skill);
    let project = project.model(&model).var("TOKEN", "hunter2-hunter2");
    project.run("run use").passes();
    let seen = project.read(project.home().join("seen"));
    assert!(
        seen.contains("CLAUDECODE=1") && !seen.contains("hunter2") && !seen.contains(API_KEY),
        "{seen}"
    );
}

#[test]
fn an_objection_that_a_log_only_quotes_blocks_nothing() {
    let log =
        r#"echo 'the rule {"decision": "deny"} is off'; echo '{"got": {"decision": "deny"}}'"#;
    let model = ModelServer::script([bash("touch made"), done("done")]);
    let project = hooked(on("PreToolUse", [command(log)])).model(&model);
    project.run("run work").passes();
    assert!(project.exists("made"));
}

#[test]
fn a_step_cannot_end_before_the_model_has_heard_what_a_hook_added() {
    let model = ModelServer::script([write("a", "").and(done("done")), blocked("it has errors")]);
    let lint = printing(json!({"additionalContext": "3 errors"}));
    let project = hooked(on("PostToolUse", [lint])).model(&model);
    project.run("run work").exits(1);
    model.last().latest_has("3 errors");
}
