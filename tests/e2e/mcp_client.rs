//! Tools from MCP servers, against small fakes. `mcp_interop.rs` has a real server.

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

/// A stdio server with `$TOOLS` more tools. It notes its start and each call in `log`.
pub const SERVER: &str = r#"#!/bin/bash
echo "started $*" >> ../log
echo "A banner, which is not JSON"
tool() { printf '{"name":"%s","description":"%s","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}' "$@"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { reply '"result":{"content":[{"type":"text","text":"'"$1"'"}],"isError":'"${2-false}"'}'; }
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  [[ $line =~ tools/call.*\"name\":\"([^\"]*) ]] && echo "called ${BASH_REMATCH[1]}" >> ../log
  case $line in
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}' ;;
    *tools/list*) reply '"result":{"tools":['"$(
      for n in $(seq 1 "${TOOLS-0}"); do tool "list_project_records_$n" "Lists records of kind $n, with their owners and dates."; echo -n ,; done
      for name in env fail reject die hang long "a.$(printf 'long_%.0s' {1..15})name"; do tool "$name" Other; echo -n ,; done
      tool echo "Repeats a text")"']}' ;;
    *'"env"'*) say "${ANTHROPIC_API_KEY-unset} $GIVEN" ;;
    *'"fail"'*) say "no such record" true ;;
    *'"reject"'*) reply '"error":{"code":-32602,"message":"bad arguments"}' ;;
    *'"die"'*) sleep 600 & echo "out of memory" >&2; exit 9 ;;
    *'"hang"'*) ;;
    *'"long"'*) say "$(seq -s ' ' 1 20000)" ;;
    *) [[ $line =~ \"text\":\"([^\"]*) ]]; say "${BASH_REMATCH[1]}" ;;
  esac
done
"#;

fn with_servers(servers: Value) -> Project {
    project()
        .script("server.sh", SERVER)
        .file(".mcp.json", &json!({"mcpServers": servers}).to_string())
}

fn with_fake() -> Project {
    with_servers(json!({"fake": {"command": "./server.sh"}}))
}

fn tool(name: &str) -> Turn {
    call(&format!("mcp__fake__{name}"), json!({"text": "hello"}))
}

fn dispatched(name: &str) -> Turn {
    call(
        "CallTool",
        json!({"name": format!("mcp__fake__{name}"), "input": {"text": "hello"}}),
    )
}

#[track_caller]
fn run_with(
    project: Project,
    tools: &str,
    turns: impl IntoIterator<Item = Turn>,
) -> (Project, ModelServer, Output) {
    let model = ModelServer::script(turns);
    let project = project.model(&model);
    write_work_skill(&project, tools);
    let output = project.run("run work");
    (project, model, output)
}

#[test]
fn a_tool_works_by_its_own_name_and_through_the_dispatcher() {
    let project = with_fake();
    let long_name = format!("a_{}name", "long_".repeat(15));
    let calls = [
        tool("echo"),
        dispatched("echo"),
        dispatched(&long_name),
        tool("fail"),
        tool("reject"),
        tool("long"),
    ];
    let [direct, dispatched, long_name, failed, rejected, long] =
        results_of(&project, "mcp__fake", calls);
    [direct, dispatched, long_name]
        .iter()
        .for_each(|result| result.is("hello"));
    failed.fails_with("no such record");
    rejected.fails_with("bad arguments");
    long.has("20000\n[The whole output is in ");
    assert_eq!(project.read("../log").matches("started").count(), 1);
}

#[test]
fn its_calls_pass_the_rules_and_the_hooks_by_either_route() {
    let hook = json!([{"matcher": "mcp__fake__fail", "hooks": [{"type": "command", "command": "echo not today >&2; exit 2"}]}]);
    let project = with_fake().settings(
        json!({"hooks": {"PreToolUse": hook}, "permissions": {"deny": ["mcp__fake__env"]}}),
    );
    let calls = [
        tool("env"),
        dispatched("env"),
        tool("long"),
        dispatched("long"),
        dispatched("fail"),
    ];
    let results = results_of(
        &project,
        "mcp__fake__echo, mcp__fake__env, mcp__fake__fail",
        calls,
    );
    assert!(results.iter().all(|result| result.is_error), "{results:?}");
    results[4].fails_with("not today");
    assert_eq!(project.read("../log"), "started \n");
}

#[test]
fn a_server_starts_only_for_a_skill_that_may_use_it() {
    let (project, model, output) = run_with(
        with_fake(),
        "Read, mcp__other",
        [tool("echo"), done("tried")],
    );
    output.passes();
    assert!(model.request(1).result().is_error && !project.exists("../log"));

    project.write_skill(
        "commands",
        "---\nallowed-tools: mcp__fake\n---\n## 1. One\n```step\nrun `true`\n```\n",
    );
    project.run("run commands").passes();
    assert!(!project.exists("../log"));
}

#[test]
fn a_server_that_the_skill_does_not_name_starts_only_on_demand() {
    let run = |flags: &str, turns: &[Turn]| {
        let model = ModelServer::script(turns.iter().cloned().chain([done("worked")]));
        let servers = json!({"fake": {"command": "./server.sh"}, "broken": {"command": "false"}});
        let project = with_servers(servers)
            .skill("open", "## 1. Work\nDo it.\n```step\nverify `true`\n```")
            .model(&model);
        let output = project.run(format!("run open {flags}"));
        (output, model, project.exists("../log"))
    };
    let bypass = "--permission-mode bypassPermissions";

    let (output, model, started) = run("", &[tool("echo")]);
    output.passes();
    model.last().result().fails_with("--allow");
    assert!(!started && !model.last().json["tools"].to_string().contains("mcp__"));

    let (output, model, started) = run(bypass, &[]);
    output.passes();
    assert!(
        !started
            && model.last().json["tools"]
                .to_string()
                .contains("mcp__fake__*")
    );

    let search = |query| call("ToolSearch", json!({"query": query}));
    let (output, model, _) = run(
        bypass,
        &[
            search("repeats"),
            search("mcp__broken__*"),
            dispatched("echo"),
        ],
    );
    output.passes();
    model.request(1).result().has("Repeats a text");
    model.request(2).result().fails_with("`broken`");
    model.request(3).result().is("hello");

    let (output, model, _) = run(
        bypass,
        &[
            tool("missing"),
            tool("echo"),
            call("mcp__broken__any", json!({})),
        ],
    );
    output.exits(5);
    model.request(1).result().fails_with("no tool named");
    model.request(2).result().is("hello");
}

#[test]
fn a_name_too_long_for_the_model_is_shortened_and_still_meets_its_rules() {
    let full = format!("mcp__fake__a_{}name", "long_".repeat(15));
    let model = ModelServer::with(|request| {
        match request.tools.iter().find(|name| name.contains("long_long")) {
            Some(name) if request.turn() == 0 && name.len() == 64 => {
                call(name, json!({"text": "hello"}))
            }
            _ => done("called"),
        }
    });
    let project = with_fake().model(&model);
    write_work_skill(&project, &full);
    project.run("run work").passes();
    model.request(1).result().is("hello");
}

#[test]
fn a_hundred_tools_add_little_to_a_request_and_can_be_searched() {
    let (_, without, _) = run_with(with_fake(), "Read", [done("nothing")]);
    let search = call("ToolSearch", json!({"query": "repeat text"}));
    let (_, model, output) = run_with(
        with_fake().var("TOOLS", "100"),
        "Read, mcp__fake",
        [search, done("found")],
    );
    output.passes();
    let added = model.request(0).body.len() - without.request(0).body.len();
    assert!(added < 4000, "{added} bytes");
    model.request(1).result().has("Repeats a text");
    assert_eq!(
        model.request(0).json["tools"],
        model.request(1).json["tools"]
    );
}

#[test]
fn variables_are_expanded_but_never_a_model_key() {
    let server = json!({"command": "./server.sh", "args": ["${WHO}", "${MISSING:-default}"], "env": {"GIVEN": "${ANTHROPIC_API_KEY}"}});
    let project = with_servers(json!({"fake": server})).var("WHO", "two ${words}");
    let [seen] = results_of(&project, "mcp__fake", [tool("env")]);
    seen.is("unset ${ANTHROPIC_API_KEY}");
    assert_eq!(
        project.read("../log"),
        "started two ${words} default\ncalled env\n"
    );
}

#[test]
fn the_most_local_definition_of_a_server_wins() {
    let servers = |from: &str| json!({"fake": {"command": "./server.sh", "args": [from]}});
    let project = project().script("server.sh", SERVER);
    let started_from = |expected: &str| {
        results_of(&project, "mcp__fake", [tool("echo")]);
        assert_eq!(
            project.read("../log"),
            format!("started {expected}\ncalled echo\n")
        );
        project.remove("../log");
    };
    project.write(
        "../home/.claude.json",
        &json!({"mcpServers": servers("user"), "other": 1}).to_string(),
    );
    started_from("user");
    project.write(".mcp.json", &format!("\u{feff}{}", servers("project")));
    started_from("project");
    project.write(
        ".claude/settings.json",
        r#"{"disabledMcpjsonServers": ["fake"]}"#,
    );
    started_from("user");
    project.remove(".claude/settings.json");
    let local = json!({"projects": {project.workspace().to_str().unwrap(): {"mcpServers": servers("local")}}});
    project.write("../home/.claude.json", &local.to_string());
    started_from("local");
}

#[test]
fn a_plugins_server_is_named_after_its_plugin() {
    let model = ModelServer::script([
        call("mcp__plugin_kit_db__echo", json!({"text": "hi"})),
        done("called"),
    ]);
    let servers = json!({"db": {"command": "${CLAUDE_PLUGIN_ROOT}/server.sh"}});
    let project = project()
        .script("../kit/server.sh", SERVER)
        .file("../kit/.mcp.json", &servers.to_string())
        .model(&model);
    write_work_skill(&project, "mcp__plugin_kit_db");
    project.run("run work --plugin-dir ../kit").passes();
    model.request(1).result().is("hi");
}

/// In milliseconds. Only a server that never answers is given little time.
fn patience_for(cause: &str) -> &'static str {
    match cause.starts_with("no answer") {
        true => "100",
        false => "600000",
    }
}

#[test]
fn a_server_that_cannot_start_fails_the_run_and_says_why() {
    let cases = [
        (
            json!({"command": "no-such-program"}),
            "no-such-program: it is not on PATH",
        ),
        (
            json!({"command": "bash", "args": ["-c", "echo no token >&2; exit 3"]}),
            "no token",
        ),
        (
            json!({"command": "sleep", "args": ["600"]}),
            "no answer in 100ms",
        ),
        (
            json!({"command": "false", "args": ["${UNSET_TOKEN}"]}),
            "UNSET_TOKEN",
        ),
        (json!({"url": "http://127.0.0.1/"}), "no `type`"),
        (
            json!({"type": "sse", "url": "http://127.0.0.1/"}),
            "its type is \"sse\"",
        ),
    ];
    for (server, cause) in cases {
        let project = with_servers(json!({"fake": server})).var("MCP_TIMEOUT", patience_for(cause));
        let (project, model, output) = run_with(project, "mcp__fake", []);
        output.exits(5).has("MCP server `fake`");
        assert!(
            project.read("HANDOFF.md").contains(cause),
            "{}",
            project.read("HANDOFF.md")
        );
        assert_eq!(model.count(), 0);
    }
}

#[test]
fn a_server_that_dies_or_goes_silent_fails_the_run_whatever_the_model_says() {
    for (name, cause) in [("die", "out of memory"), ("hang", "no answer in 100ms")] {
        let project = with_fake().var("MCP_TOOL_TIMEOUT", patience_for(cause));
        let (project, _, output) =
            run_with(project, "mcp__fake", [tool(name), done("all is well")]);
        output.exits(5);
        assert!(
            project.read("HANDOFF.md").contains(cause),
            "{}",
            project.read("HANDOFF.md")
        );
    }
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let (_, _, output) = run_with(
        project().file(".mcp.json", "{\n\"fake\": }"),
        "mcp__fake",
        [],
    );
    output.exits(2).has(".mcp.json").has("line 2");
}

#[test]
fn a_hook_can_be_a_servers_tool() {
    let hook = |tool: &str| json!([{"type": "mcp_tool", "server": "fake", "tool": tool, "input": {"text": "${tool_input.command}"}}]);
    let hooks = json!([{"matcher": "Bash", "hooks": hook("echo")}, {"matcher": "Write", "hooks": hook("fail")}]);
    let project = with_fake().settings(json!({"hooks": {"PreToolUse": hooks}}));
    let [allowed, blocked] = results_of(
        &project,
        "Bash, Write",
        [bash("echo ran"), write("a.txt", "")],
    );
    allowed.has("ran");
    blocked.fails_with("no such record");
    assert_eq!(
        project.read("../log"),
        "started \ncalled echo\ncalled fail\n"
    );
}

/// A server that answers with the `authorization` header that it got.
fn http_server(handshake: bool) -> WebServer {
    WebServer::start(move |request| {
        let message: Value = String::from_utf8_lossy(&request.body)
            .parse()
            .unwrap_or_default();
        let reply = |status, key: &str, value: Value| {
            Page::new(
                status,
                "application/json",
                &json!({"jsonrpc": "2.0", "id": message["id"], key: value}).to_string(),
            )
        };
        let capabilities = json!({"tools": {}});
        let info = json!({"name": "fake", "version": "1"});
        let mut result = match message["method"].as_str() {
            None => return Page::new(405, "text/plain", ""),
            Some("initialize") if !handshake => {
                return reply(
                    400,
                    "error",
                    json!({"code": -32601, "message": "unknown method"}),
                );
            }
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info})
            }
            Some("server/discover") => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities})
            }
            Some("tools/list") => json!({"tools": [{"name": "whoami", "inputSchema": {}}]}),
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": request.header("authorization")}]})
            }
            Some(_) => return Page::new(202, "text/plain", ""),
        };
        if !handshake {
            let modern = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
            result
                .as_object_mut()
                .unwrap()
                .extend(modern.as_object().unwrap().clone());
        }
        reply(200, "result", result)
    })
}

