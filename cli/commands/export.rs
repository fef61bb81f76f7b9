use std::{path::PathBuf, process::ExitCode};

use skillrun_runtime::{
    base::text::{printable, shell_word},
    record::{RunStatus, Store},
};

use crate::{context::Context, report::output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun export -o ../run.bundle                            Pack the latest run
  skillrun resume --from ../run.bundle --approve migrate      Continue it in another clone")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    /// The bundle to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let (run, warnings) = context.runner().export(args.run.as_deref(), &args.output)?;
    warnings.iter().for_each(|warning| output::warn(warning));
    let file = shell_word(&args.output.to_string_lossy()).to_string();
    let next = match Store::new(&context.host).load(&run)?.status() {
        RunStatus::Passed => format!("Deliver it with: skillrun publish --from {file} --pr"),
        _ => format!("Continue with: skillrun resume --from {file}"),
    };
    output::tell(&printable(&format!("Exported run {run}. {next}")));
    Ok(ExitCode::SUCCESS)
}
