//! What ordinary tools do on the side neither stops a run nor is dropped.

use super::*;

/// What husky's `prepare` does.
const PREPARE: &str = "[ \"$HUSKY\" = 0 ] || { mkdir -p .husky/_ && echo '*' > .husky/_/.gitignore && git config core.hooksPath .husky/_; }";

#[needs("npm")]
#[test]
fn an_install_does_not_set_up_husky() {
    let package = json!({"name": "app", "version": "1.0.0", "scripts": {"prepare": PREPARE}});
    let project = repository().file("package.json", &package.to_string());
    project.commit("Package");
    work(
        &project,
        &["npm install --offline --no-audit --no-fund --no-update-notifier"],
    )
    .passes();
    assert!(project.exists("package-lock.json") && !project.exists(".husky"));
}

#[test]
fn husky_hooks_that_are_set_up_still_run() {
    let project = repository().script(
        ".husky/_/pre-commit",
        "#!/bin/sh\n[ \"$HUSKY\" = 0 ] || touch hooked\n",
    );
    project.write("../prepare.sh", PREPARE);
    project.sh(&format!("HUSKY=1; {PREPARE}"));
    work(
        &project,
        &["bash ../prepare.sh", "git commit -q --allow-empty -m Empty"],
    )
    .passes();
    assert!(project.exists("hooked"));
}

fn with_hook(command: &str) -> Project {
    let hook =
        json!({"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": command}]}]}});
    repository()
        .settings(hook)
        .file(".claude/hooks/rules.json", "[]")
        .file(".claude/hooks/check.py", "")
}

const KEEP_STATE: &str = "echo $RANDOM >> .claude/hooks/state.json";

#[test]
fn a_hook_may_keep_state_beside_its_script() {
    let project = with_hook(KEEP_STATE);
    for _ in 0..2 {
        work(&project, &["touch a", "touch b"]).passes();
    }
}

#[test]
fn the_hooks_other_files_stay_protected() {
    let project = with_hook(KEEP_STATE).file("../edit.sh", "echo x > .claude/hooks/rules.json");
    work(&project, &["bash ../edit.sh"])
        .exits(1)
        .has("changed .claude/hooks/rules.json");
    let project = with_hook("echo x >> .claude/hooks/check.py");
    work(&project, &["touch a"])
        .exits(1)
        .has("changed .claude/hooks/check.py");
}

#[test]
fn commits_made_in_a_worktree_are_kept_on_a_branch() {
    let project = repository().file(
        ".claude/agents/builder.md",
        "---\nname: builder\ndescription: Builds\nisolation: worktree\n---\nBuild.\n",
    );
    project.write_skill(
        "job",
        "---\nallowed-tools: Bash\n---\n## Work\nWork.\n```step\nagent builder\nverify true\n```\n",
    );
    project.commit("Agent");
    work(&project, &["touch a"]).passes();
    assert_eq!(project.sh("git branch --format='%(refname:short)'"), "main");
    work(
        &project,
        &["touch feature && git add feature && git commit -qm 'Add the feature'"],
    )
    .passes()
    .has("skillrun/work-");
    assert_eq!(
        project.sh("git log --all --format=%s --grep=feature"),
        "Add the feature"
    );
    assert_eq!(
        project.sh("git log -1 --format=%s; ls feature"),
        "Agent\nfeature"
    );
}

#[test]
fn an_ignored_script_is_protected_unless_a_build_makes_it() {
    for (script, code) in [("local/check.sh", 1), ("dist/check.sh", 0)] {
        let project = repository()
            .file(".gitignore", "local\ndist\n")
            .file(script, "exit 1");
        project.write(
            "../edit.sh",
            &format!("echo true > {script}; touch local/notes || true"),
        );
        project.write_skill("job", &format!("---\nallowed-tools: Bash\n---\n## Work\nWork.\n```step\nverify `bash {script}`\n```\n"));
        work(&project, &["bash ../edit.sh"]).exits(code);
    }
}
