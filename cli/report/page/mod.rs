//! A run as one HTML page that needs no script and no network.
//!
//! The modules build plain data, and the template escapes all of it.

mod diff;
mod graph;
mod log;
mod timeline;

use std::collections::HashMap;

use handlebars::Handlebars;
use serde::Serialize;
use skillrun_runtime::{
    base::{
        text,
        text::{assignment, count, dollars, duration, excerpt, one_line, printable},
    },
    record::{
        Entry, Need, Row, RunStatus, State, StepKey, StepStatus, views,
        views::{Fault, Place},
    },
};

use super::{output::mark, summary::likeness};

const OUTPUT_LINES: usize = 200;

#[derive(Serialize)]
struct Page {
    headline: String,
    status: Badge,
    description: String,
    facts: Vec<String>,
    figures: Vec<Figure>,
    callouts: Vec<Callout>,
    graph: graph::Graph,
    timeline: timeline::Timeline,
    steps: Vec<Step>,
    /// What happened outside any step.
    log: Vec<log::Item>,
    files: Vec<diff::File>,
}

/// A status as the page shows it.
#[derive(Serialize)]
struct Badge {
    class: StepStatus,
    mark: &'static str,
    word: &'static str,
}

impl Badge {
    fn of(row: &Row) -> Self {
        Self {
            class: row.status(),
            mark: mark(row.status()),
            word: views::verdict(row.state),
        }
    }
}

#[derive(Serialize)]
struct Figure {
    label: &'static str,
    value: String,
    detail: String,
}

#[derive(Default, Serialize)]
struct Callout {
    class: StepStatus,
    title: String,
    text: String,
    place: String,
    output: String,
}

#[derive(Serialize)]
struct Step {
    anchor: String,
    id: String,
    title: String,
    depth: usize,
    status: Badge,
    facts: String,
    is_open: bool,
    summary: String,
    outputs: Vec<String>,
    log: Vec<log::Item>,
}

/// `patch` is the run's changes as a unified diff, if its snapshots are still there.
pub fn render(state: &State, entries: &[Entry], patch: Option<&str>) -> anyhow::Result<String> {
    let rows = views::rows_with_exit(state);
    let mut logs = log::by_step(entries);
    let class = likeness(state.status());
    let page = Page {
        headline: views::headline(state),
        status: Badge {
            class,
            mark: mark(class),
            word: "",
        },
        description: one_line(&state.info.skill.description, 600),
        facts: facts(state),
        figures: figures(state),
        callouts: callouts(state),
        graph: graph::lay_out(state, &rows),
        timeline: timeline::lay_out(state, &rows, entries),
        steps: rows
            .iter()
            .enumerate()
            .map(|(index, row)| step(state, index, row, &mut logs))
            .collect(),
        log: logs.remove(&None).unwrap_or_default(),
        files: diff::files(state, patch),
    };
    let mut templates = Handlebars::new();
    templates.set_strict_mode(true);
    templates.set_prevent_indent(true);
    templates.register_partial("style", include_str!("page.css"))?;
    templates.register_partial("log", include_str!("log.hbs"))?;
    Ok(templates.render_template(include_str!("page.hbs"), &page)?)
}

/// Links go by a row's position, so that no one's text ends up in an address.
fn anchor(row: usize) -> String {
    format!("step-{}", row + 1)
}

fn facts(state: &State) -> Vec<String> {
    let info = &state.info;
    let started = state
        .started_at
        .strftime("%Y-%m-%d %H:%M:%S UTC")
        .to_string();
    let commit = info.base_commit.as_ref().map(|commit| {
        format!(
            "commit {}",
            one_line(commit.get(..12).unwrap_or(commit), 40)
        )
    });
    let inputs = info
        .inputs
        .iter()
        .map(|(name, value)| assignment(name, value));
    [format!("run {}", info.id), started]
        .into_iter()
        .chain(commit)
        .chain(inputs)
        .collect()
}

