//! Nothing is frozen: what was changed in the tests is free if they pass without it. Otherwise it was needed,
//! and must be accounted for.

mod assertions;
pub(super) mod older;
pub(super) mod own;
pub(super) mod unmarked;

use std::{collections::BTreeSet, path::Path};

use super::{Question, diff::ChangedFile, names, today::missing, wording};
use crate::{
    base::Globs,
    record::{Amendment, SuiteRun, TestStatus},
};

/// What came of running the tests without some part of the change.
#[derive(Default)]
pub(super) struct Audit {
    pub amended: Vec<Amendment>,
    /// What the model must mend, a paragraph each.
    pub problems: Vec<String>,
    pub question: Option<Question>,
    /// The source's new references to the tests, a line each.
    pub references: Vec<String>,
}

/// The older tests and files that a check permits amendments to.
#[derive(Clone, Copy)]
pub(super) struct Except<'a>(pub &'a [String]);

impl Except<'_> {
    fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|it| it.trim().trim_start_matches("./"))
    }

    /// Whether it names the test or its file.
    fn has_test(&self, baseline: &SuiteRun, name: &str) -> bool {
        // A doctest has its source file as its unit.
        let test = baseline.tests.get(name);
        let unit = test.and_then(|it| it.unit.as_deref().filter(|unit| unit.ends_with(".py")));
        let file = test.and_then(|it| it.file.as_deref()).or(unit);
        let names_it = |written| file == Some(written) || names::is_named(name, written);
        baseline.named && self.entries().any(names_it)
    }

    /// A glob will do for a fixture or a snapshot, but not for tests or settings.
    fn has_file(&self, path: &Path, is_data: bool) -> bool {
        let matches = |glob: &str| Globs::new(&[glob.into()]).is_ok_and(|it| it.is_match(path));
        self.entries()
            .any(|written| path.as_os_str() == written || is_data && matches(written))
    }
}

/// The tests that must pass, as an earlier run knew them.
pub(super) struct Wanted<'a> {
    pub tests: BTreeSet<&'a String>,
    /// Files or packages that must load. Each test in them must pass too, whatever its name.
    pub units: BTreeSet<&'a String>,
}

impl<'a> Wanted<'a> {
    pub fn passed_in(run: &'a SuiteRun) -> Self {
        Self {
            tests: run.with_status(TestStatus::Passed).collect(),
            units: BTreeSet::new(),
        }
    }

    pub fn failed_in(run: &'a SuiteRun) -> Self {
        Self {
            tests: run.with_status(TestStatus::Failed).collect(),
            units: run.unloaded.keys().collect(),
        }
    }

    /// The wanted tests and units that don't pass in a run.
    pub fn broken(&self, baseline: &SuiteRun, run: &SuiteRun) -> BTreeSet<String> {
        let mut broken = missing(baseline, run, self.tests.iter().copied());
        for &name in &self.tests {
            let is_broken = match run.status(name) {
                Some(status) => status != TestStatus::Passed,
                None => baseline
                    .tests
                    .get(name)
                    .is_some_and(|test| run.could_not_load(test)),
            };
            broken.extend(is_broken.then(|| name.clone()));
        }
        for &unit in &self.units {
            let is_its_own = |name: &&String| {
                !baseline.tests.contains_key(*name) && run.tests[*name].is_in(unit)
            };
            broken.extend(
                run.with_status(TestStatus::Failed)
                    .filter(is_its_own)
                    .cloned(),
            );
            // The empty name is the whole suite, which overlaps with every unit.
            let keeps_it_out = |other: &String| {
                other == unit
                    || (other.is_empty() || unit.is_empty())
                        && !baseline.unloaded.contains_key(other)
            };
            if run.unloaded.keys().any(keeps_it_out) {
                broken.insert(wording::unit(unit));
            }
        }
        broken
    }
}

/// Marks the files that hold a broken test as needed, and for any other broken test, those that hold none.
fn attribute(
    files: Vec<&ChangedFile>,
    broken: &BTreeSet<String>,
    run: &SuiteRun,
) -> Vec<Amendment> {
    let holds = |file: &ChangedFile, name: &String| {
        run.tests.get(name).is_some_and(|it| file.holds(name, it))
    };
    let has_strays = broken
        .iter()
        .any(|name| !files.iter().any(|file| holds(file, name)));
    let is_shared = |file: &ChangedFile| !run.tests.keys().any(|name| holds(file, name));
    let has_shared = has_strays && files.iter().any(|file| is_shared(file));
    let amendment = |file: &&ChangedFile| Amendment {
        file: file.name(),
        needed: broken.iter().any(|name| holds(file, name))
            || has_strays && (!has_shared || is_shared(file)),
    };
    files.iter().map(amendment).collect()
}

/// Asks about a `patch` without which the `broken` tests fail in `replayed`. A yes lasts while `subject` is the same.
fn question(
    subject: &str,
    patch: &str,
    broken: &BTreeSet<String>,
    replayed: &SuiteRun,
) -> Question {
    let mut failing = wording::failing(replayed);
    failing.retain(|test| broken.contains(&test.name) || !replayed.tests.contains_key(&test.name));
    let text = format!(
        "Accept this change to older tests?\n\n{patch}\nAs they were, they don't pass on the new code: {}.\n\n{}",
        wording::names(&Vec::from_iter(broken.iter().cloned())),
        wording::failures(&failing)
    );
    Question::new(subject, text)
}
