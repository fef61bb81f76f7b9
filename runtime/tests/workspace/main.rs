//! Snapshots, protection and worktrees, on real folders and repositories.

mod bundles;
mod packs;
mod protection;
mod snapshots;
mod worktrees;

use std::{path::PathBuf, thread, time::Duration};

use skillrun_runtime::{
    config::Host,
    system::workspace::{Change, Snapshots},
};
use skillrun_testkit::Project;

/// A scratch workspace, set up by a script.
fn scratch(script: &str) -> Project {
    let project = Project::new("unused").home_file(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    project.sh(script);
    project
}

fn host(project: &Project, dir: &str) -> Host {
    let command = project.program("unused");
    let vars = command
        .get_envs()
        .filter_map(|(name, value)| Some((name.into(), value?.into())));
    Host::new(&project.path(dir), vars).unwrap()
}

fn run_dir(project: &Project, run: &str) -> PathBuf {
    project.state().join("workspaces/w/runs").join(run)
}

fn snapshots(project: &Project) -> Snapshots {
    Snapshots::new(&host(project, ""), &run_dir(project, "1"))
}

fn listed(changes: &[Change]) -> String {
    changes
        .iter()
        .map(Change::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Lets the files grow old enough for their times to be trusted.
fn settle() {
    thread::sleep(Duration::from_millis(70));
}

/// Every file's name, kind, executable bit and content.
fn inventory(project: &Project) -> String {
    project.sh(
        "find . -type l -print -exec readlink {} ';' -o -type f -exec cksum {} ';' -perm -100 -print | LC_ALL=C sort",
    )
}
