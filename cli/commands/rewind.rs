use std::process::ExitCode;

use skillrun_runtime::base::text::printable;

use crate::{context::Context, report::output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun rewind --to code     Put the files and the latest run back to the start of the step `code`
  skillrun resume               Then continue from there")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    /// The step to go back to
    #[arg(long, value_name = "ID")]
    to: String,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let state = context.runner().rewind(args.run.as_deref(), &args.to)?;
    let done = state.notices.last().map(String::as_str).unwrap_or_default();
    output::tell(&format!(
        "{}\nContinue with: skillrun resume {}",
        printable(done),
        state.info.id
    ));
    Ok(ExitCode::SUCCESS)
}
