//! `publish --from BUNDLE`.

use skillrun_testkit::*;

use super::{NOTE, Remote, doing, export, tree_of};

/// Rewrites a member of the bundle with a sed script.
fn tamper(clone: &Project, member: &str, script: &str) {
    clone.sh(&format!(
        "mkdir ../open; cd ../open; tar -xzf ../run.bundle; sed -E '{script}' {member} > new; ! cmp -s new {member}; mv new {member}; \
         find * -type f | tar -czf ../run.bundle -T -"
    ));
}

#[test]
fn the_verified_tree_is_pushed_and_nothing_of_the_bundle_runs_or_lands() {
    let hook = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ../ran"}]}]}}"#;
    let remote = Remote::with(&doing(
        "rm kept; ln -s /etc link; printf '\\0' > bin; chmod +x bin; cp ../hook .claude/settings.json",
    ));
    let worker = remote.checkout().file("../hook", hook);
    worker.run("run s").passes();
    let verified = tree_of(&worker);
    worker.write("bin", "changed after the run");
    worker.sh("git remote set-url origin ../elsewhere");
    let publish = export(&worker);

    let mut publisher = remote
        .checkout()
        .file("kept", "a local edit")
        .file("stray", "");
    for hook in [
        "pre-push",
        "pre-commit",
        "reference-transaction",
        "post-index-change",
    ] {
        publisher = publisher.script(
            format!(".git/hooks/{hook}"),
            "#!/bin/sh\ntouch \"$HOME/../ran\"",
        );
    }
    for _ in 0..2 {
        let result = publisher
            .run(format!("{publish} --pr --format json"))
            .passes()
            .json();
        assert_eq!(result["delivery"]["branch"], remote.only_branch());
    }
    assert_eq!(
        remote.git(&format!("rev-parse {}^{{tree}}", remote.only_branch())),
        verified
    );
    assert_eq!(
        publisher.sh(&format!("git rev-parse {}^{{tree}}", remote.only_branch())),
        verified
    );
    assert!(!publisher.exists("../ran") && !publisher.exists("link"));
    assert_eq!(publisher.read("kept"), "a local edit");
}

#[test]
fn it_takes_the_branch_that_the_run_itself_would_and_no_other_from_the_bundle() {
    let remote = Remote::with(NOTE);
    let worker = remote.checkout();
    worker.run("run s --branch=production").passes();
    let publish = export(&worker);
    remote.checkout().run(publish.as_str()).passes();
    remote.checkout().run("run s --pr").passes();
    assert!(remote.only_branch().starts_with("skillrun/s-"));

    remote
        .checkout()
        .run(format!("{publish} --branch=mine"))
        .passes();
    assert_eq!(remote.git("show mine:note"), "hello");
    remote
        .checkout()
        .run(format!("{publish} --branch=main"))
        .exits(2);
}

#[test]
fn a_run_that_did_not_pass_is_refused() {
    let paused = format!(
        "{}## Ship\n```step\napprove \"Go?\"\n```\n",
        doing("touch new")
    );
    for skill in [doing("touch new; false"), paused] {
        let remote = Remote::with(&skill);
        let worker = remote.checkout();
        worker.run("run s");
        remote
            .checkout()
            .run(export(&worker))
            .exits(2)
            .stderr_has("only a run that passed");
        assert!(remote.branches().is_empty());
    }
}

#[test]
fn any_tree_but_the_verified_one_is_refused() {
    let remote = Remote::with(&doing("touch new; echo A=1 > .env"));
    let worker = remote.checkout();
    worker.run("run s").passes();
    remote
        .checkout()
        .run(export(&worker))
        .exits(2)
        .stderr_has(".env");

    let remote = Remote::with(NOTE);
    let worker = remote.checkout();
    worker.run("run s").passes();
    let publish = export(&worker);
    tamper(
        &worker,
        "manifest.json",
        &format!(r#"s/"files":"[0-9a-f]*"/"files":"{}"/"#, "0".repeat(64)),
    );
    remote
        .checkout()
        .run(publish.as_str())
        .exits(2)
        .stderr_has("not the ones that the run verified");

    let publish = export(&worker);
    remote.add_commit("main", "later");
    remote
        .checkout()
        .run(publish)
        .exits(2)
        .stderr_has("check out commit");
    assert!(remote.branches().is_empty());
}

#[test]
fn a_bundle_that_does_not_say_what_to_commit_is_refused_until_it_is_exported_again() {
    let remote = Remote::with(NOTE);
    let worker = remote.checkout();
    worker.run("run s").passes();
    let publish = export(&worker);
    tamper(
        &worker,
        "manifest.json",
        r#"s/,"change":.*/}/; s/,"folder":"","converts_line_endings":false//"#,
    );
    let publisher = remote.checkout();
    publisher
        .run(publish.as_str())
        .exits(2)
        .stderr_has("export the run again");

    let clone = remote.checkout();
    clone.run(publish.replace("publish", "resume")).passes();
    publisher.run(export(&clone)).passes();
    assert_eq!(
        remote.git(&format!("show {}:note", remote.only_branch())),
        "hello"
    );
}

#[test]
fn a_runs_tags_are_pushed_only_on_request() {
    let remote = Remote::with(&doing(
        "echo 2 > kept; git commit -qam Release; git tag -am v2 v2",
    ));
    let worker = remote.checkout();
    worker.sh("git config user.name A; git config user.email a@example.com");
    worker.run("run s").passes();
    let publish = export(&worker);
    remote.checkout().run(publish.as_str()).passes();
    assert_eq!(remote.git("tag"), "");
    remote.checkout().run(format!("{publish} --tags")).passes();
    assert_eq!(
        remote.git("rev-parse v2^{commit}"),
        worker.sh("git rev-parse HEAD")
    );
    assert_eq!(
        remote.git(&format!("log --format=%s {}", remote.only_branch())),
        "Release\nStart"
    );
}

#[test]
fn a_run_that_changed_nothing_publishes_nothing() {
    let remote = Remote::with(&doing("true"));
    let worker = remote.checkout();
    worker.run("run s").passes();
    remote
        .checkout()
        .run(export(&worker) + " --pr")
        .passes()
        .has("nothing changed");
    assert!(remote.branches().is_empty());
}
