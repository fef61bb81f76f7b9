//! `skillrun mcp`, with rmcp's client. `mcp_interop.rs` tries the TypeScript one.

use std::{io::Write, process::Stdio};

use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequest, CallToolRequestParams, CallToolResult, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService},
};
use skillrun_testkit::*;
use tokio::process::{Child, Command};

use crate::project;

pub const GREET: &str = r#"
    ---
    description: Write a greeting
    ---
    ```skill
    input name: string # Whom to greet
    input tone: "warm" | "cold" = "warm"
    input tags: [string]?
    input times: int = 1
    ```
    ## Write
    ```step
    run `printf '%s|' {{name}} {{tone}} {{times}} > greeting`
    ```
    ## Check
    ```step
    verify times < 3 else "too many times"
    ```
    ```exit
    output text: string = read("greeting")
    output labels: [string] = tags ?? []
    ```
"#;

const SHIP: &str = "## Ship\n```step\napprove \"Ship it?\"\nrun `touch shipped`\n```\n";
const WAIT: &str = "## Wait\n```step\nrun `touch waiting; sleep 600`\n```\n";

struct Client {
    service: RunningService<RoleClient, ()>,
    server: Child,
}

impl Client {
    async fn start(project: &Project, args: &str) -> Self {
        Self::start_with(project, args, ClientLifecycleMode::Initialize).await
    }

    async fn start_with(project: &Project, args: &str, lifecycle: ClientLifecycleMode) -> Self {
        let mut command = Command::from(project.command(args));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let mut server = command.spawn().unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        Self {
            service: ().serve_with_lifecycle(pipes, lifecycle).await.unwrap(),
            server,
        }
    }

    async fn names(&self) -> Vec<String> {
        self.service
            .list_all_tools()
            .await
            .unwrap()
            .into_iter()
            .map(|tool| tool.name.into())
            .collect()
    }

    async fn try_call(&self, name: &str, arguments: Value) -> Result<CallToolResult, ServiceError> {
        self.service.call_tool(params(name, arguments)).await
    }

    async fn call(&self, name: &str, arguments: Value) -> Value {
        json!(self.try_call(name, arguments).await.unwrap())
    }
}

fn params(name: &str, arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(name.to_owned())
        .with_arguments(arguments.as_object().unwrap().clone())
}

#[track_caller]
fn assert_error(result: &Value, text: &str) {
    assert!(
        result["isError"] == true
            && result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains(text),
        "{result:#}"
    );
}

async fn wait_for(project: &Project, path: &str) {
    let path = project.path(path);
    tokio::task::spawn_blocking(move || wait_until("a file", || path.exists()))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_skill_is_a_tool_with_typed_inputs_and_gives_its_outputs() {
    let discover = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::LATEST],
    };
    for lifecycle in [ClientLifecycleMode::Initialize, discover] {
        let project = project().skill("greet", GREET);
        let client = Client::start_with(&project, "mcp", lifecycle).await;
        let tool = json!(client.service.list_all_tools().await.unwrap()[0]);
        assert_eq!(tool["description"], "Write a greeting");
        let properties = json!({
            "name": {"type": "string", "description": "Whom to greet"},
            "tone": {"type": "string", "enum": ["warm", "cold"], "default": "warm"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "times": {"type": "integer", "default": 1},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false});
        assert_eq!(tool["inputSchema"], schema);

        let result = client
            .call(
                "greet",
                json!({"name": "--allow $(id) 你", "times": 2, "tags": ["a,b"]}),
            )
            .await;
        assert_eq!(
            (&result["isError"], &result["structuredContent"]["status"]),
            (&json!(false), &json!("passed"))
        );
        assert_eq!(
            result["structuredContent"]["outputs"],
            json!({"text": "--allow $(id) 你|warm|2|", "labels": ["a,b"]})
        );
    }
}

#[tokio::test]
async fn bad_inputs_run_nothing_and_a_failed_run_gives_its_handoff() {
    let project = project().skill("greet", GREET);
    let client = Client::start(&project, "mcp").await;
    assert_error(&client.call("greet", json!({})).await, "`name` is missing");
    assert_error(
        &client
            .call("greet", json!({"name": "a", "tone": "hot"}))
            .await,
        "`tone` must be",
    );
    assert_error(
        &client
            .call("greet", json!({"name": "a", "model": "opus"}))
            .await,
        "no input `model`",
    );
    assert!(!project.exists("greeting"));
    assert_error(
        &client.call("greet", json!({"name": "a", "times": 3})).await,
        "too many times",
    );
}

