use std::process::ExitCode;

use skillrun_runtime::{
    engine::Reply,
    record::{RunStatus, State, exit},
};

use crate::{context::Context, drive::drive, report::WatchArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun undo                   Take back the latest run
  skillrun undo 20270114-0930     Take back the run whose id starts so")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    /// Run this step's cut-off undo command again, or set the step up again despite its `require` lines
    #[arg(long, value_name = "ID")]
    redo: Option<String>,

    /// Take this step's cut-off or failed undo command to have had its effect
    #[arg(long, value_name = "ID", conflicts_with = "redo")]
    assume_done: Option<String>,

    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    args.watch.report.clear_junit()?;
    let reply = args
        .redo
        .map(Reply::Redo)
        .or(args.assume_done.map(Reply::AssumeDone));
    // The run itself now counts as failed. What matters here is whether it was taken back.
    let exit_code = |state: &State| match state.status() {
        RunStatus::Interrupted => state.exit_code(),
        _ if !state.is_undone() => exit::UNDO,
        _ if state.has_unfinished_cleanup() => exit::FAILED,
        _ => exit::PASSED,
    };
    drive(
        context,
        &args.watch,
        async |runner| runner.undo(args.run.as_deref(), reply).await,
        exit_code,
    )
}
