//! Adding, pinning and installing plugins. Every repository here is a local one.

mod consent;
mod pins;
mod sources;

use skillrun_testkit::*;

use crate::project;

pub const MANIFEST: &str = r#"{"name": "ops", "version": "1.0.0", "description": "Operations"}"#;

pub fn stamp_skill(word: &str) -> String {
    format!("# Stamp\n\n## Stamp it\n```step\nrun `echo {word} > stamp.txt`\n```\n")
}

/// A repository that holds the plugin `ops`, whose skill `stamp` writes `one`.
fn origin() -> Project {
    project()
        .file(".claude-plugin/plugin.json", MANIFEST)
        .file("skills/stamp/SKILL.md", &stamp_skill("one"))
        .git()
}

pub fn url(origin: &Project) -> String {
    format!("file://{}", origin.workspace().display())
}

fn using(origin: &Project) -> Project {
    let user = project();
    user.run(["plugin", "add", &url(origin), "--yes"]).passes();
    user
}

/// The same project on a machine with an empty cache.
pub fn fresh_clone(user: &Project) -> Project {
    project()
        .file("skillrun.toml", &user.read("skillrun.toml"))
        .file("skillrun.lock", &user.read("skillrun.lock"))
}

pub fn stamp(user: &Project) -> String {
    user.run("run ops:stamp").passes();
    user.read("stamp.txt").trim().to_owned()
}

fn listed(user: &Project) -> Value {
    user.run("plugin list --format json").passes().json()[0].clone()
}

fn installed_dir(user: &Project) -> String {
    listed(user)["path"].as_str().unwrap().to_owned()
}

fn cached(user: &Project) -> String {
    user.sh("ls -A ~/.cache/skillrun/plugins 2>/dev/null || true")
}
