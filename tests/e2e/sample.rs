//! The sample project that the README deploys.

use skillrun_testkit::*;

use crate::project;

fn sample() -> Project {
    let project = project();
    project.sh(&format!(
        "cp -R '{}/examples/site/.' .",
        env!("CARGO_MANIFEST_DIR")
    ));
    project.git()
}

#[test]
fn it_deploys_unattended_with_no_model_and_stays_clean() {
    let project = sample();
    let result = project
        .run("run deploy-staging --format json")
        .passes()
        .json();
    assert_eq!(
        result["outputs"]["version"],
        project.read("staging/current/VERSION").trim()
    );
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn a_migration_waits_for_approval_and_undo_rolls_the_deploy_back() {
    let project = sample();
    project.run("run deploy-staging").passes();
    let first = project.read("staging/current/VERSION");
    project.write(
        "skillrun.toml",
        &(project.read("skillrun.toml") + "migrate = \"touch staging/migrated\"\n"),
    );
    project.commit("Add a migration");

    project
        .run("run deploy-staging")
        .exits(3)
        .stderr_has("--approve migrate");
    assert!(!project.exists("staging/migrated"));
    project.run("resume --approve migrate").passes();
    assert_ne!(project.read("staging/current/VERSION"), first);
    project.run("undo").passes();
    assert_eq!(project.read("staging/current/VERSION"), first);
}

#[test]
fn code_that_changed_during_the_wait_is_not_deployed() {
    let project = sample();
    project
        .run("run deploy-staging --input confirm=true")
        .exits(3);
    project.write(
        "src/greet.sh",
        &(project.read("src/greet.sh") + "# unreviewed\n"),
    );
    project
        .run("resume --approve deploy")
        .exits(1)
        .stderr_has("The code has changed");
    assert!(!project.exists("staging"));
}
