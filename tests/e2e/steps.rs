//! One step at a time: who does the work, what is checked, and what is believed.

use skillrun_testkit::*;

use crate::project;

const FIX_THEN_SHIP: &str = "
    ---
    allowed-tools: Read, Write, Bash
    ---
    Keep it small.

    ## Fix the note
    Make note.txt say fixed.
    ```step
    id fix
    verify `cat note.txt; grep -q fixed note.txt`
    ```
    ## Ship
    ```step
    run `echo shipped >> shipped.log`
    ```
";

fn fix_then_ship(model: &ModelServer) -> Project {
    project()
        .file("note.txt", "still broken\n")
        .skill("fix", FIX_THEN_SHIP)
        .model(model)
}

#[test]
fn a_model_step_is_verified_before_the_next_starts() {
    for api in Api::ALL {
        let model = ModelServer::script([write("note.txt", "fixed\n").and(done("wrote it"))]);
        let project = fix_then_ship(&model).model_over(&model, api);
        let output = project.run("run fix --format json").passes();
        output.steps_are(&[("fix", "passed"), ("ship", "passed")]);
        assert_eq!(
            (
                &output.step("fix")["verified"],
                &output.step("ship")["verified"]
            ),
            (&json!(true), &json!(false))
        );
        assert!(!project.exists("HANDOFF.md"));
        model
            .request(0)
            .has("Keep it small.")
            .latest_has("Make note.txt say fixed.")
            .lacks("shipped.log");
    }
}

#[test]
fn a_false_claim_of_success_fails_and_a_fix_by_hand_resumes() {
    let model = ModelServer::always(done("All done!"));
    let project = fix_then_ship(&model);
    let output = project.run("run fix --format json").exits(1);
    output.steps_are(&[("fix", "failed"), ("ship", "pending")]);
    assert_eq!(
        (model.count(), &output.step("fix")["attempts"]),
        (3, &json!(3))
    );
    model.request(1).latest_has("still broken");
    assert!(project.read("HANDOFF.md").contains("still broken"));
    assert!(!project.exists("shipped.log"));

    project.write("note.txt", "fixed\n");
    project.run("resume").passes();
    project.run("resume").passes();
    assert_eq!(
        (model.count(), project.read("shipped.log").as_str()),
        (3, "shipped\n")
    );
    assert!(!project.exists("HANDOFF.md"));
}

#[test]
fn resuming_gives_the_model_its_retries_back_and_the_failure() {
    let model = ModelServer::script([done("1"), done("2"), done("3")]);
    let project = fix_then_ship(&model);
    project.run("run fix").exits(1);
    model.push([done("4"), write("note.txt", "fixed\n").and(done("5"))]);
    project.run("resume").passes();
    model
        .request(3)
        .has("Make note.txt say fixed.")
        .has("still broken");
}

#[test]
fn prose_never_finishes_a_step() {
    let model = ModelServer::always(text(
        "I would call FinishStep with status done, but I am not finished.",
    ));
    let project = fix_then_ship(&model).file("note.txt", "fixed\n");
    project
        .run("run fix --format json")
        .exits(1)
        .steps_are(&[("fix", "failed"), ("ship", "pending")]);
    assert_eq!(model.count(), 9);
    assert!(project.read("HANDOFF.md").contains("no valid FinishStep"));
}

#[test]
fn a_blocked_model_fails_at_once() {
    let model = ModelServer::script([blocked("the disk is read-only")]);
    let project = fix_then_ship(&model);
    project
        .run("run fix")
        .exits(1)
        .stderr_has("the disk is read-only");
    assert_eq!(model.count(), 1);
}

#[test]
fn a_claim_that_the_model_took_back_does_not_pass_on_resume() {
    let model = ModelServer::script([
        done("fixed"),
        blocked("I was wrong"),
        blocked("still stuck"),
    ]);
    let project = fix_then_ship(&model);
    project.run("run fix").exits(1);
    project.write("note.txt", "fixed\n");
    project.run("resume").exits(1).stderr_has("still stuck");
}

fn in_background(command: &str) -> Turn {
    call(
        "Bash",
        json!({"command": command, "run_in_background": true}),
    )
}

#[test]
fn a_finish_is_void_beside_a_result_that_may_be_a_failure() {
    let subagent = call("Agent", json!({"prompt": "Try it."}));
    for (unread, replies) in [
        (bash("test -e app"), None),
        (subagent, Some(text("I could not."))),
        (in_background("test -e app"), None),
    ] {
        let model = ModelServer::script([unread.and(done("fine"))]);
        model.push(replies.into_iter().chain([blocked("it was not fine")]));
        let project = project().skill("s", "---\nallowed-tools: Bash\n---\nRun `test -e app`");
        project
            .model(&model)
            .run("run s")
            .exits(1)
            .has("it was not fine");
        model.last().latest_has("you had not seen");
    }
}

