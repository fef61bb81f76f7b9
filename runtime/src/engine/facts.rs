//! What a judge is shown: the journal's account of the work, not the worker's.

use skillrun_grammar::Prose;

use super::{context::StepContext, eval, watch};
use crate::{
    base::text::clip,
    model::Role,
    record::{Failure, State, StepKey},
    system::workspace::Change,
    worker::{
        agent::judge::{self, Judgement},
        prompt::{self, call_log, headed},
    },
};

/// How many of the latest calls are shown with their output.
const CALLS_WITH_OUTPUT: usize = 15;

const PROSE_BYTES: usize = 16_000;

/// Asks a judge whether a claim holds of this step. `more` follows the facts.
pub(super) async fn judge(cx: &StepContext, claim: &str, more: &str) -> Result<Judgement, Failure> {
    let changes = changes(cx).await?.unwrap_or_default();
    let asked = Asked::of(cx);
    let facts = cx
        .run()
        .recorder
        .read(|state| describe(cx, state, asked, &changes));
    judge::claim(&cx.actor(), claim, &(facts + more)).await
}

/// The files changed since the step first started; in the exit protocol, since the skill did.
/// None if the run takes no snapshots.
pub(super) async fn changes(cx: &StepContext) -> Result<Option<Vec<Change>>, Failure> {
    let innermost = if cx.is_exit() {
        cx.frame.caller.clone()
    } else {
        Some(cx.key.clone())
    };
    // A `when` is asked before its step has a snapshot, and means the run so far.
    let start = cx
        .run()
        .recorder
        .read(|state| state.snapshot_before(innermost.as_ref()));
    if start.is_none() {
        return Ok(None);
    }
    let (_, changes) = cx.run().files.changes_since(start).await?;
    Ok(Some(changes))
}

/// The skill's text as the model got it, less what its commands and files added.
pub(super) fn prose(cx: &StepContext, prose: &Prose) -> Result<String, Failure> {
    let fragments = prose
        .render(&eval::template_values(cx))
        .map_err(Failure::error)?;
    Ok(cx.frame.skill.expansion(&cx.actor()).inert(&fragments))
}

/// What the worker was asked to do.
struct Asked {
    /// The text that all steps share.
    shared: String,
    /// Empty in the exit protocol.
    step: String,
}

impl Asked {
    fn of(cx: &StepContext) -> Self {
        // A `when` is asked before the step has all its values.
        let text = |written: &Prose| prose(cx, written).unwrap_or_else(|_| written.text().into());
        let step = cx.step();
        let item = headed("\n", prompt::item(step, cx.item.as_ref()));
        let current = (!cx.is_exit()).then(|| {
            format!(
                "The current step: {}\n{}{item}",
                step.title,
                text(&step.prose)
            )
        });
        Self {
            shared: clip(text(&cx.graph().shared).trim(), PROSE_BYTES).into_owned(),
            step: current.unwrap_or_default(),
        }
    }
}

fn describe(cx: &StepContext, state: &State, asked: Asked, changes: &[Change]) -> String {
    let skill = &cx.frame.skill;
    let earlier = cx.frame.earlier_keys(cx.index);
    let is_concerned = |key: &StepKey| {
        *key == cx.key || cx.is_exit() && earlier.iter().any(|step| key.is_within(step))
    };
    let steps: Vec<_> = state
        .steps
        .iter()
        .filter(|(key, _)| is_concerned(key))
        .map(|(_, step)| &step.progress)
        .collect();
    let calls: Vec<_> = steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| call.role != Role::Judge)
        .cloned()
        .collect();
    let calls = if calls.is_empty() {
        "none".into()
    } else {
        call_log(&calls, CALLS_WITH_OUTPUT)
    };
    let commands = steps
        .iter()
        .flat_map(|step| step.commands.values())
        .map(|run| {
            let outcome = if run.is_done() {
                "succeeded"
            } else {
                "did not succeed"
            };
            format!("\n- `{}`: {outcome}", run.command)
        });
    let report = state
        .steps
        .get(&cx.key)
        .and_then(|step| step.progress.report.as_ref());
    // An explanation is the work itself.
    let closing_prose = state
        .steps
        .get(&cx.key)
        .map_or("", |step| &step.progress.closing_prose);
    let report = report.map(|report| {
        format!(
            "The worker's summary: {}{}",
            report.summary,
            prompt::outputs(&report.outputs)
        )
    });
    prompt::paragraphs([
        format!(
            "Procedure: {}. {}",
            skill.graph.name, skill.graph.description
        ),
        headed("What it says for all steps:\n", asked.shared),
        prompt::inputs(&skill.inputs),
        headed("Arguments: ", skill.arguments.join(" ")),
        prompt::earlier_steps(state, &earlier),
        asked.step,
        headed("Commands that the runner ran:", commands.collect()),
        format!("Tool calls:\n{calls}"),
        headed("Files changed:\n", watch::list(changes)),
        headed(
            "The worker's closing words:\n",
            clip(closing_prose, PROSE_BYTES).into_owned(),
        ),
        report.unwrap_or_default(),
    ])
}
