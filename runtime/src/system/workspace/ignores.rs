//! Git's ignore rules as data, so that a later comparison can use the rules that held earlier.

use std::{
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{git, repository, repository::Repository};
use crate::{base::globs::self_and_parents, config::Host};

pub(super) const FILE_NAME: &str = ".gitignore";

/// Ignored with or without a rule. Many of these ignore themselves from the inside, which a
/// comparison under earlier rules would not honour.
const BY_PRODUCTS: [&str; 12] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    ".coverage",
    "node_modules",
    ".gradle",
    ".DS_Store",
];

/// What npm, Yarn and pnpm leave in a `node_modules` that they have filled.
const INSTALL_MARKS: [&str; 4] = [
    ".package-lock.json",
    ".yarn-integrity",
    ".yarn-state.yml",
    ".modules.yaml",
];

/// If they are ignored, these hold what a build or an install makes again.
const BUILD_FOLDERS: [&str; 16] = [
    ".cache",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".svelte-kit",
    ".turbo",
    "Pods",
    "_build",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "obj",
    "target",
    "vendor",
];

/// The ignore files that bear on a workspace, weakest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct IgnoreFiles {
    /// The user's, the repository's `info/exclude`, and those of the folders above the workspace.
    pub outer: Vec<IgnoreFile>,
    pub inner: Vec<IgnoreFile>,
}

/// The text of one ignore file, and where it applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct IgnoreFile {
    /// For an inner file, its folder from the workspace root. For an outer one, the workspace root from its folder.
    pub offset: String,
    pub text: String,
}

/// Finds and compiles the ignore files of one workspace.
#[derive(Default)]
pub(super) struct Compiler {
    /// By their text.
    compiled: Mutex<HashMap<String, Arc<Gitignore>>>,
    /// `core.excludesFile`, if git had to be asked for it.
    asked: OnceLock<Option<String>>,
}

/// The compiled ignore files that apply in one folder.
#[derive(Clone, Default)]
pub(super) struct Rules {
    outer: Vec<(PathBuf, Arc<Gitignore>)>,
    inner: Vec<(PathBuf, Arc<Gitignore>)>,
}

/// How a path comes to be ignored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ignored {
    ByName,
    /// By a rule such as `dist/*`, which is really about the folder.
    WithItsFolder,
}

impl IgnoreFile {
    pub(super) fn new(offset: &Path, text: String) -> Self {
        Self {
            offset: offset.to_string_lossy().into_owned(),
            text,
        }
    }
}

impl Compiler {
    pub(super) fn rules(&self, outer: &[IgnoreFile], inner: &[IgnoreFile]) -> Rules {
        let compile = |files: &[IgnoreFile]| files.iter().map(|file| self.compile(file)).collect();
        Rules {
            outer: compile(outer),
            inner: compile(inner),
        }
    }

    pub(super) fn extend(&self, rules: &Rules, file: &IgnoreFile) -> Rules {
        let mut rules = rules.clone();
        rules.inner.push(self.compile(file));
        rules
    }

