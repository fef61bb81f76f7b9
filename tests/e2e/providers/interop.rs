//! No hosted service can be asked in a test, so each vendor's own SDK vouches for the scripted one: it must read the
//! same reply, and send its request to the same place in the same form. `.ci/interop` installs the SDKs and runs this.

use skillrun_testkit::*;

use super::services::{AWS_SECRET, Service, TOKEN};

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/node_modules");

/// What `sdks.mjs` prints for this task.
fn sdk(project: &Project, task: Value) -> Value {
    project.write("../sdks.mjs", include_str!("sdks.mjs"));
    project.sh(&format!("ln -sfn '{PACKAGES}' ../node_modules"));
    let programs = std::env::var("INTEROP_BIN").unwrap_or_default();
    let mut command = project.program("node");
    command.env(
        "PATH",
        format!("{programs}:{}", std::env::var("PATH").unwrap()),
    );
    command.env("METADATA_SERVER_DETECTION", "none");
    command.args(["../sdks.mjs", &task.to_string()]);
    Running::start(command).wait().passes().json()
}

/// What a service goes by to route a request and to let it in.
fn form(request: &Request) -> Value {
    // Anthropic's API takes a key in either header. Claude Code uses the second, and the SDK the first.
    let key = request
        .header("authorization")
        .or(request.header("x-api-key"));
    let scheme = key.map(|value| match value.split_once("Credential=") {
        Some((_, rest)) => rest.split(',').next().unwrap().splitn(3, '/').last(),
        None => Some(value.trim_start_matches("Bearer ")),
    });
    json!({
        "path": request.path,
        "scheme": scheme,
        "keys": (["api-key", "anthropic-workspace-id"].map(|name| request.header(name))),
        "fields": (["model", "stream"].map(|name| request.json.get(name))),
        // The SDKs ask for a later version than Claude Code and we do.
        "has_version": request.json.get("anthropic_version").is_some(),
    })
}

#[test]
#[ignore = "needs npm packages: run .ci/interop"]
fn each_vendors_sdk_reads_the_scripted_service_and_asks_it_as_we_do() {
    let arn = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc";
    for (service, provider, id) in [
        (Service::Anthropic, "anthropic", "claude-opus-5-6"),
        (
            Service::Bedrock,
            "bedrock",
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ),
        (Service::Bedrock, "bedrock", arn),
        (Service::Mantle, "mantle", "anthropic.claude-opus-5-6"),
        (Service::AnthropicAws, "anthropic-aws", "claude-opus-5-6"),
        (Service::Vertex, "vertex", "claude-haiku-4-5@20251001"),
        (Service::Foundry, "foundry", "ours"),
        (Service::Azure, "azure", "gpt-6.2-sol"),
        (Service::OpenAi, "openai", "gpt-6.2-sol"),
        (Service::Gateway, "openai", "qwen3"),
        (Service::Ollama, "ollama", "qwen3"),
    ] {
        let model = ModelServer::always(reasoning("Hm.").and(text("Voilà")).and(done("ok")));
        let project = service
            .project(&model)
            .var("OPENAI_API_VERSION", "2025-04-01-preview");
        project
            .run(format!("run work --model {provider}/{id}"))
            .passes();
        let ours = model.last();
        let task = json!({"service": format!("{service:?}"), "model": id, "url": model.url(), "token": TOKEN});
        let read = sdk(&project, task.clone());
        assert_eq!(
            read,
            json!({"text": "Voilà", "input": {"status": "done", "summary": "ok"}})
        );
        assert_eq!(form(&ours), form(&model.last()));

        model.push([text("Half").then_error("fell over")]);
        let failed = sdk(&project, task);
        assert!(
            failed["error"].as_str().unwrap().contains("fell over"),
            "{failed}"
        );

        if let Some(signed) = ours
            .header("authorization")
            .filter(|value| value.starts_with("AWS4"))
        {
            let request = json!({"path": ours.path, "headers": ours.headers, "body": String::from_utf8_lossy(&ours.body)});
            let expected = sdk(&project, json!({"sign": request, "secret": AWS_SECRET}));
            assert_eq!(expected["authorization"], signed);
        }
    }
}
