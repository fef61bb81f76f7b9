//! `ci init` and the composite action. The jobs' scripts are run as a CI runner would run them.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use skillrun_testkit::*;

use crate::{bundles::clone_of, project};

const DEPLOY: &str = include_str!("../ci/deploy.md");
const TRIAGE: &str = include_str!("../ci/triage.md");
const HOSTILE: &str =
    "a \"title\"; $(touch injected) `touch injected` '\n--allow=Bash ${{ secrets.X }}";

fn repository() -> Project {
    project()
        .skill("deploy", DEPLOY)
        .skill("triage", TRIAGE)
        .git()
}

fn generated(project: &Project, args: &str) -> Value {
    serde_yaml::from_str(&project.run(format!("ci init {args} -o -")).passes().stdout).unwrap()
}

fn step<'a>(job: &'a Value, name: &str) -> &'a Value {
    job["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["name"] == name)
        .unwrap()
}

/// Runs a job's script with skillrun installed, and returns its exit code.
fn execute(project: &Project, script: &str, vars: &[(&str, &str)]) -> Output {
    let installed = Path::new(env!("CARGO_BIN_EXE_skillrun")).parent().unwrap();
    let mut command = project.program("bash");
    command
        .args([
            "-eo",
            "pipefail",
            "-c",
            &format!("PATH=\"$0:$PATH\"\n{script}"),
        ])
        .arg(installed);
    command.envs(vars.iter().copied());
    Running::start(command).wait()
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
fn the_workflow_has_the_skills_triggers_and_no_more_rights_than_it_needs() {
    let workflow = generated(&repository(), "deploy");
    assert_eq!(workflow["on"]["schedule"], json!([{"cron": "0 3 * * 1"}]));
    assert_eq!(
        workflow["on"]["workflow_dispatch"]["inputs"]["env"]["options"],
        json!(["staging", "prod"])
    );
    assert_eq!(workflow["permissions"], json!({"contents": "read"}));
    let first = &workflow["jobs"]["run"];
    let second = &workflow["jobs"]["approve"];
    assert_eq!(first["steps"][0]["with"]["persist-credentials"], false);
    let env = step(first, "Run the skill")["env"].as_object().unwrap();
    assert_eq!(
        env.keys().collect::<Vec<_>>(),
        ["DEPLOY_KEY", "INPUT_ENV", "SKILLRUN_OUT"]
    );
    assert_eq!(second["environment"], "deploy-approval");
    assert_eq!(
        second["steps"][0]["if"],
        "needs.run.outputs.attempt != github.run_attempt"
    );
}

#[test]
fn githubs_first_job_pauses_and_the_second_goes_on_elsewhere() {
    let origin = repository();
    let jobs = &generated(&origin, "deploy")["jobs"];
    let out = origin.root().join("out");
    let vars = [
        ("SKILLRUN_OUT", out.to_str().unwrap()),
        ("DEPLOY_KEY", "fake-deploy-key"),
        ("INPUT_ENV", "prod"),
    ];
    let script = |job: &str| step(&jobs[job], "Run the skill")["run"].as_str().unwrap();

    let first = clone_of(&origin);
    execute(&first, script("run"), &vars).passes();
    assert_eq!(
        origin.sh("LC_ALL=C ls ../out | xargs"),
        "HANDOFF.md junit.xml result.json run.bundle"
    );
    assert!(!first.exists("deployed"));

    let second = clone_of(&origin);
    execute(&second, script("approve"), &vars).passes();
    assert_eq!(second.read("deployed"), "prod\n");
    assert_eq!(origin.sh("ls ../out | xargs"), "junit.xml result.json");

    let broken = clone_of(&origin).file("broken", "");
    execute(&broken, script("run"), &vars).exits(1);
    assert!(origin.exists("../out/HANDOFF.md"));
}

#[test]
fn event_text_reaches_the_skill_as_data() {
    let project = repository();
    let job = &generated(&project, "triage")["jobs"]["run"];
    assert!(
        job["if"]
            .as_str()
            .unwrap()
            .contains("github.event.issue.author_association")
    );
    assert!(
        job["steps"]
            .as_array()
            .unwrap()
            .iter()
            .all(|step| !step["run"].to_string().contains("${{"))
    );
    let work = step(job, "Run the skill");
    assert_eq!(
        work["env"]["ANTHROPIC_API_KEY"],
        "${{ secrets.ANTHROPIC_API_KEY }}"
    );
    assert!(
        work["env"]["INPUT_TITLE"]
            .as_str()
            .unwrap()
            .contains("github.event.issue.title")
    );

    let model = ModelServer::script([done("read it")]);
    let project = project.model(&model);
    let vars = [
        ("SKILLRUN_OUT", "../out"),
        ("INPUT_TITLE", HOSTILE),
        ("INPUT_BODY", ""),
    ];
    execute(&project, work["run"].as_str().unwrap(), &vars).passes();
    assert_eq!(
        (project.read("title").as_str(), project.exists("injected")),
        (HOSTILE, false)
    );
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
        let lines: Vec<_> = jobs[job]["script"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line.as_str().unwrap())
            .collect();
        let api = registry.url();
        let out = clone.path("skillrun-out");
        let vars = [
            ("SKILLRUN_OUT", out.to_str().unwrap()),
            ("CI_API_V4_URL", &api),
            ("DEPLOY_KEY", "fake-deploy-key"),
        ];
        execute(clone, &lines.join("\n"), &vars)
    };
    run(&first, "skillrun:deploy").passes();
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
fn a_batch_is_spread_over_a_matrix_or_an_indexed_job() {
    let list = "{\"dir\": \"a\"}\n{\"dir\": \"b\"}\n";
    let project = project()
        .skill("mark", "## Mark\n```step\nrun `echo x >> mark`\n```\n")
        .file("list.jsonl", list);
    project.sh("mkdir a b");
    let job = &generated(&project, "mark --batch list.jsonl --shards 2")["jobs"]["run"];
    assert_eq!(
        job["strategy"],
        json!({"fail-fast": false, "matrix": {"shard": [1, 2]}})
    );
    let script = step(job, "Run the skill")["run"].as_str().unwrap();
    execute(
        &project,
        script,
        &[("SKILLRUN_OUT", "../out"), ("SHARD", "1")],
    )
    .passes();

    let spec = &generated(
        &project,
        "mark --batch list.jsonl --shards 2 --target kubernetes --image tools:1",
    )["spec"];
    assert_eq!(
        (&spec["completionMode"], &spec["completions"]),
        (&json!("Indexed"), &json!(2))
    );
    let script = spec["template"]["spec"]["containers"][0]["command"][2]
        .as_str()
        .unwrap()
        .replace("$$", "$");
    execute(
        &project,
        &script,
        &[("SKILLRUN_OUT", "../out"), ("JOB_COMPLETION_INDEX", "1")],
    )
    .passes();
    assert_eq!(
        project.sh("cat a/mark b/mark; ls ../out"),
        "x\nx\nresults-1.jsonl\nresults-2.jsonl"
    );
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
#[ignore = "needs jq, as GitHub's runners have it; .ci/workflows runs it"]
fn the_action_passes_its_inputs_as_data() {
    let action: Value = serde_yaml::from_str(include_str!("../../action.yml")).unwrap();
    let script = step(&action["runs"], "Run the skill")["run"]
        .as_str()
        .unwrap();
    let model = ModelServer::always(done("read it"));
    let project = repository()
        .skill(
            "plain",
            "## Only\nSay $ARGUMENTS\n```step\nverify true\n```\n",
        )
        .model(&model);
    let inputs = json!({"title": HOSTILE}).to_string();
    execute(
        &project,
        script,
        &[("SKILL", "triage"), ("INPUTS", &inputs)],
    )
    .passes();
    execute(
        &project,
        script,
        &[
            ("SKILL", "plain"),
            ("INPUTS", "{}"),
            ("ARGUMENTS", "--help me"),
        ],
    )
    .passes();
    assert_eq!(
        (project.read("title").as_str(), project.exists("injected")),
        (HOSTILE, false)
    );
    model.last().has("Say --help me");
}

#[test]
#[ignore = "needs jq, as GitHub's runners have it; .ci/workflows runs it"]
fn the_documented_hook_posts_the_handoff() {
    let page = include_str!("../../docs/ci.md");
    let settings = page
        .split("```json")
        .skip(1)
        .find(|block| block.contains("Handoff"))
        .unwrap();
    let settings = serde_json::from_str(settings.split("```").next().unwrap()).unwrap();
    let (sender, posts) = std::sync::mpsc::channel();
    let chat = WebServer::start(move |request| {
        sender.send(request.body.clone()).unwrap();
        Page::new(200, "text/plain", "ok")
    });
    let project = repository()
        .settings(settings)
        .var("CHAT_WEBHOOK_SECRET", chat.url());
    project
        .var("DEPLOY_KEY", "fake-deploy-key")
        .run("run deploy")
        .exits(1);
    let post: Value = serde_json::from_slice(posts.try_recv().unwrap().as_ref()).unwrap();
    assert!(
        post["text"].as_str().unwrap().contains("git.clean()"),
        "{post}"
    );
}

#[test]
fn names_that_github_would_refuse_are_mapped() {
    let skill = "```skill\ninput 名字: string\nsecret GITHUB_APP_KEY\n```\n## Greet\n```step\nrun `echo {{名字}} > greeted`\n```\n";
    let project = project().skill("greet", skill).git();
    let workflow = generated(&project, "greet");
    let step = step(&workflow["jobs"]["run"], "Run the skill");
    assert_eq!(
        step["env"]["GITHUB_APP_KEY"],
        "${{ secrets.SKILLRUN_GITHUB_APP_KEY }}"
    );
    assert_eq!(
        step["env"]["INPUT_U540DU5B57"],
        "${{ github.event.inputs.u540du5b57 }}"
    );
    let vars = [
        ("INPUT_U540DU5B57", "李"),
        ("GITHUB_APP_KEY", "made-up"),
        ("SKILLRUN_OUT", "../out"),
    ];
    execute(&project, step["run"].as_str().unwrap(), &vars).passes();
    assert_eq!(project.read("greeted"), "李\n");
}
