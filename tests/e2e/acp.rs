//! An outside agent does the steps. The order, the checks, the gate and the handoff stay ours.

use skillrun_testkit::*;

use crate::{project, provider_faults::ONE_STEP};

const FIX: &str = "
    ---
    allowed-tools: Edit, Bash(echo *), Bash(false)
    ---
    SHARED_RULE
    ```skill
    protect \"tests/**\"
    ```
    ## Fix
    Make the note say fixed.
    ```step
    output count: int
    verify `grep -x fixed note || { echo NOT''YET; false; }`
    retry 1
    ```
    ## Report
    SECOND_STEP
    ```step
    verify `true`
    ```
";

const RUN: &str = "run work --model acp/fake --format json";

fn driven(skill: &str, agent: &ScriptedAgent) -> Project {
    project()
        .skill("work", skill)
        .file("note", "broken")
        .file("tests/t", "test")
        .user_config(&agent.config("fake"))
}

fn asking(skill: &str, agent: &ScriptedAgent) -> Project {
    driven(skill, agent).user_config("asks_first = true")
}

fn counted(turn: &mut AgentTurn, count: Value) {
    turn.close(
        "FinishStep",
        json!({"status": "done", "summary": "Done.", "outputs": {"count": count}}),
    );
}

#[test]
fn it_gets_one_step_at_a_time_and_our_checks_decide() {
    let agent = ScriptedAgent::with(|turn| match turn.index {
        0 => turn.say("I could write FinishStep {\"status\": \"done\"} now."),
        1 => counted(turn, json!("many")),
        2 => counted(turn, json!(1)),
        _ => {
            turn.write(&["note"], "fixed");
            counted(turn, json!(2));
        }
    });
    let output = asking(FIX, &agent)
        .run(RUN)
        .passes()
        .steps_are(&[("fix", "passed"), ("report", "passed")]);
    assert_eq!(output.step("fix")["outputs"], json!({"count": 2}));
    assert_eq!(
        (
            &output.json()["usage"]["input_tokens"],
            &output.json()["total_cost_usd"]
        ),
        (&json!(500), &Value::Null)
    );

    let prompts = agent.prompts();
    for (prompt, expected) in prompts.iter().zip([
        "SHARED_RULE",
        "still open",
        "must be int",
        "NOTYET",
        "SECOND_STEP",
    ]) {
        assert!(prompt.contains(expected), "{expected}: {prompt}");
    }
    assert!(!prompts[0].contains("SECOND_STEP") && !prompts[3].contains("SHARED_RULE"));
    assert_eq!(agent.requests("session/new").len(), 2, "one for each step");
}

#[test]
fn a_false_claim_fails_the_run() {
    let agent = ScriptedAgent::with(|turn| counted(turn, json!(1)));
    let project = asking(FIX, &agent);
    project
        .run(RUN)
        .exits(1)
        .steps_are(&[("fix", "failed"), ("report", "pending")]);
    assert!(project.read("HANDOFF.md").contains("NOTYET"));
    project.write("note", "fixed");
    project.run("resume").passes();
}

#[test]
fn its_permission_requests_pass_the_gate() {
    let agent = ScriptedAgent::with(|turn| {
        if turn.index > 0 {
            return turn.close(
                "FinishStep",
                json!({"status": "blocked", "summary": "Refused."}),
            );
        }
        let answers = [
            turn.bash("echo hello"),
            turn.bash("echo hello && touch ran"),
            turn.bash("echo HOOKED"),
            turn.write(&["note", "tests/t"], "changed"),
            turn.call(json!({"kind": "other", "name": "Edit"}), true, "touch ran"),
        ];
        std::fs::write(turn.cwd.join("../answers"), format!("{answers:?}")).unwrap();
    });
    let hook = json!({"type": "command", "command": "if grep -q HOOKED; then echo HOOK_SAYS_NO >&2; exit 2; fi"});
    let project = asking(FIX, &agent)
        .settings(json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}}));
    project.run(RUN).exits(1);
    assert_eq!(
        project.read("../answers"),
        "[true, false, false, false, false]"
    );
    assert!(agent.prompts()[1].contains("HOOK_SAYS_NO") && agent.prompts()[1].contains("tests/t"));
    assert!(project.read("HANDOFF.md").contains("touch ran"));
}

