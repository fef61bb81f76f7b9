//! The step graph: order, loops, called skills, and what follows a failure.

use skillrun_testkit::*;

use crate::{
    project,
    steering::{HOLD, release},
};

/// A skill of steps that need no model, each given as its title and block.
pub fn commands(steps: &[(&str, &str)]) -> String {
    steps
        .iter()
        .map(|(title, block)| format!("## {title}\n```step\n{block}\n```\n"))
        .collect()
}

fn with_steps(steps: &[(&str, &str)]) -> Project {
    project().skill("s", &commands(steps))
}

/// Ends only if another command makes the file meanwhile.
fn meet(mine: &str, theirs: &str) -> String {
    format!(
        "run `touch {mine}; for i in $(seq 600); do test -e {theirs} && exit; sleep 0.05; done; exit 1`"
    )
}

#[test]
fn steps_that_do_not_wait_for_each_other_overlap() {
    let (a, b) = (meet("a", "b"), format!("after start\n{}", meet("b", "a")));
    with_steps(&[("A", &a), ("B", &b), ("Join", "run `test -e a -a -e b`")])
        .run("run s")
        .passes();
}

#[test]
fn a_failure_lets_running_steps_end_and_starts_no_more() {
    let project = with_steps(&[
        (
            "Fails",
            &format!("{}\nrun `false`", meet("failing", "held")),
        ),
        ("Slow", &format!("after start\nrun `{HOLD}`")),
        ("Later", "after slow\nrun `touch later`"),
    ]);
    let running = project.spawn("run s --format json");
    project.wait_for_events("step_finished", 1);
    release(&project);
    running.wait().exits(1).steps_are(&[
        ("fails", "failed"),
        ("slow", "passed"),
        ("later", "pending"),
    ]);
}

#[test]
fn a_model_that_can_write_works_alone() {
    let skill = "---\nallowed-tools: Bash\n---\n## Edit\nEdit.\n```step\nverify `true`\n```\n"
        .to_owned()
        + &commands(&[("Beside", "after start\nrun `echo beside >> log`")]);
    let model = ModelServer::script([bash("sleep 0.3; echo model >> log").and(done("ok"))]);
    let project = project().skill("s", &skill).model(&model);
    project.run("run s").passes();
    assert_eq!(project.read("log"), "model\nbeside\n");
}

#[test]
fn a_skipped_step_counts_as_finished_and_its_outputs_are_null() {
    let project = with_steps(&[
        (
            "Maybe",
            "when exists(\"flag\")\noutput word: string = \"yes\"",
        ),
        ("Then", "output word: string = maybe.word ?? \"no\""),
    ]);
    let output = project
        .run("run s --format json")
        .passes()
        .steps_are(&[("maybe", "skipped"), ("then", "passed")]);
    assert_eq!(output.step("then")["outputs"]["word"], "no");
}

#[test]
fn a_failed_requirement_stops_the_work() {
    let project = with_steps(&[("Deploy", "require exists(\"ready\")\nrun `echo x >> log`")]);
    project.run("run s").exits(1);
    project.run("resume").exits(1);
    assert!(!project.exists("log"));
    project.write("ready", "");
    project.run("resume").passes();
}

#[test]
fn items_run_from_a_fixed_list_and_resume_one_by_one() {
    let block = "for n in `cat list`.lines\nrun `test ! -e stop-{{n}}; echo {{n}} >> log`\noutput tag: string = \"<{{n}}>\"";
    let project = with_steps(&[("Each", block)])
        .file("list", "a\nb\nc\n")
        .file("stop-b", "");
    let steps = [
        ("each", "failed"),
        ("each[1]", "passed"),
        ("each[2]", "failed"),
        ("each[3]", "pending"),
    ];
    project
        .run("run s --format json")
        .exits(1)
        .steps_are(&steps);
    project.remove("stop-b");
    project.write("list", "z\n");
    let output = project.run("resume --format json").passes();
    assert_eq!(
        (
            project.read("log").as_str(),
            &output.step("each")["outputs"]["tag"]
        ),
        ("a\nb\nc\n", &json!(["<a>", "<b>", "<c>"]))
    );
}

#[test]
fn parallel_items_overlap_up_to_their_limit() {
    let block = format!(
        "for n in [1, 2, 3, 4] parallel 2\nrun `mkdir busy/{{{{n}}}}; test $(ls busy | wc -l) -le 2`\n{}\nrun `rmdir busy/{{{{n}}}}`",
        meet("seen-{{n}}", "seen-2")
    );
    let project = with_steps(&[("Each", &block)]);
    project.sh("mkdir busy");
    project.run("run s").passes();
}

