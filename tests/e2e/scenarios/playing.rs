//! Scenarios through the real engine.

use super::*;

#[test]
fn a_scenario_plays_in_a_scratch_folder_and_leaves_nothing_behind() {
    let expect = "
        expect:
          path: [write]
          steps: {write: {attempts: 1, verified: true, outputs: {words: 2}}, ship: skipped}
          outputs: {words: 2}
          told: [a greeting for world]
          files: {greeting.txt: hello world, HANDOFF.md: false}
          checks: [test ! -e private.txt]
    ";
    let project = with_scenario(GREET, &[GREETS, expect]).file("private.txt", "mine");
    let scratch = project.root().join("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let project = project.var("TMPDIR", &scratch);
    for target in [
        "",
        "greet",
        ".claude",
        ".claude/skills/greet/SKILL.md",
        ".claude/skills/greet/scenarios/case.yaml",
    ] {
        project
            .run(format!("test {target}").trim())
            .passes()
            .stdout_has("✓ case")
            .stdout_has("1 passed, 0 failed");
    }
    assert!(!project.exists("greeting.txt"));
    assert_eq!(
        (
            project.recorded().as_str(),
            scratch.read_dir().unwrap().count()
        ),
        ("", 0)
    );
}

#[test]
fn each_unmet_expectation_fails_and_says_how() {
    for (expect, said) in [
        (
            "status: failed",
            r#"status: expected "failed", found "passed""#,
        ),
        (
            "path: [write, ship]",
            r#"path: expected ["write","ship"], found ["write"]"#,
        ),
        (
            "steps: {ship: passed}",
            r#"steps.ship: expected "passed", found "skipped""#,
        ),
        (
            "steps: {write: {attempts: 2}}",
            "steps.write.attempts: expected 2, found 1",
        ),
        ("outputs: {words: 3}", "outputs.words: expected 3, found 2"),
        (
            "outputs: {absent: 3}",
            "outputs.absent: expected 3, found null",
        ),
        ("ended: early", r#"ended: expected "early", found null"#),
        ("failure: disk full", "failure: expected it to mention"),
        ("told: [a poem]", "no model was told"),
        ("files: {greeting.txt: bye}", "+hello world"),
        (
            "files: {greeting.txt: false}",
            "files.greeting.txt exists: expected false",
        ),
        (
            "files: {greeting.txt: {lacks: hello}}",
            "expected it to lack",
        ),
        ("files: {other.txt: {lacks: hello}}", "no such file"),
        ("called: [courier send]", "never called"),
        ("checks: ['echo why; false']", "exited with status 1"),
    ] {
        let project = with_scenario(
            GREET,
            &[
                GREETS,
                "commands: {courier: {}}",
                &format!("expect: {{{expect}}}"),
            ],
        );
        project
            .run("test")
            .exits(1)
            .stdout_has("✗ case")
            .stdout_has(said);
    }
}

#[test]
fn a_script_that_is_too_short_or_too_long_fails_even_if_the_status_fits() {
    let lie = |times| {
        format!(
            "model: {{write: [{{done: did it, outputs: {{words: 2}}, times: {times}}}]}}\nexpect: {{status: failed}}"
        )
    };
    with_scenario(GREET, &[&lie(3)]).run("test").passes();
    with_scenario(GREET, &[&lie(1)])
        .run("test")
        .exits(1)
        .has("no turn left")
        .has("grep -q");
    with_scenario(GREET, &[&lie(5)])
        .run("test")
        .exits(1)
        .has("2 turns that the run never asked for");
}

#[test]
fn approvals_are_given_refused_or_left_open() {
    let shipping = "inputs: {ship: true}\ncommands: {courier send: {}}";
    for ending in [
        "approvals: {ship: true}\nexpect: {called: [courier send greeting.txt], steps: {ship: passed}}",
        "approvals: {ship: false}\nexpect: {not_called: [courier], steps: {ship: tolerated}}",
        "expect: {status: paused, not_called: [courier]}",
    ] {
        with_scenario(GREET, &[GREETS, shipping, ending])
            .run("test")
            .passes();
    }
    let called = "approvals: {ship: true}\nexpect: {not_called: ['courier * greeting.txt']}";
    with_scenario(GREET, &[GREETS, shipping, called])
        .run("test")
        .exits(1)
        .has("was called");
    with_scenario(GREET, &[GREETS, shipping])
        .run("test")
        .exits(1)
        .has("no fitting reply to: Ship it?");
}

#[test]
fn stand_ins_answer_in_turn_and_waits_are_not_slept() {
    let skill = "
        ## Wait
        ```step
        verify `probe health`
        retry 5 every 1h
        ```
        ## Read
        ```step
        output version: string = `probe version --short`.stdout
        output quoted: string = `./scripts/ship.sh \"it's\"`.stdout
        output branch: string = `git push origin main && git branch --show-current`.stdout
        ```
    ";
    let scenario = r#"
        git: true
        commands:
          probe: {exit: 9}
          probe health: [{exit: 1, stderr: "it's down"}, {exit: 1}, {}]
          probe version: {stdout: "$(1.2)"}
          ./scripts/ship.sh: echo "got $1"
          git push: {}
          bash: {exit: 9}
        expect:
          steps:
            wait: {attempts: 3}
            read: {outputs: {version: "$(1.2)", quoted: got it's, branch: main}}
          called: [git push origin]
          not_called: [git pull]
    "#;
    with_scenario(skill, &[scenario]).run("test").passes();
}

#[test]
fn a_stand_in_also_serves_the_models_sandboxed_shell() {
    let scenario = "
        commands: {courier: [{stdout: first}, {stdout: second}]}
        model:
          write:
            - bash: courier; courier > greeting.txt; echo world >> greeting.txt
            - {done: ok, outputs: {words: 1}}
        expect: {told: [first], files: {greeting.txt: secondworld}}
    ";
    with_scenario(GREET, &[scenario]).run("test").passes();
}

#[test]
fn the_workspace_comes_from_a_fixture_then_files_then_git_then_setup() {
    let scenario = r#"
        fixture: fixtures/app
        files:
          kept.txt: replaced
          bin/tool: |
            #!/bin/sh
            echo ran
        git: true
        setup: git tag v1 && bin/tool > untracked.txt
        expect:
          files: {kept.txt: replaced, deep/other.txt: other, build/junk: false, untracked.txt: ran}
          checks:
            - test "$(git status --porcelain)" = "?? untracked.txt"
            - git describe --tags
    "#;
    let project = with_scenario("## Nothing\n```step\nverify `true`\n```", &[scenario]);
    for (path, text) in [
        ("kept.txt", "old"),
        ("deep/other.txt", "other"),
        ("build/junk", ""),
        (".gitignore", "build/"),
    ] {
        project.write(
            format!(".claude/skills/greet/scenarios/fixtures/app/{path}"),
            text,
        );
    }
    project.run("test").passes();
}

#[test]
fn a_skill_sees_made_up_secrets_and_none_of_the_users_variables_or_hooks() {
    let skill = "
        ## Show
        ```step
        secret TOKEN
        run `echo \"$TOKEN ${CLOUD_KEY-none} $STAGE\" > seen`
        ```
    ";
    let scenario = "env: {STAGE: 7}\nexpect: {files: {seen: made-up-value-of-TOKEN none 7}}";
    let hooks =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}});
    let project = with_scenario(skill, &[scenario])
        .var("TOKEN", "real-token")
        .var("CLOUD_KEY", "real-key");
    project
        .home_file(".claude/settings.json", &hooks.to_string())
        .settings(hooks)
        .run("test")
        .passes();
}

#[test]
fn judges_answers_items_subagents_and_called_skills_can_be_scripted() {
    let skill = r#"
        ## Ask
        ```step
        ask count: int "How many?"
        ```
        ## Each
        Look at {{file}}.
        ```step
        for file in ["a", "b"]
        output note: string
        verify judge("The note is fair")
        retry 1
        ```
        ## Call
        ```step
        use helper()
        ```
    "#;
    let scenario = "
        answers: {count: 3}
        model:
          each[1]:
            - {done: looked, outputs: {note: one}, times: 2}
          each:
            - calls: [{tool: Agent, input: {prompt: Look., subagent_type: Explore}}]
            - {done: looked, outputs: {note: two}}
          call/help:
            - done: helped
        subagents:
          Explore: [say: Nothing odd.]
        judges: {each: [false, true]}
        expect:
          told: [Nothing odd.]
          steps: {ask: {outputs: {count: 3}}, each: {outputs: {note: [one, two]}}, call/help: passed}
    ";
    let helper =
        "## Help\nHelp.\n```step\nagent scout\nverify `bash .claude/skills/helper/check.sh`\n```";
    let project = with_scenario(skill, &[scenario])
        .skill("helper", helper)
        .file(".claude/skills/helper/check.sh", "true");
    project
        .file(
            ".claude/agents/scout.md",
            "---\nname: scout\ndescription: Looks\n---\nLook.",
        )
        .run("test")
        .passes();
}

#[test]
fn steps_and_branches_that_no_scenario_reached_are_listed() {
    let gaps = |project: &Project| {
        project.run("test --format json").passes().json()["skills"][0]["not_reached"].clone()
    };
    let project = with_scenario(GREET, &[GREETS]);
    assert_eq!(
        gaps(&project),
        json!([{"step": "ship", "line": 14, "what": "the step itself"}])
    );
    project
        .run("test")
        .stdout_has("not reached: ship (line 14): the step itself");

    let shipping = |exit| {
        format!(
            "inputs: {{ship: true}}\napprovals: {{ship: true}}\ncommands: {{courier: {{exit: {exit}}}}}"
        )
    };
    let project = add_scenario(project, "ships", &[GREETS, &shipping(0)]);
    assert_eq!(gaps(&project)[0]["what"], "`on fail continue`");
    let project = add_scenario(project, "lost", &[GREETS, &shipping(1)]);
    assert_eq!(gaps(&project), json!([]));
    project.remove(".claude/skills/greet/scenarios/case.yaml");
    assert_eq!(gaps(&project)[0]["what"], "`when ship` being false");
}

#[test]
fn a_failure_shows_in_json_junit_and_the_kept_folder() {
    let project = add_scenario(
        with_scenario(GREET, &[GREETS]),
        "wrong",
        &[GREETS, "expect: {ended: '<early>'}"],
    );
    let project = add_scenario(project, "exotic", &["needs: [no-such-program]"]);
    let scratch = project.home();
    let project = project.var("TMPDIR", scratch);
    let result = project
        .run("test --keep --format json --junit out/report.xml")
        .exits(1)
        .json();
    assert_eq!(
        [
            &result["status"],
            &result["passed"],
            &result["failed"],
            &result["skipped"]
        ],
        [&json!("failed"), &json!(1), &json!(1), &json!(1)]
    );
    let scenarios = &result["skills"][0]["scenarios"];
    assert!(scenarios[0]["kept"].is_null());
    assert!(project.exists(format!(
        "{}/workspace/greeting.txt",
        scenarios[2]["kept"].as_str().unwrap()
    )));
    let junit = project.read("out/report.xml");
    assert!(
        junit.contains(r#"failures="1""#) && junit.contains("&lt;early&gt;"),
        "{junit}"
    );
}

#[test]
fn a_skill_that_is_one_file_keeps_its_scenarios_under_its_name() {
    let project = project().file("sops/greet.md", GREET).file(
        "sops/scenarios/greet/a.yml",
        &format!("version: 1\n{}", dedent(GREETS)),
    );
    for args in [
        "test",
        "test sops/greet.md",
        "test sops/scenarios/greet/a.yml",
    ] {
        project.run(args).passes().stdout_has("1 passed");
    }
}

#[test]
fn nothing_to_test_is_not_success() {
    let project = project().skill("greet", GREET);
    project.run("test").exits(2).has("no scenarios");
    project.run("test greet").exits(2).has("no scenarios");
    project.run("test gret").exits(2).has("greet");
    with_scenario(&GREET.replace("verify `grep", "verfy `grep"), &[GREETS])
        .run("test")
        .exits(1)
        .has("verfy");
}

#[test]
fn a_signal_stops_the_tests_and_removes_their_folders() {
    let project = with_scenario(
        "## Wait\n```step\nrun `touch \"$TMPDIR/../started\"; sleep 600`\n```",
        &[],
    );
    let scratch = project.home().join("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let project = project.var("TMPDIR", &scratch);
    let running = project.spawn("test");
    wait_until("the step to start", || {
        project.home().join("started").exists()
    });
    running.signal("INT");
    running.wait().exits(130);
    assert_eq!(scratch.read_dir().unwrap().count(), 0);
}

#[test]
fn a_null_expects_that_the_run_did_not_end_early() {
    for (condition, code) in [("false", 0), ("true", 1)] {
        let skill = format!("## Look\n```step\nend when `{condition}` as \"early\"\n```\n");
        let project = with_scenario(&skill, &["expect: {ended: null}"]);
        project.run("test").exits(code);
    }
}
