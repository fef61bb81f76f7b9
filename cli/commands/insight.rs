use std::{process::ExitCode, time::Duration};

use skillrun_runtime::{
    base::text::{count, dollars, duration, one_line, tokens},
    record::{
        StepStatus, Store,
        views::insight::{
            Advice, Incidents, Insight, SkillInsight, StepInsight, Watcher, WatcherKind,
        },
    },
};

use crate::{
    context::Context,
    report::{
        history::{self, ListFormat},
        output::{self, Ink},
        table::table,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun insight                           Every skill that has run in this workspace
  skillrun insight --skill implement -n 50   The latest fifty runs of one skill
  skillrun insight --format json")]
pub struct Args {
    /// Only the runs of this skill
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,

    /// Only the latest N runs
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: ListFormat,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let read = |store: &Store, id: &str| {
        let mut incidents = Incidents::default();
        let state = store.replay(id, |entry| incidents.note(entry))?;
        Ok((state, incidents))
    };
    let runs = history::runs(&context.host, args.skill.as_deref(), read)?;
    let insight = Insight::of(runs.take(args.limit.unwrap_or(usize::MAX)));
    match args.format {
        ListFormat::Json => output::print_json(&insight)?,
        ListFormat::Text if insight.skills.is_empty() => output::tell(history::NONE),
        ListFormat::Text => {
            let ink = Ink::stdout();
            let parts = insight
                .skills
                .iter()
                .map(|one| skill(one, ink))
                .chain(watchers(&insight.watchers, ink));
            output::print(&parts.collect::<Vec<_>>().join("\n\n"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn skill(skill: &SkillInsight, ink: Ink) -> String {
    let mut facts = format!(
        "{}: {} passed, {} failed",
        count(skill.runs, "run"),
        skill.passed,
        skill.failed
    );
    match skill.runs - skill.passed - skill.failed {
        0 => {}
        open => facts += &format!(", {open} unfinished"),
    }
    if skill.tokens > 0 {
        facts += &format!(
            " · {} tokens · cost {}",
            tokens(skill.tokens),
            dollars(skill.cost_usd)
        );
    }
    let headings = [
        "STEP",
        ">RUNS",
        ">PASSED",
        ">RETRIES",
        ">MEAN TIME",
        ">TOKENS",
        ">COST",
    ];
    let mut lines = vec![
        format!(
            "{}  {}  {}",
            ink.bold(&one_line(&skill.skill, 100)),
            rate(skill.pass_rate, ink),
            ink.dim(&facts)
        ),
        table(headings, skill.steps.iter().map(|one| step(one, ink)), ink),
    ];
    for failure in &skill.recurring_failures {
        let when = format!("in {} runs, last in {}", failure.runs, failure.latest_run);
        lines.push(format!(
            "{} {}: {}  {}",
            ink.mark(StepStatus::Failed),
            one_line(&failure.step, 60),
            failure.message,
            ink.dim(&when)
        ));
    }
    lines.join("\n")
}

fn step(step: &StepInsight, ink: Ink) -> [String; 7] {
    let or_dash = |known: bool, text: String| if known { text } else { "-".to_owned() };
    [
        one_line(&step.id, 48),
        step.runs.to_string(),
        rate(step.pass_rate, ink),
        step.retries.to_string(),
        or_dash(
            step.runs > 0,
            duration(Duration::from_millis(step.duration_ms / step.runs.max(1))),
        ),
        or_dash(step.tokens > 0, tokens(step.tokens)),
        or_dash(step.tokens > 0, dollars(step.cost_usd)),
    ]
}

fn rate(rate: Option<f64>, ink: Ink) -> String {
    let Some(rate) = rate else {
        return "-".to_owned();
    };
    let status = match rate {
        0.9.. => StepStatus::Passed,
        0.5.. => StepStatus::Tolerated,
        _ => StepStatus::Failed,
    };
    // Rounded down, so that one failure in a thousand is not 100%.
    ink.status(status, &format!("{}%", (rate * 100.0 + 1e-9).floor()))
}

fn watchers(watchers: &[Watcher], ink: Ink) -> Option<String> {
    let row = |watcher: &Watcher| {
        let advice = match watcher.advice {
            Some(Advice::Unreliable) => "often crashes: mend it",
            Some(Advice::ShouldBlock) => "often ignored: should block",
            Some(Advice::Noisy) => "noisy",
            None => "",
        };
        let of_hook = |number: u64| {
            if watcher.kind == WatcherKind::Hook {
                number.to_string()
            } else {
                "-".to_owned()
            }
        };
        [
            one_line(&watcher.name, 70),
            of_hook(watcher.calls),
            watcher.fired.to_string(),
            watcher.mended.to_string(),
            of_hook(watcher.broken),
            if advice.is_empty() {
                String::new()
            } else {
                ink.warning(advice)
            },
        ]
    };
    let headings = [
        "HOOK OR GUARD",
        ">CALLS",
        ">FIRED",
        ">MENDED",
        ">CRASHED",
        "ADVICE",
    ];
    (!watchers.is_empty()).then(|| table(headings, watchers.iter().map(row), ink))
}
