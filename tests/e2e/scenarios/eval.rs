//! `skillrun eval`, with a scripted server in the place of a live model.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const EXPECT: &str = "expect: {files: {greeting.txt: {contains: hello}}}";

fn greeting(text: &str) -> Turn {
    write("greeting.txt", text)
        .and(done_with(json!({"words": 2})))
        .usage(1000, 100)
}

#[test]
fn it_tabulates_pass_rates_by_model_and_step_and_ignores_the_script() {
    let runs = AtomicUsize::new(0);
    let model = ModelServer::with(move |request| match request.model.as_str() {
        "weak" if runs.fetch_add(1, Ordering::SeqCst) == 0 => greeting("world"),
        _ => greeting("hello there, world"),
    });
    let project = with_scenario(GREET, &[GREETS, EXPECT]).model(&model);
    let project = add_scenario(
        project,
        "exact",
        &[GREETS, "expect: {files: {greeting.txt: hello world}}"],
    );
    let project = add_scenario(
        project,
        "fails",
        &["model: {write: [blocked: no]}\nexpect: {status: failed}"],
    );
    let result = project
        .run("eval greet -k 2 --model anthropic/weak,anthropic/strong --format json")
        .passes()
        .json();

    let figures = |tally: &Value| {
        [
            "runs",
            "passed",
            "scenarios",
            "always_passed",
            "false_passes",
            "tokens",
        ]
        .map(|key| tally[key].as_u64().unwrap())
    };
    assert_eq!(result["models"][0]["model"], "anthropic/weak");
    assert_eq!(figures(&result["models"][0]), [4, 3, 2, 1, 1, 4400]);
    assert_eq!(figures(&result["models"][1]), [4, 4, 2, 2, 0, 4400]);
    assert_eq!(
        (&result["steps"][0]["step"], &result["steps"][0]["passed"]),
        (&json!("write"), &json!(4))
    );
    assert!(
        result["runs"][0]["problem"]
            .as_str()
            .unwrap()
            .contains("hello")
    );
    assert!(!project.exists("greeting.txt"));
}

#[test]
fn the_threshold_sets_the_exit_code() {
    for (threshold, code) in [("0.5", 0), ("51%", 1), ("50", 2)] {
        let model = ModelServer::script([greeting("hello world"), blocked("no")]);
        let project = with_scenario(GREET, &[EXPECT]).model(&model);
        let output = project
            .run([
                "eval",
                "greet",
                "-k",
                "2",
                "--model",
                "haiku",
                "--threshold",
                threshold,
            ])
            .exits(code);
        if code < 2 {
            output
                .stdout_has("1/2")
                .stdout_has("50%")
                .stdout_has("ALL OF 2")
                .stdout_has("$");
        }
    }
}

#[test]
fn the_baseline_gets_the_whole_text_once_and_is_scored_by_the_same_checks() {
    for (work, passed) in [
        (done("all done"), false),
        (write("greeting.txt", "Ada").and(done("all done")), true),
    ] {
        let model = ModelServer::script([greeting("Ada"), work]);
        let project = with_scenario(GREET, &["inputs: {name: Ada}"]).model(&model);
        let result = project
            .run("eval greet -k 1 --baseline --threshold 1 --format json")
            .passes()
            .json();
        model.request(0).lacks("courier send");
        model.request(1).has("greeting for Ada").has("courier send");
        assert_eq!(model.count(), 2);
        let baseline = &result["runs"][1];
        assert_eq!(
            [
                &baseline["arm"],
                &baseline["passed"],
                &baseline["false_pass"]
            ],
            [&json!("baseline"), &json!(passed), &json!(!passed)]
        );
    }
}

#[test]
fn the_baseline_may_run_the_commands_that_the_runner_would_have() {
    let skill = "---\nallowed-tools: Read\n---\n## Build\n```step\nrun `mkdir built`\nverify exists(\"built\")\n```";
    let model = ModelServer::script([bash("mkdir built").and(done("built"))]);
    let result = with_scenario(skill, &[])
        .model(&model)
        .run("eval greet -k 1 --baseline --format json")
        .passes()
        .json();
    assert_eq!(
        [&result["runs"][0]["passed"], &result["runs"][1]["passed"]],
        [true, true]
    );
}

#[test]
fn a_plain_skills_baseline_is_one_step_and_needs_something_to_score_it() {
    let plain =
        "---\nallowed-tools: Write\n---\n## Steps\n1. Think of a greeting\n2. Write it down\n";
    let model = ModelServer::always(write("greeting.txt", "hello").and(done("ok")));
    with_scenario(plain, &[])
        .model(&model)
        .run("eval greet --baseline")
        .exits(2)
        .has("expect.checks");
    assert_eq!(model.count(), 0);
    let result = with_scenario(plain, &[EXPECT])
        .model(&model)
        .run("eval greet -k 1 --baseline --format json")
        .passes()
        .json();
    assert_eq!(
        [&result["runs"][0]["turns"], &result["runs"][1]["turns"]],
        [2, 1]
    );
}

#[test]
fn a_missing_or_failing_model_is_not_a_result() {
    with_scenario(GREET, &[EXPECT]).run("eval greet").exits(2);
    let model = ModelServer::always(status(401, "bad key"));
    with_scenario(GREET, &[EXPECT])
        .model(&model)
        .run("eval greet")
        .exits(5)
        .has("bad key")
        .lacks("0%");
    assert_eq!(model.count(), 1);
}

#[test]
fn the_model_finds_neither_its_key_nor_the_scripted_solution() {
    let model = ModelServer::script([
        bash("env; grep -rl 'wrote it' . ~"),
        greeting("hello world"),
    ]);
    let project = with_scenario(GREET, &[GREETS, "fixture: ../../../.."]).model(&model);
    project.run("eval greet -k 1").passes();
    model
        .request(1)
        .has("HOME=")
        .lacks("ANTHROPIC")
        .lacks("case.yaml");
}

#[test]
fn it_and_doctor_hold_to_the_models_that_the_settings_allow() {
    let model = ModelServer::always(greeting("hello"));
    let project = with_scenario(GREET, &[GREETS])
        .settings(json!({"availableModels": ["haiku"]}))
        .model(&model);
    project
        .run("eval greet --model opus")
        .exits(2)
        .has("availableModels");
    project.run("doctor --model opus").has("availableModels");
    assert_eq!(model.count(), 0);
}

#[test]
fn the_baseline_is_not_scored_by_a_check_that_reads_a_step_s_items() {
    let skill = "## Each\n```step\nfor n in [1]\nrun `true`\n```\n\
                 ```exit\nverify len(items(each)) == 1\nverify `true`\n```";
    let model = ModelServer::always(done("Done."));
    let project = with_scenario(skill, &[]).model(&model);
    project.run("eval greet -k 1 --baseline").passes();
}
