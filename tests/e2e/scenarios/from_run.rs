//! `test --from-run`.

use super::*;

/// `greet`, with a real `courier` that logs outside the workspace.
fn real(model: &ModelServer) -> Project {
    let project = project()
        .skill("greet", GREET)
        .file("template.txt", "hello")
        .file(".env", "KEY=hunter2")
        .git()
        .model(model);
    let bin = project.home().join("bin");
    let log = project.home().join("sent");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    project
        .script(
            bin.join("courier"),
            &format!("#!/bin/sh\necho sent >> {}", log.display()),
        )
        .var("PATH", path)
}

#[test]
fn a_passed_run_replays_from_its_starting_files_without_repeating_its_effects() {
    let model = ModelServer::script([]);
    let project = real(&model);
    let template = project.path("template.txt").display().to_string();
    model.push([
        text("Let me look.").and(read(&template)),
        edit(&template, "hello", "hello Ada"),
        bash(&format!("cp {template} greeting.txt"))
            .and(call("Glob", json!({"pattern": "*.txt"})))
            .and(done_with(json!({"words": 2}))),
    ]);
    project.run("run greet Ada --input ship=true").exits(3);
    project.run("resume --approve ship").passes();

    project
        .run("test --from-run --name ada")
        .passes()
        .stdout_has(".claude/skills/greet/scenarios/ada.yaml");
    let scenario = project.read(".claude/skills/greet/scenarios/ada.yaml");
    assert!(!scenario.contains(&template), "{scenario}");
    assert_eq!(
        project.read(".claude/skills/greet/scenarios/fixtures/ada/template.txt"),
        "hello"
    );
    assert!(!project.exists(".claude/skills/greet/scenarios/fixtures/ada/.env"));

    project.run("test").passes().stdout_has("✓ ada");
    assert_eq!(project.read(project.home().join("sent")), "sent\n");
    project
        .run("test --from-run --name ada")
        .exits(2)
        .has("exists already");

    project.write_skill("greet", &GREET.replace("when ship", "when not ship"));
    project.run("test").exits(1).has("path: expected");
}

#[test]
fn failed_and_paused_runs_replay_too() {
    let finish = || done_with(json!({"words": 0}));
    for (turns, code) in [
        (vec![finish(), text("Hm."), finish(), finish()], 1),
        (vec![raw_call("Bash", "{cut"), blocked("no idea")], 1),
        (vec![bash("true"), status(401, "bad key")], 5),
        (vec![write("greeting.txt", "world").and(finish())], 3),
    ] {
        let model = ModelServer::script(turns);
        let project = real(&model);
        let run = project
            .run("run greet --input ship=true --format json")
            .exits(code)
            .json()["run"]
            .clone();
        project
            .run(["test", "--from-run", run.as_str().unwrap()])
            .passes();
        project.run("test").passes().stdout_has("1 passed");
    }
}

#[test]
fn a_judges_verdicts_and_a_persons_answers_are_kept() {
    let skill = "## Pick\nPick {{colour}}.\n```step\nask colour: string \"Which?\"\nverify judge(\"It fits\")\nretry 1\n```";
    let model = ModelServer::script([
        done("a"),
        verdict(false, "no"),
        done("b"),
        verdict(true, "yes"),
    ]);
    let project = project().skill("greet", skill).model(&model);
    project.run("run greet").exits(3);
    project.run("resume --answer colour=red").passes();
    project.run("test --from-run").passes();
    project.run("test").passes();
}

#[test]
fn a_rollback_is_not_repeated_and_commands_that_never_ran_are_pointed_out() {
    let skill = "
        ## Send
        ```step
        run `courier send`
        undo `courier recall`
        ```
        ## Check
        ```step
        verify `false`
        on fail undo
        ```
        ## Announce
        ```step
        run `courier announce`
        ```
    ";
    let project = real(&ModelServer::script([])).skill("greet", skill);
    project.run("run greet").exits(1);
    project
        .run("test --from-run")
        .passes()
        .stderr_has("`announce` did not pass");
    project.run("test").passes();
    assert_eq!(project.read(project.home().join("sent")), "sent\nsent\n");
}

#[test]
fn a_replay_does_not_depend_on_the_recorded_run_s_id() {
    let skill = "## Send\n```step\nrun `courier send {{run.id}}`\n```\n```exit\noutput id: string = run.id\n```\n";
    let project = real(&ModelServer::script([])).skill("s", skill);
    project.run("run s").passes();
    project.run("test --from-run").passes();
    project.run("test").passes();
}
