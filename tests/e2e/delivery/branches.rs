//! `run --branch`.

use skillrun_testkit::*;

use super::{NOTE, Remote, doing, export, tree_of};
use crate::project;

#[test]
fn a_pass_is_committed_on_a_new_branch_and_nothing_is_pushed() {
    let remote = Remote::with(NOTE);
    let clone = remote.checkout().file("HANDOFF.md", "my notes\n");
    let result = clone
        .run(["run", "s", "say hi", "--branch", "--format", "json"])
        .passes()
        .json();
    let branch = clone.sh("git branch --show-current");
    assert!(branch.starts_with("skillrun/s-"), "{branch}");
    assert_eq!(
        result["delivery"],
        json!({"branch": branch, "commit": clone.sh("git rev-parse HEAD"), "pushed": false, "url": null, "error": null})
    );
    assert_eq!(
        clone.sh("git log --format='%s by %an' main.."),
        "say hi by skillrun"
    );
    assert_eq!(
        clone.sh("git diff --name-only main; git status --porcelain"),
        "note\n?? HANDOFF.md"
    );
    assert!(remote.branches().is_empty());
    assert_eq!(
        clone.run("show --format json").json()["delivery"],
        result["delivery"]
    );
}

#[test]
fn a_failure_or_no_change_commits_nothing() {
    for (command, code) in [("touch new; false", 1), ("touch gone; rm gone", 0)] {
        let clone = Remote::with(&doing(command)).checkout();
        let output = clone.run("run s --branch --format json").exits(code);
        assert_eq!(output.json()["delivery"]["commit"], Value::Null);
        assert_eq!(
            clone.sh("git branch --format='%(refname:short)'; git rev-list --count HEAD"),
            "main\n1"
        );
    }
}

#[test]
fn what_would_stop_the_delivery_stops_the_run_before_it_starts() {
    let clone = Remote::with(NOTE).checkout();
    clone.sh("git branch mine; git remote remove origin");
    for (flag, message) in [
        ("--branch=main", "starts from"),
        ("--branch=mine", "never overwritten"),
        ("--branch=a..b", "can't have a branch"),
        ("--branch=--force", "can't have a branch"),
        ("--pr", "no remote `origin`"),
    ] {
        clone.run(["run", "s", flag]).exits(2).stderr_has(message);
    }
    clone.sh("git remote add origin https://code.localhost/o/r");
    clone.run("run s --pr").exits(2).stderr_has("GITLAB_HOST");
    clone.write("draft", "mine");
    clone
        .run("run s --branch")
        .exits(2)
        .stderr_has("clean checkout")
        .stderr_has("draft");
    assert!(!clone.exists("note"));
    project()
        .skill("s", NOTE)
        .run("run s --branch")
        .exits(2)
        .stderr_has("not in a git repository");
}

#[test]
fn every_kind_of_change_gives_the_tree_that_git_would() {
    let change = "rm -r folder file; mkdir file; echo a > file/in; echo b > folder; chmod +x kept; ln -s /nowhere link; \
        printf 'a\\r\\nb\\r\\n' > dos.txt; printf '\\0\\1' > 'bin ary'; echo c > ':(glob)*é'; echo d > ignored; echo e >> forced";
    let files = project()
        .skill("s", &doing(change))
        .file("folder/in", "x")
        .file("file", "x")
        .file("kept", "x")
        .file("forced", "x")
        .file(".gitattributes", "*.txt text eol=crlf\n")
        .git()
        .file(".gitignore", "ignored\nforced\n");
    files.commit("Ignore");
    files.run("run s --branch=all").passes();
    assert_eq!(files.sh("git rev-parse all^{tree}"), tree_of(&files));
    assert_eq!(
        files.sh("git status --porcelain; git log -1 --format=%an"),
        "Test"
    );
}

#[test]
fn the_runs_own_commits_come_first_and_no_hook_runs() {
    let skill = doing("echo 1 > one; git add one; git commit -qnm One; echo 2 > two");
    let repository = project().skill("s", &skill).git();
    let repository = repository.script(
        ".git/hooks/pre-commit",
        "#!/bin/sh\necho x > hooked\nexit 1",
    );
    repository.run("run s --branch=b").passes();
    assert_eq!(
        repository.sh("git log --format=%s; ls"),
        "s\nOne\nStart\none\ntwo"
    );

    let whole = project()
        .skill("s", &doing("echo 1 > one; git add one; git commit -qm One"))
        .git();
    whole.run("run s --branch=b").passes();
    assert_eq!(whole.sh("git log --format=%s b"), "One\nStart");
}

