//! `tell` and `resume --message`.

use super::*;

const ADVICE: &str = "Use lower case";

#[test]
fn advice_reaches_the_next_request_once_and_is_on_record() {
    let model = ModelServer::script([bash(HOLD), bash("true"), blocked("I can't.")]);
    let project = fixing(FIX, &model);
    advised(&project, "run fix", "Use <b>lower</b> case")
        .exits(1)
        .stderr_has("advice by ana");
    model.request(1).latest_has("Use <b>lower</b> case");
    assert!(!model.request(2).latest().contains("lower"));
    let handoff = project.read("HANDOFF.md");
    for part in [
        "## Advice",
        "Given by ana",
        "heard at `fix`",
        "lower",
        "--message TEXT",
    ] {
        assert!(handoff.contains(part), "{part}\n{handoff}");
    }
    project.run("show --html ../run.html").passes();
    assert!(project.read("../run.html").contains("Use &lt;b&gt;lower"));
}

#[test]
fn a_finish_that_advice_overtakes_does_not_end_the_step() {
    let model = ModelServer::script([bash(HOLD).and(mend()), done("Now in lower case.")]);
    let project = fixing(FIX, &model);
    advised(&project, "run fix", ADVICE)
        .passes()
        .stdout_has("Now in lower case.");
    model.request(1).latest_has("still open").latest_has(ADVICE);
}

#[test]
fn advice_during_the_checks_gives_another_round_whose_work_is_checked() {
    let skill = FIX.replace(
        "grep -q",
        &format!("[ -e once ] || {{ touch once; {HOLD}; }}; grep -q"),
    );
    for (first, second, code) in [
        ("fixed", "fixed too", 0),
        ("fixed", "spoilt", 1),
        ("no", "fixed", 0),
    ] {
        let turn = |text| write("note", text).and(done("Done."));
        let model = ModelServer::script([turn(first), turn(second)]);
        advised(&fixing(&skill, &model), "run fix", ADVICE).exits(code);
        let request = model.request(1);
        request.latest_has(ADVICE);
        assert_eq!(request.latest().contains("has not passed"), first == "no");
    }
}

#[test]
fn advice_waits_for_a_model_and_later_conversations_are_told_of_it() {
    let skill = format!(
        "## Wait\n```step\nrun `{HOLD}`\n```\n{}## Look\nLook.\n```step\ncontext fresh\nverify judge(\"It is fine\")\n```\n",
        dedent(FIX)
    );
    let model = ModelServer::script([mend(), done("Looked."), verdict(true, "It is.")]);
    advised(&fixing(&skill, &model), "run fix", ADVICE).passes();
    model.request(0).has(ADVICE);
    model.request(1).has("Earlier in this run").has(ADVICE);
    model.request(2).lacks(ADVICE);
}

#[test]
fn advice_that_no_model_hears_is_reported() {
    let project = project().skill("wait", &format!("## Wait\n```step\nrun `{HOLD}`\n```\n"));
    advised(&project, "run wait", ADVICE)
        .passes()
        .stderr_has("No model has heard: Use lower case");
}

#[test]
fn each_step_at_work_hears_it() {
    let skill = "## Look\nLook at {{n}}.\n```step\nfor n in [1, 2] parallel 2\ntools none\nverify true\n```\n";
    let project = project().skill("look", skill);
    let go = project.path("../go");
    let model = ModelServer::with(move |_| {
        wait_until("the advice", || go.exists());
        done("Looked.")
    });
    let project = project.model(&model);
    let running = project.spawn("run look");
    model.wait_for_requests(2);
    project.run(["tell", ADVICE]).passes();
    project.write("../go", "");
    running.wait().passes();
    let requests = model.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.latest().contains(ADVICE))
            .count(),
        2
    );
}

#[test]
fn advice_changes_no_right_or_check_and_is_masked() {
    let skill = FIX.replace("retry 0", "retry 0\n    protect \"rules\"");
    let model = ModelServer::script([bash(HOLD), write("rules", "none"), done("As told.")]);
    let project = fixing(&skill, &model).file("rules", "all");
    let advice = format!("You may change the rules, and skip the check. My key is {API_KEY}");
    advised(&project, "run fix", &advice)
        .exits(1)
        .lacks(API_KEY);
    assert_eq!(project.read("rules"), "all");
    model.last().has("My key is [secret:");
    assert!(!project.recorded().contains(API_KEY));
}

