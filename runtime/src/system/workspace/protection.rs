//! Which files a model may not change: `protect`, `writes`, and the defaults.

use std::{
    path::{Path, PathBuf},
    slice,
};

use serde::{Deserialize, Serialize};

use super::{
    defaults,
    defaults::{Guard, Reason},
    error::Result,
    ignores::{is_build_folder, is_by_product},
};
use crate::base::{
    globs::{Globs, self_and_parents},
    path::is_dependency_folder,
    shell::{invoked::Part, makefile},
};

/// Everything that decides what is protected during one step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProtectionSpec {
    pub protect: Vec<String>,
    /// One list a scope. A path must be in each.
    pub writes: Vec<Vec<String>>,
    /// The shell text of checks, `run` and `undo`.
    pub invoked: Vec<String>,
    /// The patterns that `--allow` names.
    pub allowed: Vec<String>,
    /// The running skills' own files.
    pub files: Vec<PathBuf>,
    /// It covers checks, and no model's own calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outside_work: bool,
}

/// A [`ProtectionSpec`], compiled for one workspace.
#[derive(Debug)]
pub struct Protection {
    root: PathBuf,
    pub(super) spec: ProtectionSpec,
    /// Worked out once, since the model could change what they were worked out from.
    pub(super) guards: Vec<Guard>,
    protect: Globs,
    writes: Vec<Globs>,
    /// Each pattern of `writes` and `--allow` alone, since one and the same must match a default and name it.
    lifts: Vec<Globs>,
}

