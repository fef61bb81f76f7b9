//! The files that a shell command reaches without plainly naming them.

use super::{Answer::*, *};

#[test]
fn an_edit_rule_holds_for_the_folders_around_its_files() {
    let scene = Scene::new()
        .file("db/migrations/1.sql", "")
        .file("db/seeds/a.sql", "")
        .file("config/prod.yml", "")
        .file("new/config/prod.yml", "")
        .file("prod.yml", "")
        .link("alias", "db")
        .allow("Bash")
        .deny("Edit(db/migrations/**), Edit(config/prod.yml)");
    scene.commands(
        Deny,
        &[
            "rm -r db",
            "mv db old",
            "cp prod.yml config/",
            "cp -t config prod.yml",
            "mv prod.yml config",
            "cp -r new/config .",
            "cp -a new/. .",
            "git rm db/migrations/1.sql",
            "git rm -r db",
            "git -C db rm migrations/1.sql",
            "git mv db/migrations/1.sql x.sql",
            "perl -pi -e s/a/b/ db/migrations/1.sql",
            "find db/migrations -delete",
            "for f in db/*/*.sql; do echo > \"$f\"; done",
        ],
    );
    scene.commands(
        Allow,
        &[
            "rm -r db/seeds new",
            "rm -r alias",
            "cp README.md config/",
            "mv README.md db",
            "cp -r db backup",
            "cp -r new .cache",
            "cp config/prod.yml{,.bak}",
            "git rm --cached db/migrations/1.sql",
            "git mv README.md db",
            "perl -Ilib -ne print db/migrations/1.sql",
            "perl -pi -e s/a/b/ README.md",
            "find . -name '*.pyc' -delete",
        ],
    );
}

#[test]
fn a_read_rule_holds_through_braces_loops_and_folders() {
    let scene = Scene::new()
        .file("secrets/a.txt", "")
        .file(".env", "")
        .allow("Bash")
        .deny("Read(secrets/**)");
    scene.commands(
        Deny,
        &[
            "cat secrets/{a,b}.txt",
            "cat .env{,.local}",
            "cat {src,secrets}/*",
            "for f in secrets/*; do cat \"$f\"; done",
            "for d in src secrets; do head ${d}/a.txt; done",
            "for f in .env; do wc < $f; done",
            "find secrets -type f -exec cat {} +",
            "cp -r secrets backup",
            "cp -r . ../copy",
            "mv . ../moved",
            "rsync -a --exclude=src ./ ../copy",
            "git grep --no-index KEY",
        ],
    );
    scene.commands(
        Allow,
        &[
            "cat src/{a,b}.rs",
            "cat 'secrets/{a,b}.txt'",
            "for f in src/*; do cat \"$f\"; done",
            "for f in secrets/*; do echo \"$f\"; done",
            "find secrets -type f",
            "find src -exec cat {} +",
            "cp -r src backup",
            "rsync -a --exclude=secrets/ ./ ../copy",
            "for f in .env; do [ $f = .env ] && continue; cat $f; done",
        ],
    );
}

#[test]
fn git_grep_reads_only_what_git_tracks() {
    let scene = Scene::new()
        .file("secrets/a.txt", "")
        .deny("Read(secrets/**)");
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("PATH", env!("PATH")).args(arguments);
        assert!(
            git.current_dir(&scene.host.workspace)
                .status()
                .unwrap()
                .success()
        );
    };
    let searches = [
        "git grep KEY",
        "git grep -n src",
        "git grep -e KEY -- '*.txt'",
    ];
    git(&["init", "--quiet"]);
    scene.commands(Allow, &searches);
    git(&["add", "."]);
    scene.commands(Deny, &searches).commands(
        Allow,
        &[
            "git grep KEY src",
            "git grep -l KEY",
            "git grep KEY -- '*.rs'",
            "git grep KEY -- . ':!secrets'",
        ],
    );
}

#[test]
fn a_read_rule_keeps_no_folder_from_being_removed() {
    Scene::new()
        .file("venv/lib/cacert.pem", "")
        .allow("Bash")
        .deny("Read(**/*.pem)")
        .commands(Allow, &["rm -rf venv"])
        .commands(Deny, &["mv venv other"]);
}

#[test]
fn a_bare_edit_rule_holds_for_commands_that_edit() {
    let edits = ["sed -i s/a/b/ README.md", "rm README.md", "cp README.md b"];
    let scene = || Scene::new().mode(Mode::AcceptEdits);
    scene().deny("Edit").commands(Deny, &edits);
    scene()
        .permissions(json!({"ask": ["Edit"]}))
        .commands(Ask, &edits);
    scene()
        .allow("Bash")
        .deny("Edit")
        .commands(Deny, &edits)
        .commands(Allow, &["mkdir out", "rm ../outside/x", "make"]);
    scene()
        .allow("Bash(rm *)")
        .deny("Edit")
        .commands(Allow, &["rm README.md", "timeout 5 rm README.md"]);
}

#[test]
fn a_sensitive_path_is_closed_to_commands_that_edit() {
    let edits = [
        "sed -i s/a/b/ .vscode/tasks.json",
        "cp README.md .vscode/",
        "mv a .vscode/tasks.json",
    ];
    Scene::new().allow("Bash").commands(Ask, &edits).commands(
        Allow,
        &[
            "mkdir .vscode",
            "cp .vscode/tasks.json b",
            "rm .git/index.lock",
        ],
    );
    Scene::new()
        .allow("Bash, Edit(.vscode/**)")
        .commands(Allow, &edits);
}
