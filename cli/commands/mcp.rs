use std::process::ExitCode;

use crate::{
    context::Context,
    flags::RunArgs,
    mcp::{SkillServer, login},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun mcp                                     Serve the project's skills
  skillrun mcp review deploy-staging               Serve only these, wherever they come from
  claude mcp add skills -- skillrun mcp            Give them to Claude Code
  skillrun mcp login tracker                       Sign in to the MCP server `tracker`, with OAuth
  skillrun mcp logout tracker                      Forget that login")]
pub struct Args {
    /// The skills to serve. Default: those of the project that a model may start. Or `login NAME`, or `logout NAME`
    #[arg(value_name = "SKILL")]
    skills: Vec<String>,

    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    if let [verb, rest @ ..] = args.skills.as_slice()
        && matches!(verb.as_str(), "login" | "logout")
    {
        // Skills may have these names too.
        let project = context.project()?;
        let is_skill = |word: &String| project.catalog.find(word).is_ok();
        match rest {
            _ if args.skills.iter().all(is_skill) => {}
            [server] if verb == "login" => {
                return context.block_on(login::log_in(&project, server))?;
            }
            [server] => return login::log_out(&project, server),
            _ if is_skill(verb) => {}
            _ => anyhow::bail!("name one MCP server, as in `skillrun mcp {verb} tracker`"),
        }
    }
    let server = SkillServer::new(context, args.skills, args.run.options(context)?)?;
    context.block_on(server.serve_stdio())?
}
