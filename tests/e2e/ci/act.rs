//! Whole workflows under `act`, with the real `gh`. GitHub's own actions have stand-ins, in `tests/ci/actions`.

use skillrun_testkit::*;

use super::{MARK, failing_project, installed, repairing_model, skills};
use crate::{
    delivery::{
        Remote,
        forge::{Forge, GITHUB, TOKEN},
        list_of, tree_of,
    },
    project,
};

const ACTIONS: [&str; 4] = [
    "checkout@v5",
    "upload-artifact@v6",
    "download-artifact@v7",
    "github-script@v8",
];

/// A repository on GitHub, with one workflow.
struct Hub {
    remote: Remote,
    forge: Forge,
    runner: Project,
}

impl Hub {
    fn new(files: Project, init: &str) -> Self {
        files.run(format!("ci init {init}")).passes();
        Self::with_workflow(files)
    }

    fn with_workflow(files: Project) -> Self {
        let remote = Remote::of(files).at(GITHUB);
        let forge = Forge::start();
        let runner = forge.connect(remote.checkout()).var("PATH", installed());
        let hub = Self {
            remote,
            forge,
            runner,
        };
        hub.answer("/actions/artifacts?name=", json!({"total_count": 0}));
        hub
    }

    fn answer(&self, path: &str, page: Value) {
        self.forge.data().pages.push((path.into(), page));
    }

    /// Starts workflow run number `id`.
    fn act(&self, id: u32, event: &str, payload: Value, more: &[&str]) -> Output {
        self.runner.write("../event.json", &payload.to_string());
        let mut act = self.runner.program("act");
        act.env("ACT_DISABLE_VERSION_CHECK", "1");
        act.args([
            event,
            "-e",
            "../event.json",
            "-P",
            "ubuntu-latest=-self-hosted",
            "--no-skip-checkout",
        ]);
        act.args([
            "--container-daemon-socket",
            "-",
            "--no-cache-server",
            "--concurrent-jobs",
            "1",
        ]);
        for action in ACTIONS {
            let (name, _) = action.split_once('@').unwrap();
            let folder = format!("{}/tests/ci/actions/{name}", env!("CARGO_MANIFEST_DIR"));
            act.args(["--local-repository", &format!("actions/{action}={folder}")]);
        }
        for variable in [
            format!("ORIGIN={GITHUB}"),
            format!("ARTIFACTS={}/artifacts", self.runner.root().display()),
            format!("GITHUB_RUN_ID={id}"),
            format!("GITHUB_API_URL={}", self.forge.url()),
            "GITHUB_REPOSITORY=o/r".into(),
        ] {
            act.args(["--env", &variable]);
        }
        act.args([
            "-s",
            "GITHUB_TOKEN=made-up-read-token",
            "-s",
            &format!("SKILLRUN_PUSH_TOKEN={TOKEN}"),
        ]);
        act.args([
            "-s",
            "DEPLOY_KEY=fake-deploy-key",
            "-s",
            &format!("ANTHROPIC_API_KEY={API_KEY}"),
        ]);
        act.args(more);
        Running::start(act).wait()
    }

    fn artifacts(&self, id: u32) -> String {
        self.runner.sh(&format!(
            "ls ../artifacts/{id} 2> /dev/null | xargs || true"
        ))
    }

    fn file_on_branch(&self, path: &str) -> String {
        self.remote
            .git(&format!("show {}:{path}", self.remote.only_branch()))
    }
}

#[test]
#[ignore = "needs act and gh"]
fn a_failing_test_on_main_ends_in_one_pull_request_with_the_verified_tree() {
    let model = repairing_model(2);
    let mut hub = Hub::new(failing_project(), "fix-ci");
    hub.runner = hub.runner.model(&model);
    for id in [1, 2] {
        hub.act(id, "workflow_dispatch", json!({}), &[]).passes();
    }
    let proposal = hub.forge.only_proposal();
    assert_eq!(
        [proposal.head, proposal.base],
        [hub.remote.only_branch(), "main".into()]
    );
    assert!(
        proposal.text.contains("rounded down") && !proposal.text.contains("#1"),
        "{}",
        proposal.text
    );

    let expected = hub.remote.checkout();
    expected.sh("sed -i 's|items // size|(items + size - 1) // size|' pages.py");
    let tree = hub
        .remote
        .git(&format!("rev-parse {}^{{tree}}", hub.remote.only_branch()));
    assert_eq!(tree, tree_of(&expected));
}

#[test]
#[ignore = "needs act and gh"]
fn a_reviewer_lets_a_paused_run_go_on_and_a_failure_stops_it() {
    let hub = Hub::new(skills(), "deploy");
    hub.act(1, "workflow_dispatch", json!({}), &[])
        .exits(1)
        .has("Nobody approved");
    assert!(hub.remote.branches().is_empty());

    let reviews = json!([{"state": "approved", "user": {"login": "carol"}, "environments": [{"name": "deploy-approval"}]}]);
    let approved = ["--env", &format!("REVIEWS={reviews}")];
    hub.act(2, "workflow_dispatch", json!({}), &approved)
        .passes();
    assert_eq!(hub.file_on_branch("deployed"), "staging");
    let journal = "tar -xzOf ../artifacts/2/skillrun-approve-1/run.bundle journal.jsonl";
    assert!(hub.runner.sh(journal).contains("carol"));

    hub.remote.add_commit("main", "broken");
    hub.act(3, "workflow_dispatch", json!({}), &approved)
        .exits(1);
    assert_eq!(hub.artifacts(3), "skillrun-run-1");
}

