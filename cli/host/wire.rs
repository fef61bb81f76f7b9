//! What the daemon and its clients say to each other: a line of JSON for each message.

use std::{
    io::{self, BufRead, Write},
    os::unix::net,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillrun_runtime::record::Values;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
};

use super::{answer::Answer, event::Event, form::Form, record::Address, start::Opening};

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The first request, from the hook that started the daemon.
    Open(Opening),
    Hook(Event),
    /// From the MCP server. `call` is the host's id for the call.
    Finish {
        call: String,
        input: Values,
    },
    /// Interrupts the run. With `if_idle`, only while it waits for the model.
    Release {
        if_idle: bool,
    },
}

/// Only a `Finish` gets more than one, and it answers each `Form` with the field's value, if there is one.
#[derive(Serialize, Deserialize)]
pub enum Response {
    Hook(Answer),
    Progress(String),
    Form(Form),
    /// The tool's reply.
    Finished(Result<String, String>),
    /// The daemon has nothing to say: the run has ended, or the call is of another conversation.
    Nothing,
}

/// Makes one request, without the async runtime that a hook has no time to start. None if no daemon answers.
pub fn ask(address: &Address, request: &Request) -> Option<Response> {
    let mut stream = net::UnixStream::connect(address.socket()).ok()?;
    stream.write_all(&line(request).ok()?).ok()?;
    let mut text = String::new();
    io::BufReader::new(stream).read_line(&mut text).ok()?;
    serde_json::from_str(&text).ok()
}

pub struct Connection {
    lines: Lines<BufReader<OwnedReadHalf>>,
    writer: OwnedWriteHalf,
}

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self {
            lines: BufReader::new(reader).lines(),
            writer,
        }
    }

    /// None once the other end has gone. Nothing is lost if the future is dropped.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.lines.next_line().await.ok()??).ok()
    }

    /// If the other end has gone, the next `receive` says so.
    pub async fn send(&mut self, message: &impl Serialize) {
        if let Ok(line) = line(message) {
            let _ = self.writer.write_all(&line).await;
        }
    }
}

fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
