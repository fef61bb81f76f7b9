//! Where the model's shell can write. Every project here lies inside the temporary folder, home and state
//! included, which is the hard case.

use std::path::PathBuf;

use skillrun_runtime::{
    config::{Host, SandboxConfig},
    system::sandbox::Sandbox,
};
use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

fn sandboxed() -> Project {
    project().script("try.sh", TRY)
}

/// Prints those of its arguments that it can append to. As a script, it is out of the permission rules' sight.
const TRY: &str = r#"#!/bin/bash
for path; do (eval "file=$path"; mkdir -p "${file%/*}" && echo x >> "$file") 2>/dev/null && echo "$path"; done; true"#;

fn try_writing(paths: &[&str]) -> Turn {
    bash(&format!("./try.sh '{}'", paths.join("' '")))
}

#[track_caller]
fn assert_writable(project: &Project, open: &[&str], closed: &[&str]) {
    let [written] = results_of(project, "Bash", [try_writing(&[open, closed].concat())]);
    written.is(&open.join("\n"));
}

#[needs(sandbox)]
#[test]
fn writes_go_to_the_workspace_and_temporary_folders_and_nowhere_else() {
    let project = sandboxed()
        .without_var("TMPDIR")
        .home_file(".bashrc", "")
        .home_file(".claude/settings.json", "{}")
        .user_config("");
    project.sh("ln -s ../home link; ln -s home ../sibling-link");
    let open = [
        "./new",
        "./a/b/c",
        "$(mktemp)",
        "$(mktemp -d)/a",
        "/dev/null",
        "/dev/stderr",
    ];
    let closed = [
        "~/.bashrc",
        "~/new",
        "./link/new",
        "../sibling-link/new",
        "~/.claude/settings.json",
        "~/.config/skillrun/skillrun.toml",
        "~/.cache/skillrun/new",
        "../state/new",
        "$(find ../state -name \"*.jsonl\" | head -1)",
    ];
    assert_writable(&project, &open, &closed);
}

#[needs(sandbox)]
#[test]
fn nothing_outside_can_be_removed_moved_linked_or_emptied() {
    let project = sandboxed();
    let script = "rm ~/kept; mv ~/kept .; ln ~/kept hard && echo x > hard; truncate -s0 ~/kept; mv ../state ../moved; true";
    let project = project
        .home_file("kept", "as it was")
        .file("attempts.sh", script);
    results_of(&project, "Bash", [bash("bash attempts.sh")]);
    assert_eq!(project.read("../home/kept"), "as it was");
    assert!(project.state().exists());
}

#[needs(sandbox)]
#[test]
fn package_caches_are_open_even_before_they_exist_but_not_programs_or_settings() {
    let project = sandboxed();
    let project = ["cargo", "npm", "pip", "go"]
        .iter()
        .fold(project, |project, name| {
            project.script(format!("bin/{name}"), "")
        });
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    let project = project.var("PATH", path).home_file(".cargo/bin/tool", "");
    let open = [
        "~/.cargo/registry/a/b",
        "~/.cargo/.package-cache",
        "~/.npm/_cacache/a",
        "~/.cache/pip/a",
        "~/go/pkg/mod/a",
    ];
    let closed = [
        "~/.cargo/bin/tool",
        "~/.cargo/config.toml",
        "~/.npmrc",
        "~/go/bin/a",
        "~/.cache/other/a",
    ];
    assert_writable(&project, &open, &closed);
}

#[needs(sandbox)]
#[test]
fn configured_folders_are_open_but_never_the_state_or_the_settings_in_them() {
    let project = sandboxed()
        .home_file("notes/a", "")
        .home_file(".claude/settings.json", "{}");
    let project = project
        .without_var("SKILLRUN_STATE_DIR")
        .config("[sandbox]\nwritable = ['~', '~/.local/state/skillrun']");
    let closed = [
        "~/.claude/settings.json",
        "~/.local/state/skillrun/new",
        "~/.config/skillrun/skillrun.toml",
    ];
    assert_writable(&project, &["~/notes/b"], &closed);
}

#[needs(sandbox)]
#[test]
fn an_added_folder_is_open() {
    let project = sandboxed();
    let model = ModelServer::script([try_writing(&["~/added/b", "~/b"]), done("tried")]);
    let project = project.home_file("added/a", "").model(&model);
    write_work_skill(&project, "Bash");
    project.run("run work --add-dir ../home/added").passes();
    model.request(1).result().is("~/added/b");
}

#[needs(sandbox)]
#[test]
fn the_check_of_a_model_step_is_sandboxed_and_the_authors_own_command_is_not() {
    let project = sandboxed();
    let skill = "
        ## 1. Author
        ```step
        run `./try.sh '~/author'`
        ```
        ## 2. Model
        Do nothing.
        ```step
        verify `./try.sh '~/check'`
        ```
    ";
    let model = ModelServer::always(done("nothing"));
    let project = project.skill("both", skill).model(&model);
    project.run("run both").passes();
    assert!(project.exists("../home/author") && !project.exists("../home/check"));
}

