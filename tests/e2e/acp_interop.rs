//! The real Claude and Codex adapters, with the scripted model behind them. `.ci/interop` installs them
//! and runs these. `INTEROP_BIN` is a list of folders, like `PATH`, that has the adapters and their Node.

use std::sync::Mutex;

use skillrun_testkit::*;

use crate::project;

const FIX: &str = "
    ---
    allowed-tools: Read, Edit, Write, Bash(echo *)
    ---
    ## Fix
    Make the note say fixed.
    ```step
    verify `grep -x fixed note.txt || { echo NOT''YET @private.txt; false; }`
    retry 1
    ```
    ## Publish
    ```step
    run `touch published`
    ```
";

fn finish() -> Turn {
    text("That is all.\nFinishStep {\"status\": \"done\", \"summary\": \"Fixed.\"}")
}

/// Gives the turns to the agent's main loop, and a word to its side requests, such as for a title.
fn model_behind(turns: Vec<Turn>) -> ModelServer {
    let turns = Mutex::new(turns.into_iter());
    ModelServer::with(move |request| {
        if request.tools.is_empty() {
            text("Note")
        } else {
            turns.lock().unwrap().next().unwrap_or_else(finish)
        }
    })
}

/// Anything that is not for loopback goes to the scripted server as a proxy, which refuses it.
fn offline(model: &ModelServer) -> Project {
    let path = ["INTEROP_BIN", "PATH"]
        .map(|name| std::env::var(name).expect("run .ci/interop"))
        .join(":");
    let project = project()
        .skill("fix", FIX)
        .file("note.txt", "broken\n")
        .file("private.txt", "PRIVATE")
        .git();
    project
        .var("PATH", path)
        .var("HTTPS_PROXY", model.url())
        .var("NO_PROXY", "127.0.0.1")
        .var("DO_NOT_TRACK", "1")
}

fn claude(model: &ModelServer) -> Project {
    let switches = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
    ];
    switches
        .into_iter()
        .fold(offline(model).model(model), |project, name| {
            project.var(name, "1")
        })
}

fn codex(model: &ModelServer) -> Project {
    offline(model).home_file(".codex/config.toml", &codex_config(model))
}

pub fn codex_config(model: &ModelServer) -> String {
    format!(
        "model = 'scripted'
         model_provider = 'scripted'
         check_for_update_on_startup = false
         analytics.enabled = false
         features.plugins = false
         model_providers.scripted = {{ name = 'Scripted', base_url = '{}', wire_api = 'responses' }}",
        model.base_url(Api::Responses)
    )
}

#[test]
#[ignore = "needs the adapters from npm"]
fn claude_completes_a_verified_skill_under_our_rules() {
    let model = model_behind(vec![
        bash("touch forbidden"),
        read("private.txt"),
        bash("echo hello"),
        read("note.txt"),
        edit("note.txt", "broken", "fixed"),
    ]);
    // Claude's own settings would let the first two through.
    let project = claude(&model).home_file(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Read"]}}"#,
    );
    let output = project
        .run("run fix --model acp/claude --deny Read(private.txt) --format json")
        .passes();
    assert_eq!(output.step("fix")["verified"], true);
    assert!(project.exists("published") && !project.exists("forbidden"));
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.contains("PRIVATE"))
    );
}

#[test]
#[ignore = "needs the adapters from npm"]
fn claude_fails_a_skill_whose_check_fails() {
    let model = model_behind(Vec::new());
    let project = claude(&model);
    project.run("run fix --model acp/claude").exits(1);
    assert!(project.read("HANDOFF.md").contains("NOTYET") && !project.exists("published"));
    assert!(
        model
            .requests()
            .iter()
            .any(|request| request.contains("NOTYET"))
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.contains("PRIVATE")),
        "`@` attaches nothing"
    );
}

#[test]
#[ignore = "needs the adapters from npm"]
fn claudes_command_ends_with_an_interrupted_run() {
    let model = model_behind(vec![bash("bash slow.sh")]);
    let project = claude(&model).file("slow.sh", "echo $$ > ../id; touch started; exec sleep 200");
    let running = project.spawn("run fix --model acp/claude --allow Bash");
    project.wait_for("started");
    running.signal("INT");
    running.wait().exits(130);
    project.wait_until_gone("../id");
}

#[test]
#[ignore = "needs the adapters from npm"]
fn codex_completes_a_verified_skill_once_its_gaps_are_accepted() {
    let exec = |cmd| {
        call(
            "exec_command",
            json!({"cmd": cmd, "sandbox_permissions": "require_escalated", "justification": "To write."}),
        )
    };
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: note.txt\n@@\n-broken\n+fixed\n*** End Patch\nEOF";
    let model = model_behind(vec![
        exec("touch forbidden"),
        exec("echo hel''lo"),
        exec(patch),
    ]);
    let project = codex(&model);
    project
        .run("run fix --model acp/codex")
        .exits(2)
        .stderr_has("allowed-tools");
    project
        .run("run fix --model acp/codex --accept-unenforced")
        .passes();
    assert!(project.recorded().contains(r#""output":"hello"#));
    assert!(project.exists("published") && !project.exists("forbidden"));
}

#[test]
#[ignore = "needs the adapters from npm"]
fn codex_fails_a_skill_whose_check_fails() {
    let model = model_behind(Vec::new());
    let project = codex(&model);
    project
        .run("run fix --model acp/codex --accept-unenforced")
        .exits(1);
    assert!(project.read("HANDOFF.md").contains("NOTYET") && !project.exists("published"));
}
