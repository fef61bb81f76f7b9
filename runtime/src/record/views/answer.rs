//! What a run's models have to say to whoever started it.

use crate::record::{Progress, State, StepState, StepStatus, ToolOutcome};

/// The explanation of each step that gave one, in the order of finishing, ending with the last step's words.
/// Without any, that is the last summary alone.
pub fn answer(state: &State) -> String {
    let has_spoken = |step: &&StepState| {
        step.status == StepStatus::Passed
            && !(summary(&step.progress).is_empty() && explanation(step).is_none())
    };
    let mut steps: Vec<_> = state.steps.values().filter(has_spoken).collect();
    steps.sort_by_key(|step| step.finished_as);
    let last = steps.pop();
    let last = last.map(|step| explanation(step).unwrap_or(summary(&step.progress)));
    let texts: Vec<_> = steps
        .into_iter()
        .filter_map(explanation)
        .chain(last)
        .collect();
    texts.join("\n\n")
}

/// The words that are a step's result, since it gave no outputs and wrote no file. A model puts them either in its
/// closing prose or in its summary.
fn explanation(step: &StepState) -> Option<&str> {
    let progress = &step.progress;
    let has_outputs = !progress.report.as_ref()?.outputs.is_empty();
    let has_written = progress.calls.iter().any(|call| {
        matches!(call.tool.as_str(), "Write" | "Edit") && call.outcome == ToolOutcome::Succeeded
    });
    let prose = progress.closing_prose.trim();
    let summary = summary(progress);
    if has_outputs || has_written {
        None
    } else if prose.len() > summary.len() && (prose.len() >= SHORTEST || prose.contains('\n')) {
        Some(prose)
    } else {
        summary.contains('\n').then_some(summary)
    }
}

/// One line that is shorter than this is a remark, such as "That should do it".
const SHORTEST: usize = 80;

fn summary(progress: &Progress) -> &str {
    let report = progress.report.as_ref();
    report.map_or("", |report| report.summary.trim())
}
