//! `rewind` restores exactly, or refuses and changes nothing.

use super::*;
use crate::protection::{GUARDED, RUN, fixing};

fn failing() -> Project {
    repository().file("../fail", "")
}

/// The branch and its commit, and each file's and folder's mode and content.
fn picture(project: &Project) -> String {
    project.sh("git branch --show-current; git rev-parse HEAD; \
        find . -name .git -prune -o ! -name HANDOFF.md -print | sort | while read -r path; do \
        echo \"$path $(ls -ld \"$path\" | cut -c1-10) $([ ! -f \"$path\" ] || cksum < \"$path\")\"; done")
}

#[test]
fn modes_and_empty_folders_come_back() {
    let project = failing()
        .file("keys/a", "a")
        .file("run.sh", "b")
        .file("plain", "c");
    project.sh("chmod 600 keys/a; chmod 700 run.sh keys; mkdir empty");
    project.commit("Modes");
    let before = picture(&project);
    work(
        &project,
        &["rm -r keys run.sh empty; chmod 666 plain; mkdir -p new/deep; echo two > app.txt"],
    )
    .exits(1);
    project.run("rewind --to work").passes();
    assert_eq!(picture(&project), before);
}

#[test]
fn the_branch_goes_back_and_its_later_commits_are_kept() {
    let project = failing();
    let before = picture(&project);
    work(&project, &["echo two > app.txt && git commit -qam Later"]).exits(1);
    project
        .run("rewind --to work")
        .passes()
        .has("refs/skillrun/rewound/");
    assert_eq!(picture(&project), before);
    assert_eq!(project.sh("git status --short"), "?? HANDOFF.md");
    assert_eq!(
        project.sh("git log --all --format=%s --grep=Later"),
        "Later"
    );
}

#[test]
fn another_branch_is_left_alone() {
    let project = failing();
    project.sh("git switch -qc other; echo other > app.txt; echo more > more; git add .; git commit -qm Other; git switch -q main");
    let start = picture(&project);
    work(&project, &["echo two > app.txt"]).exits(1);
    project.sh("git stash -q; git switch -q other");
    let before = picture(&project);
    project
        .run("rewind --to work")
        .exits(2)
        .has("git switch main");
    assert_eq!(picture(&project), before);
    project.sh("git switch -q main; git stash pop -q");
    project.run("rewind --to work").passes();
    assert_eq!(picture(&project), start);
}

#[test]
fn a_very_large_file_is_recovered_first() {
    let project = failing();
    project.sh("python3 -c \"open('data.bin', 'w').truncate(101 << 20)\"");
    let run = work(&project, &["rm data.bin; echo two > app.txt"]).exits(1);
    project
        .run("rewind --to work")
        .exits(2)
        .has("skillrun recover");
    assert_eq!(project.read("app.txt"), "two\n");
    recover(&project, &run);
    project.run("rewind --to work").passes();
    assert_eq!(
        project.sh("cat app.txt; wc -c < data.bin | tr -d ' '"),
        "one\n105906176"
    );
}

#[test]
fn a_damaged_snapshot_changes_nothing() {
    let project = failing().file("z.txt", "the last\n");
    work(&project, &["echo two > app.txt; echo two > z.txt"]).exits(1);
    project.sh("grep -l 'the last' ../state/workspaces/*/objects/* | while read -r object; do echo 'the lost' > \"$object\"; done");
    let before = picture(&project);
    project.run("rewind --to work").exits(2).has("damaged");
    assert_eq!(picture(&project), before);
}

#[test]
fn any_series_of_changes_is_taken_back_exactly() {
    const NAMES: [&str; 5] = ["a", "b", "d/a", "d/e/a", "d/e"];
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut changes = || -> String {
            let change = |_| {
                let name = rng.choice(NAMES).unwrap();
                let mode = rng.choice(["700", "750", "755", "777"]).unwrap();
                match rng.u8(..6) {
                    0 => format!("rm -rf {name}"),
                    1 => format!("mkdir -p {name}"),
                    2 => format!("[ -L {name} ] || chmod {mode} {name}"),
                    3 => format!("ln -sn nowhere/x {name}"),
                    _ => format!("mkdir -p $(dirname {name}); echo {} > {name}", rng.u32(..)),
                }
            };
            (0..12)
                .map(change)
                .map(|line| format!("({line}) 2>/dev/null || true\n"))
                .collect()
        };
        let project = failing().file("../changes.sh", &changes());
        project.sh(&changes());
        let before = picture(&project);
        work(&project, &["bash ../changes.sh"]).exits(1);
        project.run("rewind --to work").passes();
        assert_eq!(picture(&project), before, "seed {seed}");
    }
}

#[test]
fn rewind_puts_the_files_back_and_saves_the_present_ones() {
    let model = ModelServer::script([
        bash("echo 3 > src/value; echo draft > notes; rm .gitignore"),
        blocked("lost"),
    ]);
    let project = fixing(GUARDED, &model).file("kept.log", "ignored");
    project.run(RUN).exits(1);
    project.run("rewind --to fix").passes();
    assert_eq!(
        project.sh("git status --short; cat kept.log"),
        "?? HANDOFF.md\nignored"
    );
    assert_eq!(
        project.sh("cat ../state/workspaces/*/runs/*/saved/1/notes"),
        "draft"
    );
    model.push([write("src/value", "2\n").and(done("fixed"))]);
    project.run("resume").passes();
    project
        .run("rewind --to fix")
        .exits(2)
        .stderr_has("not `idempotent`");
}