#[test]
#[ignore = "needs act and gh"]
fn another_person_approves_by_starting_the_workflow_and_only_once() {
    let hub = Hub::new(skills(), "deploy --no-reviewers");
    hub.act(
        1,
        "workflow_dispatch",
        json!({"inputs": {"env": "prod"}}),
        &["--actor", "ann"],
    )
    .exits(1);
    hub.remote.add_commit("main", "later");
    let run = |repository, branch| json!({"workflow_id": 7, "head_repository": {"full_name": repository}, "head_branch": branch});
    hub.answer("/actions/runs/", run("o/r", "main"));
    hub.answer("/actions/runs/8", run("o/r", "unreviewed"));
    hub.answer("/actions/runs/9", run("fork/r", "main"));
    hub.answer(
        "/runs/1/artifacts",
        json!({"artifacts": [{"name": "skillrun-run-1", "expired": false}]}),
    );
    let approve = |id, paused: &str, actor| {
        hub.act(
            id,
            "workflow_dispatch",
            json!({"inputs": {"paused_run": paused}}),
            &["--actor", actor],
        )
    };

    for other in ["8", "9"] {
        approve(2, other, "bob")
            .exits(1)
            .has("another branch or a fork");
    }
    approve(3, "1", "ann")
        .exits(1)
        .has("someone else must approve");
    approve(4, "1", "bob").passes();
    assert_eq!(hub.file_on_branch("deployed"), "prod");
    assert_eq!(hub.forge.only_proposal().base, "main");

    let claim = hub.artifacts(4).split(' ').next().unwrap().to_owned();
    hub.answer(&format!("?name={claim}"), json!({"total_count": 1}));
    approve(5, "1", "bob").exits(1).has("resumed already");
    assert_eq!(hub.artifacts(5), "skillrun-resume-1");
    assert_eq!(
        hub.runner
            .sh("cmp ../artifacts/{1/skillrun-run-1,5/skillrun-resume-1}/run.bundle"),
        ""
    );
}

#[test]
#[ignore = "needs act and gh"]
fn only_a_members_command_starts_a_run_and_it_works_on_the_pull_requests_branch() {
    let triggers = "---\ntriggers: [{on: issue_comment}, {on: pull_request}, {on: push}]\n---\n";
    let hub = Hub::new(
        project().skill("mark", &format!("{triggers}{MARK}")),
        "mark",
    );
    let comment = |body, author, on_pull: bool| {
        let pull = on_pull.then(|| json!({"url": "a pull request"}));
        json!({"action": "created", "comment": {"body": body, "author_association": author}, "issue": {"number": 5, "pull_request": pull}})
    };
    for (event, payload) in [
        ("issue_comment", comment("Thanks, /mark", "MEMBER", false)),
        ("issue_comment", comment("/marker", "MEMBER", false)),
        ("issue_comment", comment("/mark", "NONE", false)),
        ("push", json!({"ref": "refs/heads/skillrun/mark-1"})),
    ] {
        hub.act(1, event, payload, &[]).passes();
        assert_eq!(hub.artifacts(1), "");
    }

    hub.remote.git("branch topic main");
    hub.remote.add_commit("topic", "theirs");
    let head = |repository| json!({"sha": hub.remote.git("rev-parse topic"), "ref": "topic", "repo": {"full_name": repository}});
    hub.answer("/pulls/5", json!({"head": head("fork/r")}));
    hub.act(2, "issue_comment", comment("/mark", "MEMBER", true), &[])
        .exits(1)
        .has("A fork's code");
    assert_eq!(hub.artifacts(2), "");

    hub.answer("/pulls/5", json!({"head": head("o/r")}));
    hub.act(
        3,
        "issue_comment",
        comment("/mark\r\nplease", "MEMBER", true),
        &[],
    )
    .passes();
    hub.act(
        4,
        "pull_request",
        json!({"pull_request": {"head": head("o/r"), "base": {"ref": "main"}}}),
        &[],
    )
    .passes();
    let proposal = hub.forge.only_proposal();
    assert_eq!(proposal.base, "topic");
    assert_eq!(
        hub.remote
            .git(&format!("diff --name-only topic {}", proposal.head)),
        "mark"
    );
}

#[test]
#[ignore = "needs act and gh"]
fn the_shards_of_a_batch_are_published_by_one_job() {
    let others = [(); 3].map(|()| Remote::of(project().file("a", "")));
    let files = project().skill("mark", MARK).file(
        "list.jsonl",
        &list_of(others.iter().map(|other| &other.url)),
    );
    let hub = Hub::new(files, "mark --batch list.jsonl --shards 2");
    hub.act(1, "workflow_dispatch", json!({}), &[]).passes();
    for other in others {
        assert_eq!(
            other.git(&format!("show {}:mark", other.only_branch())),
            "x"
        );
    }
}

#[test]
#[ignore = "needs act and gh"]
fn the_action_hands_on_a_bundle() {
    let workflow = json!({"on": "push", "jobs": {"use": {"runs-on": "ubuntu-latest", "steps": [
        {"uses": "actions/checkout@v5"},
        {"uses": "./", "id": "skill", "with": {"skill": "mark"}},
        {"run": "skillrun publish --from '${{ steps.skill.outputs.bundle }}'"},
    ]}}});
    let files = project()
        .skill("mark", MARK)
        .file("action.yml", include_str!("../../../action.yml"))
        .file(".github/workflows/use.yml", &workflow.to_string());
    let hub = Hub::with_workflow(files);
    hub.act(1, "push", json!({}), &[]).passes();
    assert_eq!(hub.file_on_branch("mark"), "x");
}
