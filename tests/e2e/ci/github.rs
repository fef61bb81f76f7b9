//! The GitHub workflow's text, and its scripts under bash.

use skillrun_testkit::*;

use super::{
    HANGS, HOSTILE, MARK, documents, execute, failing_project, generated, password_for,
    repairing_model, repository, script, shell, step,
};
use crate::{
    bundles::clone_of,
    delivery::{Remote, tree_of},
    project,
};

const RUN: &str = "Run the skill";
const COLLECT: &str = "Collect the run";
const PUBLISH: &str = "Push the change and open a pull request";

#[test]
fn the_workflow_has_the_skills_triggers_and_no_more_rights_than_it_needs() {
    let workflow = generated(&repository(), "deploy");
    assert_eq!(workflow["on"]["schedule"], json!([{"cron": "0 3 * * 1"}]));
    assert_eq!(
        workflow["on"]["workflow_dispatch"]["inputs"]["env"]["options"],
        json!(["staging", "prod"])
    );
    assert_eq!(workflow["permissions"], json!({"contents": "read"}));
    assert_eq!(workflow["concurrency"]["cancel-in-progress"], false);
    let first = &workflow["jobs"]["run"];
    let second = &workflow["jobs"]["approve"];
    assert_eq!(first["steps"][0]["with"]["persist-credentials"], false);
    let env = step(first, "Run the skill")["env"].as_object().unwrap();
    assert_eq!(
        env.keys().collect::<Vec<_>>(),
        [
            "DEPLOY_KEY",
            "SKILLRUN_OUT",
            "SKILLRUN_STATE_DIR",
            "INPUT_ENV"
        ]
    );
    assert_eq!(second["environment"], "deploy-approval");
    assert_eq!(
        second["steps"][0]["if"],
        "needs.run.outputs.attempt != github.run_attempt"
    );
}

#[test]
fn the_scripts_take_a_failing_test_to_a_pushed_branch() {
    let remote = Remote::of(failing_project());
    let jobs = &generated(&remote.person, "fix-ci")["jobs"];
    let out = remote.person.root().join("out");
    let vars = [("SKILLRUN_OUT", out.to_str().unwrap())];
    let model = repairing_model(1);
    let worker = remote.checkout().model(&model);
    execute(&worker, script(&jobs["run"], RUN), &vars).passes();
    execute(&worker, script(&jobs["run"], COLLECT), &vars).passes();
    assert!(remote.branches().is_empty());

    execute(&remote.checkout(), script(&jobs["publish"], PUBLISH), &vars).passes();
    assert_eq!(
        remote.git(&format!("rev-parse {}^{{tree}}", remote.only_branch())),
        tree_of(&worker)
    );
}

#[test]
fn the_write_token_goes_to_the_repositorys_own_server_alone() {
    let project = repository();
    let publish = &generated(&project, "deploy")["jobs"]["publish"];
    let vars = [
        ("GITHUB_SERVER_URL", "https://github.localhost"),
        ("GH_TOKEN", "made-up $token"),
    ];
    for (url, password) in [
        ("https://github.localhost/o/r", "made-up $token"),
        ("https://other.localhost/o/r", ""),
    ] {
        assert_eq!(
            password_for(&project, script(publish, PUBLISH), &vars, url),
            password
        );
    }
}

#[test]
fn a_cancelled_job_leaves_its_handoff() {
    for signal in ["INT", "KILL"] {
        let project = project().skill("s", HANGS).git();
        let job = &generated(&project, "s")["jobs"]["run"];
        let vars = [("SKILLRUN_OUT", "../out")];
        let running = Running::start(shell(&project, script(job, RUN), &vars));
        project.wait_for("started");
        running.signal(signal);
        running.wait();

        assert_eq!(step(job, COLLECT)["if"], "always()");
        execute(&project, script(job, COLLECT), &vars).passes();
        assert!(
            project
                .read("../out/HANDOFF.md")
                .contains("was interrupted at \"Wait\"")
        );
        assert!(
            project.read("../out/result.json").contains("interrupted")
                && project.exists("../out/run.bundle")
        );
    }
}

