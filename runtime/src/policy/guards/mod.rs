//! The standard guards. What they look for is text in the standard library.

mod branch;
mod change;
mod dangerous;
mod sql;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Value as Json, json};
use skillrun_stdlib::guards as text;

pub(super) use self::change::Change;
pub(crate) use self::sql::SqlGuard;
use super::{
    RuleError,
    objections::Objection,
    paths::{PathPattern, Segment, matches},
};
use crate::{
    base::shell::Simple,
    config::{Forbidden, GuardsConfig},
};

impl GuardsConfig {
    /// The guards that work as hooks, in the form of a settings file's `hooks`.
    pub fn hooks(&self) -> Option<Json> {
        let arguments = [
            "-c",
            text::VERIFY_AFTER_EDIT,
            "verify_after_edit",
            self.verify_after_edit.as_deref()?,
        ];
        let handler = json!({"type": "command", "command": "bash", "args": arguments});
        Some(json!({"PostToolUse": [{"matcher": "Edit|Write|NotebookEdit", "hooks": [handler]}]}))
    }
}

/// The built-in guards, as `skillrun.toml` sets them.
pub(super) struct Guards {
    pub sql: Option<SqlGuard>,
    workspace: PathBuf,
    dangerous_commands: bool,
    secret_files: bool,
    forbidden: Vec<ForbiddenText>,
}

/// An entry of `guards.forbid`, compiled.
struct ForbiddenText {
    regex: Regex,
    /// Each with whether it takes files in, or with `!` out again.
    paths: Vec<(bool, PathPattern)>,
    reason: String,
}

impl ForbiddenText {
    /// The last pattern that matches decides. A list that starts with `!` takes files out of all.
    fn applies_to(&self, base: &Path, path: &Path) -> bool {
        match self
            .paths
            .iter()
            .rfind(|(_, pattern)| pattern.covers(base, path))
        {
            Some((takes_in, _)) => *takes_in,
            None => self.paths.first().is_none_or(|(takes_in, _)| !takes_in),
        }
    }
}

impl Guards {
    pub fn new(config: &GuardsConfig, workspace: &Path) -> Result<Self, RuleError> {
        let compile = |forbidden: &Forbidden| {
            let regex = regex::RegexBuilder::new(&forbidden.pattern)
                .multi_line(true)
                .crlf(true)
                .build();
            let paths = forbidden
                .paths
                .iter()
                .map(|path| {
                    (
                        !path.starts_with('!'),
                        PathPattern::new(path.trim_start_matches('!')),
                    )
                })
                .collect();
            Ok(ForbiddenText {
                regex: regex.map_err(|error| RuleError::Pattern(error.to_string()))?,
                paths,
                reason: forbidden.reason.clone(),
            })
        };
        let forbidden = config
            .forbid
            .iter()
            .map(compile)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            sql: config
                .sql
                .as_ref()
                .map(SqlGuard::new)
                .transpose()
                .map_err(RuleError::Migrations)?,
            workspace: workspace.into(),
            dangerous_commands: config.dangerous_commands,
            secret_files: config.secret_files,
            forbidden,
        })
    }

    pub fn against_command(
        &self,
        command: &Simple,
        earlier: &[Simple],
        root: &Path,
        home: &Path,
    ) -> Option<Objection> {
        let reason = self
            .dangerous_commands
            .then(|| dangerous::danger(command, earlier, &[root, &self.workspace, home], home))??;
        let reason = format!("{} {reason}", super::need::quoted(&command.written()));
        Some(Objection::deny("the guard `dangerous_commands`", reason))
    }

    pub fn guards_secret_files(&self) -> bool {
        self.secret_files
    }

    pub fn is_secret_file(&self, path: &Path) -> bool {
        self.secret_files && is_secret_file(path)
    }

    /// For a file tool's call. The file is read only if a guard needs it.
    pub fn against_change(
        &self,
        root: &Path,
        path: &Path,
        change: impl FnOnce() -> Change,
    ) -> Option<Objection> {
        if self.forbidden.is_empty() && self.sql.is_none() {
            return None;
        }
        let change = change();
        self.against_text(root, path, &change.before, &change.after)
            .or_else(|| self.sql.as_ref()?.against_edit(root, path, &change))
    }

    /// A file may keep the forbidden text that it already has.
    pub fn against_text(
        &self,
        root: &Path,
        path: &Path,
        before: &str,
        after: &str,
    ) -> Option<Objection> {
        // A worktree stands in for the workspace, and an outer folder's patterns start above that.
        let path = self.workspace.join(path.strip_prefix(root).unwrap_or(path));
        let is_added = |it: &&ForbiddenText| {
            it.applies_to(&self.workspace, &path)
                && it.regex.find_iter(after).count() > it.regex.find_iter(before).count()
        };
        let ForbiddenText { regex, reason, .. } = self.forbidden.iter().find(is_added)?;
        Some(Objection::deny(
            format!("the guard `forbid` (/{regex}/ in skillrun.toml)"),
            reason,
        ))
    }
}

/// Whether its name is that of an environment file, a key or a login.
pub(crate) fn is_secret_file(path: &Path) -> bool {
    static LINES: LazyLock<Vec<(bool, Vec<Segment>)>> = LazyLock::new(|| {
        let lines = text::SECRET_FILES
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let segments = |line: &str| {
            ["**"]
                .into_iter()
                .chain(line.split('/'))
                .map(Segment::new)
                .collect()
        };
        lines
            .map(|line| {
                (
                    !line.starts_with('!'),
                    segments(line.trim_start_matches('!')),
                )
            })
            .collect()
    });
    // Some file systems ignore case, and a Python environment is often a folder named `.env`.
    let lower = path.to_string_lossy().to_lowercase();
    let last = || {
        LINES
            .iter()
            .rfind(|(_, pattern)| matches(pattern, Path::new(&lower), false))
    };
    last().is_some_and(|(secret, _)| *secret) && !path.is_dir()
}