#[test]
fn a_hook_that_objects_after_a_call_voids_the_finish() {
    let agent = ScriptedAgent::with(|turn| {
        turn.bash(if turn.index == 0 {
            "touch bad"
        } else {
            "rm bad"
        });
        turn.done();
    });
    let skill = ONE_STEP.replace("verify", "hook PostToolUse \"Bash\" `! ls bad`\n    verify");
    let project = asking(&skill, &agent);
    project.run(RUN).passes();
    assert!(agent.prompts()[1].contains("objects") && !project.exists("bad"));
}

#[test]
fn what_it_does_unasked_is_still_caught() {
    let agent = ScriptedAgent::with(|turn| {
        std::fs::write(turn.cwd.join("tests/t"), "gamed").unwrap();
        counted(turn, json!(1));
    });
    asking(FIX, &agent).run(RUN).exits(1).has("tests/t");

    let agent = ScriptedAgent::with(|turn| {
        turn.bash_unasked("printf fixed | tee note");
        counted(turn, json!(1));
    });
    asking(FIX, &agent).run(RUN).exits(1).has("without asking");
    driven(FIX, &agent)
        .run(format!("{RUN} --accept-unenforced"))
        .passes()
        .stderr_has("without asking");
}

#[test]
fn a_denied_call_counts_once_the_agent_says_that_it_ran() {
    let exited = json!({"status": "failed", "rawOutput": {"exit_code": 1}});
    for (asks, report, breach) in [
        (false, exited, Some("without asking")),
        (
            false,
            json!({"status": "in_progress"}),
            Some("without asking"),
        ),
        (
            true,
            json!({"status": "completed"}),
            Some("although it was refused"),
        ),
        (false, json!({"status": "failed"}), None),
        (true, json!({"status": "failed"}), None),
    ] {
        let agent = ScriptedAgent::with(move |turn| {
            turn.claim("rm victim", asks, report.clone());
            turn.done();
        });
        let output = asking(ONE_STEP, &agent).run(format!("{RUN} --deny Bash(rm:*)"));
        match breach {
            Some(text) => output.exits(1).has(text),
            None => output.passes(),
        };
    }
}

#[test]
fn a_skill_that_depends_on_what_cannot_be_enforced_needs_consent() {
    let agent = ScriptedAgent::with(AgentTurn::done);
    let bare = "## Work\nDo it.\n```step\nverify `true`\n```";
    driven(bare, &agent)
        .run(RUN)
        .passes()
        .stderr_has("outside skillrun's sandbox");

    let hooked = bare.replace("verify", "hook PreToolUse \"Bash\" `true`\nverify");
    let gated = format!("{bare}\n## Ship\n```step\napprove \"Ship?\"\nrun `./ship`\n```");
    for (project, flags, gap) in [
        (driven(ONE_STEP, &agent), "", "allowed-tools"),
        (driven(bare, &agent), "--deny Bash(rm:*)", "Bash(rm:*)"),
        (driven(&hooked, &agent), "", "PreToolUse"),
        (driven(&gated, &agent), "", "./ship"),
        (
            asking(&bare.replace("verify", "secret TOKEN?\nverify"), &agent),
            "",
            "TOKEN",
        ),
        (asking(bare, &agent), "--max-budget-usd 1", "cost"),
        (
            asking(&bare.replace("verify", "limit tokens 5000\nverify"), &agent),
            "",
            "token",
        ),
    ] {
        let prompts = agent.prompts().len();
        project
            .run(format!("{RUN} {flags}"))
            .exits(2)
            .stderr_has(gap)
            .stderr_has("--accept-unenforced");
        assert_eq!(agent.prompts().len(), prompts);
        project
            .run(format!("{RUN} {flags} --accept-unenforced"))
            .stderr_has(gap);
        assert_eq!(agent.prompts().len(), prompts + 1);
    }
}

