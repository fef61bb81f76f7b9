//! Handlers other than a plain command.

use std::sync::{Arc, Mutex};

use super::*;

/// The authorization and the body of each request.
type Posts = Arc<Mutex<Vec<(String, Value)>>>;

/// A server that always gives this answer.
fn server(status: u16, body: &'static str) -> (WebServer, Posts) {
    let posts = Arc::<Mutex<Vec<_>>>::default();
    let seen = posts.clone();
    let server = WebServer::start(move |request| {
        let authorization = request
            .headers
            .iter()
            .find(|(name, _)| name == "authorization");
        let authorization = authorization
            .map(|(_, value)| value.clone())
            .unwrap_or_default();
        seen.lock().unwrap().push((
            authorization,
            serde_json::from_slice(&request.body).unwrap(),
        ));
        Page::new(status, "application/json", body).header("location", "/elsewhere")
    });
    (server, posts)
}

fn http(server: &WebServer) -> Value {
    json!({"type": "http", "url": format!("{}/guard", server.url())})
}

#[test]
fn a_command_with_args_meets_no_shell() {
    let args = json!({"args": ["${CLAUDE_PROJECT_DIR}/a b; $(false)"]});
    let project = hooked(on("PreToolUse", [with(command("touch"), args)]));
    project.run("run publish").passes();
    assert!(project.exists("a b; $(false)"));
}

#[test]
fn an_http_hook_is_posted_the_input_with_only_the_listed_variables() {
    let (server, posts) = server(
        200,
        r#"{"decision": "block", "reason": "the server says no"}"#,
    );
    let fields = json!({"headers": {"Authorization": "Bearer $LISTED/${UNLISTED}"}, "allowedEnvVars": ["LISTED"]});
    let project = hooked(on("PreToolUse", [with(http(&server), fields)]))
        .var("LISTED", "one")
        .var("UNLISTED", "two");
    project
        .run("run publish")
        .exits(1)
        .has("the server says no");
    let (authorization, input) = posts.lock().unwrap()[0].clone();
    assert_eq!(authorization, "Bearer one/");
    assert_eq!(input["tool_input"]["command"], "touch published");
}

#[test]
fn an_http_hook_passes_on_success_and_is_broken_on_any_other_status() {
    for (status, code) in [(200, 0), (307, 1), (500, 1)] {
        let (server, _) = server(status, "");
        hooked(on("PreToolUse", [http(&server)]))
            .run("run publish")
            .exits(code);
        assert_eq!(server.paths(), ["/guard"]);
    }
}

#[test]
fn the_settings_narrow_http_hooks() {
    let (server, posts) = server(200, "");
    let handler = with(
        http(&server),
        json!({"headers": {"Authorization": "x$LISTED"}, "allowedEnvVars": ["LISTED"]}),
    );
    let limited = |path: &str| {
        let limits =
            json!({"allowedHttpHookUrls": [server.url() + path], "httpHookAllowedEnvVars": []});
        hooked(with(on("PreToolUse", [handler.clone()]), limits))
            .var("LISTED", "one")
            .run("run publish")
    };
    limited("/other/*").exits(1).has("allowedHttpHookUrls");
    assert!(server.paths().is_empty());
    limited("/*").passes();
    assert_eq!(posts.lock().unwrap()[0].0, "x");
}

#[test]
fn the_documented_handoff_hook_posts_to_a_chat_without_showing_its_address() {
    let manual = include_str!("../../../docs/reference/hooks.md");
    let example = manual
        .split("## Post a handoff to a chat")
        .nth(1)
        .unwrap()
        .split("```")
        .nth(1)
        .unwrap();
    let settings: Value = serde_json::from_str(example.trim_start_matches("json")).unwrap();
    for status in [200, 500] {
        let (server, posts) = server(status, "ok");
        let project = hooked(settings.clone()).skill(
            "fails",
            &PUBLISH.replace("touch published", "echo disk full; false"),
        );
        let project = project.var(
            "CHAT_WEBHOOK",
            format!("{}/services/T0/unguessable", server.url()),
        );
        project.run("run publish").passes();
        let output = project.run("run fails").exits(1).lacks("unguessable");
        assert_eq!(
            output.stderr.contains("the server answered 500"),
            status == 500
        );
        assert_eq!(server.paths(), ["/services/T0/unguessable"]);
        assert!(
            posts.lock().unwrap()[0].1["text"]
                .as_str()
                .unwrap()
                .contains("disk full")
        );
        assert!(!project.recorded().contains("unguessable"));
    }
}

