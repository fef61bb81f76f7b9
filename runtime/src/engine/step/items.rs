//! The items of a `for` step.

use futures_util::{StreamExt, stream::FuturesUnordered};
use skillrun_grammar::Step;

use super::attempt;
use crate::{
    engine::{context::StepContext, start::survey},
    record::{Event, StepEnd, StepStatus},
    worker::run::{Halt, Outcome},
};

pub(super) async fn run(cx: &StepContext, parallel: usize) -> Outcome<StepEnd> {
    let items = cx.units();
    let width = width(cx, parallel);
    let takes_snapshot = survey::step_needs_snapshots(cx.step());
    let mut waiting = items.iter().filter(|item| !item.status().is_settled());
    let mut running = FuturesUnordered::new();
    let mut failure = None;
    let mut paused = 0;
    loop {
        // A paused item keeps its place, so the items of a plain `for` never overtake each other.
        while failure.is_none() && running.len() + paused < width {
            // Every loop may run one item, so that an inner loop never waits for the slots of an outer one.
            let slot = cx.run().shared.item_slots.take();
            if slot.is_none() && !running.is_empty() {
                break;
            }
            let Some(item) = waiting.next() else { break };
            running.push(async move {
                let _slot = slot;
                run_item(item, takes_snapshot).await
            });
        }
        match running.next().await {
            Some(Ok(())) => {}
            Some(Err(Halt::Paused)) => paused += 1,
            Some(Err(Halt::Failed(cause))) => failure = failure.or(Some(cause)),
            None => break,
        }
        // Items that never wait would otherwise keep a signal from landing.
        tokio::task::yield_now().await;
    }
    match failure {
        Some(failure) => Err(failure.into()),
        None if paused > 0 => Err(Halt::Paused),
        None => Ok(combine(
            cx.step(),
            items.iter().filter_map(StepContext::end).collect(),
        )),
    }
}

/// How many items may be under way at once.
fn width(cx: &StepContext, parallel: usize) -> usize {
    if parallel > 1
        && survey::runs_alone(&cx.run().project.catalog, &cx.scope, cx.graph(), cx.step())
    {
        let advice = "give it an agent with `isolation: worktree` to let them overlap";
        cx.run().recorder.notice(format!(
            "the items of `{}` run one at a time, since a model can write there; {advice}",
            cx.key
        ));
        return 1;
    }
    parallel
}

async fn run_item(cx: &StepContext, takes_snapshot: bool) -> Outcome<()> {
    cx.run().record(Event::StepStarted {
        step: cx.key.clone(),
    });
    let attempts = async {
        if !cx.progress(|progress| progress.entered) {
            super::enter(cx, None, takes_snapshot).await?;
        }
        attempt::run(cx).await
    };
    let outcome = attempts.await;
    super::finish(cx, outcome).await;
    super::outcome(cx)
}

/// The end of a `for` step, from those of its items.
fn combine(step: &Step, items: Vec<StepEnd>) -> StepEnd {
    let ended = items.iter().find_map(|item| item.ended.clone());
    if let Some(tolerated) = items
        .iter()
        .find(|item| item.status == StepStatus::Tolerated)
    {
        return StepEnd {
            status: StepStatus::Tolerated,
            failure: tolerated.failure.clone(),
            ended,
            ..StepEnd::default()
        };
    }
    let column = |name: &str| {
        items
            .iter()
            .map(|item| item.outputs.get(name).cloned().unwrap_or_default())
            .collect()
    };
    let summaries: Vec<_> = items
        .iter()
        .map(|item| item.summary.as_str())
        .filter(|summary| !summary.is_empty())
        .collect();
    StepEnd {
        status: StepStatus::Passed,
        verified: !items.is_empty() && items.iter().all(|item| item.verified),
        summary: summaries.join("\n"),
        outputs: survey::output_names(step)
            .map(|name| (name.to_owned(), column(name)))
            .collect(),
        ended,
        ..StepEnd::default()
    }
}
