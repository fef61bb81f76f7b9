//! WebSearch, through each provider that has one.

use skillrun_testkit::*;

use super::services::Service;
use crate::tools::{Outcome, write_work_skill};

const PAGE: &str = "https://example.com/tides";

fn search(input: Value) -> Turn {
    call("WebSearch", input).usage(0, 1)
}

fn anthropics(stop: &str, text: &str) -> Turn {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let result = json!({"type": "web_search_result", "url": PAGE, "title": "Tides", "encrypted_content": "sealed"});
    let usage = json!({"input_tokens": 500_000, "server_tool_use": {"web_search_requests": 2}});
    raw_events([
        start(
            0,
            json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}),
        ),
        start(
            1,
            json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": [result]}),
        ),
        start(2, json!({"type": "text", "text": text})),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
}

fn searching(service: Service, tools: &str, flags: &str, turns: &[Turn]) -> (Output, ModelServer) {
    let model = ModelServer::script(turns.iter().cloned().chain([done("ok").usage(0, 1)]));
    let project = service.project(&model);
    write_work_skill(&project, tools);
    (
        project.run(format!("run work --format json {flags}")),
        model,
    )
}

#[test]
fn each_providers_search_gives_a_text_and_its_sources() {
    let citation = json!({"url": PAGE, "title": "Tides"});
    let responses = json!({"type": "response.completed", "response": {"output": [
        {"type": "web_search_call", "id": "s"},
        {"type": "message", "content": [{"type": "output_text", "text": "High at noon.", "annotations": [citation]}]},
    ]}});
    let delta = json!({"content": "High at noon.", "annotations": [{"type": "url_citation", "url_citation": citation}]});
    let chat = json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    for (service, tool, answer) in [
        (
            Service::Anthropic,
            "web_search_20250305",
            anthropics("end_turn", "High at noon."),
        ),
        (
            Service::Vertex,
            "web_search_20250305",
            anthropics("end_turn", "High at noon."),
        ),
        (Service::OpenAi, "web_search", raw_events([responses])),
        (
            Service::OpenRouter,
            "openrouter:web_search",
            raw_events([chat]),
        ),
    ] {
        let asked = search(json!({"query": "tides", "allowed_domains": ["example.com"]}));
        let (output, model) = searching(service, "WebSearch", "", &[asked, answer]);
        output.passes();
        let sent = model.request(1);
        sent.lacks("Do the work");
        assert_eq!(sent.json["tools"][0]["type"], tool);
        assert!(
            sent.json["tools"]
                .to_string()
                .contains(r#""allowed_domains":["example.com"]"#)
        );
        assert_eq!(
            sent.header("anthropic-beta").is_some(),
            service == Service::Vertex
        );
        model
            .last()
            .result()
            .is(&format!("High at noon.\n\nSources:\n- Tides: {PAGE}"));
    }
}

#[test]
fn a_paused_search_goes_on_and_its_tokens_and_fees_count() {
    let turns = [
        search(json!({"query": "tides"})),
        anthropics("pause_turn", "High "),
        anthropics("end_turn", "at noon."),
    ];
    let (output, model) = searching(Service::Anthropic, "WebSearch", "", &turns);
    assert!(model.request(2).json.to_string().contains("sealed"));
    model.last().result().has("High at noon.");
    let cost = output.passes().json()["total_cost_usd"].as_f64().unwrap();
    assert!((cost - 2.04).abs() < 0.001, "{cost}");
    searching(
        Service::Anthropic,
        "WebSearch",
        "--max-budget-usd 2.02",
        &turns,
    )
    .0
    .exits(4);
}

#[test]
fn the_gate_decides_and_a_provider_with_no_search_says_so() {
    for (service, tools, flags, cause) in [
        (Service::Anthropic, "Read", "", "not covered"),
        (
            Service::Anthropic,
            "WebSearch",
            "--deny WebSearch",
            "--deny",
        ),
        (Service::Bedrock, "WebSearch", "", "has no web search"),
        (Service::Ollama, "WebSearch", "", "has no web search"),
    ] {
        let (output, model) =
            searching(service, tools, flags, &[search(json!({"query": "tides"}))]);
        output.passes();
        assert_eq!(model.count(), 2);
        model.last().latest_has(cause);
    }
    let turns = [
        search(json!({"query": "tides"})),
        anthropics("end_turn", "High at noon."),
    ];
    let (_, model) = searching(
        Service::Anthropic,
        "WebSearch",
        "--permission-mode plan",
        &turns,
    );
    model.last().result().has("High at noon.");
}
