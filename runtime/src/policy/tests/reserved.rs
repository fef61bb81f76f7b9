use super::{Answer::*, *};

fn reserving(scene: &Scene, commands: &[&str]) -> Rights {
    scene
        .rights()
        .reserving(commands.iter().map(|command| command.to_string()).collect())
}

#[test]
fn a_reserved_script_is_known_by_any_route() {
    let ship = "#!/bin/sh\necho shipped\n";
    let scene = Scene::new()
        .file("bin/ship.sh", ship)
        .file("copy.sh", ship)
        .file("outer.sh", "ls\nsh bin/ship.sh\n")
        .file("test.sh", "make")
        .link("alias", "bin/ship.sh")
        .allow("Bash");
    let rights = reserving(&scene, &["cd bin && ./ship.sh staging *"]);
    scene.commands_of(
        &rights,
        Deny,
        &[
            "bin/ship.sh staging 1",
            "bin/ship.sh prod",
            "bash ./src/../bin/ship.sh",
            "cd bin; sh ship.sh",
            ". bin/ship.sh",
            "sh < bin/ship.sh",
            "./alias",
            "env A=1 ./alias",
            "sh copy.sh",
            "./outer.sh",
            "cp bin/ship.sh x",
            "python3 -c 'import os; os.system(\"bin/ship.sh\")'",
        ],
    );
    scene.commands_of(
        &rights,
        Ask,
        &[
            "cat bin/ship.sh | sh",
            "a=bin/ship.sh; $a",
            "cat bin/ship.sh > x; sh x",
            "eval \"$(cat bin/ship.sh)\"",
        ],
    );
    scene.commands_of(
        &rights,
        Allow,
        &[
            "cat bin/ship.sh",
            "cd bin",
            "./test.sh",
            "git add bin/ship.sh",
        ],
    );
    assert_eq!(
        scene.refusal(&rights, "Bash bin/ship.sh staging").allow,
        None
    );
}

#[test]
fn package_scripts_and_make_targets_are_followed_both_ways() {
    let scripts = json!({"scripts": {"build": "tsc", "deploy": "npm run build && node ship.js", "all": "npm run deploy"}});
    let makefile = "build:\n\tcc a.c\nrelease: build\n\t@twine upload dist/*\nall: release\n";
    let scene = Scene::new()
        .file("package.json", &scripts.to_string())
        .file("ship.js", "")
        .file("Makefile", makefile)
        .allow("Bash");
    let rights = reserving(&scene, &["npm run deploy -- *", "make release"]);
    scene.commands_of(
        &rights,
        Deny,
        &[
            "npm run --silent deploy",
            "npm run-script deploy",
            "yarn deploy",
            "node ./ship.js",
            "npm run all",
            "make -j2 build release",
            "make all",
            "twine upload x",
        ],
    );
    scene.commands_of(
        &rights,
        Allow,
        &["npm run build", "npm test", "make build", "twine check x"],
    );
    scene.commands_of(&rights, Ask, &["npm run $name"]);
}

#[test]
fn a_scripts_cleaning_up_is_not_reserved() {
    let scene = Scene::new()
        .file("ship.sh", "cargo build\ncargo publish\nrm -rf \"$tmp\"\n")
        .allow("Bash");
    let rights = reserving(&scene, &["sh ship.sh"]);
    scene.commands_of(&rights, Allow, &["rm a", "cargo build"]);
    scene.commands_of(&rights, Deny, &["cargo publish"]);
}

#[test]
fn a_subcommand_is_reserved_whatever_it_is_aimed_at() {
    let scene = Scene::new().allow("Bash");
    let rights = reserving(
        &scene,
        &[
            "git tag v* && git push origin main",
            "gh pr merge * --squash",
            "echo shipped >> log",
            "touch live.txt",
        ],
    );
    scene.commands_of(
        &rights,
        Deny,
        &[
            "git push",
            "git -C . tag x",
            "gh -R a/b pr merge 1",
            "echo 'shipped' >>./log",
            "touch ./live.txt",
        ],
    );
    scene.commands_of(
        &rights,
        Allow,
        &[
            "git tag",
            "git commit -m x",
            "gh pr view",
            "echo shipped",
            "echo shipped > other",
            "touch other",
        ],
    );
}

#[test]
fn ordinary_work_is_left_to_the_model() {
    let scene = Scene::new().allow("Bash");
    let rights = reserving(
        &scene,
        &[
            "npm run build && npm publish",
            "git add -A && git push",
            "git checkout -b *",
        ],
    );
    scene.commands_of(
        &rights,
        Allow,
        &[
            "npm run build",
            "git add src",
            "git stash push",
            "git checkout -- a",
            "echo 'print(1)' > r.py && python3 r.py",
        ],
    );
    scene.commands_of(
        &rights,
        Deny,
        &["npm publish", "git push", "git checkout -b x"],
    );
    scene.commands_of(&rights, Ask, &["echo 'git push' > x.sh; sh x.sh"]);
}