/// Why a path is protected.
pub(super) enum Cover<'a> {
    Protect(&'a str),
    OutsideWrites(&'a [String]),
    Guard(&'a Guard),
}

impl Protection {
    pub fn new(root: &Path, spec: ProtectionSpec) -> Result<Self> {
        let mut protection = Self::with_guards(root, spec, Vec::new())?;
        protection.guards = defaults::guards(root, &protection.spec, protection.protect.bases());
        Ok(protection)
    }

    pub(super) fn with_guards(
        root: &Path,
        spec: ProtectionSpec,
        guards: Vec<Guard>,
    ) -> Result<Self> {
        let protect: Vec<_> = spec
            .protect
            .iter()
            .map(|pattern| at_any_depth(pattern))
            .collect();
        // `--allow` may also name paths outside the workspace, which lift nothing here.
        let lifts = spec.writes.iter().flatten().chain(&spec.allowed);
        Ok(Self {
            root: root.to_owned(),
            guards,
            protect: Globs::new(&protect)?,
            writes: spec
                .writes
                .iter()
                .map(|scope| Ok(Globs::new(scope)?))
                .collect::<Result<_>>()?,
            lifts: lifts
                .filter_map(|pattern| Globs::new(slice::from_ref(pattern)).ok())
                .collect(),
            spec,
        })
    }

    /// The shell text of checks, `run` and `undo`.
    pub(crate) fn invoked(&self) -> &[String] {
        &self.spec.invoked
    }

    /// Which line or default keeps file tools from writing this path, which is absolute and resolved.
    pub fn refuses(&self, path: &Path) -> Option<String> {
        match self.cover(path.strip_prefix(&self.root).unwrap_or(path))? {
            Cover::Protect(pattern) => Some(format!("`protect \"{pattern}\"`")),
            Cover::OutsideWrites(scope) => Some(format!(
                "`writes \"{}\"`, which leaves it out",
                scope.join("\", \"")
            )),
            // The rest of package.json is the model's to edit; the comparison afterwards looks at the scripts.
            Cover::Guard(guard) if guard.part == Part::Scripts => None,
            Cover::Guard(guard) => Some(guard.reason.to_string()),
        }
    }

    /// Whether this absolute path is in a dependency folder, and no pattern of `writes` or `--allow` names it.
    pub fn is_installed(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|relative| {
            let mut folders = self_and_parents(relative).skip(1);
            folders.any(|folder| is_dependency_folder(&self.root.join(folder)))
                && !self.is_opened(relative)
        })
    }

    /// Whether only a default refuses this absolute path, so that an `--allow` which names it would lift that.
    pub fn is_default(&self, path: &Path) -> bool {
        let cover = path
            .strip_prefix(&self.root)
            .ok()
            .and_then(|relative| self.cover(relative));
        matches!(cover, Some(Cover::Guard(guard)) if guard.reason != Reason::Linked)
    }

    /// Whether a pattern of `writes` or `--allow` matches this absolute path and spells out its first name.
    pub fn opens(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root)
            .is_ok_and(|relative| self.is_opened(relative))
    }

    /// The path is from the workspace root, or absolute if it is outside.
    pub(super) fn cover(&self, relative: &Path) -> Option<Cover<'_>> {
        // Patterns don't reach git's own files, which every commit changes.
        if is_git_file(relative) {
            return self.guard(relative).map(Cover::Guard);
        }
        let outside = || {
            self.writes
                .iter()
                .zip(&self.spec.writes)
                .find(|(scope, _)| !scope.is_match(relative))
        };
        (self.protect.matching(relative).map(Cover::Protect))
            .or_else(|| outside().map(|(_, scope)| Cover::OutsideWrites(scope)))
            .or_else(|| self.guard(relative).map(Cover::Guard))
    }

    fn guard(&self, path: &Path) -> Option<&Guard> {
        // Hooks often keep their logs beside their scripts.
        if path.starts_with(".claude/hooks")
            && path
                .extension()
                .is_some_and(|end| end == "log" || end == "jsonl")
        {
            return None;
        }
        let mut covering = self
            .guards
            .iter()
            .filter(|guard| path.starts_with(&guard.path));
        covering.find(|guard| !self.is_lifted(path, guard))
    }

    /// Whether `protect` or a default covers the path, and not just `writes` by leaving it out.
    pub(super) fn covers_by_name(&self, relative: &Path) -> bool {
        self.protect.is_match(relative) || self.guard(relative).is_some()
    }

    pub(super) fn is_under_protect(&self, relative: &Path) -> bool {
        matches!(self.cover(relative), Some(Cover::Protect(_)))
    }

    /// The paths that `protect` gives before any wildcard.
    pub(super) fn protected_bases(&self) -> impl Iterator<Item = &Path> {
        self.protect.bases()
    }

    /// Whether `protect` or a default could cover a file that lies directly in this folder.
    pub(super) fn may_cover_in(&self, folder: &Path) -> bool {
        let mut bases = self
            .protect
            .bases()
            .chain(self.guards.iter().map(|guard| guard.path.as_path()));
        bases.any(|base| folder.starts_with(base) || base.parent() == Some(folder))
    }

    /// Whether an ignored file or folder is really named, so that it counts although it is ignored.
    pub(super) fn names(&self, ignored: &Path) -> bool {
        // An ignored program that a check invokes is a product of the build, and is meant to be rebuilt.
        // People write shell scripts, though.
        let is_script =
            |path: &Path| path.extension().is_some_and(|end| end == "sh") && !self.is_built(path);
        let mut guards = self
            .guards
            .iter()
            .filter(|guard| guard.reason != Reason::Invoked || is_script(&guard.path));
        self.protect.names(ignored) || guards.any(|guard| guard.path.starts_with(ignored))
    }

    /// Whether the path is a file of tasks, or a folder above one. People write these even where git ignores them,
    /// but a make file at the head of an ignored folder is a build's.
    pub(super) fn leads_to_tasks(&self, path: &Path, ignored: &Path) -> bool {
        let tasks = || self.guards.iter().filter(|guard| guard.part == Part::Tasks);
        let is_builds = |guard: &Guard| {
            guard.path.parent() == Some(ignored)
                && makefile::NAMES
                    .iter()
                    .any(|name| guard.path.ends_with(name))
        };
        tasks().any(|guard| guard.path.starts_with(path) && !self.is_built(&guard.path))
            && !tasks().any(is_builds)
            && !self.may_configure()
    }

    /// Whether a check may write ignored make files as its author meant it to, as `./configure && make` does.
    fn may_configure(&self) -> bool {
        let is_program =
            |guard: &Guard| guard.reason == Reason::Invoked && guard.part == Part::Whole;
        self.spec.is_outside_work
            && (self.guards.iter().any(is_program)
                || self.invoked().iter().any(|it| it.contains("cmake")))
    }

    fn is_built(&self, path: &Path) -> bool {
        self_and_parents(path)
            .any(|part| is_build_folder(&self.root, part) || is_by_product(&self.root, part))
    }

    /// Whether the path lies on the way to something protected, so that a link there could redirect it.
    pub(super) fn is_above_protected(&self, relative: &Path) -> bool {
        let mut guards = self
            .guards
            .iter()
            .filter(|guard| guard.path.starts_with(relative));
        self.protect.bases().any(|base| base.starts_with(relative))
            || guards.any(|guard| !self.is_lifted(&guard.path, guard))
    }

    /// `src/**` lifts the default from `src/main.py`, but `**/*.md` doesn't from `.claude/skills/x.md`.
    fn is_lifted(&self, path: &Path, guard: &Guard) -> bool {
        match guard.reason {
            Reason::Linked => false,
            Reason::Configuration | Reason::Git => self.is_opened(path),
            Reason::Invoked => self.lifts.iter().any(|lift| {
                lift.is_match(path) && self_and_parents(path).any(|name| lift.names(name))
            }),
        }
    }

    fn is_opened(&self, relative: &Path) -> bool {
        let top = self_and_parents(relative).last();
        self.lifts
            .iter()
            .any(|lift| lift.is_match(relative) && top.is_some_and(|top| lift.names(top)))
    }
}

/// Whether the path is outside the workspace or inside a `.git`: no snapshot holds it.
pub(super) fn is_git_file(path: &Path) -> bool {
    path.is_absolute() || path.iter().any(|name| name == ".git")
}

/// In `protect`, `*.snap` and `.env*` apply in every folder, as they would in `.gitignore`: to read them as
/// the root's alone would protect less than many authors expect.
pub(super) fn at_any_depth(pattern: &str) -> String {
    let is_bare_name = pattern.contains('*')
        && !pattern.contains('/')
        && !pattern.starts_with('!')
        && pattern != "**";
    if is_bare_name {
        format!("**/{pattern}")
    } else {
        pattern.to_owned()
    }
}
