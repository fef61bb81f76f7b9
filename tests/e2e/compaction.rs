//! Staying inside the window: between steps, and inside a long one.

use skillrun_testkit::*;

use crate::project;

const THREE_STEPS: &str = "
    ---
    allowed-tools: Bash
    ---
    GLOBAL_RULE: never force anything.
    ## Step 1: Push
    OLD_ORDER: push the branch.
    ## Step 2: Tag
    OLD_ORDER: tag the release.
    ## Step 3: Audit
    CURRENT_ORDER: audit every file, down to THE_LAST_WORD.
";

/// A window of 20,000 tokens, and hooks that log each compaction.
fn small_window(model: &ModelServer, api: Api) -> Project {
    let log = |word| json!([{"hooks": [{"type": "command", "command": format!("echo {word} >> \"$HOME/compactions\"")}]}]);
    project()
        .skill("three", THREE_STEPS)
        .file("CLAUDE.md", "PROJECT_RULE: a summary must keep ticket numbers.")
        .settings(json!({"hooks": {"PreCompact": log("before"), "PostCompact": log("after")}}))
        .config("providers.anthropic.window = 20000\nproviders.openai.window = 20000\nproviders.openai-responses.window = 20000")
        .model_over(model, api)
}

#[track_caller]
fn assert_fresh(request: &Request) {
    assert_eq!(request.turn(), 0, "{request:?}");
    request
        .has("GLOBAL_RULE")
        .has("PROJECT_RULE")
        .has("CURRENT_ORDER")
        .has("THE_LAST_WORD")
        .has("pushed it")
        .lacks("OLD_ORDER");
}

fn two_steps_done() -> ModelServer {
    ModelServer::script([done("pushed it"), done("tagged it")])
}

#[test]
fn a_step_starts_fresh_once_the_conversation_is_large() {
    for (config, tokens, fresh) in [
        ("", 39_000, false),
        ("", 41_000, true),
        ("limits.context = 5000", 6000, true),
    ] {
        let model = ModelServer::script([
            done("pushed it"),
            done("tagged it").usage(tokens, 0),
            done("ok"),
        ]);
        let project = project()
            .skill("three", THREE_STEPS)
            .file("CLAUDE.md", "PROJECT_RULE")
            .config(config);
        project.model(&model).run("run three").passes();
        if fresh {
            assert_fresh(&model.last())
        } else {
            assert_eq!(model.last().turn(), 2)
        }
    }
}

/// A first step of 13 replies and 100 kB, with a commit's id among them.
fn long_first_step(model: &ModelServer, skill: &str) -> Project {
    model.push((0..11).map(|_| bash("seq 10000 11500")));
    model.push([
        text("MY_DRAFT")
            .and(bash("echo ID_$((6 * 7))"))
            .and(bash("seq 3000; echo DEEP_$((6 * 7)); seq 1000")),
        done("pushed it"),
    ]);
    project().skill("three", skill).model(model)
}

#[test]
fn a_conversation_that_costs_more_to_keep_is_replaced_and_can_be_looked_up() {
    let model = ModelServer::with(|request| {
        let text = request.text();
        let transcript = text
            .split_whitespace()
            .find(|word| word.ends_with("main.jsonl"))
            .unwrap();
        match request.turn() {
            0 => call(
                "Grep",
                json!({"pattern": "DEEP_42", "path": transcript, "output_mode": "content"}),
            ),
            1 => {
                let found = &request.result().text;
                let line = found.split(':').find_map(|part| part.parse::<usize>().ok());
                call(
                    "Read",
                    json!({"file_path": transcript, "offset": line, "limit": 1}),
                )
            }
            _ => done("ok"),
        }
    });
    long_first_step(&model, THREE_STEPS)
        .run("run three")
        .passes();
    let opening = model.request(13);
    assert_eq!(opening.turn(), 0);
    opening
        .has("pushed it")
        .has("MY_DRAFT")
        .has("ID_42")
        .lacks("DEEP_42")
        .lacks("push the branch");
    model
        .request(15)
        .latest_has("2999\\n3000\\nDEEP_42")
        .latest_has("999\\n1000\"");
}

#[test]
fn it_is_kept_if_the_user_has_set_a_limit_or_the_step_could_not_look_it_up() {
    let unable = THREE_STEPS.replace(
        "tag the release.",
        "tag it.\n    ```step\n    tools Bash\n    verify true\n    ```",
    );
    for (skill, config) in [(THREE_STEPS, "limits.context = 40000"), (&unable, "")] {
        let model = ModelServer::always(done("ok"));
        long_first_step(&model, skill)
            .config(config)
            .run("run three")
            .passes();
        assert_eq!(model.request(13).turn(), 13);
    }
}

