use std::fs;

use skillrun_runtime::system::workspace::{Snapshots, head_commit};
use skillrun_testkit::Project;

use crate::{host, inventory, listed, run_dir, scratch, settle, snapshots};

const COMMIT: &str = "git add -A && git commit -qm files";

fn changes_in(project: &Project, dir: &str, script: &str) -> String {
    let snapshots = Snapshots::new(&host(project, dir), &run_dir(project, "1"));
    settle();
    let before = snapshots.take().unwrap();
    project.sh(script);
    listed(
        &snapshots
            .changes(&before, &snapshots.take().unwrap())
            .unwrap(),
    )
}

#[test]
fn changes_are_seen_outside_a_repository() {
    let project =
        scratch("echo 1 | tee kept edited gone mode; ln -s kept link; echo '*.log' > .gitignore");
    let script = "echo 2 > edited; rm gone; chmod +x mode; ln -sf edited link; mkdir -p a/b empty; touch a/b/new x.log kept; mkfifo pipe";
    assert_eq!(
        changes_in(&project, "", script),
        "a/b/new (added), edited (modified), gone (removed), link (modified), mode (modified)"
    );
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = scratch("echo 1 > a; touch -r a ../time");
    assert_eq!(
        changes_in(&project, "", "echo 2 > a; touch -r ../time a"),
        "a (modified)"
    );
}

#[test]
fn edits_within_one_tick_of_the_clock_are_seen() {
    let project = scratch("true");
    let snapshots = snapshots(&project);
    let ids = (100..200).map(|round| {
        project.write("a", &round.to_string());
        snapshots.take().unwrap()
    });
    assert_eq!(ids.collect::<std::collections::HashSet<_>>().len(), 100);
}

#[test]
fn tracked_files_count_although_ignored_in_every_index_format() {
    for (init, format) in [
        ("", "--index-version 2"),
        ("", "--skip-worktree out/deep/kept.log"),
        ("", "--index-version 4"),
        ("", "--split-index"),
        ("--object-format=sha256", "--index-version 2"),
    ] {
        let project = scratch(&format!(
            "git init -q {init}; mkdir -p out/deep; touch out/deep/kept.log out/deep/kept.txt z.log; {COMMIT}
             printf 'out\\n*.log\\n' > .gitignore; git update-index {format}"
        ));
        let changes = changes_in(
            &project,
            "",
            "echo 1 | tee out/deep/kept.log out/deep/new.txt z.log y.log",
        );
        assert_eq!(
            changes, "out/deep/kept.log (modified), z.log (modified)",
            "{init} {format}"
        );
    }
}

#[test]
fn a_sub_folder_follows_the_ignore_rules_above_it() {
    let project = scratch(
        "git init -q; mkdir -p app/src ~/.config/git; echo /app/dist > .gitignore
         echo '*.tmp' > .git/info/exclude; echo '*.swp' > ~/.config/git/ignore",
    );
    let script = "mkdir app/dist; touch outside app/dist/x app/src/{a.tmp,a.swp,a.c}";
    assert_eq!(changes_in(&project, "app", script), "src/a.c (added)");
}

#[test]
fn a_workspace_that_its_repository_ignores_is_still_seen() {
    let project = scratch("git init -q; echo '*' > .gitignore; mkdir app");
    assert_eq!(changes_in(&project, "app", "touch app/a"), "a (added)");
}

#[test]
fn linked_worktrees_submodules_and_nested_repositories_are_seen_into() {
    let project = scratch(&format!(
        "git init -q lib; (cd lib; touch a.log; {COMMIT}); git init -q main; cd main
         echo '*.log' > .gitignore; {COMMIT}; git worktree add -q ../linked; cd ../linked
         git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" sub; git clone -q ../lib nested"
    ));
    let script = "cd linked; echo 1 | tee sub/a.log nested/a.log nested/b.log; git -C nested commit -qam edit";
    assert_eq!(
        changes_in(&project, "linked", script),
        "nested/a.log (modified), sub/a.log (modified)"
    );
    assert_eq!(
        head_commit(&host(&project, "linked")),
        Some(project.sh("git -C linked rev-parse HEAD"))
    );
    project.sh("git -C main pack-refs --all");
    assert_eq!(
        head_commit(&host(&project, "main")),
        Some(project.sh("git -C main rev-parse HEAD"))
    );
}

#[test]
fn the_repository_is_never_written() {
    let project = scratch(&format!(
        "git init -q; echo 1 > a; {COMMIT}; echo 2 > a; git add a; echo 3 > a"
    ));
    let git_files = || project.sh("find .git -type f -exec cksum {} + | sort");
    let before = git_files();
    let snapshots = snapshots(&project);
    let first = snapshots.take().unwrap();
    project.write("a", "4\n");
    snapshots.restore(&first).unwrap();
    assert_eq!((project.read("a").as_str(), git_files()), ("3\n", before));
}

