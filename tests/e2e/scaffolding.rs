//! `skillrun new`, and `skillrun check` on a plugin.

use skillrun_testkit::*;

use crate::project;

#[test]
fn a_new_skill_checks_clean_passes_its_scenario_and_runs_without_a_model() {
    let project = project();
    project
        .run("new tidy-up")
        .passes()
        .stdout_has(".claude/skills/tidy-up/SKILL.md");
    project.run("check").passes().lacks("warning");
    project.run("test tidy-up").passes();
    assert_eq!(
        project.run("run tidy-up --format json").passes().json()["outputs"],
        json!({"conflicts": 0})
    );
}

#[test]
fn nothing_is_overwritten_or_written_elsewhere() {
    let project = project().skill("mine", "My text.");
    project
        .run("new mine")
        .exits(2)
        .stderr_has("exists already");
    project
        .run("new ../up")
        .exits(2)
        .stderr_has("can't be a name");
    assert_eq!(project.sh("find . -type f -exec cat {} +"), "My text.");
}

#[test]
fn a_new_plugin_checks_tests_runs_and_installs() {
    let project = project().file("notes.txt", "x");
    project.run("new my-ops --plugin").passes();
    project.run("check my-ops").passes().lacks("warning");
    project.run("test my-ops").passes();
    project
        .run("run my-ops:resolve --plugin-dir my-ops")
        .passes();

    project.write(
        "my-ops/commands/own.md",
        "## Notes\n```step\nverify my_ops.has_text(\"notes.txt\")\n```\n",
    );
    project.run("check my-ops/commands/own.md").passes();
    project.run("run my-ops/commands/own.md").passes();
    project.run("plugin marketplace add ./my-ops").passes();
    project.run("plugin add my-ops@my-ops --yes").passes();
    project.run("run my-ops:own").passes();
}

#[test]
fn check_finds_the_faults_in_each_part_of_a_plugin() {
    for (file, text, cause) in [
        (
            ".claude-plugin/plugin.json",
            r#"{"name": 1}"#,
            "plugin.json",
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "ops", "agents": ["./gone.md"]}"#,
            "gone.md",
        ),
        (
            ".claude-plugin/marketplace.json",
            r#"{"name": "m", "plugins": [{"name": "a", "source": "./none"}]}"#,
            "none",
        ),
        (
            "hooks/hooks.json",
            r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}"#,
            "command",
        ),
        (
            ".mcp.json",
            r#"{"db": {"url": "http://127.0.0.1:1"}}"#,
            "the server `db`",
        ),
        (
            "agents/a.md",
            "---\nname: a\nmaxTurns: few\n---\nx",
            "maxTurns",
        ),
        (
            "commands/c.md",
            "## Go\n```step\nverify nothing()\n```\n",
            "nothing",
        ),
        ("lib/checks.skill", "def broken() = nowhere\n", "nowhere"),
    ] {
        let project = project();
        project.run("new ops --plugin").passes();
        project.write(format!("ops/{file}"), text);
        project.run("check ops").exits(1).has(cause);
    }
}
