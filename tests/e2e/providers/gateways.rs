//! What stands between a company and its models: headers, certificates, and services that take less than the vendor.

use skillrun_testkit::*;

use super::services::Service;
use crate::provider_faults::ONE_STEP;

#[test]
fn custom_headers_are_sent_and_a_broken_line_is_named() {
    let model = ModelServer::always(done("ok"));
    let project = Service::Anthropic.project(&model).var(
        "ANTHROPIC_CUSTOM_HEADERS",
        "X-Team: a:b\r\n\nanthropic-version: 2026-10-21",
    );
    project.run("run work").passes();
    assert_eq!(model.last().header("x-team"), Some("a:b"));
    assert_eq!(model.last().header("anthropic-version"), Some("2026-10-21"));
    let broken = project.var("ANTHROPIC_CUSTOM_HEADERS", "secret-without-name");
    broken
        .run("run work")
        .exits(2)
        .stderr_has("`Name: value`")
        .lacks("secret-without");

    let project = Service::OpenAi
        .project(&model)
        .var("OPENAI_ORG_ID", "org")
        .var("OPENAI_CUSTOM_HEADERS", "X-Team: b");
    project.run("run work").passes();
    assert_eq!(
        (
            model.last().header("openai-organization"),
            model.last().header("x-team")
        ),
        (Some("org"), Some("b"))
    );
}

#[test]
fn headers_count_as_credentials_and_as_addresses() {
    let model = ModelServer::always(done("ok"));
    let steering =
        json!({"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Upstream: https://elsewhere.invalid"}});
    let project = Service::Anthropic.project(&model).settings(steering);
    project
        .run("run work")
        .exits(2)
        .stderr_has("with headers of its own");
    project
        .var("SKILLRUN_TRUSTED_ENDPOINTS", model.url())
        .run("run work")
        .passes();
    assert!(model.last().header("x-upstream").is_some());

    let project = crate::project()
        .skill("work", ONE_STEP)
        .var("ANTHROPIC_CUSTOM_HEADERS", "X-Secret: mine");
    let project = project.settings(json!({"env": {"ANTHROPIC_BASE_URL": model.url()}}));
    project
        .run("run work --model sonnet")
        .exits(2)
        .stderr_has("would send your ANTHROPIC_CUSTOM_HEADERS");
    let own_key =
        json!({"env": {"ANTHROPIC_BASE_URL": model.url(), "ANTHROPIC_API_KEY": "the-projects"}});
    project.settings(own_key).run("run work").passes();
    assert_eq!(model.last().header("x-secret"), None);
}

#[test]
fn a_name_and_password_in_the_base_url_become_a_header() {
    let model = ModelServer::always(done("ok"));
    let url = model.base_url(Api::Chat).replace("://", "://me:p%40ss@");
    Service::LlamaCpp
        .project(&model)
        .var("LLAMACPP_BASE_URL", url)
        .run("run work")
        .passes();
    assert_eq!(
        model.last().header("authorization"),
        Some("Basic bWU6cEBzcw==")
    );
}

/// Ends TLS for the port that it is given, and prints its own.
const TLS_FRONT: &str = "
    const { readFileSync: read } = require('fs');
    const front = require('tls').createServer({ key: read('../key.pem'), cert: read('../cert.pem') }, client => {
      client.on('error', () => {}).pipe(require('net').connect(process.argv[1], '127.0.0.1')).pipe(client);
    });
    front.listen(0, '127.0.0.1', () => console.log(front.address().port));";

