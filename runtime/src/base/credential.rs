//! Tells credentials from ordinary settings, by their names and by URLs with a password in them.

use std::path::Path;

use url::{Host, Url};

use super::mask::Secret;

/// A value that is only guessed to be a secret is masked from this length. A shorter one is often a common word.
const SHORTEST_GUESSED: usize = 12;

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

/// Whether a variable is kept from a model's commands. A service on this machine is one that its tests need.
pub fn is_sensitive(name: &str, value: &str) -> bool {
    let mut passwords = url_passwords(value).peekable();
    if passwords.peek().is_some() {
        passwords.any(|password| !password.is_for_loopback)
    } else {
        is_credential(name)
    }
}

/// What to mask of a setting that nobody has declared a secret.
pub fn guessed_secrets(name: &str, value: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for UrlPassword {
        before,
        password,
        after,
        ..
    } in url_passwords(value)
    {
        secrets.push(Secret::new(name, password).only_between(before, after));
        secrets.extend(long_secret(name, password));
    }
    // `GOOGLE_APPLICATION_CREDENTIALS` and its kind name a file.
    let is_file_name = || value.starts_with('/') && Path::new(value).exists();
    if secrets.is_empty() && is_credential(name) && !is_file_name() {
        secrets.extend(long_secret(name, value));
    }
    secrets
}

/// The value as a secret, if it is long enough not to be taken for other text.
pub fn long_secret(name: &str, value: &str) -> Option<Secret> {
    (value.trim().len() >= SHORTEST_GUESSED).then(|| Secret::new(name, value))
}

/// Whether a value holds a long run of mixed letters and digits, as a generated key does and a host name doesn't.
pub fn looks_generated(value: &str) -> bool {
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| {
            run.len() >= SHORTEST_GUESSED
                && run.contains(|c: char| c.is_ascii_digit())
                && run.contains(char::is_alphabetic)
        })
}

/// A password in a URL, with the text that marks it as one.
struct UrlPassword<'a> {
    before: &'a str,
    password: &'a str,
    after: &'a str,
    is_for_loopback: bool,
}

/// Takes the text as it is written, which a URL parser would re-encode or, with several hosts, refuse.
fn url_passwords(text: &str) -> impl Iterator<Item = UrlPassword<'_>> {
    text.match_indices("://").filter_map(|(start, mark)| {
        let url = text[start..].split(char::is_whitespace).next()?;
        let authority = url[mark.len()..].split('/').next()?;
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (before, password, after) = match user.split_once(':') {
            Some((name, password)) => (&url[..mark.len() + name.len() + 1], password, "@"),
            // As in `https://TOKEN@github.com`.
            None if looks_generated(user) => (mark, user, "@"),
            None => {
                let (_, rest) = url.split_once(PASSWORD_PARAMETER)?;
                (PASSWORD_PARAMETER, rest.split(['&', ';']).next()?, "")
            }
        };
        let is_real = !password.is_empty() && !password.starts_with("${");
        is_real.then(|| UrlPassword {
            before,
            password,
            after,
            is_for_loopback: is_loopback_authority(host),
        })
    })
}

/// As in JDBC's URLs.
const PASSWORD_PARAMETER: &str = "password=";

/// A list of several hosts is never taken for this machine.
fn is_loopback_authority(host_and_port: &str) -> bool {
    let host = host_and_port.split(['?', ';']).next().unwrap_or_default();
    !host_and_port.contains(',')
        && Url::parse(&format!("http://{host}")).is_ok_and(|url| is_loopback(&url))
}

/// Whether a URL leads to this machine, so that what is sent to it can't be overheard.
pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Masker;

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

    #[test]
    fn a_url_is_sensitive_if_it_has_a_password_for_another_machine() {
        for (value, is_withheld) in [
            ("postgres://app:pw@db.example.invalid/app", true),
            ("redis://:pw@cache:6379", true),
            ("https://x91kd02mf83hs7@example.invalid/a.git", true),
            ("jdbc:postgresql://db/app?user=a&password=pw", true),
            ("mongodb://a:pw@localhost:1,db.example.invalid:2/app", true),
            ("postgres://app:pw@localhost.example.invalid/app", true),
            ("http://a:pw@localhost https://a:pw@example.invalid", true),
            ("postgres://app:p@w@localhost:5432/app", false),
            ("amqp://a:pw@127.0.0.1", false),
            ("amqp://a:pw@[::1]:5672", false),
            ("https://example.invalid:8443/@scope/name", false),
            ("ssh://git@example.invalid:22/a", false),
        ] {
            assert_eq!(is_sensitive("URL", value), is_withheld, "{value}");
        }
    }

    #[test]
    fn a_short_password_is_masked_only_in_its_url() {
        let masker = Masker::default();
        masker.learn(guessed_secrets("DB", "postgres://app:app@db/app"));
        assert_eq!(
            masker.mask("app: postgresql://app:app@db/x"),
            "app: postgresql://app:[secret:DB]@db/x"
        );
    }
}
