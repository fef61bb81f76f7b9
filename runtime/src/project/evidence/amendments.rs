//! Nothing is frozen: what was changed in the tests is free if they pass without it. Otherwise it was needed,
//! and must be accounted for.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Question,
    diff::{ChangedFile, Diff},
    names,
    red::{self, NewFailures},
    suite::Suite,
    today::{Today, missing},
    wording,
};
use crate::{
    base::Globs,
    record::{Amendment, Failure, Red, SuiteRun, TestStatus},
    system::workspace::{Edit, ObjectId},
};

const ON_OLDER: &str = "the old tests and the new source";
const ON_OWN: &str = "the tests as first written and the new source";

/// What came of running the tests' earlier state against today's source.
#[derive(Default)]
pub(super) struct Audit {
    pub amended: Vec<Amendment>,
    /// What the model must mend, a paragraph each.
    pub problems: Vec<String>,
    pub question: Option<Question>,
}

/// The tests that must pass, as an earlier run knew them.
pub(super) struct Wanted<'a> {
    pub tests: BTreeSet<&'a String>,
    /// Each test in these must pass too, whatever its name.
    pub units: BTreeSet<&'a String>,
}

/// The wanted tests and units that don't pass in a run.
fn broken(suite: &Suite, wanted: &Wanted, run: &SuiteRun) -> BTreeSet<String> {
    let baseline = suite.baseline();
    let missing = missing(baseline, run, wanted.tests.iter().copied());
    let is_broken = |name: &&&String| match run.status(name) {
        Some(status) => status != TestStatus::Passed,
        None => {
            missing.contains(**name)
                || baseline
                    .tests
                    .get(**name)
                    .is_some_and(|it| run.could_not_load(it))
        }
    };
    let mut broken: BTreeSet<_> = wanted
        .tests
        .iter()
        .filter(is_broken)
        .map(|it| (*it).clone())
        .collect();
    for unit in &wanted.units {
        let failed = run
            .with_status(TestStatus::Failed)
            .filter(|name| !baseline.tests.contains_key(*name));
        broken.extend(failed.filter(|name| run.tests[*name].is_in(unit)).cloned());
        let is_unloaded = |own: &String| own == *unit || own.is_empty() || unit.is_empty();
        let mut unloaded = run.unloaded.keys();
        if unloaded
            .any(|own| is_unloaded(own) && (own == *unit || !baseline.unloaded.contains_key(own)))
        {
            broken.insert(wording::unit(unit));
        }
    }
    broken
}

/// Runs an earlier state of the tests. What fails is tried again in the whole suite, since it may be flaky or need the others.
fn replay(
    suite: &Suite,
    on: &str,
    diff: &Diff,
    edits: &[Edit],
    wanted: &Wanted,
) -> Result<(BTreeSet<String>, Arc<SuiteRun>), Failure> {
    let only = diff.files_to_run(diff.amendments());
    let first = suite.run(on, edits, &only, false)?;
    let is_in_scope = |name: &String| {
        let file = suite
            .baseline()
            .tests
            .get(name)
            .and_then(|test| test.file.as_ref());
        only.is_empty() || file.is_none_or(|file| only.iter().any(|it| it.as_os_str() == &**file))
    };
    let mut suspects = broken(suite, wanted, &first);
    suspects.retain(is_in_scope);
    if suspects.is_empty() {
        return Ok((suspects, first));
    }
    let second = suite.run(on, edits, &[], only.is_empty())?;
    Ok((&suspects & &broken(suite, wanted, &second), second))
}

