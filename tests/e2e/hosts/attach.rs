//! What `attach` and `detach` do to the person's files.

use std::path::Path;

use skillrun_testkit::*;

use crate::project;

const CLAUDE: &str = "{\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"Bash(ls)\"\r\n\t\t]\r\n\t},\r\n\t\"env\": {\r\n\t\t\"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS\": \"0\"\r\n\t}\r\n}\r\n";
const CODEX: &str = "# Mine\nmodel = 'gpt'  # the good one\n\n[mcp_servers.db]\ncommand = 'db'\n";

/// Every file of the workspace and the home folder, with its hash.
fn files(project: &Project) -> String {
    project.sh("find . ../home -type f -not -path './.git/index' -exec cksum {} + | sort -k3")
}

#[test]
fn it_merges_once_and_detach_puts_everything_back() {
    let theirs = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    let lived_in = || {
        project()
            .file(".claude/settings.local.json", &format!("\u{feff}{CLAUDE}"))
            .file(".codex/config.toml", CODEX)
            .file(".codex/hooks.json", &format!("{theirs:#}\n"))
            .home_file(".claude/settings.json", &format!("{theirs:#}"))
            .home_file(".claude.json", "{\n  \"numStartups\": 3\n}")
            .home_file(".codex/config.toml", CODEX)
    };
    for target in ["claude", "codex", "claude --user", "codex --user"] {
        for project in [project().file("a", "").git(), lived_in().git()] {
            let before = files(&project);
            project
                .run(&*format!("attach {target}"))
                .passes()
                .has("trust the folder");
            let attached = files(&project);
            assert_ne!(attached, before);
            project
                .run(&*format!("attach {target}"))
                .passes()
                .has("already");
            assert_eq!(files(&project), attached, "{target}");
            project
                .run(&*format!("detach {target}"))
                .passes()
                .has("is detached");
            assert_eq!(files(&project), before, "{target}");
        }
    }
}

