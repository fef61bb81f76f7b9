//! How a run ended, for a terminal or a log.

use std::path::Path;

use skillrun_runtime::{
    base::text::{assignment, excerpt, one_line, printable, shell_word},
    config::Host,
    record::{Need, Pending, RunStatus, State, StepKey, StepStatus, views, views::Fault},
    system::workspace::{Change, ChangeKind},
};

use super::{narration::step_line, output::Ink};

const OUTPUT_LINES: usize = 21;
const LIST_ITEMS: usize = 10;
const CHANGES: usize = 40;
const DIFF_LINES: usize = 200;

/// The step status whose sign and colour stand for a whole run.
pub fn likeness(status: RunStatus) -> StepStatus {
    match status {
        RunStatus::Running => StepStatus::Running,
        RunStatus::Passed => StepStatus::Passed,
        RunStatus::Failed | RunStatus::Interrupted => StepStatus::Failed,
        RunStatus::Paused => StepStatus::Paused,
    }
}

pub fn heading(state: &State, verb: &str, ink: Ink) -> String {
    format!(
        "{}  {}",
        ink.bold(&one_line(&state.info.skill.name, 100)),
        ink.dim(&format!("{verb} {}", state.info.id))
    )
}

pub fn closing(state: &State, host: &Host, ink: Ink) -> String {
    let is_taken_back =
        state.is_undone() && state.status() == RunStatus::Failed && Fault::of(state).is_none();
    let sign = if is_taken_back {
        StepStatus::Undone
    } else {
        likeness(state.status())
    };
    let headline = format!("{} {}", ink.mark(sign), ink.bold(&views::headline(state)));
    let questions = state
        .pending()
        .enumerate()
        // Steps that wait together have the same files before them.
        .flat_map(|(index, (key, pending))| {
            question_within(key, pending, ink, if index == 0 { DIFF_LINES } else { 0 })
        })
        .collect();
    let paragraphs = [
        [
            vec![headline, format!("  {}", ink.dim(&views::tally(state)))],
            fault(state, ink),
        ]
        .concat(),
        questions,
        evidence(state, ink),
        refusals(state, ink),
        remarks(state, ink),
        delivery(state, ink),
        next(state, host, ink),
    ];
    paragraphs
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Every step, with its summary and outputs.
pub fn steps(state: &State, ink: Ink) -> String {
    let mut lines = Vec::new();
    for row in views::rows_with_exit(state) {
        lines.push(step_line(state, &row.key, ink));
        let Some(end) = row.end() else { continue };
        let said = end
            .failure
            .as_ref()
            .map_or(&end.summary, |failure| &failure.message);
        let outputs = end
            .outputs
            .iter()
            .map(|(name, value)| assignment(name, value));
        let details = std::iter::once(one_line(said, 300))
            .chain(outputs)
            .filter(|detail| !detail.is_empty());
        lines.extend(
            details.map(|detail| format!("{}  {}", "  ".repeat(row.depth), ink.dim(&detail))),
        );
    }
    lines.join("\n")
}

/// What a person is asked. The commands are shown whole, since they are what is approved.
pub fn question(step: &StepKey, pending: &Pending, ink: Ink) -> Vec<String> {
    question_within(step, pending, ink, DIFF_LINES)
}

/// As [`question`], with at most this many lines of the diff.
pub fn question_within(
    step: &StepKey,
    pending: &Pending,
    ink: Ink,
    diff_lines: usize,
) -> Vec<String> {
    let prompt = printable(pending.prompt.trim());
    let (first, rest) = prompt.split_once('\n').unwrap_or((&prompt, ""));
    let mut lines = vec![format!(
        "{} {}  {}",
        ink.mark(StepStatus::Paused),
        ink.bold(first),
        ink.dim(step.as_str())
    )];
    lines.extend(ink.quote("  ", rest.trim_start_matches('\n')));
    match &pending.need {
        Need::Approval {
            commands,
            changes,
            diff,
            ..
        } => {
            if !changes.is_empty() {
                lines.push(ink.dim("  Changed files:"));
                lines.extend(capped(
                    changes.iter().map(|one| change(one, ink)).collect(),
                    CHANGES,
                ));
            }
            let mut patch = super::diff::patch(diff, ink);
            let hidden = patch.split_off(patch.len().min(diff_lines)).len();
            lines.extend(patch.iter().map(|line| format!("  {line}")));
            if hidden > 0 || diff.contains(" bytes left out …]\n") {
                lines.push(ink.warning("  This diff is cut short. While the run is paused, `skillrun show --patch` has all of it."));
            }
            // Last, so that a long diff does not push them off the screen.
            if !commands.is_empty() {
                lines.push(ink.dim("  It will run:"));
                lines.extend(ink.quote("  ", &commands.join("\n")));
            }
        }
        Need::Answer { name, ty, .. } => lines.push(ink.dim(&format!("  {name}: {ty}"))),
        Need::UnknownOutcome { command } => lines.extend(ink.quote("  ", command)),
    }
    lines
}

/// For a skill that checks the project's tests: what changed, and what the tests showed.
fn evidence(state: &State, ink: Ink) -> Vec<String> {
    let Some(report) = state.evidence.report() else {
        return Vec::new();
    };
    let changes = state.end.iter().flat_map(|end| &end.changes);
    let mut lines = capped(changes.map(|one| change(one, ink)).collect(), CHANGES);
    lines.extend(
        report
            .to_string()
            .lines()
            .map(|line| format!("  {}", one_line(line, 2000))),
    );
    lines
}

fn change(change: &Change, ink: Ink) -> String {
    let sign = match change.kind {
        ChangeKind::Added => ink.status(StepStatus::Passed, "+"),
        ChangeKind::Modified => ink.warning("~"),
        ChangeKind::Removed => ink.status(StepStatus::Failed, "-"),
    };
    format!("  {sign} {}", one_line(&change.path, 300))
}

fn fault(state: &State, ink: Ink) -> Vec<String> {
    let Some(fault) = Fault::of(state) else {
        return Vec::new();
    };
    let mut lines = vec![String::new()];
    let message = excerpt(&fault.failure.message, OUTPUT_LINES);
    lines.extend(
        message
            .lines()
            .map(|line| format!("  {}", ink.status(StepStatus::Failed, line))),
    );
    lines.extend(
        fault
            .check
            .map(|check| format!("  {}", one_line(&check.text, 300))),
    );
    lines.extend(
        fault
            .place
            .map(|place| ink.dim(&format!("  at {}", one_line(&place.to_string(), 300)))),
    );
    lines.extend(ink.quote("  ", &excerpt(&fault.failure.output, OUTPUT_LINES)));
    lines
}

fn refusals(state: &State, ink: Ink) -> Vec<String> {
    let refused = views::standing_refusals(state).into_iter().map(|call| {
        let why = one_line(
            &format!("{}: {}", call.refusal.rule, call.refusal.reason),
            400,
        );
        let what = one_line(&format!("{} {}", call.tool, call.subject), 160);
        format!(
            "  {} {what}\n    {}",
            ink.warning("Refused:"),
            ink.dim(&format!("by {why}"))
        )
    });
    capped(refused.collect(), LIST_ITEMS)
}

fn remarks(state: &State, ink: Ink) -> Vec<String> {
    let line =
        |label: &str, text: &str| format!("  {} {}", ink.warning(label), one_line(text, 600));
    let undo_failures = state
        .steps
        .values()
        .filter_map(|step| step.undo_failure.as_ref());
    (undo_failures.map(|failure| line("Undo failed:", &failure.full_text())))
        .chain(
            state
                .advice
                .unheard()
                .map(|advice| line("No model has heard:", &advice.text)),
        )
        .chain(state.notices.iter().map(|notice| line("Notice:", notice)))
        .chain(
            state
                .notes
                .iter()
                .map(|note| line("Noted for later runs:", note)),
        )
        .collect()
}

fn delivery(state: &State, ink: Ink) -> Vec<String> {
    let Some(delivery) = &state.delivery else {
        return Vec::new();
    };
    let progress = one_line(&delivery.progress(), 300);
    let Some(failure) = &delivery.error else {
        return vec![format!("  {} {progress}", ink.bold("Delivery:"))];
    };
    let heading = format!(
        "  {} {progress}",
        ink.status(StepStatus::Failed, "The delivery stopped:")
    );
    [vec![heading], ink.quote("  ", &printable(&failure.message))].concat()
}

fn next(state: &State, host: &Host, ink: Ink) -> Vec<String> {
    // After `-C`, the person's shell is somewhere else.
    let is_elsewhere = host.var("PWD").is_some_and(|pwd| {
        Path::new(pwd)
            .canonicalize()
            .is_ok_and(|pwd| pwd != host.workspace)
    });
    let workspace = host.workspace.to_string_lossy();
    let (flag, folder) = if is_elsewhere {
        (
            format!(" -C {}", shell_word(&workspace)),
            format!("{workspace}/"),
        )
    } else {
        Default::default()
    };
    let mut lines = Vec::new();
    if super::handoff_path(state).is_some() {
        lines.push(ink.dim(&format!("  The whole story is in {folder}HANDOFF.md.")));
    }
    for way in views::resumptions(state) {
        lines.push(format!("  {}:", way.purpose));
        lines.push(format!(
            "    {}",
            ink.status(StepStatus::Running, &format!("{}{flag}", way.command))
        ));
    }
    lines
}

fn capped(mut lines: Vec<String>, max: usize) -> Vec<String> {
    if lines.len() > max + 1 {
        let hidden = lines.split_off(max).len();
        lines.push(format!("  … and {hidden} more"));
    }
    lines
}
