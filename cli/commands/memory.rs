//! `skillrun memory`

use std::process::ExitCode;

use anyhow::Context as _;
use skillrun_runtime::{
    base::text::count,
    project::context::{Memory, MemoryEntry},
};

use crate::{
    context::Context,
    report::{
        history::ListFormat,
        output::{self, Ink},
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun memory                      Show what later runs will be told
  skillrun memory remove 3fa9c01d      Forget one entry
  skillrun memory clear --skill fix    Forget everything about one skill")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Only this skill's entries
    #[arg(long, global = true, value_name = "NAME")]
    skill: Option<String>,

    /// What to print on stdout
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        visible_alias = "output-format"
    )]
    format: ListFormat,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the model's notes and the remembered failures (the default)
    #[command(after_help = "Examples:\n  skillrun memory list --skill fix")]
    List,
    /// Forget entries
    #[command(after_help = "Examples:\n  skillrun memory remove 3fa9c01d")]
    Remove {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Forget all entries
    #[command(after_help = "Examples:\n  skillrun memory clear --skill fix")]
    Clear,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let memory = Memory::new(&context.host);
    let mut entries = memory.entries();
    entries.retain(|entry| {
        args.skill
            .as_ref()
            .is_none_or(|skill| entry.skill == skill.trim_start_matches('/'))
    });
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&entries, args.format)?,
        Action::Clear => forget(&memory, entries.iter().collect(), args.format)?,
        Action::Remove { ids } => {
            let find = |id: &String| {
                let found = entries.iter().find(|entry| entry.id == *id);
                found.with_context(|| {
                    format!("there is no entry `{id}`. `skillrun memory` shows the entries")
                })
            };
            forget(
                &memory,
                ids.iter().map(find).collect::<Result<_, _>>()?,
                args.format,
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(entries: &[MemoryEntry], format: ListFormat) -> anyhow::Result<()> {
    match format {
        ListFormat::Json => output::print_json(&entries)?,
        ListFormat::Text if entries.is_empty() => {
            output::tell("Nothing is remembered for this workspace.")
        }
        ListFormat::Text => entries
            .iter()
            .try_for_each(|entry| output::print(&describe(entry, Ink::stdout())))?,
    }
    Ok(())
}

fn describe(entry: &MemoryEntry, ink: Ink) -> String {
    let what = entry
        .step
        .as_ref()
        .map_or("note".into(), |step| format!("failure of {step}"));
    let about = format!("{}, {what}, {}", entry.skill, entry.time.strftime("%F"));
    format!(
        "{} {}\n{}",
        ink.bold(&entry.id),
        ink.dim(&about),
        ink.quote("  ", &entry.text).join("\n")
    )
}

fn forget(memory: &Memory, entries: Vec<&MemoryEntry>, format: ListFormat) -> anyhow::Result<()> {
    entries.iter().try_for_each(|entry| memory.remove(entry))?;
    if matches!(format, ListFormat::Json) {
        output::print_json(&entries)?;
    }
    output::tell(&format!("Forgot {}.", count(entries.len(), "item")));
    Ok(())
}