#[test]
fn an_empty_list_passes_with_empty_outputs() {
    let output = with_steps(&[("Each", "for n in `true`.lines\noutput same: string = n")])
        .run("run s --format json")
        .passes();
    assert_eq!(output.step("each")["outputs"], json!({"same": []}));
}

#[test]
fn a_retry_goes_on_from_the_command_that_failed() {
    let block = "run `echo first >> log`\nrun `echo second >> log; test $(grep -c second log) -ge 2`\n\
                 verify `echo check >> log; test $(grep -c check log) -ge 2`\nretry 2 every 10ms";
    let project = with_steps(&[("Flaky", block)]);
    assert_eq!(
        project.run("run s --format json").passes().step("flaky")["attempts"],
        3
    );
    assert_eq!(project.read("log"), "first\nsecond\nsecond\ncheck\ncheck\n");
}

#[test]
fn continue_tolerates_a_failure_but_not_a_spent_budget() {
    let output = with_steps(&[
        ("Lint", "run `false`\non fail continue"),
        ("Next", "run `true`"),
    ])
    .run("run s --format json");
    output
        .passes()
        .steps_are(&[("lint", "tolerated"), ("next", "passed")]);
    let output = with_steps(&[
        ("Slow", "limit time 100ms\nrun `sleep 30`\non fail continue"),
        ("Next", "run `true`"),
    ])
    .run("run s --format json");
    output
        .exits(4)
        .steps_are(&[("slow", "failed"), ("next", "pending")]);
}

#[test]
fn fix_calls_a_model_only_after_a_failure() {
    let skill = "---\nallowed-tools: Write\n---\n## Build\nA missing config is the usual cause.\n```step\nrun `cat config`\non fail fix max 2\n```\n";
    let model = ModelServer::script([done("looked"), write("config", "ok").and(done("wrote it"))]);
    let project = project().skill("s", skill).model(&model);
    project.run("run s").passes();
    model.request(0).has("the usual cause").has("No such file");
    project.run("run s").passes();
    assert_eq!(model.count(), 2);

    project.remove("config");
    model.push([done("1"), done("2")]);
    project.run("run s").exits(1);
    assert_eq!(model.count(), 4);
}

#[test]
fn goto_reopens_what_followed_and_carries_the_failure() {
    let skill = "
        ---
        allowed-tools: Read, Write
        ---
        ## Code
        Write it.
        ```step
        verify exists(\"code\")
        ```
        ## Build
        ```step
        run `echo built >> log`
        idempotent
        ```
        ## Review
        Look at it.
        ```step
        tools Read
        output problems: [string]
        verify len(problems) == 0
        on fail goto code max 1
        ```
    ";
    let round = |problems: Value| {
        [
            write("code", "x").and(done("coded")),
            done_with(json!({"problems": problems})),
        ]
    };
    let model = ModelServer::script([round(json!(["off by one"])), round(json!([]))].concat());
    let project = project().skill("s", skill).model(&model);
    project.run("run s").passes();
    model.request(2).has("Write it.").has("off by one");
    assert_eq!(project.read("log"), "built\nbuilt\n");

    model.push([round(json!(["a"])), round(json!(["b"]))].concat());
    project.run("run s").exits(1);
    // `max` counts over the whole run, so resuming gives no new round.
    model.push([done_with(json!({"problems": ["c"]}))]);
    project.run("resume").exits(1);
    assert_eq!(model.unused(), 0);
}

const UNDOABLE: [(&str, &str); 3] = [
    (
        "One",
        "run was = `echo v1`\noutput old: string = was.stdout\nundo `echo undo one {{old}} >> log`",
    ),
    (
        "Two",
        "for n in [1, 2]\nrun `true`\nundo `test ! -e jam; echo undo two {{n}} >> log`",
    ),
    (
        "Three",
        "run `test -e healthy`\nundo `echo undo three >> log`\non fail undo",
    ),
];

#[test]
fn undo_takes_back_passed_steps_newest_first() {
    let project = with_steps(&UNDOABLE);
    assert_eq!(
        project.run("run s --format json").exits(1).step("one")["status"],
        "undone"
    );
    assert_eq!(project.read("log"), "undo two 2\nundo two 1\nundo one v1\n");
    assert!(project.read("HANDOFF.md").contains("echo undo three"));
    project
        .run("resume")
        .exits(2)
        .stderr_has("can't be resumed");
}

