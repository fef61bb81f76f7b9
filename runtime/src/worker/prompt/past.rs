//! The record in words, for a model that did not see the work done.

use std::{collections::HashSet, fmt::Write};

use skillrun_grammar::text_of;

use super::{MOST_LISTED_STEPS, headed, outputs, paragraphs};
use crate::{
    base::text::clip,
    record::{Failure, Progress, State, StepKey, StepStatus, ToolOutcome, ToolRun},
    worker::{Brief, advice},
};

/// How much is told of a step's result, and of a call's command or path.
const EARLIER_STEP_BYTES: usize = 4000;
const SUBJECT_BYTES: usize = 400;

/// How these steps ended, in the order that they did.
pub(crate) fn earlier_steps(state: &State, keys: &[StepKey]) -> String {
    let mut steps: Vec<_> = keys
        .iter()
        .filter_map(|key| Some((key, state.steps.get(key)?)))
        .collect();
    steps.sort_by_key(|(_, step)| step.finished_as);
    let left_out = steps.len().saturating_sub(MOST_LISTED_STEPS);
    let mut text = String::new();
    if left_out > 0 {
        let _ = write!(text, "\n- ({left_out} steps that are not listed)");
    }
    for (key, step) in &steps[left_out..] {
        let Some(end) = &step.end else { continue };
        let status = match end.status {
            StepStatus::Passed => "passed",
            StepStatus::Skipped => "skipped",
            _ => "failed, which is tolerated",
        };
        let title = state
            .info
            .skill
            .step(key)
            .map_or(key.as_str(), |step| &step.title);
        let failure = end
            .failure
            .as_ref()
            .map(Failure::full_text)
            .unwrap_or_default();
        let mut detail = format!("{}{failure}{}", end.summary, outputs(&end.outputs));
        // An answer that only commands were given stays theirs.
        if step.progress.report.is_some() {
            detail += &headed("\n", answers(&step.progress)).replace('\n', "\n  ");
        }
        let detail = headed(": ", clip(detail.trim(), EARLIER_STEP_BYTES).into_owned());
        let _ = write!(text, "\n- {title} ({status}){detail}");
    }
    headed("Finished steps, not to be done again:", text)
}

/// How the steps before this one ended, but for those in `known`. They are all known afterwards.
pub(in crate::worker) fn unheard_steps(brief: &Brief<'_>, known: &mut HashSet<StepKey>) -> String {
    let unheard: Vec<_> = brief
        .earlier
        .iter()
        .filter(|key| !known.contains(*key))
        .cloned()
        .collect();
    let text = brief.actor.run.recorder.read(|state| {
        paragraphs([
            earlier_steps(state, &unheard),
            advice::heard_at(state, &unheard),
        ])
    });
    known.extend(unheard);
    text
}

pub(super) fn answers(progress: &Progress) -> String {
    let lines = progress
        .answered
        .iter()
        .map(|(question, answer)| format!("\n- {question} {}", text_of(answer)));
    headed("The user has answered:", lines.collect())
}

/// The recorded calls as text, for a model that did not see them made. Only the latest keep their output.
pub(crate) fn call_log(calls: &[ToolRun], with_output: usize) -> String {
    const MOST: usize = 60;
    let mut log = String::new();
    for (age, call) in calls.iter().rev().enumerate().take(MOST).rev() {
        let outcome = match &call.outcome {
            ToolOutcome::Succeeded if call.is_inconclusive => "inconclusive".to_owned(),
            ToolOutcome::Succeeded => "succeeded".to_owned(),
            ToolOutcome::Failed => "FAILED".to_owned(),
            ToolOutcome::Refused(refusal) => format!("REFUSED by {}", refusal.rule),
        };
        let _ = writeln!(
            log,
            "- {} `{}`: {outcome}",
            call.tool,
            clip(&call.subject, SUBJECT_BYTES)
        );
        for line in call.output.lines().filter(|_| age < with_output) {
            let _ = writeln!(log, "  | {line}");
        }
    }
    if calls.len() > MOST {
        format!(
            "({} earlier calls are left out.)\n{log}",
            calls.len() - MOST
        )
    } else {
        log
    }
}
