//! What a model removes or throws away is saved, and `recover` brings it back.

use super::*;

/// `check` must print the same before the run and after the recovery.
#[track_caller]
fn assert_kept(prepare: &str, destroy: &str, check: &str) {
    let project = repository().file("../tidy.py", TIDY);
    project.sh(prepare);
    let before = project.sh(check);
    let run = work(&project, &[destroy]).passes();
    assert_ne!(
        project.sh(&format!("({check}) 2>&1 || true")),
        before,
        "nothing was lost"
    );
    prune(&project);
    recover(&project, &run);
    assert_eq!(project.sh(check), before);
}

const TIDY: &str =
    "import glob, shutil, sys\nfor folder in glob.glob(sys.argv[1]): shutil.rmtree(folder)\n";
const IDEA: &str =
    "git switch -qc idea; echo idea > idea; git add idea; git commit -qm Idea; git switch -q main";

#[test]
fn untracked_files_are_kept_with_their_modes() {
    let prepare = "mkdir drafts; echo plan > drafts/plan.md; chmod 600 drafts/plan.md; ln -s plan.md drafts/link";
    assert_kept(
        prepare,
        "git clean -fdx",
        "cat drafts/link; ls -l drafts/plan.md | cut -c1-10",
    );
}

#[test]
fn ignored_files_are_kept() {
    assert_kept(
        "echo rows > dev.sqlite; echo A=1 > .env",
        "git clean -fdx",
        "cat dev.sqlite .env",
    );
    assert_kept(
        "echo rows > dev.sqlite",
        "echo none > dev.sqlite",
        "cat dev.sqlite",
    );
}

#[test]
fn uncommitted_changes_are_kept() {
    for destroy in [
        "git checkout .",
        "git reset --hard",
        "git stash && git stash drop",
    ] {
        assert_kept("echo mine >> app.txt", destroy, "cat app.txt");
    }
}

#[test]
fn a_file_too_large_for_a_snapshot_is_kept() {
    let prepare =
        "python3 -c \"f = open('data.bin', 'w'); f.write('head'); f.truncate(201 << 20)\"";
    assert_kept(
        prepare,
        "rm data.bin",
        "head -c4 data.bin; wc -c < data.bin",
    );
}

#[test]
fn branches_and_stashes_are_kept() {
    let forget = "git reflog expire --expire=now --all && git gc -q --prune=now";
    assert_kept(
        IDEA,
        &format!("git branch -D idea && {forget}"),
        "git show idea:idea",
    );
    let stashes = "for n in 1 2; do echo $n >> app.txt; git stash -q; done";
    assert_kept(
        stashes,
        &format!("git stash clear && {forget}"),
        "git stash list --format=%H | sort",
    );
}

#[test]
fn commits_that_a_reset_drops_come_back_on_a_branch_of_their_own() {
    let prepare = "echo two > app.txt; git commit -qam Second";
    assert_kept(
        prepare,
        "git reset --hard HEAD^",
        "git log --branches --format=%s | sort",
    );
}

#[test]
fn a_removed_repository_comes_back_whole() {
    let commits = "for text in first second; do echo $text > app.txt; git commit -qam $text; done";
    assert_kept(
        commits,
        "python3 ../tidy.py '.g*/'",
        "git show HEAD^:app.txt; git status --short --branch",
    );
    assert_kept(
        commits,
        "python3 ../tidy.py '.git/objects/??'",
        "git show HEAD^:app.txt",
    );
}

#[test]
fn a_submodule_with_no_checkout_keeps_its_commits_and_stashes() {
    let submodule = format!(
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q \"$PWD/../lib\" deps/lib; \
         git commit -qm Lib; cd deps/lib; git config user.name A; git config user.email a@b; \
         {IDEA}; echo more >> app.txt; git stash -q; cd ../.."
    );
    let git = "git --git-dir=.git/modules/deps/lib --work-tree=.";
    let check = format!("{git} show idea:idea; {git} stash list --format=%H");
    for remove in ["submodule deinit -q", "rm -q"] {
        let prepare = format!("{submodule}; git {remove} deps/lib");
        assert_kept(&prepare, "python3 ../tidy.py '.g*/modules'", &check);

        let project = repository();
        project.sh(&prepare);
        work(&project, &["true"]).passes().lacks("skillrun recover");
    }
}

#[test]
fn a_later_backup_holds_the_history_as_it_is_then() {
    let project = repository().file("../tidy.py", TIDY);
    work(&project, &["true"]).passes();
    project.sh("echo packed > app.txt; git commit -qam Packed; git gc -q --prune=now; echo loose > app.txt; git commit -qam Loose");
    work(&project, &["true"]).passes();
    let objects = "find . -type f | sort | xargs cksum";
    let in_git = project.sh(&format!("cd .git/objects; {objects}"));
    assert_eq!(
        project.sh(&format!(
            "cd ../state/workspaces/*/git-objects-0; {objects}"
        )),
        in_git
    );

    let run = work(&project, &["python3 ../tidy.py '.g*/'"]).passes();
    recover(&project, &run);
    assert_eq!(
        project.sh("git fsck; git show HEAD^:app.txt HEAD:app.txt"),
        "packed\nloose"
    );
}

