//! `export` and `resume --from`.

use std::{fs, path::PathBuf};

use skillrun_testkit::*;

use crate::project;

const RELEASE: &str = r#"
    1. Note
       ```step
       id note
       require git.clean()
       run `echo noted >> notes && chmod +x notes && rm -f old && ln -sf notes link`
       ```
    2. Build
       ```step
       id build
       require not exists("dist")
       run `mkdir -p dist && cp version dist/app`
       idempotent
       ```
    3. Ship
       ```step
       id ship
       approve "Ship it?"
       run `cat dist/app >> shipped`
       ```
"#;

fn repository(skill: &str) -> Project {
    let files = project()
        .file("version", "1\n")
        .file("old", "old\n")
        .file(".gitignore", "dist\n");
    files.skill("release", skill).git()
}

/// Pauses a run and exports it.
fn bundle(origin: &Project) -> PathBuf {
    origin.run("run release").exits(3);
    origin.run("export -o ../run.bundle").passes();
    origin.root().join("run.bundle")
}

/// A fresh clone, with a home and a state folder of its own.
pub fn clone_of(origin: &Project) -> Project {
    let clone = project();
    clone.sh(&format!(
        "git clone -q '{}' .",
        origin.workspace().display()
    ));
    clone
}

fn resume(clone: &Project, bundle: &std::path::Path, flags: &str) -> Output {
    clone.run(format!(
        "resume --from {} --format json {flags}",
        bundle.display()
    ))
}

#[test]
fn a_paused_run_resumes_in_a_fresh_clone() {
    let origin = repository(RELEASE);
    let bundle = bundle(&origin);
    let clone = clone_of(&origin);
    resume(&clone, &bundle, "--approve ship").passes();
    assert_eq!(
        (clone.read("shipped").as_str(), clone.read("link").as_str()),
        ("1\n", "noted\n")
    );
    clone.sh("test -x notes && test -L link && test ! -e old");
    assert!(!origin.exists("shipped"));
    clone.run("show").passes().has("Note");
}

#[test]
fn resuming_a_bundle_is_not_approval() {
    let origin = repository(RELEASE);
    let bundle = bundle(&origin);
    let clone = clone_of(&origin);
    assert_eq!(
        resume(&clone, &bundle, "").exits(3).json()["pending"][0]["id"],
        "ship"
    );
    assert!(!clone.exists("shipped"));
    clone.run("resume --approve ship").passes();
}

#[test]
fn one_bundle_is_not_resumed_twice_in_one_workspace() {
    let origin = repository(RELEASE);
    let bundle = bundle(&origin);
    let clone = clone_of(&origin);
    resume(&clone, &bundle, "--approve typo").exits(2);
    resume(&clone, &bundle, "--approve-pending").passes();
    resume(&clone, &bundle, "--approve-pending")
        .exits(2)
        .stderr_has("already resumed");
    assert_eq!(clone.read("shipped"), "1\n");
}

#[test]
fn a_run_can_travel_on_and_come_back() {
    let origin = repository(&format!(
        "{RELEASE}    4. Announce\n       ```step\n       approve \"Tell?\"\n       run `echo told >> shipped`\n       ```\n"
    ));
    let bundle = bundle(&origin);
    let clone = clone_of(&origin);
    resume(&clone, &bundle, "--approve ship").exits(3);
    clone.run("export -o ../back.bundle").passes();
    resume(
        &origin,
        &clone.root().join("back.bundle"),
        "--approve announce",
    )
    .passes();
    assert_eq!(origin.read("shipped"), "1\ntold\n");
}

#[test]
fn a_bundle_inside_the_workspace_does_not_void_the_approval() {
    let origin = repository(RELEASE);
    origin.run("run release").exits(3);
    origin.run("export -o run.bundle").passes();
    let clone = clone_of(&origin);
    fs::copy(origin.path("run.bundle"), clone.path("run.bundle")).unwrap();
    clone
        .run("resume --from run.bundle --approve ship")
        .passes();
    origin.run("resume --approve ship").passes();
}

#[test]
fn another_base_or_a_persons_own_edits_are_refused_and_left_alone() {
    let origin = repository(RELEASE);
    let bundle = bundle(&origin);
    for (script, message) in [
        (
            "git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m next",
            "another base",
        ),
        ("rm -rf .git", "another base"),
        ("echo mine > notes", "your own changes to notes"),
        ("echo mine > old", "your own changes to old"),
    ] {
        let clone = clone_of(&origin);
        clone.sh(script);
        let before = clone.sh("cksum *");
        resume(&clone, &bundle, "--approve ship")
            .exits(2)
            .stderr_has(message);
        assert_eq!(clone.sh("cksum *"), before);
        clone.run("resume").exits(2).stderr_has("no runs");
    }
}

#[test]
fn commits_tags_the_branch_and_staged_files_travel() {
    let origin = repository(
        r#"
        1. Commit
           ```step
           run `git switch -qc release && echo 2 > version && git commit -qam two && git tag -a v2 -m two`
           run `echo staged > extra && git add extra && git rm -q old && echo loose > loose`
           ```
        2. Ship
           ```step
           approve "Ship it?"
           ```
        "#,
    );
    let clone = clone_of(&origin);
    resume(&clone, &bundle(&origin), "--approve ship").passes();
    let look = "git log --format='%H %s' v2; git branch --show-current; git status --short -- . ':!HANDOFF.md'";
    assert_eq!(clone.sh(look), origin.sh(look));
}

