//! A plugin runs only as the bytes that its lock file pins.

use super::*;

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
fn a_lock_file_cannot_lead_away_from_the_source() {
    let origin = origin();
    let user = project();
    user.run(["plugin", "add", &url(&origin), "--yes"]).passes();
    let lock = user.read("skillrun.lock");
    let elsewhere = lock.replace("location = \"", "location = \"./elsewhere/");
    assert_ne!(lock, elsewhere);
    user.write("skillrun.lock", &elsewhere);
    for command in ["plugin install", "run ops:stamp"] {
        user.run(command).exits(2).has("skillrun plugin update ops");
    }
}
