//! A person's own work is not delivered with a run's.

use skillrun_testkit::*;

use super::{Remote, doing, export};

/// Changes `kept`, and fails until `../ok` is there.
fn gated() -> Remote {
    Remote::with(&(doing("echo 2 >> kept") + "## Gate\n```step\nrequire `test -f ../ok`\n```\n"))
}

/// A checkout whose run has failed, and would now pass.
fn stopped(remote: &Remote, flags: &str) -> Project {
    let clone = remote.workplace();
    clone.run(format!("run s --pr --branch=b {flags}")).exits(1);
    clone.file("../ok", "")
}

const COMMIT_MINE: &str = "echo x > mine; git add mine; git commit -qm Mine";

#[test]
fn an_edit_that_git_is_told_not_to_see_is_not_delivered() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let hide = format!("echo hunter2 >> kept; git update-index {flag} kept");
        let remote = Remote::with(&doing("echo 2 >> kept"));
        let clone = remote.checkout();
        clone.sh(&hide);
        clone.run("run s --pr").exits(1).stderr_has("private edits");
        remote
            .checkout()
            .run(export(&clone))
            .exits(2)
            .stderr_has("private edits");
        assert!(
            !clone
                .sh("gzip -dc ../run.bundle | tr -cd '[:print:]'")
                .contains("hunter2")
        );
        assert!(remote.branches().is_empty());

        let remote = Remote::with(&doing("touch new"));
        let clone = remote.checkout();
        clone.sh(&hide);
        clone.run("run s --pr --branch=b").passes();
        assert_eq!(remote.git("diff --name-only main b"), "new");
    }
}

#[test]
fn a_run_that_delivers_is_resumed_only_in_a_clean_clone() {
    let remote = gated();
    let worker = stopped(&remote, "");
    let resume = export(&worker).replace("publish", "resume");
    let clone = remote.checkout().file("../ok", "").file("notes", "mine");
    clone
        .run(resume.as_str())
        .exits(2)
        .stderr_has("clean checkout")
        .stderr_has("notes");
    assert_eq!(clone.read("kept"), "kept\n");
    clone.remove("notes");
    clone.run(resume).passes();
    assert_eq!(remote.git("diff --name-only main b"), "kept");
}

#[test]
fn commits_made_while_the_run_was_stopped_are_refused_unless_they_were_pulled() {
    let remote = gated();
    let clone = stopped(&remote, "");
    clone.sh(&format!("git switch -qc private; {COMMIT_MINE}"));
    clone
        .run("resume")
        .exits(2)
        .stderr_has("while the run was stopped");
    assert!(remote.branches().is_empty());

    remote.add_commit("main", "theirs");
    clone.sh("git switch -q main; git pull -q");
    clone.run("resume").passes();
    assert_eq!(remote.git("diff --name-only main b"), "kept");
}

#[test]
fn a_file_made_while_the_run_was_stopped_is_delivered_only_if_it_is_staged() {
    let remote = gated();
    let clone = stopped(&remote, "")
        .file("notes", "mine")
        .file("fix", "help");
    clone.run("resume").exits(2).stderr_has("fix, notes");
    clone.sh("git add fix; mv notes ..; echo help >> kept");
    clone.run("resume").passes();
    assert_eq!(remote.git("diff --name-only main b"), "fix\nkept");
    assert_eq!(remote.git("show b:kept"), "kept\n2\nhelp");
}

#[test]
fn the_runs_own_reports_are_no_part_of_its_change() {
    let remote = gated();
    let clone = stopped(&remote, "--junit report.xml");
    clone
        .run("show --html page.html --junit again.xml")
        .passes();
    clone.run("resume").passes();
    assert_eq!(remote.git("diff --name-only main b"), "kept");
}

#[test]
fn commits_made_after_the_run_passed_stay_behind() {
    let remote = Remote::with(&doing(
        "echo 1 > one; git add one; git commit -qm One; echo 2 > kept",
    ));
    let worker = remote.workplace();
    worker.run("run s").passes();
    worker.sh(&format!(
        "git stash -q; git switch -qc private; {COMMIT_MINE}; git tag mine"
    ));
    let publish = export(&worker) + " --branch=b --tags";
    remote.checkout().run(publish).passes();
    assert_eq!(remote.git("log --format=%s main..b"), "s\nOne");
    assert_eq!(remote.git("diff --name-only main b"), "kept\none");
    assert_eq!(remote.git("tag"), "");
}
