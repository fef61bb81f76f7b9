use super::*;

const BACK_UP: (&str, &str) = (
    "Backup",
    "idempotent\nrun `mkdir -p backups; cat log > backups/{{run.id}}; echo before >> backups/{{run.id}}`",
);
const MIGRATE: (&str, &str) = ("Migrate", "run log(\"migrated\")");
const GATE: (&str, &str) = ("Gate", "approve \"Go on?\"");

fn keeping(steps: &[(&str, &str)]) -> Project {
    runbook("secret TOKEN?\nkeep \"backups/{{run.id}}\"", steps)
        .file(".gitignore", "backups/\n")
        .git()
}

#[test]
fn a_kept_file_travels_in_a_bundle_and_is_not_made_again() {
    let here = keeping(&[BACK_UP, MIGRATE, GATE]);
    here.run("run s").exits(3);
    here.write("backups/other", "");
    here.run("export -o ../run.bundle").passes();
    let there = project();
    there.sh(&format!("git clone -q '{}' .", here.workspace().display()));
    let bundle = here.path("../run.bundle");
    there
        .run([
            "resume",
            "--from",
            bundle.to_str().unwrap(),
            "--approve",
            "gate",
        ])
        .passes();
    assert_eq!(there.sh("cat backups/*"), "before");
    assert!(!there.exists("backups/other"));
}

#[test]
fn export_refuses_a_kept_file_that_cannot_travel() {
    let leak = (
        "Backup",
        "run `mkdir backups; echo $TOKEN > backups/{{run.id}}`",
    );
    let project = keeping(&[leak, GATE]).var("TOKEN", "tok-93b1-93b1-93b1");
    project.run("run s").exits(3);
    project
        .run("export -o ../run.bundle")
        .exits(2)
        .has("backups/");
    assert!(!project.exists("../run.bundle"));
}

#[test]
fn a_change_to_a_kept_file_is_a_change_of_the_tree() {
    let soak = ("Soak", "verify `grep -q before backups/*` throughout 1ms");
    let spoil = ("Spoil", "run `echo > backups/{{run.id}}`");
    keeping(&[BACK_UP, soak, spoil, ("exit", "verify passed(soak)")])
        .run("run s")
        .exits(1)
        .has("files have changed");
}

#[test]
fn a_rewind_never_deletes_a_kept_file_even_as_its_ignore_rule_goes() {
    let make = (
        "Make",
        "idempotent\nkeep \"dump\"\nrun `echo dump > .gitignore; touch dump other`",
    );
    let project = runbook("", &[make, GATE]).git();
    project.run("run s").exits(3);
    project.run("rewind --to make");
    assert!(project.exists("dump") && !project.exists("other"));
}