#[test]
fn a_named_command_that_was_only_started_or_said_no_goes_to_a_judge() {
    let start = in_background("make check");
    let compare = "git diff --quiet";
    for (command, reply, fact) in [
        ("make check", start, "make check &"),
        (compare, bash(compare), "Exit code 1"),
    ] {
        let skill = format!(
            "---\nallowed-tools: Bash\n---\n## Steps\n1. Run `{command}`\n2. Run `make all`"
        );
        let model = ModelServer::with(|request| match request.is_judge() {
            true => verdict(false, "It did not succeed."),
            false => blocked("It failed."),
        });
        model.push([reply, done("fine")]);
        let project = project()
            .skill("s", &skill)
            .file("a", "old")
            .git()
            .file("a", "new");
        project.model(&model).run("run s").exits(1);
        assert!(model.request(2).has(fact).is_judge());
    }
}

#[test]
fn a_finish_is_void_beside_a_failed_call() {
    let model = ModelServer::script([bash("exit 3").and(done("fine")), blocked("it was not fine")]);
    fix_then_ship(&model)
        .file("note.txt", "fixed\n")
        .run("run fix")
        .exits(1);
    assert!(model.request(1).results()[1].text.contains("void"));
}

#[test]
fn malformed_arguments_are_never_run() {
    let model = ModelServer::script([
        raw_call("Bash", r#"{"command": "touch ran.txt"#),
        blocked("stop"),
    ]);
    let project = fix_then_ship(&model);
    project.run("run fix").exits(1);
    assert!(model.request(1).result().is_error && !project.exists("ran.txt"));
}

const COUNT: &str = "
    ## Count
    Count the sheep.
    ```step
    output sheep: int   # how many
    output names: [string]?
    verify sheep > 0
    ```
    ## Record
    ```step
    run `echo {{count.sheep}} > sheep.txt`
    ```
    ```exit
    output total: int = count.sheep
    ```
";

#[test]
fn outputs_are_typed_and_reach_later_steps() {
    let model = ModelServer::script([
        done("forgot"),
        done_with(json!({"sheep": "many"})),
        done_with(json!({"sheep": 7})),
    ]);
    let project = project().skill("count", COUNT).model(&model);
    let result = project.run("run count --format json").passes().json();
    assert_eq!(
        (&result["outputs"], project.read("sheep.txt").as_str()),
        (&json!({"total": 7}), "7\n")
    );
    model.request(0).has("sheep: int (how many)");
    model
        .request(1)
        .latest_has("outputs.sheep (int) is missing");
    model.request(2).latest_has("outputs.sheep must be int");
}

#[test]
fn a_model_that_goes_silent_does_not_pass_its_step() {
    let model = ModelServer::always(silence());
    let project = project().skill("count", COUNT).model(&model);
    let project = project.user_config("[requests]\nretries = 0\nidle = \"200ms\"");
    project
        .run("run count --format json")
        .exits(5)
        .steps_are(&[("count", "failed"), ("record", "pending")]);
    assert!(project.exists("HANDOFF.md") && !project.exists("sheep.txt"));
}

const PLAIN: &str = "
    ---
    allowed-tools: Bash
    ---
    ## Steps
    1. Run `sh check.sh`
    2. Tidy up, if there is anything to tidy
";

#[test]
fn an_unchecked_step_with_a_clean_record_needs_no_judge() {
    let model = ModelServer::script([bash("sh check.sh").and(done("ok")), done("tidied")]);
    let output = project()
        .file("check.sh", "true")
        .skill(
            "plain",
            &PLAIN.replace(", if there is anything to tidy", ""),
        )
        .model(&model)
        .run("run plain --format json")
        .passes();
    assert!(
        output.json()["steps"]
            .as_array()
            .unwrap()
            .iter()
            .all(|step| step["verified"] == false)
    );
    assert_eq!(model.count(), 2);
}

#[test]
fn a_judge_decides_when_the_record_is_not_clean() {
    for first in [
        bash("sh check.sh"),
        bash("sh check.sh || true"),
        bash("echo skipping the check"),
        bash("exit 0 && sh check.sh"),
    ] {
        let model = ModelServer::with(move |request| match request.turn() {
            _ if request.is_judge() => verdict(false, "the check never succeeded"),
            0 => first.clone(),
            _ => done("The check passed."),
        });
        let project = project()
            .file("check.sh", "exit 1")
            .skill("plain", PLAIN)
            .model(&model);
        project
            .run("run plain")
            .exits(1)
            .stderr_has("the check never succeeded");
        assert!(
            model
                .requests()
                .iter()
                .all(|request| !request.latest().contains("Step 2 of 2"))
        );
    }
}

#[test]
fn a_judge_decides_on_work_that_ran_in_the_background() {
    for (holds, code) in [(false, 1), (true, 0)] {
        let model = ModelServer::with(move |request| match request.turn() {
            _ if request.is_judge() => verdict(holds, "I looked."),
            0 => in_background("true"),
            _ => done("Migrated."),
        });
        let skill = "---\nallowed-tools: Bash\n---\nMigrate the database.";
        let project = project().skill("s", skill).model(&model);
        project.run("run s").exits(code);
    }
}

#[test]
fn a_judge_is_told_what_the_worker_was_asked() {
    let skill = r#"
        Coverage must be 90%.
        ```skill
        let want = "licence"
        ```
        ## Check
        Make sure that {{file}} mentions the {{want}}.
        ```step
        for file in ["a.md"]
        ```
    "#;
    let model = ModelServer::script([done("It does."), verdict(true, "It does.")]);
    let project = project().skill("s", skill).model(&model);
    project.run("run s").passes();
    let asked = model.last();
    assert!(asked.is_judge());
    asked
        .has("Coverage must be 90%.")
        .has("Make sure that a.md mentions the licence.");
}

#[test]
fn a_cd_lasts_only_where_the_model_knows_of_it() {
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## Look
        Look at the app.
        ```step
        ```
        ## Go on
        The version is !`cat VERSION`.
        ```step
        ```
        ## Start over
        Look again.
        ```step
        context fresh
        ```
    ";
    let version = || [bash("cat VERSION"), done("Read it.")];
    let model = ModelServer::script([bash("cd web").and(done("Looked."))]);
    model.push(version().into_iter().chain(version()));
    let project = project()
        .skill("s", skill)
        .file("VERSION", "of-the-top")
        .file("web/VERSION", "of-the-app");
    project.model(&model).run("run s").passes();
    model.request(1).latest_has("is of-the-top");
    assert_eq!(model.request(2).result().text, "of-the-app");
    assert_eq!(model.request(4).result().text, "of-the-top");
}

#[test]
fn a_reply_of_nothing_but_thinking_goes_back_with_a_text() {
    let model = ModelServer::script([reasoning("Hm."), done("Done.")]);
    let project = project().skill("s", "Tidy up.").model(&model);
    project.run("run s").passes();
    let sent_back = &model.last().json["messages"][1]["content"];
    assert_eq!(
        [&sent_back[0]["type"], &sent_back[1]["type"]],
        ["thinking", "text"]
    );
}

#[test]
fn a_skip_needs_a_judge_and_a_step_without_a_block() {
    let model = ModelServer::script([
        bash("sh check.sh").and(done("ok")),
        skipped("nothing to tidy"),
        verdict(true, "true"),
    ]);
    let output = project()
        .file("check.sh", "true")
        .skill("plain", PLAIN)
        .model(&model)
        .run("run plain --format json")
        .passes();
    assert_eq!(output.json()["steps"][1]["status"], "skipped");
    model.last().has("nothing to tidy");

    let model = ModelServer::script([skipped("no need"), blocked("fine")]);
    fix_then_ship(&model).run("run fix").exits(1);
    model.last().latest_has("can't be skipped");
}

#[test]
fn judge_is_a_separate_reader_and_no_verdict_is_an_error() {
    let skill = "## Tone\n```step\nverify not judge(\"The note is rude\")\n```\n";
    let model = ModelServer::script([
        write("x.txt", "x"),
        read("note.txt"),
        verdict(false, "it is polite"),
    ]);
    let project = project()
        .file("note.txt", "please")
        .skill("tone", skill)
        .model(&model);
    project
        .run("run tone --permission-mode acceptEdits")
        .passes();
    assert!(!project.exists("x.txt") && !model.request(0).offers("Write"));

    model.push([text("Hard to say."), text("Maybe."), text("Who knows.")]);
    project.run("run tone").exits(1).stderr_has("no verdict");
}

#[test]
fn the_exit_protocol_decides_the_run() {
    let project = project().skill("s", "## Work\n```step\nrun `echo x >> log`\n```\n```exit\nverify exists(\"proof\") else \"No proof.\"\n```\n");
    project
        .run("run s --format json")
        .exits(1)
        .steps_are(&[("work", "passed")]);
    assert!(project.read("HANDOFF.md").contains("No proof."));
    project.write("proof", "");
    project.run("resume").passes();
    assert_eq!(project.read("log"), "x\n");
}

#[test]
fn a_step_can_be_finished_through_the_dispatcher() {
    let finish = json!({"name": "FinishStep", "input": {"status": "done", "summary": "ok"}});
    let model = ModelServer::script([call("CallTool", finish)]);
    project()
        .skill("s", "Work.")
        .model(&model)
        .run("run s")
        .passes();
}
