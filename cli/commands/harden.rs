//! `skillrun harden`, and the hidden command that its skill calls to change the file.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context as _, ensure};
use similar::TextDiff;
use skillrun_grammar::{Addition, Graph, Options, Source, Step, StepKind, add_blocks};
use skillrun_runtime::{
    base::{
        file::{replace, saved_like},
        text::printable,
    },
    engine::Request,
    project::{
        Project,
        catalog::{SHIPPED_PREFIX, SkillFile},
    },
    record::State,
};

use crate::{
    context::Context,
    drive::drive,
    flags::RunArgs,
    report::{WatchArgs, output},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun harden release                    See the proposed blocks as a diff, and approve or reject it
  skillrun harden ./runbook.md --model opus")]
pub struct Args {
    /// A skill's name or path
    skill: String,

    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    watch: WatchArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    args.watch.report.clear_junit()?;
    let (_, _, path) = open(context, &context.project()?, &args.skill)?;
    let path = path
        .strip_prefix(&context.host.workspace)
        .map_or(path.clone(), |inside| PathBuf::from(".").join(inside));
    let request = Request {
        options: args.run.options(context)?,
        ..Request::new([
            format!("{SHIPPED_PREFIX}harden"),
            path.display().to_string(),
        ])
    };
    let plan = context.runner().plan(request)?;
    drive(
        context,
        &args.watch,
        async |runner| runner.start(plan).await,
        State::exit_code,
    )
}

#[derive(clap::Args)]
pub struct EditArgs {
    /// A skill's name or path
    skill: String,

    /// JSON objects with a `target` and `statements`
    blocks: Vec<String>,

    /// Print the steps and the text instead
    #[arg(long)]
    describe: bool,

    /// Change the file; without this, only print the diff
    #[arg(long)]
    write: bool,
}

pub fn edit(args: EditArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let project = context.project()?;
    let (file, before, path) = open(context, &project, &args.skill)?;
    if args.describe {
        let step = |step: &Step| {
            format!(
                "- `{}`, line {}: {}\n",
                step.id,
                before.source.line(step.span),
                step.title
            )
        };
        let steps: String = before.steps.iter().map(step).collect();
        output::print(&format!(
            "The steps, by id:\n{steps}\n<file>\n{}</file>",
            before.source.text()
        ))?;
        return Ok(ExitCode::SUCCESS);
    }
    let additions = args
        .blocks
        .iter()
        .map(|block| serde_json::from_str(block))
        .collect::<Result<Vec<Addition>, _>>()?;
    let text = add_blocks(&before, &additions)?;
    let hardened = SkillFile {
        source: Source::new(file.source.name(), &text),
        ..file
    };
    let (after, _) = project.graph_of(&hardened, Options::default())?;
    ensure!(
        after.steps.len() == before.steps.len(),
        "these blocks would change the number of steps"
    );
    ensure!(text != before.source.text(), "no statement was proposed");
    if args.write {
        replace(
            &path.canonicalize()?,
            saved_like(&fs_err::read_to_string(&path)?, &text).as_bytes(),
        )?;
    }
    let name = before.source.name();
    let diff = TextDiff::from_lines(before.source.text(), &text)
        .unified_diff()
        .header(name, name)
        .to_string();
    output::print(&printable(&(diff + &consequences(&before, &after))))?;
    Ok(ExitCode::SUCCESS)
}

fn open(
    context: &Context,
    project: &Project,
    written: &str,
) -> anyhow::Result<(SkillFile, Graph, PathBuf)> {
    let (file, graph) = context.checked_skill(project, written)?;
    anyhow::ensure!(
        !file.source.has_overlay(),
        "`{}` is an overlay; add blocks to it by hand",
        file.name
    );
    let path = file
        .path
        .clone()
        .filter(|_| file.plugin.is_none())
        .with_context(|| {
            format!(
                "`{0}` comes with skillrun or a plugin; write an overlay with `extends: {0}`, or copy it into .claude/skills/ to change it",
                file.name
            )
        })?;
    Ok((file, graph, path))
}

/// What a reader of the diff could miss.
fn consequences(before: &Graph, after: &Graph) -> String {
    let lost_model = |(old, new): &(&Step, &Step)| {
        old.kind() == StepKind::Model && new.kind() != StepKind::Model
    };
    let steps = before.steps.iter().zip(&after.steps).filter(lost_model);
    let mut notes: String = steps
        .map(|(_, step)| format!("\nNo model will work on \"{}\" any more.", step.title))
        .collect();
    if before.plain && !before.exit.verifies.is_empty() {
        notes += "\nThe success criteria will be judged only as far as the `exit` block says.";
    }
    notes
}
