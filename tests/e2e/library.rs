//! The runtime as a library, through the documented example.

use std::sync::mpsc;

use skillrun_runtime::config::Host;
use skillrun_testkit::*;

use crate::project;

#[allow(
    dead_code,
    reason = "the example's `main` reads the real environment, so the test stands in for it"
)]
#[path = "../../examples/embed.rs"]
mod embed;

#[tokio::test]
async fn the_example_runs_its_own_tool_through_the_gate_and_sees_the_events() {
    let model = ModelServer::script([
        call("Stock", json!({"item": "bolts"})),
        call("Stock", json!({"item": "gold"})),
        done_with(json!({"order": 8})),
    ]);
    let hook = json!([{"matcher": "Stock", "hooks": [{"type": "command", "command": "grep -q bolts || exit 2"}]}]);
    let project = project()
        .settings(json!({"hooks": {"PreToolUse": hook}}))
        .model(&model);
    let command = project.program("unused");
    let vars = command
        .get_envs()
        .filter_map(|(name, value)| Some((name.into(), value?.into())));
    let (report, lines) = mpsc::channel();

    let host = Host::new(&project.workspace(), vars).unwrap();
    let result = embed::restock(host, move |line| report.send(line).unwrap())
        .await
        .unwrap();

    assert_eq!(
        (result.is_error, json!(result.outputs)),
        (false, json!({"order": 8}))
    );
    assert!(model.request(0).offers("Stock"));
    let lines: Vec<_> = lines.try_iter().collect();
    assert_eq!(lines[..2], ["count started", "Stock gave 12"]);
    assert!(
        lines[2].contains("hook") && lines.contains(&"count ended: Passed".into()),
        "{lines:?}"
    );
}
