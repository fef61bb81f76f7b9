//! `skillrun list`

use std::process::ExitCode;

use skillrun_runtime::{base::text::one_line, config::Host, project::catalog::Listed};

use crate::{
    context::Context,
    report::{
        history::ListFormat,
        output::{self, Ink},
        table::table,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun list
  skillrun list --format json | jq -r '.[].name'")]
pub struct Args {
    /// What to print on stdout
    #[arg(long, value_enum, default_value_t, visible_alias = "output-format")]
    format: ListFormat,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let skills = context.project()?.catalog.all_skills();
    match args.format {
        ListFormat::Json => output::print_json(&skills)?,
        ListFormat::Text if skills.is_empty() => {
            output::tell("No skills yet. Write one with `skillrun new NAME`.")
        }
        ListFormat::Text => {
            let row = |skill: &Listed| {
                [
                    skill.name.clone(),
                    skill.scope.to_string(),
                    about(skill, &context.host),
                ]
                .map(|cell| one_line(&cell, 400))
            };
            output::print(&table(
                ["SKILL", "FROM", "DESCRIPTION"],
                skills.iter().map(row),
                Ink::stdout(),
            ))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn about(skill: &Listed, host: &Host) -> String {
    match (&skill.shadowed_by, &skill.error) {
        (Some(winner), _) => format!("(shadowed by {})", host.shown(winner)),
        _ if skill.off => "(turned off by skillOverrides)".into(),
        (_, Some(error)) => format!("(error: {error})"),
        _ if !skill.user_invocable => {
            format!("(only for models) {}", one_line(&skill.description, 62))
        }
        _ => one_line(&skill.description, 80),
    }
}
