use std::process::ExitCode;

use skillrun_runtime::{base::text::printable, record::RunOptions};

use crate::{context::Context, drive::unless_signalled, flags::RunAndText, report::output};

#[derive(clap::Args)]
#[command(
    override_usage = "skillrun ask [OPTIONS] [RUN] <TEXT>",
    after_help = "\
Examples:
  skillrun ask \"Why did the review fail?\"          About the run that is under way, or else the latest
  skillrun ask --model haiku 20270102-1034 \"What has it tried so far?\""
)]
pub struct Args {
    #[command(flatten)]
    words: RunAndText,

    /// The model that answers [default: the run's]
    #[arg(long)]
    model: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let (run, question) = args.words.split();
    let options = RunOptions {
        model: args.model,
        ..RunOptions::default()
    };
    unless_signalled(context, async {
        let runner = context.runner();
        let answer = runner.ask(run.as_deref(), &question, options).await?;
        output::print(&printable(&answer))?;
        Ok(ExitCode::SUCCESS)
    })
}
