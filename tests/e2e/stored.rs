//! What version 1 of each format stored still opens. The files in `tests/stored` are never written again.

use skillrun_runtime::{config::Host, record::Store};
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

/// The repository that the runs under `runs/` started from. Its commit has the same id as it had then.
fn repository() -> Project {
    let date = "2027-01-01T00:00:00Z";
    let project = project()
        .var("GIT_AUTHOR_DATE", date)
        .var("GIT_COMMITTER_DATE", date);
    project.sh(&format!("cp -R '{V1}/runs/base/.' ."));
    project.git()
}

/// The workspace and the state folder as release 0.1.0 left them when a run of `greet` stopped.
fn stopped(how: &str) -> Project {
    let project = repository();
    let state = [("SKILLRUN_STATE_DIR".into(), project.state().into())];
    let store = Store::new(&Host::new(&project.workspace(), state).unwrap());
    let store = store.dir().display();
    project.sh(&format!(
        "cp '{V1}/runs/{how}'/files/* .; mkdir -p '{store}'; cp -R '{V1}/runs/{how}/state/.' '{store}'"
    ));
    project
}

/// Each place where such a run can go on, with the command that does it: where it stopped, and in a clone.
fn ways_on(how: &str) -> [(Project, Vec<String>); 2] {
    let from_bundle = vec![
        "resume".into(),
        "--from".into(),
        format!("{V1}/runs/{how}/bundle"),
    ];
    [
        (stopped(how), vec!["resume".into()]),
        (repository(), from_bundle),
    ]
}

fn with(command: &[String], flags: &str) -> Vec<String> {
    [command, &flags.into_args()].concat()
}

#[track_caller]
fn assert_sent_once(project: &Project) {
    assert_eq!(project.read("../effects.log"), "Hello world!\n");
}

#[test]
fn every_view_of_a_stored_run_opens() {
    for (how, polish) in [
        ("paused", "passed"),
        ("failed", "failed"),
        ("breached", "failed"),
    ] {
        let project = stopped(how);
        assert_eq!(
            project.run("show --format json").step("polish")["status"],
            polish
        );
        project.run("runs").passes().stdout_has("greet");
        project
            .run("show --handoff")
            .passes()
            .stdout_has("`greeting.txt` (modified)");
        project.run("show --html ../page.html").passes();
        assert!(
            project.read("../page.html").contains("To do"),
            "the diff is missing"
        );
    }
}

#[test]
fn a_run_that_waits_for_approval_goes_on() {
    for (project, resume) in ways_on("paused") {
        project.run(&with(&resume, "--approve send")[..]).passes();
        assert_sent_once(&project);
    }
}

#[test]
fn a_run_that_failed_in_a_model_step_goes_on() {
    for (project, resume) in ways_on("failed") {
        let model =
            ModelServer::script([bash("echo 'Hello world!' > greeting.txt"), done("mended")]);
        let project = project.model(&model);
        project.run(&resume[..]).exits(3);
        project.run("resume --approve send").passes();
        assert_sent_once(&project);
    }
}

#[test]
fn what_a_stored_run_had_checked_is_checked_again_once_it_changes() {
    let model = ModelServer::script([bash("echo 'Bye!' > greeting.txt"), done("mended")]);
    let project = stopped("failed").model(&model);
    project.run("resume").exits(1).has("passed(write)");
    assert!(!project.exists("../effects.log"));
}

#[test]
fn a_stored_breach_stands_until_it_is_restored() {
    for (project, resume) in ways_on("breached") {
        let model = ModelServer::always(done("polished"));
        let project = project.model(&model);
        project.run(&resume[..]).exits(1).has("changed rules.txt");
        project.run("resume --restore").exits(3);
        assert_eq!(project.read("rules.txt"), "Be brief.\n");
        project.run("resume --approve send").passes();
        assert_sent_once(&project);
    }
}

#[test]
fn a_stored_run_is_rewound() {
    let project = stopped("failed");
    project.run("rewind --to polish").passes();
    assert_eq!(project.read("greeting.txt"), "Hello world\n");
    project.run("rewind --to write").passes();
    assert_eq!(project.read("greeting.txt"), "To do\n");
}

#[test]
fn a_stored_run_is_undone() {
    for how in ["paused", "failed"] {
        let project = stopped(how);
        project.run("undo").passes();
        assert_eq!(project.read("../effects.log"), "released\n");
    }
}
