//! One change delivered to many bare repositories: by `batch --pr`, and by the git commands that a person would type.

use skillrun_testkit::Project;

use crate::{
    measure::{Sample, repeat, sample},
    project, skillrun,
};

const ROUNDS: usize = 3;
const FILES: usize = 50;
/// Each round pushes a new version to a new branch.
const EDIT: &str = "echo $ROUND > version";

pub fn batch(count: usize) -> Sample {
    each_round(count, |project, round| {
        let branch = format!("--branch=round-{round}");
        sample(
            project,
            skillrun(),
            &["batch", "s", "list.jsonl", "--pr", &branch],
        )
    })
}

pub fn git_alone(count: usize) -> Sample {
    let script = format!(
        "set -e; for url in $(cat urls); do
           git clone -q --depth 1 $url ../clone; cd ../clone
           bash -c '{EDIT}'
           git switch -qc round-$ROUND; git add -A; git commit -qm Upgrade; git push -q origin HEAD
           cd ../workspace; rm -rf ../clone
         done"
    );
    each_round(count, |project, _| {
        sample(project, "bash", &["-c", &script])
    })
}

fn each_round(count: usize, time: impl Fn(&Project, usize) -> Sample) -> Sample {
    let mut project = Some(remotes(count));
    let mut round = 0;
    repeat(ROUNDS, || {
        round += 1;
        let next = project.take().unwrap().var("ROUND", round.to_string());
        time(project.insert(next), round)
    })
}

fn remotes(count: usize) -> Project {
    let project = project()
        .skill("s", &format!("## Upgrade\n```step\nrun `{EDIT}`\n```\n"))
        .home_file(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n",
        );
    project.sh(&format!(
        "git init -q -b main ../source; cd ../source
         for n in $(seq {FILES}); do seq $n 1000 > file-$n; done
         git add -A; git commit -qm Start; git clone -q --bare --no-local --template= . ../0.git
         cd ../workspace
         for n in $(seq {count}); do cp -R ../0.git ../$n.git; echo file://$PWD/../$n.git; done > urls
         sed 's/.*/{{\"repo\": \"&\"}}/' urls > list.jsonl"
    ));
    project
}
