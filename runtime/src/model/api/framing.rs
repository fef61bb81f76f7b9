//! Cutting a response's bytes into events.

use std::io;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::{Buf, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio_util::{
    codec::{Decoder, FramedRead, LinesCodec},
    io::StreamReader,
};

use super::text;
use crate::{config::Api, model::fault::Fault, system::net};

/// Several times what the longest reply of any model takes on the wire.
const STREAM_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    ServerSent,
    /// A JSON object on each line.
    Lines,
    /// AWS's binary frames.
    Aws,
}

pub(super) enum Event {
    Json(Value),
    KeepAlive,
    /// `[DONE]`
    Done,
}

impl Framing {
    /// None if a body of this media type is no stream.
    pub fn of(api: Api, media_type: &str) -> Option<Self> {
        match api {
            _ if media_type.contains("html") => None,
            Api::Ollama => Some(Self::Lines),
            _ if media_type.contains("amazon.eventstream") => Some(Self::Aws),
            _ if media_type.contains("json") => None,
            _ => Some(Self::ServerSent),
        }
    }
}

pub(super) fn events(
    framing: Framing,
    body: impl Stream<Item = io::Result<impl AsRef<[u8]>>>,
) -> impl Stream<Item = Result<Event, Fault>> {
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
    let texts = match framing {
        Framing::ServerSent => {
            let events = SseByteStream::new(bounded).map_ok(|event| event.data.unwrap_or_default());
            events.map_err(|error| broke_off(&error)).left_stream()
        }
        Framing::Lines => {
            let lines = FramedRead::new(StreamReader::new(bounded), LinesCodec::new());
            lines
                .map_err(|error| broke_off(&error))
                .left_stream()
                .right_stream()
        }
        Framing::Aws => {
            let frames = FramedRead::new(StreamReader::new(bounded), AwsFrames);
            frames
                .map_err(|error| broke_off(&error))
                .right_stream()
                .right_stream()
        }
    };
    texts.map(|text| match text?.trim() {
        "[DONE]" => Ok(Event::Done),
        // Some gateways keep a connection alive with plain words.
        text if !text.starts_with('{') => Ok(Event::KeepAlive),
        text => serde_json::from_str(text)
            .map(Event::Json)
            .map_err(|error| {
                Fault::broken(format!("the reply has an event that is not JSON: {error}"))
            }),
    })
}

fn broke_off(error: &(dyn std::error::Error + 'static)) -> Fault {
    Fault::broken(format!("the reply broke off: {}", net::root_cause(error)))
}

/// Each frame is two lengths and their checksum, headers, a payload, and the checksum of all that.
struct AwsFrames;

impl Decoder for AwsFrames {
    /// The Messages event that the frame holds. An exception becomes an error event.
    type Item = String;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<String>> {
        let damaged = || io::Error::other("a frame is damaged");
        let Some(prelude) = buffer.get(..12) else {
            return Ok(None);
        };
        let mut lengths = checked(prelude).ok_or_else(damaged)?;
        let frame_length = lengths.get_u32() as usize;
        let headers_length = lengths.get_u32() as usize;
        if buffer.len() < frame_length {
            return Ok(None);
        }
        let frame = buffer.split_to(frame_length);
        let parts =
            checked(&frame).and_then(|frame| frame.get(12..)?.split_at_checked(headers_length));
        let (headers, payload) = parts.ok_or_else(damaged)?;
        let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
        let failure = header(headers, ":exception-type").or_else(|| header(headers, ":error-code"));
        Ok(Some(match failure {
            Some(kind) => {
                let message = payload["message"]
                    .as_str()
                    .or(header(headers, ":error-message"));
                json!({"error": {"type": kind, "message": message.unwrap_or(kind)}}).to_string()
            }
            None => {
                let event = STANDARD
                    .decode(text(&payload["bytes"]))
                    .map_err(|_| damaged())?;
                String::from_utf8(event).map_err(|_| damaged())?
            }
        }))
    }
}

/// The bytes before the last four, if those are their checksum.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, sum) = bytes.split_last_chunk()?;
    let mut crc = flate2::Crc::new();
    crc.update(content);
    (crc.sum() == u32::from_be_bytes(*sum)).then_some(content)
}

/// A header is its name's length, the name, a type and a value.
fn header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a str> {
    loop {
        let name_length = headers.try_get_u8().ok()?;
        let name = headers.split_off(..usize::from(name_length))?;
        let value_length = match headers.try_get_u8().ok()? {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => headers.try_get_u16().ok()?.into(),
            9 => 16,
            _ => return None,
        };
        let value = headers.split_off(..value_length)?;
        if name == wanted.as_bytes() {
            return str::from_utf8(value).ok();
        }
    }
}
