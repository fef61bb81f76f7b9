//! Reading a stream of events until it is a whole reply, fails or falls silent.

use std::{io, pin::pin, time::Duration};

use futures_util::{Stream, StreamExt};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    Draft, Framing, anthropic, chat,
    framing::{self, Event},
    ollama, responses,
};
use crate::{
    config::Api,
    model::{Conversation, OnProse, Reply, fault::Fault},
};

/// How long to wait for the end of a complete reply's body, which frees the connection for the next.
const DRAIN_TIME: Duration = Duration::from_millis(100);
/// A thought may show nothing but keep-alives for this many times the idle limit.
const THOUGHT_FACTOR: u32 = 12;

pub(super) trait Decoder: Default + Send {
    fn event(&mut self, event: Value) -> Result<Progress, Fault>;

    /// What the event adds to the words that are meant for a reader.
    fn prose(event: &Value) -> Option<&str>;

    /// Whether the model has begun a thought and not ended it.
    fn is_thinking(&self) -> bool {
        false
    }

    /// The reply, if the stream has said that it is complete. `done` is whether `[DONE]` came.
    fn finish(self, done: bool) -> Option<Draft>;
}

#[derive(PartialEq)]
pub(super) enum Progress {
    /// A keep-alive, or something unknown.
    None,
    Some,
    Complete,
}

impl Progress {
    pub fn of(made: bool) -> Self {
        if made { Self::Some } else { Self::None }
    }
}

pub async fn read(
    api: Api,
    framing: Framing,
    body: impl Stream<Item = io::Result<impl AsRef<[u8]>>>,
    idle: Duration,
    on_prose: Option<OnProse<'_>>,
) -> Result<Draft, Fault> {
    let events = framing::events(framing, body);
    match api {
        Api::Anthropic => decode::<anthropic::Events>(events, framing, idle, on_prose).await,
        Api::Chat => decode::<chat::Chunks>(events, framing, idle, on_prose).await,
        Api::Responses => decode::<responses::Events>(events, framing, idle, on_prose).await,
        Api::Ollama => decode::<ollama::Lines>(events, framing, idle, on_prose).await,
    }
}

/// The reply in a stream that is already at hand, in any framing, if it holds a whole one. It is public for the fuzzer.
#[doc(hidden)]
pub async fn read_stream(api: Api, bytes: &[u8]) -> Option<Reply> {
    let conversation = Conversation::new(String::new(), [].into());
    for framing in [Framing::ServerSent, Framing::Lines, Framing::Aws] {
        let body = futures_util::stream::iter([Ok(bytes)]);
        if let Ok(draft) = read(api, framing, body, Duration::from_secs(60), None).await {
            return Some(draft.into_reply(&conversation));
        }
    }
    None
}

pub fn silent(idle: Duration) -> Fault {
    Fault::broken(format!(
        "timed out: the reply made no progress for {}",
        humantime::format_duration(idle)
    ))
}

async fn decode<D: Decoder>(
    events: impl Stream<Item = Result<Event, Fault>>,
    framing: Framing,
    idle: Duration,
    on_prose: Option<OnProse<'_>>,
) -> Result<Draft, Fault> {
    let mut decoder = D::default();
    let mut events = pin!(events);
    let mut last_progress = Instant::now();
    let done = loop {
        let limit = match decoder.is_thinking() {
            true => idle.saturating_mul(THOUGHT_FACTOR),
            false => idle,
        };
        let left = limit
            .checked_sub(last_progress.elapsed())
            .ok_or_else(|| silent(limit))?;
        // Bedrock sends no keep-alives. Elsewhere, silence is a lost connection even in a thought.
        let wait = if framing == Framing::Aws {
            left
        } else {
            left.min(idle)
        };
        let next = timeout(wait, events.next()).await;
        let progress = match next.map_err(|_| silent(idle))?.transpose()? {
            None => break false,
            Some(Event::Done) => break true,
            Some(Event::KeepAlive) => Progress::None,
            Some(Event::Json(event)) => match event.get("error").filter(|error| !error.is_null()) {
                Some(error) => return Err(Fault::in_stream(error)),
                None => {
                    if let Some(on_prose) = on_prose
                        && let Some(text) = D::prose(&event).filter(|text| !text.is_empty())
                    {
                        on_prose(text);
                    }
                    decoder.event(event)?
                }
            },
        };
        match progress {
            Progress::None => {}
            Progress::Some => last_progress = Instant::now(),
            Progress::Complete => break false,
        }
    };
    let _ = timeout(DRAIN_TIME, events.next()).await;
    decoder
        .finish(done)
        .ok_or_else(|| Fault::broken("the stream ended before the reply was complete"))
}
