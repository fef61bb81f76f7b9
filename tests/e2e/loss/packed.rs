//! Repositories that are large enough for the store to borrow their content from git's packs.

use super::*;

/// 60 files of 80 kB, and one of 2.7 MB.
const FILES: &str =
    "mkdir src; for n in $(seq 60); do (echo $n; seq 15000) > src/$n; done; seq 400000 > large";
const PACK: &str = "git add -A && git commit -qm Files && git gc -q";
/// Moves the repository to `origin`, so that another checkout can take its place at `$OLDPWD`.
const ELSEWHERE: &str = "mv \"$PWD\" ../origin; cd ..";
const SHALLOW: &str = "git clone -q --template= --depth 1 \"file://$PWD/origin\" \"$OLDPWD\"";
/// The rules refuse a plain `rm` of `.git`.
const WIPE: &str =
    "find . -mindepth 1 -maxdepth 1 ! -name .claude ! -name skillrun.toml -exec rm -rf {} +";

/// Its job fails, so that it can be rewound.
fn packed(prepare: &str) -> Project {
    let project = repository().file("../fail", "").file("../wipe.sh", WIPE);
    project.sh(&format!("{FILES}; {PACK}; {prepare}"));
    project
}

/// Every file's content, and the history of every repository.
fn picture(project: &Project) -> String {
    project.sh("find . -name .git -prune -o -type f ! -name HANDOFF.md -print | sort | xargs cksum; \
        for repository in $(find . -name .git -prune | sort); do (cd ${repository%.git}; pwd; \
        git fsck --no-dangling 2>&1; git log --format=%H; git status --short --branch | grep -v HANDOFF); done")
}

/// The git packs that the state folder has links to, and the repository no longer has.
fn abandoned_packs(project: &Project) -> String {
    project.sh("for pack in $(find ../state -name '*.pack'); do \
        [ $pack -ef .git/objects/pack/${pack##*/} ] || echo $pack; done")
}

#[test]
fn a_wiped_workspace_comes_back_whole() {
    let submodule = "git init -q --template= ../lib; echo lib > ../lib/lib.txt; git -C ../lib add .; \
        git -C ../lib -c user.name=T -c user.email=t@example.com commit -qm Lib; \
        git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" lib; git commit -qm Lib";
    let kinds = [
        "true".to_owned(),
        submodule.to_owned(),
        format!("{ELSEWHERE}; {SHALLOW}"),
        format!("{ELSEWHERE}; git clone -q --template= --shared origin \"$OLDPWD\""),
        format!("{ELSEWHERE}; git -C origin worktree add -q -b side \"$OLDPWD\""),
        format!(
            "{ELSEWHERE}; git -C origin config uploadpack.allowFilter true; \
             git clone -q --template= --filter=blob:none \"file://$PWD/origin\" \"$OLDPWD\""
        ),
        format!(
            "mv .git/config ..; rm -rf .git; git init -q --template= --object-format=sha256; \
             grep -A2 user ../config >> .git/config; {PACK}"
        ),
    ];
    std::thread::scope(|scope| {
        for kind in &kinds {
            let thread = std::thread::Builder::new().name(kind.clone());
            let case = || assert_comes_back(&packed(kind));
            thread.spawn_scoped(scope, case).unwrap();
        }
    });
}

fn assert_comes_back(project: &Project) {
    project.sh("echo mine >> src/50; echo plan > plan.md");
    let before = picture(project);
    let run = work(project, &["sh ../wipe.sh"]).exits(1);
    assert!(!project.exists(".git") && !project.exists("large"));
    recover(project, &run);
    project.run("rewind --to work").passes();
    assert_eq!(picture(project), before);
}

#[test]
fn a_shallow_history_comes_back_into_a_new_repository() {
    let project = packed(&format!("{ELSEWHERE}; {SHALLOW}"));
    project.write("../wipe.sh", "rm -rf .git; git init -q -b main");
    let before = project.sh("git log main --format=%H");
    let run = work(&project, &["sh ../wipe.sh"]).exits(1);
    recover(&project, &run);
    assert_eq!(project.sh("git log main --format=%H"), before);
}

#[test]
fn a_diff_has_the_text_of_packed_files() {
    let project = packed("true");
    work(
        &project,
        &["for n in $(seq 60); do echo added >> src/$n; done"],
    )
    .exits(1);
    project.run("show --html ../run.html").passes();
    assert_eq!(project.read("../run.html").matches("+added").count(), 60);
}

#[test]
fn a_pack_that_git_has_replaced_is_let_go_however_many_batches_borrowed_it() {
    let other = "git switch -qc other; for file in src/*; do echo other >> $file; done; \
        git commit -qam Other; git switch -q main; git gc -q";
    let project = packed(other);
    work(&project, &["git switch -q other"]).exits(1);
    project.sh("git commit -q --allow-empty -m More; git gc -q");
    assert!(abandoned_packs(&project).lines().count() > 1);
    work(&project, &[]).exits(1);
    assert_eq!(abandoned_packs(&project), "");
}

#[test]
fn a_pack_that_was_cut_short_spoils_only_what_was_borrowed_from_it() {
    let project = packed("cp -R .git ../spare");
    project.write("plan.md", "plan");
    project.write(
        "../wipe.sh",
        "rm -r src large plan.md; for pack in .git/objects/pack/*.pack; do \
        chmod u+w $pack; head -c 300 $pack > start; cat start > $pack; rm start; done",
    );
    let run = work(&project, &["sh ../wipe.sh"]).exits(1);
    project.run("rewind --to work").has("is damaged");
    assert!(!project.exists("plan.md"));
    recover(&project, &run);
    assert_eq!(project.read("plan.md"), "plan");

    project.sh("rm -rf .git; mv ../spare .git; git checkout -q .");
    let before = picture(&project);
    work(&project, &["rm -r src large"]).exits(1);
    project.run("rewind --to work").passes();
    assert_eq!(picture(&project), before);
    assert_eq!(abandoned_packs(&project), "");
}
