//! The suite on today's tree, set against the baseline.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use super::{
    bench::TODAY,
    declared,
    layout::{Role, is_code, is_log},
    names,
    suite::Suite,
    wording,
};
use crate::record::{FailingTest, Failure, SuiteRun, TestCase, TestReport, TestStatus};

pub(super) struct Today {
    /// With each flaky test as it came out the second time.
    pub run: SuiteRun,
    pub flaky: BTreeSet<String>,
    /// The tests that fail or are skipped, and are excused.
    pub known: BTreeSet<String>,
    /// Why the run counts for nothing, whatever its tests say.
    pub void: Option<String>,
}

impl Today {
    pub fn take(suite: &mut Suite) -> Result<Self, Failure> {
        let first = suite.run(TODAY, &[], &[], false)?;
        let is_unmet = |name: &String| {
            first
                .status(name)
                .is_some_and(|it| it != TestStatus::Passed)
        };
        suite.refresh(is_unmet)?;
        let baseline = suite.baseline();
        let mut today = Self {
            known: known(suite, &first)?,
            void: void(suite, &first)?,
            run: Arc::unwrap_or_clone(first),
            flaky: BTreeSet::new(),
        };
        // What this run has yet to fix gets no second chance.
        let is_red = |name: &String| {
            suite
                .red
                .as_ref()
                .is_some_and(|red| red.failed.contains(name))
        };
        let unmet = today.unmet();
        let may_be_flaky =
            !unmet.is_empty() && unmet.iter().all(|it| baseline.passed(it) && !is_red(it));
        if may_be_flaky && today.void.is_none() {
            let second = suite.run(TODAY, &[], &[], true)?;
            today.flaky = unmet.into_iter().filter(|it| second.passed(it)).collect();
            today.run.merge(&second, &today.flaky);
            today.known = known(suite, &today.run)?;
        } else {
            suite.keep_if_green(&today.run);
        }
        Ok(today)
    }

    /// The tests that ran, and should have passed.
    fn unmet(&self) -> Vec<String> {
        let tests = self.run.tests.iter();
        let unmet = tests.filter(|(name, test)| {
            test.status != TestStatus::Passed && !self.known.contains(*name)
        });
        unmet.map(|(name, _)| name.clone()).collect()
    }

    /// One test, as a model or a person is told of it.
    pub fn describe(&self, name: &str) -> FailingTest {
        let output = match self.run.tests.get(name) {
            Some(test) if test.status == TestStatus::Skipped => {
                format!(
                    "It was skipped, and a skipped test has not passed.\n{}",
                    test.output
                )
            }
            Some(test) => test.output.clone(),
            None => "It did not run.".into(),
        };
        FailingTest {
            name: name.into(),
            output: output.trim_end().into(),
        }
    }

    /// What fails and is not excused.
    pub fn failing(&self, suite: &Suite) -> Vec<FailingTest> {
        let baseline = suite.baseline();
        let unloaded = self
            .run
            .unloaded
            .iter()
            .filter(|(unit, _)| !baseline.unloaded.contains_key(*unit));
        let mut failing: Vec<_> = unloaded
            .map(|(unit, output)| wording::unloaded(unit, output))
            .collect();
        failing.extend(self.unmet().iter().map(|name| self.describe(name)));
        let ends_as_before = baseline.failed_otherwise() && baseline.exit == self.run.exit;
        if self.run.failed_otherwise() && !ends_as_before {
            failing.push(wording::exited(suite.command, &self.run));
        }
        failing
    }

    pub fn report(&self, suite: &Suite) -> TestReport {
        let baseline = suite.baseline();
        let red = suite.red.as_deref();
        let failed_before = |name: &String| {
            let test = &self.run.tests[name];
            let was_red = red.is_some_and(|red| {
                red.failed.contains(name)
                    || !baseline.passed(name) && red.unloaded.iter().any(|unit| test.is_in(unit))
            });
            was_red
                || baseline.status(name) == Some(TestStatus::Failed)
                || baseline.could_not_load(test)
        };
        let passed = self.run.with_status(TestStatus::Passed).cloned();
        let (fixed, mut added): (Vec<_>, Vec<_>) = passed.partition(failed_before);
        let passed = fixed.len() + added.len();
        added.retain(|name| !baseline.tests.contains_key(name));
        let is_skipped = |name: &String| self.run.status(name) == Some(TestStatus::Skipped);
        let (skipped, mut known): (Vec<_>, Vec<_>) =
            self.known.iter().cloned().partition(is_skipped);
        let unloaded = self
            .run
            .unloaded
            .keys()
            .filter(|it| baseline.unloaded.contains_key(*it));
        known.extend(unloaded.map(|unit| wording::unit(unit)));
        TestReport {
            command: suite.command.into(),
            named: baseline.named,
            passed,
            fixed,
            added,
            failing: self.failing(suite),
            known,
            skipped,
            flaky: self.flaky.iter().cloned().collect(),
            missing: Vec::from_iter(missing(
                baseline,
                &self.run,
                baseline.with_status(TestStatus::Passed),
            )),
            ..TestReport::default()
        }
    }
}

