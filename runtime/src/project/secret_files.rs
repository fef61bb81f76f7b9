//! Finds the secrets that are kept in files which commands can read, so that they can be masked: the workspace's
//! environment and key files, its git config, and the logins of package registries.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use crate::{
    base::{
        Secret,
        credential::{guessed_secrets, long_secret, looks_generated},
        file::read_text,
        path::entries,
        shell::is_among,
    },
    config::{Config, Host},
    policy::is_secret_file,
    system::workspace::Repository,
};

/// In the home folder. The workspace may have its own of those that have no folder.
const REGISTRY_LOGINS: [&str; 12] = [
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".netrc",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".config/pip/pip.conf",
    ".config/pypoetry/auth.toml",
    ".config/uv/uv.toml",
    ".gem/credentials",
    ".gradle/gradle.properties",
    ".m2/settings.xml",
];
/// What a command that fetches a project's settings, or logs it in, writes in the workspace.
const OFTEN_WRITTEN: [&str; 4] = [".env", ".env.local", ".npmrc", ".yarnrc.yml"];
const DEPENDENCY_FOLDERS: &str = "__pycache__ build dist node_modules target vendor venv";
/// The search goes level by level, and ends here.
const MOST_FOLDERS: usize = 500;

/// Those of the registries, and of the folders from the repository's root to the workspace. With `searches`, also
/// of the folders below.
pub(crate) fn find(host: &Host, config: &Config, searches: bool) -> Vec<Secret> {
    let mut files = logins(host);
    if config.guards.secret_files {
        files.extend(search(
            &host.workspace,
            if searches { MOST_FOLDERS } else { 1 },
        ));
        let root = host
            .repository_root()
            .filter(|root| *root != host.workspace);
        files.extend(root.into_iter().flat_map(|root| search(root, 1)));
    }
    files.iter().flat_map(|file| secrets_in(file)).collect()
}

/// A quick look at the logins, and at the files in `dir` that a run may well have written since it began.
pub(crate) fn find_fresh(host: &Host, config: &Config, dir: &Path) -> Vec<Secret> {
    let mut files = logins(host);
    if config.guards.secret_files {
        files.extend(OFTEN_WRITTEN.map(|name| dir.join(name)));
    }
    files.iter().flat_map(|file| secrets_in(file)).collect()
}

fn logins(host: &Host) -> Vec<PathBuf> {
    let mut files = Vec::from(REGISTRY_LOGINS.map(|name| host.home.join(name)));
    // CI systems leave their token there, in a remote's URL or in a header.
    files.extend(Repository::around(&host.workspace).map(|it| it.common.join("config")));
    files
}

fn search(root: &Path, most_folders: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = VecDeque::from([root.to_owned()]);
    for _ in 0..most_folders {
        let Some(folder) = folders.pop_front() else {
            break;
        };
        for entry in entries(&folder) {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_own = !name.starts_with('.') && !is_among(DEPENDENCY_FOLDERS, &name);
                folders.extend(is_own.then(|| entry.path()));
            } else if REGISTRY_LOGINS.contains(&&*name)
                || may_be_secret_text(&name) && is_secret_file(&entry.path())
            {
                files.push(entry.path());
            }
        }
    }
    files
}

/// Rules out most names quickly, and the key stores that are not text.
fn may_be_secret_text(name: &str) -> bool {
    name.starts_with(".env")
        || name.starts_with("id_")
        || name.ends_with(".pem")
        || name.ends_with(".key")
}

fn secrets_in(file: &Path) -> Vec<Secret> {
    let secrets = read(file).into_iter().flat_map(|text| parse(file, &text));
    secrets.map(|secret| secret.found_in(file)).collect()
}

fn parse(file: &Path, text: &str) -> Vec<Secret> {
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut secrets = Vec::new();
    if file_name == ".netrc" {
        let passwords = text.split_whitespace().zip(text.split_whitespace().skip(1));
        let passwords = passwords.filter(|(word, _)| *word == "password");
        return passwords
            .filter_map(|(_, password)| long_secret(&file_name, password))
            .collect();
    }
    // A key's own lines, without the `BEGIN` and `END` lines that every key has.
    let is_bare_key = file_name.ends_with(".key") && !text.contains("-----");
    if is_bare_key || text.contains("PRIVATE KEY-----") {
        let is_base64 = |line: &&str| {
            line.chars()
                .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        };
        let lines = text.lines().map(str::trim).filter(is_base64);
        secrets.extend(lines.filter_map(|line| long_secret(&file_name, line)));
    }

    // What the committed sample holds too is a placeholder, which the project's code may spell out.
    let is_env_file = file_name.starts_with(".env");
    let sample = is_env_file
        .then(|| read(&file.with_file_name(".env.example")))
        .flatten();
    for (name, value) in text.lines().filter_map(setting) {
        if sample.as_ref().is_some_and(|sample| sample.contains(value)) {
            continue;
        }
        let guessed = guessed_secrets(name, value);
        if name == "extraheader" {
            secrets.extend(
                value
                    .rsplit(' ')
                    .next()
                    .and_then(|token| long_secret(name, token)),
            );
        } else if guessed.is_empty()
            && is_env_file
            && looks_generated(value)
            && !is_for_browsers(name)
        {
            secrets.extend(long_secret(name, value));
        }
        secrets.extend(guessed);
    }
    secrets
}

/// Web frameworks publish the variables that are named so.
fn is_for_browsers(name: &str) -> bool {
    name.contains("PUBLIC_") || name.starts_with("VITE_") || name.starts_with("REACT_APP_")
}

/// A pipe, as a password manager puts in the place of `.env`, would never end.
fn read(file: &Path) -> Option<String> {
    file.is_file().then(|| read_text(file, 1).ok())?
}

/// The name and the value on a line of an env, INI, TOML, YAML or XML file, also on one that is commented out.
fn setting(line: &str) -> Option<(&str, &str)> {
    let element = || {
        let (name, rest) = line.trim_start().strip_prefix('<')?.split_once('>')?;
        Some((name, rest.split_once("</")?.0))
    };
    let by_colon = || {
        line.split_once(": ")
            .filter(|(name, _)| !name.contains('='))
    };
    let (name, value) = element()
        .or_else(by_colon)
        .or_else(|| line.split_once('='))?;
    // Leaves out `export`, and the registry in `//host/:_authToken`.
    let name = name
        .trim_end()
        .rsplit([' ', '\t', ':', '#', '\u{feff}'])
        .next()?;
    let value = value.trim();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split(" #").next()?.trim_end(),
    };
    let is_literal = !value.is_empty() && !value.starts_with("${") && !value.ends_with("-----");
    is_literal.then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::setting;

    #[test]
    fn reads_a_line_of_each_format() {
        for line in [
            "token=a=b",
            "\u{feff}token=a=b\r",
            "export token='a=b' # why",
            "#token = a=b # old",
            "token = \"a=b\"",
            "//registry.example.com/:token=a=b",
            "  token: \"a=b\"",
            "  <token>a=b</token>",
        ] {
            assert_eq!(setting(line), Some(("token", "a=b")), "{line}");
        }
        assert_eq!(setting("token=${NPM_TOKEN}"), None);
    }
}
