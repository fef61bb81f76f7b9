//! The calls of one reply, made together.

use futures_util::future::try_join_all;
use serde_json::json;

use super::{
    Thread,
    dispatcher::addressee,
    execute::{self, Called},
    own_tools::OwnTool,
    subagent,
};
use crate::{
    config::hooks::EventName,
    model::{Role, ToolCall},
    record::{Failure, FailureKind},
    worker::{Actor, hooks::HookEvent, run::Outcome},
};

/// Makes the calls, and tells the conversation what hooks and instruction files have to add.
pub(super) async fn run(
    actor: &Actor,
    thread: &mut Thread,
    calls: &[&ToolCall],
) -> Outcome<Vec<Called>> {
    let mut in_its_shell = actor.clone();
    in_its_shell.directory = thread.directory.clone();
    let called = call_all(&in_its_shell, calls).await?;
    add_context(actor, thread, calls, &called).await?;
    Ok(called)
}

/// In order, except that subagents started side by side work at once.
async fn call_all(actor: &Actor, calls: &[&ToolCall]) -> Outcome<Vec<Called>> {
    let delegates = |call: &ToolCall| OwnTool::named(addressee(call).0) == Some(OwnTool::Agent);
    let mut called = Vec::with_capacity(calls.len());
    for group in calls.chunk_by(|a, b| delegates(a) && delegates(b)) {
        if let [call] = group {
            called.push(execute::call(actor, call).await?);
            continue;
        }
        for batch in group.chunks(subagent::MAX_AT_ONCE) {
            let crew = std::sync::Arc::default();
            let mut members = vec![actor.clone(); batch.len()];
            for (number, member) in members.iter_mut().enumerate() {
                member.seats.join(&crew, number);
            }
            called.extend(
                try_join_all(
                    members
                        .iter()
                        .zip(batch)
                        .map(|(member, call)| execute::call(member, call)),
                )
                .await?,
            );
        }
    }
    Ok(called)
}

async fn add_context(
    actor: &Actor,
    thread: &mut Thread,
    calls: &[&ToolCall],
    called: &[Called],
) -> Result<(), Failure> {
    for path in called
        .iter()
        .filter_map(|called| called.read.as_deref())
        .filter(|_| actor.role != Role::Judge)
    {
        // A worktree's files have the instructions of their places in the workspace.
        let Ok(inside) = path.strip_prefix(&actor.scope.root) else {
            continue;
        };
        let path = actor.run.project.host.workspace.join(inside);
        thread.texts.extend(
            actor
                .run
                .instructions()
                .for_path(&path, &mut thread.seen_instructions),
        );
    }
    thread.texts.extend(
        called
            .iter()
            .flat_map(|called| called.context.iter().cloned()),
    );
    if calls.is_empty() || !actor.scope.hooks.listens(EventName::PostToolBatch) {
        return Ok(());
    }
    let describe = |(call, called): (&&ToolCall, &Called)| {
        json!({
            "tool_name": call.name,
            "tool_input": call.input,
            "tool_use_id": call.id,
            "tool_response": called.result.text,
        })
    };
    let batch: Vec<_> = calls.iter().zip(called).map(describe).collect();
    let event = HookEvent::PostToolBatch(&batch);
    thread.texts.extend(
        actor
            .hooks()
            .fire_or_fail(event, FailureKind::Refused)
            .await?,
    );
    Ok(())
}
