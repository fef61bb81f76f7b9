use super::*;

fn by_hand() -> Project {
    let text = "```skill\ninput version: string = \"2.0\"\n```\n## Post\nPost {{version}} on the status page.\n\
                ```step\nmanual\nrequire not exists(\"posted\")\nverify exists(\"posted\")\n```\n";
    project().skill("s", text).git()
}

#[test]
fn a_manual_step_waits_for_its_person_whose_changes_do_not_void_it() {
    let project = by_hand();
    let output = project.run("run s --format json").exits(3);
    assert_eq!(
        output.json()["pending"][0]["prompt"],
        "Post\n\nPost 2.0 on the status page."
    );
    project.write("posted", "");
    project.run("resume").exits(3);
    project.run("resume --approve post").passes();
}

#[test]
fn a_person_s_word_is_checked_too() {
    let project = by_hand();
    project.run("run s").exits(3);
    project.run("resume --approve post").exits(1);
    project.run("resume").exits(3).has("It has not passed");
    project.run("resume --reject post").exits(1).has("rejected");
}

#[test]
fn approve_pending_never_answers_a_manual_step() {
    let project = by_hand();
    project.run("run s").exits(3);
    project.run("export -o ../run.bundle").passes();
    project
        .run("resume --from ../run.bundle --approve-pending")
        .exits(3);
}

#[test]
fn a_decision_is_recorded_with_who_when_and_why_and_its_question_is_shown_whole() {
    let question = format!("{}THE END?", "A long question. ".repeat(100));
    let approve = format!("approve \"{question}\"");
    let project = runbook("", &[("Go", &approve), ("Stop", "verify false")])
        .var("GITHUB_ACTOR", "release-bot");
    project.run("run s").exits(3).has(&question);
    assert!(project.read("HANDOFF.md").contains(&question));
    let output = project.run([
        "resume",
        "--approve",
        "go",
        "--by",
        "on-call",
        "--reason",
        "change 7",
        "--format",
        "json",
    ]);
    let decision = &output.json()["decisions"][0];
    for (field, value) in [
        ("step", "go"),
        ("kind", "approved"),
        ("actor", "release-bot"),
        ("by", "on-call"),
        ("reason", "change 7"),
    ] {
        assert_eq!(decision[field], value);
    }
    assert!(decision["at"].as_str().unwrap().ends_with('Z'));
    assert!(
        project
            .read("HANDOFF.md")
            .contains("Approved by on-call (as release-bot): change 7")
    );
}

#[test]
fn a_rejection_stands_although_the_checks_have_come_to_hold() {
    let project = by_hand();
    project.run("run s").exits(3);
    project.run("resume --approve post").exits(1);
    project.run("resume").exits(3);
    project.write("posted", "");
    project.run("resume --reject post").exits(1).has("rejected");
}

#[test]
fn work_that_is_done_again_gets_its_whole_wait_again() {
    let block = "manual\nwait until log(\"asked\") and false every 100ms max 1s";
    let project = runbook("", &[("Post", block)]);
    project.run("run s").exits(3);
    project.run("resume --approve post").exits(1);
    project.run("resume").exits(3);
    let again = project.run("resume --approve post --format stream-json");
    let events = again.exits(1).json_lines();
    let waits = events.iter().filter(|it| it["type"] == "wait_started");
    let time = |text: &Value| text.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let resumed = time(&events[0]["at"]);
    let is_whole = |wait: &Value| time(&wait["until"]).duration_since(resumed).as_secs() >= 1;
    assert_eq!(Vec::from_iter(waits.map(is_whole)), [true]);
}

#[test]
fn a_backup_is_not_taken_again_after_a_person_s_migration() {
    let steps = [
        ("Backup", "idempotent\nrun `date > backup`"),
        ("Migrate", "manual"),
    ];
    let here = runbook("", &steps).file(".gitignore", "backup\n").git();
    here.run("run s").exits(3);
    here.run("export -o ../run.bundle").has("--redo backup");
    let there = project();
    there.sh(&format!("git clone -q '{}' .", here.workspace().display()));
    let resume = format!(
        "resume --from {}/run.bundle --approve migrate",
        here.root().display()
    );
    there.run(&*resume).exits(2).has("--assume-done backup");
    there.run(resume + " --assume-done backup").passes();
    assert!(!there.exists("backup"));
}

#[test]
fn a_run_that_was_undone_waits_for_nobody() {
    let steps = [
        ("Deploy", "run log(\"up\")\nundo log(\"down\")"),
        ("Gate", "approve \"Go on?\""),
    ];
    let project = runbook("", &steps);
    project.run("run s").exits(3);
    let result = project.run("undo --format json").passes().json();
    assert_eq!(result["pending"], json!([]));
}

#[test]
fn a_manual_step_that_was_rejected_must_meet_its_requirements_again() {
    let project = runbook("", &[("Wipe", "manual\nrequire exists(\"backup\")")]).file("backup", "");
    project.run("run s").exits(3);
    project.run("resume --reject wipe").exits(1);
    project.remove("backup");
    project.run("resume").exits(1).has("backup");
    project.write("backup", "");
    project.run("resume").exits(3);
    project.remove("backup");
    project.run("resume --approve wipe").passes();
}