#[test]
fn a_new_conversation_knows_what_the_user_answered() {
    let ask = || {
        call(
            "AskUserQuestion",
            json!({"questions": [{"question": "Which remote?"}]}),
        )
    };
    let model = ModelServer::script([ask(), done("pushed it"), done("ok"), done("ok")]);
    let project = project()
        .skill("three", THREE_STEPS)
        .config("limits.context = 1")
        .model(&model);
    project.run("run three").exits(3);
    project.run("resume --answer question-1=UPSTREAM").passes();
    assert_eq!(model.last().has("Which remote? UPSTREAM").turn(), 0);
}

#[test]
fn old_output_is_dropped_first() {
    for api in Api::ALL {
        let model = two_steps_done();
        let print = |number| {
            reasoning("THOUGHT").and(bash(&format!("seq 900; echo MIDDLE''{number}; seq 900")))
        };
        model.push(
            (1..=4)
                .map(print)
                .chain([print(5).usage(15_000, 0), done("ok")]),
        );
        let project = small_window(&model, api);
        project.run("run three").passes();

        let next = model.last();
        assert_fresh(&next);
        next.has("echo MIDDLE''1").lacks("MIDDLE1").has("900");
        assert!(
            !String::from_utf8_lossy(&next.body).contains("THOUGHT"),
            "reasoning is bound to the old conversation"
        );
        assert_eq!(
            project.read(project.home().join("compactions")),
            "before\nafter\n"
        );
    }
}

#[test]
fn what_is_still_too_long_is_summarised() {
    for api in Api::ALL {
        let model = two_steps_done();
        let talk = || text(&"A long train of thought. ".repeat(1000)).and(bash("true"));
        model.push([
            talk(),
            talk(),
            talk(),
            text("THE_SUMMARY").usage(7777, 0),
            done("ok"),
        ]);
        let project = small_window(&model, api);
        project.run("run three").passes();

        let asked = model.request(5);
        asked
            .has("Summarise")
            .has("PROJECT_RULE")
            .has("A long train of thought.");
        assert!(asked.tools.is_empty() && asked.body.len() < 60_000);
        assert_fresh(&model.last());
        model
            .last()
            .has("THE_SUMMARY")
            .lacks("A long train of thought.");
        assert!(
            project.recorded().contains("\"input_tokens\":7777"),
            "the summary counts towards the budgets"
        );
    }
}

#[test]
fn an_overflow_error_recovers_the_same_way() {
    for api in Api::ALL {
        let model = two_steps_done();
        model.push([
            bash("echo once >> log"),
            overflow(),
            overflow(),
            text("THE_SUMMARY"),
            done("ok"),
        ]);
        let project = small_window(&model, api);
        project.run("run three").passes();
        assert_fresh(&model.request(4));
        model.request(4).has("echo once >> log");
        assert_fresh(model.last().has("THE_SUMMARY"));
        assert_eq!(project.read("log"), "once\n");
    }
}

#[test]
fn a_server_with_a_smaller_window_than_configured_is_coped_with() {
    let model = ModelServer::with(|request| match request.index {
        _ if request.body.len() > 16_000 => overflow(),
        _ if request.tools.is_empty() => text("THE_SUMMARY"),
        0..12 => bash("seq 3000"),
        _ => done("ok"),
    });
    project()
        .skill("three", THREE_STEPS)
        .model(&model)
        .run("run three")
        .passes();
}

#[test]
fn a_step_that_can_never_fit_fails_without_going_round() {
    for api in Api::ALL {
        let model = ModelServer::always(overflow());
        small_window(&model, api)
            .run("run three")
            .exits(5)
            .has("window");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn a_refusal_is_no_summary_and_the_shell_stays_where_it_was() {
    let model = two_steps_done();
    let talk = |command| text(&"A long train of thought. ".repeat(1000)).and(bash(command));
    model.push([
        talk("cd web"),
        talk("true"),
        talk("true"),
        refusal().and(text("I cannot help.")),
        bash("ls"),
        done("ok"),
    ]);
    let project = small_window(&model, Api::ALL[0]).file("web/page", "");
    project.run("run three").passes();
    model
        .request(6)
        .has("A long train of thought.")
        .has("/web.")
        .lacks("I cannot help.");
    assert_eq!(model.last().result().text, "page");
}