#[test]
fn the_first_job_pauses_and_the_second_goes_on_elsewhere() {
    let origin = repository();
    let jobs = &generated(&origin, "deploy")["jobs"];
    let out = origin.root().join("out");
    let vars = [
        ("SKILLRUN_OUT", out.to_str().unwrap()),
        ("DEPLOY_KEY", "fake-deploy-key"),
        ("INPUT_ENV", "prod"),
    ];
    let run = |clone: &Project, job: &str, code| {
        execute(clone, script(&jobs[job], RUN), &vars).exits(code);
        execute(clone, script(&jobs[job], COLLECT), &vars).passes();
        origin.sh("LC_ALL=C ls ../out | xargs")
    };

    let first = clone_of(&origin);
    assert_eq!(
        run(&first, "run", 3),
        "HANDOFF.md junit.xml result.json run.bundle summary.md"
    );
    assert!(!first.exists("deployed"));

    let second = clone_of(&origin);
    assert_eq!(
        run(&second, "approve", 0),
        "junit.xml result.json run.bundle summary.md"
    );
    assert_eq!(second.read("deployed"), "prod\n");
    assert!(run(&clone_of(&origin).file("broken", ""), "run", 1).contains("HANDOFF.md"));
}

#[test]
fn a_skill_can_commit_on_a_machine_where_git_knows_nobody() {
    let remote = Remote::of(project().skill(
        "s",
        "## Commit\n```step\nrun `git commit --allow-empty -m x`\n```\n",
    ));
    let job = &generated(&remote.person, "s")["jobs"]["run"];
    for (clone, name) in [(&remote.checkout(), "skillrun"), (&remote.person, "Test")] {
        execute(clone, script(job, RUN), &[("SKILLRUN_OUT", "../out")]).passes();
        assert_eq!(clone.sh("git log -1 --format=%an"), name);
    }
}

#[test]
fn event_text_reaches_the_skill_as_data() {
    let project = repository();
    let jobs = &generated(&project, "triage")["jobs"];
    let job = &jobs["run"];
    assert!(
        jobs["locate"]["if"]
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

#[test]
fn an_input_with_a_hyphen_arrives_whole() {
    let skill = "```skill\ninput target-env: string\ninput dry-run: bool = false\n```\n\
                 ## Note\n```step\nrun `echo {{target-env}} {{dry-run}} > noted`\n```\n";
    let alike = skill.replace("dry-run", "TARGET_ENV");
    let project = project().skill("note", skill).skill("alike", &alike).git();
    let workflow = generated(&project, "note");
    let step = step(&workflow["jobs"]["run"], RUN);
    assert!(step["env"]["INPUT_TARGET_ENV"].is_string());
    let vars = [("INPUT_TARGET_ENV", "prod"), ("SKILLRUN_OUT", "../out")];
    execute(&project, step["run"].as_str().unwrap(), &vars).passes();
    assert_eq!(project.read("noted"), "prod false\n");
    let blank = [("INPUT_TARGET_ENV", ""), ("SKILLRUN_OUT", "../out")];
    execute(&project, step["run"].as_str().unwrap(), &blank).exits(2);

    let refused = project.run("ci init alike").exits(2);
    refused.has("would share the variable INPUT_TARGET_ENV");
}

#[test]
fn a_job_has_time_for_a_skill_that_waits() {
    let minutes = |skill: &str| {
        let project = project().skill("s", skill).git();
        documents(&project, "s")[0]["jobs"]["run"]["timeout-minutes"].clone()
    };
    let soak = "## Soak\n```step\nverify `true` throughout 3h\n```\n";
    assert_eq!(minutes(MARK), 60);
    assert_eq!(minutes(soak), 360);
    assert_eq!(
        minutes(&format!("```skill\nlimit time 4h\n```\n{soak}")),
        300
    );
}