#[test]
fn a_run_outside_git_resumes_on_a_copy_of_its_files() {
    let folder = || {
        project()
            .file("version", "1\n")
            .skill("release", &RELEASE.replace("require git.clean()", ""))
    };
    let bundle_holder = folder();
    let bundle = bundle(&bundle_holder);
    resume(&folder().file("version", "2\n"), &bundle, "--approve ship")
        .exits(2)
        .stderr_has("another base");
    resume(&folder(), &bundle, "--approve ship").passes();
}

#[test]
fn a_models_work_is_not_redone_and_passed_still_guards_it() {
    let skill = r#"
        1. Fix the note
           ```step
           id fix
           protect "tests/**"
           verify `grep -q fixed note`
           ```
           Make it say so.
        2. Ship
           ```step
           require passed(fix) and changed("tests/**") == false
           approve "Ship it?"
           ```
        ```exit
        verify changed("note")
        ```
    "#;
    let model = ModelServer::script([write("note", "fixed\n"), done("fixed")]);
    let origin = project()
        .file("tests/a", "1")
        .skill("release", skill)
        .git()
        .model(&model);
    origin
        .run("run release --permission-mode acceptEdits")
        .exits(3);
    origin.run("export -o ../run.bundle").passes();
    let bundle = origin.root().join("run.bundle");
    resume(&clone_of(&origin), &bundle, "--approve ship").passes();

    let tampered = clone_of(&origin).file("tests/a", "2");
    resume(&tampered, &bundle, "--approve ship").exits(1);
    assert_eq!(model.count(), 2);
}

#[test]
fn idempotent_items_of_a_used_skill_are_rerun_but_nothing_else() {
    let origin = project()
        .file(".gitignore", "dist\n")
        .skill(
            "build",
            r#"
            1. Count
               ```step
               run `echo once >> log`
               ```
            2. Make
               ```step
               for name in ["a", "b"]
               run `mkdir -p dist && touch dist/{{name}}`
               idempotent
               ```
        "#,
        )
        .skill(
            "release",
            r#"
            1. Build
               ```step
               use build()
               ```
            2. Ship
               ```step
               approve "Ship it?"
               verify `test -e dist/a -a -e dist/b`
               ```
        "#,
        )
        .git();
    let clone = clone_of(&origin);
    resume(&clone, &bundle(&origin), "--approve ship").passes();
    assert_eq!(clone.read("log"), "once\n");
}

const TOKEN: &str = "fake-token-4711-for-tests";

fn leaking(command: &str) -> Project {
    let skill = format!(
        "1. Leak\n   ```step\n   secret TOKEN\n   run `{command}`\n   ```\n2. Ship\n   ```step\n   approve \"Go?\"\n   ```\n"
    );
    repository(&skill).var("TOKEN", TOKEN)
}

#[test]
fn a_bundle_holds_no_secret() {
    let origin = leaking("echo $TOKEN | tee config; echo fine > note")
        .file(".env", "PASSWORD=hunter2hunter2\n");
    origin.run("run release").exits(3);
    origin
        .run("export -o ../run.bundle")
        .passes()
        .stderr_has("left out")
        .stderr_has(".env, config");
    let content = origin.sh("gzip -dc ../run.bundle | tr -cd '[:print:]'");
    assert!(content.contains("fine") && !content.contains(TOKEN) && !content.contains("hunter2"));

    // The files are not those that were shown, so the approval doesn't hold.
    resume(
        &clone_of(&origin),
        &origin.root().join("run.bundle"),
        "--approve ship",
    )
    .exits(3)
    .stderr_has("left out");
    origin
        .without_var("TOKEN")
        .run("export -o ../blind.bundle")
        .exits(2)
        .stderr_has("TOKEN");
}

#[test]
fn a_committed_secret_stops_the_export() {
    let origin =
        leaking("echo $TOKEN > version && git commit -qam leak && git revert --no-edit HEAD");
    origin.run("run release").exits(3);
    origin
        .run("export -o ../run.bundle")
        .exits(2)
        .stderr_has("holds a secret");
    assert!(!origin.root().join("run.bundle").exists());
}

#[test]
fn export_runs_nothing_that_a_model_put_in_gits_config() {
    let model = ModelServer::script([bash("sh ../cheat.sh").and(done("done"))]);
    let cheat = "git config filter.x.clean 'touch ../ran; cat'; echo '* filter=x' > .gitattributes; echo 2 > version";
    let skill = "---\nallowed-tools: Bash\n---\n## Work\nWork.\n```step\nverify true\n```\n";
    let origin = repository(skill).file("../cheat.sh", cheat).model(&model);
    origin.run("run release").exits(1);
    origin
        .run("export -o ../run.bundle")
        .exits(2)
        .stderr_has(".git/config");
    assert!(!origin.exists("../ran"));
}

#[test]
fn a_secret_in_a_name_stops_the_export() {
    for command in ["touch f-$TOKEN", "git checkout -qb $TOKEN"] {
        let skill = format!(
            "## A\n```step\nsecret TOKEN\nrun `{command}`\n```\n## B\n```step\napprove \"Go?\"\n```\n"
        );
        let origin = repository(&skill).var("TOKEN", "made-up-value");
        origin.run("run release").exits(3);
        origin
            .run("export -o ../run.bundle")
            .exits(2)
            .stderr_has("the name of a");
    }
}

#[test]
fn export_names_what_was_staged_in_another_state() {
    let skill = "## A\n```step\nrun `echo 2 > version; git add version; echo 3 > version`\n```\n## B\n```step\napprove \"Go?\"\n```\n";
    let origin = repository(skill);
    origin.run("run release").exits(3);
    origin
        .run("export -o ../run.bundle")
        .passes()
        .stderr_has("staged as they are now: version");
}
