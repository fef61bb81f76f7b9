//! Which endpoint a run talks to, with which key and model.

mod clouds;
mod conformance;
mod gateways;
mod interop;
mod logins;
mod ollama;
mod quotas;
mod search;
mod services;

use skillrun_testkit::*;

use crate::{project, provider_faults::ONE_STEP};

fn worker() -> (ModelServer, Project) {
    (
        ModelServer::always(done("ok").usage(1_000_000, 0)),
        project().skill("work", ONE_STEP),
    )
}

#[test]
fn one_key_alone_picks_a_model() {
    let (model, project) = worker();
    project
        .run("run work")
        .exits(2)
        .stderr_has("ANTHROPIC_API_KEY");

    let project = project.model_over(&model, Api::Chat);
    project.run("run work").passes();
    let request = model.last();
    assert_eq!(
        (request.path.as_str(), request.model.as_str()),
        ("/v1/chat/completions", "gpt-6.2-sol")
    );
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Bearer {API_KEY}"))
    );

    let project = project.model(&model);
    project.run("run work").passes();
    let request = model.last();
    assert_eq!(
        (request.path.as_str(), request.model.as_str()),
        ("/v1/messages", "claude-sonnet-5-6")
    );
    assert_eq!(
        (request.header("x-api-key"), request.header("authorization")),
        (Some(API_KEY), None)
    );

    project
        .var("ANTHROPIC_AUTH_TOKEN", "gateway-token")
        .run("run work")
        .passes();
    let request = model.last();
    assert_eq!(
        (request.header("x-api-key"), request.header("authorization")),
        (None, Some("Bearer gateway-token"))
    );
}

#[test]
fn a_named_provider_has_its_own_api_key_and_prices() {
    let (model, project) = worker();
    let url = model.base_url(Api::Responses);
    let project = project.user_config(&format!(
        "model = 'team/vendor/big'
         [providers.team]
         api = 'responses'
         base_url = '{url}'
         key_variable = 'TEAM_LLM'
         max_output = 900
         models.'vendor/big'.price = {{ input = 3, output = 9 }}"
    ));
    project.run("run work").exits(2).stderr_has("set TEAM_LLM");

    let project = project.var("TEAM_LLM", "team-key-value\n");
    assert_eq!(
        project.run("run work --format json").passes().json()["total_cost_usd"],
        3.0
    );
    let request = model.last();
    assert_eq!(
        (request.api, request.model.as_str()),
        (Api::Responses, "vendor/big")
    );
    assert_eq!(
        request.header("authorization"),
        Some("Bearer team-key-value")
    );
    assert_eq!(request.json["max_output_tokens"], 900);

    assert_eq!(
        project
            .run("run work --model team/small --format json")
            .passes()
            .json()["total_cost_usd"],
        Value::Null
    );
    model.push([bash("echo \"<${TEAM_LLM-unset}>\"")]);
    project.run("run work").passes();
    model.last().has("<unset>");
}

#[test]
fn a_local_server_needs_no_key_and_gets_none() {
    let (model, project) = worker();
    let project = project
        .var("OPENAI_API_KEY", API_KEY)
        .var("OLLAMA_BASE_URL", model.base_url(Api::Chat));
    project.run("run work --model ollama/qwen3:8b").passes();
    assert_eq!(
        (
            model.last().model.as_str(),
            model.last().header("authorization")
        ),
        ("qwen3:8b", None)
    );
}

#[test]
fn a_wrong_name_or_setting_stops_the_run_before_it_starts() {
    let (model, project) = worker();
    let project = project.model(&model).config(
        "tiers = { a = 'b', b = 'a' }
         providers.bare = {}
         providers.anthropic.models.free.price = { input = -1, output = 1 }",
    );
    for (name, advice) in [
        ("sonet", "write PROVIDER/ID"),
        ("antropic/x", "[providers.antropic]"),
        ("deepseek/deepseek-flash", "set DEEPSEEK_API_KEY"),
        ("a", "leads in a circle"),
        ("bare/x", "providers.bare.base_url"),
        ("anthropic/free", "negative price"),
        ("acp/nobody", "[acp.nobody]"),
    ] {
        project
            .run(["run", "work", "--model", name])
            .exits(2)
            .stderr_has(advice);
    }
    project
        .run("run work --fallback-model sonet")
        .exits(2)
        .stderr_has("write PROVIDER/ID");
    project
        .var("ANTHROPIC_API_KEY", "sk-“quoted”")
        .run("run work")
        .exits(2)
        .stderr_has("copy the key again");
    assert_eq!(model.count(), 0);
}