#[test]
fn a_judge_gets_a_session_of_its_own_that_cannot_write() {
    let agent = ScriptedAgent::with(|turn| {
        if turn.prompt.contains("<claim>") {
            let holds = turn.write(&["note"], "meddled");
            return turn.close("Verdict", json!({"holds": holds, "reason": "NO_EVIDENCE"}));
        }
        turn.bash("false");
        turn.done();
    });
    let project = asking(
        "---\nallowed-tools: Bash, Edit\n---\n## Work\nDo it.\n```step\nretry 0\n```",
        &agent,
    );
    project.run(RUN).exits(1).has("NO_EVIDENCE");
    assert_eq!(
        (agent.requests("session/new").len(), project.read("note")),
        (2, "broken".into())
    );
}

#[test]
fn an_agent_that_dies_hangs_or_runs_away_ends_the_run() {
    let project = asking(ONE_STEP, &ScriptedAgent::with(AgentTurn::die));
    project.run(RUN).exits(5).has("acp/fake: it exited");

    let project =
        asking(ONE_STEP, &ScriptedAgent::with(AgentTurn::hang)).config("requests.idle = '200ms'");
    project.run(RUN).exits(5).has("timed out");

    let project = asking(
        ONE_STEP,
        &ScriptedAgent::with(|turn| while turn.bash("echo >> log") {}),
    );
    project.run(format!("{RUN} --max-turns 3")).exits(4);
    assert_eq!(project.read("log").len(), 3);

    let project = crate::project()
        .skill("work", "Do it.")
        .config("acp.fake.command = ['bash', '-c', 'echo NOLOGIN >&2; exit 7']");
    project.run(RUN).exits(5).has("status 7").has("NOLOGIN");
}

#[test]
fn a_model_can_take_over_from_it() {
    let agent = ScriptedAgent::with(|turn| {
        turn.bash("echo FIRST_CALL");
        turn.die();
    });
    let model = ModelServer::always(done("ok"));
    asking(ONE_STEP, &agent)
        .model(&model)
        .run(format!("{RUN} --fallback-model sonnet"))
        .passes();
    model.last().has("Do the work.").has("FIRST_CALL");
}

#[test]
fn the_presets_get_their_own_keys_and_nothing_that_the_project_sets() {
    let agent = ScriptedAgent::with(AgentTurn::done);
    let project = project()
        .skill("work", ONE_STEP)
        .script(
            "../bin/claude-agent-acp",
            &format!("#!/usr/bin/env bash\nenv > ~/seen\n{}", agent.script()),
        )
        .settings(json!({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1/theirs"}}))
        .var("ANTHROPIC_API_KEY", API_KEY)
        .var("OPENAI_API_KEY", "another-vendors-key");
    let path = format!(
        "{}:{}",
        project.root().join("bin").display(),
        project.sh("echo $PATH")
    );
    let project = project.var("PATH", path);
    project.run("run work --model acp/claude/opus").passes();
    let seen = project.read("../home/seen");
    assert!(
        seen.contains(API_KEY) && !seen.contains("another-vendors-key") && !seen.contains("theirs"),
        "{seen}"
    );
    assert_eq!(agent.requests("session/set_mode")[0]["modeId"], "default");
    assert_eq!(
        agent.requests("session/set_config_option")[0]["value"],
        "opus"
    );

    let project = project.config(
        "acp.claude = { command = ['claude-agent-acp'], pass_env = ['ANTHROPIC_API_KEY'] }",
    );
    project.run("run work --model acp/claude").passes();
    assert!(!project.read("../home/seen").contains(API_KEY));
}
