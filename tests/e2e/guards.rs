use skillrun_testkit::*;

use crate::{
    permissions::{attempt, refused, skill},
    project,
};

fn unrestrained() -> Project {
    project().skill("work", &skill("allowed-tools: Bash, Read, Edit, Write", ""))
}

#[test]
fn a_dangerous_command_never_starts() {
    // A stand-in that only leaves a mark, in case the guard fails.
    let start = || unrestrained().script("bin/chmod", "#!/bin/sh\ntouch ran\n");
    let calls = || vec![bash("bin/chmod -R 777 nothing")];
    let (project, results) = attempt(
        start(),
        &["--permission-mode", "bypassPermissions"],
        calls(),
    );
    assert!(results[0].text.contains("the guard `dangerous_commands`") && !project.exists("ran"));
    assert!(
        attempt(
            start().config("guards.dangerous_commands = false"),
            &[],
            calls()
        )
        .0
        .exists("ran")
    );
}

#[test]
fn secret_files_reach_the_model_through_no_tool() {
    let project = unrestrained()
        .file(".env", "TOKEN=hush")
        .file(".env.example", "TOKEN=sample")
        .file("tls.key", "TOKEN=hush");
    project.sh("ln -s .env notes.txt");
    let grep = call(
        "Grep",
        json!({"pattern": "TOKEN", "output_mode": "content"}),
    );
    let calls = vec![
        read(".env"),
        read("notes.txt"),
        bash("cat tls.*"),
        bash("grep -r TOKEN ."),
        write(".env", ""),
        read(".env.example"),
        grep,
    ];
    let (project, results) = attempt(project, &[], calls);
    assert_eq!(
        refused(&results),
        [true, true, true, true, true, false, false]
    );
    assert!(
        results[5].text.contains("sample")
            && results.iter().all(|result| !result.text.contains("hush"))
    );
    assert_eq!(project.read(".env"), "TOKEN=hush");
}

#[test]
fn the_user_can_open_one_secret_file() {
    let (_, results) = attempt(
        unrestrained().file(".env", "PORT=80"),
        &["--allow", "Read(.env)"],
        vec![read(".env")],
    );
    assert!(results[0].text.contains("PORT=80"));
}

#[test]
fn forbidden_text_is_not_written_and_the_model_learns_why() {
    let project = unrestrained()
        .config("[[guards.forbid]]\npattern = 'console\\.log'\nreason = 'Use the logger'");
    let (project, results) = attempt(
        project,
        &[],
        vec![write("a.js", "console.log(1)"), write("b.js", "log(1)")],
    );
    assert!(
        results[0].text.contains("Use the logger")
            && !project.exists("a.js")
            && project.exists("b.js")
    );
}

#[test]
fn forbidden_text_is_judged_by_the_file_that_a_call_leaves() {
    let project = unrestrained()
        .file("a.js", "console.info(1)\n")
        .file("old.js", "console.log(1) // one\n")
        .config("[[guards.forbid]]\npattern = '^console\\.log'\nreason = 'Use the logger'");
    let stray_field =
        json!({"file_path": "b.js", "content": "console.log(1)", "old_string": "console.log"});
    let calls = vec![
        call("Write", stray_field),
        edit("a.js", "info", "log"),
        edit("old.js", "one", "console.log is allowed here"),
    ];
    let (project, _) = attempt(project, &[], calls);
    assert!(!project.exists("b.js"));
    assert_eq!(project.read("a.js"), "console.info(1)\n");
    assert!(project.read("old.js").contains("allowed here"));
}

#[test]
fn a_force_push_is_refused_where_the_branch_cannot_be_read() {
    // What a repository with `--ref-format=reftable` has in the place of its branch.
    let project = unrestrained()
        .git()
        .file(".git/HEAD", "ref: refs/heads/.invalid\n");
    let (_, results) = attempt(project, &[], vec![bash("git push -f")]);
    assert!(results[0].text.contains("dangerous_commands"));
}

#[test]
fn a_broken_forbidden_pattern_stops_the_run() {
    let project = unrestrained()
        .config("[[guards.forbid]]\npattern = '('\nreason = ''")
        .model(&ModelServer::script([]));
    project
        .run("run work")
        .exits(2)
        .stderr_has("`guards.forbid`");
}

#[test]
fn each_edit_is_verified() {
    let model = ModelServer::script([write("a", "wrong"), edit("a", "wrong", "right"), done("")]);
    let project = unrestrained()
        .config("guards.verify_after_edit = 'grep -q right a || { echo still $(cat a); exit 1; }'")
        .model(&model);
    project.run("run work").passes();
    model.request(1).latest_has("still wrong");
    assert!(!model.request(2).latest().contains("fails after this edit"));
}
