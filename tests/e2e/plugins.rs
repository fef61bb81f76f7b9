//! Adding, pinning and installing plugins. Every repository here is a local one.

use skillrun_testkit::*;

use crate::project;

pub const MANIFEST: &str = r#"{"name": "ops", "version": "1.0.0", "description": "Operations"}"#;

pub fn stamp_skill(word: &str) -> String {
    format!("# Stamp\n\n## Stamp it\n```step\nrun `echo {word} > stamp.txt`\n```\n")
}

/// A repository that holds the plugin `ops`, whose skill `stamp` writes `one`.
fn origin() -> Project {
    project()
        .file(".claude-plugin/plugin.json", MANIFEST)
        .file("skills/stamp/SKILL.md", &stamp_skill("one"))
        .git()
}

pub fn url(origin: &Project) -> String {
    format!("file://{}", origin.workspace().display())
}

fn using(origin: &Project) -> Project {
    let user = project();
    user.run(["plugin", "add", &url(origin), "--yes"]).passes();
    user
}

/// The same project on a machine with an empty cache.
pub fn fresh_clone(user: &Project) -> Project {
    project()
        .file("skillrun.toml", &user.read("skillrun.toml"))
        .file("skillrun.lock", &user.read("skillrun.lock"))
}

pub fn stamp(user: &Project) -> String {
    user.run("run ops:stamp").passes();
    user.read("stamp.txt").trim().to_owned()
}

fn listed(user: &Project) -> Value {
    user.run("plugin list --format json").passes().json()[0].clone()
}

fn installed_dir(user: &Project) -> String {
    listed(user)["path"].as_str().unwrap().to_owned()
}

fn cached(user: &Project) -> String {
    user.sh("ls -A ~/.cache/skillrun/plugins 2>/dev/null || true")
}

#[test]
fn adding_pins_the_commit_and_the_content() {
    let origin = origin();
    let user = project().config("# ours\n[commands]\ntest = \"true\" # quick\n");
    user.run(["plugin", "add", &url(&origin), "--yes"])
        .passes()
        .stderr_has("Added ops 1.0.0");

    let lock = user.read("skillrun.lock");
    assert!(
        lock.contains("version = 1\n") && lock.contains("hash = \"blake3:"),
        "{lock}"
    );
    assert!(lock.contains(&origin.sh("git rev-parse HEAD")), "{lock}");
    assert!(
        user.read("skillrun.toml")
            .starts_with("# ours\n[commands]\ntest = \"true\" # quick\n")
    );
    assert_eq!(stamp(&user), "one");
    user.run("run stamp").passes();
    user.run("plugin list")
        .passes()
        .stdout_has("ops")
        .stdout_has("ready");

    user.run("plugin remove ops").passes();
    user.run("run ops:stamp")
        .exits(2)
        .stderr_has("there is no skill");
    assert!(!user.read("skillrun.lock").contains("ops"));
    user.run("plugin remove ops")
        .exits(2)
        .stderr_has("no plugin `ops`");
}

#[test]
fn a_fresh_clone_gets_the_same_bytes_after_the_origin_moved_on() {
    let origin = origin();
    let user = using(&origin);
    origin.write("skills/stamp/SKILL.md", &stamp_skill("two"));
    origin.commit("Change it without a new version");

    let clone = fresh_clone(&user);
    clone
        .run("run ops:stamp")
        .exits(2)
        .stderr_has("skillrun plugin install");
    clone.run("plugin install").passes();
    assert_eq!(stamp(&clone), "one");
    clone.sh(&format!(
        "diff -r {} {}",
        installed_dir(&user),
        installed_dir(&clone)
    ));
    assert_eq!(clone.read("skillrun.lock"), user.read("skillrun.lock"));
}

#[test]
fn a_pinned_commit_is_found_on_a_server_that_offers_only_branch_tips() {
    let origin = origin();
    let clone = fresh_clone(&using(&origin)).home_file(".gitconfig", "[protocol]\nversion = 0\n");
    origin.commit("Move on");
    clone.run("plugin install").passes();
    assert_eq!(stamp(&clone), "one");
}

#[test]
fn altered_files_refuse_to_run_and_are_put_back_offline() {
    let origin = origin();
    let user = using(&origin);
    drop(origin);
    user.run("plugin install")
        .passes()
        .stderr_has("already installed");

    for change in [
        "sed -i.old s/one/two/ skills/stamp/SKILL.md",
        "touch extra",
        "chmod +x skills/stamp/SKILL.md",
    ] {
        user.sh(&format!("cd {} && {change}", installed_dir(&user)));
        user.run("run ops:stamp")
            .exits(2)
            .stderr_has("don't match the hash");
        assert_eq!(listed(&user)["status"], "altered");
        user.run("plugin install").passes();
        assert_eq!(stamp(&user), "one");
    }
}

#[test]
fn caches_that_interpreters_leave_are_no_alteration() {
    let user = using(&origin());
    user.sh(&format!(
        "cd {} && mkdir __pycache__ node_modules && touch __pycache__/a node_modules/b",
        installed_dir(&user)
    ));
    assert_eq!(stamp(&user), "one");
}

