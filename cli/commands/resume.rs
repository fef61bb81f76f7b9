use std::{path::PathBuf, process::ExitCode};

use skillrun_runtime::{
    engine::{Breaches, Reply, Resumption},
    manage::delivery,
    record::State,
};

use crate::{
    context::Context,
    drive::drive,
    flags::{DeliveryArgs, RunArgs, pair, words},
    host,
    report::{WatchArgs, output},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun resume                            Continue the latest run
  skillrun resume --approve migrate          Approve the step that it waits at
  skillrun resume --answer version=1.4.0     Answer its question
  skillrun resume --message \"Try port 8081\"  Advise the model that is stuck
  skillrun resume --assume-done deploy       Say that a command which was cut off took effect
  skillrun resume --allow 'Bash(make *)'     Permit what was refused
  skillrun resume --from run.bundle          Continue a run from another machine")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    /// Take the run, its commits and its files from a bundle that `skillrun export` wrote
    #[arg(long, value_name = "BUNDLE", conflicts_with = "run")]
    from: Option<PathBuf>,

    /// Approve each step that the bundle's run waits at
    #[arg(long, requires = "from", conflicts_with_all = ["approve", "reject"])]
    approve_pending: bool,

    /// Approve the step that waits for it, as it was shown
    #[arg(long, value_name = "ID")]
    approve: Vec<String>,

    /// Reject the step that waits for approval
    #[arg(long, value_name = "ID")]
    reject: Vec<String>,

    /// Answer a question
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    answer: Vec<(String, String)>,

    /// Give this advice to the step where the run stopped. Its model is called even if its checks now hold
    #[arg(long, short, value_name = "TEXT", value_parser = words)]
    message: Option<String>,

    /// Record this name with each decision and message, beside the login
    #[arg(long, value_name = "NAME")]
    by: Option<String>,

    /// Record this reason with each decision. If a rejection sends the run back, the model is told it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Run this step's cut-off command again, or all its commands if it failed after them or a bundle lacks what they made
    #[arg(long, value_name = "ID")]
    redo: Vec<String>,

    /// Take a step's command that was cut off, or whose products a bundle lacks, as done. Its checks still run
    #[arg(long, value_name = "ID")]
    assume_done: Vec<String>,

    /// Put back the protected files that changed and passed steps' work that is gone, saving what that replaces
    #[arg(long, conflicts_with = "accept_changes")]
    restore: bool,

    /// Continue with those files as they are now
    #[arg(long)]
    accept_changes: bool,

    #[command(flatten)]
    delivery: DeliveryArgs,

    #[command(flatten)]
    options: RunArgs,

    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    args.watch.report.clear_junit()?;
    host::require_person(&context.host, "resume")?;
    let replies = (args.approve.into_iter().map(Reply::Approve))
        .chain(args.reject.into_iter().map(Reply::Reject))
        .chain(
            args.answer
                .into_iter()
                .map(|(name, text)| Reply::Answer { name, text }),
        )
        .chain(args.redo.into_iter().map(Reply::Redo))
        .chain(args.assume_done.into_iter().map(Reply::AssumeDone));
    let breaches = match (args.restore, args.accept_changes) {
        (true, _) => Breaches::Restore,
        (_, true) => Breaches::Accept,
        _ => Breaches::Refuse,
    };
    let mut replies = replies.collect();
    let resumption = Resumption {
        options: args.options.options(context)?,
        run: args
            .from
            .map(|bundle| context.runner().import(&bundle, &mut replies))
            .transpose()?
            .or(args.run),
        approves_pending: args.approve_pending,
        replies,
        message: args.message,
        by: args.by,
        reason: args.reason,
        breaches,
    };
    host::take_over(&context.host, resumption.run.as_deref());
    let began = jiff::Timestamp::now();
    drive(
        context,
        &args.watch,
        async |runner| delivery::resume(runner, resumption, args.delivery.flags().as_ref()).await,
        |state: &State| {
            if state.updated_at < began {
                output::tell("This run had passed already, so nothing ran.");
            }
            state.exit_code()
        },
    )
}
