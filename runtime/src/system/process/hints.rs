//! Guesses whether a command failed for want of something that was kept from it, and says what opens that.

use std::path::{Path, PathBuf};

use crate::{
    config::{FILE_NAME, Host, SandboxConfig},
    system::sandbox::logins,
};

/// A failed command, and the limits that it ran under.
pub(super) struct Hints<'a> {
    pub host: &'a Host,
    pub config: &'a SandboxConfig,
    pub script: &'a str,
    pub output: &'a str,
}

impl Hints<'_> {
    pub fn about_variables(&self, withheld: &[String]) -> Option<String> {
        // An install that lacks one of these doesn't name it.
        let is_route = |name: &str| {
            let name = name.to_ascii_uppercase();
            ["_PROXY", "INDEX_URL", "_REGISTRY"]
                .iter()
                .any(|ending| name.ends_with(ending))
        };
        let is_gh_token = |name: &str| name == "GITHUB_TOKEN" && self.output.contains("GH_TOKEN");
        let wanted: Vec<_> = withheld
            .iter()
            .filter(|name| self.mentions(name) || is_route(name) || is_gh_token(name))
            .map(String::as_str)
            .collect();
        let line = opening_line("pass_env", &wanted)?;
        Some(format!(
            "Commands that a model wrote, or that run its code, don't get {}. {line}",
            wanted.join(" or ")
        ))
    }

    pub fn about_logins(&self, opened: &[PathBuf]) -> Option<String> {
        let host = self.host;
        let named = logins::named_in(host, self.script);
        let is_readable = |login: &Path| {
            let mut configured = self
                .config
                .readable
                .iter()
                .map(|path| host.locate(path, &host.workspace));
            opened.iter().any(|path| path == login)
                || configured.any(|path| login.starts_with(path))
        };
        let mut wanted = Vec::new();
        for login in logins::places(host).filter(|login| !is_readable(login)) {
            let in_home = login.strip_prefix(&host.home).ok();
            let name = in_home.unwrap_or(&login).to_string_lossy();
            let lacks_key = name == ".ssh" && self.output.contains("(publickey");
            if (named.contains(&login) || self.mentions(&name) || lacks_key) && login.exists() {
                wanted.push(in_home.map_or(name.to_string(), |_| format!("~/{name}")));
            }
        }
        let line = opening_line("readable", &wanted)?;
        Some(format!(
            "The sandbox closes the login in {}. A check gets it by naming its program, and a model by running \
             that program alone, under a rule that names it, such as `Bash(gh pr view *)`. {line}",
            wanted.join(" and ")
        ))
    }

    pub fn about_sockets(&self) -> Option<String> {
        let output = self.output.to_ascii_lowercase();
        let mentions_any = |words: &[&str]| words.iter().any(|word| output.contains(word));
        if !self.config.network
            && mentions_any(&[
                "socket",
                "connect",
                "resol",
                "network",
                "eai_again",
                "listen",
            ])
        {
            Some(format!(
                "The sandbox has no network, by `network = false` in {FILE_NAME} or `sandbox.network` in Claude Code's settings."
            ))
        } else if self.config.denied.unix_sockets_except.is_some()
            && mentions_any(&[".sock", "unix"])
        {
            Some("Claude Code's `sandbox` setting closes Unix sockets. Its `network.allowAllUnixSockets` opens them.".into())
        } else {
            None
        }
    }

    fn mentions(&self, text: &str) -> bool {
        self.script.contains(text) || self.output.contains(text)
    }
}

/// `None` if there is nothing to open.
fn opening_line(key: &str, values: &[impl AsRef<str>]) -> Option<String> {
    let list = toml::Value::from(values.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    (!values.is_empty())
        .then(|| format!("The user can add `{key} = {list}` under [sandbox] in {FILE_NAME}."))
}
