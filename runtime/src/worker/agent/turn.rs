//! One reply from a model, and the calls in it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Thread, batch, dispatcher::addressee, execute::Called, request};
use crate::{
    model::{Stop, ToolCall, ToolResult},
    record::{Failure, FailureKind, Values},
    worker::{
        Actor, advice,
        run::Outcome,
        tools::{coerce, parse_input},
    },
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

impl<T> Closer<'_, T> {
    /// Reads a call of the tool, as `thread` describes it.
    fn read_call(&self, call: &ToolCall, thread: &Thread) -> Result<T, String> {
        let mut input = addressee(call).1.unwrap_or_default();
        let tools = &thread.conversation.tools;
        if let Some(spec) = tools.iter().find(|spec| spec.name == self.tool) {
            coerce(&mut input, &spec.input_schema);
        }
        let input = input
            .as_object()
            .ok_or("The arguments were cut off or are not a JSON object.")?;
        (self.read)(input)
    }
}

/// Reads a closing call's input by its type alone.
pub(super) fn parse<T: DeserializeOwned>(input: &Values) -> Result<T, String> {
    parse_input(&Value::Object(input.clone()))
}

pub(super) struct Turn<T> {
    pub text: String,
    /// The model ended its turn with nothing left to answer.
    pub at_rest: bool,
    /// Its prose stopped at the output limit, so the next reply goes on with it.
    pub is_cut_off: bool,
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
    let waiting = thread.texts.len();
    let called = batch::run(actor, thread, &work).await?;
    let has_news = thread.texts.len() > waiting;
    let worked =
        std::mem::take(&mut thread.worked_outside) || called.iter().any(|call| call.was_work);
    let objection = why_not_close(actor, &called, has_news, calls.len() - work.len());

    let mut results = called.into_iter().map(|called| called.result);
    let mut closing = None;
    for call in &calls {
        let Some(closer) = closer.filter(|_| closes(call)) else {
            thread.results.extend(results.next());
            continue;
        };
        let read = match objection {
            Some(objection) => Err(objection.to_owned()),
            None => closer.read_call(call, thread),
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
        is_cut_off: calls.is_empty() && stop == Stop::Length,
        worked,
        closing,
    })
}

/// Why a reply with these other calls and this many closing ones can't end the task. It `has_news` if hooks or
/// instruction files had something to add.
fn why_not_close(
    actor: &Actor,
    called: &[Called],
    has_news: bool,
    closing_calls: usize,
) -> Option<&'static str> {
    if closing_calls == 0 {
        None
    } else if called.iter().any(|call| call.result.is_error) {
        Some("This is void, because another call in the same reply failed.")
    } else if has_news || called.iter().any(|call| call.is_inconclusive) {
        Some(
            "This is void, because you had not seen the other results. Call it again if they bear it out.",
        )
    } else if closing_calls > 1 {
        Some("Call it once, not twice.")
    } else {
        advice::is_due(actor).then_some(advice::NOT_YET)
    }
}
