//! A run that did not do its work never looks as if it did, in any report.

use skillrun_testkit::*;

use crate::project;

const REVIEW: &str = "
    ---
    allowed-tools: Read
    ---
    ## Review
    Review the change and post a comment.
    ```step
    id review
    ```
    ## Announce
    ```step
    run `touch announced`
    ```
";

/// Runs `review` as a CI job, and checks that every report fails and gives each of the causes.
#[track_caller]
fn fails_everywhere(project: Project, code: i32, causes: &[&str]) -> Value {
    let summary = project.root().join("summary");
    let outputs = project.root().join("outputs");
    let project = project
        .var("GITHUB_ACTIONS", "true")
        .var("GITHUB_STEP_SUMMARY", &summary)
        .var("GITHUB_OUTPUT", &outputs);
    let output = project
        .run("run review --format json --junit ../junit.xml")
        .exits(code)
        .stderr_has("::error ");

    let result = output.json();
    assert_eq!(
        (&result["status"], &result["is_error"]),
        (&json!("failed"), &json!(true))
    );
    assert!(project.read(outputs).contains("status=failed\n"));
    assert!(project.read(&summary).starts_with("## ✗ review failed"));
    let junit = project.read("../junit.xml");
    assert!(
        junit.contains("<failure") || junit.contains("<error"),
        "{junit}"
    );
    for report in [
        output.stdout,
        output.stderr,
        project.read(summary),
        project.read("HANDOFF.md"),
    ] {
        causes
            .iter()
            .for_each(|cause| assert!(report.contains(cause), "no {cause:?} in\n{report}"));
    }
    assert!(!project.exists("announced"));
    result
}

#[test]
fn a_refused_tool_and_giving_up_in_prose() {
    let model = ModelServer::always(text("I can't post the comment, so I will stop here."));
    model.push([bash("gh pr comment 7")]);
    let result = fails_everywhere(
        project().skill("review", REVIEW).model(&model),
        1,
        &["gh pr comment 7", "allowed-tools of review"],
    );
    assert_eq!(result["refused"][0]["tool"], "Bash");
    assert!(
        result["refused"][0]["allow"]
            .as_str()
            .unwrap()
            .starts_with("Bash(gh pr comment")
    );
}

#[test]
fn the_provider_rejects_the_first_request() {
    let model = ModelServer::always(status(401, "this key was revoked"));
    let result = fails_everywhere(
        project().skill("review", REVIEW).model(&model),
        5,
        &["this key was revoked"],
    );
    assert_eq!(result["failure"]["kind"], "service");
}

#[test]
fn the_model_gives_up() {
    let model = ModelServer::always(blocked("the diff is missing"));
    fails_everywhere(
        project().skill("review", REVIEW).model(&model),
        1,
        &["the diff is missing"],
    );

    let unreported = project().skill("review", REVIEW).model(&model);
    unreported.run("run review").exits(1);
    assert!(
        unreported
            .read("HANDOFF.md")
            .contains("the diff is missing")
    );
}

#[test]
fn a_condition_reads_a_missing_or_unparseable_field() {
    let skill = "## Announce\n```step\nwhen `cat triage.json`.json.urgent == true\nrun `touch announced`\n```\n";
    let triage = |text| project().skill("review", skill).file("triage.json", text);
    for (text, cause) in [
        (r#"{"other": 1}"#, "urgent"),
        ("Sure! Here is the JSON:", "JSON"),
    ] {
        let result = fails_everywhere(triage(text), 1, &["Announce", cause]);
        assert_eq!(
            (&result["failure"]["kind"], &result["steps"][0]["status"]),
            (&json!("error"), &json!("failed"))
        );
    }
}

#[test]
fn junit_is_not_green_for_a_paused_run() {
    let project = project().skill(
        "ship",
        "## Ship\n```step\napprove \"Ship?\"\nrun `true`\n```\n",
    );
    project.run("run ship --junit junit.xml").exits(3);
    assert!(
        project
            .read("junit.xml")
            .contains("<error message=\"ship is waiting for approval")
    );
}

#[test]
fn an_earlier_report_does_not_outlive_a_failed_start() {
    for command in ["run none", "resume", "undo", "harden none", "test none"] {
        let project = project().file("junit.xml", "<testsuites/>");
        project.run(format!("{command} --junit junit.xml")).exits(2);
        assert!(!project.exists("junit.xml"), "{command}");
    }
}

#[test]
fn a_report_that_cannot_be_written_never_says_that_nothing_ran() {
    let project = project()
        .skill("s", "## Block\n```step\nrun `mkdir report.xml`\n```\n")
        .file("file", "");
    project.run("run s --junit file/report.xml").exits(2);
    assert!(!project.exists("report.xml"));
    project
        .run("run s --junit report.xml")
        .exits(1)
        .stderr_has("a report can't be written");
}
