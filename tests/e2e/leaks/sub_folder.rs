//! A repository's settings hold in its sub-folders.

use skillrun_testkit::*;

use super::model_step;
use crate::{project, tools::Outcome};

/// Runs a model step in `app/`, and gives what each call returned.
#[track_caller]
fn results_in_app<const N: usize>(
    project: Project,
    tools: &str,
    calls: [Turn; N],
) -> (Project, [ToolResult; N]) {
    let model = ModelServer::script(calls.into_iter().chain([done("")]));
    let project = project
        .skill("work", &model_step(tools, "verify `true`"))
        .file("app/main.txt", "")
        .git()
        .model(&model);
    project.run("-C app run work").passes();
    (
        project,
        std::array::from_fn(|n| model.request(n + 1).result().clone()),
    )
}

#[test]
fn the_roots_deny_rules_hold_with_their_paths_from_the_root() {
    let deny = [
        "Bash(touch forbidden)",
        "Edit(/app/locked.txt)",
        "Edit(app/gen/**)",
        "Edit(/root-only.txt)",
    ];
    let project = project().settings(json!({"permissions": {"deny": deny}}));
    let calls = [
        bash("touch forbidden"),
        write("locked.txt", ""),
        write("gen/a", ""),
        bash("touch fine"),
        write("root-only.txt", ""),
    ];
    let (project, [refused @ .., _, _]) = results_in_app(project, "Bash, Write", calls);
    refused
        .iter()
        .for_each(|result| result.fails_with("deny rule"));
    assert!(
        project.exists("app/fine")
            && project.exists("app/root-only.txt")
            && !project.exists("app/forbidden")
    );
}

#[test]
fn the_roots_hooks_run_at_the_root_and_their_scripts_are_protected() {
    let hooks = ["app/guard.sh", "\"$CLAUDE_PROJECT_DIR\"/tools/note.sh"]
        .map(|command| json!({"type": "command", "command": command}));
    let project = project()
        .script(
            "app/guard.sh",
            "#!/bin/sh\nif grep -q forbidden; then echo not here >&2; exit 2; fi",
        )
        .script("tools/note.sh", "#!/bin/sh\ntouch ../noted")
        .settings(json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}}));
    let calls = [
        bash("touch forbidden"),
        write("guard.sh", ""),
        bash("touch fine"),
    ];
    let (project, [blocked, rewritten, fine]) = results_in_app(project, "Bash, Write", calls);
    blocked.fails_with("not here");
    rewritten.fails_with("may not be changed");
    fine.is("(no output)");
    assert!(project.exists("../noted"));
    project
        .run("-C app doctor")
        .has("2 command hooks, with no script or program missing");
}

#[test]
fn the_roots_guards_hold_beside_the_sub_folders_own() {
    let project = project()
        .config("[guards]\nverify_after_edit = 'test -d app'\nforbid = [{pattern = 'TODO', reason = 'finish it', paths = ['app/src/**']}]")
        .file("app/skillrun.toml", "[guards]\nforbid = [{pattern = 'XXX', reason = 'name it'}]");
    let calls = [
        write("src/a", "TODO"),
        write("b", "XXX"),
        write("c", "TODO"),
    ];
    let (_, [outer, own, elsewhere]) = results_in_app(project, "Write", calls);
    outer.fails_with("finish it");
    own.fails_with("name it");
    assert!(
        !elsewhere.is_error && !elsewhere.text.contains("fails after"),
        "{elsewhere:?}"
    );
}

#[test]
fn the_roots_commands_are_not_the_sub_folders() {
    let project = project()
        .config("[commands]\ndeploy = 'touch deployed'")
        .skill(
            "work",
            "## Ship\n```step\nrun project.command(\"deploy\")\n```\n",
        )
        .file("app/main.txt", "")
        .git();
    project.run("-C app run work").exits(2).has("deploy");
    project.run("run work").passes();
}

#[test]
fn the_roots_mcp_server_starts_at_the_root() {
    let servers = json!({"mcpServers": {"fake": {"command": "bash", "args": ["tools/server.sh"]}}});
    let project = project()
        .file("tools/server.sh", crate::mcp_client::SERVER)
        .file(".mcp.json", &servers.to_string());
    let (_, [answer]) = results_in_app(
        project,
        "mcp__fake",
        [call("mcp__fake__echo", json!({"text": "hello"}))],
    );
    answer.is("hello");
}

#[test]
fn the_hooks_of_the_roots_plugins_run() {
    let hook = json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": "echo not today >&2; exit 2"}]}]);
    let project = project().file(
        "audit/hooks/hooks.json",
        &json!({"hooks": {"PreToolUse": hook}}).to_string(),
    );
    project.run("plugin add ./audit --yes").passes();
    let (project, [blocked]) = results_in_app(project, "Bash", [bash("touch a")]);
    blocked.fails_with("not today");
    project.sh("rm -r ~/.cache");
    project
        .run("-C app run work")
        .exits(2)
        .has("in that folder");
}

#[test]
fn the_roots_sql_guard_holds_where_its_migrations_are_in_reach() {
    for (folder, is_guarded) in [("app/db", true), ("db", false)] {
        let project = project()
            .config(&format!("[guards.sql]\nmigrations = '{folder}/*.sql'"))
            .file(format!("{folder}/1.sql"), "create table users (id int);");
        let calls = [
            write("a.sql", "select id from users;"),
            write("b.sql", "select age from users;"),
        ];
        let (_, results) = results_in_app(project, "Write", calls);
        assert_eq!(results.map(|result| result.is_error), [false, is_guarded]);
    }
}

#[test]
fn a_new_repository_can_not_hide_the_roots_settings() {
    let model = ModelServer::script([bash("git init -q").and(done(""))]);
    let project = project()
        .skill("work", &model_step("Bash", "verify `true`"))
        .file("app/main.txt", "")
        .git()
        .model(&model);
    project.run("-C app run work").exits(1).has(".git/HEAD");
}
