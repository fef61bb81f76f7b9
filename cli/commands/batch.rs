use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode};

use skillrun_runtime::{
    manage::batch::{
        Batch, Clones, Results,
        list::{self, Shard},
    },
    record::exit,
};

use crate::{
    context::Context,
    drive::while_listening,
    flags::{DeliveryArgs, RunArgs},
    report::batch::Tally,
};

#[derive(clap::Args)]
#[command(after_help = "\
Each line of the list is like {\"dir\": \"repos/a\", \"inputs\": {\"version\": \"2\"}} or {\"repo\": \"URL\"}.
A CSV list has the column dir or repo, and one for each input.

Examples:
  skillrun batch upgrade repos.jsonl --jobs 8 > results.jsonl
  skillrun batch upgrade repos.csv --pr                           A pull request in each repository
  skillrun batch upgrade repos.jsonl --max-budget-usd 50          One budget for all the runs
  skillrun batch upgrade repos.jsonl --failed results.jsonl       Only what did not pass
  skillrun batch upgrade repos.jsonl --shard 2/10                 One machine's share")]
pub struct Args {
    /// A skill's name or path
    skill: String,

    /// A JSON Lines or CSV file of folders or repositories, and inputs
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

    /// Clone repositories into this folder [default: ~/.local/share/skillrun/clones]
    #[arg(long, value_name = "DIR")]
    clones: Option<PathBuf>,

    /// Write each run's bundle into this folder, for `skillrun publish --batch`
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,

    #[command(flatten)]
    delivery: DeliveryArgs,

    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let items = list::read(&args.list, args.shard)?;
    let project = context.project()?;
    let (file, graph) = context.checked_skill(&project, &args.skill)?;
    let read_results = |path| Results::read(path, &graph.name);
    let results = args.failed.as_deref().map(read_results).transpose()?;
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
    let tally = Tally::new(items.len());
    let clones = Clones::new(&context.host, args.clones.as_deref());
    let tasks = match results {
        Some(results) => results.pair(items, &runner.host, &clones, &graph.name),
        None => items.into_iter().map(|item| (item, None)).collect(),
    };

    let batch = Batch {
        runner,
        skill,
        options,
        delivery: args.delivery.flags(),
        bundles: args.export,
        clones,
        jobs: args.jobs.get(),
        restarts: args.restart,
        reporter: &tally,
        cost: Default::default(),
    };
    while_listening(context, &batch.runner.interrupt, || batch.run(tasks))?;
    let code = match (batch.signal(), tally.finish()?) {
        (Some(signal), _) => exit::of_signal(signal),
        (None, exit::FAILED) if batch.is_spent() => exit::BUDGET,
        (None, code) => code,
    };
    Ok(code.into())
}
