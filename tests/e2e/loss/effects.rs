//! A run that moves between machines has each effect once.

use super::*;

/// A repository with this skill as `job`, and a bare remote. `$OUT` is a folder that its clones share.
fn published(skill: &str) -> Project {
    let origin = project()
        .skill("job", skill)
        .file(".gitignore", "dist\n")
        .git();
    origin.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    let out = origin.root().to_owned();
    origin.var("OUT", out)
}

fn export(origin: &Project) -> Output {
    origin.run("run job").exits(3);
    origin.run("export -o ../run.bundle").passes()
}

fn clone_of(origin: &Project) -> Project {
    let clone = project().var("OUT", origin.root());
    clone.sh("git clone -q \"$OUT/remote.git\" .; cp \"$OUT/run.bundle\" .. || true");
    clone
}

fn resume(clone: &Project, flags: &str) -> Output {
    clone.run(format!("resume --from ../run.bundle {flags}"))
}

const SHIP: &str = "## Ship\n```step\napprove \"Go?\"\nrun `echo shipped >> \"$OUT/log\"`\n```\n";

#[test]
fn only_one_copy_of_a_run_goes_on() {
    let origin = published(SHIP);
    export(&origin);
    resume(&clone_of(&origin), "--approve ship").passes();
    resume(&clone_of(&origin), "--approve ship")
        .exits(2)
        .has("git push origin --delete refs/skillrun/claims/");
    origin
        .run("resume --approve ship")
        .exits(2)
        .has("another copy");
    assert_eq!(origin.read("../log"), "shipped\n");
}

#[test]
fn copies_that_go_on_at_the_same_time_ship_once() {
    let origin = published(SHIP);
    export(&origin);
    let clones = [(); 4].map(|()| clone_of(&origin));
    let running = clones
        .each_ref()
        .map(|clone| clone.spawn("resume --from ../run.bundle --approve ship"));
    let mut codes = running.map(|running| running.wait().code);
    codes.sort_unstable();
    assert_eq!(codes, [0, 2, 2, 2]);
    assert_eq!(origin.read("../log"), "shipped\n");
}

#[test]
fn a_copy_that_had_no_effect_holds_up_no_other() {
    let origin = published(SHIP);
    export(&origin);
    let idle = clone_of(&origin);
    resume(&idle, "").exits(3);
    resume(&clone_of(&origin), "--approve nothing").exits(2);
    resume(&clone_of(&origin), "--approve ship").passes();
    idle.run("resume --approve ship").exits(2);
    assert_eq!(origin.read("../log"), "shipped\n");
}

#[test]
fn a_run_can_move_more_than_once() {
    let origin = published(&format!("{SHIP}{}", SHIP.replace("Ship", "Tell")));
    export(&origin);
    let second = clone_of(&origin);
    resume(&second, "--approve ship").exits(3);
    second
        .run(format!("export -o {}/run.bundle", origin.root().display()))
        .passes();
    resume(&origin, "--approve tell").passes();
    assert_eq!(origin.read("../log"), "shipped\nshipped\n");
}

#[test]
fn a_remote_that_cannot_be_written_stops_only_a_run_that_is_claimed() {
    let origin = published(SHIP);
    export(&origin);
    let reader = || {
        let clone = clone_of(&origin);
        clone.sh("git config remote.origin.pushurl ../nowhere");
        resume(&clone, "--approve ship")
    };
    reader().passes().has("can't be written");
    origin.run("resume --approve ship").passes();
    reader().exits(2);
}

fn migration(backup: &str, migrate: &str) -> Project {
    let skill = format!(
        "## Backup\n```step\nrun `mkdir -p dist; cp \"$OUT/db\" {backup}`\nidempotent\n```\n\
         ## Migrate\n```step\nrun `sleep 0.05; echo new > \"$OUT/db\"`\n{migrate}\n```\n{SHIP}"
    );
    published(&skill).file("../db", "old\n")
}

#[test]
fn a_backup_is_not_taken_again_after_the_migration() {
    for migrate in ["", "idempotent"] {
        let origin = migration("\"$OUT/backup\"", migrate);
        export(&origin).lacks("--redo");
        resume(&clone_of(&origin), "--approve ship")
            .passes()
            .has("`backup` is not run again");
        assert_eq!(origin.read("../backup"), "old\n");
    }
}

#[test]
fn a_person_decides_if_the_step_wrote_ignored_files() {
    for (choice, is_rerun) in [("--redo", true), ("--assume-done", false)] {
        let origin = migration("dist/backup", "");
        export(&origin).has("--redo backup");
        let clone = clone_of(&origin);
        resume(&clone, "--approve ship")
            .exits(2)
            .has("--redo backup")
            .has("--assume-done backup");
        assert!(!origin.exists("../log"));
        resume(&clone, &format!("--approve ship {choice} backup")).passes();
        assert_eq!(clone.exists("dist/backup"), is_rerun);
    }
}

#[test]
fn a_build_that_no_effect_followed_is_made_again() {
    let build = "## Build\n```step\nrun `mkdir dist; touch dist/app`\nidempotent\n```\n";
    let origin = published(&format!(
        "## Note\n```step\nrun `touch note`\n```\n{build}{SHIP}"
    ));
    export(&origin);
    let clone = clone_of(&origin);
    resume(&clone, "--approve ship").passes();
    assert!(clone.exists("dist/app"));
}

#[test]
fn the_shipped_deployment_moves_with_no_decision() {
    let origin = published(SHIP).config(
        r#"
        [commands]
        test = "true"
        smoke = "true"
        rollback = "true"
        build = "mkdir -p dist; echo app > dist/app"
        migrate = 'sleep 0.05; echo migrated >> "$OUT/log"'
        deploy = 'cat dist/app >> "$OUT/log"'
        "#,
    );
    origin.commit("Commands");
    origin.sh("git push -q origin main");
    origin
        .run("run deploy-staging --input confirm=true")
        .exits(3);
    origin.run("export -o ../run.bundle").passes();
    resume(&clone_of(&origin), "--approve migrate").passes();
    assert_eq!(origin.read("../log"), "migrated\napp\n");
}