#[tokio::test]
async fn the_caller_cannot_approve_and_a_person_can() {
    let project = project().skill("ship", SHIP);
    let client = Client::start(&project, "mcp --permission-mode bypassPermissions").await;
    assert_eq!(client.names().await, ["ship"]);
    assert_error(
        &client.call("ship", json!({"approve": "ship"})).await,
        "no input `approve`",
    );
    for _ in 0..2 {
        let result = client.call("ship", json!({})).await;
        assert_error(&result, "--approve ship");
        assert_eq!(
            result["structuredContent"]["pending"][0]["prompt"],
            "Ship it?"
        );
    }
    assert!(!project.exists("shipped"));
    project.run("resume --approve ship").passes();
    assert!(project.exists("shipped"));
}

#[tokio::test]
async fn only_the_projects_sound_and_open_skills_are_served_unless_others_are_named() {
    let project = project()
        .skill("ship", SHIP)
        .skill(
            "manual",
            &format!("---\ndisable-model-invocation: true\n---\n{SHIP}"),
        )
        .skill("broken", "## 1. A\n```step\nverfy `true`\n```")
        .home_file(".claude/skills/mine/SKILL.md", SHIP);
    let client = Client::start(&project, "mcp").await;
    assert_eq!(client.names().await, ["ship"]);
    for name in ["manual", "mine", "broken", ".claude/skills/manual/SKILL.md"] {
        assert!(client.try_call(name, json!({})).await.is_err(), "{name}");
    }
    project.write_skill("added", SHIP);
    assert_eq!(client.names().await, ["added", "ship"]);

    assert_eq!(
        Client::start(&project, "mcp manual mine")
            .await
            .names()
            .await,
        ["manual", "mine"]
    );
    project
        .run("mcp")
        .passes()
        .stderr_has("`broken` has errors");
    project.run("mcp shpi").exits(2).stderr_has("ship");
}

#[tokio::test]
async fn a_plain_skill_takes_its_arguments_as_text() {
    let model = ModelServer::always(done("reviewed it"));
    let project = project()
        .skill(
            "review",
            "---\nargument-hint: [file]\n---\nReview $ARGUMENTS closely.",
        )
        .model(&model);
    let client = Client::start(&project, "mcp").await;
    let result = client
        .call("review", json!({"arguments": "src/a.rs"}))
        .await;
    assert_eq!(result["content"][0]["text"], "reviewed it");
    model.request(0).has("Review src/a.rs closely.");
}

#[tokio::test]
async fn calls_made_at_once_take_turns() {
    let project = project().skill("greet", GREET);
    let client = Client::start(&project, "mcp").await;
    let (a, b) = tokio::join!(
        client.call("greet", json!({"name": "a"})),
        client.call("greet", json!({"name": "b"}))
    );
    assert_eq!(
        [a, b].map(|result| result["structuredContent"]["outputs"]["text"].clone()),
        ["a|warm|1|", "b|warm|1|"]
    );
}

#[tokio::test]
async fn a_cancelled_call_or_a_closed_connection_interrupts_the_run() {
    for close in [false, true] {
        let project = project().skill("wait", WAIT).skill("greet", GREET);
        let mut client = Client::start(&project, "mcp").await;
        let request = CallToolRequest::new(params("wait", json!({}))).into();
        let call = client
            .service
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
            .unwrap();
        wait_for(&project, "waiting").await;
        if close {
            client.service.cancel().await.unwrap();
            assert!(client.server.wait().await.unwrap().success());
        } else {
            call.cancel(None).await.unwrap();
            assert_eq!(
                client.call("greet", json!({"name": "next"})).await["isError"],
                false
            );
        }
        assert!(project.read("HANDOFF.md").contains("interrupted"));
    }
}

#[test]
fn the_end_of_input_interrupts_the_run_while_its_call_can_still_be_answered() {
    let skill = "## Wait\n```step\nrun `touch waiting; sleep 600`\n```\n\
        ## Ship\n```step\nrun `touch shipped`\n```\n";
    let project = project().skill("job", skill);
    let mut command = project.command("mcp");
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let mut input = server.stdin.take().unwrap();
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": {"name": "job"}}),
    ] {
        message["jsonrpc"] = "2.0".into();
        writeln!(input, "{message}").unwrap();
    }
    project.wait_for("waiting");
    drop(input);
    // A server that let the call go on would close its output without a reply.
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("interrupted"));
    assert!(project.exists("HANDOFF.md") && !project.exists("shipped"));
}
