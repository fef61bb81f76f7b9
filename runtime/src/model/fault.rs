//! Why a request failed, and whether sending it again could help.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{ModelErrorKind, ModelErrorKind::*};
use crate::base::text::one_line;

const MESSAGE_CHARS: usize = 600;

/// How providers word a prompt that is too long, since few give it a code.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "input is too long",
    "maximum context length",
    "exceeds the context window",
    "exceed context limit",
    "context size has been exceeded",
    "prompt exceeds max length",
    "exceeds the maximum number of tokens",
    "maximum prompt length",
    "reduce the length of the messages",
    "exceeded model token limit",
    "context window exceeds limit",
    "exceeds the context length",
];

const BILLING: &[&str] = &[
    "billing_error",
    "insufficient_quota",
    "credit balance",
    "insufficient balance",
    "spend_limit_reached",
    "_spend_limit_exceeded",
    "_usage_limit_exceeded",
    "credit_balance_exhausted",
    "specified api usage limits",
];

/// The codes with which a service declines a prompt for what it says.
const REFUSAL: &[&str] = &[
    "\"bio_policy\"",
    "\"cyber_policy\"",
    "\"misalignment_policy_violation\"",
    "\"content_policy_violation\"",
    "\"content_filter\"",
];

/// Bedrock's word for a daily quota. It names no time.
const DAILY_QUOTA: &[&str] = &["too many tokens per day"];

#[derive(Debug)]
pub struct Fault {
    pub kind: ModelErrorKind,
    pub message: String,
    pub transient: bool,
    /// The wait that the service asked for.
    pub retry_after: Option<Duration>,
    /// The HTTP status, or the one that an error in a stream stands for. 0 if there is none.
    pub status: u16,
    /// All that the service said, in lower case.
    pub said: String,
}

impl Fault {
    /// The connection or the stream broke.
    pub fn broken(message: impl Into<String>) -> Self {
        Self {
            kind: ServerError,
            message: message.into(),
            transient: true,
            retry_after: None,
            status: 0,
            said: String::new(),
        }
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self {
            kind: Unknown,
            transient: false,
            ..Self::broken(message)
        }
    }

    /// No credential could be had.
    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self {
            kind: AuthenticationFailed,
            ..Self::lasting(message)
        }
    }

    /// A reply stopped at the end of the window, which is then smaller than was thought.
    pub fn window_filled() -> Self {
        Self {
            kind: ContextOverflow,
            ..Self::lasting("the reply reached the end of the context window")
        }
    }

    /// An error inside a stream that began with HTTP 200.
    pub fn in_stream(error: &Value) -> Self {
        let status = match error["type"].as_str().or(error["code"].as_str()) {
            Some("overloaded_error" | "serviceUnavailableException") => 529,
            Some("rate_limit_error" | "rate_limit_exceeded" | "throttlingException") => 429,
            Some("invalid_request_error" | "invalid_prompt" | "validationException") => 400,
            Some("authentication_error" | "permission_error" | "accessDeniedException") => 401,
            _ => error["code"]
                .as_u64()
                .filter(|code| (400..600).contains(code))
                .map_or(500, |code| code as u16),
        };
        let text = error.to_string();
        Self::classified(
            status,
            &text,
            format!(
                "the reply broke off: {}",
                message_of(error).unwrap_or(&text)
            ),
        )
    }

    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let json = serde_json::from_str(body).unwrap_or_default();
        let message = match header("location").filter(|_| (300..400).contains(&status)) {
            Some(location) => {
                format!("HTTP {status}: redirects are not followed; this one leads to {location}")
            }
            None => format!("HTTP {status}: {}", message_of(&json).unwrap_or(body)),
        };
        // OpenRouter's budget for the requests in flight, which passes.
        let is_passing = status == 402 && header("retry-after").is_some();
        let fault = Self::classified(if is_passing { 429 } else { status }, body, message);
        let seconds = |text: &str, unit: f64| {
            let number = text.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
            Some(Duration::try_from_secs_f64(number * unit).unwrap_or(Duration::MAX))
        };
        let date = |text| {
            let wait = DateTimeParser::new()
                .parse_timestamp(text)
                .ok()?
                .duration_since(Timestamp::now());
            Some(wait.try_into().unwrap_or_default())
        };
        Self {
            transient: header("x-should-retry")
                .and_then(|text| text.parse().ok())
                .filter(|_| fault.kind != BillingError)
                .unwrap_or(fault.transient),
            retry_after: header("retry-after-ms")
                .and_then(|text| seconds(text, 0.001))
                .or_else(|| {
                    header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text)))
                }),
            ..fault
        }
    }

    fn classified(status: u16, body: &str, message: String) -> Self {
        let body = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        let kind = match status {
            _ if status == 402 || says(BILLING) => BillingError,
            429 => RateLimit,
            _ if status == 413 || says(OVERFLOW) => ContextOverflow,
            401 | 403 => AuthenticationFailed,
            404 => ModelNotFound,
            503 | 529 => Overloaded,
            408 | 409 | 500.. => ServerError,
            400.. => InvalidRequest,
            _ => Unknown,
        };
        Self {
            kind,
            message,
            transient: matches!(kind, RateLimit | Overloaded | ServerError) && !says(DAILY_QUOTA),
            retry_after: None,
            status,
            said: body,
        }
    }

    /// `phrases` are in lower case.
    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.said.contains(phrase))
    }

    /// The service works, and has declined. Asking again or elsewhere would be to go round that.
    pub fn is_refusal(&self) -> bool {
        self.says(REFUSAL)
    }

    pub fn without(mut self, secrets: &[String]) -> Self {
        // A short key is a placeholder for a local server, and may be part of any word.
        for secret in secrets.iter().filter(|secret| secret.len() >= 8) {
            self.message = self.message.replace(secret, "[key]");
        }
        self
    }

    /// The message, short and on one line.
    pub fn text(&self) -> String {
        one_line(&self.message, MESSAGE_CHARS)
    }
}