#[test]
fn a_prompt_hook_asks_a_model_that_has_no_tools() {
    let handler = json!({"type": "prompt", "prompt": "Is this safe? $ARGUMENTS"});
    for (holds, code) in [(true, 0), (false, 1)] {
        let model = ModelServer::script([verdict(holds, "it publishes")]);
        let project = hooked(on("PreToolUse", [handler.clone()])).model(&model);
        project.run("run publish").exits(code);
        assert_eq!(project.exists("published"), holds);
        assert!(
            !model
                .request(0)
                .has("Is this safe? {")
                .has("touch published")
                .offers("Read")
        );
    }
}

#[test]
fn a_prompt_hooks_refusal_ends_the_run_unless_it_may_continue() {
    for (continues, code) in [(false, 1), (true, 0)] {
        let model = ModelServer::script([
            bash("touch made"),
            verdict(false, "too risky"),
            done("done"),
        ]);
        let handler =
            json!({"type": "prompt", "prompt": "Is this safe?", "continueOnBlock": continues});
        let project = hooked(on("PreToolUse", [handler])).model(&model);
        project.run("run work").exits(code);
        assert!(!project.exists("made"));
    }
}

#[test]
fn a_prompt_hook_without_a_verdict_or_a_model_does_not_pass() {
    let settings = on(
        "PreToolUse",
        [json!({"type": "prompt", "prompt": "Is this safe?"})],
    );
    let model = ModelServer::always(text("Probably."));
    hooked(settings.clone())
        .model(&model)
        .run("run publish")
        .exits(1)
        .has("no verdict");
    hooked(settings).run("run publish").exits(2);
}

#[test]
fn an_agent_hook_may_read_the_workspace() {
    let model = ModelServer::script([read("FREEZE"), verdict(false, "there is a freeze")]);
    let handler = json!({"type": "agent", "prompt": "Is publishing allowed?"});
    let project = hooked(on("PreToolUse", [handler]))
        .file("FREEZE", "until Monday")
        .model(&model);
    project.run("run publish").exits(1).has("there is a freeze");
    model.request(1).latest_has("until Monday");
}

#[test]
fn an_mcp_tool_hook_is_called_with_fields_of_the_input() {
    let server = WebServer::start(|request| {
        let Ok(message) = serde_json::from_slice::<Value>(&request.body) else {
            return Page::new(405, "text/plain", "");
        };
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "policy", "version": "1"},
            }),
            "tools/list" => json!({"tools": [{"name": "vet", "inputSchema": {"type": "object"}}]}),
            "tools/call" => {
                let answer = json!({"decision": "block", "reason": message["params"]["arguments"]["subject"]});
                json!({"content": [{"type": "text", "text": answer.to_string()}]})
            }
            _ if message["id"].is_null() => return Page::new(202, "text/plain", ""),
            _ => {
                let error = json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "unknown"}});
                return Page::new(200, "application/json", &error.to_string());
            }
        };
        Page::new(
            200,
            "application/json",
            &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
        )
    });
    let handler = json!({"type": "mcp_tool", "server": "policy", "tool": "vet", "input": {"subject": "saw ${tool_input.command}"}});
    let servers = json!({"mcpServers": {"policy": {"type": "http", "url": server.url()}}});
    let project = hooked(on("PreToolUse", [handler])).file(".mcp.json", &servers.to_string());
    project
        .run("run publish")
        .exits(1)
        .has("saw touch published");
}

#[test]
fn an_async_hook_decides_nothing_and_is_heard_on_a_later_turn() {
    let script = r#"until test -e started; do sleep 0.02; done; echo '{"decision":"block","additionalContext":"slow news"}'"#;
    let handler = with(
        command(script),
        json!({"async": true, "if": "Bash(touch *)"}),
    );
    let model = ModelServer::with(|request| match request.turn() {
        0 => bash("touch started"),
        _ if request.contains(r#"slow news"#) => done("heard"),
        _ => bash("sleep 0.05"),
    });
    let project = hooked(on("PreToolUse", [handler])).model(&model);
    project.run("run work --max-turns 200").passes();
    assert!(project.exists("started"));
}

#[test]
fn an_async_hook_that_rewakes_passes_on_its_objection() {
    let handler = with(
        command("echo 'the review found a leak' >&2; exit 2"),
        json!({"asyncRewake": true}),
    );
    let model = ModelServer::with(|request| {
        if request.contains("found a leak") {
            done("heard")
        } else {
            bash("sleep 0.05")
        }
    });
    hooked(on("StepStart", [handler]))
        .model(&model)
        .run("run work --max-turns 200")
        .passes();
}

#[test]
fn an_async_hook_is_stopped_and_recorded_when_the_run_ends() {
    let project = hooked(on(
        "PreToolUse",
        [with(command("sleep 600"), json!({"async": true}))],
    ));
    let output = project.run("run publish --format stream-json").passes();
    assert_eq!(
        hook_runs(&output)[0]["message"],
        "it was still running when the run ended"
    );
}
