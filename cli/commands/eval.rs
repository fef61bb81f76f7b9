use std::{iter, process::ExitCode, sync::Arc};

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use skillrun_runtime::{
    engine::StartError,
    manage::scenario::{Arm, Found, Job, Scenario, ScenarioError, Suite, Tally, Tester},
    model::Models,
    project::Project,
    record::{RunOptions, exit},
};

use crate::{
    context::Context,
    drive::unless_signalled,
    flags::RunArgs,
    report::{Format, evaluation, output},
};

#[derive(clap::Args)]
#[command(
    after_help = "\
Examples:
  skillrun eval implement                          Three runs of each scenario that expects a pass
  skillrun eval implement --model haiku,sonnet     Compare models
  skillrun eval implement --baseline               Compare with the same text as one prompt
  skillrun eval skills/ -k 5 --threshold 0.9       Fail CI below a pass rate",
    mut_arg("model", |arg| arg.help("The models to compare, separated by commas")),
    mut_arg("max_turns", |arg| arg.help("Fail a run after this many model replies")),
    mut_arg("max_budget_usd", |arg| arg.help("Fail a run after it has spent this many US dollars"))
)]
pub struct Args {
    /// Skills by name or path, scenario files, or folders to search
    #[arg(required = true, value_name = "SKILL")]
    targets: Vec<String>,

    /// How many times to play each scenario
    #[arg(short = 'k', long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,

    /// Also give each model the whole procedure as one prompt, scored by the same checks
    #[arg(long)]
    baseline: bool,

    /// Exit 1 if a model's pass rate is below this, such as 0.9 or 90%
    #[arg(long, value_name = "RATE", value_parser = rate)]
    threshold: Option<f64>,

    /// How many runs to make at once
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,

    /// Keep the scratch folder of each run that fails
    #[arg(long)]
    keep: bool,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let project = context.project()?;
    let mut options = args.run.options(context)?;
    options.max_budget_usd = options.max_budget_usd.or(project.config.limits.cost);

    let tester = Tester {
        runner: context.runner(),
        options,
        keep_failed: args.keep,
    };

    let models = connect(&tester, &project)?;
    let found = Found::all(&args.targets, &project, &tester.runner.shipped)?;
    let suites: Vec<Suite> = found
        .into_iter()
        .map(|found| found.open(&project.catalog).map_err(unwrapped))
        .collect::<Result<_, _>>()?;
    let mut scenarios = Vec::new();
    for suite in &suites {
        for path in &suite.scenarios {
            // The others depend on a scripted model's misbehaviour.
            scenarios.extend(
                Some(Scenario::load(path, &suite.graph)?)
                    .filter(Scenario::expects_pass)
                    .map(|scenario| (suite, scenario)),
            );
        }
    }
    ensure!(
        !scenarios.is_empty(),
        "no scenario of {} expects a pass, so there is nothing to measure",
        args.targets.join(", ")
    );

    let mut jobs = Vec::new();
    for (model, models) in &models {
        for (suite, scenario) in &scenarios {
            for arm in iter::once(Arm::Skill).chain(args.baseline.then_some(Arm::Baseline)) {
                let job = Job {
                    suite,
                    scenario,
                    arm,
                    model,
                    models,
                };
                job.check(&context.host)?;
                jobs.extend(iter::repeat_n(job, args.repeat.into()));
            }
        }
    }

    unless_signalled(context, async {
        let mut results = stream::iter(&jobs)
            .map(|job| tester.sample(*job))
            .buffered(args.jobs.into());
        let mut samples = Vec::new();
        while let Some(sample) = results.next().await.transpose().map_err(unwrapped)? {
            evaluation::progress(&sample, samples.len() + 1, jobs.len(), args.format)?;
            if sample.service_failed {
                output::warn("the model service failed, so the runs that are left were not made");
                return evaluation::print(&samples, args.repeat, args.format)
                    .map(|()| exit::SERVICE.into());
            }
            samples.push(sample);
        }
        evaluation::print(&samples, args.repeat, args.format)?;
        let threshold = args.threshold.unwrap_or_default();
        let mut below = Tally::by_model(&samples);
        below.retain(|tally| tally.arm == Arm::Skill && tally.pass_rate < threshold);
        for Tally {
            model,
            passed,
            runs,
            ..
        } in &below
        {
            output::warn(&format!(
                "{model} passed {passed} of {runs} runs, which is below the threshold of {threshold}"
            ));
        }
        Ok(if below.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    })
}

/// Each model by its full name. They are set up from the real environment, which the scenarios don't see.
fn connect(tester: &Tester, project: &Project) -> anyhow::Result<Vec<(String, Arc<dyn Models>)>> {
    let names = tester.options.model.as_deref().map_or(vec![None], |names| {
        names
            .split(',')
            .map(|name| Some(name.trim().to_owned()))
            .collect()
    });
    let connect = |model| {
        let options = RunOptions {
            model,
            ..tester.options.clone()
        };
        let models = tester.runner.models_for(project, &options);
        Ok((models.resolve(None)?.info().name.clone(), models))
    };
    names.into_iter().map(connect).collect()
}

/// A skill's errors are shown in place only if they arrive as a [`StartError`].
fn unwrapped(error: ScenarioError) -> anyhow::Error {
    match error {
        ScenarioError::Start(error @ StartError::Invalid { .. }) => error.into(),
        other => other.into(),
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |percent| (percent, 100.0));
    let rate = number.parse().ok().map(|number: f64| number / scale);
    rate.filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("write a rate from 0 to 1, or a percentage such as 90%")
}
