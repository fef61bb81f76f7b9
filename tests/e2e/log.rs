//! `SKILLRUN_LOG`.

use skillrun_testkit::*;

use crate::project;

const SECRET: &str = "made-up \"secret\" zqxjwvk";

fn logged(level: &str) -> Output {
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## Work
        Work.
        ```step
        secret TOKEN
        verify `test {{read(\"token\")}} = \"$TOKEN\"`
        ```
    ";
    let hook = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    let model = ModelServer::script([
        bash(&format!("echo {API_KEY}\n: '::error::text'")),
        done("worked"),
    ]);
    let project = project()
        .skill("job", skill)
        .file("token", SECRET)
        .settings(hook)
        .model(&model);
    project
        .var("TOKEN", SECRET)
        .var("SKILLRUN_LOG", level)
        .run("run job --format json")
}

#[test]
fn the_log_tells_what_ran_and_holds_no_secret() {
    let output = logged("trace").passes().lacks("zqxjwvk").lacks(API_KEY);
    output
        .stderr_has("[secret:TOKEN]")
        .stderr_has("[secret:ANTHROPIC_API_KEY]");
    for event in [
        "started a process",
        "a process ended",
        "scanned the workspace",
        "sending a request",
        "a hook ran",
    ] {
        output.stderr_has(event);
    }
    assert_eq!(output.json()["status"], "passed");
    let mut events = output
        .stderr
        .lines()
        .filter(|line| line.contains(" DEBUG ") || line.contains(" TRACE "));
    assert!(events.all(|line| line.contains(" skillrun")), "{output}");
}

#[test]
fn it_is_off_unless_asked_for() {
    for level in ["", "off"] {
        logged(level).passes().lacks("DEBUG");
    }
    logged("debug").passes().lacks("TRACE");
    logged("yes").exits(2).has("SKILLRUN_LOG is `yes`");
}
