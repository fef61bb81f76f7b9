//! The text of HANDOFF.md: all that a person or another agent needs to take a stopped run over.

use super::{
    Fault, Place, effects, headline,
    markdown::{block, code, prose},
    resume::cut_off_commands,
    resumptions, rows_with_exit, standing_refusals, tally, title, verdict,
};
use crate::{
    base::text::{assignment, excerpt, listed, one_line, shell_word},
    record::{Failure, Need, Row, RunStatus, State, StepKey, StepStatus},
};

const OUTPUT_LINES: usize = 40;
const DIFF_LINES: usize = 200;
const OTHER_FAILURES: usize = 4;
const LIST_ITEMS: usize = 20;
const TIME_FORMAT: &str = "%F %T UTC";

pub fn handoff(state: &State) -> String {
    let is_summed_up = |row: &Row| {
        let mut wholes = row.key.ancestors().skip(1);
        wholes.any(|whole| state.step_status(&whole) == StepStatus::Passed)
    };
    let rows: Vec<_> = rows_with_exit(state)
        .into_iter()
        .filter(|row| !is_summed_up(row))
        .collect();
    let (done, left): (Vec<_>, Vec<_>) = rows
        .iter()
        .partition(|row| row.status().is_settled() || row.status() == StepStatus::Undone);
    let steps = |rows: Vec<&Row>| rows.into_iter().map(|row| step_item(state, row)).collect();
    let notes = state
        .notes
        .iter()
        .chain(&state.notices)
        .map(|note| prose(note))
        .collect();

    let sections = [
        ("Where it stuck", stuck(state)),
        ("Waiting for you", waiting(state)),
        ("Tests", list(super::test_report::items(state))),
        ("Refused calls", refused(state)),
        ("Done", list(steps(done))),
        ("Left to do", list(steps(left))),
        ("Files changed", list(effects::files(state))),
        ("Effects already made", effects_made(state)),
        ("Decisions", decisions(state)),
        ("Advice", advice(state)),
        ("Notes", list(notes)),
        ("Resume", resume(state)),
    ];
    let mut blocks = opening(state);
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        blocks.push(format!("## {heading}"));
        blocks.extend(body);
    }
    blocks.join("\n\n") + "\n"
}

fn opening(state: &State) -> Vec<String> {
    let info = &state.info;
    let goal = if info.skill.description.trim().is_empty() {
        &info.skill.name
    } else {
        &info.skill.description
    };
    let given: Vec<_> = if info.inputs.is_empty() {
        info.arguments.iter().map(|word| code(word)).collect()
    } else {
        info.inputs
            .iter()
            .map(|(name, value)| code(&assignment(name, value)))
            .collect()
    };
    let mut facts = vec![format!("- **Goal:** {}", prose(goal))];
    if !given.is_empty() {
        facts.push(format!("- **Given:** {}", given.join(", ")));
    }
    facts.push(format!("- **Run:** {} · {}", code(&info.id), tally(state)));
    vec![
        format!("# Handoff: {}", prose(&headline(state))),
        facts.join("\n"),
    ]
}

/// The step's title, id and place.
fn step_at(state: &State, key: &StepKey, place: Option<Place>) -> String {
    let title = prose(&title(state, key));
    let place = place.map(|place| format!(", at {}", code(&place.to_string())));
    let place = place.unwrap_or_default();
    format!("**{title}** (step {}{place})", code(key.as_str()))
}

fn step_reference(state: &State, key: &StepKey) -> String {
    step_at(state, key, None)
}

fn stuck(state: &State) -> Vec<String> {
    let mut blocks = Fault::of(state)
        .map(|fault| cause(state, fault))
        .unwrap_or_default();
    if state.status() == RunStatus::Interrupted {
        blocks.push(match state.end.as_ref().and_then(|end| end.signal) {
            Some(signal) => format!("Signal {signal} stopped the run."),
            None => "The run's process died before it could finish.".to_owned(),
        });
    }
    for (key, step) in state.steps.iter().filter(|(_, step)| step.was_cut_off()) {
        if let Some(deadline) = step.progress.deadlines.values().max() {
            let step = step_reference(state, key);
            let time = deadline.strftime(TIME_FORMAT);
            blocks.push(format!("{step} had a wait that ends at {time}."));
        }
    }
    for (key, failure) in other_failures(state).take(OTHER_FAILURES) {
        let step = step_at(state, key, Place::of(state, key, failure.line));
        blocks.push(format!("{step} failed:"));
        blocks.extend(explain(failure, None));
    }
    for (key, step) in &state.steps {
        if let Some(failure) = &step.undo_failure {
            let reference = step_reference(state, key);
            blocks.push(format!(
                "The undo of {reference} failed, so nothing earlier was undone:"
            ));
            blocks.extend(explain(failure, None));
            if step.failed_undo().is_some() {
                let id = shell_word(key.as_str());
                let command = format!("skillrun undo {} --assume-done {id}", state.info.id);
                blocks.push(
                    "If that command can't succeed, do its work by hand, and go past it:"
                        .to_owned(),
                );
                blocks.push(block("sh", &command));
            }
        }
    }
    blocks
}

