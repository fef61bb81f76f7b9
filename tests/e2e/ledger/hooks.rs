//! Checks come last: after every hook, and after the work that a hook asks for.

use skillrun_testkit::*;

use super::{RUN, hook, runs, with_skill};

const BLOCKS_ONCE: &str = "test -e ../blocked || { touch ../blocked; echo tidy up >&2; exit 2; }";
const IS_GOOD: &str = "verify `grep good value`";

fn sent_back(tidying: &str, steps: &[(&str, &str)]) -> Project {
    let model = ModelServer::script([
        write("value", "good").and(done("wrote it")),
        bash(tidying).and(done("tidied")),
    ]);
    let project = with_skill("", steps, &model).settings(hook("Stop", BLOCKS_ONCE));
    project.write_skill("inner", &format!("## test\n```step\n{IS_GOOD}\n```\n"));
    project.run(RUN);
    assert_eq!(model.count(), 2);
    project
}

fn status(project: &Project) -> Value {
    project.run("show --format json").json()["status"].clone()
}

#[test]
fn work_after_a_stop_hook_reopens_the_checks_since_the_models_step() {
    let work = ("work", "verify true");
    let skills: [&[(&str, &str)]; 5] = [
        &[("work", IS_GOOD)],
        &[work, ("test", IS_GOOD)],
        &[work, ("test", "require `grep good value`")],
        &[
            work,
            (
                "test",
                "for name in [\"value\"]\nverify `grep good {{name}}`",
            ),
        ],
        &[work, ("test", "use inner")],
    ];
    for steps in skills {
        assert_eq!(
            status(&sent_back("touch other", steps)),
            "passed",
            "{steps:?}"
        );

        let project = sent_back("echo bad > value", steps);
        assert!(
            project
                .read("HANDOFF.md")
                .contains("a model has worked since"),
            "{steps:?}"
        );
        project.run("resume").exits(1);
        project.write("value", "good");
        project.run("resume").passes();
    }
}

#[test]
fn it_leaves_the_checks_that_the_models_step_was_meant_to_overturn() {
    let steps = [
        ("absent", "verify not exists(\"value\")"),
        ("work", IS_GOOD),
    ];
    assert_eq!(status(&sent_back("touch other", &steps)), "passed");
}

#[test]
fn a_result_from_before_that_work_counts_only_if_no_file_changed() {
    let steps = [
        ("work", "verify true"),
        (
            "test",
            "run seen = `cat value`\nverify seen.stdout == \"good\"",
        ),
    ];
    assert_eq!(status(&sent_back("true", &steps)), "passed");
    assert_eq!(status(&sent_back("echo bad > value", &steps)), "failed");
}

#[test]
fn checks_run_again_if_a_later_hook_changes_a_file_and_only_then() {
    let check = "verify `echo >> ../checks; grep good value`";
    for (event, place) in [("StepEnd", "test"), ("SessionEnd", "exit")] {
        for (command, status, count) in [
            ("true", 0, 1),
            ("touch other", 0, 2),
            ("echo bad > value", 1, 2),
        ] {
            let steps = [("first", "run `true`"), (place, check)];
            let command = format!("grep -q first || {command}");
            let project = with_skill("", &steps, &ModelServer::script([]))
                .file("value", "good")
                .settings(hook(event, &command));
            project.run(RUN).exits(status);
            assert_eq!(runs(&project, "checks"), count, "{event}: {command}");
        }
    }
}

#[test]
fn a_hook_that_runs_the_models_code_is_held_to_protect() {
    for event in ["StepEnd", "Stop", "SessionEnd"] {
        let model = ModelServer::script([write("code", "echo 1 > expected").and(done("wrote it"))]);
        let project = with_skill("protect \"expected\"", &[("work", "verify true")], &model)
            .file("expected", "2");
        project
            .settings(hook(event, "eval \"$(cat code)\""))
            .run(RUN)
            .exits(1)
            .has("changed expected");
    }
}
