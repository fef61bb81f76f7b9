use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use skillrun_runtime::{
    base::text::count,
    engine::StartError,
    manage::scenario::{Found, ScenarioError, Suite, Tester, capture},
    project::Project,
    record::RunOptions,
};

use crate::{
    context::Context,
    drive::unless_signalled,
    report::{
        ReportArgs, diagnostics, output,
        scenarios::{SkillReport, TestReport},
    },
};

#[derive(clap::Args)]
#[command(
    after_help = "\
Examples:
  skillrun test                                    Every scenario in the workspace
  skillrun test deploy-staging                     Those of one skill
  skillrun test skills/fix-ci/scenarios/red.yaml   One scenario
  skillrun test --lazy implement                   Find the steps that pass with no work done
  skillrun test --from-run --name flaky-deploy     Turn the latest run into a scenario",
    mut_arg("junit", |arg| arg.help("Also write a JUnit report, with a case for each scenario"))
)]
pub struct Args {
    /// Skills by name or path, scenario files, or folders to search [default: the workspace]
    #[arg(value_name = "PATH")]
    targets: Vec<String>,

    /// Play a model that does nothing and says done, and list the steps that pass anyway
    #[arg(long)]
    lazy: bool,

    /// Keep the scratch folder of each scenario that fails
    #[arg(long, conflicts_with = "lazy")]
    keep: bool,

    /// How many scenarios to play at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..), conflicts_with = "lazy")]
    jobs: u8,

    /// Write a scenario from a run's record [default: the latest run]
    #[arg(long, value_name = "RUN", conflicts_with_all = ["targets", "lazy", "keep", "jobs", "junit", "format"])]
    from_run: Option<Option<String>>,

    /// The new scenario's name
    #[arg(long, requires = "from_run")]
    name: Option<String>,

    /// The folder to write it to [default: beside the skill]
    #[arg(short, long, value_name = "DIR", requires = "from_run")]
    output: Option<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(mut args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    args.report.clear_junit()?;
    let project = context.project()?;
    if let Some(run) = &args.from_run {
        return write_scenario(&project, run.as_deref(), &args);
    }
    if args.targets.is_empty() {
        args.targets.push(".".into());
    }
    let tester = Tester {
        runner: context.runner(),
        options: RunOptions::default(),
        keep_failed: args.keep,
    };
    let found = Found::all(&args.targets, &project, &tester.runner.shipped)?;
    // Nothing to test must not look like success.
    let bare = found
        .iter()
        .find(|found| found.scenarios.is_empty() && !args.lazy);
    ensure!(
        !found.is_empty() && bare.is_none(),
        "no scenarios were found for {}. Write them in `scenarios/` beside a SKILL.md, or record one with `skillrun test --from-run`",
        bare.map_or_else(
            || args.targets.join(", "),
            |found| found.skill.display().to_string()
        )
    );

    unless_signalled(context, async {
        let mut report = TestReport::new(&args.report, &context.host);
        for found in found {
            let path = found.skill.clone();
            let skill = match found.open(&project.catalog) {
                Ok(suite) => test_skill(&tester, &suite, &args).await,
                Err(error) => {
                    if let ScenarioError::Start(StartError::Invalid { diagnostics, .. }) = &error {
                        diagnostics::print(diagnostics, &context.host);
                    }
                    SkillReport::broken(&path, &context.host, &error)
                }
            };
            report.add(skill)?;
        }
        Ok(if report.finish()? {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    })
}

async fn test_skill(tester: &Tester, suite: &Suite, args: &Args) -> SkillReport {
    if args.lazy {
        return SkillReport::lazy(suite, tester.lazy(suite).await);
    }
    let tests = stream::iter(&suite.scenarios).map(|path| tester.test(suite, path));
    SkillReport::tested(suite, tests.buffered(args.jobs.into()).collect().await)
}

fn write_scenario(project: &Project, run: Option<&str>, args: &Args) -> anyhow::Result<ExitCode> {
    let captured = capture(project, run, args.name.as_deref(), args.output.as_deref())?;
    let relative = |path: &PathBuf| project.host.relative(path).display().to_string();
    captured.notes.iter().for_each(|note| output::warn(note));
    if captured.fixture_files > 0 {
        let files = count(captured.fixture_files, "file");
        output::tell(&format!(
            "Copied {files} to {}; remove those that the scenario doesn't need.",
            relative(&captured.fixture)
        ));
    }
    output::tell(
        "Read the scenario before you play it: commands that have no stand-in run for real.",
    );
    output::print(&relative(&captured.file))?;
    Ok(ExitCode::SUCCESS)
}
