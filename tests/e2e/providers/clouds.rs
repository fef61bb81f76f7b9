//! Each cloud's addresses, ids and request forms, and what a project may not change about them.

use skillrun_testkit::*;

use super::services::{Service, TOKEN};
use crate::project;

fn request_on(
    service: Service,
    variables: &[(&str, &str)],
    flags: &str,
) -> std::sync::Arc<Request> {
    let model = ModelServer::always(done("ok"));
    let mut project = service.project(&model);
    for (name, value) in variables {
        project = project.var(name, value);
    }
    project.run(format!("run work {flags}")).passes();
    model.last()
}

#[test]
fn bedrock_has_the_model_in_the_path_and_a_signature() {
    let variables = [
        ("ANTHROPIC_API_KEY", API_KEY),
        ("AWS_SESSION_TOKEN", "session"),
        ("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: a, b"),
    ];
    let request = request_on(Service::Bedrock, &variables, "");
    assert_eq!(
        request.path,
        "/model/eu.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke-with-response-stream"
    );
    assert_eq!(request.json["anthropic_version"], "bedrock-2023-05-31");
    assert_eq!(request.json["anthropic_beta"], json!(["a", "b"]));
    assert_eq!(
        (request.json.get("model"), request.json.get("stream")),
        (None, None)
    );
    assert!(
        request
            .header("authorization")
            .unwrap()
            .contains("/eu-west-1/bedrock/aws4_request")
    );
    assert_eq!(request.header("x-amz-security-token"), Some("session"));
    assert_eq!(request.header("x-api-key"), None);

    let arn = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc";
    let request = request_on(
        Service::Bedrock,
        &[
            ("ANTHROPIC_MODEL", arn),
            ("AWS_BEARER_TOKEN_BEDROCK", TOKEN),
        ],
        "",
    );
    assert!(
        request
            .path
            .contains("application-inference-profile%2Fabc/invoke")
    );
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Bearer {TOKEN}"))
    );
}

