//! Holds MCP servers to `allowedMcpServers` and `deniedMcpServers`.

use url::Url;

use crate::{
    base::wildcard::Wildcard,
    config::{
        Host,
        mcp::Transport,
        settings::{ServerPattern, Settings},
    },
    project::plugin::replace_placeholders,
};

#[derive(Default)]
pub(super) struct AllowedServers {
    /// `None` allows every server.
    allowed: Option<Vec<ServerPattern>>,
    denied: Vec<ServerPattern>,
}

impl AllowedServers {
    /// Variables come from the user's environment, so that no project's `env` changes what an entry means.
    pub fn new(host: &Host, settings: &Settings) -> Self {
        let value = |placeholder: &str| match placeholder.split_once(":-") {
            Some((name, default)) => Some(host.var(name).unwrap_or(default).to_owned()),
            None => host.var(placeholder).map(String::from),
        };
        let expand = |text: &String| replace_placeholders(text, value);
        let expanded = |pattern: &ServerPattern| match pattern {
            ServerPattern::Name(_) => pattern.clone(),
            ServerPattern::Command(words) => {
                ServerPattern::Command(words.iter().map(expand).collect())
            }
            ServerPattern::Url(url) => ServerPattern::Url(expand(url)),
        };
        let managed_only = settings.managed(|layer| layer.allow_managed_mcp_servers_only);
        let allowed = settings.allowlist(managed_only, |layer| &layer.allowed_mcp_servers);
        let denied = settings.all(|layer| &layer.denied_mcp_servers);
        Self {
            allowed: allowed.map(|list| list.iter().map(expanded).collect()),
            denied: denied.map(expanded).collect(),
        }
    }

    /// The setting that rules this server out, if any does. `name` is as it was written.
    pub fn objection(&self, name: &str, transport: &Transport) -> Option<&'static str> {
        let is_match = |pattern: &ServerPattern| matches(pattern, name, transport);
        if self.denied.iter().any(is_match) {
            return Some("deniedMcpServers");
        }
        // Anyone can give a server any name, so a name counts only where no entry says what such a server must be.
        let allowed = self.allowed.as_ref()?;
        let is_of_its_kind = |pattern: &&ServerPattern| match pattern {
            ServerPattern::Name(_) => false,
            ServerPattern::Command(_) => matches!(transport, Transport::Stdio { .. }),
            ServerPattern::Url(_) => !matches!(transport, Transport::Stdio { .. }),
        };
        let mut exact = allowed.iter().filter(is_of_its_kind).peekable();
        let is_allowed = match exact.peek() {
            Some(_) => exact.any(is_match),
            None => allowed.iter().any(is_match),
        };
        (!is_allowed).then_some("allowedMcpServers")
    }
}

fn matches(pattern: &ServerPattern, name: &str, transport: &Transport) -> bool {
    match (pattern, transport) {
        (ServerPattern::Name(wanted), _) => wanted == name,
        (ServerPattern::Command(wanted), Transport::Stdio { command, args, .. }) => wanted
            .split_first()
            .is_some_and(|(program, rest)| command.as_os_str() == &**program && rest == args),
        (ServerPattern::Url(wanted), Transport::Http { url, .. }) => {
            Url::parse(url).is_ok_and(|url| url_matches(wanted, &url))
        }
        _ => false,
    }
}

/// Part by part, so that a `*` in the host can't reach into the path.
fn url_matches(pattern: &str, url: &Url) -> bool {
    let (scheme, rest) = pattern.split_once("://").unwrap_or(("*", pattern));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, "*"));
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let authority = Wildcard::new(authority.to_ascii_lowercase().trim_end_matches('.'));
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    Wildcard::new(scheme).matches(url.scheme())
        && (authority.matches(&with_port) || url.port().is_none() && authority.matches(host))
        && Wildcard::new(path).matches(url.path().trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_matched_part_by_part() {
        for (pattern, url, expected) in [
            (
                "https://mcp.example.com",
                "https://MCP.example.com./a/b",
                true,
            ),
            ("https://*.example.com/*", "https://a.example.com/", true),
            ("http://localhost:*/*", "http://localhost:81/a", true),
            ("*://example.com/api/*", "http://example.com/api/a", true),
            (
                "https://*.example.com/*",
                "https://other.invalid/.example.com/",
                false,
            ),
            (
                "https://example.com/*",
                "https://example.com@other.invalid/",
                false,
            ),
            (
                "https://example.com/api/*",
                "https://example.com/API/a",
                false,
            ),
            ("https://example.com/*", "https://example.com:8443/", false),
        ] {
            assert_eq!(
                url_matches(pattern, &url.parse().unwrap()),
                expected,
                "{pattern} {url}"
            );
        }
    }
}
