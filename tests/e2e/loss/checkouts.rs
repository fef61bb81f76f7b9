//! `rewind` puts back what git had checked out and staged, in the workspace and nowhere else.

use super::*;

/// A repository whose skill `job` runs `../step.sh` as the step `work`, and then waits.
fn with_step(script: &str) -> Project {
    let skill = "## Work\n```step\nrun `bash -e \"$STEP\"`\nidempotent\n```\n## Wait\n```step\napprove \"Go?\"\n```\n";
    let project = project()
        .skill("job", skill)
        .file("../step.sh", script)
        .file("api/f", "one\n")
        .file("web/f", "one\n")
        .file(".gitignore", "*.db\nHANDOFF.md\n")
        .git();
    project.sh("git config --global protocol.file.allow always");
    let step = project.root().join("step.sh");
    project.var("STEP", step)
}

const GIT_STATE: &str =
    "git log --format=%s; git branch --show-current; git status --short; git ls-files -t --stage";

/// Returns what the rewind printed.
#[track_caller]
fn assert_taken_back(project: &Project, state: &str) -> Output {
    let before = project.sh(state);
    project.run("run job").exits(3);
    assert_ne!(project.sh(state), before);
    let rewind = project.run("rewind --to work").passes();
    assert_eq!(project.sh(state), before);
    rewind
}

/// Adds the submodule `lib`, whose origin then gets a second commit.
fn add_submodule(project: &Project) {
    project.sh(
        "git config --global user.name Ana; git config --global user.email ana@example.com; \
         git init -q -b main ../lib; (cd ../lib; echo 1 > l; git add l; git commit -qm One); \
         git submodule -q add \"$PWD/../lib\" lib; git commit -qm Lib; \
         cd ../lib; echo 2 > l; git commit -qam Two",
    );
}

#[test]
fn the_index_is_as_it_was_and_what_was_staged_is_kept() {
    let project = with_step("echo bad > bad; git add -A; git rm -q web/f; rm bad");
    project.sh("echo staged > api/f; git add api/f; echo unstaged > api/f");
    assert_taken_back(&project, GIT_STATE).has("what was staged under refs/skillrun/rewound/");
    assert_eq!(
        project.sh("git show \"$(git for-each-ref --format='%(refname)' refs/skillrun):bad\""),
        "bad"
    );
}

#[test]
fn what_was_staged_before_a_commit_is_staged_again() {
    let project = with_step("git commit -qm Later");
    project.sh("echo staged > api/f; git add api/f");
    assert_taken_back(&project, GIT_STATE);
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    let project = with_step("git merge -q other");
    project.sh(
        "git switch -qc other; echo two | tee api/f web/f; git commit -qam Two; git switch -q main; \
         git sparse-checkout set api .claude",
    );
    assert_taken_back(&project, GIT_STATE);
}

#[test]
fn an_ignored_file_that_was_added_by_force_stays() {
    let project = with_step("git add -f local.db").file("local.db", "rows");
    assert_taken_back(&project, &format!("{GIT_STATE}; cat local.db"));
}

#[test]
fn a_submodule_goes_back_and_can_be_updated_again() {
    let project = with_step("git submodule -q update --init --remote");
    add_submodule(&project);
    assert_taken_back(&project, &format!("{GIT_STATE}; cd lib; {GIT_STATE}"));
    project.run("resume").exits(3);
    assert_eq!(project.read("lib/l"), "2\n");
}

#[test]
fn a_new_repository_can_be_made_again() {
    for step in [
        "git submodule -q update --init; test -e lib/l",
        "git clone -q ../lib clone",
    ] {
        let project = with_step(step);
        add_submodule(&project);
        project.sh("git submodule -q deinit -f lib");
        assert_taken_back(&project, "ls -A . lib | grep -v HANDOFF");
        project.run("resume").exits(3);
    }
}

/// Runs `job` in `api`.
fn run_in_subfolder(script: &str) -> Project {
    let project = with_step(script);
    project
        .run("-C api run ../.claude/skills/job/SKILL.md")
        .exits(3);
    project
}

#[test]
fn commits_and_staged_files_outside_the_workspace_stay() {
    let project = run_in_subfolder("echo two > f; git add f");
    project.sh(
        "echo mine > web/f; git commit -qm Mine web/f; echo staged > web/f; git add web/f; echo later > web/f",
    );
    project.run("-C api rewind --to work").passes();
    assert_eq!(
        project.sh("git log -1 --format=%s; git status --short; git show :web/f"),
        "Mine\nMM web/f\nstaged"
    );
}

#[test]
fn a_subfolders_commits_go_back_unless_others_would_too() {
    let project = run_in_subfolder("echo two > f; git commit -qm Work f");
    project.sh("echo mine > web/f; git commit -qam Mine");
    let before = project.sh(GIT_STATE);
    project
        .run("-C api rewind --to work")
        .exits(2)
        .has("web/f, outside the workspace");
    assert_eq!(project.sh(GIT_STATE), before);

    project.sh("git reset -q --soft HEAD~");
    project.run("-C api rewind --to work").passes();
    assert_eq!(
        project.sh("git rev-list --count HEAD; git status --short"),
        "1\nM  web/f"
    );
}
