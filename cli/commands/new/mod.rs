//! `skillrun new`

use std::{path::Path, process::ExitCode};

use anyhow::ensure;
use serde_json::json;
use skillrun_runtime::project::{
    catalog::Origin,
    plugin::{MANIFEST, MARKETPLACE, check_name},
};

use crate::{context::Context, report::output};

const SKILL: &str = include_str!("skill.md.in");
const SCENARIO: &str = include_str!("scenario.yaml.in");
const LIBRARY: &str = include_str!("library.skill.in");

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun new rotate-keys     Writes .claude/skills/rotate-keys/
  skillrun new ops --plugin    Writes the plugin ops/")]
pub struct Args {
    /// Letters, digits and hyphens
    name: String,

    /// Write a plugin, in a folder of that name
    #[arg(long)]
    plugin: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let name = &args.name;
    check_name(name)?;
    let (dir, files, next) = if args.plugin {
        let next = format!(
            "skillrun check {name}\n  skillrun test {name}\n  skillrun run {name}:resolve --plugin-dir {name}"
        );
        (name.clone(), plugin(name), next)
    } else {
        let next = format!("skillrun check\n  skillrun test {name}\n  skillrun run {name}");
        (
            format!(".claude/skills/{name}"),
            skill(name, "").into(),
            next,
        )
    };
    ensure!(
        Path::new(&dir).symlink_metadata().is_err(),
        "{dir} exists already. Choose another name"
    );
    if !args.plugin
        && let Ok(Ok(other)) = context.project().map(|project| project.catalog.find(name))
    {
        ensure!(
            other.scope != Origin::Project,
            "{} exists already. Choose another name",
            other.source.name()
        );
        output::warn(&format!(
            "this takes the place of the {} skill `{name}`",
            other.scope
        ));
    }
    for (file, text) in files {
        let path = Path::new(&dir).join(file);
        fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
        fs_err::write(&path, text)?;
        output::print(&path.display().to_string())?;
    }
    output::tell(&format!("\nEdit the example, then:\n  {next}"));
    Ok(ExitCode::SUCCESS)
}

fn skill(name: &str, folder: &str) -> [(String, String); 2] {
    [
        (format!("{folder}SKILL.md"), SKILL.replace("NAME", name)),
        (format!("{folder}scenarios/conflict.yaml"), SCENARIO.into()),
    ]
}

/// It is its own marketplace too, since Claude Code installs only from one.
fn plugin(name: &str) -> Vec<(String, String)> {
    let manifest = json!({"name": name, "version": "0.1.0", "description": "Replace this with what the plugin is for"});
    let marketplace =
        json!({"name": name, "owner": {"name": name}, "plugins": [{"name": name, "source": "./"}]});
    let own = [
        (MANIFEST.into(), format!("{manifest:#}\n")),
        (MARKETPLACE.into(), format!("{marketplace:#}\n")),
        ("lib/checks.skill".into(), LIBRARY.into()),
    ];
    own.into_iter()
        .chain(skill("resolve", "skills/resolve/"))
        .collect()
}
