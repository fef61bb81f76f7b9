//! What each request costs: a small prefix that never changes.

use skillrun_testkit::*;

use crate::project;

const STEPS: &str = "
    ---
    allowed-tools: Bash, Read, TodoWrite
    ---
    Keep it tidy.
    ## Look
    Look around.
    ```step
    tools Read
    verify `true`
    ```
    ## Between
    ```step
    run `true`
    ```
    ## Change
    Change it.
    ```step
    hook PostToolUse \"Bash\" `true`
    verify `test -e changed`
    ```
    ## Plan
    Plan more.
    ```step
    verify `true`
    ```
";

fn unmarked(request: &Request) -> String {
    String::from_utf8_lossy(&request.body).replace(CACHE_MARK, "")
}

fn stepped(model: &ModelServer, api: Api) -> Project {
    let context = r#"echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","additionalContext":"FROM_HOOK '$RANDOM'"}}'"#;
    let hook = |command| json!([{"hooks": [{"type": "command", "command": command}]}]);
    project()
        .skill("steps", STEPS)
        .file("CLAUDE.md", "Use tabs.")
        .file("sub/CLAUDE.md", "SUBFOLDER_RULE")
        .file("sub/a.txt", "a")
        .settings(
            json!({"hooks": {"PreToolUse": hook(context), "SessionStart": hook("echo STARTED $RANDOM")}}),
        )
        .model_over(model, api)
}

#[test]
fn each_request_extends_the_one_before_byte_for_byte() {
    for api in Api::ALL {
        let model = ModelServer::script([
            reasoning("first thoughts")
                .and(text("Reading."))
                .and(read("sub/a.txt")),
            done("looked"),
            done("too soon"),
            reasoning("second thoughts")
                .and(bash("touch changed"))
                .and(done("before hearing the hook")),
            done("changed"),
            call("ToolSearch", json!({"query": "select:TodoWrite"})),
            call(
                "CallTool",
                json!({"name": "TodoWrite", "input": {"todos": []}}),
            ),
            text("No call here."),
            done("planned"),
        ]);
        stepped(&model, api).run("run steps").passes();
        assert_eq!(model.unused(), 0);
        for pair in model.requests().windows(2) {
            let before = unmarked(&pair[0]);
            let after = unmarked(&pair[1]);
            assert!(
                after.starts_with(before.strip_suffix("]}").unwrap()),
                "{before}\n{after}"
            );
        }
        let last = model.last();
        last.has("FROM_HOOK")
            .has("STARTED")
            .has("SUBFOLDER_RULE")
            .has("Plan more.");
        assert!(
            unmarked(&last).contains("first thoughts")
                && unmarked(&last).contains("second thoughts")
        );
        let marks = String::from_utf8_lossy(&last.body)
            .matches(CACHE_MARK)
            .count();
        assert_eq!(marks, if api == Api::Anthropic { 3 } else { 0 });
    }
}

#[test]
fn the_prefix_is_the_same_in_another_run() {
    let model = ModelServer::always(blocked("enough"));
    let project = stepped(&model, Api::Anthropic);
    project.run("run steps").exits(1);
    project.run("run steps").exits(1);
    let one = model.request(0);
    let other = model.request(1);
    assert_eq!(
        (&one.json["tools"], &one.json["system"]),
        (&other.json["tools"], &other.json["system"])
    );
    assert_ne!(one.latest(), other.latest());
    assert!(one.system.contains("Use tabs.") && one.system.contains("Keep it tidy."));
}

#[test]
fn the_system_prompt_and_the_core_tools_are_under_five_kilobytes() {
    for api in Api::ALL {
        let model = ModelServer::always(done("ok"));
        project()
            .skill("go", "Go.")
            .model_over(&model, api)
            .run("run go --permission-mode bypassPermissions")
            .passes();
        let request = model.request(0);
        assert!(
            ["Bash", "Read", "Write", "Edit", "Glob", "Grep"]
                .iter()
                .all(|tool| request.offers(tool))
        );
        println!(
            "the first request over {api:?} has {} bytes",
            request.body.len()
        );
        assert!(
            request.system.len() + request.json["tools"].to_string().len() < 5000,
            "{}",
            request.json
        );
    }
}

