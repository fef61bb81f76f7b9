//! The GitLab jobs: their scripts under bash, and whole pipelines under `gitlab-ci-local`.

use std::sync::atomic::{AtomicBool, Ordering};

use skillrun_testkit::*;

use super::{
    HANGS, MARK, execute, failing_project, generated, installed, password_for, repairing_model,
    repository, shell,
};
use crate::{
    bundles::clone_of,
    delivery::{
        Remote,
        forge::{Forge, GITLAB, TOKEN},
    },
    project,
};

fn lines(script: &Value) -> String {
    let lines = script.as_array().unwrap().iter();
    lines
        .map(|line| format!("{}\n", line.as_str().unwrap()))
        .collect()
}

#[test]
fn gitlabs_manual_job_refuses_a_retry() {
    let origin = repository();
    let jobs = generated(&origin, "deploy --target gitlab");
    assert_eq!(jobs["skillrun:deploy:approve"]["when"], "manual");
    let claimed = AtomicBool::new(false);
    let registry = WebServer::start(move |request| match request.method.as_str() {
        "PUT" => Page::new(
            if claimed.swap(true, Ordering::SeqCst) {
                400
            } else {
                201
            },
            "text/plain",
            "",
        ),
        _ => Page::new(
            if claimed.load(Ordering::SeqCst) {
                200
            } else {
                404
            },
            "text/plain",
            "",
        ),
    });
    let first = clone_of(&origin);
    let run = |clone: &Project, job: &str| {
        let api = registry.url();
        let out = clone.path("skillrun-out");
        let vars = [
            ("SKILLRUN_OUT", out.to_str().unwrap()),
            ("CI_API_V4_URL", &api),
            ("DEPLOY_KEY", "fake-deploy-key"),
        ];
        let output = execute(clone, &lines(&jobs[job]["script"]), &vars);
        execute(clone, &lines(&jobs[job]["after_script"]), &vars).passes();
        output
    };
    run(&first, "skillrun:deploy").exits(3);
    for (code, is_deployed) in [(0, true), (1, false)] {
        let clone = clone_of(&origin);
        clone.sh(&format!(
            "cp -R '{}' .",
            first.path("skillrun-out").display()
        ));
        run(&clone, "skillrun:deploy:approve").exits(code);
        assert_eq!(clone.exists("deployed"), is_deployed);
    }
    run(&clone_of(&origin), "skillrun:deploy:approve")
        .exits(1)
        .stdout_has("no bundle");

    let passed = project().skill("s", "## A\n```step\nverify true\n```\n");
    passed.write(
        "skillrun-out/result.json",
        &passed.run("run s --format json").passes().stdout,
    );
    run(&passed, "skillrun:deploy:approve")
        .passes()
        .stdout_has("already passed");
}

#[test]
fn gitlabs_own_file_is_used_only_if_it_is_free() {
    let project = repository();
    project
        .run("ci init deploy --target gitlab")
        .passes()
        .stderr_has("Wrote .gitlab-ci.yml");
    project.write(".gitlab-ci.yml", "mine");
    project
        .run("ci init deploy --target gitlab --force")
        .passes()
        .stderr_has("include: .gitlab/deploy.yml");
    assert_eq!(project.read(".gitlab-ci.yml"), "mine");
}

#[test]
fn the_jobs_take_a_stage_that_the_pipeline_has() {
    for (file, flag, stage) in [
        ("job: {script: [x]}", "", "test"),
        ("stages: [build, test, ship]", "", "test"),
        (
            "spec: {inputs: {}}\n---\nstages: [.pre, build, ship, .post]\njob: !reference [a]",
            "",
            "ship",
        ),
        ("include: other.yml", "--stage lint", "lint"),
    ] {
        let project = repository().file(".gitlab-ci.yml", file);
        let jobs = generated(&project, &format!("deploy --target gitlab {flag}"));
        assert_eq!(jobs["skillrun:deploy"]["stage"], stage);
        let job = &jobs["skillrun:deploy:start"];
        assert_eq!((&job["stage"], &job["needs"]), (&json!(stage), &json!([])));
    }
}

#[test]
fn a_job_is_on_its_branch_and_never_runs_a_skill_with_the_write_token() {
    let skill = "## Check\n```step\nverify git.branch() == \"main\" and git.clean()\n```\n";
    let project = project().skill("s", skill).git();
    project.sh("git checkout -q --detach");
    let script = lines(&generated(&project, "s --target gitlab")["skillrun:s"]["script"]);
    let vars = [
        ("SKILLRUN_OUT", "skillrun-out"),
        ("CI_COMMIT_BRANCH", "main"),
        ("SKILLRUN_PUSH_TOKEN", TOKEN),
    ];
    execute(&project, &script, &vars)
        .exits(1)
        .stdout_has("must not reach this job");
    execute(&project, &script, &vars[..2]).passes();
}

#[test]
fn a_cancelled_job_leaves_its_handoff() {
    let project = project().skill("s", HANGS).git();
    let job = &generated(&project, "s --target gitlab")["skillrun:s"];
    let vars = [("SKILLRUN_OUT", "skillrun-out")];
    let running = Running::start(shell(&project, &lines(&job["script"]), &vars));
    project.wait_for("started");
    running.signal("TERM");
    running.wait().exits(143);
    execute(&project, &lines(&job["after_script"]), &vars).passes();
    assert!(
        project
            .read("skillrun-out/HANDOFF.md")
            .contains("was interrupted")
    );
}