fn cause(state: &State, fault: Fault) -> Vec<String> {
    let mut blocks = explain(fault.failure, fault.check.map(|check| check.text.as_str()));
    let key = fault.failure.step.as_ref();
    let Some((key, step)) = key.and_then(|key| state.steps.get_key_value(key)) else {
        return blocks;
    };
    let tries = match step.attempts {
        0 | 1 => String::new(),
        attempts => format!(" after {attempts} attempts"),
    };
    let reference = step_at(state, key, fault.place);
    blocks.insert(0, format!("{reference} failed{tries}:"));
    if let Some(report) = &step.progress.report
        && !report.summary.trim().is_empty()
    {
        blocks.push(format!("The model had said: {}", prose(&report.summary)));
    }
    if let Some(earlier) = &step.progress.last_failure
        && earlier.kind != fault.failure.kind
    {
        blocks.push("An earlier attempt failed too:".to_owned());
        blocks.extend(explain(earlier, None));
    }
    blocks
}

/// Parallel steps and items can fail beside the one that the run's failure names.
fn other_failures(state: &State) -> impl Iterator<Item = (&StepKey, &Failure)> {
    let told = state.failure().and_then(|failure| failure.step.as_ref());
    let failed = state
        .steps
        .iter()
        .filter(move |(key, step)| step.status == StepStatus::Failed && told != Some(key));
    let failures =
        failed.filter_map(|(key, step)| Some((key, step.end.as_ref()?.failure.as_ref()?)));
    failures.filter(|(key, failure)| failure.step.as_ref() == Some(key))
}

fn explain(failure: &Failure, check: Option<&str>) -> Vec<String> {
    let mut blocks = vec![quoted(&excerpt(&failure.message, OUTPUT_LINES))];
    blocks.extend(check.map(|check| format!("The check: {}", code(check))));
    if !failure.output.trim().is_empty() {
        blocks.push(block("text", &excerpt(&failure.output, OUTPUT_LINES)));
    }
    blocks
}

/// The text, whole. One of several lines or great length would be mangled as prose.
fn quoted(text: &str) -> String {
    match !text.trim().contains('\n') && text.len() < 500 {
        true => format!("> {}", prose(text)),
        false => block("text", text),
    }
}

fn decisions(state: &State) -> Vec<String> {
    let items = state.decisions.iter().map(|made| {
        let what = prose(&made.decision.describe(&made.signature));
        format!(
            "{}, {}: {what}",
            code(made.step.as_str()),
            made.at.strftime(TIME_FORMAT)
        )
    });
    list(items.collect())
}

fn advice(state: &State) -> Vec<String> {
    let all = state.advice.all();
    let latest = &all[all.len().saturating_sub(LIST_ITEMS)..];
    let blocks = latest.iter().flat_map(|given| {
        let steps: Vec<_> = given
            .heard_by
            .iter()
            .map(|step| code(step.as_str()))
            .collect();
        let fate = match steps.is_empty() {
            true => "not yet heard by a model".to_owned(),
            false => format!("heard at {}", listed(&steps, 5)),
        };
        let who = prose(&format!("Given{}", given.advice.signature.byline()));
        let when = given.at.strftime(TIME_FORMAT);
        [
            format!("{who}, {when}, and {fate}:"),
            quoted(&given.advice.text),
        ]
    });
    blocks.collect()
}

fn waiting(state: &State) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut last_diff = "";
    for (key, pending) in state.pending().take(LIST_ITEMS) {
        let step = step_reference(state, key);
        let request = match &pending.need {
            Need::Approval { manual: true, .. } => "is yours to do. Approve it once it is done",
            Need::Approval { expires, .. } => match expires {
                Some(time) => &format!("needs approval by {}", time.strftime(TIME_FORMAT)),
                None => "needs approval",
            },
            Need::Answer { name, ty, .. } => &format!("needs {}", code(&format!("{name}: {ty}"))),
            Need::UnknownOutcome { .. } => continue,
        };
        blocks.push(format!("{step} {request}:"));
        // What follows the first paragraph, such as a diff, keeps its lines.
        match pending.prompt.trim().split_once("\n\n") {
            Some((first, rest)) => blocks.extend([quoted(first), block("text", rest)]),
            None => blocks.push(quoted(&pending.prompt)),
        }
        if let Need::Approval {
            commands,
            changes,
            diff,
            manual: false,
            ..
        } = &pending.need
        {
            if !commands.is_empty() {
                blocks.push("It will run:".to_owned());
                blocks.push(block("text", &commands.join("\n")));
            }
            let changes = changes.iter().map(effects::change).collect();
            blocks.extend(introduced("The approval covers these changes:", changes));
            if std::mem::replace(&mut last_diff, diff) != diff && !diff.is_empty() {
                blocks.push(block("diff", &excerpt(diff, DIFF_LINES)));
            }
        }
    }
    blocks.extend(more(state.pending().count(), "wait for you"));
    let cut_off = |what: String, command| {
        let line = format!("{what} was cut off. Find out whether this took effect:");
        [line, block("text", command)]
    };
    for (key, command) in cut_off_commands(state).take(LIST_ITEMS) {
        blocks.extend(cut_off(step_reference(state, key), command));
    }
    blocks.extend(more(cut_off_commands(state).count(), "were cut off"));
    for (key, step) in &state.steps {
        if let Some(undo) = step.cut_off_undo() {
            let what = format!("The undo of {}", step_reference(state, key));
            blocks.extend(cut_off(what, &undo.command));
        }
    }
    blocks
}

