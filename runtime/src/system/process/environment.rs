//! The variables that children get.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::config::Host;

/// Where programs are looked for when `PATH` is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(super) struct Environment {
    vars: BTreeMap<OsString, Variable>,
    hidden: Vec<String>,
    passed: Vec<String>,
}

struct Variable {
    value: OsString,
    for_model: bool,
}

impl Environment {
    pub fn new(host: &Host, hidden: &[String], passed: &[String]) -> Self {
        let mut environment = Self {
            vars: BTreeMap::new(),
            hidden: hidden.to_vec(),
            passed: passed.to_vec(),
        };
        host.vars()
            .for_each(|(name, value)| environment.set(name.into(), value.into()));
        environment
    }

    pub fn set(&mut self, name: OsString, value: OsString) {
        let text = name.to_string_lossy();
        if !self.hidden.iter().any(|hidden| *hidden == text) {
            let for_model =
                !is_credential(&text) || self.passed.iter().any(|passed| *passed == text);
            self.vars.insert(name, Variable { value, for_model });
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.vars
            .get(OsStr::new(name))
            .map(|variable| variable.value.as_os_str())
    }

    pub fn apply(&self, command: &mut Command, for_model: bool) {
        let vars = self
            .vars
            .iter()
            .filter(|(_, variable)| variable.for_model || !for_model);
        command
            .env_clear()
            .envs(vars.map(|(name, variable)| (name, &variable.value)));
    }
}

/// Whether a variable is named like a credential.
pub fn is_credential(name: &str) -> bool {
    const WORD_ENDINGS: [&str; 9] = [
        "TOKEN",
        "SECRET",
        "SECRETS",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "CREDENTIALS",
        "APIKEY",
    ];
    const LAST_WORDS: [&str; 8] = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "JWT", "COOKIE", "DSN"];
    const PHRASES: [&str; 6] = [
        "ACCESS_KEY",
        "API_KEY",
        "PRIVATE_KEY",
        "AUTH_CONFIG",
        "CUSTOM_HEADERS",
        "_PWD",
    ];
    let name = name.to_ascii_uppercase();
    let words = || name.split(|c: char| !c.is_ascii_alphanumeric());
    words().any(|word| WORD_ENDINGS.iter().any(|ending| word.ends_with(ending)))
        || words()
            .next_back()
            .is_some_and(|word| LAST_WORDS.contains(&word))
        || PHRASES.iter().any(|phrase| name.contains(phrase))
}

/// Looks `name` up in `path`, the value of a `PATH` variable. Relative entries are passed over, since they
/// would find the workspace's files.
pub fn find_program(name: impl AsRef<Path>, path: Option<impl AsRef<OsStr>>) -> Option<PathBuf> {
    let path = path
        .as_ref()
        .map_or(OsStr::new(DEFAULT_PATH), AsRef::as_ref);
    let runs = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(path)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(&name))
        .find(runs)
}

#[cfg(test)]
mod tests {
    use super::is_credential;

    #[test]
    fn tells_credentials_from_settings() {
        let credentials = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD npm_config__authToken \
            STRIPE_KEY DB_PASS MYSQL_PWD GOOGLE_APPLICATION_CREDENTIALS DOCKER_AUTH_CONFIG";
        let settings = "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 TOKENIZERS_PARALLELISM \
            MAX_THINKING_TOKENS KEYBOARD XAUTHORITY";
        credentials
            .split_whitespace()
            .for_each(|name| assert!(is_credential(name), "{name}"));
        settings
            .split_whitespace()
            .for_each(|name| assert!(!is_credential(name), "{name}"));
    }
}