#[test]
fn a_state_folder_inside_the_workspace_is_left_out() {
    let project = scratch("touch a");
    let snapshots = Snapshots::new(&host(&project, ".."), &run_dir(&project, "1"));
    assert_eq!(snapshots.take().unwrap(), snapshots.take().unwrap());
}

#[test]
fn restoring_saves_what_it_replaces_and_follows_no_link() {
    let project = scratch(
        "mkdir d ../outside; echo old | tee d/a b c; echo far | tee ../outside/a; echo '*.log' > .gitignore",
    );
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    project.sh(
        "rm -r d b c; ln -s ../outside d; ln ../outside/a b; mkdir c; echo mine | tee c/x.log new",
    );
    snapshots.restore(&before).unwrap();
    assert_eq!(snapshots.take().unwrap(), before);
    assert_eq!(project.read("../outside/a"), "far\n");
    for saved in ["1/c/x.log", "1/new"] {
        assert_eq!(
            fs::read_to_string(snapshots.saved_dir().join(saved)).unwrap(),
            "mine\n"
        );
    }
}

#[test]
fn restoring_leaves_a_file_that_was_ignored_then() {
    let project = scratch("echo .env > .gitignore; echo key > .env");
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    project.remove(".gitignore");
    snapshots.restore(&before).unwrap();
    assert_eq!(project.read(".env"), "key\n");
}

#[test]
fn any_sequence_of_changes_can_be_taken_back() {
    const NAMES: [&str; 6] = ["a", "b", "'-x y'", "$'new\\nline'", "'名\"前'", "'[*]'"];
    let mut random = fastrand::Rng::with_seed(7);
    let project = scratch("true");
    let snapshots = snapshots(&project);
    let mut history = Vec::new();
    for round in 0..12 {
        let mut script = String::from("set +e\n");
        for _ in 0..6 {
            let folder = NAMES[random.usize(..3)];
            let name = NAMES[random.usize(..NAMES.len())];
            let path = if random.bool() {
                format!("./{name}")
            } else {
                format!("./{folder}/{name}")
            };
            script += &format!("[ -d ./{folder} ] || {{ rm -f ./{folder}; mkdir ./{folder}; }}\n");
            script += &match random.u8(..5) {
                0 => format!("rm -rf {path}\n"),
                1 => format!("rm -rf {path}; ln -s nowhere/{round} {path}\n"),
                2 => format!("chmod +x {path}\n"),
                _ => format!("rm -rf {path}; echo {round} > {path}\n"),
            };
        }
        project.sh(&(script + "true"));
        history.push((snapshots.take().unwrap(), inventory(&project)));
    }
    random.shuffle(&mut history);
    for (snapshot, files) in history {
        snapshots.restore(&snapshot).unwrap();
        assert_eq!(
            (snapshots.take().unwrap(), inventory(&project)),
            (snapshot, files)
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_text_comes_back() {
    let project = scratch("echo 1 > $'\\xff\\xfe'");
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    project.sh("rm *");
    snapshots.restore(&before).unwrap();
    assert_eq!(project.sh("cat $'\\xff\\xfe'"), "1");
}

#[test]
fn git_can_apply_the_patch() {
    let project = scratch("seq 20 | tee a gone mode 'b \"c\"' kind; cp -R . ../copy");
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    project
        .sh("printf x | tee -a a 'b \"c\"' 'new file'; rm gone; chmod +x mode; ln -sf a kind; touch empty");
    let after = snapshots.take().unwrap();
    project.write(
        "../patch",
        &snapshots.patch(&before, &after, &|_, _| true).unwrap(),
    );
    project.sh("cd ../copy; git apply ../patch");
    assert_eq!(
        Snapshots::new(&host(&project, "../copy"), &run_dir(&project, "2"))
            .take()
            .unwrap(),
        after
    );
}

#[test]
fn a_sweep_drops_only_what_no_kept_run_uses() {
    let project = scratch("true");
    let [(kept, snapshots), ..] =
        [("1", "kept"), ("2", "dropped"), ("3", "present")].map(|(run, text)| {
            project.write("a", text);
            let snapshots = Snapshots::new(&host(&project, ""), &run_dir(&project, run));
            (snapshots.take().unwrap(), snapshots)
        });
    fs::remove_dir_all(run_dir(&project, "2")).unwrap();
    snapshots.sweep().unwrap();
    assert_eq!(project.sh("grep -rl dropped ../state || true"), "");
    snapshots.restore(&kept).unwrap();
    assert_eq!(project.read("a"), "kept");
}

#[test]
fn nothing_is_restored_if_a_copy_is_missing() {
    let project = scratch("echo first > a; echo second > b");
    let snapshots = snapshots(&project);
    let before = snapshots.take().unwrap();
    project.sh("echo now | tee a b; rm $(grep -rl second ../state)");
    assert!(
        snapshots
            .restore(&before)
            .unwrap_err()
            .to_string()
            .starts_with("no copy of b was kept")
    );
    assert_eq!(project.read("a"), "now\n");
}
