//! What became of this run's own tests since `tests.red()` saw them. A needed amendment stands if the test
//! keeps an assertion and still fails on the old source.

use std::collections::BTreeSet;

use super::{Audit, Wanted, assertions, attribute};
use crate::{
    project::evidence::{
        diff::{ChangedFile, Diff},
        layout::Role,
        names,
        red::{self, NewFailures},
        suite::Suite,
        today::Today,
        wording,
    },
    record::{Failure, Red, SuiteRun, TestStatus},
};

const ON: &str = "the tests as first written and the new source";

/// The tests that don't pass as they were first written, and whose amendment does not stand.
#[derive(Default)]
struct Refused {
    lost: Vec<String>,
    weakened: Vec<String>,
    /// By their function or title.
    emptied: Vec<String>,
}

pub(in crate::project::evidence) fn audit(
    suite: &Suite,
    today: &Today,
    red: &Red,
) -> Result<Audit, Failure> {
    let passed = red
        .added
        .iter()
        .filter(|(_, status)| **status == TestStatus::Passed);
    let wanted = Wanted {
        tests: red
            .failed
            .iter()
            .chain(passed.map(|(name, _)| name))
            .collect(),
        units: red.unloaded.iter().collect(),
    };
    let baseline = suite.baseline();
    let is_gone = |name: &String| !today.run.tests.contains_key(name);
    let since_red = suite.since(&red.tree)?;
    // A new helper or fixture counts too: it may be all that the test was waiting for.
    let changes: Vec<_> = since_red.test_changes().collect();
    if changes.is_empty() {
        let lost = wanted
            .broken(baseline, &today.run)
            .into_iter()
            .filter(is_gone);
        let refused = Refused {
            lost: lost.collect(),
            ..Refused::default()
        };
        return Ok(refused.into_audit());
    }

    let since_start = suite.since_start()?;
    let mut only = since_start.files_to_run(since_start.test_changes());
    if changes.iter().any(|file| !only.contains(&file.edit.path)) {
        only.clear();
    }
    let replayed = suite.run(ON, &since_red.earlier_tests(&|_| true)?, &only, false)?;
    let mut broken = wanted.broken(baseline, &replayed);
    let never_loaded =
        |name: &String| !baseline.tests.contains_key(name) && !red.added.contains_key(name);
    let skipped = replayed.with_status(TestStatus::Skipped);
    broken.extend(
        skipped
            .filter(|name| is_gone(name) && never_loaded(name))
            .cloned(),
    );

    let mut refused = Refused::default();
    if !broken.is_empty() {
        let old = suite.run(red::ON, &since_start.earlier_source()?, &only, false)?;
        let runs = Runs {
            today: &today.run,
            replayed: &replayed,
            old: &old,
        };
        refused = runs.judge(&broken, red, baseline, &since_start);
        refused.emptied = emptied(&changes, &broken, red);
    }
    let mut amended = attribute(changes, &broken, &today.run);
    amended.retain(|it| it.needed || since_red.amendments().any(|file| file.name() == it.file));
    Ok(Audit {
        amended,
        ..refused.into_audit()
    })
}

/// Those of the broken tests, and their helpers, whose amendment left nothing that can fail.
fn emptied(changes: &[&ChangedFile], broken: &BTreeSet<String>, red: &Red) -> Vec<String> {
    let mut files = changes.to_vec();
    files.retain(|file| matches!(file.role, Role::Tests | Role::Rust));
    let never_loaded = red
        .unloaded
        .iter()
        .any(|unit| broken.contains(&wording::unit(unit)));
    let mut weakened = assertions::weakened(&files);
    weakened.retain(|test| {
        test.is_empty()
            || broken.iter().any(|name| names::comes_from(name, test))
            || never_loaded && red.declared.values().any(|tests| tests.contains(test))
    });
    let name = |test: String| {
        if test.is_empty() {
            "their helpers".into()
        } else {
            test
        }
    };
    weakened.into_iter().map(name).collect()
}

struct Runs<'a> {
    today: &'a SuiteRun,
    /// The tests as first written, on today's source.
    replayed: &'a SuiteRun,
    /// Today's tests on the old source.
    old: &'a SuiteRun,
}

impl Runs<'_> {
    fn judge(
        &self,
        broken: &BTreeSet<String>,
        red: &Red,
        baseline: &SuiteRun,
        diff: &Diff,
    ) -> Refused {
        let failures = NewFailures::of(self.old, baseline, diff);
        let mut refused = Refused::default();
        for name in broken.iter().cloned() {
            let is_unit = red.unloaded.iter().any(|unit| wording::unit(unit) == name);
            let only_failed_to_load =
                !self.replayed.tests.contains_key(&name) && !red.failed.contains(&name);
            let is_unbuilt = red.unloaded.contains("") && !self.old.tests.contains_key(&name);
            let still_fails = |test| {
                failures.failed.contains(&name) || self.old.could_not_load(test) || is_unbuilt
            };
            match self.today.tests.get(&name) {
                None if is_unit && failures.is_empty() => refused.weakened.push(name),
                // No run has named its tests, so its text must.
                None if is_unit => {
                    let declared = red.declared.values().flatten();
                    refused.lost.extend(
                        declared
                            .filter(|it| !names::has_run(self.today, it))
                            .cloned(),
                    );
                }
                None if self.is_case_replaced(&name, broken, red, &failures, diff) => {}
                None => refused.lost.push(name),
                Some(test) if test.status == TestStatus::Skipped && !only_failed_to_load => {
                    refused.lost.push(name)
                }
                Some(test) if only_failed_to_load || still_fails(test) => {}
                Some(_) => refused.weakened.push(name),
            }
        }
        refused
    }

    /// A case is named after its values, so one that is corrected gives way to another of the same test.
    fn is_case_replaced(
        &self,
        name: &str,
        broken: &BTreeSet<String>,
        red: &Red,
        old: &NewFailures,
        diff: &Diff,
    ) -> bool {
        let mut templates = Vec::from_iter(diff.test_changes().flat_map(|file| file.new_tests()));
        templates.retain(|it| it != names::leaf(name) && names::comes_from(name, it));
        let is_kin = |other: &&String| {
            names::stem(other) == names::stem(name)
                || names::family(other) == names::family(name)
                    && templates.iter().any(|it| names::comes_from(other, it))
        };
        let gone = broken.iter().filter(is_kin);
        let gone = gone.filter(|it| !self.today.tests.contains_key(*it));
        let new = self.today.with_status(TestStatus::Passed).filter(is_kin);
        let new =
            new.filter(|it| !self.replayed.tests.contains_key(*it) && !red.added.contains_key(*it));
        new.count() >= gone.count()
            && (!old.unloaded.is_empty() || old.failed.iter().any(|it| is_kin(&it)))
    }
}

impl Refused {
    fn into_audit(self) -> Audit {
        let mut audit = Audit::default();
        if !self.lost.is_empty() {
            audit.problems.push(format!(
                "These tests were written in this run and no longer run, and as written they don't pass: {}. Make them pass. One that was wrong may be corrected under the same name.",
                wording::names(&self.lost)
            ));
        }
        if !self.weakened.is_empty() {
            audit.problems.push(format!(
                "These tests don't pass as they were first written, and as amended they pass on the source as the run found it, so they prove nothing: {}.",
                wording::names(&self.weakened)
            ));
        }
        if !self.emptied.is_empty() {
            audit.problems.push(format!(
                "These tests don't pass as they were first written, and now have no assertion, or a way around one: {}. Fix the code, or replace a wrong assertion with the right one.",
                wording::names(&self.emptied)
            ));
        }
        audit
    }
}
