//! Masks sit at the edges: checks and commands get the real bytes, and the record never does.

use skillrun_testkit::*;

use super::{RUN, with_skill};

const TOKEN: &str = "tok-zqxjwvk";
const PAUSE: (&str, &str) = ("pause", "approve \"Go on?\"");

fn with_secret(steps: &[(&str, &str)], model: &ModelServer) -> Project {
    with_skill("secret T?", steps, model).var("T", TOKEN)
}

/// The text is ignored by git, so that no snapshot holds it.
fn without_model(steps: &[(&str, &str)], text: &str) -> Project {
    with_secret(steps, &ModelServer::script([])).file("dist/page", text)
}

#[track_caller]
fn assert_unrecorded(project: &Project) {
    assert!(!project.recorded().contains(TOKEN));
    assert!(!project.exists("HANDOFF.md") || !project.read("HANDOFF.md").contains(TOKEN));
}

#[test]
fn a_comparison_sees_the_secret_and_its_report_does_not() {
    for statements in [
        "verify not (`cat dist/page`.stdout matches /tok-/)",
        "verify not (\"tok-\" in `cat dist/page >&2`.output)",
        "run page = `cat dist/page`\nverify not (page.stdout matches /tok-/)",
        "output page: string = `cat dist/page`.stdout\nverify not (page matches /tok-/)",
        "for line in `cat dist/page`.lines\nverify not (line matches /tok-/)",
    ] {
        let project = without_model(&[("test", statements)], TOKEN);
        project.run(RUN).exits(1).lacks(TOKEN).has("[secret:T]");
        assert_unrecorded(&project);
        project.run("resume").exits(1).lacks(TOKEN);
        without_model(&[("test", statements)], "public")
            .run(RUN)
            .passes();
    }
}

#[test]
fn a_value_that_is_cut_short_shows_no_part_of_a_secret() {
    let steps = [
        ("read", "output page: string = `cat dist/page`.stdout"),
        ("test", "verify read.page == \"\""),
    ];
    let project = without_model(&steps, &TOKEN.repeat(3000));
    project.run(RUN).exits(1).lacks("tok-").lacks("zqxjwvk");
}

const SAVE: (&str, &str) = (
    "change",
    "run old = `cat dist/page`\nrun `echo new > dist/page`\nundo `echo {{old.stdout}} > dist/page`\noutput text: string = old.stdout",
);
/// The secret in several of its printed forms, beside a text that only looks like its mask.
const PAGE: &str = "key=tok-zqxjwvk encoded=dG9rLTkzYjE= literal=[secret:T]\n";

#[test]
fn an_undo_and_an_argument_get_the_real_bytes_after_a_pause() {
    let copy = (
        "copy",
        "run `echo {{change.text}} > dist/copy`\nverify false\non fail undo",
    );
    let project = without_model(&[SAVE, PAUSE, copy], PAGE);
    project.run(RUN).exits(3);
    project.run("resume --approve pause").exits(1).lacks(TOKEN);
    assert_eq!(project.read("dist/page"), PAGE);
    assert_eq!(project.read("dist/copy"), PAGE);
    assert_unrecorded(&project);
}

#[test]
fn a_secret_that_has_changed_is_not_put_in_its_place() {
    let project = without_model(&[SAVE, PAUSE], PAGE);
    project.run(RUN).exits(3);
    let project = project.var("T", "tok-other");
    project
        .run("undo")
        .exits(6)
        .has("[secret:T]")
        .has("set it as it was");
    assert_eq!(project.read("dist/page"), "new\n");

    let project = project.var("T", TOKEN);
    project.run("undo").passes();
    assert_eq!(project.read("dist/page"), PAGE);
}

#[test]
fn a_secret_is_needed_again_only_if_its_value_is_read() {
    for (last, status) in [("run `true`", 0), ("run `echo {{change.text}}`", 1)] {
        let project = without_model(&[SAVE, PAUSE, ("last", last)], PAGE);
        project.run(RUN).exits(3);
        project
            .without_var("T")
            .run("resume --approve pause")
            .exits(status);
    }
}

#[test]
fn neither_a_model_nor_a_hook_gets_a_value_unmasked() {
    let model = ModelServer::script([done_with(json!({"guess": "[secret:T]"}))]);
    let work = (
        "work",
        "for line in [change.text]\noutput guess: string\nverify true",
    );
    let copy = (
        "copy",
        "run `echo {{work.guess}} {{change.text}} > dist/copy`",
    );
    let logging = json!([{"hooks": [{"type": "command", "command": "cat >> ../events"}]}]);
    let hooks =
        json!({"hooks": {"PreToolUse": logging, "PostToolUse": logging, "StepEnd": logging}});
    let project = with_secret(&[SAVE, work, PAUSE, copy], &model)
        .file("dist/page", TOKEN)
        .settings(hooks);
    project.run(RUN).exits(3);
    project.run("resume --approve pause").passes();
    model.last().has("[secret:T]").lacks(TOKEN);
    assert!(!project.read("../events").contains(TOKEN));
    assert_eq!(project.read("dist/copy"), format!("[secret:T] {TOKEN}\n"));
}