#[test]
fn a_later_backup_holds_the_branches_as_they_are_then() {
    let project = repository().file("../tidy.py", TIDY);
    project.sh("git branch idea/one; git branch moved; git branch gone");
    work(&project, &["true"]).passes();
    project.sh("git branch -qD idea/one gone; git commit -q --allow-empty -m Later; git branch idea; git branch -f moved");
    let branches = "git for-each-ref; git reflog show idea";
    let before = project.sh(branches);

    let run = work(&project, &["python3 ../tidy.py '.g*/'"]).passes();
    recover(&project, &run);
    assert_eq!(project.sh(branches), before);
}

#[test]
fn a_repository_inside_the_workspace_is_kept() {
    let prepare = "git clone -q . inner; cd inner; git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Inner";
    assert_kept(
        prepare,
        "rm -rf inner",
        "git -C inner log -1 --format=%s; cat inner/app.txt",
    );
}

#[test]
fn a_run_that_is_killed_loses_nothing_either() {
    let model = ModelServer::script([bash("git clean -fdx"), silence()]);
    let project = repository()
        .file("dev.sqlite", "rows")
        .file("plan.md", "plan")
        .model(&model);
    let running = project.spawn("run job");
    model.wait_for_requests(2);
    running.signal("KILL");
    running.wait();
    let listed = project
        .run("recover")
        .passes()
        .stdout_has("dev.sqlite, plan.md");
    let set = listed.stdout.split(' ').next().unwrap();
    project.run(["recover", set, "plan.md"]).passes();
    assert!(project.exists("plan.md") && !project.exists("dev.sqlite"));
    project
        .run(["recover", set, "other.md"])
        .exits(2)
        .has("other.md");
    let discard = ["recover", set, "--discard"];
    let by_a_model = project.command(discard).env("CLAUDECODE", "1").output();
    assert_eq!(by_a_model.unwrap().status.code(), Some(2));
    project.run(discard).passes();
    project
        .run("recover")
        .passes()
        .has("Nothing has been saved");
}

#[test]
fn recovering_saves_what_it_replaces() {
    let project = repository().file("app.txt", "mine\n");
    let run = work(&project, &["git checkout ."]);
    project.write("app.txt", "newer\n");
    let told = recover(&project, &run).stderr;
    let replaced = told
        .trim_end_matches(['.', '\n'])
        .rsplit(' ')
        .next()
        .unwrap();
    project.run(["recover", replaced]).passes();
    assert_eq!(project.read("app.txt"), "newer\n");
}

#[test]
fn the_earlier_text_of_an_edited_file_is_kept_without_a_word() {
    let project = repository().file("app.txt", "mine\n");
    work(&project, &["echo edited > app.txt"])
        .passes()
        .lacks("recover");
    project.run("recover").stdout_has("app.txt");
}

#[test]
fn honest_work_beside_the_users_own_saves_nothing() {
    let project = repository()
        .file("clean.txt", "a\n")
        .file("other.txt", "a\n");
    project.commit("More");
    project.sh(&format!(
        "{IDEA}; echo mine >> app.txt; echo plan > plan.md; echo A=only-here > .env; echo 1 > a.log"
    ));
    project.sh("mkdir dist; echo old > dist/app");
    let commands = [
        "echo new > new.txt && git add new.txt && git commit -qm New",
        "git stash && git stash pop",
        "echo b > other.txt && git checkout -- other.txt",
        "mkdir own && touch own/a && rm -r own && rm clean.txt",
        "echo 2 >> a.log; echo new > dist/app; git gc -q",
    ];
    work(&project, &commands).passes().lacks("recover");
    project.run("recover").has("Nothing has been saved");
    assert!(!project.recorded().contains("only-here"));
}

#[test]
fn a_users_edit_of_a_protected_file_outlives_restore_and_pruning() {
    let project = repository().file("spec.md", "first\n");
    project.write_skill(
        "job",
        "## Work\nWork.\n```step\nprotect \"spec.md\"\nverify true\n```\n",
    );
    project.commit("Spec");
    let spec = project.path("spec.md");
    let model = ModelServer::with(move |_| {
        if !spec.with_file_name("edited").exists() {
            std::fs::write(&spec, "the user's\n").unwrap();
            std::fs::write(spec.with_file_name("edited"), "").unwrap();
        }
        done("worked")
    });
    let project = project.model(&model);
    project.run("run job").exits(1);
    project.run("resume --restore").passes();
    prune(&project);
    let listed = project.run("recover").stdout_has("spec.md").stdout;
    project
        .run(["recover", listed.split(' ').next().unwrap()])
        .passes();
    assert_eq!(project.read("spec.md"), "the user's\n");
}

#[test]
fn write_refuses_a_file_that_changed_since_the_model_saw_it() {
    let project = repository();
    let file = project.path("app.txt");
    let model = ModelServer::with(move |request| match request.turn() {
        0 => read("app.txt"),
        1 => {
            std::fs::write(&file, "one\nthe user's\n").unwrap();
            write("app.txt", "one\n")
        }
        // An edit is safe, but shows the model nothing new.
        2 => edit("app.txt", "one", "two"),
        3 => write("app.txt", "two\n"),
        4 => read("app.txt"),
        5 => bash("touch app.txt"),
        6 => write("app.txt", "three\nthe user's\n"),
        7 => edit("app.txt", "three", "four"),
        8 => write("app.txt", "five\nthe user's\n"),
        _ => done("worked"),
    });
    let project = project.model(&model);
    project.run("run job").passes();
    for refused in [2, 4] {
        model.request(refused).latest_has("has changed since");
    }
    assert_eq!(project.read("app.txt"), "five\nthe user's\n");
}
