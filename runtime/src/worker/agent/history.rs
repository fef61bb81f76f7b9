//! The work done on a task, as text for a conversation that takes the task over.

use std::fmt::Write;

use super::{Thread, thread::arguments_text};
use crate::{
    base::text::clip,
    model::{Block, Message, ToolResult},
    record::{ToolOutcome, ToolRun},
};

/// How much of an old call's arguments and output is kept.
const OLD_BYTES: usize = 200;
/// The size of what another model is told of the work so far.
const BRIEF_BYTES: usize = 6000;

#[derive(Clone)]
pub(crate) enum Past {
    Said(String),
    Called(String),
    Result {
        text: String,
        is_error: bool,
    },
    /// By the runner or a hook.
    Told(String),
    Summary(String),
}

/// The task so far. The latest results and instructions share `recent_bytes`, and older output is cut short.
pub(super) fn trimmed(thread: &Thread, mut recent_bytes: usize) -> Vec<Past> {
    let mut past = thread.inherited.clone();
    let waiting = Message::User {
        results: thread.results.clone(),
        texts: thread.texts.clone(),
    };
    for message in thread
        .conversation
        .messages
        .iter()
        .chain([&waiting])
        .skip(thread.task_start)
    {
        match message {
            Message::Assistant(blocks) => {
                past.extend(blocks.iter().filter_map(|block| match block {
                    Block::Text(text) => Some(Past::Said(text.clone())),
                    Block::Call(call) => Some(Past::Called(format!(
                        "{} {}",
                        call.name,
                        arguments_text(&call.input)
                    ))),
                    Block::Opaque(_) => None,
                }))
            }
            Message::User { results, texts } => {
                let result = |it: &ToolResult| Past::Result {
                    text: it.text.clone(),
                    is_error: it.is_error,
                };
                past.extend(
                    results
                        .iter()
                        .map(result)
                        .chain(texts.iter().cloned().map(Past::Told)),
                );
            }
        }
    }
    // The model has not yet seen the waiting results, so each of them gets a share.
    let share = recent_bytes / thread.results.len().max(1);
    for entry in past.iter_mut().rev() {
        let (text, least) = match entry {
            Past::Said(_) | Past::Summary(_) => continue,
            Past::Called(text) => {
                *text = clip(text, OLD_BYTES).into_owned();
                continue;
            }
            Past::Result { text, .. } => (text, OLD_BYTES),
            Past::Told(text) => (text, 10 * OLD_BYTES),
        };
        *text = clip(text, recent_bytes.min(share).max(least)).into_owned();
        recent_bytes = recent_bytes.saturating_sub(text.len());
    }
    past
}

/// What a different model is told of the task so far.
pub(super) fn brief(thread: &Thread) -> Vec<Past> {
    let text = render(&trimmed(thread, BRIEF_BYTES / 2));
    Vec::from_iter((!text.is_empty()).then(|| Past::Summary(clip(&text, BRIEF_BYTES).into_owned())))
}

pub(super) fn render(past: &[Past]) -> String {
    let line = |entry: &Past| match entry {
        Past::Said(text) => format!("You said: {text}"),
        Past::Called(text) => format!("You called {text}"),
        Past::Result { text, is_error } => {
            format!("{}: {text}", if *is_error { "Error" } else { "Result" })
        }
        Past::Told(text) => format!("You were told: {text}"),
        Past::Summary(text) => text.clone(),
    };
    past.iter().map(line).collect::<Vec<_>>().join("\n")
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
        let _ = writeln!(
            log,
            "- {} `{}`: {outcome}",
            call.tool,
            clip(&call.subject, 2 * OLD_BYTES)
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
