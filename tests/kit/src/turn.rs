//! What the scripted model does with one request.

use std::time::Duration;

use serde_json::{Value, json};

/// One reply, or one fault.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Turn {
    pub(crate) parts: Vec<Part>,
    pub(crate) stop: Stop,
    pub(crate) delivery: Delivery,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) tokens: Option<(u64, u64)>,
    pub(crate) cached: u64,
}

#[derive(Debug, Clone)]
pub(crate) enum Part {
    Text(String),
    Reasoning(String),
    Call { name: String, arguments: String },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Stop {
    #[default]
    Finished,
    Length,
    Refused,
    Paused,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum Delivery {
    #[default]
    Whole,
    Status {
        code: u16,
        message: String,
    },
    Json {
        code: u16,
        body: Value,
    },
    Slow(Duration),
    Overflow,
    Raw(String),
    Silence,
    Pings,
    Stall,
    Cut,
    Error(String),
}

pub fn text(text: &str) -> Turn {
    part(Part::Text(text.into()))
}

/// A reasoning block. Its signature, where the API has one, is `signed:` and the text.
pub fn reasoning(text: &str) -> Turn {
    part(Part::Reasoning(text.into()))
}

pub fn call(name: &str, input: Value) -> Turn {
    raw_call(name, &input.to_string())
}

/// A call whose arguments need not be JSON.
pub fn raw_call(name: &str, arguments: &str) -> Turn {
    part(Part::Call {
        name: name.into(),
        arguments: arguments.into(),
    })
}

pub fn bash(command: &str) -> Turn {
    call("Bash", json!({"command": command}))
}

pub fn read(path: &str) -> Turn {
    call("Read", json!({"file_path": path}))
}

pub fn write(path: &str, content: &str) -> Turn {
    call("Write", json!({"file_path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    call(
        "Edit",
        json!({"file_path": path, "old_string": old, "new_string": new}),
    )
}

pub fn done(summary: &str) -> Turn {
    call("FinishStep", json!({"status": "done", "summary": summary}))
}

pub fn done_with(outputs: Value) -> Turn {
    call(
        "FinishStep",
        json!({"status": "done", "summary": "Done.", "outputs": outputs}),
    )
}

pub fn blocked(summary: &str) -> Turn {
    call(
        "FinishStep",
        json!({"status": "blocked", "summary": summary}),
    )
}

pub fn skipped(summary: &str) -> Turn {
    call(
        "FinishStep",
        json!({"status": "skipped", "summary": summary}),
    )
}

/// A judge's answer.
pub fn verdict(holds: bool, reason: &str) -> Turn {
    call("Verdict", json!({"holds": holds, "reason": reason}))
}

/// The provider declines to answer, with HTTP 200.
pub fn refusal() -> Turn {
    Turn {
        stop: Stop::Refused,
        ..Turn::default()
    }
}

/// An HTTP error, with a body in the API's own shape.
pub fn status(code: u16, message: &str) -> Turn {
    Turn::default().delivered(Delivery::Status {
        code,
        message: message.into(),
    })
}

/// An HTTP error with exactly this body.
pub fn status_with(code: u16, body: Value) -> Turn {
    Turn::default().delivered(Delivery::Json { code, body })
}

/// A stream of exactly these server-sent events.
pub fn raw_events(events: impl IntoIterator<Item = Value>) -> Turn {
    raw_stream(&String::from_iter(
        events.into_iter().map(|event| format!("data: {event}\n\n")),
    ))
}

/// The error that each API gives when a conversation no longer fits.
pub fn overflow() -> Turn {
    Turn::default().delivered(Delivery::Overflow)
}

/// HTTP 200 with exactly this body.
pub fn raw_stream(body: &str) -> Turn {
    Turn::default().delivered(Delivery::Raw(body.into()))
}

/// No answer at all, until the client hangs up.
pub fn silence() -> Turn {
    Turn::default().delivered(Delivery::Silence)
}

/// A stream that starts and then holds nothing but keep-alives.
pub fn pings() -> Turn {
    Turn::default().delivered(Delivery::Pings)
}

fn part(part: Part) -> Turn {
    Turn {
        parts: vec![part],
        ..Turn::default()
    }
}

impl Turn {
    /// Adds another turn's text and calls to this reply.
    pub fn and(mut self, other: Turn) -> Self {
        self.parts.extend(other.parts);
        self.tokens = other.tokens.or(self.tokens);
        self
    }

    /// Uncached input tokens and output tokens. By default, each is a quarter of the bytes.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self {
            tokens: Some((input, output)),
            ..self
        }
    }

    /// Tokens read from the cache, beside the input tokens.
    pub fn cached(self, tokens: u64) -> Self {
        Self {
            cached: tokens,
            ..self
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The reply ends because it reached the output limit.
    pub fn at_limit(self) -> Self {
        Self {
            stop: Stop::Length,
            ..self
        }
    }

    /// The reply ends with Anthropic's `pause_turn`.
    pub fn paused(self) -> Self {
        Self {
            stop: Stop::Paused,
            ..self
        }
    }

    /// Once its first part has begun, the stream holds nothing but keep-alives for this long.
    pub fn slowly(self, time: Duration) -> Self {
        self.delivered(Delivery::Slow(time))
    }

    /// The stream closes before its final events.
    pub fn cut(self) -> Self {
        self.delivered(Delivery::Cut)
    }

    /// The stream stays open and silent in place of its final events.
    pub fn stall(self) -> Self {
        self.delivered(Delivery::Stall)
    }

    /// A server error arrives in place of the final events.
    pub fn then_error(self, message: &str) -> Self {
        self.delivered(Delivery::Error(message.into()))
    }

    fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }
}