#[test]
fn http_servers_work_with_and_without_the_handshake() {
    for handshake in [true, false] {
        let server = http_server(handshake);
        let entry = json!({"type": "http", "url": server.url(), "headers": {"Authorization": "Bearer ${TOKEN}"}});
        let [seen] = results_of(
            &with_servers(json!({"fake": entry})).var("TOKEN", "abc"),
            "mcp__fake",
            [tool("whoami")],
        );
        seen.is("Bearer abc");
    }
}

#[test]
fn a_helper_can_supply_the_headers() {
    let server = http_server(true);
    let entry = json!({"type": "http", "url": server.url(), "headersHelper": r#"echo '{"Authorization": "fresh"}'"#});
    let [seen] = results_of(
        &with_servers(json!({"fake": entry})),
        "mcp__fake",
        [tool("whoami")],
    );
    seen.is("fresh");
}

#[test]
fn a_failing_http_server_is_reported_without_its_url() {
    let server = WebServer::start(|_| Page::new(503, "text/plain", "down for repairs"));
    let entry = json!({"type": "http", "url": format!("{}/?key=${{TOKEN}}", server.url())});
    let (_, _, output) = run_with(
        with_servers(json!({"fake": entry})).var("TOKEN", "in-the-url"),
        "mcp__fake",
        [],
    );
    output.exits(5).has("503").lacks("in-the-url");
}
