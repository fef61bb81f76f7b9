//! The Stop hooks of a skill, which may send a model back to work when its last step has ended.

use skillrun_grammar::Work;

use super::assignee::Assignee;
use crate::{
    config::hooks::EventName,
    engine::{claims, context::StepContext, scopes, watch::Watch},
    record::{Event, Failure, FailureKind, StepStatus},
    worker::{
        Task,
        dispatch::Dispatcher,
        hooks::{HookEvent, HookSet},
        run::Outcome,
    },
};

/// Fires Stop until no hook blocks, then runs the checks that the work meanwhile has reopened.
pub(super) async fn run(exit: &StepContext) -> Outcome<()> {
    let hooks = scopes::stop_hooks(exit)?;
    if hooks.listens(EventName::Stop) {
        satisfy(exit, &hooks).await?;
    }
    Ok(claims::recheck_reopened(exit).await?)
}

async fn satisfy(exit: &StepContext, hooks: &HookSet) -> Outcome<()> {
    let steps = (0..exit.index).rev().map(|index| exit.at(index));
    let passed: Vec<_> = steps
        .filter(|cx| cx.status() == StepStatus::Passed)
        .collect();
    let mut summaries = passed.iter().filter_map(|cx| Some(cx.end()?.summary));
    let mut last_message = summaries.find(|text| !text.is_empty()).unwrap_or_default();
    let actor = exit.actor();
    let mut assignee = None;
    for blocks in 0.. {
        let event = HookEvent::Stop {
            active: blocks > 0,
            last_message: &last_message,
        };
        let watch = Watch::over_checks(exit, true).await?;
        let block = Dispatcher::new(&actor, hooks)
            .fire_stop(event, blocks, FailureKind::Halted)
            .await;
        watch.close().await?;
        let Some(block) = block? else { break };
        let Some(mut last) = last_model_step(&passed).await? else {
            return Err(block.into());
        };
        exit.run().record(Event::SentBack {
            step: exit.key.clone(),
            to: exit.frame.key(last.index),
        });
        last.key = exit.key.clone();
        let assignee = assignee.get_or_insert_with(|| Assignee::new(&last, Vec::new()));
        last_message = assignee.work(&last, Task::Repair(&block)).await?.summary;
    }
    Ok(())
}

/// Of these steps, the first whose model can write; failing that, the first with a model.
async fn last_model_step(steps: &[StepContext]) -> Result<Option<StepContext>, Failure> {
    let mut reader = None;
    for cx in steps {
        let Some(unit) = cx
            .units()
            .pop()
            .filter(|_| matches!(cx.step().work, Work::Model))
        else {
            continue;
        };
        let unit = scopes::enter_step(&unit).await?;
        if unit.scope.rights.can_write() {
            return Ok(Some(unit));
        }
        reader = reader.or(Some(unit));
    }
    Ok(reader)
}
