//! The floor's talk with the scripted model: the shortest requests that the API takes, over one bare connection.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct Model {
    connection: BufReader<TcpStream>,
    /// The conversation, as the items of a JSON list.
    messages: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "tool_use")]
pub struct Call {
    id: String,
    name: String,
    pub input: Value,
}

#[derive(Deserialize)]
struct Event {
    content_block: Option<Call>,
    #[serde(default)]
    delta: Delta,
}

#[derive(Default, Deserialize)]
struct Delta {
    partial_json: Option<String>,
}

impl Model {
    pub fn at(url: &str) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            connection: BufReader::new(stream),
            messages: String::new(),
        }
    }

    pub fn start_over(&mut self) {
        self.messages = json!({"role": "user", "content": "Go on."}).to_string();
    }

    pub fn tell(&mut self, call: &Call, output: &str) {
        let result = json!({"type": "tool_result", "tool_use_id": call.id, "content": output});
        let asked = json!({"role": "assistant", "content": [call]});
        let answered = json!({"role": "user", "content": [result]});
        self.messages += &format!(",{asked},{answered}");
    }

    /// The calls in the next reply.
    pub fn ask(&mut self) -> Vec<Call> {
        let tools = r#"[{"name":"Bash"},{"name":"FinishStep"}]"#;
        let messages = &self.messages;
        let body = format!(r#"{{"stream":true,"tools":{tools},"messages":[{messages}]}}"#);
        let length = body.len();
        let request =
            format!("POST /v1/messages HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}");
        let socket = self.connection.get_mut();
        socket.write_all(request.as_bytes()).unwrap();

        let mut lines = (&mut self.connection).lines().map(Result::unwrap);
        assert!(lines.next().unwrap().contains(" 200 "));
        let mut calls: Vec<(Call, String)> = Vec::new();
        // The last chunk is empty, and a blank line follows it.
        for line in lines.by_ref().take_while(|line| line != "0") {
            let Some(data) = line.strip_prefix("data: ") else {
                continue;
            };
            let event: Event = serde_json::from_str(data).unwrap();
            calls.extend(event.content_block.map(|call| (call, String::new())));
            if let Some(part) = event.delta.partial_json {
                calls.last_mut().unwrap().1 += &part;
            }
        }
        lines.next().unwrap();
        let with_input = |(call, input): (Call, String)| Call {
            input: serde_json::from_str(&input).unwrap(),
            ..call
        };
        calls.into_iter().map(with_input).collect()
    }
}
