//! Which model gets each step, and what a model that takes over is told.

use skillrun_testkit::*;

use crate::{project, provider_faults::ONE_STEP};

fn models(server: &ModelServer) -> Vec<String> {
    server
        .requests()
        .iter()
        .map(|request| request.model.clone())
        .collect()
}

const ROUTED: &str = "
    ---
    model: opus
    allowed-tools: Bash
    ---
    ## Step 1: Plan
    Make a plan.
    ## Step 2: Build
    Build it.
    ```step
    model fast
    ```
    ## Step 3: Review
    Review it.
    ```step
    agent critic
    ```
";

fn routed() -> Project {
    let critic = "---\nname: critic\ndescription: Reviews\nmodel: haiku\n---\nBe strict.";
    project()
        .skill("routed", ROUTED)
        .file(".claude/agents/critic.md", critic)
        .config("tiers.fast = 'openai/small'")
}

#[test]
fn a_skill_a_step_and_an_agent_each_name_a_model() {
    let model = ModelServer::script([
        bash("echo BULKY''OUTPUT"),
        done("the plan is short"),
        done("built"),
        done("fine"),
    ]);
    let project = routed()
        .model(&model)
        .model_over(&model, Api::Chat)
        .var("ANTHROPIC_DEFAULT_HAIKU_MODEL", "tiny");
    project.run("run routed").passes();
    assert_eq!(
        models(&model),
        ["claude-opus-5-6", "claude-opus-5-6", "small", "tiny"]
    );
    model.request(1).has("BULKYOUTPUT");
    model
        .request(2)
        .has("the plan is short")
        .lacks("BULKYOUTPUT");
}

#[test]
fn claudes_names_in_a_skill_give_way_when_there_is_no_claude() {
    let model = ModelServer::always(done("ok"));
    let project = routed()
        .model_over(&model, Api::Chat)
        .user_config("model = 'openai/mine'");
    project.run("run routed").passes();
    assert_eq!(models(&model), ["mine", "small", "mine"]);
    project
        .run("run routed --model opus")
        .exits(2)
        .stderr_has("ANTHROPIC_API_KEY");

    project
        .user_config("tiers.opus = 'openai/large'")
        .run("run routed")
        .passes();
    assert_eq!(models(&model)[3..], ["large", "small", "mine"]);
}

#[test]
fn a_model_cannot_send_work_to_another_provider() {
    let delegate = |name| call("Agent", json!({"prompt": "Look around", "model": name}));
    let local = ModelServer::script([
        delegate("opus"),
        text("Seen."),
        delegate("ollama/small"),
        text("Seen."),
        done("ok"),
    ]);
    let remote = ModelServer::always(text("Seen."));
    let project = project()
        .skill("work", ONE_STEP)
        .model(&remote)
        .var("OLLAMA_BASE_URL", local.base_url(Api::Chat));
    project.run("run work --model ollama/big").passes();
    assert_eq!(models(&local), ["big", "big", "big", "small", "big"]);
    assert_eq!(remote.count(), 0);
}

#[test]
fn escalate_gives_the_last_try_to_another_model_with_a_brief() {
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## Fix
        Fix the widget.
        ```step
        verify `test -e fixed || { echo STILL''BROKEN; false; }`
        retry 1
        escalate opus
        ```
    ";
    let model = ModelServer::script([
        reasoning("PRIVATE").and(bash("echo BULKY''OUTPUT")),
        done("first"),
        done("second"),
        bash("touch fixed").and(done("third")),
    ]);
    let output = project()
        .skill("fix", skill)
        .model(&model)
        .run("run fix --format json")
        .passes();
    assert_eq!(output.step("fix")["attempts"], 3);
    assert_eq!(
        models(&model)[2..],
        ["claude-sonnet-5-6", "claude-opus-5-6"]
    );
    let brief = model.last();
    brief
        .has("Fix the widget.")
        .has("STILLBROKEN")
        .lacks("BULKYOUTPUT");
    assert_eq!(brief.turn(), 0);
}

#[test]
fn a_fallback_takes_over_from_a_brief_and_keeps_the_run() {
    let skill = format!(
        "{}## Next\nGo on.\n```step\nverify `true`\n```",
        dedent(ONE_STEP)
    );
    let first = ModelServer::script([reasoning("PRIVATE").and(bash("echo once >> log; seq 5000"))]);
    first.push(vec![status(529, "busy"); 3]);
    let second = ModelServer::always(done("ok"));
    let project = project()
        .skill("work", &skill)
        .model(&first)
        .model_over(&second, Api::Chat)
        .impatient();
    project
        .run("run work --fallback-model openai/spare")
        .passes()
        .stderr_has("openai/spare took over");

    let brief = second.request(0);
    brief
        .has("Do the work.")
        .has("echo once >> log")
        .lacks("\n2500\n");
    assert!(!String::from_utf8_lossy(&brief.body).contains("PRIVATE"));
    assert_eq!(project.read("log"), "once\n");
    assert_eq!(
        (first.count(), second.count()),
        (4, 2),
        "the next step doesn't wait for the failed service again"
    );
}

#[test]
fn fallbacks_are_tried_once_each_and_not_for_a_bad_request() {
    let model = ModelServer::always(status(404, "no such model"));
    let project = project()
        .skill("work", ONE_STEP)
        .model(&model)
        .config("fallback_models = ['haiku', 'sonnet', 'opus']");
    project.run("run work").exits(5);
    assert_eq!(
        models(&model),
        ["claude-sonnet-5-6", "claude-haiku-5-5", "claude-opus-5-6"]
    );

    model.push([status(400, "bad request")]);
    project.run("run work").exits(5).has("bad request");
    assert_eq!(model.count(), 4);
}