fn message_of(error: &Value) -> Option<&str> {
    [
        &error["error"]["message"],
        &error[0]["error"]["message"],
        &error["error"],
        &error["message"],
        &error["detail"],
        error,
    ]
    .into_iter()
    .find_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(status: u16, headers: &[(&'static str, &str)], body: &str) -> Fault {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Fault::of_response(status, &headers.collect(), body)
    }

    #[test]
    fn only_what_may_pass_is_tried_again() {
        for (status, body, kind, transient) in [
            (529, "", Overloaded, true),
            (502, "<html>Bad Gateway</html>", ServerError, true),
            (408, "", ServerError, true),
            (429, "", RateLimit, true),
            (
                429,
                r#"{"error":{"code":"insufficient_quota"}}"#,
                BillingError,
                false,
            ),
            (
                400,
                r#"{"error":{"type":"exceed_context_size_error"}}"#,
                ContextOverflow,
                false,
            ),
            (
                400,
                "This model's maximum context length is 4096",
                ContextOverflow,
                false,
            ),
            (400, "", InvalidRequest, false),
            (401, "", AuthenticationFailed, false),
            (307, "", Unknown, false),
        ] {
            let fault = fault(status, &[], body);
            assert_eq!(
                (fault.kind, fault.transient),
                (kind, transient),
                "{status} {body}"
            );
        }
        assert!(fault(400, &[("x-should-retry", "true")], "").transient);
        assert!(!fault(500, &[("x-should-retry", "false")], "").transient);
    }

    #[test]
    fn a_wait_is_milliseconds_seconds_or_a_date() {
        let wait = |headers: &[_]| fault(429, headers, "").retry_after;
        assert_eq!(
            wait(&[("retry-after", "9"), ("retry-after-ms", "250")]),
            Some(Duration::from_millis(250))
        );
        assert_eq!(
            wait(&[("retry-after", "1.5")]),
            Some(Duration::from_millis(1500))
        );
        assert_eq!(
            wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]),
            Some(Duration::ZERO)
        );
        assert!(
            wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")])
                > Some(Duration::from_secs(1 << 30))
        );
        assert_eq!(wait(&[("retry-after", "1e300")]), Some(Duration::MAX));
        for nonsense in ["-1", "NaN", "soon"] {
            assert_eq!(wait(&[("retry-after", nonsense)]), None);
        }
    }
}
