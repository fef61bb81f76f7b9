use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use skillrun_runtime::{
    base::text::printable,
    config::Host,
    manage::delivery,
    record::{Entry, RunStatus, State, Store, views, views::RunResult},
    system::workspace::handoff_file,
};

use crate::{
    context::Context,
    report::{
        self, Format, ReportArgs, junit,
        output::{self, Ink},
        page, summary,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun show                              The latest run
  skillrun show 20270114-0930                The run whose id starts so
  skillrun show --handoff                    Its handoff, rebuilt from the journal
  skillrun show --patch                      Its change, for git apply
  skillrun show --html run.html              One page with the graph, timeline, checks and diff
  skillrun show --format stream-json         Every event, then the result")]
pub struct Args {
    /// A run's id, or the start of one [default: the latest]
    run: Option<String>,

    /// Print the run's handoff. If the run was killed, also write HANDOFF.md
    #[arg(long, conflicts_with = "format")]
    handoff: bool,

    /// Print the run's change, for `git apply`
    #[arg(long, conflicts_with_all = ["format", "handoff"])]
    patch: bool,

    /// Print what a reviewer needs, as Markdown: the request, the evidence and the cost
    #[arg(long, conflicts_with_all = ["format", "handoff", "patch"])]
    summary: bool,

    /// Write the run as one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let store = Store::new(&context.host);
    let id = store.find(args.run.as_deref())?;
    let mut entries = Vec::new();
    let wants_entries = args.report.format == Format::StreamJson || args.html.is_some();
    let state = store.replay(&id, |entry| entries.extend(wants_entries.then_some(entry)))?;

    if let Some(path) = &args.report.junit {
        junit::write(&state, path)?;
    }
    if let Some(path) = &args.html {
        html(&state, &entries, context, path)?;
    }
    for path in args.report.junit.iter().chain(&args.html) {
        // Whoever may only read the run's record can still have its reports.
        context.runner().leave_out(&state, path).ok();
    }
    match args.report.format {
        _ if args.handoff => handoff(&state, &store, &context.host)?,
        _ if args.patch => patch(&state, context)?,
        _ if args.summary => output::print(&views::summary(&state))?,
        Format::Text if args.html.is_some() => {}
        Format::Text => {
            let ink = Ink::stdout();
            let heading = summary::heading(&state, "run", ink);
            let steps = summary::steps(&state, ink);
            let closing = summary::closing(&state, &context.host, ink);
            output::print(&format!("{heading}\n{steps}\n\n{closing}"))?;
        }
        Format::Json => output::print_json(&report::result(&state))?,
        Format::StreamJson => {
            entries.iter().try_for_each(output::print_json)?;
            output::print_json(&report::result(&state))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn html(state: &State, entries: &[Entry], context: &Context, path: &Path) -> anyhow::Result<()> {
    let patch = context.runner().patch(state).unwrap_or_else(|error| {
        output::warn(&format!("the page has no diff: {error}"));
        None
    });
    output::write_file(path, &page::render(state, entries, patch.as_deref())?)?;
    output::tell(&format!("Wrote {}", path.display()));
    Ok(())
}

/// A file or a pipe gets the exact bytes. A terminal must not obey them.
fn patch(state: &State, context: &Context) -> anyhow::Result<()> {
    let patch = delivery::patch(&context.runner(), state)?;
    if io::stdout().is_terminal() {
        output::print(&printable(&String::from_utf8_lossy(&patch)))?;
    } else {
        io::stdout().write_all(&patch)?;
    }
    Ok(())
}

fn handoff(state: &State, store: &Store, host: &Host) -> anyhow::Result<()> {
    let id = &state.info.id;
    let skill = &state.info.skill.name;
    ensure!(
        RunResult::handoff_path(state).is_some(),
        "run {id} has no handoff: {}",
        views::headline(state)
    );
    let text = views::handoff(state);
    let was_killed = state
        .end
        .as_ref()
        .is_some_and(|end| end.status == RunStatus::Interrupted && end.signal.is_none());
    // The file tells of a skill's latest run only.
    let is_same_skill = |other: &String| {
        store
            .load(other)
            .is_ok_and(|other| other.info.skill.name == *skill)
    };
    if was_killed
        && !store
            .ids()?
            .iter()
            .take_while(|other| *other != id)
            .any(is_same_skill)
    {
        handoff_file::write(&host.workspace, skill, id, &text)?;
    }
    Ok(output::print(&text)?)
}
