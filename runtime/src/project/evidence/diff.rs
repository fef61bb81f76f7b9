//! The difference between an earlier tree and today's, taken apart into source and tests.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{
    declared, doctests,
    layout::{Layout, Role, has_extension, is_code, is_lock_file, is_log},
    manifest::Tool,
    modules, names,
    rust::RustFile,
    text,
};
use crate::{
    record::{Failure, TestCase},
    system::workspace::{Edit, SnapshotId, Snapshots},
};

pub(super) struct Diff<'a> {
    snapshots: &'a Snapshots,
    layout: &'a Layout,
    earlier: SnapshotId,
    today: SnapshotId,
    pub files: Vec<ChangedFile>,
}

pub(super) struct ChangedFile {
    pub edit: Edit,
    pub role: Role,
    /// Its text then and now, unless it is source. A missing or binary file has none.
    pub before: String,
    pub after: String,
    /// The tests that either text declares.
    declared: BTreeSet<String>,
    /// Its tests or settings differ.
    pub changes_tests: bool,
    /// They differ in a way that may bear on the tests that were there before.
    pub is_amendment: bool,
}

/// Which of the two trees a part is taken from.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Earlier,
    Today,
}

impl<'a> Diff<'a> {
    pub fn new(
        snapshots: &'a Snapshots,
        layout: &'a Layout,
        earlier: &SnapshotId,
        today: &SnapshotId,
    ) -> Result<Self, Failure> {
        let mut diff = Self {
            snapshots,
            layout,
            earlier: earlier.clone(),
            today: today.clone(),
            files: Vec::new(),
        };
        for edit in snapshots.store.edits(earlier, today)? {
            // Other ignore rules would show other files, and a suite may make its own lock file.
            let stays = edit.path.ends_with(".gitignore")
                || is_lock_file(&edit.path) && edit.from.is_none();
            if !stays {
                diff.files.push(diff.classify(edit)?);
            }
        }
        Ok(diff)
    }

    fn classify(&self, edit: Edit) -> Result<ChangedFile, Failure> {
        let path = &edit.path;
        let is_added = edit.from.is_none();
        let mut role = self.layout.role(path);
        let may_be_tests = is_added && is_code(path) && self.layout.is_beside_tests(path);
        let may_hold_examples =
            !is_added && self.layout.tool == Tool::Tests && has_extension(path, "py");
        let text = |entry| match role {
            Role::Source if !may_be_tests && !may_hold_examples => Ok(String::new()),
            _ => self.snapshots.text(entry).map(Option::unwrap_or_default),
        };
        let before = text(edit.from)?;
        let after = text(edit.to)?;
        let declares_tests = may_be_tests && !declared::tests(&after).is_empty();
        let tree = if edit.to.is_some() {
            &self.today
        } else {
            &self.earlier
        };
        if role == Role::Source && declares_tests
            || role == Role::Rust && modules::is_for_tests(self.snapshots, tree, path)?
        {
            role = Role::Tests;
        }
        if role == Role::Source
            && may_hold_examples
            && doctests::with_examples_of(&after, &before) != after
        {
            role = Role::Doctests;
        }
        let (changes_tests, is_amendment) = match role {
            Role::Source => (false, false),
            Role::Tests if is_log(path) && is_added => (false, false),
            Role::Tests if is_added && is_code(path) => {
                let name = path.file_stem().unwrap_or_default();
                let loads_itself = name == "conftest" || name == "__init__" && !after.is_empty();
                // Older tests may now get it in place of a module of the same name.
                let stands_in =
                    has_extension(path, "py") && name != "__init__" && self.is_imported(path);
                let is_mock = path.iter().any(|folder| folder == "__mocks__");
                (
                    true,
                    loads_itself || is_mock || declared::may_reach_others(&after) || stands_in,
                )
            }
            Role::Tests => (true, !is_added || is_snapshot(path)),
            Role::Settings | Role::Doctests => (true, true),
            Role::Manifest(manifest) => {
                let settings = |text| manifest.settings(text, self.layout.tool);
                let differ = settings(&before) != settings(&after);
                (differ, differ)
            }
            Role::Rust => {
                let old = RustFile::parse(&before);
                let new = RustFile::parse(&after);
                let differ = old.test_tokens() != new.test_tokens();
                let examples: Vec<_> = old.differing_examples(&new).collect();
                let had_examples = examples.iter().any(|item| !old.examples(item).is_empty());
                (
                    differ || !examples.is_empty(),
                    differ && !is_added || had_examples,
                )
            }
        };
        Ok(ChangedFile {
            edit,
            role,
            declared: [&before, &after]
                .into_iter()
                .flat_map(|text| declared::tests(text).into_keys())
                .collect(),
            before,
            after,
            changes_tests,
            is_amendment,
        })
    }