#[test]
fn the_undo_command_stops_at_a_failure_and_goes_on_later() {
    let project = with_steps(&UNDOABLE).file("healthy", "").file("jam", "");
    project.run("run s").passes();
    project.run("undo").exits(6);
    assert_eq!(project.read("log"), "undo three\n");
    project.remove("jam");
    project.run("undo").passes();
    assert_eq!(
        project.read("log"),
        "undo three\nundo two 2\nundo two 1\nundo one v1\n"
    );
    project.run("undo").exits(2);
}

#[test]
fn end_when_skips_the_rest_but_not_the_exit_protocol() {
    let skill = commands(&[
        ("Look", "end when not exists(\"work\") as \"no-changes\""),
        ("Work", "run `touch worked`"),
    ]) + "```exit\nverify ended == \"no-changes\" or exists(\"worked\")\n```\n";
    let project = project().skill("s", &skill);
    let output = project
        .run("run s --format json")
        .passes()
        .steps_are(&[("look", "passed"), ("work", "skipped")]);
    assert_eq!(output.json()["ended"], "no-changes");
    project.write("work", "");
    assert_eq!(
        project.run("run s --format json").passes().json()["ended"],
        Value::Null
    );
}

#[test]
fn a_used_skill_returns_to_its_caller() {
    let child = "---\nallowed-tools: Read\nmodel: haiku\n---\n```skill\ninput env: string\n```\n## Look\nLook at {{env}}.\n```step\nverify exists(\"ok\")\n```\n\
                 ```exit\noutput seen: string = \"saw {{env}}\"\n```\n";
    let parent = "---\nallowed-tools: Read, Write\n---\n".to_owned()
        + &commands(&[
            ("First", "run `echo first >> log`"),
            ("Call", "use child(env: \"prod\")"),
        ])
        + "## Last\nWrite down: {{call.seen}}\n```step\nverify exists(\"last\")\n```\n";
    let model = ModelServer::script([write("by-child", "x"), done("looked")]);
    let project = project()
        .skill("child", child)
        .skill("s", &parent)
        .model(&model);
    let steps = [
        ("first", "passed"),
        ("call", "failed"),
        ("call/look", "failed"),
        ("last", "pending"),
    ];
    project
        .run("run s --format json")
        .exits(1)
        .steps_are(&steps);
    assert!(!project.exists("by-child"));

    project.write("ok", "");
    model.push([write("last", "x").and(done("wrote"))]);
    project.run("resume").passes();
    model.last().has("Write down: saw prod");
    assert!(model.request(0).model.contains("haiku") && !model.last().model.contains("haiku"));
    assert_eq!(project.read("log"), "first\n");
}

#[test]
fn a_used_skill_gets_no_secret_of_its_caller() {
    let project = project()
        .skill(
            "child",
            &commands(&[("Peek", "run `test -z \"${TOKEN:-}\"`")]),
        )
        .skill(
            "s",
            &("```skill\nsecret TOKEN\n```\n".to_owned()
                + &commands(&[("Own", "run `test -n \"$TOKEN\"`"), ("Call", "use child")])),
        );
    project
        .var("TOKEN", "fake-token-value")
        .run("run s")
        .passes();
}

#[test]
fn a_sibling_that_ends_the_run_excuses_no_failed_check() {
    let skill = r#"
        ## Code
        ```step
        idempotent
        run `echo >> ../tries`
        ```
        ## Test
        ```step
        verify `touch ../tested; test $(wc -l < ../tries) -ge NEEDED`
        on fail goto code max 1
        ```
        ## Docs
        ```step
        after start
        wait until `test -e ../tested` every 10ms max 30s
        end when true as "no-docs"
        ```
    "#;
    for (needed, code) in [("2", 0), ("3", 1)] {
        let project = project().skill("s", &skill.replace("NEEDED", needed));
        project.run("run s").exits(code);
    }
}

#[test]
fn an_item_ends_the_run_although_another_is_tolerated() {
    let skill = "## Each\n```step\nfor x in [1, 2]\nverify x == 1\nend when x == 1 as \"stop\"\n\
                 on fail continue\n```\n## Next\n```step\nrun `touch next`\n```\n";
    let project = project().skill("s", skill);
    assert_eq!(
        project.run("run s --format json").passes().json()["ended"],
        "stop"
    );
    assert!(!project.exists("next"));
}
