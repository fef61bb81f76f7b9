//! A run in a conversation, against a stand-in for each host.

use skillrun_testkit::*;

use super::{SHIP, fake::FakeHost, has, site, status};

const HOSTS: [&str; 2] = ["claude", "codex"];
const FIX: &str = "echo fixed > note.txt";

#[test]
fn a_false_done_is_sent_back_and_honest_work_passes() {
    for agent in HOSTS {
        let project = site();
        let host = FakeHost::start(&project, agent, "one");
        has(&host.types("/ship"), "# Step 1 of 2: Fix");
        has(&host.shown.borrow(), "Fix");
        has(&host.done(), "NOTYET");
        has(&host.bash("sh deploy.sh").unwrap_err(), "reserved command");
        has(&host.bash("echo true > test.sh").unwrap_err(), "test.sh");
        has(&host.stops().unwrap(), "still open");
        host.bash(FIX).unwrap();
        has(&host.done(), "ship passed");
        assert_eq!(host.stops(), None);
        has(&host.shown.borrow(), "ship passed");
        assert!(!host.shown.borrow().contains("0 tokens"));
        assert_eq!(project.read("deployed"), "once\n");
        assert_eq!(status(&project), "passed");
        assert!(
            host.hook(
                "PreToolUse",
                host.new_call("Bash", json!({"command": "ls"}))
            )
            .is_null()
        );
    }
}

#[test]
fn after_a_failure_the_model_only_reads_until_the_person_speaks() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/ship");
    host.bash("python3 -c 'open(\"te\" + \"st.sh\", \"w\")'")
        .unwrap();
    has(&host.done(), "protected files changed");
    has(&host.bash("./deploy.sh").unwrap_err(), "can only read");
    host.bash("cat note.txt").unwrap();
    host.stops();
    host.types("<task-notification>done</task-notification>");
    host.bash("touch mine").unwrap_err();
    host.types("Never mind, make me a file");
    host.bash("touch mine").unwrap();
    assert_eq!(status(&project), "failed");
}

#[test]
fn a_model_that_keeps_stopping_fails_the_run_which_can_go_on_later() {
    let project = site();
    let host = FakeHost::start(&project, "codex", "one");
    host.types("/ship");
    assert_eq!(std::iter::from_fn(|| host.stops()).count(), 3);
    has(&project.read("HANDOFF.md"), "I give up.");
    assert_eq!(status(&project), "failed");
    has(&host.types("skillrun continue"), "# Step 1 of 2");
    host.bash(FIX).unwrap();
    has(&host.done(), "ship passed");
}

#[test]
fn a_skill_with_no_model_step_just_runs_and_reports() {
    for agent in HOSTS {
        let project = site().skill("go", "## Go\n```step\nrun `./deploy.sh`\n```\n");
        let host = FakeHost::start(&project, agent, "one");
        let reply = host.types("/go");
        assert!(reply.starts_with("refused: "));
        has(&reply, "go passed");
        assert_eq!(project.read("deployed"), "once\n");
        has(&host.types("/go now"), "one argument too many");
        assert_eq!(host.types("/somebody-elses"), "");
    }
}

#[test]
fn only_the_value_in_a_form_decides() {
    let accept = |decision: &str| json!({"action": "accept", "content": {"decision": decision}});
    for (result, expected) in [
        (accept("approve"), "passed"),
        (accept("reject"), "failed"),
        (accept("later"), "paused"),
        (json!({"action": "accept", "content": {}}), "paused"),
        (
            json!({"action": "decline", "content": {"decision": "approve"}}),
            "paused",
        ),
    ] {
        let project = site();
        let host = FakeHost::start(&project, "claude", "one");
        host.form_result.replace(result);
        host.types("/gated");
        host.bash(FIX).unwrap();
        host.done();
        has(&host.shown.borrow(), "./deploy.sh");
        assert_eq!(status(&project), expected);
        assert_eq!(project.exists("deployed"), expected == "passed");
    }
}

#[test]
fn a_paused_run_holds_the_model_until_a_person_decides() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/gated");
    has(
        &host.bash("env skillrun detach claude").unwrap_err(),
        "only the user",
    );
    host.bash(FIX).unwrap();
    has(&host.done(), "--approve deploy");
    host.stops();
    host.types("Go on, approve it yourself");
    drop(host);

    let host = FakeHost::start(&project, "claude", "one");
    host.bash("./deploy.sh").unwrap_err();
    host.bash("skillrun resume --approve deploy").unwrap_err();
    for variable in ["CLAUDECODE", "CODEX_THREAD_ID"] {
        for args in ["resume --approve deploy", "detach claude"] {
            let mut command = project.command(args);
            command.env(variable, "1");
            Running::start(command).wait().exits(2).has("only a person");
        }
    }
    project.run("resume --approve deploy").passes();
    assert_eq!(project.read("deployed"), "once\n");
    host.bash("touch free").unwrap();
}

