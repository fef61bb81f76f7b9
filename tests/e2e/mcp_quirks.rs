//! MCP servers that hiccup, or bend the protocol.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

/// How a plain HTTP server answers, given its results for `tools/list` and `tools/call`.
pub fn answer(request: &Incoming, list: Value, called: Value) -> Page {
    let message = message(request);
    let info = json!({"name": "fake", "version": "1"});
    let result = match message["method"].as_str() {
        None => return Page::new(405, "text/plain", ""),
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info})
        }
        Some("tools/list") => list,
        Some("tools/call") => called,
        Some(_) => return Page::new(202, "text/plain", ""),
    };
    let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    Page::new(200, "application/json", &reply.to_string())
}

pub fn listing(names: &[&str]) -> Value {
    let tools = names
        .iter()
        .map(|name| json!({"name": name, "inputSchema": {}}));
    json!({"tools": Vec::from_iter(tools)})
}

pub fn saying(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn served_by(url: &str) -> Project {
    project().file(
        ".mcp.json",
        &json!({"db": {"type": "http", "url": url}}).to_string(),
    )
}

pub fn find() -> Turn {
    call("mcp__db__find", json!({}))
}

fn message(request: &Incoming) -> Value {
    String::from_utf8_lossy(&request.body)
        .parse()
        .unwrap_or_default()
}

/// A server that answers the first request of this method with this status, and how often it got that method.
fn failing_once(method: &'static str, status: u16) -> (WebServer, Arc<AtomicUsize>) {
    let count = Arc::<AtomicUsize>::default();
    let seen = count.clone();
    let server = WebServer::start(move |request| {
        if message(request)["method"] == method && seen.fetch_add(1, Ordering::SeqCst) == 0 {
            return Page::new(status, "text/plain", "not now");
        }
        answer(request, listing(&["find"]), saying("found"))
    });
    (server, count)
}

#[test]
fn a_request_that_was_turned_away_is_sent_again() {
    for (method, status) in [
        ("initialize", 503),
        ("initialize", 502),
        ("tools/list", 500),
        ("tools/call", 429),
        ("tools/call", 503),
    ] {
        let (server, count) = failing_once(method, status);
        let [found] = results_of(&served_by(&server.url()), "mcp__db", [find()]);
        found.is("found");
        assert_eq!(count.load(Ordering::SeqCst), 2, "{method}");
    }
}

#[test]
fn a_call_that_may_have_had_its_effect_is_left_to_the_model() {
    let (server, count) = failing_once("tools/call", 504);
    let [failed] = results_of(&served_by(&server.url()), "mcp__db", [find()]);
    failed.fails_with("may or may not have had its effect");
    assert_eq!(count.load(Ordering::SeqCst), 1);
}

#[test]
fn listing_follows_pages_and_stops_when_they_repeat() {
    let server = WebServer::start(|request| {
        let mut page = match message(request)["params"]["cursor"].as_str() {
            None => listing(&["first"]),
            Some(_) => listing(&["find"]),
        };
        page["nextCursor"] = "1".into();
        answer(request, page, saying("found"))
    });
    let [found] = results_of(&served_by(&server.url()), "mcp__db", [find()]);
    found.is("found");
    assert!(server.paths().len() < 10);
}

#[test]
fn a_schema_with_variants_is_sent_as_one_object_and_inputs_are_fitted_to_it() {
    let server = WebServer::start(|request| {
        let variant =
            |name: &str| json!({"properties": {name: {"type": "integer"}}, "required": [name]});
        let tool =
            json!({"name": "find", "inputSchema": {"anyOf": [variant("id"), variant("row")]}});
        let arguments = message(request)["params"]["arguments"].to_string();
        answer(request, json!({"tools": [tool]}), saying(&arguments))
    });
    let model = ModelServer::script([call("mcp__db__find", json!({"id": "7"})), done("ok")]);
    let project = served_by(&server.url()).model(&model);
    write_work_skill(&project, "mcp__db");
    project.run("run work").passes();
    let tools = model.last().json["tools"].to_string();
    assert!(
        tools.contains("\"row\"") && !tools.contains("anyOf"),
        "{tools}"
    );
    model.last().result().is(r#"{"id":7}"#);
}

#[test]
fn a_structured_result_reaches_the_model_once() {
    for (text, expected) in [
        ("Found 1 record.", "Found 1 record.\n{\"record\":\"R\"}"),
        ("{ \"record\": \"R\" }", "{ \"record\": \"R\" }"),
        ("R", "R"),
    ] {
        let server = WebServer::start(move |request| {
            let mut result = saying(text);
            result["structuredContent"] = json!({"record": "R"});
            answer(request, listing(&["find"]), result)
        });
        let [found] = results_of(&served_by(&server.url()), "mcp__db", [find()]);
        found.is(expected);
    }
}

/// A stdio server whose tool `unlock` adds `find`, and says so if it is given an argument.
const UNLOCKING: &str = r#"#!/bin/bash
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"db","version":"1"}}' ;;
    *tools/list*) reply '{"tools":['"$more"'{"name":"unlock","inputSchema":{}}]}' ;;
    *'"unlock"'*)
      more='{"name":"find","description":"Finds a record","inputSchema":{}},'
      [ $# = 0 ] || echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
      reply '{"content":[]}' ;;
    *) reply '{"content":[{"type":"text","text":"found"}]}' ;;
  esac
done
"#;

#[test]
fn a_tool_that_appears_later_can_be_called() {
    for args in [json!(["announce"]), json!([])] {
        let servers = json!({"db": {"command": "./server.sh", "args": args}});
        let project = project()
            .script("server.sh", UNLOCKING)
            .file(".mcp.json", &servers.to_string());
        let search = call("ToolSearch", json!({"query": "record"}));
        let calls = [find(), call("mcp__db__unlock", json!({})), find(), search];
        let [early, _, late, described] = results_of(&project, "mcp__db", calls);
        described.has("Finds a record");
        early.fails_with("no tool named");
        late.has("found");
    }
}