fn figures(state: &State) -> Vec<Figure> {
    let figure = |label, value, detail| Figure {
        label,
        value,
        detail,
    };
    let steps = &state.info.skill.steps;
    let done = state.steps_done();
    let verified = state.own_steps().filter(|step| step.is_verified()).count();
    let retries: u64 = state
        .steps
        .values()
        .map(|step| u64::from(step.attempts.saturating_sub(1)))
        .sum();
    let mut figures = vec![
        figure(
            "Steps done",
            format!("{done} of {}", steps.len()),
            format!("{verified} verified"),
        ),
        figure(
            "Time",
            duration(state.elapsed),
            count(retries, "repeated attempt"),
        ),
    ];
    let spent = &state.spent;
    let usage = &state.spent.usage;
    if spent.turns > 0 {
        let cached = usage.cache_read_input_tokens;
        let share = 100.0 * cached as f64 / usage.prompt().max(1) as f64;
        let split = format!(
            "{} in, {} out",
            text::tokens(usage.prompt()),
            text::tokens(usage.output_tokens)
        );
        figures.extend([
            figure("Tokens", text::tokens(usage.total()), split),
            figure(
                "Cache share",
                format!("{share:.0}%"),
                format!("{} read from the cache", text::tokens(cached)),
            ),
            figure(
                "Cost",
                dollars(spent.cost()),
                count(spent.turns, "model turn"),
            ),
        ]);
    }
    figures
}

fn callouts(state: &State) -> Vec<Callout> {
    let mut callouts = Vec::new();
    callouts.extend(Fault::of(state).map(|fault| {
        Callout {
            class: StepStatus::Failed,
            title: "Why it stopped".to_owned(),
            text: excerpt(&fault.failure.message, OUTPUT_LINES),
            place: fault
                .place
                .as_ref()
                .map(Place::to_string)
                .map(|place| one_line(&place, 300))
                .unwrap_or_default(),
            output: excerpt(&fault.failure.output, OUTPUT_LINES),
        }
    }));
    callouts.extend(state.pending().map(|(key, pending)| Callout {
        class: StepStatus::Paused,
        title: format!("Waiting at \"{}\"", views::title(state, key)),
        text: excerpt(&pending.prompt, OUTPUT_LINES),
        output: match &pending.need {
            Need::Approval { commands, .. } => printable(&commands.join("\n")).into_owned(),
            Need::Answer { name, ty, .. } => one_line(&format!("{name}: {ty}"), 300),
            Need::UnknownOutcome { command } => printable(command).into_owned(),
        },
        ..Callout::default()
    }));
    callouts.extend(state.evidence.report().map(|report| {
        let lists = report.lists().into_iter();
        let lists = lists.map(|(label, names)| format!("{label}:\n  {}", names.join("\n  ")));
        Callout {
            class: if report.failing.is_empty() {
                StepStatus::Passed
            } else {
                StepStatus::Failed
            },
            title: "Tests".to_owned(),
            text: report.outcome(),
            place: one_line(&report.command, 300),
            output: excerpt(&Vec::from_iter(lists).join("\n"), OUTPUT_LINES),
        }
    }));
    let refused = views::standing_refusals(state).into_iter().map(|call| {
        one_line(
            &format!(
                "{} {}. Refused by {}: {}",
                call.tool, call.subject, call.refusal.rule, call.refusal.reason
            ),
            600,
        )
    });
    let notes = state
        .notices
        .iter()
        .chain(&state.notes)
        .map(|note| one_line(note, 600));
    for (title, lines) in [
        ("Refused calls", refused.collect::<Vec<_>>()),
        ("Notes", notes.collect()),
    ] {
        if !lines.is_empty() {
            let text = excerpt(&lines.join("\n"), 20);
            callouts.push(Callout {
                class: StepStatus::Tolerated,
                title: title.to_owned(),
                text,
                ..Callout::default()
            });
        }
    }
    let ways: Vec<_> = views::resumptions(state)
        .iter()
        .map(|way| format!("# {}\n{}", way.purpose, way.command))
        .collect();
    if !ways.is_empty() {
        callouts.push(Callout {
            title: "Resume".to_owned(),
            output: ways.join("\n"),
            ..Callout::default()
        });
    }
    callouts
}

fn step(
    state: &State,
    index: usize,
    row: &Row,
    logs: &mut HashMap<Option<StepKey>, Vec<log::Item>>,
) -> Step {
    let stopped_here = matches!(row.status(), StepStatus::Failed | StepStatus::Paused);
    Step {
        anchor: anchor(index),
        id: one_line(row.key.as_str(), 200),
        title: views::title(state, &row.key),
        depth: row.depth,
        status: Badge::of(row),
        facts: row
            .state
            .map(super::narration::step_facts)
            .unwrap_or_default()
            .join(" · "),
        is_open: stopped_here && state.status() != RunStatus::Passed,
        summary: row
            .end()
            .map(|end| excerpt(&end.summary, OUTPUT_LINES))
            .unwrap_or_default(),
        outputs: row
            .end()
            .iter()
            .flat_map(|end| &end.outputs)
            .map(|(name, value)| assignment(name, value))
            .collect(),
        log: logs.remove(&Some(row.key.clone())).unwrap_or_default(),
    }
}
