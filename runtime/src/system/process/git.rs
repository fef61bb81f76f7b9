//! git, as the runner's own plumbing calls it.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use super::find_program;
use crate::config::Host;

/// Set when the runner is itself started by a git hook. They would point git at another repository.
const LOCATIONS: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
];

/// A git command that never prompts, runs no hooks or file monitor, and gets no variable named like a model key.
/// Other credentials stay, since fetching a plugin may need them.
pub fn git(host: &Host, cwd: &Path) -> Command {
    let withheld = |name: &str| {
        name.ends_with("_API_KEY") || name.ends_with("_AUTH_TOKEN") || LOCATIONS.contains(&name)
    };
    let mut command =
        Command::new(find_program("git", host.var("PATH")).unwrap_or_else(|| "git".into()));
    command
        .current_dir(cwd)
        .env_clear()
        .envs(
            host.vars()
                .filter(|(name, _)| !name.to_str().is_some_and(withheld)),
        )
        .envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("LC_ALL", "C"),
        ])
        .args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
        ])
        .stdin(Stdio::null());
    command
}
