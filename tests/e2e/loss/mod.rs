//! Nothing of the user's is lost, and no effect happens twice. Each guard is tested beside the honest work that it
//! must let through.

mod checkouts;
mod effects;
mod misreading;
mod packed;
mod parallel;
mod renaming;
mod rewind;
mod side_effects;
mod subfolder;
mod uncommitted;

use skillrun_testkit::*;

use crate::project;

/// A repository whose skill `job` has one model step, `work`, which passes unless the file `../fail` exists.
fn repository() -> Project {
    project()
        .skill("job", "---\nallowed-tools: Bash, Write, Edit\n---\n## Work\nWork.\n```step\nverify `test ! -e ../fail`\nretry 0\n```\n")
        .skill("idle", "## Idle\n```step\nverify true\n```\n")
        .file("app.txt", "one\n")
        .file(".gitignore", "*.sqlite\n.env\ndist\n*.log\n")
        .config("[limits]\nkept_runs = 1")
        .git()
}

/// Runs `job` with a model that runs these commands, each of which must succeed.
#[track_caller]
fn work(project: &Project, commands: &[&str]) -> Output {
    let model = ModelServer::script(
        commands
            .iter()
            .map(|command| bash(command))
            .chain([done("worked")]),
    );
    let mut run = project.command("run job");
    run.env("ANTHROPIC_BASE_URL", model.base_url(Api::Anthropic))
        .env("ANTHROPIC_API_KEY", API_KEY);
    let output = Running::start(run).wait();
    for request in &model.requests()[1..] {
        assert!(!request.result().is_error, "{}\n{output}", request.latest());
    }
    output
}

/// Runs another skill until the earlier runs are gone, and their snapshots with them.
fn prune(project: &Project) {
    for _ in 0..3 {
        project.sh("rm -f ../state/workspaces/*/swept");
        project.run("run idle").passes();
    }
    project.run("runs").lacks("job");
}

/// Runs the command that a run names to bring lost work back.
#[track_caller]
fn recover(project: &Project, run: &Output) -> Output {
    let named = run
        .stderr
        .split('`')
        .find(|part| part.starts_with("skillrun recover "));
    let named = named.unwrap_or_else(|| panic!("no command is named\n{run}"));
    project.run(&named["skillrun ".len()..]).passes()
}
