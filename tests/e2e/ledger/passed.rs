//! When `passed()` looks again, and what an edit to a check's meaning does.

use skillrun_testkit::*;

use super::{RUN, runs, skill, with_skill};

const SHIP: (&str, &str) = ("ship", "require passed(test)\nrun `true`");
const PAUSE: (&str, &str) = ("pause", "approve \"Go on?\"");
const RESUME: &str = "resume --approve pause";

fn without_model(block: &str, steps: &[(&str, &str)]) -> Project {
    with_skill(block, steps, &ModelServer::script([]))
}

#[test]
fn an_ignored_product_that_a_model_overwrote_no_longer_passes() {
    for (command, status) in [("touch other", 0), ("echo bad > dist/app", 1)] {
        let model = ModelServer::script([bash(command).and(done("worked"))]);
        let build = (
            "test",
            "run `mkdir dist; echo good > dist/app`\nverify `grep good dist/app`",
        );
        let result = with_skill("", &[build, ("work", "verify true"), SHIP], &model)
            .run(RUN)
            .exits(status);
        assert_eq!(
            result.step("ship")["status"],
            if status == 0 { "passed" } else { "failed" }
        );
    }
}

#[test]
fn it_looks_again_after_anything_that_could_write() {
    let test = ("test", "verify `echo >> ../checks`");
    for (between, count) in [
        ("verify true", 1),
        ("verify `true`", 2),
        ("run `true`", 2),
        ("output text: string = `true`.stdout", 2),
    ] {
        let project = without_model("", &[test, ("between", between), SHIP]);
        project.run(RUN).passes();
        assert_eq!(runs(&project, "checks"), count, "{between}");
    }
}

#[test]
fn it_looks_again_after_a_wait() {
    let project =
        without_model("", &[("test", "verify `test -e ../up`"), PAUSE, SHIP]).file("../up", "");
    project.run(RUN).exits(3);
    project.remove("../up");
    project.run(RESUME).exits(1).has("`test` passed, but now");
}

#[test]
fn a_suite_and_a_result_stand_while_the_tree_is_unchanged() {
    for (command, suites, status) in [("mkdir dist; touch dist/app", 1, 0), ("touch other", 2, 1)] {
        let between = format!("run `{command}`");
        let config = "[commands]\ntest = \"echo >> ../suites\"";
        let again = ("again", SHIP.1);
        let project = without_model(
            "",
            &[
                ("test", "verify project.test()"),
                ("between", &between),
                SHIP,
                again,
            ],
        )
        .config(config);
        project.run(RUN).passes();
        assert_eq!(runs(&project, "suites"), suites);

        let result = ("test", "run log = `echo ok`\nverify log.stdout == \"ok\"");
        without_model("", &[result, ("between", &between), SHIP])
            .run(RUN)
            .exits(status);
    }
}

#[test]
fn a_requirement_that_the_steps_own_work_overturned_is_not_asked_again() {
    let test = (
        "test",
        "require not `test -e ../tag`\nrun `touch ../tag`\nverify `test -e ../tag`",
    );
    without_model("", &[test, ("between", "run `true`"), SHIP])
        .run(RUN)
        .passes();
}

#[test]
fn a_check_whose_def_was_edited_runs_again() {
    for exit in ["verify passed(test)", "verify true"] {
        for (edited, count, status) in [("true", 1, 0), (": edited", 2, 0), ("false", 2, 1)] {
            let block = |command: &str| {
                format!("def inner() = `echo >> ../checks; {command}`\ndef good() = inner()")
            };
            let steps = [
                ("test", "verify good()\nverify not exists(\"later\")"),
                PAUSE,
                ("exit", exit),
            ];
            let project = without_model(&block("true"), &steps);
            project.run(RUN).exits(3);
            project.write_skill("s", &skill(&block(edited), &steps));
            // The edit changes the files, so the approval is asked for again.
            project.run("resume").exits(if status == 0 { 3 } else { 1 });
            assert_eq!(runs(&project, "checks"), count, "{edited}");
            project.run(RESUME).exits(status);
        }
    }
}

#[test]
fn so_does_one_whose_project_command_was_edited() {
    let project = without_model("", &[("test", "verify project.test()"), PAUSE])
        .config("[commands]\ntest = \"true\"");
    project.run(RUN).exits(3);
    project.write("skillrun.toml", "[commands]\ntest = \"false\"");
    project
        .run(RESUME)
        .exits(1)
        .has("what its check means was edited");
}