#[test]
fn the_persons_hooks_keep_their_places_and_the_tree_stays_clean() {
    let project = project().file("a", "").git();
    project.run("attach claude").passes();
    project.run("attach codex").passes();
    assert_eq!(project.sh("git status --porcelain"), "");

    let mut hooks: Value = serde_json::from_str(&project.read(".codex/hooks.json")).unwrap();
    let theirs = json!({"hooks": [{"type": "command", "command": "true"}]});
    hooks["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .push(theirs.clone());
    project.write(".codex/hooks.json", &hooks.to_string());
    project.run("attach codex").passes().has("already");
    project.run("detach codex").passes();
    let left: Value = serde_json::from_str(&project.read(".codex/hooks.json")).unwrap();
    assert_eq!(left, json!({"hooks": {"Stop": [theirs]}}));
}

#[test]
fn a_file_that_cannot_be_merged_is_named_and_nothing_changes() {
    for (agent, path, text, cause) in [
        ("claude", "../home/.claude.json", "{\"a\": ", "line 1"),
        (
            "claude",
            ".claude/settings.local.json",
            "{\"hooks\": {\"Stop\": {}}}",
            "Stop",
        ),
        (
            "codex",
            ".codex/config.toml",
            "[mcp_servers.skillrun]\ncommand = 'mine'",
            "another MCP server",
        ),
        ("codex", ".codex/config.toml", "model = ", "line 1"),
    ] {
        let project = project().file(path, text);
        let before = files(&project);
        let name = Path::new(path).file_name().unwrap().to_str().unwrap();
        project.run(["attach", agent]).exits(2).has(name).has(cause);
        assert_eq!(files(&project), before);
    }
}

#[test]
fn values_that_are_not_ours_keep_their_text() {
    let values = r#"[911.9999999999999, 12345678901234567890123, 1e2, "\u00e9", "cut \ud83d"]"#;
    let text = format!(
        "{{\n  \"cost\": 0.41245949999999995,\n  \"projects\": {{\n    \"/other\": {values}\n  }}\n}}\n"
    );
    let project = project().home_file(".claude.json", &text);
    project.run("attach claude").passes();
    let attached = project.read("../home/.claude.json");
    assert!(attached.contains(values) && attached.contains("alwaysLoad"));
    project.run("attach claude --user").passes();
    project.run("detach claude").passes();
    assert!(project.exists("../home/.claude/skills/skillrun"));
    project.run("detach claude --user").passes();
    assert_eq!(project.read("../home/.claude.json"), text);
}

#[test]
fn codexs_comments_stay_in_their_tables() {
    let file = ".codex/config.toml";
    for text in [
        "model = 'm'\n# off = 1\n",
        "# off = 1\n\n",
        "[mcp_servers.db]\ncommand = 'db'\n# off = 1\n\n[tui]\n# off = 1\n",
        "mcp_servers.db.command = 'db'\n# off = 1\n",
        "mcp_servers = { db = { command = 'db' } }\n# off = 1\n",
    ] {
        let project = project().file(file, text);
        project.run("attach codex").passes();
        project.run("detach codex").passes();
        assert_eq!(project.read(file).replace(' ', ""), text.replace(' ', ""));
        project.run("attach codex").passes();
        project.write(
            file,
            &(project.read(file).replace("# off", "off") + "\n[later]\n"),
        );
        project.run("detach codex").passes();
        let expected = text.replace("# off", "off") + "\n[later]\n";
        assert_eq!(
            project.read(file).replace(' ', ""),
            expected.replace(' ', "")
        );
    }
}

#[test]
fn a_file_is_ignored_for_as_long_as_a_worktree_has_it() {
    let project = project().file("a", "").git();
    project.sh("git worktree add -q ../other");
    for args in [
        "attach codex",
        "-C ../other attach codex",
        "-C ../other detach codex",
        "attach claude",
    ] {
        project.run(args).passes();
    }
    let file = ".claude/settings.local.json";
    project.write(
        file,
        &project.read(file).replacen('{', r#"{"model": "mine","#, 1),
    );
    project.run("detach claude").passes();
    assert!(project.read(file).contains("mine"));
    assert_eq!(project.sh("git status --porcelain"), "");
    project.run("detach codex").passes();
    assert!(!project.read(".git/info/exclude").contains("codex"));
}

#[test]
fn a_tracked_file_stays_although_it_is_empty() {
    let project = project()
        .file(".claude/settings.local.json", "{}\n")
        .file(".codex/config.toml", "")
        .git();
    for args in [
        "attach claude",
        "attach codex",
        "detach claude",
        "detach codex",
    ] {
        project.run(args).passes();
    }
    assert_eq!(project.sh("git status --porcelain --ignored"), "");
}

#[test]
fn in_the_home_folder_the_users_installation_is_not_taken_for_a_projects() {
    let project = project();
    project.run("-C ../home attach codex --user").passes();
    project.run("attach claude --user").passes();
    let before = files(&project);
    for verb in ["attach", "detach"] {
        project
            .run(["-C", "../home", verb, "codex"])
            .exits(2)
            .has("add --user");
        project.run(["-C", "../home", verb, "claude"]).passes();
    }
    assert_eq!(files(&project), before);
}

#[test]
fn a_linked_settings_file_stays_a_link() {
    let project = project().home_file("dotfiles/claude.json", "{}\n");
    project.sh("mkdir ~/.claude && ln -s ../dotfiles/claude.json ~/.claude/settings.json");
    project.run("attach claude --user").passes();
    assert!(
        project
            .read("../home/dotfiles/claude.json")
            .contains("host hook")
    );
    project.run("detach claude --user").passes();
    assert_eq!(
        project.sh("test -L ~/.claude/settings.json && cat ~/.claude/settings.json"),
        "{}"
    );
}

#[test]
fn once_skillrun_is_gone_the_hooks_say_nothing_and_doctor_says_so() {
    let model = ModelServer::script([]);
    let project = project().model(&model);
    project.run("attach claude").passes();
    project
        .run("doctor")
        .passes()
        .has("Claude Code, through .claude/settings.local.json");
    for file in [".claude/settings.local.json", "../home/.claude.json"] {
        project.write(
            file,
            &project
                .read(file)
                .replace(env!("CARGO_BIN_EXE_skillrun"), "/gone/skillrun"),
        );
    }
    let settings: Value =
        serde_json::from_str(&project.read(".claude/settings.local.json")).unwrap();
    assert_eq!(
        project.sh(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap()),
        ""
    );
    project.run("doctor").exits(1).has("/gone/skillrun is gone");
    project.run("attach claude").passes();
    project
        .settings(json!({"disableAllHooks": true}))
        .run("doctor")
        .exits(1)
        .has("not enforced");
}

/// The plugin holds what `attach` writes, and finds skillrun on PATH.
#[test]
fn the_plugin_in_the_repository_is_current() {
    let project = project();
    project.run("attach claude --user").passes();
    let written = |file: &str| project.read(project.home().join(file));
    let user_file: Value = serde_json::from_str(&written(".claude.json")).unwrap();
    let program = user_file["mcpServers"]["skillrun"]["command"]
        .as_str()
        .unwrap();
    let settings: Value = serde_json::from_str(&written(".claude/settings.json")).unwrap();
    let for_plugin = |key: &str, file: &Value| {
        let text = format!("{:#}\n", json!({key: file[key]}));
        text.replace(program, "skillrun")
            .replace("--from user", "--from plugin")
    };
    let stubs = project.sh("cd ~/.claude/skills/skillrun; find . -type f");
    let stubs = stubs
        .lines()
        .map(|path| (path, written(&format!(".claude/skills/skillrun/{path}"))));
    for (path, text) in stubs.chain([
        ("hooks/hooks.json", for_plugin("hooks", &settings)),
        (".mcp.json", for_plugin("mcpServers", &user_file)),
    ]) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("claude-plugin")
            .join(path);
        if std::env::var_os("UPDATE").is_some() {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, &text).unwrap();
        }
        let found = std::fs::read_to_string(&path).unwrap_or_default();
        assert_eq!(
            found, text,
            "run `UPDATE=1 cargo test --test e2e the_plugin`"
        );
    }
}
