//! A request as it came, and the same in terms that no API owns.

use std::{collections::HashMap, fmt};

use serde_json::{Value, value::RawValue};

use crate::{Api, http::Incoming};

#[derive(Clone)]
pub struct Request {
    /// Its place among the server's requests, from 0.
    pub index: usize,
    pub api: Api,
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub json: Value,
    pub model: String,
    pub system: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The user's and the model's turns alternate.
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub from_model: bool,
    pub text: String,
    /// Each call's name, and its arguments as JSON text.
    pub calls: Vec<(String, String)>,
    pub results: Vec<ToolResult>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub text: String,
    /// Only Anthropic Messages has this flag.
    pub is_error: bool,
}

impl Request {
    pub(crate) fn read(
        api: Api,
        Incoming {
            path,
            headers,
            body,
            ..
        }: Incoming,
        skims: bool,
    ) -> Self {
        let json = if skims {
            without_conversation(&body)
        } else {
            serde_json::from_slice(&body)
        };
        let json: Value = json.unwrap_or_default();
        let mut system = text_of(&json["system"]) + &text_of(&json["instructions"]);
        let mut messages: Vec<Message> = Vec::new();
        for item in list(&json["messages"]).iter().chain(list(&json["input"])) {
            if messages.is_empty() && (item["role"] == "system" || item["role"] == "developer") {
                system += &text_of(&item["content"]);
                continue;
            }
            let from_model = item["role"] == "assistant"
                || item["type"] == "function_call"
                || item["type"] == "reasoning";
            if messages
                .last()
                .is_none_or(|last| last.from_model != from_model)
            {
                messages.push(Message {
                    from_model,
                    ..Message::default()
                });
            }
            messages.last_mut().unwrap().add(item);
        }
        let tools = list(&json["tools"])
            .iter()
            .map(|tool| text_of(&tool.get("function").unwrap_or(tool)["name"]));
        let tools = tools.collect();
        let model = text_of(&json["model"]);
        Self {
            index: 0,
            api,
            path,
            headers,
            body,
            json,
            model,
            system,
            tools,
            messages,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub fn is_judge(&self) -> bool {
        self.offers("Verdict")
    }

    /// How many replies the model has given in this conversation.
    pub fn turn(&self) -> usize {
        self.messages
            .iter()
            .filter(|message| message.from_model)
            .count()
    }

    /// The system prompt and every message, with calls and results.
    pub fn text(&self) -> String {
        self.messages
            .iter()
            .fold(self.system.clone(), |text, message| {
                format!("{text}\n{message}")
            })
    }

    /// What is new since the model's last reply: tool results, then text.
    pub fn latest(&self) -> String {
        self.messages
            .last()
            .map(Message::to_string)
            .unwrap_or_default()
    }

    /// The results of the calls in the model's last reply.
    pub fn results(&self) -> &[ToolResult] {
        self.messages.last().map_or(&[], |message| &message.results)
    }

    /// The result of the first call in the model's last reply.
    #[track_caller]
    pub fn result(&self) -> &ToolResult {
        assert!(
            !self.results().is_empty(),
            "expected a tool result\n{self:?}"
        );
        &self.results()[0]
    }

    pub fn contains(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    #[track_caller]
    pub fn has(&self, text: &str) -> &Self {
        assert!(self.contains(text), "expected {text:?}\n{self:?}");
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.contains(text), "expected no {text:?}\n{self:?}");
        self
    }

    #[track_caller]
    pub fn latest_has(&self, text: &str) -> &Self {
        assert!(
            self.latest().contains(text),
            "expected {text:?} in the last message\n{self:?}"
        );
        self
    }
}

impl Message {
    fn add(&mut self, item: &Value) {
        let result = |content: &Value, is_error| ToolResult {
            text: text_of(content),
            is_error,
        };
        let call = |call: &Value| (text_of(&call["name"]), text_of(&call["arguments"]));
        match item["type"].as_str().or(item["role"].as_str()) {
            Some("function_call") => self.calls.push(call(item)),
            Some("function_call_output") => self.results.push(result(&item["output"], false)),
            Some("tool") => self.results.push(result(&item["content"], false)),
            _ => {
                let text = text_of(&item["content"]);
                if !self.text.is_empty() && !text.is_empty() {
                    self.text.push('\n');
                }
                self.text += &text;
                self.calls.extend(
                    list(&item["tool_calls"])
                        .iter()
                        .map(|entry| call(&entry["function"])),
                );
                for block in list(&item["content"]) {
                    match block["type"].as_str() {
                        Some("tool_use") => self
                            .calls
                            .push((text_of(&block["name"]), block["input"].to_string())),
                        Some("tool_result") => self
                            .results
                            .push(result(&block["content"], block["is_error"] == true)),
                        _ => {}
                    }
                }
            }
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.results
            .iter()
            .try_for_each(|result| writeln!(f, "{}", result.text))?;
        f.write_str(&self.text)?;
        self.calls
            .iter()
            .try_for_each(|(name, arguments)| write!(f, "\n{name} {arguments}"))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "request {} to {}, with {:?}\n--- system\n{}",
            self.index, self.model, self.tools, self.system
        )?;
        self.messages.iter().try_for_each(|message| {
            writeln!(
                f,
                "--- {}\n{message}",
                if message.from_model { "model" } else { "user" }
            )
        })
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a string, or a list of blocks of which some have text.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        _ => list(content)
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

fn without_conversation(body: &[u8]) -> serde_json::Result<Value> {
    let fields: HashMap<&str, &RawValue> = serde_json::from_slice(body)?;
    let wanted = fields
        .into_iter()
        .filter(|(name, _)| !["messages", "input"].contains(name));
    wanted
        .map(|(name, raw)| Ok((name, serde_json::from_str::<Value>(raw.get())?)))
        .collect()
}