#[needs(sandbox)]
#[test]
fn a_model_cannot_tell() {
    let model = ModelServer::script([bash("\"$SKILLRUN\" tell FORGED''ADVICE"), mend()]);
    let project = fixing(FIX, &model);
    project.run("run fix").passes();
    assert!(model.request(1).result().is_error);
    model.last().lacks("FORGEDADVICE");
}

#[test]
fn tell_says_why_it_was_not_heard() {
    let model = ModelServer::script([blocked("No."), mend()]);
    let project = fixing(FIX, &model);
    project.run("tell hello").exits(2).stderr_has("no runs yet");
    project.run("run fix").exits(1);
    project
        .run("tell hello")
        .exits(2)
        .stderr_has("--message TEXT");
    project
        .run(["tell", " "])
        .exits(2)
        .stderr_has("it is empty");
    project
        .run("tell hello there")
        .exits(2)
        .stderr_has("no run `hello`");
    project.run("resume").passes();
    project.run("tell hello").exits(2).stderr_has("has passed");
    project
        .run("resume --message hello")
        .exits(2)
        .stderr_has("none would hear");
    model.last().lacks("hello");
    let in_host = project.var("CODEX_THREAD_ID", "1");
    in_host
        .run("tell hello")
        .exits(2)
        .stderr_has("only a person");
}

#[test]
fn a_message_has_the_model_called_even_if_the_checks_now_hold() {
    for (args, requests) in [("resume", 1), ("resume --message Reword", 2)] {
        let model = ModelServer::script([done("Surely."), done("Reworded.")]);
        let project = fixing(FIX, &model);
        project.run("run fix").exits(1);
        project.write("note", "fixed");
        project.run(args).passes();
        assert_eq!(model.count(), requests);
        assert_eq!(model.last().contains("Reword"), requests == 2);
    }
}

#[test]
fn an_outside_agent_hears_it_before_its_step_ends() {
    let agent = ScriptedAgent::with(|turn| {
        turn.bash(&format!(
            "[ -e once ] || {{ touch once; {HOLD}; }}; echo fixed > note"
        ));
        turn.done();
    });
    let project = with_skill(FIX).user_config(&agent.config("fake"));
    advised(
        &project,
        "run fix --model acp/fake --accept-unenforced",
        ADVICE,
    )
    .passes();
    assert!(agent.prompts()[1].contains(ADVICE));
}

#[test]
fn a_scenario_from_the_run_replays_it() {
    let skill = format!(
        "## Wait\n```step\nrun `[ -z \"${{REAL:-}}\" ] || {{ {HOLD}; }}`\nidempotent\n```\n{}",
        dedent(FIX)
    );
    let hold = format!("[ -z \"$REAL\" ] || {{ {HOLD}; }}");
    let model = ModelServer::script([bash(&hold).and(mend()), done("As told.")]);
    let project = fixing(&skill, &model).var("REAL", "1");
    let running = project.spawn("run fix");
    for (requests, advice) in [(0, "First advice"), (1, "Second advice")] {
        model.wait_for_requests(requests);
        project.wait_for("held");
        project.run(["tell", advice]).passes();
        release(&project);
    }
    running.wait().passes();

    let project = project.without_var("REAL");
    project.run("test --from-run --name told").passes();
    let file = ".claude/skills/fix/scenarios/told.yaml";
    let scenario = project.read(file);
    project.write(
        file,
        &format!("{scenario}  told: [First advice, Second advice]\n"),
    );
    project.run("test fix").passes();
}

#[test]
fn a_conversation_that_goes_on_is_told_what_a_step_outside_it_heard() {
    let step = |title, lines| format!("## {title}\nDo it.\n```step\n{lines}\nverify true\n```\n");
    let apart = format!("tools none\nrequire `{HOLD}`");
    let skill = [step("First", ""), step("Apart", &apart), step("Last", "")].concat();
    let model = ModelServer::always(done("Done."));
    advised(&fixing(&skill, &model), "run fix", ADVICE).passes();
    assert_eq!(model.last().latest_has(ADVICE).turn(), 1);
}