#[test]
fn the_publishing_job_signs_in_with_its_own_token() {
    let project = repository();
    project.sh("git remote add origin https://gitlab-ci-token:job@gitlab.localhost/o/r.git");
    let job = &generated(&project, "deploy --target gitlab")["skillrun:deploy:publish"];
    let vars = [
        ("SKILLRUN_OUT", "skillrun-out"),
        ("SKILLRUN_PUSH_TOKEN", TOKEN),
        ("CI_SERVER_URL", "https://gitlab.localhost"),
        ("CI_PROJECT_URL", "https://gitlab.localhost/o/r"),
    ];
    assert_eq!(
        password_for(
            &project,
            &lines(&job["script"]),
            &vars,
            "$(git remote get-url origin)"
        ),
        TOKEN
    );
}

#[test]
fn a_batch_that_nobody_started_fails_no_pipeline() {
    let project = repository().file("list.jsonl", r#"{"dir": "."}"#);
    let jobs = generated(&project, "deploy --target gitlab --batch list.jsonl");
    let script = lines(&jobs["skillrun:deploy:publish"]["script"]);
    let vars = [("SKILLRUN_OUT", "skillrun-out")];
    execute(&project, &script, &vars)
        .passes()
        .stdout_has("has not run");
    project.write("skillrun-out/results-1.jsonl", "");
    execute(&project, &script, &vars).exits(1);
}

/// A repository whose pipeline is `own`, which includes the skill's jobs.
fn hosted(files: Project, own: &str, skill: &str) -> Remote {
    let files = files
        .file(".gitlab-ci.yml", own)
        .file(".gitignore", ".gitlab-ci-local\n");
    files
        .run(format!("ci init {skill} --target gitlab"))
        .passes();
    // With an image, gitlab-ci-local gives jobs a container's paths even where it runs them in a shell.
    files.sh(&format!("sed -i '/^  image:/d' .gitlab/{skill}.yml"));
    Remote::of(files).at(GITLAB)
}

/// Runs the checkout's pipeline, with each job in a copy of its own.
fn pipeline(runner: &Project, args: &[&str]) -> Output {
    let token =
        format!("global:\n  SKILLRUN_PUSH_TOKEN:\n    values: {{\"*-publish\": {TOKEN}}}\n");
    runner.write(runner.home().join(".gitlab-ci-local/variables.yml"), &token);
    let mut command = runner.program("gitlab-ci-local");
    command.args([
        "--shell-isolation",
        "--no-color",
        "--no-artifacts-to-source",
    ]);
    command.args(args).env("PATH", installed());
    Running::start(command).wait()
}

#[test]
#[ignore = "needs gitlab-ci-local and glab"]
fn a_failing_test_on_main_ends_in_one_merge_request() {
    let own =
        "stages: [build]\ninclude: .gitlab/fix-ci.yml\nown: {stage: build, script: [\"true\"]}\n";
    let remote = hosted(failing_project(), own, "fix-ci");
    let forge = Forge::start();
    let model = repairing_model(1);
    let runner = forge.connect(remote.checkout()).model(&model);

    pipeline(&runner, &[]).passes().has("own");
    assert_eq!(model.count(), 0);
    pipeline(
        &runner,
        &[
            "--variable",
            "CI_PIPELINE_SOURCE=web",
            "--manual",
            "skillrun:fix-ci:start",
        ],
    )
    .passes();
    assert_eq!(forge.only_proposal().head, remote.only_branch());
    assert_eq!(
        remote.git(&format!("diff --name-only main {}", remote.only_branch())),
        "pages.py"
    );
}

#[test]
#[ignore = "needs gitlab-ci-local and glab"]
fn a_run_that_is_started_by_hand_and_fails_fails_its_pipeline() {
    let skill = "## Check\n```step\nverify `false`\n```\n";
    let remote = hosted(project().skill("s", skill), "include: .gitlab/s.yml\n", "s");
    let runner = remote.checkout();
    let started = [
        "--variable",
        "CI_PIPELINE_SOURCE=web",
        "--manual",
        "skillrun:s:start",
    ];
    pipeline(&runner, &started).exits(1).has("`false`");
}

#[test]
#[ignore = "needs gitlab-ci-local and glab"]
fn a_pipeline_gives_its_inputs_waits_for_approval_and_skips_a_runs_own_branch() {
    let own = "include: [{local: .gitlab/s.yml, inputs: {text: given}}]\n";
    let skill = format!(
        "---\ntriggers: [{{on: push}}]\n---\n```skill\ninput text: string = \"default\"\n```\n{MARK}\
         ## Ship\n```step\napprove \"Go?\"\nrun `echo {{{{text}}}} > shipped`\n```\n"
    );
    let remote = hosted(project().skill("s", &skill), own, "s");
    let forge = Forge::start();
    let runner = forge.connect(remote.checkout());
    let registry = WebServer::start(|request| {
        Page::new(
            if request.method == "PUT" { 201 } else { 404 },
            "text/plain",
            "",
        )
    });

    pipeline(
        &runner,
        &["--list", "--variable", "CI_COMMIT_REF_NAME=skillrun/s-1"],
    )
    .lacks("skillrun:s");
    let api = format!("CI_API_V4_URL={}", registry.url());
    pipeline(
        &runner,
        &["--variable", &api, "--manual", "skillrun:s:approve"],
    )
    .passes();
    assert_eq!(
        remote.git(&format!("show {}:shipped", remote.only_branch())),
        "given"
    );
}
