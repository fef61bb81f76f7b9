//! Where a plugin comes from, and what is copied from there.

use super::*;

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
