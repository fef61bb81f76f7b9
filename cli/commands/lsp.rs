//! `skillrun lsp`

use std::process::ExitCode;

use crate::context::Context;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun lsp      Your editor starts this; docs/reference/editors.md has the set-up")]
pub struct Args {
    /// Talk over stdin and stdout, as is the default; some editors pass this
    #[arg(long = "stdio")]
    _stdio: bool,
}

pub fn run(_: Args, context: &Context) -> anyhow::Result<ExitCode> {
    crate::lsp::serve(context)
}