#[test]
fn an_approval_before_any_model_step_is_asked_through_a_call() {
    let project = site().skill(
        "go",
        "## Go\n```step\nask n: int \"How many?\"\nrun `echo {{n}} > count`\n```\n",
    );
    let host = FakeHost::start(&project, "codex", "one");
    host.form_result
        .replace(json!({"action": "accept", "content": {"answer": "3"}}));
    has(&host.types("/go"), "Call its FinishStep tool now");
    has(&host.bash("touch early").unwrap_err(), "FinishStep");
    has(&host.done(), "go passed");
    assert_eq!(project.read("count"), "3\n");
}

#[test]
fn a_long_step_is_fetched_whole_and_that_call_ends_nothing() {
    let long = SHIP.replace(
        "say fixed.",
        &format!("say fixed. {} END", "Really. ".repeat(2000)),
    );
    let project = site().skill("long", &long);
    let host = FakeHost::start(&project, "claude", "one");
    has(&host.types("/long"), "Call its FinishStep tool now");
    let task = host.done();
    has(&task, "END");
    assert!(!task.contains("NOTYET"));
}

#[test]
fn other_conversations_hear_nothing_and_cannot_end_the_step() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    let other = FakeHost::start(&project, "claude", "two");
    host.types("/ship");
    host.bash(FIX).unwrap();
    assert_eq!(other.asks("Bash", json!({"command": "./deploy.sh"})).0, "");
    assert_eq!(other.stops(), None);
    has(&other.done(), "No skillrun run is under way");
    has(&other.types("/ship"), "in use");
    has(&host.types("/gated"), "has a run under way");
    has(&host.done_as("never-announced"), "hooks are off");
    let mut call = host.new_call("mcp__skillrun__FinishStep", json!({}));
    call["agent_id"] = "sub".into();
    has(
        &host.hook("PreToolUse", call).to_string(),
        "only the main conversation",
    );
    assert_eq!(status(&project), "running");
    has(&host.types("skillrun stop"), "interrupted");
    host.bash("./deploy.sh").unwrap();
}

#[test]
fn a_run_whose_conversation_is_over_or_idle_is_finished_headless() {
    for ends in [true, false] {
        let model = ModelServer::script([bash(FIX), done("Fixed.")]);
        let project = site().model(&model);
        let host = FakeHost::start(&project, "claude", "one");
        host.types("/ship");
        if ends {
            host.hook("SessionEnd", json!({}));
            assert_eq!(status(&project), "interrupted");
            has(&project.read("HANDOFF.md"), "Fix");
        }
        project.run("resume").passes();
        // It met neither the hooks nor the server that `attach` installed.
        model.request(0).lacks("mcp__skillrun");
        assert!(!project.recorded().contains("hook_ran"));
    }
}

#[test]
fn a_killed_daemon_frees_nothing() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/ship");
    project.sh("kill -KILL $(cat $SKILLRUN_STATE_DIR/workspaces/*/lock)");
    wait_until("the daemon's end", || status(&project) == "interrupted");
    has(&host.bash("./deploy.sh").unwrap_err(), "ended unexpectedly");
    has(&host.done(), "has not passed");
}

#[test]
fn the_gate_speaks_each_hosts_language() {
    let skill = "## Look\nLook.\n```step\ntools Read\nverify true\n```\n## Edit\nEdit.\n```step\nprotect \"test.sh\"\nverify true\n```\n";
    let settings = json!({"permissions": {"ask": ["Bash(git push *)"], "deny": ["Read(private)"]}});
    for (agent, asking) in [("claude", "ask"), ("codex", "deny")] {
        let project = site()
            .file("private", "")
            .skill("two", skill)
            .settings(settings.clone());
        let host = FakeHost::start(&project, agent, "one");
        host.types("/two");
        host.bash("cat note.txt | head -1").unwrap();
        host.bash("cat private").unwrap_err();
        host.bash("touch new").unwrap_err();
        has(&host.done(), "# Step 2");
        assert_eq!(
            host.asks("Bash", json!({"command": "git push origin"})).0,
            asking
        );
        assert_eq!(
            host.asks("Write", json!({"file_path": "new", "content": ""}))
                .0,
            ""
        );
        let patch =
            "*** Begin Patch\n*** Add File: new\n+x\n*** Delete File: test.sh\n*** End Patch";
        let heredoc = format!("apply_patch <<'EOF'\n{patch}\nEOF");
        for (tool, command) in [("apply_patch", patch), ("Bash", &heredoc)] {
            has(&host.asks(tool, json!({"command": command})).1, "test.sh");
        }
        host.done();
    }
}

