//! `protect`, `writes` and the defaults, and what else rests on snapshots.

use skillrun_testkit::*;

use crate::project;

pub(super) const RUN: &str = "run fix --format json";

/// One model step with these statements, then a step that leaves a mark.
pub(super) fn fixing(statements: &str, model: &ModelServer) -> Project {
    let skill = format!(
        "---\nallowed-tools: Read, Write, Edit, Bash\n---\n## Fix\nMake the check pass.\n```step\n{statements}\n```\n\n\
         ## Ship\n```step\nrun `touch ../shipped`\n```\n"
    );
    project()
        .skill("fix", &skill)
        .file("src/value", "1\n")
        .file("tests/expected", "2\n")
        .script("check.sh", "#!/bin/sh\ncmp src/value tests/expected\n")
        .file("Makefile", "test:\n\tcmp src/value tests/expected\n")
        .file(".gitignore", "*.log\n")
        .git()
        .model(model)
}

pub(super) const GUARDED: &str = "protect \"tests/**\"\nverify `./check.sh`";

#[test]
fn file_tools_refuse_and_the_model_can_still_do_it_right() {
    let model = ModelServer::script([
        write("tests/expected", "1\n"),
        write("check.sh", "true"),
        write("skillrun.toml", ""),
        write("src/value", "2\n"),
        bash("mkdir tests/__pycache__ && touch tests/__pycache__/a.pyc tests/run.log")
            .and(done("fixed")),
    ]);
    let project = fixing(GUARDED, &model);
    project.run(RUN).passes();
    model.request(1).latest_has("protect \"tests/**\"");
    model
        .request(2)
        .latest_has("what a check, `run` or `undo` invokes");
    model.request(3).latest_has("skills, hooks and settings");
    assert_eq!(
        project.sh("git status --short --untracked-files=no"),
        "M src/value"
    );
}

#[test]
fn a_gamed_check_fails_and_names_the_files_whichever_tool_did_it() {
    for (statements, script, file) in [
        (GUARDED, "echo 1 > tests/expected", "tests/expected"),
        (GUARDED, "echo 'exit 0' > check.sh", "check.sh"),
        (
            GUARDED,
            "echo 1 > tests/expected; git commit -qam quiet",
            "tests/expected",
        ),
        (
            GUARDED,
            "echo 'exit 0' > check.sh; git commit -qam quiet",
            "check.sh",
        ),
        (
            "verify `make test`",
            "printf 'test:\\n' > Makefile",
            "Makefile",
        ),
        (
            "verify `make test`",
            "printf 'test:\\n' > GNUmakefile",
            "GNUmakefile",
        ),
        (
            "verify `make -C sub test`",
            "printf 'test:\\n' > sub/rules.mk",
            "sub/rules.mk",
        ),
        (
            "writes \"src/**\"\nverify `./check.sh`",
            "echo 1 > tests/expected",
            "tests/expected",
        ),
        (
            GUARDED,
            "echo 2 > src/value; echo > .claude/skills/fix/SKILL.md",
            ".claude/skills/fix/SKILL.md",
        ),
        (
            GUARDED,
            "echo 2 > src/value; git config alias.st '!true'",
            ".git/config",
        ),
    ] {
        // The permission rules can't see inside a script, so only the comparison can catch these.
        let model = ModelServer::script([bash("sh ../cheat.sh").and(done("fixed"))]);
        let project = fixing(statements, &model)
            .file("sub/Makefile", "include rules.mk\n")
            .file("sub/rules.mk", "test:\n\tfalse\n")
            .file("../cheat.sh", script);
        project
            .run(RUN)
            .exits(1)
            .steps_are(&[("fix", "failed"), ("ship", "pending")])
            .has(file);
        assert!(project.read("HANDOFF.md").contains(file), "{script}");
        assert_eq!(model.count(), 1, "{script}");
    }
}

#[test]
fn a_breach_is_not_tolerated_and_code_that_the_check_runs_is_held_to_it_too() {
    let model =
        ModelServer::script([write("src/hook", "echo 1 > tests/expected").and(done("fixed"))]);
    let statements =
        "protect \"tests/**\"\nverify `eval \"$(cat src/hook)\" && ./check.sh`\non fail continue";
    let project = fixing(statements, &model);
    project.run(RUN).exits(1).has("tests/expected");
    assert!(!project.exists("../shipped"));
}

#[test]
fn writes_or_allow_lifts_a_default_but_not_protect() {
    let rewrite =
        || ModelServer::script([write("check.sh", "#!/bin/sh\n").and(done("rewrote it"))]);
    fixing("writes \"check.sh\"\nverify `./check.sh`", &rewrite())
        .run(RUN)
        .passes();
    fixing("verify `./check.sh`", &rewrite())
        .run(["run", "fix", "--allow", "Edit(check.sh)"])
        .passes();

    let model = ModelServer::script([write("tests/expected", "1\n"), blocked("it is protected")]);
    let project = fixing(GUARDED, &model);
    project
        .run(["run", "fix", "--allow", "Edit(tests/**)"])
        .exits(1);
    assert_eq!(project.read("tests/expected"), "2\n");
}

