//! A resume does not build on work that was taken back while the run was stopped.

use super::*;

const FIX: &str = "run `echo fixed > app; echo new > added`\nverify `grep -q fixed app`";
const BLOCKED: &str = "require `test -e ../ok`\nrun `echo shipped >> ../log`";

/// A run of these steps that has failed, and whose cause is gone.
fn stopped(prepare: &str, steps: &[(&str, &str)]) -> Project {
    let project = project()
        .skill("s", &skill("", steps))
        .file("app", "broken\n")
        .file("other", "one\n")
        .git();
    project.sh(prepare);
    project.run(RUN).exits(1);
    project.file("../ok", "")
}

fn fixed() -> Project {
    stopped("", &[("fix", FIX), ("ship", BLOCKED)])
}

#[test]
fn work_that_is_gone_stops_every_resume_until_it_is_back() {
    let project = fixed();
    project.sh("git stash -q");
    for _ in 0..2 {
        project
            .run("resume")
            .exits(2)
            .has("the work of `fix`")
            .has("passed: app\n")
            .lacks("rewind");
    }
    assert!(!project.exists("../log"));
    project.sh("git stash pop -q");
    project.run("resume").passes();
}

#[test]
fn a_person_restores_the_work_or_does_without_it() {
    for (flag, is_back) in [("--restore", true), ("--accept-changes", false)] {
        let project = fixed();
        project.remove("added");
        project.run("resume").exits(2).has(flag);
        project.run(["resume", flag]).passes();
        assert_eq!(project.exists("added"), is_back);
    }
}

#[test]
fn a_file_that_had_uncommitted_changes_counts_as_put_back_at_its_commit() {
    let project = stopped("echo mine > app", &[("fix", FIX), ("ship", BLOCKED)]);
    project.sh("git checkout -q app");
    project.run("resume").exits(2).has("the work of `fix`");
}

#[test]
fn a_rewind_does_the_work_again() {
    let fix = format!("{FIX}\nverify changed(\"app\")\nidempotent");
    let project = stopped("", &[("fix", &fix), ("ship", BLOCKED)]);
    project.sh("git stash -q");
    project.run("resume").exits(2).has("rewind --to fix");
    project.run("rewind --to fix").passes();
    project.run("resume").passes();
    assert_eq!(project.read("app"), "fixed\n");
}

#[test]
fn a_run_that_was_killed_goes_by_its_last_snapshot() {
    let fix = format!("{FIX}\nverify changed(\"app\")");
    let project = stopped("", &[("fix", &fix), ("ship", BLOCKED)]);
    project.sh(
        "journal=$(echo ../state/workspaces/*/runs/*/*.jsonl); sed '$d' $journal > ../cut; cp ../cut $journal; \
         git stash -q",
    );
    project.run("resume").exits(2).has("the work of `fix`");
    project.sh("git stash pop -q");
    project.run("resume").passes();
}

#[test]
fn a_breach_does_not_hide_it() {
    let model = ModelServer::script([
        write("plan", "echo bad > expected").and(bash("sh plan")),
        done("worked"),
    ]);
    let steps = [("fix", FIX), ("work", "verify true\nretry 0")];
    let project = with_skill("protect \"expected\"", &steps, &model)
        .file("app", "broken\n")
        .git();
    project.run(RUN).exits(1);
    project.sh("git stash -q");
    project.run("resume").exits(2).has("expected");
    project.remove("expected");
    project.run("resume").exits(2).has("the work of `fix`");
}

#[test]
fn fixes_by_hand_go_on() {
    let project = fixed();
    project.sh("echo better >> app; echo two > other; git commit -qam Mine");
    project.run("resume").passes();
}

#[test]
fn the_failed_steps_own_changes_may_be_taken_back() {
    let mess = "run `test -e ../ok || { echo mess | tee app other junk; false; }`\nverify not changed(\"junk\")";
    let project = stopped("", &[("fix", FIX), ("ship", mess)]);
    project.sh("echo fixed > app; git checkout -q other; rm junk");
    project.run("resume").passes();
}

#[test]
fn the_run_may_take_back_its_own_work() {
    let steps = [
        ("lock", "run `touch lock`\nverify changed(\"lock\")"),
        ("unlock", "run `rm lock`"),
        ("ship", BLOCKED),
    ];
    let project = stopped("", &steps);
    project.write("other", "two\n");
    project.run("resume").passes();
}
