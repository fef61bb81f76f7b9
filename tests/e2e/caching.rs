//! What each request costs: a small prefix that never changes.

use skillrun_testkit::*;

use crate::project;

const CACHE_MARK: &str = r#","cache_control":{"type":"ephemeral"}"#;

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
                .and(done("changed")),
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

#[test]
fn six_steps_of_twelve_long_outputs_stay_within_their_bytes() {
    let step =
        |number| format!("## Step {number}: Part {number}\nWork.\n```step\nverify `true`\n```\n");
    let skill = format!(
        "---\nallowed-tools: Bash\n---\n{}",
        (1..=6).map(step).collect::<String>()
    );
    let model = ModelServer::with(|request| {
        if request.index % 13 == 12 {
            done("ok")
        } else {
            bash("cat output")
        }
    });
    let output = format!("{}\n", "x".repeat(79)).repeat(100);
    project()
        .skill("six", &skill)
        .file("output", &output)
        .model(&model)
        .run("run six")
        .passes();

    let requests = model.requests();
    let sent: usize = requests.iter().map(|request| request.body.len()).sum();
    let bodies: Vec<_> = requests.iter().map(|request| unmarked(request)).collect();
    let news = |pair: &[String]| {
        pair[1].len()
            - pair[0]
                .bytes()
                .zip(pair[1].bytes())
                .take_while(|(a, b)| a == b)
                .count()
    };
    let uncached = bodies[0].len() + bodies.windows(2).map(news).sum::<usize>();
    println!(
        "{} requests: {sent} bytes, of which {uncached} were not a prefix of the request before",
        requests.len()
    );
    assert!(requests.len() == 78 && sent <= 8_800_000 && uncached <= 700_000);
}
