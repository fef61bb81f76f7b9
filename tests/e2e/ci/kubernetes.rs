//! The Kubernetes Jobs: their commands as a pod would run them, and their acceptance by a real API server.

use std::process::Command;

use skillrun_testkit::*;

use super::{HANGS, MARK, documents, installed};
use crate::{
    delivery::{Remote, list_of},
    project,
};

const INIT: &str = "s --batch list.jsonl --shards 2 --target kubernetes --image tools:1";

/// The command and variables of a Job's pod, with the project as its volume.
fn pod(project: &Project, job: &Value, index: usize) -> Command {
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let words = container["command"].as_array().unwrap().iter();
    let words: Vec<_> = words
        .map(|word| word.as_str().unwrap().replace("$$", "$"))
        .collect();
    let mut command = project.program(&words[0]);
    command
        .args(&words[1..])
        .env("PATH", installed())
        .env("JOB_COMPLETION_INDEX", index.to_string());
    for variable in container["env"].as_array().unwrap() {
        if let Some(path) = variable["value"]
            .as_str()
            .and_then(|path| path.strip_prefix("/work/"))
        {
            command.env(variable["name"].as_str().unwrap(), project.path(path));
        }
    }
    command
}

fn over_repositories(remotes: &[Remote]) -> Project {
    let list = list_of(remotes.iter().map(|remote| &remote.url));
    project().skill("s", MARK).file("list.jsonl", &list)
}

/// Runs each shard and then the publishing Job.
fn run_all(project: &Project, jobs: &[Value], remotes: &[Remote]) {
    for index in 0..jobs[0]["spec"]["completions"].as_u64().unwrap() {
        Running::start(pod(project, &jobs[0], index as usize))
            .wait()
            .passes();
    }
    assert!(remotes.iter().all(|remote| remote.branches().is_empty()));
    assert_eq!(jobs[1]["spec"]["suspend"], true);
    Running::start(pod(project, &jobs[1], 0)).wait().passes();
    for remote in remotes {
        assert_eq!(
            remote.git(&format!("show {}:mark", remote.only_branch())),
            "x"
        );
    }
}

#[test]
fn the_shards_cover_the_list_and_a_second_job_publishes() {
    let remotes = [(); 3].map(|()| Remote::of(project().file("a", "")));
    let project = over_repositories(&remotes);
    run_all(&project, &documents(&project, INIT), &remotes);
}

#[test]
fn a_pod_works_in_another_users_checkout_and_hears_the_signal_to_stop() {
    let skill = HANGS.replace("touch", "git status; touch");
    let project = project()
        .skill("s", &skill)
        .file("list.jsonl", "{\"dir\": \"a\"}")
        .file("a/file", "")
        .git();
    let jobs = documents(&project, INIT);
    assert_eq!(jobs.len(), 1);
    let mut command = pod(&project, &jobs[0], 0);
    command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    let running = Running::start(command);
    project.wait_for("a/started");
    running.signal("TERM");
    running.wait().exits(143);
    assert!(
        project
            .read("skillrun-out/results-1.jsonl")
            .contains("interrupted")
    );
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kube-controller-manager, kubectl and openssl"]
fn a_real_control_plane_takes_the_jobs_and_makes_a_pod_for_each_shard() {
    let remotes = [(); 3].map(|()| Remote::of(project().file("a", "")));
    let project = over_repositories(&remotes);
    project.run(format!("ci init {INIT}")).passes();
    let [store, peers, api] = [(); 3].map(|()| reserved_port());
    project.sh(&format!(
        "openssl genrsa -out ../accounts.key 2048; echo made-up,admin,1,system:masters > ../tokens.csv
         kubectl config set-cluster here --server=https://127.0.0.1:{api} --insecure-skip-tls-verify
         kubectl config set-credentials admin --token=made-up
         kubectl config set-context here --cluster=here --user=admin; kubectl config use-context here"
    ));
    let start = |line: &str| {
        let mut command = project.program("bash");
        command.args(["-c", &format!("exec {line}")]);
        Running::start(command)
    };
    let prints = |line: &str, text: &str| start(line).wait().stdout.contains(text);
    let _etcd = start(&format!(
        "etcd --data-dir ../etcd --listen-client-urls http://127.0.0.1:{store} --advertise-client-urls http://127.0.0.1:{store} \
         --listen-peer-urls http://127.0.0.1:{peers} --initial-advertise-peer-urls http://127.0.0.1:{peers} \
         --initial-cluster default=http://127.0.0.1:{peers}"
    ));
    let _api = start(&format!(
        "kube-apiserver --etcd-servers http://127.0.0.1:{store} --bind-address 127.0.0.1 --secure-port {api} --cert-dir ../certificates \
         --advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file ../tokens.csv \
         --service-account-key-file ../accounts.key --service-account-signing-key-file ../accounts.key \
         --service-account-issuer here --disable-admission-plugins ServiceAccount"
    ));
    wait_until("the API server", || {
        prints("kubectl get namespace default", "Active")
    });
    let _jobs = start(
        "kube-controller-manager --kubeconfig ~/.kube/config --controllers job --leader-elect=false --secure-port 0",
    );

    project.sh("kubectl apply --validate=strict -f kubernetes/s.yml");
    let pods = r"kubectl get pods -o 'jsonpath={.items[*].spec.hostname}'";
    wait_until("the shards' pods", || prints(pods, "s-0 s-1"));
    assert_eq!(project.sh("kubectl get pods --no-headers | wc -l"), "2");
    let stored: Value = serde_json::from_str(&project.sh("kubectl get jobs -o json")).unwrap();
    run_all(&project, stored["items"].as_array().unwrap(), &remotes);

    project.sh("sed -n 's/^# kubectl/kubectl/p' kubernetes/s.yml | bash");
    wait_until("the publishing pod", || {
        prints("kubectl get pods", "s-publish-")
    });
}
