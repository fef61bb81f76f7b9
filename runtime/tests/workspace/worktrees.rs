use skillrun_runtime::system::workspace::{Merge, Protection, ProtectionSpec, Worktree};
use skillrun_testkit::Project;

use crate::{host, listed, run_dir, scratch, snapshots};

fn copy_of(project: &Project) -> Worktree {
    Worktree::create(&host(project, ""), &snapshots(project), "a step").unwrap()
}

fn work(project: &Project, copy: &Worktree, script: &str) -> String {
    project.sh(&format!("cd '{}'; {script}", copy.path().display()))
}

#[test]
fn a_copy_holds_uncommitted_work_and_git_works_in_it() {
    let project = scratch(
        "git init -q; mkdir app; echo 1 | tee app/a app/gone top; git add .; git commit -qm first",
    );
    project.sh("echo 2 | tee app/a app/new; rm app/gone");
    let refs = project.sh("git for-each-ref; git worktree list");
    let host = host(&project, "app");
    let snapshots =
        skillrun_runtime::system::workspace::Snapshots::new(&host, &run_dir(&project, "1"));
    let copy = Worktree::create(&host, &snapshots, "step").unwrap();
    assert_eq!(
        work(&project, &copy, "git status --short"),
        "M a\n D gone\n?? new"
    );
    work(&project, &copy, "echo 3 > a; git commit -qam work");

    let path = copy.path().to_owned();
    let Merge::Clean(changes) = copy.merge(&snapshots, None).unwrap() else {
        panic!("a conflict")
    };
    assert_eq!(
        (listed(&changes).as_str(), project.read("app/a").as_str()),
        ("a (modified)", "3\n")
    );
    assert_eq!(project.sh("git for-each-ref; git worktree list"), refs);
    assert!(!path.exists());
}

#[test]
fn edits_to_different_lines_combine() {
    let project = scratch("seq 9 > a");
    let copies = [copy_of(&project), copy_of(&project)];
    work(&project, &copies[0], "(echo first; seq 9) > a");
    work(&project, &copies[1], "echo last >> a; chmod +x a");
    for copy in copies {
        assert!(matches!(
            copy.merge(&snapshots(&project), None).unwrap(),
            Merge::Clean(_)
        ));
    }
    assert_eq!(
        project.sh("test -x a; xargs < a"),
        "first 1 2 3 4 5 6 7 8 9 last"
    );
}

#[test]
fn a_file_that_the_copy_only_ignored_stays() {
    let project = scratch("touch draft");
    let copy = copy_of(&project);
    work(&project, &copy, "echo draft > .gitignore");
    copy.merge(&snapshots(&project), None).unwrap();
    assert!(project.exists("draft") && project.exists(".gitignore"));
}

#[test]
fn a_conflict_merges_nothing_and_keeps_the_work() {
    for (ours, theirs, path) in [
        ("echo ours > a", "echo theirs > a", "a"),
        ("echo ours > a", "rm a", "a"),
        ("echo ours > b", "mkdir b; touch b/c", "b/c"),
        ("true", "touch locked", "locked"),
    ] {
        let project = scratch("echo base > a");
        let copy = copy_of(&project);
        work(&project, &copy, &format!("touch fine; {theirs}"));
        project.sh(ours);
        let spec = ProtectionSpec {
            protect: vec!["locked".into()],
            ..Default::default()
        };
        let protection = Protection::new(&project.workspace(), spec).unwrap();
        let kept = copy.path().to_owned();
        let before = snapshots(&project).take().unwrap();
        let merge = copy.merge(&snapshots(&project), Some(&protection)).unwrap();
        assert_eq!(
            merge,
            Merge::Conflict {
                paths: vec![path.into()],
                kept: kept.clone()
            }
        );
        assert_eq!(snapshots(&project).take().unwrap(), before);
        assert!(kept.join("fine").exists());
    }
}

#[test]
fn a_copy_that_is_given_up_stays_only_if_it_holds_work() {
    let project = scratch("git init -q; touch a");
    let idle = copy_of(&project);
    let used = copy_of(&project);
    work(&project, &used, "touch b");
    let paths = [idle, used].map(|copy| copy.path().to_owned());
    assert_eq!(paths.map(|path| path.exists()), [false, true]);
}
