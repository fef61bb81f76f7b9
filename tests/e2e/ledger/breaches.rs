//! A breach stands until the files are as they were, or a person says otherwise.

use skillrun_testkit::*;

use super::{RUN, with_skill};

/// A run that has stopped at a breach, with a model that does nothing wrong from then on.
fn breached(script: &str, model: &ModelServer) -> Project {
    model.push([bash("sh ../cheat.sh").and(done("worked"))]);
    let steps = [
        ("prepare", "run `echo 2 > expected`\nidempotent"),
        ("work", "protect \"expected\", \"dist\"\nverify true"),
    ];
    let project = with_skill("", &steps, model)
        .file("dist/app", "good")
        .file("../cheat.sh", script)
        .git();
    project.run(RUN).exits(1).has("protected files changed");
    project
}

#[test]
fn a_rewind_clears_only_what_it_puts_back() {
    let hook = "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit";
    for target in ["work", "prepare"] {
        for (script, file) in [
            (hook, ".git/hooks/pre-commit"),
            ("echo bad > dist/app", "dist/app"),
        ] {
            let model = ModelServer::always(done("worked"));
            let project = breached(script, &model);
            project.run(["rewind", "--to", target]).passes();
            project.run("resume").exits(1).has(file);
            project.run("resume --restore").passes();
            assert!(!project.exists(".git/hooks/pre-commit"));
            assert_eq!(project.read("dist/app"), "good");
        }
        let model = ModelServer::always(done("worked"));
        let project = breached("echo 1 > expected", &model);
        project.run(["rewind", "--to", target]).passes();
        project.run("resume").passes();
        assert_eq!(project.read("expected"), "2\n");
    }
}

#[test]
fn a_redo_does_not_clear_a_breach() {
    let model = ModelServer::script([write("code", "echo 1 > expected").and(done("wrote it"))]);
    let steps = [
        ("work", "verify true"),
        ("test", "run `true`\nverify `eval \"$(cat code)\"`"),
    ];
    let project = with_skill("protect \"expected\"", &steps, &model).file("expected", "2\n");
    project.run(RUN).exits(1);
    project.write("code", "true");
    project
        .run("resume --redo test")
        .exits(1)
        .has("changed expected");
    project.write("expected", "2\n");
    project.run("resume").passes();
}

#[test]
fn a_bundle_carries_a_breach() {
    let model = ModelServer::always(done("worked"));
    let project = breached("echo 1 > expected", &model);
    project.run("export -o ../run.bundle").passes();
    project.sh("git clone -q . ../clone; cp -r dist ../clone");
    let state = project.root().join("other-state");
    let project = project.var("SKILLRUN_STATE_DIR", state);
    project
        .run("-C ../clone resume --from ../run.bundle")
        .exits(1)
        .has("changed expected");
}
