//! What the commit holds, in checkouts that differ from one another or from what git tracks.

use super::{Remote, doing, export, export_from};
use crate::project;

/// A repository of two folders, with the skill `s` at its top and in `api`.
fn monorepo(skill: &str) -> Remote {
    let files = project()
        .file("api/v", "1\n")
        .file("api/s.md", skill)
        .file("web/w", "1\n")
        .file("lock", "1\n");
    Remote::of(files.skill("s", skill))
}

/// The same, with the submodule `lib`. Its upstream has a second commit, which is not recorded.
fn with_submodule(skill: &str) -> Remote {
    let remote = monorepo(skill);
    remote.person.sh(
        "git init -q -b main ../lib; cd ../lib; echo 1 > l; git add l; git -c user.name=A -c user.email=a@example.com commit -qm One; cd -; \
         git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" lib; git commit -qm Lib; git push -q origin main; \
         cd ../lib; echo 2 > l; git -c user.name=A -c user.email=a@example.com commit -qam Two",
    );
    remote
}

/// Runs `s` in a checkout after `set_up`, once with `--pr` and once to be published from a plain clone.
/// Both must deliver the same tree. Returns how that differs from `main`.
#[track_caller]
fn delivered(remote: &Remote, set_up: &str) -> String {
    let own = remote.workplace();
    own.sh(set_up);
    own.run("run s --pr --branch=own").passes();

    let worker = remote.workplace();
    worker.sh(set_up);
    worker.run("run s").passes();
    let publish = export(&worker) + " --branch=published";
    remote.checkout().run(publish).passes();
    assert_eq!(remote.git("diff --raw own published"), "");
    remote.git("diff --name-status main own")
}

/// Both ways of delivering must refuse, and say this.
#[track_caller]
fn assert_refused(remote: &Remote, set_up: &str, message: &str) {
    let own = remote.workplace();
    own.sh(set_up);
    own.run("run s --pr").exits(1).stderr_has(message);

    let worker = remote.workplace();
    worker.sh(set_up);
    worker.run("run s").passes();
    remote
        .checkout()
        .run(export(&worker))
        .exits(2)
        .stderr_has(message);
    assert!(remote.branches().is_empty());
}

#[test]
fn a_bundle_is_taken_only_in_the_folder_that_its_run_was_in() {
    let remote = monorepo(&doing("echo 2 > v"));
    let worker = remote.checkout();
    worker.run("-C api run ./s.md").passes();
    let publish = export_from(&worker, "api");
    let clone = remote.checkout();
    for command in [publish.clone(), publish.replace("publish", "resume")] {
        clone.run(command).exits(2).stderr_has("was in `./api`");
    }
    clone.run(format!("-C api {publish} --branch=b")).passes();
    assert_eq!(remote.git("diff --name-status main b"), "M\tapi/v");
}

