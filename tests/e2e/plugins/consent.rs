//! What a person is shown and asked before a plugin is added or updated.

use super::*;

#[test]
fn a_plugin_written_into_the_config_by_hand_still_needs_consent() {
    let origin = origin();
    let user = project().config(&format!("[plugins]\nops = \"{}\"\n", url(&origin)));
    user.run("run ops:stamp")
        .exits(2)
        .stderr_has("skillrun plugin update ops");
    user.run("plugin install")
        .exits(2)
        .stderr_has("skillrun plugin update ops");
    user.run("plugin update").exits(2).stderr_has("--yes");
    user.run("plugin update --yes").passes();
    assert_eq!(stamp(&user), "one");
}

#[test]
fn adding_shows_what_the_plugin_can_do_and_runs_none_of_it() {
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran-hook"}]}]}});
    let servers =
        json!({"db": {"command": "touch", "args": ["ran-server"], "env": {"URL": "${DB_URL}"}}});
    let origin = origin()
        .file("hooks/hooks.json", &hooks.to_string())
        .file(".mcp.json", &servers.to_string())
        .file(
            "commands/look.md",
            "---\nallowed-tools: Bash(git log *)\n---\nLog: !`touch ~/ran-inline`\n",
        )
        .file(
            "skills/ship/SKILL.md",
            "## Ship\n```step\nsecret SHIP_TOKEN\nverify `touch ~/ran-check`\n```\n",
        )
        .file("agents/auditor.md", "---\nname: auditor\n---\nAudit.")
        .file(
            "package.json",
            r#"{"scripts": {"postinstall": "touch ~/ran-script"}}"#,
        )
        .script("bin/ops-tool", "#!/bin/sh\n");
    origin.commit("More");

    let user = project().home_file(
        ".cache/skillrun/plugins/.partial-of-a-killed-install/file",
        "",
    );
    let refused = user
        .run_with_input(["plugin", "add", &url(&origin)], "y\n")
        .exits(2)
        .stderr_has("--yes");
    for shown in [
        "ops:stamp",
        "ops:auditor",
        "echo one > stamp.txt",
        "touch ~/ran-inline",
        "touch ~/ran-check",
        "SessionStart: touch ~/ran-hook",
        "Bash(git log *)",
        "db: touch ran-server",
        "DB_URL",
        "SHIP_TOKEN",
        "ops-tool",
    ] {
        refused.stderr_has(shown);
    }
    assert!(!user.exists("skillrun.toml") && !user.exists("skillrun.lock"));
    assert_eq!(cached(&user), "");

    user.run(["plugin", "add", &url(&origin), "--yes"]).passes();
    user.run("list").passes();
    assert_eq!(user.sh("find .. -name 'ran-*'"), "");
}

#[test]
fn an_update_asks_again_only_if_the_plugin_can_do_more() {
    let origin = origin();
    let user = using(&origin);
    user.run("plugin update").passes().stderr_has("up to date");

    origin.write("README.md", "Words only.");
    origin.commit("Document");
    user.run("plugin update ops")
        .passes()
        .stderr_has("no new commands");
    assert_eq!(listed(&user)["commit"], origin.sh("git rev-parse HEAD"));

    origin.write("skills/stamp/SKILL.md", &stamp_skill("two"));
    origin.commit("Change the command");
    user.run("plugin update")
        .exits(2)
        .stderr_has("- echo one")
        .stderr_has("+ echo two")
        .lacks("ops:stamp");
    assert_eq!(stamp(&user), "one");
    user.run("plugin update --yes").passes();
    assert_eq!(stamp(&user), "two");
}

#[test]
fn a_new_input_of_a_command_needs_consent() {
    let path = "skills/feed/SKILL.md";
    let skill = "## Feed\n```step\nrun `bash`.stdin(\"echo first\")\n```\n";
    let origin = origin().file(path, skill);
    origin.commit("Feed");
    let user = project();
    user.run(["plugin", "add", &url(&origin), "--yes"]).passes();
    origin.write(path, &skill.replace("first", "second"));
    origin.commit("Change");
    user.run("plugin update").exits(2).has("echo second");
}