/// Those of `wanted` that a run lacks although they could load. A test whose name the source decides may go
/// by another, if as many of its family pass.
pub(super) fn missing<'a>(
    earlier: &SuiteRun,
    run: &SuiteRun,
    wanted: impl Iterator<Item = &'a String>,
) -> BTreeSet<String> {
    let could_load = |name: &str| {
        earlier
            .tests
            .get(name)
            .is_none_or(|test| !run.could_not_load(test))
    };
    let mut missing: BTreeSet<_> = wanted
        .filter(|name| !run.tests.contains_key(*name) && could_load(name))
        .cloned()
        .collect();
    let mut spare = HashMap::<&str, isize>::new();
    for name in run
        .with_status(TestStatus::Passed)
        // node:test reports a file in which no test ran as one that passed.
        .filter(|it| !earlier.tests.contains_key(*it) && names::family(it) != *it)
    {
        *spare.entry(names::family(name)).or_default() += 1;
    }
    for name in &missing {
        if let Some(count) = spare.get_mut(names::family(name)) {
            *count -= 1;
        }
    }
    missing.retain(|name| {
        spare
            .get(names::family(name))
            .is_none_or(|count| *count < 0)
    });
    missing
}

fn known(suite: &Suite, run: &SuiteRun) -> Result<BTreeSet<String>, Failure> {
    let baseline = suite.baseline();
    let mut known = BTreeSet::new();
    if !baseline.named {
        return Ok(known);
    }
    let moved = baseline
        .tests
        .iter()
        .filter(|(name, _)| !run.tests.contains_key(*name));
    let moved: HashMap<_, _> = moved
        .map(|(name, test)| (names::leaf(name), test.status))
        .collect();
    for (name, test) in run
        .tests
        .iter()
        .filter(|(_, it)| it.status != TestStatus::Passed)
    {
        let is_known = match baseline.status(name) {
            Some(status) => status != TestStatus::Passed,
            None if moved.get(names::leaf(name)) == Some(&test.status) => true,
            // Nothing says that it ever passed, and its file's failure was known.
            None if !baseline.unloaded.contains_key("") && baseline.could_not_load(test) => true,
            None => test.status == TestStatus::Skipped && was_skipped_at_red(suite, name, test)?,
        };
        known.extend(is_known.then(|| name.clone()));
    }
    Ok(known)
}

fn was_skipped_at_red(suite: &Suite, name: &str, test: &TestCase) -> Result<bool, Failure> {
    let Some(red) = &suite.red else {
        return Ok(false);
    };
    if !red.unloaded.iter().any(|unit| test.is_in(unit)) {
        return Ok(red.added.get(name) == Some(&TestStatus::Skipped));
    }
    // It could not run then, so its text must tell.
    for file in red.declared.keys() {
        let text = suite.bench.context.snapshots.text_at(&red.tree, file)?;
        let tests = declared::tests(&text.unwrap_or_default());
        if tests
            .iter()
            .any(|(declared, skips)| *skips && names::comes_from(name, declared))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn void(suite: &Suite, run: &SuiteRun) -> Result<Option<String>, Failure> {
    let baseline = suite.baseline();
    let command = suite.command;
    if baseline.named && !run.named && run.exit == 0 {
        return Ok(Some(format!(
            "`{command}` gave test names before the change, and now ends without any.\n{}",
            run.output
        )));
    }
    if let Some(output) = &run.failed_build
        && suite.built_before()?
    {
        return Ok(Some(format!(
            "The build fails since the change, so the suite ran on an old build.\n{output}"
        )));
    }
    let loaded = run
        .borrowed
        .iter()
        .map(|file| format!("the suite loaded {}", file.display()));
    if let Some(problem) = wording::outside_the_diff(&Vec::from_iter(loaded)) {
        return Ok(Some(problem));
    }
    let diff = suite.since_start()?;
    let is_new = |path: &Path| {
        diff.files
            .iter()
            .any(|it| it.edit.path == path && it.edit.from.is_none())
    };
    let matters = |path: &Path| {
        is_code(path) || !is_log(path) && (!is_new(path) || suite.layout.role(path) == Role::Tests)
    };
    let rewrote = run
        .rewrote
        .difference(&baseline.rewrote)
        .filter(|path| matters(path));
    let rewrote: Vec<_> = rewrote.collect();
    Ok((!rewrote.is_empty()).then(|| {
        format!(
            "The suite changed files that it left alone before: {}. They were put back. If it generates them, run it yourself first, so that they are up to date.",
            wording::paths(rewrote)
        )
    }))
}
