//! The three wire formats. Each writes a request from borrowed parts, and reads a stream of events.
//!
//! The messages come last in a request, so that its bytes start with those of the one before.

mod anthropic;
mod chat;
mod draft;
mod responses;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    io,
    pin::pin,
    time::{Duration, Instant},
};

pub use draft::Draft;
use futures_util::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::{
    Arguments, Conversation, Image, Reply, Request, ToolResult, endpoint::Endpoint, fault::Fault,
};
use crate::{config::Api, system::net};

/// Several times what the longest reply of any model takes on the wire.
const STREAM_BYTES: usize = 128 << 20;
/// How long to wait for the end of a complete reply's body, which frees the connection for the next.
const DRAIN_TIME: Duration = Duration::from_millis(100);
/// Stands in for an empty reply, which no API takes back.
const NO_REPLY: &str = "(no reply)";

/// One model at one endpoint.
pub struct Target {
    pub endpoint: Endpoint,
    pub id: String,
    pub window: u64,
    pub max_output: Option<u64>,
}

impl Target {
    pub fn body(&self, request: Request) -> serde_json::Result<Vec<u8>> {
        match self.endpoint.api {
            Api::Anthropic => anthropic::body(self, request),
            Api::Chat => chat::body(self, request),
            Api::Responses => responses::body(self, request),
        }
    }
}

trait Decoder: Send {
    fn event(&mut self, event: Value) -> Result<Progress, Fault>;

    /// The reply, if the stream has said that it is complete. `done` is whether `[DONE]` came.
    fn finish(self, done: bool) -> Option<Draft>;
}

#[derive(PartialEq)]
enum Progress {
    /// A keep-alive, or something unknown.
    None,
    Some,
    Complete,
}

impl Progress {
    fn of(made: bool) -> Self {
        if made { Self::Some } else { Self::None }
    }
}

pub async fn read(
    api: Api,
    body: impl Stream<Item = io::Result<impl AsRef<[u8]>>>,
    idle: Duration,
) -> Result<Draft, Fault> {
    match api {
        Api::Anthropic => decode(anthropic::Events::default(), body, idle).await,
        Api::Chat => decode(chat::Chunks::default(), body, idle).await,
        Api::Responses => decode(responses::Events::default(), body, idle).await,
    }
}

/// The reply in a stream that is already at hand, if it holds a whole one. It is public for the fuzzer.
#[doc(hidden)]
pub async fn read_stream(api: Api, bytes: &[u8]) -> Option<Reply> {
    let draft = read(
        api,
        futures_util::stream::iter([Ok(bytes)]),
        Duration::from_secs(60),
    )
    .await
    .ok()?;
    let conversation = Conversation {
        system: String::new(),
        tools: [].into(),
        messages: Vec::new(),
    };
    Some(draft.into_reply(&conversation, 0))
}

pub fn silent(idle: Duration) -> Fault {
    Fault::broken(format!(
        "timed out: the reply made no progress for {}",
        humantime::format_duration(idle)
    ))
}

async fn decode(
    mut decoder: impl Decoder,
    body: impl Stream<Item = io::Result<impl AsRef<[u8]>>>,
    idle: Duration,
) -> Result<Draft, Fault> {
    let mut size = 0;
    let bounded = body.map(move |chunk| {
        let chunk = chunk?;
        size += chunk.as_ref().len();
        if size > STREAM_BYTES {
            return Err(io::Error::other(format!(
                "it is longer than {} MB",
                STREAM_BYTES >> 20
            )));
        }
        Ok(io::Cursor::new(chunk))
    });
    let mut events = pin!(SseByteStream::new(bounded));
    let mut last_progress = Instant::now();
    let done = loop {
        let left = idle
            .checked_sub(last_progress.elapsed())
            .ok_or_else(|| silent(idle))?;
        let Some(event) = timeout(left, events.next())
            .await
            .map_err(|_| silent(idle))?
        else {
            break false;
        };
        let event = event.map_err(|error| {
            Fault::broken(format!("the reply broke off: {}", net::root_cause(&error)))
        })?;
        let progress = match event.data.as_deref().unwrap_or_default().trim() {
            "[DONE]" => break true,
            // Some gateways keep a connection alive with plain words.
            data if !data.starts_with('{') => Progress::None,
            data => {
                let event: Value = serde_json::from_str(data).map_err(|error| {
                    Fault::broken(format!("the reply has an event that is not JSON: {error}"))
                })?;
                match event.get("error").filter(|error| !error.is_null()) {
                    Some(error) => return Err(Fault::in_stream(error)),
                    None => decoder.event(event)?,
                }
            }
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

/// A tool's name as every API accepts it: at most 64 letters, digits, `_` and `-`.
fn wire_name(name: &str) -> Cow<'_, str> {
    let allowed = |char: &char| char.is_ascii_alphanumeric() || matches!(char, '_' | '-');
    if (1..=64).contains(&name.len()) && name.chars().all(|char| allowed(&char)) {
        return name.into();
    }
    let start: String = name.chars().filter(allowed).take(55).collect();
    format!(
        "{start}_{:.8}",
        blake3::hash(name.as_bytes()).to_hex().as_str()
    )
    .into()
}

/// Broken arguments go back as none, since servers parse the history and would refuse it.
fn arguments_text(arguments: &Arguments) -> serde_json::Result<String> {
    match arguments {
        Arguments::Object(input) => serde_json::to_string(input),
        Arguments::Malformed(_) => Ok("{}".into()),
    }
}

fn result_text(result: &ToolResult) -> &str {
    if result.text.trim().is_empty() {
        "(no output)"
    } else {
        &result.text
    }
}

/// For the APIs that have no flag for a failed call.
fn flagged_result_text(result: &ToolResult) -> Cow<'_, str> {
    if result.is_error {
        format!("Error: {}", result_text(result)).into()
    } else {
        result_text(result).into()
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a delta to one of a block's strings.
fn append(block: &mut serde_json::Map<String, Value>, field: &str, more: &str) {
    match block.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(block.insert(field.into(), more.into())),
    }
}
