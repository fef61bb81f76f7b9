//! Keeping one long task inside the window.
//!
//! A conversation is never edited, since providers bind reasoning and the cache to its exact text.
//! It is replaced by a new one that has the rules and the task in full.

use skillrun_stdlib::prompts;

use super::{
    Thread,
    history::{self, Past},
    request,
    thread::BYTES_PER_TOKEN,
};
use crate::{
    base::text::clip,
    model::{Role, Stop},
    record::{Event, Failure, FailureKind},
    worker::{Actor, hooks::HookEvent, prompt},
};

/// The least room that the work so far is given, however little the rules and the task leave.
const MIN_ROOM_BYTES: usize = 6000;

pub(super) async fn if_full(actor: &Actor, thread: &mut Thread) -> Result<(), Failure> {
    let tokens = thread.tokens();
    let window = thread.model.info().window;
    // If the rules and the task nearly fill the window, compacting at every turn would gain nothing.
    let is_worth_it =
        thread.conversation.messages.len() > 1 && tokens >= thread.fixed_tokens() + window / 10;
    if is_worth_it && tokens >= window / 5 * 4 {
        to_fit(actor, thread, window, false).await?;
    }
    Ok(())
}

/// Drops old tool output, and summarises if that is not enough or `must_summarise` says so.
pub(super) async fn to_fit(
    actor: &Actor,
    thread: &mut Thread,
    window: u64,
    must_summarise: bool,
) -> Result<(), Failure> {
    actor
        .hooks()
        .fire_or_fail(HookEvent::PreCompact, FailureKind::Refused)
        .await?;
    let tokens = thread.tokens();
    let model = thread.model.clone();
    let free = window.saturating_sub(thread.fixed_tokens()) as usize;
    let room = free.saturating_mul(BYTES_PER_TOKEN).max(MIN_ROOM_BYTES);

    let mut past = history::trimmed(thread, room / 5);
    let mut summary = history::render(&past);
    let summarised = must_summarise || summary.len() > room / 5 * 2;
    if summarised {
        summary = summarise(actor, thread, &clip(&summary, room / 2))
            .await?
            .unwrap_or(summary);
        summary = clip(&summary, room / 4).into_owned();
        past = vec![Past::Summary(summary.clone())];
    }
    thread.restart(model, past);
    let transcript = prompt::transcript(actor);
    thread
        .texts
        .extend(transcript.filter(|it| actor.role == Role::Worker && !thread.task.contains(it)));
    actor.run.record(Event::Compacted {
        step: actor.step.clone(),
        tokens,
        summarised,
    });
    thread
        .fire_hooks(actor, HookEvent::PostCompact { summary: &summary })
        .await?;
    thread
        .fire_hooks(actor, HookEvent::SessionStart { source: "compact" })
        .await?;
    Ok(())
}

/// None if the model gives none. If its service has failed, the next request will find that out.
async fn summarise(actor: &Actor, thread: &Thread, work: &str) -> Result<Option<String>, Failure> {
    let mut summariser = actor.clone();
    summariser.role = Role::Summariser;
    let system = format!(
        "{}\n{}",
        prompts::SUMMARISE,
        actor.run.instructions().text()
    );
    let mut question = Thread::new(thread.model.clone(), system, [].into());
    question.say(format!(
        "<task>\n{}\n</task>\n\n<work>\n{work}\n</work>",
        thread.task
    ));
    let reply = request::send(&summariser, &mut question).await?.ok();
    Ok(reply
        .filter(|reply| reply.stop != Stop::Refused)
        .map(|reply| reply.text())
        .filter(|text| !text.trim().is_empty()))
}
