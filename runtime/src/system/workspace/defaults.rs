//! What is protected without being asked for.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{protection::ProtectionSpec, repository::Repository};
use crate::base::{
    globs::self_and_parents,
    path::normalize,
    shell::{invoked, invoked::Part},
};

const CONFIGURATION: [&str; 10] = [
    "skillrun.toml",
    "skillrun.lock",
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/agents",
    ".claude/hooks",
    ".agents/skills",
];

/// A file or folder that is protected by default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Guard {
    /// From the workspace root, or absolute if it is outside.
    pub path: PathBuf,
    pub part: Part,
    pub reason: Reason,
}

/// Why a path is protected by default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reason {
    Invoked,
    Configuration,
    Git,
    /// A path in `protect` leads here through a link.
    Linked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Self::Invoked => "what a check, `run` or `undo` invokes",
            Self::Configuration => "skills, hooks and settings",
            Self::Git => "git's hooks and configuration",
            Self::Linked => return f.write_str("`protect`, which leads here through a link"),
        };
        write!(
            f,
            "the default for {what} (name it in `writes` to lift that)"
        )
    }
}

pub(super) fn guards<'a>(
    root: &Path,
    spec: &ProtectionSpec,
    protected: impl Iterator<Item = &'a Path>,
) -> Vec<Guard> {
    let configuration = CONFIGURATION
        .iter()
        .map(PathBuf::from)
        .chain(spec.files.iter().cloned());
    let mut guards: Vec<_> = configuration
        .map(|path| Guard::new(root, &path, Part::Whole, Reason::Configuration))
        .collect();
    guards.extend(of_commands(root, &spec.invoked));
    guards.retain(Guard::is_in_workspace);

    guards.extend(of_workspace_git(root));

    let protected: Vec<_> = protected
        .map(|path| Guard::new(root, path, Part::Whole, Reason::Linked))
        .collect();
    let targets: Vec<_> = guards
        .iter()
        .chain(&protected)
        .filter_map(|guard| guard.through_links(root))
        .collect();
    guards.extend(targets);

    guards.sort_by(|a, b| (!a.part.is_whole(), &a.path).cmp(&(!b.part.is_whole(), &b.path)));
    guards.dedup();
    guards
}

pub(super) fn of_commands(root: &Path, commands: &[String]) -> impl Iterator<Item = Guard> {
    let files = commands
        .iter()
        .flat_map(|command| invoked::files(command, Some(root)));
    files.map(|(path, part)| Guard::new(root, &path, part, Reason::Invoked))
}

pub(super) fn of_workspace_git(root: &Path) -> Vec<Guard> {
    // The first covers a repository that the model creates, or swaps in.
    let around = Repository::around(root);
    // A repository made in a sub-folder would hide the settings above it from later runs.
    let is_sub_folder = around
        .as_ref()
        .is_some_and(|repository| repository.top != root);
    let new_head =
        is_sub_folder.then(|| Guard::new(root, Path::new(".git/HEAD"), Part::Whole, Reason::Git));
    let plain = Repository::plain(root);
    let around = around.filter(|repository| *repository != plain);
    let repositories = [Some(plain), around];
    repositories
        .iter()
        .flatten()
        .flat_map(|repository| of_repository(root, repository))
        .chain(new_head)
        .collect()
}

pub(super) fn of_repository(root: &Path, repository: &Repository) -> Vec<Guard> {
    let whole = repository
        .code_paths()
        .into_iter()
        .map(|path| (path, Part::Whole));
    let configs = repository
        .config_files()
        .into_iter()
        .map(|path| (path, Part::Commands));
    let guards = whole
        .chain(configs)
        .map(|(path, part)| Guard::new(root, &path, part, Reason::Git));
    guards
        .filter(|guard| guard.path.file_name().is_some() && guard.path.to_str().is_some())
        .collect()
}

impl Guard {
    fn new(root: &Path, path: &Path, part: Part, reason: Reason) -> Self {
        let absolute = normalize(&root.join(path));
        Self {
            path: absolute.strip_prefix(root).unwrap_or(&absolute).to_owned(),
            part,
            reason,
        }
    }

    pub(super) fn is_in_workspace(&self) -> bool {
        self.path.is_relative() && self.path.file_name().is_some()
    }

    /// The same guard on the file that is really read, if that is another one in the workspace.
    fn through_links(&self, root: &Path) -> Option<Self> {
        // Resolving costs a system call for each folder down to the root, and few paths have a link.
        self_and_parents(&self.path).find(|part| root.join(part).is_symlink())?;
        let real = root.join(&self.path).canonicalize().ok()?;
        let path = real
            .strip_prefix(root)
            .ok()
            .filter(|path| *path != self.path && path.to_str().is_some())?;
        Some(Self {
            path: path.to_owned(),
            ..*self
        })
    }
}
