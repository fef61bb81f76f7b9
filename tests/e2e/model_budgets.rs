//! Limits on what models may spend, over each API.

use skillrun_testkit::*;

use crate::{project, provider_faults::ONE_STEP};

fn limited(skill_limit: &str, step_lines: &str) -> String {
    format!(
        "---\nallowed-tools: Bash\n---\n```skill\n{skill_limit}\n```\n## Work\nDo the work.\n```step\n{step_lines}\n```\n"
    )
}

#[test]
fn a_token_limit_counts_across_resumes() {
    for api in Api::ALL {
        let model = ModelServer::script([
            blocked("stuck").usage(600, 100),
            bash("touch late").usage(300, 100),
        ]);
        let project = project()
            .skill("work", &limited("limit tokens 1000", "verify `true`"))
            .model_over(&model, api);
        project.run("run work").exits(1);
        project.run("resume").exits(4).has("1000 tokens");
        project.run("resume").exits(4);
        assert_eq!(model.count(), 2);
        assert!(project.read("HANDOFF.md").contains("1100"));
    }
}

#[test]
fn cache_reads_are_counted_and_priced_apart() {
    for api in Api::ALL {
        let model = ModelServer::always(done("ok").usage(10_000, 1000).cached(100_000));
        let price = "price = { input = 100, output = 1000, cache_read = 10 }";
        let providers = ["anthropic", "openai", "openai-responses"]
            .map(|name| format!("providers.{name}.{price}\n"));
        let project = project()
            .skill("work", ONE_STEP)
            .model_over(&model, api)
            .config(&providers.concat());
        let result = project.run("run work --format json").passes().json();
        assert_eq!(
            (
                &result["usage"]["input_tokens"],
                &result["usage"]["cache_read_input_tokens"]
            ),
            (&json!(10_000), &json!(100_000))
        );
        assert_eq!(result["total_cost_usd"], 3.0);
    }
}

#[test]
fn a_money_limit_stops_the_run_until_it_is_raised() {
    let model = ModelServer::always(bash("true").usage(0, 40_000));
    let project = project().skill("work", ONE_STEP).model(&model);
    project
        .run("run work --max-budget-usd 1")
        .exits(4)
        .has("$1");
    assert_eq!(model.count(), 3);
    model.push([done("ok")]);
    project.run("resume").exits(4);
    project.run("resume --max-budget-usd 2").passes();
}

#[test]
fn a_money_limit_on_a_model_of_unknown_price_refuses_to_start() {
    for (api, name) in
        Api::ALL
            .into_iter()
            .zip(["anthropic/new", "openai/new", "openai-responses/new"])
    {
        let model = ModelServer::always(done("ok"));
        let project = project()
            .model_over(&model, api)
            .skill("work", ONE_STEP)
            .skill("capped", &limited("", "limit cost 5"));
        project
            .run(format!("run work --model {name} --max-budget-usd 5"))
            .exits(2)
            .stderr_has("unknown")
            .stderr_has("providers.");
        project
            .run(format!("run capped --model {name}"))
            .exits(2)
            .stderr_has(name);
        assert_eq!(model.count(), 0);
    }
}

#[test]
fn an_unpriced_fallback_or_escalation_is_refused_too() {
    let model = ModelServer::always(done("ok"));
    let escalating = limited("limit cost 5", "verify `true`\nescalate anthropic/new");
    let project = project()
        .model(&model)
        .skill("work", ONE_STEP)
        .skill("escalating", &escalating);
    project
        .run("run work --max-budget-usd 5 --fallback-model anthropic/new")
        .exits(2)
        .stderr_has("anthropic/new");
    project
        .run("run escalating")
        .exits(2)
        .stderr_has("anthropic/new");
}

#[test]
fn a_runaway_model_meets_the_turn_limit() {
    for api in Api::ALL {
        let model = ModelServer::always(bash("true"));
        let project = project()
            .skill("work", ONE_STEP)
            .model_over(&model, api)
            .config("limits.turns = 4");
        project.run("run work").exits(4).has("4 turns");
        assert_eq!(model.count(), 4);
    }
}

#[test]
fn a_steps_limit_covers_its_judges_and_subagents() {
    let delegate = call(
        "Agent",
        json!({"description": "Look", "prompt": "Look around"}),
    );
    let model = ModelServer::script([
        delegate.usage(300, 0),
        text("Nothing here.").usage(300, 0),
        done("ok").usage(300, 0),
        read("HANDOFF.md").usage(300, 0),
    ]);
    let skill = limited(
        "",
        "limit tokens 1000\nverify judge(\"it works\")\non fail continue",
    );
    project()
        .skill("work", &skill)
        .model(&model)
        .run("run work")
        .exits(4)
        .has("step work");
    assert!(model.last().is_judge());
    assert_eq!(model.count(), 4);
}

#[test]
fn a_stop_hook_that_always_blocks_ends_the_run() {
    for api in Api::ALL {
        let model = ModelServer::always(done("ok"));
        let hook = json!({"type": "command", "command": "echo NEVER''GOOD >&2; exit 2"});
        let project = project()
            .skill("work", ONE_STEP)
            .settings(json!({"hooks": {"Stop": [{"hooks": [hook]}]}}))
            .model_over(&model, api);
        project.run("run work").exits(1);
        assert!(project.read("HANDOFF.md").contains("NEVERGOOD"));
        assert_eq!(model.count(), 9);
    }
}
