//! A conversation's work, as text for the conversation that takes over.

use std::collections::HashSet;

use super::{Thread, thread::arguments_text};
use crate::{
    base::text::clip,
    model::{Block, Message, ToolCall},
    record::FINISH_STEP,
};

/// How much of an old call's arguments and output is kept.
const OLD_BYTES: usize = 200;
/// The size of what another model is told of the work so far.
const BRIEF_BYTES: usize = 6000;
/// The size of what a new conversation is told of the work on earlier steps.
pub(super) const RECAP_BYTES: usize = 4000;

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

impl Past {
    pub(super) fn called(call: &ToolCall) -> Self {
        Self::Called(format!("{} {}", call.name, arguments_text(&call.input)))
    }

    fn line(&self) -> String {
        match self {
            Self::Said(text) => format!("You said: {text}"),
            Self::Called(text) => format!("You called {text}"),
            Self::Result { text, is_error } => {
                format!("{}: {text}", if *is_error { "Error" } else { "Result" })
            }
            Self::Told(text) => format!("You were told: {text}"),
            Self::Summary(text) => text.clone(),
        }
    }
}

/// What the conversation inherited and all from its message `start` on, but for calls of the tool `left_out`.
fn entries(thread: &Thread, start: usize, left_out: Option<&str>) -> Vec<Past> {
    let waiting = Message::User {
        results: thread.results.clone(),
        texts: thread.texts.clone(),
    };
    let messages = thread.conversation.messages.iter().chain([&waiting]);
    let mut past = thread.inherited.clone();
    let mut left_out_ids = HashSet::new();
    for message in messages.skip(start) {
        match message {
            Message::Assistant(blocks) => {
                left_out_ids.clear();
                for block in blocks {
                    match block {
                        Block::Text(text) => past.push(Past::Said(text.clone())),
                        Block::Call(call) if left_out == Some(&call.name) => {
                            left_out_ids.insert(&call.id);
                        }
                        Block::Call(call) => past.push(Past::called(call)),
                        Block::Opaque(_) => {}
                    }
                }
            }
            Message::User { results, texts } => {
                let kept = results
                    .iter()
                    .filter(|result| !left_out_ids.contains(&result.call_id));
                past.extend(kept.map(|result| Past::Result {
                    text: result.text.clone(),
                    is_error: result.is_error,
                }));
                past.extend(texts.iter().cloned().map(Past::Told));
            }
        }
    }
    past
}

/// The latest of what the model said and did in finished steps, with long output cut short. Their instructions are
/// left out, so that it can't follow them again.
pub(super) fn recap(thread: &Thread) -> Vec<Past> {
    let past = [thread.recap.clone(), entries(thread, 0, Some(FINISH_STEP))].concat();
    let mut recap = Vec::new();
    let mut room = RECAP_BYTES;
    for mut entry in past.into_iter().rev() {
        let (text, most) = match &mut entry {
            Past::Told(_) => continue,
            Past::Said(text) | Past::Summary(text) => (text, RECAP_BYTES / 2),
            Past::Called(text) | Past::Result { text, .. } => (text, OLD_BYTES),
        };
        *text = clip(text, most).into_owned();
        let Some(left) = room.checked_sub(entry.line().len()) else {
            break;
        };
        room = left;
        recap.push(entry);
    }
    // A result means nothing without its call.
    while recap
        .pop_if(|oldest| matches!(oldest, Past::Result { .. }))
        .is_some()
    {}
    recap.reverse();
    recap
}

/// All of `past` if it fits in `room` bytes. Otherwise its old output is cut short, and then its middle.
pub(super) fn fitted(mut past: Vec<Past>, room: usize) -> Vec<Past> {
    let size = |past: &[Past]| past.iter().map(|entry| entry.line().len()).sum::<usize>();
    if size(&past) > room {
        shorten(&mut past, room / 2, room / 2);
    }
    if size(&past) > room {
        past = vec![Past::Summary(clip(&render(&past), room).into_owned())];
    }
    past
}

/// The task so far. The latest results and instructions share `recent_bytes`, and older output is cut short.
pub(super) fn trimmed(thread: &Thread, recent_bytes: usize) -> Vec<Past> {
    let mut past = entries(thread, thread.task_start, None);
    // The model has not yet seen the waiting results, so each of them gets a share.
    let share = recent_bytes / thread.results.len().max(1);
    shorten(&mut past, recent_bytes, share);
    past
}

/// The latest results and instructions get `recent_bytes` in all, and at most `share` each.
fn shorten(past: &mut [Past], mut recent_bytes: usize, share: usize) {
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
}

/// What a different model is told of the task so far.
pub(super) fn brief(thread: &Thread) -> Vec<Past> {
    let text = render(&trimmed(thread, BRIEF_BYTES / 2));
    Vec::from_iter((!text.is_empty()).then(|| Past::Summary(clip(&text, BRIEF_BYTES).into_owned())))
}

pub(super) fn render(past: &[Past]) -> String {
    past.iter().map(Past::line).collect::<Vec<_>>().join("\n")
}
