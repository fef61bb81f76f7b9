use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::ensure;
use skillrun_runtime::record::exit;

use crate::{
    batch::{
        Batch, Tally,
        earlier::Results,
        list::{self, Shard},
    },
    context::Context,
    drive::RunArgs,
};

#[derive(clap::Args)]
#[command(after_help = "\
Each line of the list is like {\"dir\": \"repos/a\", \"inputs\": {\"version\": \"2\"}}.

Examples:
  skillrun batch upgrade repos.jsonl --jobs 8 > results.jsonl
  skillrun batch upgrade repos.jsonl --max-budget-usd 50          One budget for all the runs
  skillrun batch upgrade repos.jsonl --failed results.jsonl       Only what did not pass
  skillrun batch upgrade repos.jsonl --shard 2/10                 One machine's share")]
pub struct Args {
    /// A skill's name or path
    skill: String,

    /// A JSON Lines file of folders and inputs
    list: PathBuf,

    /// How many runs go at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,

    /// Take every Nth item, starting with the Ith, and an Nth of the budget
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,

    /// Take up the items that have not passed or paused in these earlier results. A run that had effects is resumed
    #[arg(long, value_name = "RESULTS")]
    failed: Option<PathBuf>,

    /// Start those items afresh, even where that repeats an effect
    #[arg(long, requires = "failed")]
    restart: bool,

    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let items = list::items(&args.list, args.shard)?;
    let results = args.failed.as_deref().map(Results::read).transpose()?;
    let project = context.project()?;
    let (file, graph) = context.checked_skill(&project, &args.skill)?;
    // Each folder must get this very skill, whatever it calls its own.
    let path = file.path.filter(|_| file.plugin.is_none());
    let skill = path.map_or(args.skill, |path| {
        context
            .host
            .workspace
            .join(path)
            .to_string_lossy()
            .into_owned()
    });

    let mut options = args.run.options(context)?;
    // The same goes for the skills, agents and libraries that it uses.
    options.skill_dirs = project
        .catalog
        .project_dirs()
        .into_iter()
        .map(Into::into)
        .collect();
    for plugin in project
        .catalog
        .plugins()
        .iter()
        .filter(|plugin| !context.plugin_dirs.contains(&plugin.root))
    {
        plugin.verify()?;
        options.plugin_dirs.push(plugin.root.clone());
    }
    options.max_budget_usd = options
        .max_budget_usd
        .map(|budget| budget / args.shard.count as f64);
    let mut runner = context.runner();
    // A relative one would otherwise count from each folder.
    runner
        .host
        .set_var("SKILLRUN_STATE_DIR", context.host.state_dir());
    let tally = Arc::new(Tally::new(items.len()));
    let tasks = match results {
        Some(results) => results.pair(items, &runner.host, &graph.name),
        None => items.into_iter().map(|item| (item, None)).collect(),
    };

    let batch = Batch {
        context,
        runner,
        skill,
        options,
        jobs: args.jobs.get(),
        restarts: args.restart,
        tally,
    };
    batch.run(tasks)?;
    let counts = batch.tally.finish();
    ensure!(
        !counts.is_unheard,
        "the batch stopped, since its results could not be written"
    );
    let code = match (
        batch.signal(),
        counts.failed + counts.not_run,
        counts.paused,
    ) {
        (Some(signal), ..) => exit::of_signal(signal),
        (_, 0, 0) => exit::PASSED,
        (_, 0, _) => exit::PAUSED,
        _ if batch.is_spent() => exit::BUDGET,
        _ => exit::FAILED,
    };
    Ok(code.into())
}
