//! Asks git itself, off the hot path.

use std::{
    ffi::OsStr,
    io::{Seek, Write},
    path::Path,
    process::Command,
};

use super::error::{Result, WorkspaceError};
use crate::{config::Host, system::process};

/// The standard output of a git command that must succeed.
pub(crate) fn output(
    host: &Host,
    cwd: &Path,
    args: &[impl AsRef<OsStr>],
    input: &[u8],
) -> Result<Vec<u8>> {
    let mut git = process::git(host, cwd);
    git.args(["--no-replace-objects", "--literal-pathspecs"]);
    run(git, args, input)
}

/// As [`output`], for a git that the caller has set up.
pub(super) fn run(mut git: Command, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
    let failure = |message: String| {
        let words: Vec<_> = args
            .iter()
            .map(|arg| arg.as_ref().to_string_lossy())
            .collect();
        WorkspaceError::Git {
            command: words.join(" "),
            message,
        }
    };
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    git.args(args).stdin(stdin);
    let output = git.output().map_err(|error| failure(error.to_string()))?;
    tracing::debug!(subcommand = ?args.first().map(AsRef::as_ref), status = output.status.code(), "asked git");
    if !output.status.success() {
        return Err(failure(
            String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        ));
    }
    Ok(output.stdout)
}

/// The same as trimmed text, with no input.
pub(crate) fn line(host: &Host, cwd: &Path, args: &[impl AsRef<OsStr>]) -> Result<String> {
    output(host, cwd, args, b"").map(trimmed)
}

pub(super) fn trimmed(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}

/// A git for [`run`] that reads objects as they are, and fetches none.
pub(super) fn offline(host: &Host, cwd: &Path) -> Command {
    let mut git = process::git(host, cwd);
    git.env("GIT_NO_LAZY_FETCH", "1")
        .arg("--no-replace-objects");
    git
}
