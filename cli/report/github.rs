//! GitHub Actions: folded groups, annotations, the step summary and outputs.
//!
//! Workflow commands go to stderr, which the runner also reads, so stdout stays pure data.

use std::{io::Write, path::Path};

use serde_json::{Value, json};
use skillrun_grammar::text_of;
use skillrun_runtime::{
    base::text::{assignment, duration, excerpt, printable},
    config::Host,
    record::{
        Failure, RunStatus, State, StepKey, StepStatus, views,
        views::{Place, markdown},
    },
};

use super::output;

pub(super) const END_GROUP: &str = "::endgroup::\n";

const OUTPUT_LINES: usize = 30;
/// GitHub drops a summary of more than 1 MiB.
const SUMMARY_ROWS: usize = 200;

#[derive(Debug, Clone, Copy)]
pub enum Level {
    Error,
    Warning,
    Notice,
}

pub struct Annotation<'a> {
    pub level: Level,
    pub place: Option<Place<'a>>,
    pub title: &'a str,
    pub message: &'a str,
}

pub fn is_active(host: &Host) -> bool {
    host.var("GITHUB_ACTIONS") == Some("true")
}

pub(super) fn group(title: &str) -> String {
    format!("::group::{}\n", escape_data(title))
}

/// Marks a line of a file in the job's page and in the pull request. Does nothing outside GitHub Actions.
pub fn annotate(annotation: &Annotation, host: &Host) {
    if !is_active(host) {
        return;
    }
    let level = match annotation.level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Notice => "notice",
    };
    let place = annotation.place.and_then(|place| {
        // GitHub counts paths from the top of the repository. A shipped or personal skill is not in it.
        let file = host.workspace.join(place.path).canonicalize().ok()?;
        let file = file
            .strip_prefix(host.project_root())
            .ok()
            .map(Path::to_string_lossy)?;
        Some(format!(
            "file={},line={},",
            escape_property(&file),
            place.line
        ))
    });
    let title = escape_property(annotation.title);
    let message = escape_data(annotation.message);
    output::tell_verbatim(&format!(
        "::{level} {}title={title}::{message}\n",
        place.unwrap_or_default()
    ));
}

pub(super) fn publish(state: &State, host: &Host) -> anyhow::Result<()> {
    annotate_run(state, host);
    let append = |variable, text: String| match host.var(variable) {
        Some(path) => fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)?
            .write_all(text.as_bytes()),
        None => Ok(()),
    };
    Ok(append("GITHUB_OUTPUT", outputs(state))
        .and(append("GITHUB_STEP_SUMMARY", summary(state)))?)
}

fn annotate_run(state: &State, host: &Host) {
    let headline = views::headline(state);
    let mark = |level, step: Option<&StepKey>, line, title: &str, message: &str| {
        let place = step.and_then(|step| Place::of(state, step, line));
        annotate(
            &Annotation {
                level,
                place,
                title,
                message: &excerpt(message, OUTPUT_LINES),
            },
            host,
        );
    };
    let blame = |level, title: &str, failure: &Failure| {
        mark(
            level,
            failure.step.as_ref(),
            failure.line,
            title,
            &failure.full_text(),
        );
    };
    for (key, step) in state
        .steps
        .iter()
        .filter(|(_, step)| step.status == StepStatus::Tolerated)
    {
        if let Some(failure) = step.end.as_ref().and_then(|end| end.failure.as_ref()) {
            blame(
                Level::Warning,
                &format!("Tolerated: {}", views::title(state, key)),
                failure,
            );
        }
    }
    for (key, pending) in state.pending() {
        mark(Level::Notice, Some(key), None, &headline, &pending.prompt);
    }
    match (state.failure(), state.status()) {
        (Some(failure), _) => blame(Level::Error, &headline, failure),
        (None, RunStatus::Failed | RunStatus::Interrupted) => {
            mark(Level::Error, None, None, "skillrun", &headline)
        }
        (None, _) => {}
    }
}

/// The skill's outputs by name, then ours, which win over any of the same name.
fn outputs(state: &State) -> String {
    let result = super::result(state);
    let mut values = result.outputs.clone();
    let ours = [
        ("status", json!(result.status)),
        ("run", json!(result.run)),
        ("ended", json!(result.ended.unwrap_or_default())),
        (
            "handoff",
            json!(result.handoff.unwrap_or_default().to_string_lossy()),
        ),
        ("pending", json!(result.pending)),
        ("outputs", Value::Object(result.outputs)),
    ];
    // GitHub ignores case in names.
    values.retain(|name, _| !ours.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
    values.extend(ours.map(|(name, value)| (name.to_owned(), value)));
    values
        .iter()
        .map(|(name, value)| output_entry(name, &text_of(value)))
        .collect()
}

fn output_entry(name: &str, value: &str) -> String {
    if !value.contains(['\n', '\r']) && !value.contains("<<") {
        return format!("{name}={value}\n");
    }
    let mut delimiter = "SKILLRUN_EOF".to_owned();
    while value.contains(&delimiter) {
        delimiter.push('_');
    }
    format!("{name}<<{delimiter}\n{value}\n{delimiter}\n")
}

fn summary(state: &State) -> String {
    let sign = output::mark(super::summary::likeness(state.status()));
    let mut text = format!(
        "## {sign} {}\n\n{}\n\n",
        markdown::prose(&views::headline(state)),
        views::tally(state)
    );
    text += "| | Step | Result | Time |\n|---|---|---|---:|\n";
    let rows = views::rows_with_exit(state);
    for row in rows.iter().take(SUMMARY_ROWS) {
        let sign = output::mark(row.status());
        let indent = "&emsp;".repeat(row.depth);
        let title = markdown::cell(&views::title(state, &row.key));
        let time = row
            .state
            .map(|step| duration(step.elapsed))
            .unwrap_or_default();
        text += &format!(
            "| {sign} | {indent}{title} | {} | {time} |\n",
            views::verdict(row.state)
        );
    }
    if rows.len() > SUMMARY_ROWS {
        text += &format!("| | … and {} more | | |\n", rows.len() - SUMMARY_ROWS);
    }
    text.push('\n');
    for (name, value) in state.outputs().into_iter().flatten() {
        text += &format!("- {}\n", markdown::code(&assignment(name, value)));
    }
    if state.status() != RunStatus::Passed {
        text += &format!(
            "<details open><summary>Handoff</summary>\n\n{}\n</details>\n",
            views::handoff(state)
        );
    }
    text + "\n"
}

fn escape_data(text: &str) -> String {
    printable(text)
        .replace('%', "%25")
        .replace('\n', "%0A")
        .replace("##[", "## [")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
