//! One reply from a model, and the calls in it.

use futures_util::future::try_join_all;
use serde_json::json;

use super::{
    Thread,
    execute::{self, Called},
    own_tools::OwnTool,
    request, subagent,
    toolbox::addressee,
};
use crate::{
    config::hooks::EventName,
    model::{Role, Stop, ToolCall, ToolResult},
    record::{Failure, FailureKind, Values},
    worker::{Actor, advice, hooks::HookEvent, run::Outcome, tools::coerce},
};

/// Replies in a row with no work and no valid ending, before the attempt fails.
const MAX_IDLE_REPLIES: u32 = 3;

/// The tool whose call ends a task, and how to read that call.
pub(super) struct Closer<'a, T> {
    pub tool: &'static str,
    pub read: &'a (dyn Fn(&Values) -> Result<T, String> + Sync),
    /// Said after a reply that has no calls.
    pub reminder: &'static str,
}

pub(super) struct Turn<T> {
    pub text: String,
    /// The model ended its turn with nothing left to answer.
    pub at_rest: bool,
    pub worked: bool,
    pub closing: Option<T>,
}

/// Takes turns until a valid call of the closing tool. Prose alone never ends a task.
pub(super) async fn converse<T>(
    actor: &Actor,
    thread: &mut Thread,
    closer: &Closer<'_, T>,
) -> Outcome<T> {
    let mut idle = 0;
    loop {
        // Advice counts as heard once it is in the thread, so the request that carries it must be possible.
        actor.meter().require_room()?;
        if let Some(advice) = advice::deliver(actor) {
            thread.add_to_task(advice);
            idle = 0;
        }
        let turn = take(actor, thread, Some(closer)).await?;
        if let Some(closing) = turn.closing {
            return Ok(closing);
        }
        idle = if turn.worked { 0 } else { idle + 1 };
        if idle >= MAX_IDLE_REPLIES && !advice::is_due(actor) {
            let message = format!(
                "the model replied {idle} times running with no work and no valid {}",
                closer.tool
            );
            return Err(Failure::new(FailureKind::Stalled, message)
                .with_output(turn.text)
                .into());
        }
        if turn.at_rest {
            thread.say(closer.reminder);
        }
    }
}

/// Gets one reply, and makes its calls.
pub(super) async fn take<T>(
    actor: &Actor,
    thread: &mut Thread,
    closer: Option<&Closer<'_, T>>,
) -> Outcome<Turn<T>> {
    let reply = request::next_reply(actor, thread).await?;
    let text = reply.text();
    let calls = Vec::from_iter(reply.calls().cloned());
    let stop = reply.stop;
    thread.receive(reply);
    if stop == Stop::Refused {
        return Err(
            Failure::new(FailureKind::Blocked, "the model refused the request")
                .with_output(text)
                .into(),
        );
    }

    let closes = |call: &ToolCall| closer.is_some_and(|closer| addressee(call).0 == closer.tool);
    let work: Vec<_> = calls.iter().filter(|call| !closes(call)).collect();
    let called = call_all(actor, &work).await?;
    after_batch(actor, thread, &work, &called).await?;
    let worked =
        std::mem::take(&mut thread.worked_outside) || called.iter().any(|call| call.was_work);
    let failed = called.iter().any(|call| call.result.is_error);
    let is_unread = called.iter().any(|call| call.must_be_read);

    let mut results = called.into_iter().map(|called| called.result);
    let mut closing = None;
    for call in &calls {
        let Some(closer) = closer.filter(|_| closes(call)) else {
            thread.results.extend(results.next());
            continue;
        };
        let mut input = addressee(call).1.unwrap_or_default();
        let tools = &thread.conversation.tools;
        if let Some(spec) = tools.iter().find(|spec| spec.name == closer.tool) {
            coerce(&mut input, &spec.input_schema);
        }
        let read = match input.as_object() {
            None => Err("The arguments were cut off or are not a JSON object.".to_owned()),
            _ if failed => {
                Err("This is void, because another call in the same reply failed.".to_owned())
            }
            _ if is_unread => Err(
                "This is void, because you had not seen the other results. Call it again if they bear it out.".to_owned(),
            ),
            _ if calls.iter().filter(|call| closes(call)).count() > 1 => {
                Err("Call it once, not twice.".to_owned())
            }
            _ if advice::is_due(actor) => Err(advice::NOT_YET.to_owned()),
            Some(input) => (closer.read)(input),
        };
        let text = read
            .as_ref()
            .err()
            .cloned()
            .unwrap_or_else(|| "Recorded.".to_owned());
        thread.results.push(ToolResult {
            call_id: call.id.clone(),
            text,
            image: None,
            is_error: read.is_err(),
        });
        closing = read.ok();
    }
    if stop == Stop::Length {
        thread.say("Your reply was cut off at the output limit. Go on, in smaller pieces.");
    }
    Ok(Turn {
        text,
        at_rest: calls.is_empty() && stop == Stop::Finished,
        worked,
        closing,
    })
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

async fn after_batch(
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