#[needs(sandbox)]
#[test]
fn in_plan_mode_even_an_allowed_command_cannot_write_the_workspace() {
    let project = sandboxed();
    // `ls` only reads, as far as the rules can tell.
    let project = project.script("bin/ls", "#!/bin/bash\nexec ./try.sh ./new '$(mktemp)'");
    let model = ModelServer::script([bash("ls"), done("tried")]);
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    let project = project.var("PATH", path).model(&model);
    write_work_skill(&project, "Bash");
    project.run("run work --permission-mode plan").passes();
    model.request(1).result().is("$(mktemp)");
}

#[needs(sandbox)]
#[test]
fn git_works_in_a_sub_folder_and_in_a_worktree() {
    for folder in ["../home/repo/sub", "../home/tree"] {
        let project = sandboxed();
        let commit = "echo a > a && git add a && git -c user.name=A -c user.email=a@example.com commit -qm added";
        let model = ModelServer::script([bash(commit), done("committed")]);
        let project = project.model(&model);
        write_work_skill(&project, "Bash");
        project.sh("
            mkdir -p ~/repo/sub; cp -r .claude ~/repo; cp -r .claude ~/repo/sub; cd ~/repo
            git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm first
            git worktree add -q ../tree");
        project.run(["-C", folder, "run", "work"]).passes();
        model.request(1).result().is("(no output)");
        assert_eq!(
            project.sh(&format!("git -C {folder} log -1 --format=%s")),
            "added"
        );
    }
}

#[needs(sandbox)]
#[test]
fn a_forged_git_link_opens_nothing() {
    let project = sandboxed();
    project.sh("git init -q ~/other; echo \"gitdir: $HOME/other/.git\" > .git");
    assert_writable(&project, &["./new"], &["~/other/.git/hooks/pre-commit"]);
}

#[needs(sandbox)]
#[test]
fn the_network_can_be_turned_off() {
    let site = WebServer::start(|_| Page::new(200, "text/plain", ""));
    let connect = format!(
        "exec 3<> /dev/tcp/{}",
        site.url().trim_start_matches("http://").replace(':', "/")
    );
    for network in [true, false] {
        let project = sandboxed()
            .file("connect.sh", &connect)
            .config(&format!("[sandbox]\nnetwork = {network}"));
        let model = ModelServer::script([bash("bash connect.sh"), blocked("tried")]);
        write_work_skill(&project, "Bash");
        project.model(&model).run("run work").exits(1);
        assert_eq!(model.request(1).result().is_error, !network);
    }
}

#[needs(sandbox)]
#[test]
fn the_sandbox_can_be_turned_off() {
    let project = project()
        .script("try.sh", TRY)
        .config("[sandbox]\nenabled = false");
    assert_writable(&project, &["~/new"], &[]);
}

#[needs(sandbox)]
#[test]
#[cfg(target_os = "linux")]
fn a_daemon_serves_its_step_and_ends_with_the_run() {
    let project = sandboxed().script(
        "serve.sh",
        "#!/bin/bash\necho $$ > tmp; mv tmp pid; exec sleep 600",
    );
    let start = bash("setsid -f ./serve.sh >/dev/null 2>&1; until [ -e pid ]; do sleep 0.01; done");
    let [_, alive] = results_of(
        &project,
        "Bash",
        [start, bash("kill -0 $(cat pid) && echo alive")],
    );
    assert_eq!(alive.text, "alive");
    project.wait_until_gone("pid");
}

/// Through the library, since the swap must fall between the decision and the write.
#[needs(sandbox)]
#[test]
fn a_link_that_is_swapped_after_the_decision_leads_nowhere_new() {
    let project = sandboxed();
    project.sh(r#"ln -s "$HOME" out"#);
    let sandbox = Sandbox::new(
        &Host::new(
            &project.workspace(),
            [("HOME".into(), project.home().into())],
        )
        .unwrap(),
        &SandboxConfig::default(),
        &[project.workspace()],
    )
    .unwrap();
    let write = |path: PathBuf| {
        sandbox
            .writing(&path.clone(), move || std::fs::write(path, "x"))
            .is_ok()
    };
    assert!(!write(project.workspace().join("out/planted")));
    assert!(write(project.workspace().join("own")));
    assert!(write(project.home().join("named-by-a-rule")));
}

#[needs(sandbox)]
#[test]
fn a_cache_that_a_step_removes_or_adds_can_be_written_afterwards() {
    let step = "Do it.\n```step\nverify `true`\n```\n";
    for (clean, cache) in [
        ("rm -r ~/.npm", "~/.npm"),
        ("mkdir -p ~/.bun/install/cache", "~/.bun/install/cache"),
    ] {
        let skill = format!(
            "---\nallowed-tools: Bash\n---\n## One\n{step}\
             ## Clean\n```step\nrun `{clean}; mkdir -p {cache}`\n```\n## Two\n{step}"
        );
        let model = ModelServer::script([
            bash("true"),
            done(""),
            bash(&format!("sh fill.sh {cache}")),
            bash("sh fill.sh ~"),
            done(""),
        ]);
        project()
            .home_file(".npm/old", "")
            .file("fill.sh", "touch \"$1/new\" && echo filled")
            .skill("work", &skill)
            .model(&model)
            .run("run work")
            .passes();
        model.request(3).result().is("filled");
        model.request(4).result().fails_with("Permission denied");
    }
}