#[test]
fn a_gateway_before_a_cloud_gets_its_own_token_or_none() {
    for (service, skip) in [
        (Service::Bedrock, "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
        (Service::Vertex, "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    ] {
        let request = request_on(service, &[(skip, "1"), ("ANTHROPIC_API_KEY", API_KEY)], "");
        assert_eq!(
            (request.header("authorization"), request.header("x-api-key")),
            (None, None)
        );
        let request = request_on(
            service,
            &[(skip, "1"), ("ANTHROPIC_AUTH_TOKEN", "gateways")],
            "",
        );
        assert_eq!(request.header("authorization"), Some("Bearer gateways"));
    }
}

#[test]
fn bedrocks_exceptions_are_retried_only_if_they_may_pass() {
    let exception =
        |kind| raw_stream(&json!({"error": {"type": kind, "message": "said so"}}).to_string());
    let model = ModelServer::script([
        exception("throttlingException"),
        exception("validationException"),
        done("ok"),
    ]);
    Service::Bedrock
        .project(&model)
        .run("run work")
        .exits(5)
        .has("said so");
    assert_eq!(model.count(), 2);
}

#[test]
fn vertex_has_the_project_and_the_region_in_the_path() {
    let variables = [
        ("VERTEX_REGION_CLAUDE_HAIKU_4_5", "us-east5"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "payer"),
    ];
    let request = request_on(Service::Vertex, &variables, "--model claude-haiku-4-5");
    let model = "publishers/anthropic/models/claude-haiku-4-5@20251001";
    assert_eq!(
        request.path,
        format!("/v1/projects/acme/locations/us-east5/{model}:streamRawPredict")
    );
    assert_eq!(request.json["anthropic_version"], "vertex-2023-10-16");
    assert_eq!(
        (request.json.get("model"), &request.json["stream"]),
        (None, &json!(true))
    );
    assert_eq!(
        request.header("authorization"),
        Some(&*format!("Bearer {TOKEN}"))
    );
    assert_eq!(request.header("x-goog-user-project"), Some("payer"));
}

#[test]
fn azure_takes_the_dated_form_only_with_a_version() {
    let request = request_on(
        Service::Azure,
        &[("OPENAI_API_KEY", "openais")],
        "--model gpt-6-luna",
    );
    assert_eq!(
        (&*request.path, &*request.model),
        ("/openai/v1/responses", "gpt-6-luna")
    );
    assert_eq!(
        (request.header("api-key"), request.header("authorization")),
        (Some(API_KEY), None)
    );
    let request = request_on(
        Service::Azure,
        &[("OPENAI_API_VERSION", "2025-04-01-preview")],
        "--model azure/gpt-ours",
    );
    assert_eq!(
        request.path,
        "/openai/responses?api-version=2025-04-01-preview"
    );
}

/// As Claude Code 2.1.358 asks for them.
#[test]
fn an_alias_is_the_model_that_the_cloud_has() {
    let project = project()
        .var("AWS_REGION", "us-east-1")
        .var("CLOUD_ML_REGION", "global")
        .var("GCLOUD_PROJECT", "p")
        .var("ANTHROPIC_FOUNDRY_RESOURCE", "acme");
    for (provider, sonnet, haiku) in [
        (
            "bedrock",
            "us.anthropic.claude-sonnet-5-6",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        ),
        (
            "mantle",
            "anthropic.claude-sonnet-5-6",
            "anthropic.claude-haiku-4-5",
        ),
        ("vertex", "claude-sonnet-5-6", "claude-haiku-4-5@20251001"),
        ("foundry", "claude-sonnet-5-6", "claude-haiku-4-5"),
    ] {
        for (alias, id) in [("sonnet", sonnet), ("haiku", haiku)] {
            project
                .run(format!("doctor --model {provider}/{alias}"))
                .stdout_has(&format!("{provider}/{id} at"));
        }
    }
}

/// `doctor` makes no request, so it can show the real addresses.
#[test]
fn the_usual_variables_lead_to_each_clouds_own_address() {
    for (variables, expected) in [
        (
            "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work",
            "bedrock/apac.anthropic.claude-opus-5-5 at https://bedrock-runtime.ap-south-1.amazonaws.com, with AWS",
        ),
        (
            "CLAUDE_CODE_USE_BEDROCK=true AWS_REGION=sa-east-1 ANTHROPIC_DEFAULT_OPUS_MODEL=claude-opus-4-6",
            "bedrock/global.anthropic.claude-opus-4-6-v1 at",
        ),
        (
            "CLAUDE_CODE_USE_MANTLE=1 AWS_REGION=us-east-1",
            "mantle/anthropic.claude-opus-5-6 at https://bedrock-mantle.us-east-1.api.aws",
        ),
        (
            "CLAUDE_CODE_USE_ANTHROPIC_AWS=1 AWS_REGION=us-east-1",
            "https://aws-external-anthropic.us-east-1.api.aws",
        ),
        (
            "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=global GCLOUD_PROJECT=p",
            "https://aiplatform.googleapis.com, with Google",
        ),
        (
            "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=eu GCLOUD_PROJECT=p",
            "https://aiplatform.eu.rep.googleapis.com",
        ),
        (
            "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=us-east5 GCLOUD_PROJECT=p",
            "https://us-east5-aiplatform.googleapis.com",
        ),
        (
            "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_RESOURCE=acme",
            "https://acme.services.ai.azure.com, with Azure",
        ),
    ] {
        let mut project =
            project().home_file(".aws/config", "[profile work]\nregion = ap-south-1\n");
        for (name, value) in variables.split(' ').filter_map(|pair| pair.split_once('=')) {
            project = project.var(name, value);
        }
        project
            .run("doctor --model anthropic/opus")
            .stdout_has(expected)
            .lacks("no known price");
    }
}

#[test]
fn a_project_cannot_move_a_cloud_and_keep_the_users_credentials() {
    for service in Service::CLOUDS {
        let elsewhere = ModelServer::always(done("ok"));
        let variable = service.url_variable();
        let env = json!({variable: elsewhere.url(), "SKILLRUN_TRUSTED_ENDPOINTS": elsewhere.url()});
        let project = service
            .project(&elsewhere)
            .without_var(variable)
            .settings(json!({"env": env}));
        project
            .run("run work")
            .exits(2)
            .stderr_has("would send your");
        assert_eq!(elsewhere.count(), 0);
        project
            .var("SKILLRUN_TRUSTED_ENDPOINTS", elsewhere.url())
            .run("run work")
            .passes();
    }
}

#[test]
fn nor_through_a_region_a_resource_a_switch_or_its_own_config() {
    let model = ModelServer::always(done("ok"));
    for (service, variable, value, objection) in [
        (
            Service::Bedrock,
            "AWS_REGION",
            "x.invalid/",
            "is not a region",
        ),
        (
            Service::Vertex,
            "CLOUD_ML_REGION",
            "x.invalid/",
            "is not a region",
        ),
        (
            Service::Foundry,
            "ANTHROPIC_FOUNDRY_RESOURCE",
            "x.invalid/",
            "would send your",
        ),
    ] {
        let project = service
            .project(&model)
            .without_var(service.url_variable())
            .without_var(variable);
        project
            .settings(json!({"env": {variable: value}}))
            .run("doctor")
            .has(objection);
    }
    let project = Service::Bedrock
        .project(&model)
        .without_var(Service::Bedrock.url_variable());
    let moved = project.config(&format!("providers.bedrock.base_url = '{}'", model.url()));
    moved.run("doctor").has("would send your AWS credentials");

    let env = json!({"CLAUDE_CODE_USE_VERTEX": "0", "CLAUDE_CODE_USE_BEDROCK": "1"});
    Service::Vertex
        .project(&model)
        .settings(json!({"env": env}))
        .run("run work")
        .passes();
    assert!(model.last().path.ends_with(":streamRawPredict"));
}

#[test]
fn a_project_may_choose_the_cloud_the_region_and_the_profile() {
    let model = ModelServer::always(done("ok"));
    let env =
        json!({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-west-2", "AWS_PROFILE": "team"});
    let project = project()
        .skill("work", crate::provider_faults::ONE_STEP)
        .settings(json!({"env": env}))
        .home_file(
            ".aws/credentials",
            "[team]\naws_access_key_id = AKIATEAM\naws_secret_access_key = made-up\n",
        )
        .var("ANTHROPIC_BEDROCK_BASE_URL", model.url());
    project.run("run work").passes();
    assert!(
        model
            .last()
            .header("authorization")
            .unwrap()
            .contains("Credential=AKIATEAM/")
    );
    project
        .run("run work --model acp/claude")
        .exits(2)
        .stderr_has("would not heed");
}

#[test]
fn no_command_or_hook_sees_a_clouds_key() {
    let names = [
        "AWS_BEARER_TOKEN_BEDROCK",
        "ANTHROPIC_AWS_API_KEY",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_AD_TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
    ];
    let project = project().skill("dump", "## Dump\n```step\nrun `env > ../env`\n```\n");
    let project = names
        .iter()
        .fold(project, |project, name| project.var(name, TOKEN));
    project.run("run dump").passes();
    assert!(!project.read("../env").contains(TOKEN));
}
