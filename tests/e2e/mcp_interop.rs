//! The protocol's reference server, over both transports, and its client. `.ci/interop` installs them and runs these.

use std::path::PathBuf;

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of},
};

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/node_modules");

fn everything() -> PathBuf {
    std::fs::canonicalize(format!("{PACKAGES}/.bin/mcp-server-everything"))
        .expect("run .ci/interop")
}

fn use_everything(server: Value) {
    let project = project().file(
        ".mcp.json",
        &json!({"mcpServers": {"everything": server}}).to_string(),
    );
    let tool = |name: &str, input| call(&format!("mcp__everything__{name}"), input);
    let [described, echoed, sum, invalid, image, variables] = results_of(
        &project,
        "mcp__everything",
        [
            call("ToolSearch", json!({"query": "sum of two numbers"})),
            tool("echo", json!({"message": "你好"})),
            call(
                "CallTool",
                json!({"name": "mcp__everything__get-sum", "input": {"a": 2, "b": 3}}),
            ),
            tool("get-sum", json!({"a": "two"})),
            tool("get-tiny-image", json!({})),
            tool("get-env", json!({})),
        ],
    );
    described.has("mcp__everything__get-sum");
    echoed.is("Echo: 你好");
    sum.has("is 5");
    invalid.fails_with("number");
    image.has("[An image]");
    variables.has("PATH");
    assert!(!variables.text.contains("ANTHROPIC_API_KEY"));
}

#[test]
#[ignore = "needs npm packages: run .ci/interop"]
fn interop_everything_over_stdio() {
    use_everything(json!({"command": "node", "args": [everything(), "stdio"]}));
}

/// Starts a Node program's HTTP server. These have no option for their address, so this keeps them on loopback.
fn serve(scratch: &Project, program: PathBuf, argument: &str, ports: &[(&str, &str)]) -> Running {
    let on_loopback = "const net = require('net'), listen = net.Server.prototype.listen;
        net.Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready); };";
    scratch.write("loopback.cjs", on_loopback);
    let mut command = scratch.program("node");
    command
        .args(["-r", "./loopback.cjs"])
        .arg(program)
        .arg(argument)
        .envs(ports.iter().copied());
    let server = Running::start(command);
    wait_until("the server to listen", || {
        (server.stdout() + &server.stderr())
            .matches("listening")
            .count()
            >= ports.len()
    });
    server
}

#[test]
#[ignore = "needs npm packages: run .ci/interop"]
fn interop_everything_over_http() {
    let port = reserved_port().to_string();
    let scratch = project();
    let _server = serve(&scratch, everything(), "streamableHttp", &[("PORT", &port)]);
    use_everything(json!({"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}));
}

#[test]
#[ignore = "needs npm packages: run .ci/interop"]
fn interop_a_login_to_the_sdks_own_oauth_server() {
    let [port, issuers_port] = [reserved_port().to_string(), reserved_port().to_string()];
    let example = format!(
        "{PACKAGES}/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js"
    );
    let project = crate::mcp_quirks::served_by(&format!("http://localhost:{port}/mcp"));
    let ports = [("MCP_PORT", &*port), ("MCP_AUTH_PORT", &*issuers_port)];
    let _server = serve(&project, example.into(), "--oauth", &ports);
    crate::mcp_login::log_in(&project, "db").passes();
    let [greeting] = results_of(
        &project,
        "mcp__db",
        [call("mcp__db__greet", json!({"name": "Ada"}))],
    );
    greeting.is("Hello, Ada!");
}

#[test]
#[ignore = "needs npm packages: run .ci/interop"]
fn interop_the_typescript_client_runs_a_skill() {
    let script = "
        const { Client } = require('@modelcontextprotocol/sdk/client/index.js');
        const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
        (async () => {
            const client = new Client({ name: 'test', version: '1' }), progress = [];
            await client.connect(new StdioClientTransport({ command: process.argv[2], args: ['mcp'], env: process.env }));
            const { tools } = await client.listTools();
            const onprogress = ({ message }) => progress.push(message);
            const result = await client.callTool({ name: tools[0].name, arguments: { name: 'Ada' } }, undefined, { onprogress });
            console.log(JSON.stringify({ result, progress }));
            await client.close();
        })();
    ";
    let project = project()
        .skill("greet", crate::mcp_server::GREET)
        .file("client.cjs", script);
    let mut command = project.program("node");
    command
        .args(["client.cjs", env!("CARGO_BIN_EXE_skillrun")])
        .env("NODE_PATH", PACKAGES);
    let printed = Running::start(command).wait().passes().json();
    assert_eq!(
        printed["result"]["structuredContent"]["outputs"]["text"],
        "Ada|warm|1|"
    );
    assert_eq!(printed["progress"][0], "Write");
}
