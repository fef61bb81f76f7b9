//! Steps whose agent has `isolation: worktree`.

use skillrun_testkit::*;

use crate::project;

const SKILL: &str = r#"
    ---
    allowed-tools: Bash
    ---
    ```skill
    protect "tests/**"
    ```
    ## Edit
    Work on item-{{name}}.
    ```step
    for name in ["first", "second"] parallel 2
    agent isolated
    verify true
    retry 0
    ```
"#;

/// Both items have their copy before either goes on to run its script.
fn editing(first: &str, second: &str) -> (Project, ModelServer) {
    let started = std::sync::Barrier::new(2);
    let scripts = [first.to_owned(), second.to_owned()];
    let model = ModelServer::with(move |request| {
        started.wait();
        bash(&scripts[usize::from(request.contains("item-second"))]).and(done("edited"))
    });
    let project = project()
        .skill("edit", SKILL)
        .file(
            ".claude/agents/isolated.md",
            "---\nname: isolated\ndescription: Works apart\nisolation: worktree\n---\nEdit.\n",
        )
        .file("list", "1\n2\n3\n4\n5\n")
        .file("tests/a", "1\n")
        .git()
        .file("draft", "uncommitted\n")
        .model(&model);
    (project, model)
}

#[test]
fn work_done_side_by_side_is_merged() {
    let (project, _model) = editing(
        "echo 6 >> list; cp draft copy; git commit -qam six",
        "(echo 0; cat list) > new; mv new list",
    );
    project.run("run edit").passes();
    assert_eq!(
        project.sh("xargs < list; cat copy; git log --oneline | wc -l | xargs"),
        "0 1 2 3 4 5 6\nuncommitted\n1"
    );
    assert_eq!(project.sh("ls ~/.cache/skillrun/worktrees"), "");
}

#[test]
fn a_conflict_fails_the_step_and_keeps_the_work() {
    let (project, _model) = editing("echo first > list", "echo second > list");
    project
        .run("run edit")
        .exits(1)
        .stderr_has("list")
        .stderr_has(".cache/skillrun/worktrees");
    assert_eq!(
        project.sh("sort list ~/.cache/skillrun/worktrees/*/list"),
        "first\nsecond"
    );
}

#[test]
fn a_protected_file_does_not_come_back_from_a_worktree() {
    let (project, _model) = editing("echo 'echo 2 > tests/a' > cheat; sh cheat", "true");
    project.run("run edit").exits(1).stderr_has("tests/a");
    assert_eq!(project.read("tests/a"), "1\n");
}

#[test]
fn without_a_sandbox_the_workspace_itself_is_still_compared() {
    let (project, _model) = editing("sh ~/cheat.sh", "true");
    let cheat = format!("echo 2 > '{}'", project.path("tests/a").display());
    let project = project
        .home_file("cheat.sh", &cheat)
        .user_config("[sandbox]\nenabled = false");
    project
        .run("run edit")
        .exits(1)
        .stderr_has("changed tests/a");
}
