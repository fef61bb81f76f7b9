use std::process::ExitCode;

use skillrun_runtime::record::RunStatus;

use crate::{context::Context, drive::drive, report::ReportArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun undo                   Take back the latest run
  skillrun undo 20270114-0930     Take back the run whose id starts so")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let state = drive(context, &args.report, async |runner| runner.undo(args.run.as_deref()).await)?;
    // The run itself now counts as failed. What matters here is whether it was taken back.
    Ok(match state.status() {
        RunStatus::Interrupted => state.exit_code().into(),
        _ if state.steps.values().any(|step| step.undo_failure.is_some()) => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    })
}
