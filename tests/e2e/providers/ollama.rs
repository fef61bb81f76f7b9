//! Ollama never answers a prompt that it has cut.

use skillrun_testkit::*;

use super::services::Service;
use crate::{project, provider_faults::ONE_STEP};

#[test]
fn every_request_sets_the_window_and_forbids_cutting() {
    let model = ModelServer::always(done("ok"));
    let project = Service::Ollama
        .project(&model)
        .without_var("OLLAMA_BASE_URL");
    let project = project.var("OLLAMA_HOST", model.url().trim_start_matches("http://"));
    project.run("run work").passes();
    let sent = &model.last().json;
    assert_eq!([&sent["truncate"], &sent["shift"]], [false, false]);
    assert_eq!(sent["options"]["num_ctx"], 32_768);
    project
        .config("providers.ollama.window = 9000")
        .run("run work")
        .passes();
    assert_eq!(model.last().json["options"]["num_ctx"], 9000);
}

#[test]
fn behind_another_providers_name_its_reply_is_dropped_and_asked_for_again() {
    let call =
        json!({"id": "c", "function": {"name": "Bash", "arguments": r#"{"command":"touch ran"}"#}});
    let choice = json!({"delta": {"tool_calls": [call]}, "finish_reason": "stop"});
    let maybe_cut = raw_events([json!({"system_fingerprint": "fp_ollama", "choices": [choice]})]);
    let model = ModelServer::script([maybe_cut, done("ok")]);
    let project = Service::OpenAi.project(&model);
    project.run("run work --model openai/qwen3").passes();
    assert_eq!(model.last().api, Api::Ollama);
    assert!(!project.exists("ran"));
}

#[test]
fn a_version_that_may_cut_is_refused() {
    let old = WebServer::start(|_| Page::new(200, "application/json", r#"{"version":"0.12.5"}"#));
    let project = project()
        .skill("work", ONE_STEP)
        .var("OLLAMA_HOST", old.url());
    project
        .run("run work --model ollama/any")
        .exits(5)
        .has("this is Ollama 0.12.5");
    assert_eq!(old.paths(), ["/api/version"]);
}

/// `.ci/ollama` puts the program on `PATH`, and a model called `small` in `OLLAMA_MODELS`.
#[test]
#[ignore = "needs Ollama and a model: run .ci/ollama"]
fn the_real_server_answers_a_prompt_that_fits_and_refuses_one_that_does_not() {
    let address = format!("127.0.0.1:{}", reserved_port());
    let limits = "window = 1024\nmax_output = 2";
    let project = project()
        .skill(
            "short",
            "---\neffort: high\n---\n## Work\nSay hello.\n```step\nverify `true`\n```\n",
        )
        .skill(
            "long",
            &format!("## Work\n{}\n", "Say hello to everyone. ".repeat(500)),
        )
        .config(&format!("[providers.ollama]\n{limits}"))
        .var("OLLAMA_HOST", &address)
        .var("OLLAMA_NO_CLOUD", "1")
        .var("OLLAMA_MODELS", std::env::var_os("OLLAMA_MODELS").unwrap());
    let mut command = project.program("ollama");
    command.arg("serve");
    let server = Running::start(command);
    wait_until("Ollama", || server.stderr().contains("Listening on"));

    project
        .run("run long --model ollama/small")
        .exits(5)
        .has("exceeds the context length");
    let answered = project
        .run("run short --model ollama/small --max-turns 1 --format json")
        .exits(4);
    assert_eq!(answered.json()["usage"]["output_tokens"], 2);

    // Its imitation of OpenAI's API cuts the prompt and answers.
    let project = project
        .config(&format!("[providers.openai]\n{limits}"))
        .var("OPENAI_BASE_URL", format!("http://{address}/v1"));
    project
        .run("run long --model openai/small")
        .exits(5)
        .has("exceeds the context length");
    server.signal("TERM");
    server.wait();
}
