//! One file for each command.

mod completions;

mod insight;
mod runs;
mod show;

use std::process::ExitCode;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List this workspace's runs
    Runs(runs::Args),

    /// Show what happened in a run
    Show(show::Args),

    /// Sum up past runs: pass rates, retries, cost, recurring failures, hooks and guards
    Insight(insight::Args),

    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Runs(args) => runs::run(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Insight(args) => insight::run(args, context),

            Self::Completions(args) => completions::run(args, context),
        }
    }
}
