use skillrun_testkit::*;

use crate::project;

/// The findings of one topic and level, each as "message => fix".
fn found(output: &Output, topic: &str, level: &str) -> Vec<String> {
    let findings = output.json()["findings"].as_array().unwrap().clone();
    assert!(
        findings
            .iter()
            .all(|finding| (finding["level"] == "ok") == finding["fix"].is_null())
    );
    let wanted = findings
        .iter()
        .filter(|finding| finding["topic"] == topic && finding["level"] == level);
    wanted
        .map(|finding| {
            format!(
                "{} => {}",
                finding["message"].as_str().unwrap(),
                finding["fix"].as_str().unwrap_or_default()
            )
        })
        .collect()
}

#[track_caller]
fn expect(output: &Output, topic: &str, level: &str, parts: &[&str]) {
    let found = found(output, topic, level);
    assert!(
        found.len() == parts.len()
            && found
                .iter()
                .zip(parts)
                .all(|(found, part)| found.contains(part)),
        "{found:#?}"
    );
}

#[test]
fn names_the_model_and_its_key_without_showing_or_using_either() {
    let model = ModelServer::script([]);
    project()
        .model(&model)
        .run("doctor")
        .passes()
        .stdout_has(&model.url())
        .stdout_has("with ANTHROPIC_API_KEY")
        .lacks(API_KEY);
    assert_eq!(model.count(), 0);
}

#[test]
fn having_no_model_is_only_a_warning() {
    expect(
        &project().run("doctor --format json").passes(),
        "model",
        "warning",
        &["=> set ANTHROPIC_API_KEY"],
    );
}

#[test]
fn says_when_an_agent_is_unknown() {
    expect(
        &project().run("doctor --model acp/nobody --format json"),
        "model",
        "warning",
        &["names no agent"],
    );
}

#[test]
fn tries_the_sandbox_or_says_why_not() {
    let output = project().run("doctor --format json").passes();
    let said = [
        found(&output, "sandbox", "ok"),
        found(&output, "sandbox", "warning"),
    ]
    .concat()
    .concat();
    assert!(
        said.contains("was refused") || said.contains("no Landlock"),
        "{said}"
    );
    let output = project()
        .config("sandbox.enabled = false")
        .run("doctor --format json");
    expect(
        &output,
        "sandbox",
        "warning",
        &["=> remove `sandbox.enabled`"],
    );
}

#[test]
fn finds_hooks_that_cannot_start_without_running_any() {
    let commands = [
        "\"$CLAUDE_PROJECT_DIR\"/hooks/gone.sh",
        "hooks/locked.sh",
        "touch ran && no-such-linter .",
        "bash hooks/fine.sh",
        "command -v optional-linter && optional-linter",
    ];
    let hooks = commands.map(|command| json!({"type": "command", "command": command}));
    let project = project()
        .file("hooks/locked.sh", "")
        .file("hooks/fine.sh", "")
        .settings(json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}))
        .skill(
            "guarded",
            "
        ---
        hooks:
          Stop:
            - hooks: [{type: command, command: 'sh ${CLAUDE_SKILL_DIR}/stop.sh'}]
        ---
        Do it.
    ",
        );
    let output = project.run("doctor --format json").exits(1);
    let parts = [
        "guarded/stop.sh doesn't exist",
        "`no-such-linter` is not on PATH",
        "hooks/gone.sh doesn't exist",
        "chmod +x hooks/locked.sh",
    ];
    expect(&output, "hooks", "error", &parts);
    assert!(!project.exists("ran"));
}

#[test]
fn finds_rules_that_can_never_match() {
    let permissions = json!({"allow": ["Write(docs/**)", "Bash(git push origin *)", "Bash(git *)"], "deny": ["Bash(git push *)"]});
    let output = project()
        .settings(json!({"permissions": permissions}))
        .run("doctor --format json")
        .passes();
    expect(
        &output,
        "permissions",
        "warning",
        &["=> write `Edit(docs/**)`", "`Bash(git push *)` always wins"],
    );
}

#[test]
fn finds_shadowed_skills() {
    let project = project()
        .skill("ship", "Ours.")
        .home_file(".claude/skills/ship/SKILL.md", "Mine.");
    let part =
        "~/.claude/skills/ship/SKILL.md is shadowed: `ship` runs .claude/skills/ship/SKILL.md";
    expect(
        &project.run("doctor --format json"),
        "skills",
        "warning",
        &[part],
    );
}

#[test]
fn weighs_the_instructions() {
    let output = project()
        .file("CLAUDE.md", &"请保持简洁。\n".repeat(2000))
        .run("doctor --format json")
        .passes();
    expect(
        &output,
        "context",
        "warning",
        &["tokens of instructions => move details"],
    );
}

#[test]
fn reports_every_broken_file_and_goes_on() {
    let project = project()
        .config("[guards]\nsecret_file = false")
        .file(".claude/settings.json", "{\n,}");
    expect(
        &project.run("doctor --format json").exits(1),
        "config",
        "error",
        &["line 2", "line 2"],
    );
    project
        .run("doctor")
        .exits(1)
        .stdout_has("fix: correct that line")
        .stdout_has("estimated tokens")
        .stdout_has("2 errors");
}