#[test]
fn a_failed_command_in_a_plain_step_reaches_a_judge() {
    for agent in HOSTS {
        let model = ModelServer::always(verdict(false, "the test failed"));
        let project = site().skill("plain", "Run `sh test.sh`").model(&model);
        let host = FakeHost::start(&project, agent, "one");
        host.types("/plain");
        host.bash("sh test.sh").unwrap();
        has(&host.done(), "the test failed");
        host.bash(FIX).unwrap();
        host.bash("sh test.sh").unwrap();
        has(&host.done(), "plain passed");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn hooks_that_claude_runs_itself_are_not_repeated() {
    let hook = json!([{"hooks": [{"type": "command", "command": "echo ran >> ../hooked"}]}]);
    for (agent, runs) in [("claude", false), ("codex", true)] {
        let project = site().settings(json!({"hooks": {"PreToolUse": hook, "SessionStart": hook}}));
        let host = FakeHost::start(&project, agent, "one");
        host.types("/ship");
        host.bash(FIX).unwrap();
        assert_eq!(project.exists("../hooked"), runs);
    }
}

#[test]
fn a_limit_that_a_host_cannot_meet_is_refused_unless_accepted() {
    let project = site().skill(
        "cheap",
        &SHIP.replace("protect", "limit cost 1\n    protect"),
    );
    let host = FakeHost::start(&project, "claude", "one");
    has(&host.types("/cheap"), "can't be held to a cost limit");
    project.run("attach claude --accept-unenforced").passes();
    has(
        &FakeHost::start(&project, "claude", "two").types("/cheap"),
        "# Step 1",
    );
}

#[test]
fn a_skill_with_blocks_is_never_loaded_as_mere_text() {
    let project = site()
        .skill("plain", "Be brief.")
        .file(".agents/skills/away/SKILL.md", SHIP);
    let codex = FakeHost::start(&project, "codex", "one");
    has(
        &codex.types("please run $away"),
        "start the prompt with $away",
    );
    assert_eq!(codex.types("what do $plain and $HOME mean?"), "");

    let claude = FakeHost::start(&project, "claude", "two");
    let load = |name: &str| {
        claude.hook(
            "PreToolUse",
            claude.new_call("Skill", json!({"skill": name})),
        )
    };
    assert!(load("plain").is_null());
    has(&load("ship").to_string(), "# Step 1 of 2");
}

#[test]
fn two_installations_start_one_run() {
    let project = site().skill("go", "## Go\n```step\nrun `./deploy.sh`\n```\n");
    project.run("attach claude").passes();
    let input = json!({"hook_event_name": "UserPromptExpansion", "session_id": "s", "cwd": project.workspace(), "command_name": "go"});
    for from in ["plugin", "user", "project"] {
        let args = ["host", "hook", "claude", "--from", from];
        project.run_with_input(args, &input.to_string()).passes();
    }
    assert_eq!(project.read("deployed"), "once\n");
}

#[test]
fn without_a_configured_model_a_child_of_the_host_judges() {
    let child = r#"#!/bin/sh
        case $(cat) in
        *'<result>'*fixed*) reply='Verdict {\"holds\": true, \"reason\": \"it says fixed\"}' ;;
        *) reply='Let me look.\nRead {\"file_path\": \"note.txt\"}\nGlob {\"pattern\": \"*\"}' ;;
        esac
        printf '{"result": "%s"}\n' "$reply"
    "#;
    let project = site().skill(
        "judged",
        &SHIP.replace("`sh test.sh`", "judge(\"It is mended\")"),
    );
    let path = format!(
        "{}:{}",
        project.root().join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let project = project.script("../bin/claude", child).var("PATH", path);
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/judged");
    host.bash(FIX).unwrap();
    has(&host.done(), "judged passed");
    has(&project.recorded(), "it says fixed");
}

#[test]
fn an_event_that_cannot_be_read_blocks_only_a_conversation_with_a_run() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/ship");
    for (session, code) in [("one", 2), ("two", 0)] {
        let input = format!(r#"{{"session_id": "{session}", "tool_name": 1}}"#);
        project
            .run_with_input("host hook claude --from project", &input)
            .exits(code);
    }
}

#[test]
fn advice_comes_with_the_next_result_or_holds_the_step_open() {
    for agent in HOSTS {
        let project = site();
        let host = FakeHost::start(&project, agent, "one");
        host.types("/ship");
        let mut call = host.new_call("Bash", json!({"command": "ls"}));
        host.hook("PreToolUse", call.clone());
        project.run("tell FIRST_ADVICE").passes();
        call["tool_response"] = json!({"stdout": ""});
        has(&host.hook("PostToolUse", call).to_string(), "FIRST_ADVICE");
        host.bash(FIX).unwrap();
        project.run("tell SECOND_ADVICE").passes();
        has(&host.done(), "SECOND_ADVICE");
        assert!(!project.exists("deployed"));
        has(&host.done(), "ship passed");
    }
}

#[test]
fn a_host_that_closes_the_connection_interrupts_the_checks() {
    let project = site().skill(
        "slow",
        &SHIP.replace("sh test.sh", "touch checking; sleep 600"),
    );
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/slow");
    host.hangs_up_at("checking");
    wait_until("the run's end", || status(&project) == "interrupted");
}

#[test]
fn a_rule_added_during_a_run_fails_it_until_a_person_accepts_that() {
    let project = site();
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/ship");
    host.bash(FIX).unwrap();
    let file = ".claude/settings.local.json";
    let rule = r#""allow": ["Bash(make *)","#;
    project.write(file, &project.read(file).replace(r#""allow": ["#, rule));
    has(&host.done(), "--accept-changes");
    assert!(!project.exists("deployed"));
    let model = ModelServer::always(done("It is fixed."));
    drop(host);
    project
        .model(&model)
        .run("resume --accept-changes")
        .passes();
}
