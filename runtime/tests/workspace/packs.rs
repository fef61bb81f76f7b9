//! Large batches: packs of our own, and content that is borrowed from git's.

use std::fs;

use skillrun_runtime::system::workspace::Snapshots;
use skillrun_testkit::Project;

use crate::{host, inventory, run_dir, scratch, settle, snapshots};

/// 100 files of 80 kB that differ little, so that git stores most as deltas, and one of 2.7 MB.
const FILES: &str =
    "mkdir src; for n in $(seq 100); do (echo $n; seq 15000) > src/$n; done; seq 400000 > large";
const PACK: &str = "git init -q && git add -A && git commit -qm files && git gc -q";

/// What the state folder takes that the repository doesn't.
fn own_kilobytes(project: &Project) -> u64 {
    let sizes = project.sh("find ../state -type f -links 1 -exec cat {} + | wc -c");
    sizes.trim().parse::<u64>().unwrap() / 1000
}

fn without_git(project: &Project) -> String {
    project.sh("rm -rf .git");
    inventory(project)
}

#[test]
fn what_git_has_packed_is_not_copied_and_outlives_the_repository() {
    let project = scratch(&format!("{FILES}; {PACK}"));
    project.sh("echo edited >> src/77; echo new > untracked");
    let before = snapshots(&project).take().unwrap();
    assert!(own_kilobytes(&project) < 3000);

    let files = without_git(&project);
    project.sh("rm -rf ./*");
    snapshots(&project).restore(&before).unwrap();
    assert_eq!(inventory(&project), files);
}

#[test]
fn a_file_is_copied_if_git_holds_it_in_another_form_or_only_claims_to() {
    let project = scratch(&format!(
        "{FILES}; sed -i.bak 's/$/\r/' src/9?; rm src/*.bak; echo 'src/9? text' > .gitattributes; {PACK}"
    ));
    project.sh("git update-index --assume-unchanged src/88; echo hidden >> src/88");
    let before = snapshots(&project).take().unwrap();
    let files = without_git(&project);
    project.sh("rm -rf ./*");
    snapshots(&project).restore(&before).unwrap();
    assert_eq!(inventory(&project), files);
}

#[test]
fn a_pack_that_was_overwritten_in_place_restores_nothing() {
    let project = scratch(&format!("{FILES}; {PACK}"));
    let before = snapshots(&project).take().unwrap();
    project.sh("for pack in .git/objects/pack/*.pack; do chmod u+w $pack; echo > $pack; done; rm large; echo now > src/1");
    let error = snapshots(&project).restore(&before).unwrap_err();
    assert!(error.to_string().contains("is damaged"), "{error}");
    assert_eq!(project.read("src/1"), "now\n");
}

#[test]
fn a_sweep_lets_go_of_a_pack_that_git_has_replaced() {
    let project = scratch(&format!("{FILES}; {PACK}"));
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    assert!(!snapshots.holds_abandoned_packs());
    // The new history lacks `large`, which the snapshot still needs.
    project.sh("mv large ..; git commit -qa --amend -m less; git reflog expire --expire=now --all; git gc -q --prune=now; mv ../large .");
    assert!(snapshots.holds_abandoned_packs());
    snapshots.sweep().unwrap();
    assert!(!snapshots.holds_abandoned_packs());

    let files = without_git(&project);
    project.sh("rm -rf ./*");
    snapshots.restore(&before).unwrap();
    assert_eq!(inventory(&project), files);
}

#[test]
fn a_sweep_keeps_what_is_used_of_a_pack_that_is_mostly_not() {
    let project = scratch(
        "for n in $(seq 100); do echo dropped $n > a$n; done; for n in $(seq 30); do echo kept $n > z$n; done",
    );
    settle();
    Snapshots::new(&host(&project, ""), &run_dir(&project, "0"))
        .take()
        .unwrap();
    project.sh("rm a*");
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    fs::remove_dir_all(run_dir(&project, "0")).unwrap();
    snapshots.sweep().unwrap();
    assert_eq!(project.sh("grep -rl dropped ../state || true"), "");

    let files = inventory(&project);
    project.sh("rm z*");
    snapshots.restore(&before).unwrap();
    assert_eq!(inventory(&project), files);
}