#[test]
fn a_folder_of_the_repository_delivers_only_if_it_holds_the_whole_change() {
    let repository = project()
        .file("app/in.md", &doing("echo x > new"))
        .file("app/out.md", &doing("echo y > new; echo x > ../lock"))
        .git();
    repository.run("-C app run ./in.md --branch").passes();
    assert_eq!(repository.sh("git diff --name-only main HEAD"), "app/new");
    repository
        .run("-C app run ./out.md --branch")
        .exits(1)
        .stderr_has("outside the workspace");

    // Only the files that the run verified are delivered, whatever has happened since.
    repository.sh("rm lock; echo late > app/new");
    repository
        .run("-C app resume")
        .exits(1)
        .stderr_has("changed after the run");
    repository.write("app/new", "y\n");
    repository.run("-C app resume").passes();
}

#[test]
fn a_secret_or_a_nested_repository_is_not_committed() {
    let secret = format!(
        "```skill\nsecret DEPLOY_KEY\n```\n{}",
        doing("echo $DEPLOY_KEY > leak")
    );
    let in_history = secret.replace(
        "> leak",
        "> leak; git add leak; git commit -qm x; git rm -q leak; touch other",
    );
    for (skill, message) in [
        (secret, "leak"),
        (in_history, "holds a secret"),
        (doing("echo A=1 > .env"), ".env"),
        (doing("git init -q inner; touch inner/file"), "inner/file"),
    ] {
        let repository = project()
            .skill("s", &skill)
            .git()
            .var("DEPLOY_KEY", "made-up-deploy-key");
        let output = repository
            .run("run s --branch --format json")
            .exits(1)
            .stderr_has(message);
        assert_eq!(output.json()["is_error"], true);
        assert_eq!(
            repository.sh("git branch --format='%(refname:short)'"),
            "main"
        );
    }
}

#[test]
fn a_resume_remembers_the_flags() {
    let remote = Remote::with(&format!(
        "{}## Ship\n```step\napprove \"Go?\"\n```\n",
        doing("touch new")
    ));
    let clone = remote.checkout();
    clone.run("run s --pr --branch=topic").exits(3);
    assert!(remote.branches().is_empty());
    clone.run("resume --approve ship").passes();
    assert_eq!(remote.git("diff --name-only main topic"), "new");

    let plain = remote.checkout();
    plain.run("run s").exits(3);
    plain
        .run("resume --approve ship --pr")
        .exits(2)
        .stderr_has("began without");
}

#[test]
fn a_clean_up_may_take_files_back_but_may_not_bring_unverified_ones() {
    for exit in ["```exit\nverify `grep good note`\n```\n", ""] {
        for (clean_up, code) in [("rm scratch", 0), ("rm scratch; echo bad > note", 1)] {
            let skill = format!(
                "{}## Tidy\n```step\nfinally\nrun `{clean_up}`\n```\n{exit}",
                doing("echo good > note; touch scratch")
            );
            let remote = Remote::with(&skill);
            let clone = remote.checkout();
            let output = clone.run("run s --branch=work").exits(code);
            let published = remote.checkout().run(export(&clone)).exits(code * 2);
            if code == 0 {
                assert_eq!(clone.sh("git diff --name-only main work"), "note");
            } else {
                output.has("a `finally` step changed");
                published.has("a `finally` step changed");
            }
        }
    }
}

#[test]
fn a_clean_up_after_an_earlier_failure_is_held_to_the_same_rule() {
    for (clean_up, code) in [("rm -f scratch", 0), ("echo bad > note", 1)] {
        let skill = format!(
            "{}## Gate\n```step\nrequire `test -f ../ok`\n```\n## Tidy\n```step\nfinally\nrun `{clean_up}`\n```\n",
            doing("echo good > note; touch scratch")
        );
        let clone = Remote::with(&skill).checkout();
        clone.run("run s --branch=work").exits(1);
        clone.write("../ok", "");
        let output = clone.run("resume").exits(code);
        if code == 1 {
            output.has("a `finally` step changed");
        }
    }
}

#[test]
fn a_file_that_the_output_is_redirected_to_is_no_part_of_the_change() {
    let clone =
        Remote::with("## Work\n```step\napprove \"Go?\"\nrun `touch new`\n```\n").checkout();
    let logging = |args: &str, log: &str| {
        let log = std::fs::File::create(clone.path(log)).unwrap();
        let mut command = clone.command(args);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        command.status().unwrap().code()
    };
    assert_eq!(
        logging("run s --branch --format stream-json", "first.log"),
        Some(3)
    );
    assert_eq!(logging("resume --approve work", "second.log"), Some(0));
    assert_eq!(clone.sh("git diff --name-only main"), "new");
    clone.run("run s --branch").exits(2).has("first.log");
}
