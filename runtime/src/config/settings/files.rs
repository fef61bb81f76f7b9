//! Where the settings files are, and their text.

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
};

use super::SettingsScope;
use crate::{
    base::{
        file::{is_missing, read_optional},
        path::has_extension,
    },
    config::Host,
};

/// Where a Mac's device management puts Claude Code's policy.
const MAC_POLICY: &str = "/Library/Managed Preferences/com.anthropic.claudecode.plist";

/// Weakest first. Most don't exist.
pub(super) fn all(host: &Host) -> io::Result<Vec<(SettingsScope, PathBuf)>> {
    let mut files = vec![(SettingsScope::User, host.claude_dir().join("settings.json"))];
    for (scope, name) in [
        (SettingsScope::Project, ".claude/settings.json"),
        (SettingsScope::Local, ".claude/settings.local.json"),
    ] {
        for dir in host.project_dirs().into_iter().rev() {
            files.push((scope, dir.join(name)));
        }
    }
    for path in managed(host)? {
        files.push((SettingsScope::Managed, path));
    }
    Ok(files)
}

/// As JSON. `None` if there is no such file.
pub(super) fn read(path: &Path) -> io::Result<Option<String>> {
    if path != Path::new(MAC_POLICY) || !path.exists() {
        return read_optional(path);
    }
    let output = Command::new("/usr/bin/plutil")
        .args(["-convert", "json", "-o", "-", MAC_POLICY])
        .env_clear()
        .output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "{MAC_POLICY}: plutil can't turn it into JSON"
        )));
    }
    Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()))
}

fn managed(host: &Host) -> io::Result<Vec<PathBuf>> {
    let mut files = match fs_err::read_dir(host.managed_dir().join("managed-settings.d")) {
        Err(error) if is_missing(&error) => Vec::new(),
        entries => entries?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<_>>()?,
    };
    files.retain(|path| has_extension(path, "json"));
    files.sort();
    files.insert(0, host.managed_dir().join("managed-settings.json"));
    // Claude Code's copy of what the organization's server sends it. The user can edit it, so it ranks lowest.
    files.insert(0, host.claude_dir().join("remote-settings.json"));
    files.extend(cfg!(target_os = "macos").then(|| MAC_POLICY.into()));
    Ok(files)
}
