//! What version 1 of each format stored still opens. The files in `tests/stored` are never written again.

use skillrun_testkit::*;

use crate::project;

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1");

#[test]
fn a_journal_is_read_whole() {
    let project = project().skill("any", "## A\n```step\nverify true\n```\n");
    project.run("run any").passes();
    project.sh(&format!(
        "cp '{V1}/journal.jsonl' ../state/workspaces/*/runs/*/"
    ));
    let shown = project.run("show --format json");
    let steps = [
        ("write", "passed"),
        ("stamp", "passed"),
        ("stamp[1]", "passed"),
        ("stamp[2]", "passed"),
        ("send", "paused"),
    ];
    shown.steps_are(&steps);
    assert_eq!(
        (&shown.step("write")["outputs"], &shown.json()["num_turns"]),
        (&json!({"words": 2}), &json!(2))
    );
}

#[test]
fn a_bundle_is_resumed() {
    let project = project().file("rules.txt", "Be brief.\n");
    project.sh(&format!(
        "mkdir -p .claude/skills; cp '{V1}/greet.md' .claude/skills"
    ));
    project
        .run([
            "resume",
            "--from",
            &format!("{V1}/bundle"),
            "--approve",
            "send",
        ])
        .passes();
    assert_eq!(
        [project.read("sent.txt"), project.read("stamps")],
        ["Hello world\n", "1\n2\n"]
    );
}

#[test]
fn a_lock_file_is_installed() {
    let project = project();
    project.sh(&format!("cp -R '{V1}/locked/.' ."));
    project.run("plugin install").passes();
    project.run("run ops:stamp").passes();
    assert!(project.exists("stamped"));
}
