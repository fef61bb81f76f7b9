//! The `skillrun` command.

mod ci;
mod commands;
mod context;
mod drive;
mod flags;
mod host;
mod log;
mod lsp;
mod mcp;
#[cfg(test)]
mod reference;
mod report;
mod signals;

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;
use skillrun_runtime::{engine::StartError, record::exit};

use crate::context::Context;

/// Runs written procedures with a language model, and checks every step itself.
#[derive(Parser)]
#[command(name = "skillrun", version, after_help = EXAMPLES)]
struct Cli {
    /// Work in this folder
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        default_value = ".",
        hide_default_value = true
    )]
    directory: PathBuf,

    /// Ignore the project's own skills, hooks and settings
    #[arg(long, global = true)]
    no_project_config: bool,

    /// Use the plugin in this folder, without installing it
    #[arg(long, global = true, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,

    #[command(subcommand)]
    command: commands::Command,
}

const EXAMPLES: &str = "\
Examples:
  skillrun list                       See the skills that you have
  skillrun run deploy-staging         Run one
  skillrun run /implement login       Run one with an argument
  skillrun resume                     Continue after a failure or a pause";

fn main() -> ExitCode {
    // SAFETY: no other thread has started, and the environment is as it was given.
    unsafe { skillrun_runtime::system::process::conceal_environment() };
    let cli = Cli::parse();
    let context = Context::new(&cli.directory, !cli.no_project_config, &cli.plugin_dir);
    let run = |context: Context| {
        log::start(&context.host)?;
        cli.command.run(&context).inspect_err(|error| {
            if let Some(StartError::Invalid { diagnostics, .. }) = error.downcast_ref() {
                report::diagnostics::print(diagnostics, &context.host);
            }
        })
    };
    context.and_then(run).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            report::output::error(&error.to_string());
        }
        ExitCode::from(match error.downcast_ref() {
            Some(StartError::Service(_)) => exit::SERVICE,
            Some(StartError::Interrupted(signal)) => exit::of_signal(*signal),
            _ => exit::USAGE,
        })
    })
}
