//! Which of a project's files are source, and which belong to its tests or its linter.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::manifest::{Manifest, Tool};
use crate::{
    base::Globs,
    record::{Failure, SuiteRun, TestSetup},
};

/// Wherever these are, they serve tests.
const FIXTURES: [&str; 3] = [
    "**/{fixtures,__fixtures__,testdata,__snapshots__,__mocks__}/**",
    "**/*.{snap,ambr,golden,snapshot}",
    "**/conftest.py",
];
const TEST_SETTINGS: [&str; 5] = [
    "**/{.npmrc,.yarnrc,.yarnrc.yml,bunfig.toml,.env.test,.rspec,phpunit.xml}",
    "**/{pytest.ini,.pytest.ini,pytest.toml,tox.ini,.coveragerc,sitecustomize.py,usercustomize.py}",
    "**/{jest,vitest}.{config,setup,workspace,projects}.*",
    "**/{vite.config,setupTests}.*",
    "**/{.mocharc*,.cargo/config,.cargo/config.toml,.config/nextest.toml}",
];
const LINT_SETTINGS: [&str; 3] = [
    "**/{ruff.toml,.ruff.toml,.flake8,mypy.ini,.pylintrc,clippy.toml,.clippy.toml,.cargo/config.toml}",
    "**/{.golangci.*,.eslintrc*,.eslintignore,eslint.config.*,biome.json*,.oxlintrc*,tsconfig*.json,pyrightconfig.json}",
    "**/{.prettierrc*,.prettierignore,prettier.config.*,rustfmt.toml,.rustfmt.toml,.ignore}",
];
const LOCK_FILES: [&str; 13] = [
    "Cargo.lock",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "go.sum",
    "go.work.sum",
    "Gemfile.lock",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Source,
    /// Tests, their helpers, fixtures and snapshots.
    Tests,
    /// A runner's or a linter's settings, or a script that starts it.
    Settings,
    /// Source that may hold tests.
    Rust,
    /// Python source whose docstrings' examples were edited.
    Doctests,
    /// Source that may hold settings.
    Manifest(Manifest),
}

pub(super) struct Layout {
    pub tool: Tool,
    tests: Globs,
    settings: Globs,
    pub scripts: BTreeSet<PathBuf>,
    /// The files in which the baseline had tests.
    pub reported: BTreeSet<PathBuf>,
    /// The changed files elsewhere that serve the tests alone.
    pub helpers: BTreeSet<PathBuf>,
    /// What the project says is source, which is then no helper.
    pub source: Globs,
}

impl Layout {
    pub fn of_tests(setup: &TestSetup, baseline: &SuiteRun) -> Result<Self, Failure> {
        let tests = baseline.tests.values().filter(|test| test.unit.is_none());
        let files = tests.filter_map(|test| test.file.as_ref());
        let unloaded = baseline
            .unloaded
            .keys()
            .filter(|unit| is_code(unit.as_ref()));
        let own = setup.files.iter().map(String::as_str);
        Ok(Self {
            tool: Tool::Tests,
            tests: globs(own.chain(FIXTURES))?,
            settings: globs(TEST_SETTINGS)?,
            scripts: setup
                .test
                .iter()
                .flat_map(|it| it.scripts.clone())
                .collect(),
            reported: files.chain(unloaded).map(PathBuf::from).collect(),
            helpers: BTreeSet::new(),
            source: Globs::default(),
        })
    }

    pub fn of_lint(setup: &TestSetup) -> Result<Self, Failure> {
        Ok(Self {
            tool: Tool::Lint,
            tests: Globs::default(),
            settings: globs(LINT_SETTINGS)?,
            scripts: setup
                .lint
                .iter()
                .flat_map(|it| it.scripts.clone())
                .collect(),
            reported: BTreeSet::new(),
            helpers: BTreeSet::new(),
            source: Globs::default(),
        })
    }

    pub fn role(&self, path: &Path) -> Role {
        let is_rust = has_extension(path, "rs");
        if self.reported.contains(path) || self.helpers.contains(path) || self.tests.is_match(path)
        {
            Role::Tests
        } else if let Some(manifest) = Manifest::at(path) {
            Role::Manifest(manifest)
        } else if self.settings.is_match(path)
            || self.scripts.contains(path)
            || self.is_template(path)
        {
            Role::Settings
        } else if is_rust && self.tool == Tool::Tests {
            Role::Rust
        } else {
            Role::Source
        }
    }

    /// Whether one of the scripts is generated from it, as from a `Makefile.in`.
    pub fn is_template(&self, path: &Path) -> bool {
        has_extension(path, "in am") && self.scripts.contains(&path.with_extension(""))
    }

    pub fn is_source(&self, path: &Path) -> bool {
        matches!(self.role(path), Role::Source | Role::Rust)
    }

    /// Whether the baseline had tests in this file's folder, which is then a place for new ones too.
    pub fn is_beside_tests(&self, path: &Path) -> bool {
        self.reported
            .iter()
            .any(|file| file.parent() == path.parent())
    }
}

fn globs<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Globs, Failure> {
    let patterns: Vec<_> = patterns.into_iter().map(String::from).collect();
    Globs::new(&patterns).map_err(Failure::error)
}

pub(super) fn is_lock_file(path: &Path) -> bool {
    LOCK_FILES.iter().any(|name| path.ends_with(name))
}

pub(super) fn has_extension(path: &Path, extensions: &str) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.split(' ').any(|known| extension == known)
}

pub(super) fn is_code(path: &Path) -> bool {
    let code = "py pyi pth rs go js jsx cjs mjs ts tsx cts mts vue svelte java kt rb php c cc cpp h hpp cs swift sh bash pl pm lua";
    has_extension(path, code)
}

/// Whether it is the kind of file that a suite writes about itself.
pub(super) fn is_log(path: &Path) -> bool {
    has_extension(path, "log lcov prof tmp")
}