#[test]
fn a_change_beside_the_workspace_is_delivered_only_if_the_run_committed_it() {
    let change = "echo 2 > v; echo 2 > ../lock";
    let remote = monorepo(&doing(change));
    let worker = remote.checkout();
    worker.run("-C api run ./s.md").passes();
    let publish = format!("-C api {}", export_from(&worker, "api"));
    remote
        .checkout()
        .run(publish)
        .exits(2)
        .stderr_has("outside the workspace")
        .stderr_has("../lock");

    let remote = monorepo(&doing(&format!(
        "{change}; git commit -qam Both; touch new"
    )));
    let own = remote.workplace();
    own.run("-C api run ./s.md --pr --branch=own").passes();
    let worker = remote.workplace();
    worker.run("-C api run ./s.md").passes();
    let publish = format!("-C api {} --branch=published", export_from(&worker, "api"));
    remote.checkout().run(publish).passes();
    for branch in ["own", "published"] {
        assert_eq!(
            remote.git(&format!("diff --name-only main {branch}")),
            "api/new\napi/v\nlock"
        );
    }
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_removed() {
    let narrow = "git sparse-checkout set api .claude";
    let change = "echo 2 > api/v; rm lock";
    for (set_up, command) in [
        (narrow, change.to_owned()),
        ("true", format!("{narrow}; {change}")),
        (narrow, format!("git sparse-checkout disable; {change}")),
    ] {
        assert_eq!(
            delivered(&monorepo(&doing(&command)), set_up),
            "M\tapi/v\nD\tlock"
        );
    }

    let remote = monorepo(
        &(doing(&format!("{narrow}; {change}")) + "## Ship\n```step\napprove \"Go?\"\n```\n"),
    );
    let worker = remote.checkout();
    worker.run("run s --pr --branch=b").exits(3);
    let clone = remote.checkout();
    clone
        .run(export(&worker).replace("publish", "resume"))
        .exits(2)
        .stderr_has("web/w");
    // A bundle doesn't carry the patterns that the step set.
    clone.run("resume --accept-changes --approve ship").exits(3);
    clone.run("resume --approve ship").passes();
    assert_eq!(remote.git("diff --name-status main b"), "M\tapi/v\nD\tlock");
}

#[test]
fn line_endings_are_converted_as_in_the_runs_checkout() {
    let crlf = "git config core.autocrlf true; rm lock web/w; git checkout -q .";
    let change = doing("printf '2\\r\\n' >> lock");
    let remote = monorepo(&change);
    assert_eq!(delivered(&remote, crlf), "M\tlock");
    assert_eq!(remote.git("show published:lock"), "1\n2");

    let remote = monorepo(&(change + "## Gate\n```step\nrequire `test -f ../ok`\n```\n"));
    let worker = remote.checkout();
    worker.sh(crlf);
    worker.run("run s --pr --branch=b").exits(1);
    let resume = export(&worker).replace("publish", "resume");
    let clone = remote.checkout().file("../ok", "");
    clone
        .run(resume.as_str())
        .exits(2)
        .stderr_has("core.autocrlf");
    clone.sh(crlf);
    clone.run(resume).passes();
    assert_eq!(remote.git("show b:lock"), "1\n2");
}

#[test]
fn where_git_does_not_trust_file_modes_the_index_has_the_last_word() {
    let command = "git update-index --chmod=+x lock; git commit -qm X; touch new; git add --chmod=+x new; echo 2 > web/w; chmod +x web/w";
    let remote = monorepo(&doing(command));
    delivered(&remote, "git config core.fileMode false");
    assert_eq!(
        remote.git("ls-tree -r --format='%(objectmode) %(path)' own lock new web"),
        "100755 lock\n100755 new\n100644 web/w"
    );
}

#[test]
fn a_file_that_the_run_committed_and_then_put_back_is_as_it_was_verified() {
    let command =
        "echo 2 > lock; git commit -qam Two; echo 1 > lock; touch \"$(printf 'caf\\351')\"";
    assert_eq!(
        delivered(&monorepo(&doing(command)), "true"),
        "A\t\"caf\\351\""
    );
}

const INIT: &str = "git submodule -q update --init";

#[test]
fn a_submodule_is_as_the_runs_last_commit_or_its_removal_has_it() {
    let bump = "git -C lib checkout -q origin/main; git commit -qam Bump";
    for (set_up, command, expected) in [
        (INIT, "touch new".to_owned(), "A\tnew"),
        ("true", format!("{INIT}; touch new"), "A\tnew"),
        (
            INIT,
            "git submodule -q deinit lib; touch new".into(),
            "A\tnew",
        ),
        (INIT, format!("{bump}; touch new"), "M\tlib\nA\tnew"),
        // As after a pull, which leaves the submodule's checkout where it was.
        (
            INIT,
            format!("{bump}; git -C lib checkout -q HEAD^"),
            "M\tlib",
        ),
        (INIT, "git rm -q lib".into(), "M\t.gitmodules\nD\tlib"),
        ("true", "git rm -q lib".into(), "M\t.gitmodules\nD\tlib"),
    ] {
        let remote = with_submodule(&doing(&command));
        assert_eq!(delivered(&remote, set_up), expected, "{command}");
    }
}

#[test]
fn uncommitted_work_in_a_submodule_is_refused() {
    for command in [
        "echo 3 > lib/l",
        "touch lib/new",
        "git -C lib checkout -q origin/main",
    ] {
        assert_refused(&with_submodule(&doing(command)), INIT, "these submodules");
    }
}

#[test]
fn what_git_ignores_stays_out_and_nothing_else_does() {
    let remote = monorepo(&doing("touch creds.local.json new.js 'x.{js,map}'"));
    remote.person.sh("echo '*.{js,map}' > .gitignore; git add -A; git commit -qm Ignore; git push -q origin main");
    let set_up = "echo '*.local.json' > ~/ignore; printf '[core]\\nexcludesFile = ~/ignore\\n' > ~/more; git config --global include.path '~/more'";
    assert_eq!(delivered(&remote, set_up), "A\tnew.js");

    let clone = remote.checkout();
    clone.sh(set_up);
    clone.run("run s").passes();
    clone
        .run("show --patch")
        .stdout_has("new.js")
        .lacks("creds");
}

#[test]
fn a_fixture_that_looks_installed_is_never_left_out_in_silence() {
    let fixture = "mkdir -p fixtures/node_modules; touch fixtures/node_modules/p.js";
    assert_refused(
        &monorepo(&doing(fixture)),
        "true",
        "fixtures/node_modules/p.js",
    );

    let made = "mkdir node_modules __pycache__; touch node_modules/.package-lock.json node_modules/a.js __pycache__/a.pyc";
    let remote = monorepo(&doing(&format!("{fixture}; git add fixtures; {made}")));
    assert_eq!(delivered(&remote, "true"), "A\tfixtures/node_modules/p.js");
}

#[test]
fn a_handoff_is_delivered_only_if_it_is_tracked() {
    let skill = doing("echo more >> HANDOFF.md; touch new");
    assert_eq!(
        delivered(&monorepo(&skill), "echo mine > HANDOFF.md"),
        "A\tnew"
    );

    let remote = Remote::of(project().file("HANDOFF.md", "ours\n").skill("s", &skill));
    assert_eq!(delivered(&remote, "true"), "M\tHANDOFF.md\nA\tnew");
    let clone = remote.checkout().file("HANDOFF.md", "ours\nmine\n");
    clone
        .run("run s --branch")
        .exits(2)
        .stderr_has("clean checkout");
    let part = "ours\n\n<!-- skillrun:begin skill=other run=1 -->\nstuck\n<!-- skillrun:end -->\n";
    clone.write("HANDOFF.md", part);
    clone.run("run s --branch").passes();
    assert_eq!(clone.sh("git show HEAD:HANDOFF.md"), "ours\nmore");
    clone.run("show --patch").stdout_has("+more");
}
