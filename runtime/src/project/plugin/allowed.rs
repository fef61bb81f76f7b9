//! Holds plugins to the sources that an administrator allows.

use std::path::Path;

use super::PluginError;
use crate::{
    base::{path::resolve, wildcard::Wildcard},
    config::{
        Base, Host, Location,
        settings::{MarketplacePattern, Settings},
    },
};

/// Whether a managed setting limits where plugins come from.
pub(super) fn limits_sources(settings: &Settings) -> bool {
    let mut managed = settings.layers_that_count(true);
    managed.any(|layer| {
        layer.strict_known_marketplaces.is_some() || !layer.blocked_marketplaces.is_empty()
    })
}

/// Refuses a marketplace, or a plugin that comes from none, at a place that the managed settings rule out.
pub(super) fn check_source(
    host: &Host,
    settings: &Settings,
    location: &Location,
) -> Result<(), PluginError> {
    let is_in = |list: &Vec<MarketplacePattern>| list.iter().any(|it| matches(it, location, host));
    for layer in settings.layers_that_count(true) {
        let known = layer.strict_known_marketplaces.as_ref();
        let key = if is_in(&layer.blocked_marketplaces) {
            "blockedMarketplaces"
        } else if known.is_some_and(|list| !is_in(list)) {
            "strictKnownMarketplaces"
        } else {
            continue;
        };
        return Err(PluginError::Forbidden {
            what: location.to_string(),
            key,
        });
    }
    Ok(())
}

fn matches(pattern: &MarketplacePattern, location: &Location, host: &Host) -> bool {
    let is_match =
        |regex: &str, text: &str| regex::Regex::new(regex).is_ok_and(|regex| regex.is_match(text));
    let folder = |path: &Path| resolve(&host.workspace.join(path).join(&location.subfolder));
    match (pattern, &location.base) {
        (
            MarketplacePattern::Git {
                url: wanted,
                reference: wanted_reference,
                path,
            },
            Base::Git { url, reference },
        ) => {
            Wildcard::new(&repository(wanted)).matches(&repository(url))
                && (wanted_reference.is_none() || wanted_reference == reference)
                && path.as_ref().is_none_or(|path| *path == location.subfolder)
        }
        (MarketplacePattern::HostPattern { host_pattern }, Base::Git { url, .. }) => is_match(
            host_pattern,
            repository(url).split('/').next().unwrap_or_default(),
        ),
        (MarketplacePattern::Directory { path }, Base::Folder(dir)) => resolve(path) == folder(dir),
        (MarketplacePattern::PathPattern { path_pattern }, Base::Folder(dir)) => {
            is_match(path_pattern, &folder(dir).to_string_lossy())
        }
        _ => false,
    }
}

/// `HOST/PATH`, which is the same over https and ssh. `owner/name` is on GitHub.
fn repository(url: &str) -> String {
    let with_scheme = match url.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => url.to_owned(),
        Some((host, path)) => format!("ssh://{host}/{path}"),
        None => format!("https://github.com/{url}"),
    };
    let Ok(parsed) = url::Url::parse(&with_scheme) else {
        return url.to_owned();
    };
    let path = parsed.path().trim_end_matches('/').trim_end_matches(".git");
    format!("{}{path}", parsed.host_str().unwrap_or_default()).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repository_is_the_same_however_it_is_reached() {
        let host = Host::new(Path::new("/"), [("HOME".into(), "/".into())]).unwrap();
        let acme = json!({"source": "github", "repo": "acme/*"});
        let pinned =
            json!({"source": "git", "url": "https://git.example.com/a/b.git", "ref": "v1"});
        let by_host = json!({"source": "hostPattern", "hostPattern": "^git\\.example\\.com$"});
        for (pattern, location, expected) in [
            (&acme, "acme/ops", true),
            (&acme, "git@github.com:Acme/ops.git#main", true),
            (&acme, "https://github.com/acme/../other/ops", false),
            (&acme, "https://github.com@example.com/acme/ops", false),
            (&pinned, "ssh://git@git.example.com/a/b#v1", true),
            (&pinned, "https://git.example.com/a/b", false),
            (&by_host, "git@git.example.com:a/b", true),
            (&by_host, "./git.example.com", false),
            (&json!({"source": "npm", "package": "a"}), "acme/ops", false),
        ] {
            let pattern = serde_json::from_value(pattern.clone()).unwrap();
            assert_eq!(
                matches(&pattern, &location.parse().unwrap(), &host),
                expected,
                "{location}"
            );
        }
    }
}
