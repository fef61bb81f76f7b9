//! `tests.red()`: today's tests against the source as the run found it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{
    Verdict,
    bench::TODAY,
    diff::{ChangedFile, Diff},
    layout::Role,
    names, outside,
    suite::Suite,
    wording,
};
use crate::record::{FailingTest, Failure, Red, SuiteRun, TestStatus};

pub(super) const ON: &str = "the new tests and the old source";

const NOT_FOR_THIS: &str = "Work that no new test can show is for the skill `refactor`.";

/// What fails in a run, and did not in the baseline.
pub(super) struct NewFailures {
    pub failed: BTreeSet<String>,
    pub unloaded: BTreeSet<String>,
}

impl NewFailures {
    pub fn of(run: &SuiteRun, baseline: &SuiteRun, diff: &Diff) -> Self {
        let reaches_all = diff.files_to_run(diff.test_changes()).is_empty();
        let counts = |name: &&String| match baseline.tests.get(*name) {
            None => !baseline.could_not_load(&run.tests[*name]),
            Some(test) if test.status == TestStatus::Failed => false,
            Some(test) => reaches_all || diff.test_changes().any(|file| file.holds(name, test)),
        };
        let unloaded = run.unloaded.keys();
        Self {
            failed: run
                .with_status(TestStatus::Failed)
                .filter(counts)
                .cloned()
                .collect(),
            unloaded: unloaded
                .filter(|it| !baseline.unloaded.contains_key(*it))
                .cloned()
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.failed.is_empty() && self.unloaded.is_empty()
    }
}

/// Gives what it saw, if it holds.
pub(super) fn check(suite: &mut Suite) -> Result<(Verdict, Option<Red>), Failure> {
    let fails = |message: String| Ok((Verdict::Fails(message), None));
    let diff = suite.since_start()?;
    if diff.test_changes().next().is_none() {
        return fails(format!(
            "No test was added or changed. If tests live elsewhere, set `tests` under [paths] in skillrun.toml. {NOT_FOR_THIS}"
        ));
    }
    if let Some(problem) = outside::problem(suite.bench)? {
        return fails(problem);
    }
    let edits = diff.earlier_source()?;
    let only = diff.files_to_run(diff.test_changes());
    let first = suite.run(ON, &edits, &only, false)?;
    suite.refresh(|name| first.status(name) == Some(TestStatus::Failed))?;
    let diff = suite.since_start()?;
    let baseline = suite.baseline();
    let mut red = NewFailures::of(&first, baseline, &diff);
    if red.is_empty() {
        if let Some(red) = outside_the_old_build(&first, suite, &diff)? {
            return Ok((Verdict::Holds(red.text.clone()), Some(red)));
        }
        let why = why_nothing_fails(&first, suite, &diff);
        return Ok((suite.refusal(format!("{why} {NOT_FOR_THIS}")), None));
    }

    // An older test may fail only because it ran without the others.
    let is_older = |name: &String| baseline.tests.contains_key(name);
    let only = if red.failed.iter().any(is_older) {
        &[]
    } else {
        &only[..]
    };
    let second = suite.run(ON, &edits, only, true)?;
    // A random parameter gives a case another name on each run.
    let is_renamed = |name: &str| {
        let was_its_name = |other: &String| {
            names::family(other) == names::family(name) && !second.tests.contains_key(other)
        };
        !first.tests.contains_key(name)
            && !baseline.tests.contains_key(name)
            && red.failed.iter().any(was_its_name)
            && !baseline.with_status(TestStatus::Failed).any(was_its_name)
    };
    let again = second.with_status(TestStatus::Failed).cloned();
    red.failed = again
        .filter(|it| red.failed.contains(it) || is_renamed(it))
        .collect();
    red.unloaded
        .retain(|unit| second.unloaded.contains_key(unit));
    if red.is_empty() {
        return fails(format!(
            "What failed on the source as the run found it did not fail again when it was repeated, so it proves nothing. {NOT_FOR_THIS}"
        ));
    }

    let failing = wording::failing(&second).into_iter();
    let is_red = |test: &FailingTest| {
        red.failed.contains(&test.name)
            || red.unloaded.iter().any(|it| wording::unit(it) == test.name)
    };
    let text = wording::failures(&failing.filter(is_red).collect::<Vec<_>>());
    let note = format!("On the source as the run found it:\n{text}");
    let added = second.tests.iter().filter(|(name, _)| !is_older(name));
    let declared = match red.unloaded.is_empty() {
        true => BTreeMap::new(),
        false => new_tests(&diff),
    };
    let red = Red {
        tree: suite.bench.today(),
        failed: red.failed,
        unloaded: red.unloaded,
        text,
        added: added
            .map(|(name, test)| (name.clone(), test.status))
            .collect(),
        declared,
    };
    Ok((Verdict::Holds(note), Some(red)))
}

/// By their file.
fn new_tests(diff: &Diff) -> BTreeMap<PathBuf, BTreeSet<String>> {
    let tests = |file: &ChangedFile| {
        (
            file.edit.path.clone(),
            BTreeSet::from_iter(file.new_tests()),
        )
    };
    let files = diff.test_changes().map(tests);
    files.filter(|(_, tests)| !tests.is_empty()).collect()
}

/// New tests that only today's manifests bring into the suite, as those of a new package, count as unable to load.
fn outside_the_old_build(
    old: &SuiteRun,
    suite: &Suite,
    diff: &Diff,
) -> Result<Option<Red>, Failure> {
    let baseline = suite.baseline();
    let has_news = |run: &SuiteRun| {
        run.tests
            .keys()
            .any(|name| !baseline.tests.contains_key(name))
            || run
                .unloaded
                .keys()
                .any(|unit| !baseline.unloaded.contains_key(unit))
    };
    let declared = new_tests(diff);
    let is_manifest = |file: &ChangedFile| matches!(file.role, Role::Manifest(_));
    let may_be = baseline.named && !declared.is_empty() && diff.files.iter().any(is_manifest);
    if !may_be || has_news(old) || !has_news(&*suite.run(TODAY, &[], &[], false)?) {
        return Ok(None);
    }
    let names = Vec::from_iter(declared.values().flatten().cloned());
    Ok(Some(Red {
        tree: suite.bench.today(),
        failed: BTreeSet::new(),
        unloaded: [String::new()].into(),
        text: format!(
            "These can't run with the manifests as the run found them: {}.",
            wording::names(&names)
        ),
        added: BTreeMap::new(),
        declared,
    }))
}

fn why_nothing_fails(run: &SuiteRun, suite: &Suite, diff: &Diff) -> String {
    let baseline = suite.baseline();
    let command = suite.command;
    let new = run
        .tests
        .keys()
        .filter(|name| !baseline.tests.contains_key(*name));
    let new: Vec<_> = new.cloned().collect();
    let written: Vec<_> = diff
        .test_changes()
        .flat_map(|file| file.new_tests())
        .collect();
    if baseline.with_status(TestStatus::Passed).next().is_none() && baseline.has_failures() {
        format!(
            "`{command}` failed before the run and no test passed, so a new failure can't be told apart. The skill `fix-ci` is for that."
        )
    } else if new.is_empty() && baseline.named && !written.is_empty() {
        format!(
            "`{command}` did not pick up {}: see to the file's name, and to the class or module around it.",
            wording::names(&written)
        )
    } else if new.is_empty() && baseline.named {
        format!(
            "`{command}` found no new test, and no changed one fails on the source as the run found it."
        )
    } else if new.is_empty() {
        format!(
            "`{command}` passes on the source as the run found it, so the new tests prove nothing."
        )
    } else {
        format!(
            "The new tests pass or are skipped on the source as the run found it, so they prove nothing: {}.",
            wording::names(&new)
        )
    }
}