    /// The ignore files from outside the workspace. None apply if they ignore the workspace itself, as a
    /// repository of dotfiles in the home folder would: nothing at all would be compared.
    pub(super) fn outer_files(&self, host: &Host, repository: &Repository) -> Vec<IgnoreFile> {
        let mut above: Vec<_> = host
            .workspace
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(&repository.top))
            .collect();
        above.reverse();
        let top = repository.top.as_path();
        let sources = [
            (top, self.users_file(host, repository)),
            (top, repository.common.join("info/exclude")),
        ];
        let sources = sources
            .into_iter()
            .chain(above.into_iter().map(|dir| (dir, dir.join(FILE_NAME))));
        let files: Vec<_> = sources
            .filter_map(|(dir, file)| {
                let text = repository::text(&file)?;
                let has_rules = text
                    .lines()
                    .any(|line| !line.is_empty() && !line.starts_with('#'));
                has_rules.then_some(IgnoreFile::new(
                    host.workspace.strip_prefix(dir).ok()?,
                    text,
                ))
            })
            .collect();
        let rules = self.rules(&files, &[]);
        let hides_root = |(root, rules): &(PathBuf, Arc<Gitignore>)| {
            self_and_parents(root).any(|dir| rules.matched(dir, true).is_ignore())
        };
        if rules.outer.iter().any(hides_root) {
            Vec::new()
        } else {
            files
        }
    }

    fn users_file(&self, host: &Host, repository: &Repository) -> PathBuf {
        const KEY: &str = "core.excludesFile";
        let dir = host.config_dir().with_file_name("git");
        let [local, worktree] = repository.config_files();
        let mut configs = vec![
            worktree,
            local,
            host.home.join(".gitconfig"),
            dir.join("config"),
        ];
        if host.var("GIT_CONFIG_NOSYSTEM").is_none() {
            configs.push("/etc/gitconfig".into());
        }
        // Only git knows all the ways in which one configuration leads to another.
        let mut texts = configs.iter().filter_map(|config| repository::text(config));
        let is_indirect = texts.any(|text| text.to_ascii_lowercase().contains("[include"))
            || ["GLOBAL", "SYSTEM", "COUNT", "PARAMETERS"]
                .iter()
                .any(|name| host.var(&format!("GIT_CONFIG_{name}")).is_some());
        let setting = if is_indirect {
            let ask = || git::line(host, &repository.top, &["config", "--get", KEY]).ok();
            self.asked.get_or_init(ask).clone()
        } else {
            configs
                .iter()
                .find_map(|config| repository::setting(config, KEY))
        };
        match setting {
            Some(file) => file
                .strip_prefix("~/")
                .map_or_else(|| repository.top.join(&file), |file| host.home.join(file)),
            None => dir.join("ignore"),
        }
    }

    fn compile(&self, file: &IgnoreFile) -> (PathBuf, Arc<Gitignore>) {
        let mut compiled = self.compiled.lock();
        let rules = compiled.entry(file.text.clone()).or_insert_with(|| {
            let mut builder = GitignoreBuilder::new(".");
            for line in file.text.trim_start_matches('\u{feff}').lines() {
                // Git, too, passes over a line that it can't use.
                let _ = builder.add_line(None, &with_literal_braces(line));
            }
            Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
        });
        (PathBuf::from(&file.offset), rules.clone())
    }
}

impl Rules {
    /// Whether the rules ignore this very path; the folders above it are the caller's to ask about.
    pub(super) fn ignores(&self, root: &Path, path: &Path, is_dir: bool) -> Option<Ignored> {
        if is_by_product(root, path) {
            return Some(Ignored::ByName);
        }
        let inner = self.inner.iter().rev().filter_map(|(dir, rules)| {
            Some(rules.matched(
                if dir.as_os_str().is_empty() {
                    path
                } else {
                    path.strip_prefix(dir).ok()?
                },
                is_dir,
            ))
        });
        let outer = self
            .outer
            .iter()
            .rev()
            .map(|(root, rules)| rules.matched(root.join(path), is_dir));
        let decisive = inner
            .chain(outer)
            .find(|found| !found.is_none())
            .filter(|found| found.is_ignore())?;
        let last_name = decisive
            .inner()?
            .original()
            .trim_end_matches('/')
            .rsplit('/')
            .next()?;
        Some(if matches!(last_name, "*" | "**") {
            Ignored::WithItsFolder
        } else {
            Ignored::ByName
        })
    }
}

pub(super) fn is_by_product(root: &Path, path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let is_cargos = |dir: PathBuf| {
        dir.join("CACHEDIR.TAG").exists() && dir.with_file_name("Cargo.toml").exists()
    };
    BY_PRODUCTS.contains(&name) || name == "target" && is_cargos(root.join(path))
}

/// Whether an absolute path is in a by-product that a tool made. A `node_modules` may be a fixture instead.
pub(crate) fn is_generated(root: &Path, path: &Path) -> bool {
    let is_installed = |dir: &Path| INSTALL_MARKS.iter().any(|mark| dir.join(mark).exists());
    let mut parts = path.ancestors().take_while(|part| !root.starts_with(part));
    parts.any(|part| {
        is_by_product(root, part) && (!part.ends_with("node_modules") || is_installed(part))
    })
}

/// Whether an ignored path is a folder that a build or an install fills.
pub(super) fn is_build_folder(root: &Path, path: &Path) -> bool {
    let folder = root.join(path);
    let is_marked = ["CACHEDIR.TAG", "pyvenv.cfg"]
        .iter()
        .any(|mark| folder.join(mark).exists());
    is_marked || BUILD_FOLDERS.iter().any(|name| path.ends_with(name)) && !folder.is_file()
}

/// Git has no `{a,b}`, but the matcher does.
fn with_literal_braces(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let mut is_escaped = false;
    for c in line.chars() {
        if matches!(c, '{' | '}') && !is_escaped {
            escaped.push('\\');
        }
        is_escaped = c == '\\' && !is_escaped;
        escaped.push(c);
    }
    escaped
}