fn model_steps(count: usize) -> String {
    let step =
        |number| format!("## Step {number}: Part {number}\nWork.\n```step\nverify true\n```\n");
    let steps: String = (1..=count).map(step).collect();
    format!("---\nallowed-tools: Bash\n---\n{steps}")
}

#[test]
fn six_steps_of_twelve_long_outputs_stay_within_their_bytes() {
    let model = ModelServer::with(|request| {
        if request.index % 13 == 12 {
            done("ok")
        } else {
            bash("cat output")
        }
    });
    let output = format!("{}\n", "x".repeat(79)).repeat(100);
    project()
        .skill("six", &model_steps(6))
        .file("output", &output)
        .model(&model)
        .run("run six")
        .passes();
    let traffic = model.traffic();
    assert!(
        traffic.requests == 78 && traffic.sent <= 5_500_000 && traffic.new <= 660_000,
        "{traffic:?}"
    );
}

#[test]
fn ten_times_the_steps_send_at_most_fifteen_times_the_bytes() {
    let [few, many] = [40, 400].map(|count| {
        let model = ModelServer::always(done("Done."));
        project()
            .skill("s", &model_steps(count))
            .model(&model)
            .run("run s")
            .passes();
        model
    });
    let sent = [&few, &many].map(|model| model.traffic().sent);
    assert!(sent[1] <= 15 * sent[0], "{sent:?}");
    few.request(0).has("40. Step 40").lacks("Not yet");
    many.request(0)
        .latest_has("Not yet: Step 2")
        .lacks("Part 3");
    many.last()
        .has("steps that are not listed")
        .has("main.jsonl");
}

#[test]
fn a_plain_skill_of_five_commands_takes_five_requests() {
    let command = |number| format!("echo {number} >> log");
    let steps: String = (1..=5)
        .map(|number| format!("{number}. Run `{}`\n", command(number)))
        .collect();
    let skill = format!("---\nallowed-tools: Bash, Write, Edit\n---\n## Steps\n{steps}");
    let model =
        ModelServer::script((1..=5).map(|number| bash(&command(number)).and(done("Done."))));
    project()
        .skill("s", &skill)
        .model(&model)
        .run("run s")
        .passes();
    let traffic = model.traffic();
    assert!(
        traffic.requests == 5 && traffic.sent <= 31_000,
        "{traffic:?}"
    );
}

#[test]
fn an_item_with_no_tools_sends_a_kilobyte_and_nothing_of_the_others() {
    let tickets =
        Vec::from_iter((1..=20).map(|number| format!("I was charged twice for order {number}.")));
    let skill = format!(
        "```skill\ninput all: [string] = {}\ninput language: string = \"Welsh\"\n```\n\
         ## Fetch\n```step\noutput tickets: [string] = all\noutput teams: string = \"TEAMS\"\n```\n\
         ## Sort\nChoose one of {{{{fetch.teams}}}}.\n\
         ```step\nfor ticket in fetch.tickets\ntools none\noutput team: string\n```\n",
        json!(tickets)
    );
    let model = ModelServer::always(done_with(json!({"team": "billing"})));
    project()
        .skill("s", &skill)
        .model(&model)
        .run("run s")
        .passes();
    let traffic = model.traffic();
    assert!(
        traffic.requests == 20 && traffic.sent <= 20_000,
        "{traffic:?}"
    );
    let last = model.last();
    last.has("order 20.")
        .has("Welsh")
        .has("TEAMS")
        .lacks("order 1");
    assert!(!last.json["messages"].to_string().contains("cache_control"));
}