fn refused(state: &State) -> Vec<String> {
    let items = standing_refusals(state).into_iter().map(|call| {
        let times = match call.times {
            0 | 1 => String::new(),
            times => format!(", {times} times"),
        };
        let what = format!("{} {}", prose(&call.tool), code(&call.subject));
        let rule = prose(&call.refusal.rule);
        let reason = prose(&call.refusal.reason);
        format!("{what}{times}. Refused by {rule}: {reason}")
    });
    list(items.collect())
}

fn step_item(state: &State, row: &Row) -> String {
    let mark = if row.status().is_settled() { 'x' } else { ' ' };
    let mut item = format!("[{mark}] {}", prose(&title(state, &row.key)));
    match row.status() {
        StepStatus::Pending if row.outline.finally => item += " (runs when the run ends)",
        StepStatus::Pending => {}
        StepStatus::Passed if row.state.is_none_or(|step| !step.is_verified()) => {
            item += " (not verified)"
        }
        _ => item += &format!(" ({})", verdict(row.state)),
    }
    if row.depth > 0 {
        item += &format!(" {}", code(row.key.as_str()));
    }
    let summary = match row.end() {
        Some(end) if row.status() == StepStatus::Tolerated => {
            end.failure.as_ref().map(|failure| &failure.message)
        }
        Some(end) if row.status().is_settled() => Some(&end.summary),
        _ => None,
    };
    if let Some(summary) = summary.filter(|summary| !summary.trim().is_empty()) {
        item += &format!(": {}", prose(&one_line(summary, 300)));
    }
    for (name, value) in row.end().iter().flat_map(|end| &end.outputs) {
        item += &format!(" · {}", code(&assignment(name, value)));
    }
    item
}

fn effects_made(state: &State) -> Vec<String> {
    let mut blocks = list(effects::commands(state));
    blocks.extend(introduced("The model ran:", effects::model_calls(state)));
    let mut partial = 0;
    for (key, step) in &state.steps {
        let Some(end) = step.end.as_ref().filter(|end| !end.undo.is_empty()) else {
            continue;
        };
        if matches!(step.status, StepStatus::Failed | StepStatus::Tolerated)
            && state.undo_lines(key).is_none()
        {
            partial += 1;
            if partial > LIST_ITEMS {
                continue;
            }
            let commands: Vec<_> = end.undo.iter().map(|undo| undo.command.as_str()).collect();
            let step = step_reference(state, key);
            blocks.push(format!(
                "{step} ran only in part, so its undo is left to you:"
            ));
            blocks.push(block("sh", &commands.join("\n")));
        }
    }
    blocks.extend(more(partial, "ran only in part"));
    if !state.undoable(None).is_empty() {
        let command = code(&format!("skillrun undo {}", state.info.id));
        blocks.push(format!("{command} takes back the steps that have an undo."));
    }
    blocks
}

fn resume(state: &State) -> Vec<String> {
    if state.undoing && state.unfinished_rollback().is_none() {
        return vec!["An undo has started, so this run is over. Start a new one.".to_owned()];
    }
    let ways = resumptions(state).into_iter();
    ways.flat_map(|way| {
        [
            format!("{}:", prose(&way.purpose)),
            block("sh", &way.command),
        ]
    })
    .collect()
}

/// Tells of the steps past the first [`LIST_ITEMS`].
fn more(count: usize, what: &str) -> Option<String> {
    let more = count.saturating_sub(LIST_ITEMS);
    (more > 0).then(|| format!("{more} more {what}; `skillrun show` lists every step."))
}

/// A line and the list that it leads to, or nothing if there are no items.
fn introduced(line: &str, items: Vec<String>) -> impl Iterator<Item = String> {
    list(items)
        .into_iter()
        .flat_map(|list| [line.to_owned(), list])
}

/// One block, or none if there are no items. A long list keeps both its ends.
fn list(mut items: Vec<String>) -> Vec<String> {
    if items.len() > LIST_ITEMS + 1 {
        let head = LIST_ITEMS / 2;
        let hidden = items.len() - LIST_ITEMS;
        items.splice(head..head + hidden, [format!("… {hidden} more …")]);
    }
    Vec::from_iter((!items.is_empty()).then(|| format!("- {}", items.join("\n- "))))
}
