//! Keeping one long task inside the window.
//!
//! A conversation is never edited, since providers bind reasoning and the cache to its exact text.
//! It is replaced by a new one that has the rules and the task in full.

use std::fmt::Write;

use skillrun_stdlib::prompts;

use super::{Actor, Thread, heed, thread::arguments_text, turn::text_of};
use crate::{
    hooks::HookEvent,
    model::{Block, Message, Role, ToolResult},
    process::clip,
    record::{Event, Failure, FailureKind, ToolOutcome, ToolRun},
};

/// The latest results, which keep their output.
const RECENT_RESULTS: usize = 3;
/// How much of an older call's arguments and output is kept.
const OLD_BYTES: usize = 200;
/// The size of what another model is told of the work so far.
const BRIEF_BYTES: usize = 6000;

impl Actor {
    pub(super) async fn compact_if_full(&self, thread: &mut Thread) -> Result<(), Failure> {
        // Until the model has replied, a new conversation would be no smaller.
        let has_history = thread.conversation.messages.len() > 1;
        if has_history && thread.tokens() >= thread.model.info().window / 5 * 4 {
            self.compact(thread, false).await?;
        }
        Ok(())
    }

    /// Drops old tool output, and summarises if that is not enough or `must_summarise` says so.
    pub(super) async fn compact(&self, thread: &mut Thread, must_summarise: bool) -> Result<(), Failure> {
        heed(self.fire(HookEvent::PreCompact).await?, FailureKind::Refused)?;
        let (tokens, model) = (thread.tokens(), thread.model.clone());
        let window = model.info().window;
        // The recent results together take about a fifth of the window.
        thread.restart(model.clone(), history(thread, window as usize * 4 / 5 / RECENT_RESULTS));

        let summarised = must_summarise || thread.tokens() > window / 2;
        if summarised {
            let summary = self.summarise(thread).await?;
            thread.restart(model, summary);
        }
        self.run.record(Event::Compacted { step: self.step.clone(), tokens, summarised });
        let context = self.fire(HookEvent::PostCompact { summary: &thread.inherited }).await?.context;
        thread.texts.extend(context);
        thread.texts.extend(self.fire(HookEvent::SessionStart { source: "compact" }).await?.context);
        Ok(())
    }

    async fn summarise(&self, thread: &Thread) -> Result<String, Failure> {
        let summariser = Actor { role: Role::Summariser, ..self.clone() };
        let system = format!("{}\n{}", prompts::SUMMARISE, self.run.instructions().text());
        let mut request = Thread::new(thread.model.clone(), system, [].into());
        let history = clip(&thread.inherited, thread.model.info().window as usize * 3 / 2);
        request.say(format!("<task>\n{}\n</task>\n\n<work>\n{history}\n</work>", thread.task));
        match summariser.request(&mut request).await? {
            Ok(reply) => Ok(Some(text_of(&reply))
                .filter(|text| !text.trim().is_empty())
                .unwrap_or_else(|| brief(thread))),
            Err(error) => Err(self.service_failure(thread, &error).await),
        }
    }
}

/// What a different model is told of the task so far.
pub(super) fn brief(thread: &Thread) -> String {
    clip(&history(thread, BRIEF_BYTES / 2 / RECENT_RESULTS), BRIEF_BYTES).into_owned()
}

/// The task so far as text, with the whole of only the latest results.
fn history(thread: &Thread, recent_bytes: usize) -> String {
    let waiting = Message::User { results: thread.results.clone(), texts: thread.texts.clone() };
    let messages = || thread.conversation.messages.iter().chain([&waiting]).skip(thread.task_start);
    let count =
        |message: &Message| if let Message::User { results, .. } = message { results.len() } else { 0 };
    let mut old_results = messages().map(count).sum::<usize>().saturating_sub(RECENT_RESULTS);

    let mut lines = Vec::from_iter(Some(thread.inherited.clone()).filter(|text| !text.is_empty()));
    for message in messages() {
        match message {
            Message::Assistant(blocks) => lines.extend(blocks.iter().filter_map(|block| match block {
                Block::Text(text) => Some(format!("You said: {text}")),
                Block::Call(call) => Some(format!(
                    "You called {} {}",
                    call.name,
                    clip(&arguments_text(&call.input), OLD_BYTES)
                )),
                Block::Opaque(_) => None,
            })),
            Message::User { results, texts } => {
                for ToolResult { text, is_error, .. } in results {
                    let kept = if old_results > 0 { OLD_BYTES } else { recent_bytes };
                    old_results = old_results.saturating_sub(1);
                    lines.push(format!(
                        "{}: {}",
                        if *is_error { "Error" } else { "Result" },
                        clip(text, kept)
                    ));
                }
                lines.extend(texts.iter().map(|text| format!("You were told: {}", clip(text, recent_bytes))));
            }
        }
    }
    lines.join("\n")
}

/// The recorded calls as text, for a model that did not see them made. Only the latest keep their output.
pub(crate) fn call_log(calls: &[ToolRun], with_output: usize) -> String {
    const MOST: usize = 60;
    let mut log = String::new();
    for (age, call) in calls.iter().rev().enumerate().take(MOST).rev() {
        let outcome = match &call.outcome {
            ToolOutcome::Succeeded => "succeeded".to_owned(),
            ToolOutcome::Failed => "FAILED".to_owned(),
            ToolOutcome::Refused(refusal) => format!("REFUSED by {}", refusal.rule),
        };
        let _ = writeln!(log, "- {} `{}`: {outcome}", call.tool, clip(&call.subject, 2 * OLD_BYTES));
        for line in call.output.lines().filter(|_| age < with_output) {
            let _ = writeln!(log, "  | {line}");
        }
    }
    if calls.len() > MOST {
        format!("({} earlier calls are left out.)\n{log}", calls.len() - MOST)
    } else {
        log
    }
}