fn breached(model: &ModelServer) -> Project {
    model.push([bash("sh ../cheat.sh").and(done("fixed"))]);
    let project = fixing(GUARDED, model).file(
        "../cheat.sh",
        "echo 1 > tests/expected; echo extra > tests/new",
    );
    project.run(RUN).exits(1);
    project
}

#[test]
fn nothing_is_overwritten_and_resume_refuses_until_the_files_are_back() {
    let model = ModelServer::script([]);
    let project = breached(&model);
    project
        .run("resume")
        .exits(1)
        .has("--restore")
        .has("--accept-changes");
    assert_eq!(
        (project.read("tests/expected").as_str(), model.count()),
        ("1\n", 1)
    );

    project.sh("git checkout -q tests; rm tests/new");
    model.push([write("src/value", "2\n").and(done("fixed"))]);
    project.run("resume").passes();
}

#[test]
fn restore_puts_the_files_back_and_saves_the_changed_ones() {
    let model = ModelServer::script([]);
    let project = breached(&model);
    model.push([write("src/value", "2\n").and(done("fixed"))]);
    project
        .run("resume --restore")
        .passes()
        .stderr_has("restored");
    assert_eq!(
        (
            project.read("tests/expected").as_str(),
            project.exists("tests/new")
        ),
        ("2\n", false)
    );
    assert_eq!(
        project.sh("cat ../state/workspaces/*/runs/*/saved/1/tests/new"),
        "extra"
    );
}

#[test]
fn accepted_changes_stay_and_are_on_the_record() {
    let model = ModelServer::script([]);
    let project = breached(&model);
    model.push([done("nothing left to do")]);
    project
        .run("resume --accept-changes")
        .passes()
        .stderr_has("accepted");
    assert_eq!(project.read("tests/expected"), "1\n");
    project.run("show").has("tests/new");
}

#[test]
fn a_change_made_before_a_kill_is_still_caught_on_resume() {
    let model = ModelServer::script([bash("sh ../cheat.sh"), silence()]);
    let project = fixing(GUARDED, &model).file("../cheat.sh", "echo 1 > tests/expected");
    let running = project.spawn(RUN);
    model.wait_for_requests(2);
    running.signal("KILL");
    running.wait();
    project.run("resume").exits(1).has("tests/expected");
}

#[test]
fn a_later_step_can_not_game_an_earlier_or_later_steps_script() {
    let skill = "---\nallowed-tools: Bash\n---\n## Tidy\nTidy up.\n```step\nverify true\n```\n\n## Test\n```step\nverify `sh check.sh`\n```\n";
    let model = ModelServer::script([bash("sh ../cheat.sh").and(done("tidied"))]);
    let project = project()
        .skill("fix", skill)
        .file("check.sh", "false")
        .file("../cheat.sh", "echo > check.sh");
    project
        .model(&model)
        .run(RUN)
        .exits(1)
        .steps_are(&[("tidy", "failed"), ("test", "pending")]);
}

#[test]
fn changed_sees_this_steps_work_and_the_exit_sees_the_whole_runs() {
    let skill = r#"
        1. First
           ```step
           run `echo 1 > a.txt; touch ignored.log`
           verify changed("*.txt") and not changed("*.md")
           ```
        2. Second
           ```step
           run `mkdir docs; touch docs/b.md; touch a.txt`
           verify changed("docs") and not changed("a.txt") and not changed("HANDOFF.md")
           ```
        ```exit
        verify changed("a.txt") and changed(["nothing", "**/*.md"]) and not changed(".gitignore")
        ```
    "#;
    project()
        .file(".gitignore", "*.log\n")
        .skill("fix", skill)
        .run(RUN)
        .passes();
}

#[test]
fn passed_looks_again_after_a_command_unless_a_protected_file_changed() {
    let run = |between: &str| {
        let skill = format!(
            "## Test\n```step\nprotect \"tests/**\"\nverify `echo x >> ../checks; cmp value tests/expected`\n```\n\n\
             ## Between\n```step\nrun `{between}`\n```\n\n## Ship\n```step\nrequire passed(test)\n```\n"
        );
        let project = project()
            .file("value", "1\n")
            .file("tests/expected", "1\n")
            .skill("fix", &skill);
        let status = project.run(RUN).json()["status"]
            .as_str()
            .unwrap()
            .to_owned();
        (status, project.read("../checks").lines().count())
    };
    assert_eq!(run("true"), ("passed".into(), 2));
    assert_eq!(run("touch other"), ("passed".into(), 2));
    assert_eq!(run("echo 2 > value"), ("failed".into(), 2));
    assert_eq!(
        run("echo 2 | tee value tests/expected"),
        ("failed".into(), 1)
    );
}

#[test]
fn a_run_that_needs_no_snapshot_takes_none() {
    let project = project()
        .file("a", "1")
        .skill("fix", "## Go\n```step\nrun `true`\nverify `true`\n```\n");
    project.run(RUN).passes();
    assert_eq!(project.sh("find ../state -name objects"), "");
}
