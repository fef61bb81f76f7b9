use std::process::ExitCode;

use skillrun_runtime::record::{Advice, Signature, Store};

use crate::{context::Context, flags::RunAndText, host, report::output};

#[derive(clap::Args)]
#[command(
    override_usage = "skillrun tell [OPTIONS] [RUN] <TEXT>",
    after_help = "\
Examples:
  skillrun tell \"Use the helper in src/text.py\"      Advise the run that is under way here
  skillrun tell --by ana 20270102-1034 \"No new dependencies\""
)]
pub struct Args {
    #[command(flatten)]
    words: RunAndText,

    /// Record this name with the advice, beside the login
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    host::require_person(&context.host, "tell")?;
    let (run, text) = args.words.split();
    let advice = Advice {
        text,
        signature: Signature {
            by: args.by,
            ..Signature::of(&context.host)
        },
    };
    let id = Store::new(&context.host).tell(run.as_deref(), &advice)?;
    output::tell(&format!(
        "Run {id} has the advice. A model hears it with its next request."
    ));
    Ok(ExitCode::SUCCESS)
}
