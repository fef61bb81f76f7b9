use std::process::ExitCode;

use crate::{context::Context, drive::RunArgs, mcp::SkillServer};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun mcp                                     Serve the project's skills
  skillrun mcp review deploy-staging               Serve only these, wherever they come from
  claude mcp add skills -- skillrun mcp            Give them to Claude Code")]
pub struct Args {
    /// The skills to serve. Default: those of the project that a model may start
    #[arg(value_name = "SKILL")]
    skills: Vec<String>,

    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let server = SkillServer::new(context, args.skills, args.run.options(context)?)?;
    context.block_on(server.serve_stdio())?
}
