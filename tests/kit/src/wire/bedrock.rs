//! Messages, as Bedrock wraps it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

pub const ACTION: &str = "invoke-with-response-stream";
pub const MEDIA_TYPE: &str = "application/vnd.amazon.eventstream";

/// The binary frame for one server-sent event. An error becomes an exception.
pub fn frame(event: &str) -> Vec<u8> {
    let data = event
        .split_once("data: ")
        .map_or(event, |(_, data)| data)
        .trim();
    let (headers, payload) = match data.parse::<Value>() {
        Ok(event) if event["type"] == "error" => (
            [
                (":message-type", "exception"),
                (":exception-type", "modelStreamErrorException"),
            ],
            error(event),
        ),
        _ => (
            [(":message-type", "event"), (":event-type", "chunk")],
            json!({"bytes": STANDARD.encode(data)}),
        ),
    };
    let mut head = Vec::new();
    for (name, value) in [(":content-type", "application/json")]
        .into_iter()
        .chain(headers)
    {
        const STRING: u8 = 7;
        head.push(name.len() as u8);
        head.extend(name.as_bytes());
        head.push(STRING);
        head.extend((value.len() as u16).to_be_bytes());
        head.extend(value.as_bytes());
    }
    let payload = payload.to_string().into_bytes();
    let lengths =
        [16 + head.len() + payload.len(), head.len()].map(|length| (length as u32).to_be_bytes());
    with_checksum([with_checksum(lengths.concat()), head, payload].concat())
}

pub fn error(anthropics: Value) -> Value {
    json!({"message": anthropics["error"]["message"]})
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(&bytes);
    bytes.extend(crc.sum().to_be_bytes());
    bytes
}
