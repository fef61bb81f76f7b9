use std::process::ExitCode;

use crate::{
    context::Context,
    host::{daemon, hook, mcp},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    part: Part,
}

#[derive(clap::Subcommand)]
enum Part {
    /// Answer the hook event on standard input
    Hook(hook::Args),

    /// Serve FinishStep over MCP
    Mcp,

    /// Drive one conversation's run
    Serve,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    match args.part {
        Part::Hook(args) => hook::run(&args, context),
        Part::Mcp => mcp::run(context),
        Part::Serve => daemon::run(context),
    }
}
