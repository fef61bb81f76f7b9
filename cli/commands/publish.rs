use std::{path::PathBuf, process::ExitCode};

use skillrun_runtime::{
    manage::{
        batch::{
            self,
            list::{self, Shard},
        },
        delivery::{PassedBundle, Publication},
    },
    record::exit,
};

use crate::{
    context::Context,
    drive::while_listening,
    flags::DeliveryArgs,
    report::{self, Format, batch::Tally, output},
    signals::forward_signals,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun publish --from run.bundle --pr                       Push a passed run's change, and open a pull request
  skillrun publish --from bundles --batch repos.jsonl --pr      The same for what `batch --export bundles` wrote")]
pub struct Args {
    /// A bundle that `skillrun export` wrote, or with --batch the folder that `skillrun batch --export` filled
    #[arg(long, value_name = "BUNDLE")]
    from: PathBuf,

    /// Publish each item of this list to its own repository
    #[arg(long, value_name = "LIST", conflicts_with = "format")]
    batch: Option<PathBuf>,

    /// Also push the tags that the run made
    #[arg(long)]
    tags: bool,

    /// What to print on stdout
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    delivery: DeliveryArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let runner = context.runner();
    let publication = Publication {
        flags: args.delivery.flags().unwrap_or_default(),
        tags: args.tags,
    };
    if let Some(list) = &args.batch {
        let items = list::read(list, Shard::WHOLE)?;
        let tally = Tally::new(items.len());
        let publish = || batch::publish(&runner, items, &args.from, &publication, &tally);
        let signal = while_listening(context, &runner.interrupt, publish)?;
        let code = tally.finish()?;
        return Ok(signal.map_or(code, exit::of_signal).into());
    }

    let passed = PassedBundle::read(&context.host, &args.from)?;
    let state = context.block_on(async {
        forward_signals(&runner.interrupt)?;
        anyhow::Ok(passed.publish(&runner, &publication).await?)
    })??;
    let delivery = state.delivery.clone().unwrap_or_default();
    match args.format {
        Format::Text => output::print(&format!("{}\n", delivery.progress()))?,
        Format::Json | Format::StreamJson => output::print_json(&report::result(&state))?,
    }
    if let Some(failure) = &delivery.error {
        output::error(&failure.message);
    }
    Ok(state.exit_code().into())
}