/// The amendments to tests that the run found.
pub(super) fn older(
    suite: &Suite,
    today: &Today,
    wanted: &Wanted,
    except: &[String],
) -> Result<Audit, Failure> {
    let baseline = suite.baseline();
    let diff = suite.since_start()?;
    let mut audit = Audit::default();
    let mut gone = missing(baseline, &today.run, wanted.tests.iter().copied());
    let is_named = |name: &String| {
        let file = baseline
            .tests
            .get(name)
            .and_then(|test| test.file.as_deref());
        let names_it =
            |written: &String| file == Some(plain(written)) || names::is_named(name, written);
        baseline.named && except.iter().any(names_it)
    };
    let mut needed = BTreeSet::new();
    let mut last = None;
    if diff.amendments().next().is_some() {
        let (broken, run) = replay(
            suite,
            ON_OLDER,
            &diff,
            &diff.earlier_tests(&|_| true)?,
            wanted,
        )?;
        // A test that its own earlier text doesn't bring back was lost through the source.
        let is_lost = |name: &String| {
            !run.tests.contains_key(name) && !run.could_not_load(&baseline.tests[name])
        };
        let is_amended = |name: &String| {
            diff.amendments()
                .any(|it| it.holds(name, &baseline.tests[name]))
        };
        gone.retain(|name| is_lost(name) && (broken.contains(name) || !is_amended(name)));
        needed = &broken - &gone;
        if needed.is_empty() && lowered_the_bar(suite, &diff, today, &run)? {
            needed.insert(suite.command.to_owned());
        }
        last = Some(run);
    }
    gone.retain(|name| !is_named(name));
    if !gone.is_empty() {
        audit.problems.push(format!(
            "These tests ran before the change and no longer do, although their own text is not the cause: {}.",
            wording::names(&Vec::from_iter(gone))
        ));
    }
    audit.amended = attribute(&diff, &needed, baseline);
    let Some(run) = last.filter(|_| !needed.is_empty()) else {
        return Ok(audit);
    };

    // Where the old text can't load, no test can be singled out, so naming one stands for its file.
    let holds_a_named_test = |file: &ChangedFile| {
        let mut tests = baseline.tests.iter();
        tests.any(|(name, test)| {
            run.could_not_load(test) && is_named(name) && file.holds(name, test)
        })
    };
    let is_declared =
        |file: &ChangedFile| names_file(except, file, baseline) || holds_a_named_test(file);
    let declared: Vec<_> = diff.amendments().filter(|file| is_declared(file)).collect();
    let is_accounted_for = |name: &String| {
        let was_red = baseline.named
            && suite
                .red
                .as_ref()
                .is_some_and(|red| red.failed.contains(name));
        let test = baseline.tests.get(name);
        was_red
            || is_named(name)
            || test.is_some_and(|test| declared.iter().any(|it| it.holds(name, test)))
    };
    // A test with subtests fails when one of them does.
    let all = needed.clone();
    needed.retain(|name| {
        !is_accounted_for(name) && !all.iter().any(|inner| names::is_inside(inner, name))
    });
    if !needed.is_empty() && !declared.is_empty() {
        let is_undeclared = |file: &ChangedFile| file.is_amendment && !is_declared(file);
        if diff.files.iter().any(is_undeclared) {
            let edits = diff.earlier_tests(&|file| {
                file.edit.from.is_none() && !file.is_amendment || is_undeclared(file)
            })?;
            let run = suite.run(ON_OLDER, &edits, &[], false)?;
            let still = broken(suite, wanted, &run);
            needed.retain(|name| {
                still.contains(name) || name == suite.command && run.failed_otherwise()
            });
        } else {
            needed.clear();
        }
    }
    if !needed.is_empty() {
        audit.question = Some(question(&diff, &audit.amended, &needed, &run));
    }
    Ok(audit)
}

/// Whether the command fails under its earlier settings for a reason that is no test's, such as too little coverage.
fn lowered_the_bar(
    suite: &Suite,
    diff: &Diff,
    today: &Today,
    earlier: &SuiteRun,
) -> Result<bool, Failure> {
    let is_suspect = earlier.failed_otherwise() && today.run.exit == 0;
    if !is_suspect || !diff.amendments().any(ChangedFile::is_settings) {
        return Ok(false);
    }
    let edits = diff.earlier_tests(&ChangedFile::is_settings)?;
    let run = suite.run("the old settings and the change", &edits, &[], false)?;
    let was_so = suite.baseline().failed_otherwise() && suite.red.is_some();
    Ok(run.failed_otherwise() && !was_so)
}

fn plain(written: &str) -> &str {
    written.trim().trim_start_matches("./")
}

/// A glob will do for a fixture or a snapshot, but not for a file of tests or settings.
fn names_file(except: &[String], file: &ChangedFile, baseline: &SuiteRun) -> bool {
    let path = &file.edit.path;
    let is_data = || {
        !file.is_settings()
            && !super::layout::is_code(path)
            && !baseline
                .tests
                .iter()
                .any(|(name, test)| file.holds(name, test))
    };
    except.iter().map(|written| plain(written)).any(|written| {
        path.as_os_str() == written
            || Globs::new(&[written.into()]).is_ok_and(|glob| glob.is_match(path)) && is_data()
    })
}

