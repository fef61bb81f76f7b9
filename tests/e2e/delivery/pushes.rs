//! `run --pr`, as far as git takes it.

use skillrun_testkit::*;

use super::{NOTE, Remote, doing, tree_of};
use crate::project;

#[test]
fn the_same_request_updates_its_branch_even_after_main_has_moved() {
    let remote = Remote::with(NOTE);
    remote.checkout().run("run s --pr").passes();
    let branch = remote.only_branch();
    let first = remote.git(&format!("rev-parse {branch}"));

    let same = remote
        .checkout()
        .var("GIT_COMMITTER_DATE", "2001-01-01T00:00:00");
    let result = same.run("run s --pr --format json").passes().json();
    assert_eq!(result["delivery"]["commit"], first);

    same.sh("git checkout -q main");
    same.run("run s --pr").passes();
    assert_eq!(
        same.sh("git branch --show-current; git status --porcelain"),
        branch
    );

    remote.add_commit("main", "later");
    let other = remote.checkout().var("EXTRA", "more");
    other.run("run s --pr").passes();
    assert_eq!(
        remote.git(&format!("rev-list --count main..{}", remote.only_branch())),
        "1"
    );
    assert_eq!(
        remote.git(&format!("rev-parse {branch}^{{tree}}")),
        tree_of(&other)
    );

    // This checkout is now on the branch.
    other.var("EXTRA", "again").run("run s --pr").passes();
    assert_eq!(
        remote.git(&format!("rev-list --count main..{}", remote.only_branch())),
        "2"
    );

    remote.checkout().run("run s other --pr").passes();
    assert_eq!(remote.branches().len(), 2);
}

#[test]
fn a_persons_commits_are_never_overwritten() {
    let added = "echo mine > mine; git add -A; git commit -qm Mine";
    let amended = "echo mine > mine; git add -A; git commit -q --amend --no-edit";
    for work in [added, amended] {
        let remote = Remote::with(NOTE);
        remote.checkout().run("run s --pr").passes();
        let branch = remote.only_branch();
        remote.person.sh(&format!(
            "git fetch -q; git checkout -q {branch}; {work}; git push -qf origin {branch}"
        ));

        let second = remote.checkout().var("EXTRA", "more");
        second
            .run("run s --pr")
            .exits(1)
            .stderr_has("never overwritten");
        assert_eq!(remote.git(&format!("show {branch}:mine")), "mine");
        second.run("resume --branch=second").passes();
        assert_eq!(remote.git("show second:note"), "hello\nmore");
    }
}

#[test]
fn a_persons_commit_under_a_runs_is_kept_too() {
    let remote = Remote::with(NOTE);
    let first = remote.checkout();
    first.run("run s --pr").passes();
    let branch = remote.only_branch();
    remote.add_commit(&branch, "mine");
    first.sh(&format!("git pull -q origin {branch}"));
    first.var("EXTRA", "2").run("run s --pr").passes();

    remote
        .checkout()
        .var("EXTRA", "3")
        .run("run s --pr")
        .exits(1);
    assert_eq!(remote.git(&format!("show {branch}:mine")), "theirs");
}

#[test]
fn a_branch_that_no_run_made_is_not_added_to() {
    let remote = Remote::with(NOTE);
    remote.git("branch stable main");
    remote.checkout().run("run s --pr --branch=stable").exits(1);
    assert_eq!(remote.git("rev-list --count stable"), "1");
}

#[test]
fn a_resume_retries_a_failed_push_and_nothing_else() {
    let remote = Remote::with(&doing("echo x >> log"));
    remote.on_receive("echo down for repairs >&2; exit 1");
    let clone = remote.checkout();
    let failed = clone
        .run("run s --pr --format json")
        .exits(5)
        .stderr_has("down for repairs");
    failed.stderr_has("skillrun resume");
    let commit = clone.sh("git rev-parse HEAD");
    assert_eq!(failed.json()["delivery"]["commit"], commit);

    remote.on_receive("true");
    clone.sh("git checkout -q main; echo draft > draft");
    clone.run("resume").passes();
    assert_eq!(
        remote.git(&format!("rev-parse {}", remote.only_branch())),
        commit
    );
    assert_eq!(
        clone.sh("git branch --show-current; git status --porcelain"),
        "main\n?? draft"
    );
    remote.on_receive("exit 1");
    clone.run("resume").passes().stderr_has("nothing ran");
}

#[test]
fn a_signal_ends_a_push_that_hangs() {
    let remote = Remote::with(NOTE);
    remote.on_receive("touch ../hanging; while [ -e ../hanging ]; do sleep 0.1; done; exit 1");
    let clone = remote.checkout();
    let running = clone.spawn("run s --pr");
    remote.person.wait_for("../hanging");
    running.signal("TERM");
    running.wait().exits(143);
    remote.person.remove("../hanging");
    remote.person.sh("rm ../remote.git/hooks/pre-receive");
    clone.run("resume").passes();
    assert_eq!(clone.sh("git branch --show-current"), remote.only_branch());
}

#[test]
fn without_glab_the_push_asks_gitlab_for_the_request() {
    let remote = Remote::with(NOTE).at("https://gitlab.localhost/group/app.git");
    remote.git("config receive.advertisePushOptions true");
    remote.on_receive("env | grep ^GIT_PUSH_OPTION_ | sort > ../options; echo '  https://gitlab.localhost/group/app/-/merge_requests/7'");
    let clone = remote.checkout();
    clone.sh("mkdir ../bin; ln -s $(command -v git bash env grep sort) ../bin");
    let path = clone.root().join("bin");
    let result = clone
        .var("PATH", path)
        .run(["run", "s", "say hi", "--pr", "--format", "json"])
        .passes()
        .json();
    assert_eq!(
        result["delivery"]["url"],
        "https://gitlab.localhost/group/app/-/merge_requests/7"
    );
    let options = remote.person.read("../options");
    for option in [
        "create\n",
        "title=say hi\n",
        "target=main\n",
        "description=## Request\\n\\n> say hi",
    ] {
        assert!(
            options.contains(&format!("=merge_request.{option}")),
            "{options}"
        );
    }
}

#[needs("git lfs version")]
#[test]
fn large_files_reach_the_remotes_own_store() {
    let files = project().skill("s", &doing("echo large > a.bin"));
    let remote = Remote::of(files.file(".gitattributes", "*.bin filter=lfs -text\n"));
    let clone = remote.checkout();
    clone.sh(&format!(
        "git lfs install --skip-repo; git remote set-url origin file://{}",
        remote.url
    ));
    clone.run("run s --pr --branch=b").passes();
    assert!(remote.git("show b:a.bin").contains("oid sha256:"));
    assert_eq!(
        remote
            .person
            .sh("find ../remote.git/lfs/objects -type f -exec cat {} +"),
        "large"
    );
}
