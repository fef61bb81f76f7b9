//! `ci init`, the action and the installers. The jobs' scripts are run as a CI runner would run them.
//!
//! The ignored tests need other people's programs and a network of their own, and `.ci/delivery` gives them both.

mod act;
mod action;
mod github;
mod gitlab;
mod install;
mod kubernetes;

use std::{path::Path, process::Command};

use serde::Deserialize;
use skillrun_testkit::*;

use crate::project;

const DEPLOY: &str = include_str!("../../ci/deploy.md");
const TRIAGE: &str = include_str!("../../ci/triage.md");
const HOSTILE: &str =
    "a \"title\"; $(touch injected) `touch injected` '\n--allow=Bash ${{ secrets.X }}";
const HANGS: &str = "## Wait\n```step\nrun `touch started; sleep 600`\n```\n";
const MARK: &str = "## Mark\n```step\nrun `echo x >> mark`\n```\n";

fn skills() -> Project {
    project().skill("deploy", DEPLOY).skill("triage", TRIAGE)
}

fn repository() -> Project {
    skills().git()
}

/// A project whose one test fails.
fn failing_project() -> Project {
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/skills/fix-ci/scenarios/fixtures/python/."
    );
    let project = project();
    project.sh(&format!("cp -R '{fixture}' ."));
    project
}

/// A model that takes `fix-ci` through that project, as often as it is asked to.
fn repairing_model(runs: usize) -> ModelServer {
    let turns = || {
        [
            read("pages.py"),
            edit("pages.py", "items // size", "(items + size - 1) // size"),
            done_with(json!({"cause": "The count was rounded down. Fixes #1, @everyone."})),
            done_with(json!({"covered": ["pages.py"], "weakened": []})),
        ]
    };
    ModelServer::script((0..runs).flat_map(|_| turns()))
}

/// Each YAML document that `ci init` writes.
fn documents(project: &Project, args: &str) -> Vec<Value> {
    let text = project.run(format!("ci init {args} -o -")).passes().stdout;
    let documents = serde_yaml::Deserializer::from_str(&text);
    documents
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

/// The last of them, which has the jobs.
fn generated(project: &Project, args: &str) -> Value {
    documents(project, args).pop().unwrap()
}

fn step<'a>(job: &'a Value, name: &str) -> &'a Value {
    let mut steps = job["steps"].as_array().unwrap().iter();
    steps.find(|step| step["name"] == name).unwrap()
}

fn script<'a>(job: &'a Value, name: &str) -> &'a str {
    step(job, name)["run"].as_str().unwrap()
}

/// A `PATH` with skillrun on it.
fn installed() -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_skillrun")).parent().unwrap();
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

/// A job's script, with skillrun installed.
fn shell(project: &Project, script: &str, vars: &[(&str, &str)]) -> Command {
    let mut command = project.program("bash");
    command.args(["-eo", "pipefail", "-c", script]);
    command.env("PATH", installed()).envs(vars.iter().copied());
    command
}

fn execute(project: &Project, script: &str, vars: &[(&str, &str)]) -> Output {
    Running::start(shell(project, script, vars)).wait()
}

/// Runs a publishing script with a skillrun that only prints the password which git would send to `url`.
fn password_for(project: &Project, script: &str, vars: &[(&str, &str)], url: &str) -> String {
    let asks = format!(
        "#!/bin/sh\necho url={url} | GIT_TERMINAL_PROMPT=0 git credential fill | sed -n s/^password=//p"
    );
    project.write("../bin/skillrun", &asks);
    let script = format!("chmod +x ../bin/skillrun; PATH=$PWD/../bin:$PATH\n{script}");
    let output = execute(project, &script, vars).passes();
    output
        .stdout
        .lines()
        .rfind(|line| !line.ends_with("/skillrun"))
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn a_workflow_is_written_for_each_triggered_skill_and_an_edited_one_is_kept() {
    let project = repository().skill("manual", "Do it.");
    project
        .run("ci init")
        .passes()
        .stderr_has("DEPLOY_KEY")
        .stderr_has("required reviewers");
    assert_eq!(
        project.sh("ls .github/workflows | xargs"),
        "deploy.yml triage.yml"
    );
    project.run("ci init").passes();
    project.write(".github/workflows/deploy.yml", "mine");
    project.run("ci init deploy").exits(2).stderr_has("--force");
    assert_eq!(project.read(".github/workflows/deploy.yml"), "mine");
    project.run("ci init deploy --force").passes();
}

#[test]
fn what_could_not_work_in_ci_is_refused() {
    let with = |triggers: &str| {
        project().skill(
            "s",
            &format!("---\ntriggers: [{triggers}]\n---\n```skill\ninput text: string\n```\nDo it."),
        )
    };
    with("{cron: \"0 3 * * 1\"}")
        .run("ci init s")
        .exits(2)
        .stderr_has("the schedule gives no value for the input `text`");
    with("{on: issues}")
        .run("ci init s")
        .exits(2)
        .stderr_has("--event-input text=FIELD");
    with("{on: issues}")
        .run("ci init s --event-input text=issue.body")
        .passes();
    with("{on: issues}")
        .run("ci init s --target gitlab")
        .exits(2)
        .stderr_has("GitLab starts no pipeline");
    with("{on: pull_request_target}")
        .run("ci init s")
        .exits(2)
        .stderr_has("stranger");
    with("{on: pull_requests}")
        .run("ci init s")
        .exits(2)
        .stderr_has("`pull_request`");
    project()
        .home_file(".claude/skills/mine.md", "Do it.")
        .run("ci init mine")
        .exits(2)
        .stderr_has("outside this repository");
    project()
        .run("ci init")
        .exits(2)
        .stderr_has("no skill here");
}

#[test]
fn only_a_skill_that_can_change_files_gets_a_job_that_writes() {
    let project = repository();
    for (args, publishes) in [
        ("fix-ci", true),
        ("deploy", true),
        ("review", false),
        ("fix-ci --no-publish", false),
    ] {
        let jobs = &generated(&project, args)["jobs"];
        assert_eq!(jobs.get("publish").is_some(), publishes, "{args}");
        let mut others = jobs
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| *name != "publish");
        assert!(others.all(|(_, job)| {
            !job["permissions"].to_string().contains("write")
                && !job.to_string().contains("PUSH_TOKEN")
        }));
    }
    let publish = generated(&project, "fix-ci")["jobs"]["publish"].to_string();
    assert!(!publish.contains("API_KEY") && !publish.contains("--tags"));
    assert!(
        generated(&project, "release")["jobs"]["publish"]
            .to_string()
            .contains("--tags")
    );
}

#[test]
fn text_that_older_yaml_takes_for_something_else_is_quoted() {
    let skill = format!("```skill\ninput no: \"on\" | \"12:30\" | \"none\"\n```\n{MARK}");
    let project = project().skill("s", &skill).git();
    let workflow = project.run("ci init s -o -").passes();
    workflow
        .has("\non:")
        .has("- 'on'")
        .has("- '12:30'")
        .has("- none");
    project.run("ci init s --target gitlab -o -").has("'no':");
}