#[test]
fn deleting_a_plugins_hooks_stops_every_run() {
    let hooks =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    let origin = origin().file("hooks/hooks.json", &hooks.to_string());
    origin.commit("Guard");
    let user = using(&origin).skill("own", &stamp_skill("own"));
    user.sh(&format!("rm {}/hooks/hooks.json", installed_dir(&user)));
    user.run("run own")
        .exits(2)
        .stderr_has("don't match the hash");
}

#[test]
fn an_altered_library_is_named_as_the_cause() {
    let origin = origin().file(
        "lib/checks.skill",
        "def ready(file: path) = `test -f {{file}}`\n",
    );
    origin.commit("Library");
    let user = using(&origin).skill(
        "own",
        "## Ready\n```step\nverify ops.ready(\"skillrun.lock\")\n```\n",
    );
    user.run("run own").passes();
    user.write(
        format!("{}/lib/checks.skill", installed_dir(&user)),
        "def ready(file: path) = true\n",
    );
    user.run("run own")
        .exits(2)
        .stderr_has("don't match the hash");
}

#[test]
fn a_source_that_differs_from_the_lock_is_not_installed() {
    let user = project()
        .file("ops/.claude-plugin/plugin.json", MANIFEST)
        .file("ops/commands/stamp.md", &stamp_skill("one"));
    user.run("plugin add ops --yes").passes();
    assert!(user.read("skillrun.toml").contains(r#"ops = "./ops""#));

    let clone = fresh_clone(&user)
        .file("ops/.claude-plugin/plugin.json", MANIFEST)
        .file("ops/commands/stamp.md", &stamp_skill("two"));
    clone
        .run("plugin install")
        .exits(2)
        .stderr_has("don't match the hash");
    assert_eq!(cached(&clone), "");
    clone.write("ops/commands/stamp.md", &stamp_skill("one"));
    clone.run("plugin install").passes();
    assert_eq!(stamp(&clone), "one");
}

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
fn a_lock_file_of_a_later_version_is_refused() {
    let user = using(&origin());
    user.write(
        "skillrun.lock",
        "version = 2\n[plugins.ops]\nshape = \"new\"\n",
    );
    user.run("plugin install")
        .exits(2)
        .stderr_has("skillrun.lock")
        .stderr_has("version 2");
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
fn a_run_keeps_the_version_that_it_started_with() {
    let skill = "## Wait\n```step\nrun `touch waiting; until [ -e go ]; do sleep 0.02; done`\n```\n\
                 ## Stamp\n```step\nrun `ops-word > stamp.txt`\n```\n";
    let origin = origin()
        .file("skills/stamp/SKILL.md", skill)
        .script("bin/ops-word", "#!/bin/sh\necho one\n");
    origin.commit("Use a program");
    let user = using(&origin);
    let running = user.spawn("run ops:stamp");
    user.wait_for("waiting");

    origin.write("bin/ops-word", "#!/bin/sh\necho two\n");
    origin.commit("Change the program");
    user.run("plugin update --yes").passes();
    user.write("go", "");
    running.wait().passes();
    assert_eq!(user.read("stamp.txt"), "one\n");
    assert_eq!(stamp(&user), "two");
}

#[test]
fn a_paused_run_resumes_with_the_version_that_it_started_with() {
    let skill = "## Stamp\n```step\napprove \"Go?\"\nrun `ops-word > stamp.txt`\n```\n";
    let origin = origin()
        .file("skills/stamp/SKILL.md", skill)
        .script("bin/ops-word", "#!/bin/sh\necho one\n");
    origin.commit("Use a program");
    let user = project();
    user.run(["plugin", "add", &url(&origin), "--scope", "user", "--yes"])
        .passes();
    user.run("run ops:stamp").exits(3);

    origin.write("bin/ops-word", "#!/bin/sh\necho two\n");
    origin.commit("Change the program");
    user.run("plugin update --yes").passes();
    user.run("resume --approve stamp").passes();
    assert_eq!(user.read("stamp.txt"), "one\n");
}

#[test]
fn a_plugins_commands_find_its_files_and_the_model_cannot_alter_them() {
    let skill = "---\nallowed-tools: Write\n---\n\
                 ## Count\n```step\nrun `cat $CLAUDE_SKILL_DIR/word.txt >> \"$CLAUDE_PLUGIN_DATA\"/log`\n```\n\
                 ## Work\nWork.\n```step\nverify `\"${CLAUDE_PLUGIN_ROOT}\"/check.sh`\nretry 0\n```\n";
    let model = ModelServer::script([write("ops/check.sh", "#!/bin/sh\n"), done("ok")]);
    let user = project()
        .file("ops/skills/go/SKILL.md", skill)
        .file("ops/skills/go/word.txt", "word")
        .script("ops/check.sh", "#!/bin/sh\necho the real check; exit 1\n")
        .model(&model);
    user.run("run go --plugin-dir ops")
        .exits(1)
        .stderr_has("the real check");
    model.last().latest_has("Refused");
    assert_eq!(
        user.read(user.home().join(".local/share/skillrun/plugins/ops/log")),
        "word"
    );
}

#[test]
fn a_reference_and_a_subfolder_can_be_named() {
    let origin = project()
        .file("all/ops/skills/stamp/SKILL.md", &stamp_skill("one"))
        .git();
    origin.sh("git tag -a v1 -m v1");
    origin.write("all/ops/skills/stamp/SKILL.md", &stamp_skill("two"));
    origin.commit("Later");

    let user = project();
    user.run([
        "plugin",
        "add",
        &format!("{}#v9:all/ops", url(&origin)),
        "-y",
    ])
    .exits(2)
    .stderr_has("v9");
    user.run(["plugin", "add", &format!("{}#v1:none", url(&origin)), "-y"])
        .exits(2)
        .stderr_has("no such folder");
    user.run([
        "plugin",
        "add",
        &format!("{}#v1:all/ops", url(&origin)),
        "-y",
    ])
    .passes();
    assert_eq!(stamp(&user), "one");
}

#[test]
fn git_attributes_and_settings_change_no_byte() {
    let origin = origin().file(
        ".gitattributes",
        "* text eol=crlf filter=mark\nskills export-ignore\n",
    );
    origin.commit("Attributes");
    let user = project().home_file(
        ".gitconfig",
        "[core]\nautocrlf = true\n[filter \"mark\"]\nsmudge = touch ~/ran\n",
    );
    user.run(["plugin", "add", &url(&origin), "--yes"]).passes();
    assert_eq!(
        user.read(format!("{}/skills/stamp/SKILL.md", installed_dir(&user))),
        stamp_skill("one")
    );
    assert!(!user.exists(user.home().join("ran")));
}

#[test]
fn links_are_copied_as_files_unless_they_lead_out() {
    let origin = origin().file("shared/word.txt", "word");
    origin.sh(
        "ln -s ../../shared skills/stamp/shared && ln -s .. shared/up && ln -s nowhere dangling",
    );
    origin.commit("Links inside");
    let user = using(&origin);
    assert_eq!(
        user.read(format!(
            "{}/skills/stamp/shared/word.txt",
            installed_dir(&user)
        )),
        "word"
    );
    assert_eq!(
        user.sh(&format!("find {} -type l", installed_dir(&user))),
        ""
    );

    let user = project().home_file("private.txt", "private");
    origin.sh(&format!("ln -s {}/private.txt leak", user.home().display()));
    origin.commit("A link outside");
    user.run(["plugin", "add", &url(&origin), "--yes"])
        .exits(2)
        .stderr_has("leak is a link");
    assert_eq!(cached(&user), "");
}

#[test]
fn a_tree_that_climbs_out_of_the_repository_is_refused() {
    let origin = origin();
    origin.sh(
        "inner=$(printf '100644 blob %s\\tescaped\\n' $(echo x | git hash-object -w --stdin) | git mktree)
         top=$({ git ls-tree HEAD; printf '040000 tree %s\\t..\\n' $inner; } | git mktree)
         git update-ref HEAD $(git commit-tree $top -m Climb)",
    );
    let user = project();
    user.run(["plugin", "add", &url(&origin), "--yes"]).exits(2);
    assert_eq!(user.sh("find .. -name escaped"), "");
}

#[test]
fn a_broken_plugin_is_refused_with_the_place_and_the_cause() {
    for (file, text, cause) in [
        (
            ".claude-plugin/plugin.json",
            "{\n\"name\": }",
            "plugin.json: expected value at line 2",
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "../up"}"#,
            "can't be a name",
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"commands": "../up"}"#,
            "not a path inside the plugin",
        ),
        (
            ".claude-plugin/plugin.json",
            r#"{"hooks": "./gone.json"}"#,
            "gone.json",
        ),
        (
            "hooks/hooks.json",
            r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}"#,
            "command",
        ),
        (".mcp.json", "[]", "must be an object"),
        ("README.md", "Nothing else.", "is not a plugin"),
    ] {
        let user = project().file(format!("ops/{file}"), text);
        user.run("plugin add ./ops --yes")
            .exits(2)
            .stderr_has(cause)
            .lacks(".partial-");
        assert!(!user.exists("skillrun.lock"));
    }
}

#[test]
fn a_users_plugin_serves_every_project_unless_the_project_has_its_own() {
    let origin = origin();
    let user = project().file("ops/commands/stamp.md", &stamp_skill("project"));
    user.run(["plugin", "add", &url(&origin), "--scope", "user", "--yes"])
        .passes();
    assert!(
        !user.exists("skillrun.lock")
            && user.exists(user.home().join(".config/skillrun/skillrun.lock"))
    );
    assert_eq!(stamp(&user), "one");

    user.run("plugin add ./ops --scope user --yes")
        .exits(2)
        .stderr_has("already added");
    user.run("plugin add ./ops --yes").passes();
    assert_eq!(stamp(&user), "project");
    user.run("--no-project-config run ops:stamp").passes();
    assert_eq!(user.read("stamp.txt"), "one\n");

    let user = user.settings(json!({"enabledPlugins": {"ops": false}}));
    user.run("run ops:stamp")
        .exits(2)
        .stderr_has("there is no skill");
}
