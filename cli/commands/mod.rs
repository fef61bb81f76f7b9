//! One file for each command.

mod completions;

use std::process::ExitCode;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
