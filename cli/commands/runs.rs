use std::process::ExitCode;

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use skillrun_runtime::{
    base::text::{dollars, duration},
    model::Usage,
    record::{RunStatus, State, views},
};

use crate::{
    context::Context,
    report::{
        history::{self, ListFormat},
        output::{self, Ink},
        summary::likeness,
        table::table,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun runs                              The latest runs in this workspace
  skillrun runs --skill deploy -n 5          The latest five of one skill
  skillrun runs --format json")]
pub struct Args {
    /// Only the runs of this skill
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,

    /// The most runs to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: ListFormat,
}

#[derive(Serialize)]
struct Listed {
    run: String,
    skill: String,
    status: RunStatus,
    summary: String,
    started_at: Timestamp,
    duration_ms: u128,
    usage: Usage,
    total_cost_usd: Option<f64>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let runs = history::runs(&context.host, args.skill.as_deref(), |store, id| {
        Ok((store.load(id)?, ()))
    })?;
    let runs: Vec<_> = runs.map(|(state, ())| state).take(args.limit).collect();
    match args.format {
        ListFormat::Json => output::print_json(&runs.iter().map(listed).collect::<Vec<_>>())?,
        ListFormat::Text if runs.is_empty() => output::tell(history::NONE),
        ListFormat::Text => output::print(&text(&runs, Ink::stdout()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn listed(state: &State) -> Listed {
    Listed {
        run: state.info.id.clone(),
        skill: state.info.skill.name.clone(),
        status: state.status(),
        summary: views::headline(state),
        started_at: state.started_at,
        duration_ms: state.elapsed.as_millis(),
        usage: state.spent.usage,
        total_cost_usd: state.spent.cost(),
    }
}

fn text(runs: &[State], ink: Ink) -> String {
    let zone = TimeZone::system();
    let row = |state: &State| {
        [
            state.info.id.clone(),
            zone.to_datetime(state.started_at)
                .strftime("%Y-%m-%d %H:%M")
                .to_string(),
            duration(state.elapsed),
            if state.spent.turns > 0 {
                dollars(state.spent.cost())
            } else {
                "-".to_owned()
            },
            format!(
                "{} {}",
                ink.mark(likeness(state.status())),
                views::headline(state)
            ),
        ]
    };
    table(
        ["RUN", "STARTED", ">TIME", ">COST", "OUTCOME"],
        runs.iter().map(row),
        ink,
    )
}