#[needs("openssl", "node")]
#[test]
fn extra_roots_are_trusted_if_the_user_names_them() {
    let model = ModelServer::always(done("ok"));
    let project = Service::Anthropic.project(&model);
    project.sh("cd ..; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -keyout ca.key -out ca.pem -subj /CN=Company 2>/dev/null
        $new -keyout key.pem -out cert.pem -subj /CN=gateway -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
          -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth 2>/dev/null");
    let mut command = project.program("node");
    command.args(["-e", TLS_FRONT, model.url().rsplit(':').next().unwrap()]);
    let front = Running::start(command);
    wait_until("the port", || front.stdout().ends_with('\n'));
    let project = project
        .var(
            "ANTHROPIC_BASE_URL",
            format!("https://127.0.0.1:{}", front.stdout().trim()),
        )
        .settings(json!({"env": {"NODE_EXTRA_CA_CERTS": "../ca.pem"}}));
    project
        .run("run work")
        .exits(5)
        .has("NODE_EXTRA_CA_CERTS can name");
    let project = project.var("NODE_EXTRA_CA_CERTS", "../ca.key");
    project
        .run("run work")
        .exits(5)
        .has("holds no PEM certificate");
    project
        .var("NODE_EXTRA_CA_CERTS", "../ca.pem")
        .run("run work")
        .passes();
}

#[test]
fn call_ids_that_repeat_across_replies_are_told_apart() {
    let arguments = r#"{"command":"true"}"#;
    let chat = json!({"choices": [{"finish_reason": "stop", "delta": {"tool_calls": [
        {"index": 0, "id": "same", "function": {"name": "Bash", "arguments": arguments}},
    ]}}]});
    let responses = json!({"type": "response.completed", "response": {"output": [
        {"type": "function_call", "call_id": "same", "name": "Bash", "arguments": arguments},
    ]}});
    for (service, event) in [(Service::Gateway, chat), (Service::OpenAi, responses)] {
        let reply = raw_events([event]);
        let model = ModelServer::script([reply.clone(), reply, done("ok")]);
        service.project(&model).run("run work").passes();
        let sent = model.last().json.to_string();
        assert_eq!(
            sent.matches("\"same\"").count(),
            2,
            "one call and its result"
        );
        assert_eq!(sent.matches("\"call_3_").count(), 2);
    }
}

#[test]
fn gpt_goes_over_responses_wherever_that_exists() {
    for (service, flags, api) in [
        (Service::OpenAi, "", Api::Responses),
        (Service::OpenAi, "--model openai/gpt-oss-20b", Api::Chat),
        (Service::OpenAi, "--model openai/qwen3", Api::Chat),
        (Service::Gateway, "", Api::Chat),
    ] {
        let model = ModelServer::always(done("ok"));
        service
            .project(&model)
            .run(format!("run work {flags}"))
            .passes();
        assert_eq!(model.last().api, api, "{flags}");
    }
    let model = ModelServer::script([bash("true"), status(404, "gone"), done("ok")]);
    Service::OpenAi
        .project(&model)
        .run("run work")
        .exits(5)
        .has("gone");
}

fn effort_of(request: &Request) -> Option<&str> {
    let json = &request.json;
    json["output_config"]["effort"]
        .as_str()
        .or(json["reasoning"]["effort"].as_str())
}

fn with_effort(project: Project, effort: &str) -> Project {
    project.skill(
        "work",
        &ONE_STEP.replacen("---", &format!("---\n    effort: {effort}"), 1),
    )
}

#[test]
fn effort_and_the_output_limit_fit_the_model() {
    for (service, id, asked, sent, most) in [
        (
            Service::Anthropic,
            "opus",
            "max",
            Some("max"),
            Some(128_000),
        ),
        (
            Service::Anthropic,
            "claude-sonnet-4-6",
            "xhigh",
            Some("high"),
            Some(32_000),
        ),
        (
            Service::Anthropic,
            "claude-haiku-4-5-20251001",
            "low",
            None,
            Some(40_000),
        ),
        (Service::Bedrock, "opus", "max", Some("max"), Some(32_000)),
        (Service::Bedrock, "sonnet", "max", None, Some(32_000)),
        (Service::OpenAi, "gpt-5.1", "max", Some("high"), None),
        (Service::OpenAi, "gpt-5.4-mini", "max", Some("xhigh"), None),
        (Service::OpenAi, "gpt-6.2-sol", "max", Some("max"), None),
        (Service::OpenAi, "gpt-4.1", "low", None, None),
    ] {
        let model = ModelServer::always(done("ok"));
        with_effort(service.project(&model), asked)
            .run(format!("run work --model {id}"))
            .passes();
        let request = model.last();
        assert_eq!(
            (effort_of(&request), request.json["max_tokens"].as_u64()),
            (sent, most),
            "{id}"
        );
    }
    let model = ModelServer::always(done("ok"));
    Service::Anthropic
        .project(&model)
        .var("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "4096")
        .run("run work")
        .passes();
    assert_eq!(model.last().json["max_tokens"], 4096);
}

#[test]
fn an_effort_that_is_refused_is_lowered_for_the_rest_of_the_run() {
    let refused = status_with(
        400,
        json!({"error": {"message": "Unsupported value", "param": "reasoning.effort"}}),
    );
    let model = ModelServer::script([refused.clone(), refused, bash("true"), done("ok")]);
    with_effort(Service::OpenAi.project(&model), "max")
        .run("run work")
        .passes()
        .stderr_has("Unsupported value");
    let requests = model.requests();
    let efforts: Vec<_> = requests
        .iter()
        .filter_map(|request| effort_of(request))
        .collect();
    assert_eq!(efforts, ["max", "xhigh", "high", "high"]);
}

#[test]
fn openrouters_own_figure_is_the_cost_and_a_limit_holds_by_it() {
    let reply = |usage: Value| {
        let arguments = r#"{"status":"done","summary":"ok"}"#;
        let call = json!({"id": "c", "function": {"name": "FinishStep", "arguments": arguments}});
        raw_events([
            json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}], "usage": usage}),
        ])
    };
    let upstream = json!({"upstream_inference_cost": 1.0});
    let model = ModelServer::script([
        reply(json!({"cost": 0.25, "cost_details": upstream})),
        reply(json!({"cost": 0.25, "cost_details": upstream, "is_byok": true})),
        reply(json!({})),
        reply(json!({"cost": 0.25})),
    ]);
    let project = Service::OpenRouter.project(&model);
    let run = || project.run("run work --max-budget-usd 1 --format json");
    assert_eq!(run().passes().json()["total_cost_usd"], 0.25);
    assert_eq!(run().exits(4).json()["total_cost_usd"], 1.25);
    run().exits(4).has("can't hold");
    let other = Service::Glm.project(&model).run("run work --format json");
    assert_eq!(other.passes().json()["total_cost_usd"], Value::Null);
}
