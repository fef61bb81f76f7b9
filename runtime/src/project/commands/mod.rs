//! How this project tests, lints and builds: from `skillrun.toml`, else from the kind of repository it is.

mod kinds;
mod python;

use std::{collections::BTreeMap, sync::OnceLock};

use self::kinds::{Candidate, Detected};
use crate::config::{Config, Host};

pub struct ProjectCommands {
    host: Host,
    commands: BTreeMap<String, String>,
    paths: BTreeMap<String, Vec<String>>,
    report: Option<String>,
    /// Looked at once, so that files which a model adds can't change what a check runs.
    detected: OnceLock<Detected>,
}

#[derive(Debug, thiserror::Error)]
pub enum MissingEntry {
    #[error(
        "this project has no `{0}` command; add `{0} = \"…\"` under [commands] in skillrun.toml"
    )]
    Command(String),
    #[error("this project has no `{0}` paths; add `{0} = [\"…\"]` under [paths] in skillrun.toml")]
    Paths(String),
    #[error(
        "{marker} says that this project uses `{program}`, which is not installed; install it, or add `{name} = \"…\"` under [commands] in skillrun.toml"
    )]
    Program {
        name: String,
        program: String,
        marker: String,
    },
}

impl ProjectCommands {
    pub fn new(host: &Host, config: &Config) -> Self {
        Self {
            host: host.clone(),
            commands: config.commands.clone(),
            paths: config.paths.clone(),
            report: config.tests.report.clone(),
            detected: OnceLock::new(),
        }
    }

    pub fn command(&self, name: &str) -> Result<&str, MissingEntry> {
        let command = self.commands.get(name);
        let command = command.or_else(|| Some(&self.candidate(name)?.command));
        // An empty command would pass every check. It says that the project has none.
        command
            .map(|command| command.trim())
            .filter(|command| !command.is_empty())
            .ok_or_else(|| MissingEntry::Command(name.into()))
    }

    /// The command, unless it was detected and its program is not installed.
    pub fn installed_command(&self, name: &str) -> Result<&str, MissingEntry> {
        match self
            .candidate(name)
            .filter(|it| !it.is_installed(&self.host))
        {
            Some(candidate) => Err(MissingEntry::Program {
                name: name.into(),
                program: candidate.program.clone(),
                marker: candidate.marker.clone(),
            }),
            None => self.command(name),
        }
    }

    /// The command, if the project wrote it: a toolchain's default makes nothing that the tests lack.
    pub fn own_command(&self, name: &str) -> Option<&str> {
        let is_own = self.candidate(name).is_none_or(|it| it.is_task);
        self.installed_command(name).ok().filter(|_| is_own)
    }

    pub fn is_configured(&self, name: &str) -> bool {
        self.commands.contains_key(name)
    }

    /// Whether the project itself uses its `lint` command, and doesn't just get its toolchain's default.
    pub fn is_set_up_for_lint(&self) -> bool {
        let sign = self.candidate("lint").and_then(|it| it.set_up_by.as_ref());
        self.command("lint").is_ok()
            && sign.is_none_or(|it| kinds::is_mentioned(&self.host.workspace, it))
    }

    pub fn paths(&self, name: &str) -> Result<&[String], MissingEntry> {
        let paths = self.paths.get(name);
        paths
            .or_else(|| self.detected().paths.get(name))
            .map(Vec::as_slice)
            .ok_or_else(|| MissingEntry::Paths(name.into()))
    }

    /// The glob of the JUnit reports that the test command writes.
    pub fn report(&self) -> Option<&str> {
        self.report
            .as_ref()
            .or_else(|| self.detected().report.as_ref())
            .map(String::as_str)
    }

    /// The first that is installed. But nothing stands in for the program that a lock file belongs to.
    fn candidate(&self, name: &str) -> Option<&Candidate> {
        if self.is_configured(name) {
            return None;
        }
        let candidates = self.detected().commands.get(name)?;
        let usable = candidates
            .iter()
            .find(|it| it.is_locked || it.is_installed(&self.host));
        usable.or(candidates.first())
    }

    fn detected(&self) -> &Detected {
        self.detected.get_or_init(|| kinds::detect(&self.host))
    }
}
