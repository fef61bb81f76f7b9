//! What a service says is left of its rate limits.

use std::{fmt, path::PathBuf, time::Duration};

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use crate::{
    base::{
        file::{read_optional, replace_private, short_hash},
        text::tokens,
    },
    config::Host,
};

/// Each resource's three headers, with `*` for "limit", "remaining" or "reset".
const HEADERS: [(Resource, &str); 7] = [
    (Resource::Requests, "anthropic-ratelimit-requests-*"),
    (Resource::Tokens, "anthropic-ratelimit-tokens-*"),
    (Resource::InputTokens, "anthropic-ratelimit-input-tokens-*"),
    (
        Resource::OutputTokens,
        "anthropic-ratelimit-output-tokens-*",
    ),
    (Resource::Requests, "x-ratelimit-*-requests"),
    (Resource::Tokens, "x-ratelimit-*-tokens"),
    (Resource::Requests, "x-ratelimit-*"),
];

/// One rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub resource: Resource,
    pub remaining: u64,
    pub limit: Option<u64>,
    pub reset: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Requests,
    Tokens,
    InputTokens,
    OutputTokens,
}

/// All the limits that one response named.
#[derive(Debug, Serialize, Deserialize)]
pub struct QuotaReport {
    pub seen: Timestamp,
    pub quotas: Vec<Quota>,
}

impl QuotaReport {
    pub(super) fn in_headers(headers: &HeaderMap) -> Option<Self> {
        if !headers
            .keys()
            .any(|name| name.as_str().contains("ratelimit"))
        {
            return None;
        }
        let seen = Timestamp::now();
        let quota = |(resource, pattern): (Resource, &str)| {
            let header = |part| headers.get(pattern.replace('*', part))?.to_str().ok();
            // Azure gives a limit of -1 or 0 where it has nothing to say.
            let limit = header("limit").map(|text| text.parse().ok().filter(|&limit| limit > 0));
            (limit != Some(None)).then_some(Quota {
                resource,
                remaining: header("remaining")?.parse().ok()?,
                limit: limit.flatten(),
                reset: header("reset").and_then(|text| reset_time(text, seen)),
            })
        };
        let quotas: Vec<_> = HEADERS.into_iter().filter_map(quota).collect();
        (!quotas.is_empty()).then_some(Self { seen, quotas })
    }

    /// The quota with the smallest share left. Of two that are spent, the one that comes back later.
    pub(super) fn tightest(&self) -> Option<Quota> {
        let order = |a: &Quota, b: &Quota| {
            a.share_left()
                .total_cmp(&b.share_left())
                .then(b.reset.cmp(&a.reset))
        };
        self.quotas.iter().copied().min_by(order)
    }

    /// How long a refused request must wait. A quota with plenty left is not what refused it.
    pub(super) fn wait(&self) -> Option<Duration> {
        let reset = self.tightest().filter(Quota::is_low)?.reset?;
        reset.duration_since(self.seen).try_into().ok()
    }
}

impl Quota {
    /// Whether less than a tenth is left.
    pub fn is_low(&self) -> bool {
        self.share_left() < 0.1
    }

    fn share_left(&self) -> f64 {
        self.remaining as f64 / self.limit.unwrap_or(self.remaining).max(1) as f64
    }
}

/// "12.0k of 80.0k input tokens left"
impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let limit = self.limit.map(|limit| format!(" of {}", tokens(limit)));
        let resource = match self.resource {
            Resource::Requests => "requests",
            Resource::Tokens => "tokens",
            Resource::InputTokens => "input tokens",
            Resource::OutputTokens => "output tokens",
        };
        write!(
            f,
            "{}{} {resource} left",
            tokens(self.remaining),
            limit.unwrap_or_default()
        )
    }
}

/// Services write a time, a wait such as `6m0s`, or a number of seconds or milliseconds from now or from 1970.
fn reset_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let wait = match text.parse::<f64>() {
        Ok(ms @ 1e12..) => return Timestamp::from_millisecond(ms as i64).ok(),
        Ok(seconds @ 1e9..) => return Timestamp::from_second(seconds as i64).ok(),
        Ok(seconds) => SignedDuration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse().ok(),
    };
    wait.map_or_else(|| text.parse().ok(), |wait| now.checked_add(wait).ok())
}

/// The last report for one model at one address. It lets `doctor` tell without calling the model.
pub(super) struct QuotaFile {
    dir: PathBuf,
    path: PathBuf,
}

impl QuotaFile {
    pub fn new(host: &Host, model: &str, endpoint: &Endpoint) -> Self {
        let dir = host.state_dir().join("quotas");
        let name = short_hash(format!("{model} {}", endpoint.origin()).as_bytes());
        Self {
            path: dir.join(format!("{name}.json")),
            dir,
        }
    }

    pub fn read(&self) -> Option<QuotaReport> {
        serde_json::from_str(&read_optional(&self.path).ok()??).ok()
    }

    pub fn write(&self, report: &QuotaReport) -> std::io::Result<()> {
        fs_err::create_dir_all(&self.dir)?;
        replace_private(&self.path, &serde_json::to_vec(report)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_services_way_to_write_a_reset_is_read() {
        let now: Timestamp = "2027-01-02T10:00:00Z".parse().unwrap();
        let later = now + SignedDuration::from_secs(90);
        let epoch = [
            later.as_second().to_string(),
            later.as_millisecond().to_string(),
        ];
        for text in [
            "2027-01-02T10:01:30Z",
            "1m30s",
            "1m30.0s",
            "90000ms",
            "90",
            &epoch[0],
            &epoch[1],
        ] {
            assert_eq!(reset_time(text, now), Some(later), "{text}");
        }
        for text in ["soon", "NaN", "1e300", ""] {
            assert_eq!(reset_time(text, now), None, "{text}");
        }
    }
}
