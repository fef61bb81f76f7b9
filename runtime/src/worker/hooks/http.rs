//! Hooks that post the event to an address.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;
use url::{Position, Url};

use super::answer::Answer;
use crate::{
    base::wildcard::Wildcard,
    config::{
        hooks::{EventName, Http},
        settings::Settings,
    },
    system::{net, process::Processes},
};

const LARGEST_BODY: usize = 1 << 20;

/// The settings that narrow HTTP hooks. `None` means that no file sets the list.
#[derive(Default)]
pub(super) struct HttpLimits {
    urls: Option<Vec<String>>,
    variables: Option<Vec<String>>,
}

impl HttpLimits {
    pub fn new(settings: &Settings) -> Self {
        Self {
            urls: settings.strictest_allowlist(|layer| &layer.allowed_http_hook_urls),
            variables: settings.strictest_allowlist(|layer| &layer.http_hook_allowed_env_vars),
        }
    }

    fn allows(&self, url: &Url) -> bool {
        self.urls
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(|pattern| covers(pattern, url)))
    }
}

/// A `*` in the host stays in the host, so `https://*.example.com/*` is not met by a path that holds the name.
fn covers(pattern: &str, url: &Url) -> bool {
    let host_start = pattern.find("://").map_or(0, |scheme| scheme + 3);
    let (origin, path) = match pattern[host_start..].find('/') {
        Some(slash) => pattern.split_at(host_start + slash),
        None if pattern == "*" => return true,
        None => (pattern, "*"),
    };
    let url_origin = &url[..Position::BeforePath];
    // With as many on both sides, no star has matched one.
    let separators = |text: &str| text.matches(['/', '@']).count();
    separators(origin) == separators(url_origin)
        && Wildcard::new(origin).matches(url_origin)
        && Wildcard::new(path).matches(&url[Position::BeforePath..])
}

/// A webhook's path is its password, so only the origin is ever shown.
pub(super) fn public_part(url: &str) -> String {
    Url::parse(url).map_or_else(
        |_| url.split('/').next().unwrap_or_default().to_owned(),
        |url| url.origin().ascii_serialization(),
    )
}

pub(super) async fn post(
    hook: &Http,
    event: EventName,
    input: &Json,
    limits: &HttpLimits,
    processes: &Processes,
) -> Result<Answer, String> {
    let variable = |name: &str| {
        let listed = |list: &Vec<String>| list.iter().any(|listed| listed == name);
        let allowed =
            listed(&hook.allowed_env_vars) && limits.variables.as_ref().is_none_or(listed);
        allowed.then(|| processes.var(name)).flatten()
    };
    let url = Url::parse(&expand(&hook.url, variable)).map_err(|cause| {
        format!(
            "its `url` is not valid ({cause}); a variable in it must be set and listed in `allowedEnvVars`"
        )
    })?;
    if !limits.allows(&url) {
        return Err("its `url` is not in the settings' `allowedHttpHookUrls`".into());
    }
    let client = net::client(&url, |name| processes.var(name))
        .map_err(|cause| cause.to_string())?
        .build()
        .map_err(describe)?;
    let request = client.post(url).json(input);
    let request = hook.headers.iter().fold(request, |request, (name, value)| {
        request.header(name, expand(value, variable))
    });
    let mut response = request.send().await.map_err(describe)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_BODY {
            return Err("its answer is longer than 1 MB".into());
        }
    }
    let body = String::from_utf8_lossy(&body);
    Ok(Answer::from_output(event, &processes.masker().mask(&body)))
}

/// Replaces `$NAME` and `${NAME}`. A variable without a value becomes empty.
fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(\{[A-Za-z0-9_]+\}|[A-Z_][A-Z0-9_]*)").expect("a valid pattern")
    });
    let value =
        |found: &Captures<'_>| variable(found[1].trim_matches(['{', '}'])).unwrap_or_default();
    REFERENCE.replace_all(text, value).into_owned()
}

fn describe(error: reqwest::Error) -> String {
    format!(
        "its request failed: {}",
        net::root_cause(&error.without_url())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_in_the_host_does_not_reach_into_the_path() {
        for (pattern, url, expected) in [
            (
                "https://hooks.example.com/*",
                "https://hooks.example.com/a/b",
                true,
            ),
            ("https://*.example.com/*", "https://a.example.com/x", true),
            (
                "https://*.example.com/*",
                "https://other.test/.example.com/x",
                false,
            ),
            ("http://localhost:*", "http://localhost:8080/x", true),
            (
                "http://localhost:*",
                "http://localhost:1@other.test/x",
                false,
            ),
            ("https://example.com/a", "https://example.com/ab", false),
        ] {
            assert_eq!(
                covers(pattern, &Url::parse(url).unwrap()),
                expected,
                "{pattern} {url}"
            );
        }
    }
}
