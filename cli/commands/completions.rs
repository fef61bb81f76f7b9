use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::CommandFactory;

use crate::{Cli, context::Context};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun completions bash > ~/.local/share/bash-completion/completions/skillrun
  skillrun completions fish > ~/.config/fish/completions/skillrun.fish")]
pub struct Args {
    /// The shell to write the script for
    shell: clap_complete::Shell,
}

pub fn run(args: Args, _: &Context) -> anyhow::Result<ExitCode> {
    // The generator panics if it can't write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "skillrun", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