    pub fn test_changes(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.changes_tests)
    }

    pub fn amendments(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.is_amendment)
    }

    /// The edits that make today's tree the earlier one.
    pub fn earlier_tree(&self) -> Vec<Edit> {
        self.files
            .iter()
            .map(|file| file.edit.clone().reversed())
            .collect()
    }

    /// The edits that leave today's tests on the earlier source.
    pub fn earlier_source(&self) -> Result<Vec<Edit>, Failure> {
        self.mix(Side::Earlier, &|_| true)
    }

    /// The edits that put the earlier tests on today's source, in the files that `picks` takes.
    pub fn earlier_tests(
        &self,
        picks: &dyn Fn(&ChangedFile) -> bool,
    ) -> Result<Vec<Edit>, Failure> {
        self.mix(Side::Today, picks)
    }

    /// The source comes from one side, and the tests from the other.
    fn mix(
        &self,
        source: Side,
        picks: &dyn Fn(&ChangedFile) -> bool,
    ) -> Result<Vec<Edit>, Failure> {
        let mut edits = BTreeMap::new();
        let mut texts = BTreeMap::new();
        let mut orphans = Vec::new();
        for file in self.files.iter().filter(|file| picks(file)) {
            let path = &file.edit.path;
            let (code, tests, has_source) = match source {
                Side::Earlier => (&file.before, &file.after, file.edit.from.is_some()),
                Side::Today => (&file.after, &file.before, file.edit.to.is_some()),
            };
            let is_source = !matches!(file.role, Role::Tests | Role::Settings);
            if is_source == (source == Side::Earlier) {
                edits.insert(path.clone(), file.edit.clone().reversed());
            }
            let mixed = match file.role {
                _ if !file.changes_tests => None,
                Role::Manifest(manifest) if has_source => {
                    manifest.with_settings_of(code, tests, self.layout.tool)
                }
                Role::Doctests => Some(doctests::with_examples_of(code, tests)),
                Role::Rust if has_source => {
                    Some(RustFile::parse(code).with_tests_of(&RustFile::parse(tests)))
                }
                Role::Rust => {
                    orphans.push((path, RustFile::parse(tests).tests_alone()));
                    None
                }
                _ => None,
            };
            texts.extend(mixed.map(|text| (path.clone(), text)));
        }
        let trees = match source {
            Side::Earlier => (&self.earlier, &self.today),
            Side::Today => (&self.today, &self.earlier),
        };
        for (path, text) in orphans {
            modules::adopt(self.snapshots, trees, path, text, &mut texts)?;
        }
        for (path, text) in texts {
            let edit = self.snapshots.edit_to(&path, &text)?;
            edits.insert(path, edit);
        }
        Ok(edits
            .into_values()
            .filter(|edit| edit.from != edit.to)
            .collect())
    }

    /// The files to run for these changes, if each holds only its own tests. Otherwise none: it takes the whole suite.
    pub fn files_to_run<'f>(&self, changes: impl Iterator<Item = &'f ChangedFile>) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for file in changes {
            let path = &file.edit.path;
            let stands_alone = match file.edit.from {
                Some(_) => self.layout.reported.contains(path) && !self.is_imported(path),
                None => !file.is_amendment && !declared::tests(&file.after).is_empty(),
            };
            if !stands_alone || self.layout.reported.is_empty() {
                return Vec::new();
            }
            files.push(path.clone());
        }
        files
    }

    /// Whether another test file imports a module of this one's name.
    fn is_imported(&self, path: &Path) -> bool {
        let mut others = self.layout.reported.iter().filter(|other| *other != path);
        others.any(|other| {
            let text = std::fs::read_to_string(self.snapshots.host.workspace.join(other));
            text.is_ok_and(|it| text::imports(&it, text::module_name(path)))
        })
    }

    /// The amendments as a person reads them.
    pub fn patch<'f>(&self, files: impl Iterator<Item = &'f ChangedFile>) -> String {
        let patch = |file: &ChangedFile| {
            let [before, after] = file.test_texts();
            unified(&file.edit.path, &before, &after)
        };
        files.map(patch).collect()
    }
}

impl ChangedFile {
    pub fn name(&self) -> String {
        self.edit.path.display().to_string()
    }

    pub fn is_settings(&self) -> bool {
        matches!(self.role, Role::Settings | Role::Manifest(_))
    }

    /// Its text then and now. Of a Rust source file, only the tests.
    pub fn test_texts(&self) -> [String; 2] {
        [&self.before, &self.after].map(|text| match self.role {
            Role::Rust => RustFile::parse(text).test_text(),
            _ => text.clone(),
        })
    }

    /// Whether the test is written in this file, or was.
    pub fn holds(&self, name: &str, test: &TestCase) -> bool {
        may_hold(&self.edit.path, name, test)
            && (test.file.is_some()
                || names::origins(name).any(|origin| self.declared.contains(origin)))
    }

    /// The tests that its text declares now, and did not before.
    pub fn new_tests(&self) -> impl Iterator<Item = String> {
        let before = declared::tests(&self.before);
        let after = declared::tests(&self.after).into_keys();
        after.filter(move |name| !before.contains_key(name))
    }
}

/// Whether the test's file, package or module is that of the path. Another may have a test of the same name.
pub(super) fn may_hold(path: &Path, name: &str, test: &TestCase) -> bool {
    if let Some(file) = &test.file {
        return path.as_os_str() == &**file;
    }
    let place = match path.extension() {
        Some(end) if end == "go" => path.parent().and_then(Path::file_name),
        _ => path
            .file_stem()
            .filter(|it| !["lib", "main", "mod"].iter().any(|root| it == root)),
    };
    let place = place.map(|place| place.to_string_lossy().replace('-', "_"));
    place.is_none_or(|place| names::has_word(&name.replace('-', "_"), &place))
}

pub(super) fn unified(path: &Path, before: &str, after: &str) -> String {
    let mut config = similar::TextDiff::configure();
    let diff = config
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(before, after);
    let path = path.display();
    format!("--- a/{path}\n+++ b/{path}\n{}", diff.unified_diff())
}

/// A runner finds these by a test's name, so a new one can change an older test.
fn is_snapshot(path: &Path) -> bool {
    path.iter()
        .any(|part| part == "__snapshots__" || part == "snapshots")
        || has_extension(path, "snap golden")
}
