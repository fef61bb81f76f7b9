//! What holds for every provider.

use std::time::Duration;

use skillrun_testkit::*;

use super::services::{AWS_SECRET, Service, TOKEN};
use crate::real_files::png;

fn on_each(turns: &[Turn], check: impl Fn(Service, Output, &ModelServer, &Project)) {
    for service in Service::all() {
        let model = ModelServer::script(turns.to_vec());
        let project = service.project(&model);
        project.write_bytes("shot.png", &png(1, 1));
        check(
            service,
            project.run("run work --format json"),
            &model,
            &project,
        );
    }
}

#[test]
fn tools_reasoning_and_caching() {
    let first = reasoning("Let me ponder.")
        .and(text("Voilà"))
        .and(bash("echo 你好"))
        .and(bash("exit 3"));
    let turns = [
        first.usage(100, 10),
        read("shot.png").usage(5, 10).cached(100),
        done("ok").usage(5, 10).cached(200),
    ];
    on_each(&turns, |service, output, model, _| {
        let usage = &output.passes().json()["usage"];
        let [second, third] = [1, 2].map(|index| model.request(index));
        assert_eq!(second.results()[0].text, "你好");
        assert!(second.results()[1].text.contains("Exit code 3"));
        assert!(
            second.json.to_string().contains("Let me ponder."),
            "reasoning goes back"
        );
        assert!(
            third.json.to_string().contains("iVBORw0KGgo"),
            "the image is sent"
        );

        // A cache holds only if each request starts with all of the one before.
        let prefix = |request: &Request| {
            let body = String::from_utf8_lossy(&request.body)
                .replace(r#","cache_control":{"type":"ephemeral"}"#, "");
            body.trim_end_matches([']', '}']).to_owned()
        };
        assert!(prefix(&third).starts_with(&prefix(&second)));
        let asks_for_cache = third.api == Api::Anthropic || service == Service::OpenRouter;
        assert_eq!(
            third.json.to_string().contains("cache_control"),
            asks_for_cache
        );
        let cached = if service == Service::Ollama { 0 } else { 300 };
        assert_eq!(usage["cache_read_input_tokens"], cached);
        assert_eq!(usage["input_tokens"], 410 - cached);
        assert_eq!(usage["output_tokens"], 30);
    });
}

#[test]
fn passing_errors_are_retried_and_a_cut_stream_runs_nothing() {
    let reply = || bash("echo once >> log");
    let turns = [
        reply().cut(),
        reply().then_error("fell over"),
        reply(),
        status(429, "slow down"),
        status(503, "busy"),
        done("ok"),
    ];
    on_each(&turns, |_, output, model, project| {
        output
            .passes()
            .stderr_has("fell over")
            .stderr_has("slow down");
        assert_eq!(project.read("log"), "once\n");
        assert_eq!(model.unused(), 0);
    });
}

#[test]
fn a_lasting_error_ends_the_run_with_its_cause_and_no_credential() {
    for service in Service::all() {
        let model = ModelServer::with(|request| {
            let names = ["authorization", "x-api-key", "api-key"];
            let sent: String = names
                .iter()
                .filter_map(|name| request.header(name))
                .collect();
            status(403, &format!("no access for {sent}"))
        });
        let project = service.project(&model);
        let output = project
            .run("run work")
            .exits(5)
            .has("HTTP 403: no access for");
        let recorded = project.recorded();
        for secret in [API_KEY, TOKEN, AWS_SECRET, "Signature="] {
            output.lacks(secret);
            assert!(!recorded.contains(secret));
        }
        assert!(model.count() <= 2, "only a login is tried again, once");
    }
}

#[test]
fn a_conversation_that_overflows_is_compacted() {
    let turns = [bash("echo earlier"), overflow(), done("ok")];
    on_each(&turns, |_, output, model, _| {
        output.passes();
        model.last().has("You have already begun this");
    });
}

#[test]
fn an_image_that_the_service_refuses_is_left_out() {
    let turns = [
        read("shot.png"),
        status(400, "Could not process image"),
        bash("true"),
        done("ok"),
    ];
    on_each(&turns, |_, output, model, _| {
        output.passes();
        model.last().has("refused the image");
        assert!(!model.last().json.to_string().contains("iVBORw0KGgo"));
    });
}

#[test]
fn a_long_thought_is_not_a_silence() {
    let think = |service: Service| {
        let thought = reasoning("Hm.")
            .and(done("ok"))
            .slowly(Duration::from_secs(5));
        let model = ModelServer::script([thought]);
        let project = service.project(&model).user_config("idle = '3s'");
        project.run("run work").passes();
    };
    std::thread::scope(|scope| {
        for service in [Service::Anthropic, Service::Bedrock, Service::OpenAi] {
            scope.spawn(move || think(service));
        }
    });
}

#[test]
fn a_thought_that_never_ends_times_out_all_the_same() {
    let model = ModelServer::always(reasoning("Hm.").slowly(Duration::MAX));
    let project = Service::Anthropic
        .project(&model)
        .user_config("idle = '100ms'");
    project.run("run work").exits(5).has("timed out");
}

#[test]
fn a_refusal_keeps_its_reason_and_is_asked_of_nobody_again() {
    let details = json!({"category": "cyber", "explanation": "Not this."});
    let error = |code| json!({"code": code, "message": "Not this."});
    let anthropics = raw_events([
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}),
        json!({"type": "message_stop"}),
    ]);
    for (service, turn) in [
        (Service::Anthropic, anthropics),
        (
            Service::OpenAi,
            raw_events([
                json!({"type": "response.failed", "response": {"error": error("bio_policy")}}),
            ]),
        ),
        (
            Service::Azure,
            status_with(400, json!({"error": error("content_filter")})),
        ),
    ] {
        let model = ModelServer::always(turn);
        let project = service.project(&model);
        project
            .run("run work --fallback-model default")
            .exits(1)
            .has("refused")
            .has("Not this.");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn calls_that_failed_the_schemas_enforcement_are_not_run() {
    let block =
        json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "touch ran"}});
    let failed = raw_events([
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}),
        json!({"type": "message_stop"}),
    ]);
    let model = ModelServer::script([failed, done("ok")]);
    let project = Service::Anthropic.project(&model);
    project.run("run work").passes();
    assert!(!project.exists("ran"));
}