/// Marks the files that hold a broken test as needed, and for any other broken test, those that hold none.
fn attribute(diff: &Diff, broken: &BTreeSet<String>, run: &SuiteRun) -> Vec<Amendment> {
    let holds = |file: &ChangedFile, name: &String| {
        run.tests.get(name).is_some_and(|it| file.holds(name, it))
    };
    let has_strays = broken
        .iter()
        .any(|name| !diff.amendments().any(|file| holds(file, name)));
    let is_shared = |file: &ChangedFile| !run.tests.keys().any(|name| holds(file, name));
    let has_shared = has_strays && diff.amendments().any(is_shared);
    let amendment = |file: &ChangedFile| Amendment {
        file: file.name(),
        needed: broken.iter().any(|name| holds(file, name))
            || has_strays && (!has_shared || is_shared(file)),
    };
    diff.amendments().map(amendment).collect()
}

fn question(
    diff: &Diff,
    amended: &[Amendment],
    broken: &BTreeSet<String>,
    run: &SuiteRun,
) -> Question {
    let is_needed =
        |file: &&ChangedFile| amended.iter().any(|it| it.needed && it.file == file.name());
    let patch = diff.patch(diff.amendments().filter(is_needed));
    let mut failing = wording::failing(run);
    failing.retain(|test| broken.contains(&test.name) || !run.tests.contains_key(&test.name));
    Question {
        digest: ObjectId::of(diff.patch(diff.amendments()).as_bytes()).to_string(),
        text: format!(
            "Accept this change to older tests?\n\n{patch}\nAs they were, they don't pass on the new code: {}.\n\n{}",
            wording::names(&Vec::from_iter(broken.iter().cloned())),
            wording::failures(&failing)
        ),
    }
}

/// The amendments to tests that this run wrote, since `tests.red()` saw them.
pub(super) fn own(suite: &Suite, today: &Today, red: &Red) -> Result<Audit, Failure> {
    let mut audit = Audit::default();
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
    let diff = suite.since(&red.tree)?;
    let is_gone = |name: &String| !today.run.tests.contains_key(name);
    let mut lost = Vec::new();
    let mut weakened = Vec::new();
    if diff.amendments().next().is_none() {
        lost.extend(
            broken(suite, &wanted, &today.run)
                .into_iter()
                .filter(is_gone),
        );
    } else {
        let since_start = suite.since_start()?;
        let edits = diff.earlier_tests(&|_| true)?;
        let only = since_start.files_to_run(since_start.test_changes());
        let only = if diff.amendments().all(|it| only.contains(&it.edit.path)) {
            only
        } else {
            Vec::new()
        };
        let run = suite.run(ON_OWN, &edits, &only, false)?;
        let mut broken = broken(suite, &wanted, &run);
        let skipped = run
            .with_status(TestStatus::Skipped)
            .filter(|name| is_gone(name));
        broken.extend(
            skipped
                .filter(|it| {
                    !suite.baseline().tests.contains_key(*it) && !red.added.contains_key(*it)
                })
                .cloned(),
        );
        audit.amended = attribute(&diff, &broken, &today.run);
        if !broken.is_empty() {
            let old = suite.run(red::ON, &since_start.earlier_source()?, &only, false)?;
            let failures = NewFailures::of(&old, suite.baseline(), &since_start);
            for name in broken {
                let is_unit = red.unloaded.iter().any(|unit| wording::unit(unit) == name);
                let did_not_load = !run.tests.contains_key(&name) && !red.failed.contains(&name);
                let still_fails =
                    |test| failures.failed.contains(&name) || old.could_not_load(test);
                match today.run.tests.get(&name) {
                    None if is_unit && failures.is_empty() => weakened.push(name),
                    None if is_unit => lost.extend(never_ran(red, &today.run)),
                    None => lost.push(name),
                    Some(test) if did_not_load || still_fails(test) => {}
                    Some(_) => weakened.push(name),
                }
            }
        }
    }
    if !lost.is_empty() {
        audit.problems.push(format!(
            "These tests were written in this run and no longer run, and as written they don't pass: {}. Make them pass. One that was wrong may be corrected under the same name.",
            wording::names(&lost)
        ));
    }
    if !weakened.is_empty() {
        audit.problems.push(format!(
            "These tests don't pass as they were first written, and as amended they pass on the source as the run found it, so they prove nothing: {}.",
            wording::names(&weakened)
        ));
    }
    Ok(audit)
}

/// The tests that could not load when they were written, and that no run has seen since.
fn never_ran<'a>(red: &'a Red, run: &'a SuiteRun) -> impl Iterator<Item = String> {
    let declared = red.declared.values().flatten();
    declared
        .filter(|it| !run.tests.keys().any(|name| names::comes_from(name, it)))
        .cloned()
}