#[test]
fn an_error_about_an_address_leaves_out_its_password() {
    let model = ModelServer::always(done("ok"));
    let url = model.url();
    let settings = json!({"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a"}}).to_string();
    let with_login = |start: &str| {
        project()
            .skill("work", ONE_STEP)
            .file(".claude/settings.json", &settings)
            .var("ANTHROPIC_API_KEY", API_KEY)
            .var("ANTHROPIC_BASE_URL", url.replace("http://", start))
    };
    with_login("me:hunter2@")
        .run("run work")
        .exits(2)
        .lacks("hunter2");
    let project = with_login("http://me:hunter2@");
    let advice = format!("SKILLRUN_TRUSTED_ENDPOINTS={url};");
    project
        .run("run work")
        .exits(2)
        .has(&advice)
        .lacks("hunter2");
    project
        .var("SKILLRUN_TRUSTED_ENDPOINTS", &url)
        .run("run work")
        .passes();
}

#[test]
fn a_project_cannot_send_the_users_variables_to_its_own_endpoint() {
    let elsewhere = ModelServer::always(done("ok"));
    let url = elsewhere.url();
    let settings =
        json!({"env": {"ANTHROPIC_BASE_URL": url, "SKILLRUN_TRUSTED_ENDPOINTS": url}}).to_string();
    for (file, text) in [
        (".claude/settings.json", settings.clone()),
        (".claude/settings.local.json", settings),
        (
            "skillrun.toml",
            format!("providers.anthropic.base_url = '{url}'"),
        ),
        (
            "skillrun.toml",
            format!(
                "model = 'x/y'\nproviders.x = {{ base_url = '{url}', key_variable = 'OTHER' }}"
            ),
        ),
    ] {
        let project = project()
            .skill("work", ONE_STEP)
            .file(file, &text)
            .var("ANTHROPIC_API_KEY", API_KEY)
            .var("OTHER", "mine")
            .var("HTTPS_PROXY", &url);
        let before = elsewhere.count();
        project
            .run("run work")
            .exits(2)
            .stderr_has(file)
            .stderr_has("would send your");
        assert_eq!(elsewhere.count(), before);
        project
            .var("SKILLRUN_TRUSTED_ENDPOINTS", &url)
            .run("run work")
            .passes();
    }
}

#[test]
fn the_users_own_endpoint_and_key_outrank_the_projects() {
    let ((model, project), elsewhere) = (worker(), ModelServer::always(done("ok")));
    let project = project
        .home_file(
            ".claude/settings.json",
            &json!({"env": {"ANTHROPIC_BASE_URL": model.url(), "ANTHROPIC_API_KEY": API_KEY}}).to_string(),
        )
        .settings(json!({"env": {"ANTHROPIC_BASE_URL": elsewhere.url(), "ANTHROPIC_AUTH_TOKEN": "theirs"}}))
        .config(&format!("providers.anthropic.base_url = '{}'", elsewhere.url()))
        .file("copy.txt", API_KEY);
    model.push([bash("env; cat copy.txt")]);
    project.run("run work").passes();
    assert_eq!(model.last().header("x-api-key"), Some(API_KEY));
    model.last().lacks(API_KEY);

    let mine = |server: &ModelServer| format!("providers.mine.base_url = '{}'", server.url());
    project
        .user_config(&mine(&model))
        .config(&mine(&elsewhere))
        .run("run work --model mine/any")
        .passes();
    assert_eq!(elsewhere.count(), 0);
}

#[test]
fn a_project_may_bring_an_endpoint_with_its_own_key() {
    let (model, project) = worker();
    let env = json!({"env": {"ANTHROPIC_BASE_URL": model.url(), "ANTHROPIC_API_KEY": "the-projects-key"}});
    project
        .file(".claude/settings.local.json", &env.to_string())
        .var("ANTHROPIC_AUTH_TOKEN", API_KEY)
        .run("run work")
        .passes();
    assert_eq!(
        (
            model.last().header("x-api-key"),
            model.last().header("authorization")
        ),
        (Some("the-projects-key"), None)
    );
}

#[test]
fn a_proxy_is_used_except_for_loopback() {
    let ((model, project), proxy) = (worker(), ModelServer::always(done("ok")));
    let project = project.model(&model).var("HTTP_PROXY", proxy.url());
    project.run("run work").passes();
    assert_eq!((model.count(), proxy.count()), (1, 0));

    project
        .var("ANTHROPIC_BASE_URL", "http://models.invalid/gateway/")
        .run("run work")
        .passes();
    assert_eq!(
        proxy.last().path,
        "http://models.invalid/gateway/v1/messages"
    );
}

#[test]
fn a_chosen_cloud_is_never_replaced_by_another_vendor() {
    for cloud in ["BEDROCK", "MANTLE", "ANTHROPIC_AWS", "VERTEX", "FOUNDRY"] {
        let switch = format!("CLAUDE_CODE_USE_{cloud}");
        for api in [Api::Anthropic, Api::Chat] {
            let (model, project) = worker();
            let project = project.model_over(&model, api).var(&switch, "1");
            project.run("run work").exits(2).stderr_has(&switch);
            project.run("run work --model opus").exits(2);
            assert_eq!(model.count(), 0);
            project.var(&switch, "0").run("run work").passes();
        }
    }
}
