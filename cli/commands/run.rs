use std::process::ExitCode;

use anyhow::ensure;
use skillrun_runtime::{base::text::one_line, engine::Request, manage::delivery, record::State};

use crate::{
    context::Context,
    drive::drive,
    flags::{DeliveryArgs, RunArgs, pair},
    report::{self, WatchArgs},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun run deploy-staging                      By name
  skillrun run /implement login                    With an argument
  skillrun run \"implement login\"                   By a trigger phrase
  skillrun run ./release.md --input bump=minor     By path, with a named input
  skillrun run review -- --staged                  With an argument that looks like a flag
  skillrun run fix-ci --pr                         Open a pull request if it passes
  skillrun run --pick \"get CI green again\"         Let the model choose the skill")]
pub struct Args {
    /// A skill's name, /name, plugin:name or path, or a trigger phrase; then its arguments
    #[arg(required = true, value_name = "SKILL")]
    words: Vec<String>,

    /// Give an input by name
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,

    /// Take the words as a request, and let the model choose the skill by its description
    #[arg(long, conflicts_with = "dry_run")]
    pick: bool,

    /// Show what would run, and run nothing
    #[arg(long, conflicts_with_all = ["junit", "branch", "pr"])]
    dry_run: bool,

    /// Run a plain skill as one step, without inferring its steps
    #[arg(long)]
    single_step: bool,

    /// Refuse a skill with a model step that has no `verify`
    #[arg(long)]
    require_verified: bool,

    #[command(flatten)]
    delivery: DeliveryArgs,

    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    args.watch.report.clear_junit()?;
    let mut options = args.run.options(context)?;
    options.single_step = args.single_step;
    let mut request = Request {
        words: args.words,
        inputs: args.input,
        options,
    };
    if args.pick {
        request = context.block_on(context.runner().pick(request))??;
        report::output::tell(&format!(
            "Picked: {}",
            one_line(&request.words.join(" "), 200)
        ));
    }
    let plan = context.runner().plan(request)?;
    let unverified = plan.unverified_steps();
    ensure!(
        !args.require_verified || unverified.is_empty(),
        "nothing checks these steps of `{}`: {}. Give each a `verify` line; `skillrun harden` proposes them",
        plan.graph.name,
        unverified.join(", ")
    );
    if args.dry_run {
        report::diagnostics::print(&plan.warnings, &context.host);
        report::dry_run::print(&plan, args.watch.report.format)?;
        return Ok(ExitCode::SUCCESS);
    }
    drive(
        context,
        &args.watch,
        async |runner| delivery::start(runner, plan, args.delivery.flags().as_ref()).await,
        State::exit_code,
    )
}
