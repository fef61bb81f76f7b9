//! Asks git itself, off the hot path.

use std::{
    ffi::OsStr,
    io::{Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    error::{Result, WorkspaceError},
    store::ObjectId,
};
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

/// The content that each path has in a commit. Paths count from the top, or from where git runs if they start with `./`.
pub(super) fn committed(git: Command, commit: &str, paths: &[PathBuf]) -> Vec<Option<ObjectId>> {
    if paths.is_empty() {
        return Vec::new();
    }
    let mut input = Vec::new();
    for path in paths {
        let path = path.as_os_str().as_bytes();
        // Git would take it for two names, so it counts as missing.
        let path = if path.contains(&b'\n') { b"/" } else { path };
        input.extend([commit.as_bytes(), b":", path, b"\n"].concat());
    }
    let answers = run(git, &["cat-file", "--batch=%(objectsize)"], &input).ok();
    let mut rest = answers.as_deref().unwrap_or_default();
    let mut next = || {
        let (header, tail) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        rest = tail;
        let size: usize = str::from_utf8(header).ok()?.trim().parse().ok()?;
        rest = tail.get(size + 1..)?;
        Some(ObjectId::of(&tail[..size]))
    };
    paths.iter().map(|_| next()).collect()
}
