//! A failure must repeat before its fix counts, and so must the fix.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use super::{
    Question,
    amendments::Wanted,
    bench::{Bench, FOUND, TODAY},
    dependencies,
    ignored::Ignored,
    layout::{is_code, is_lock_file},
    suite::Suite,
    wording,
};
use crate::{
    record::{Baseline, Failure, SuiteRun, TestEvent, TestStatus},
    system::workspace::Edit,
};

/// Failures of the baseline that did not repeat.
struct Vanished {
    names: Vec<String>,
    /// The run in which they passed.
    run: Arc<SuiteRun>,
}

/// Takes out of the baseline the failures that don't repeat, so that nobody is sent to fix them.
pub(super) fn confirm_baseline(suite: &Suite) -> Result<(), Failure> {
    let baseline = suite.baseline();
    let Some(vanished) = repeat(suite, &Wanted::failed_in(baseline))? else {
        return Ok(());
    };
    let driver = suite.bench.context.driver;
    driver.notice(format!(
        "flaky, since it failed once and passed when it was repeated: {}",
        wording::names(&vanished.names)
    ));
    let mut run = baseline.clone();
    run.merge(&vanished.run, &BTreeSet::from_iter(vanished.names));
    driver.record(TestEvent::Baseline(Arc::new(Baseline {
        run,
        reused: false,
    })));
    Ok(())
}

/// The wanted tests pass today. If they now pass without the change too, it is not what fixed them.
pub(super) fn confirm_failures(
    suite: &Suite,
    wanted: &Wanted,
) -> Result<Option<Question>, Failure> {
    let Some(vanished) = repeat(suite, wanted)? else {
        return Ok(None);
    };
    // Installed packages can't be swapped out with the manifest that asks for them.
    if has_installed_packages(suite.bench)? {
        return Ok(None);
    }
    let text = format!(
        "Accept this change as the fix?\n\nThese now pass without it too, so they are flaky, or something outside the diff has changed: {}.",
        wording::names(&vanished.names)
    );
    Ok(Some(Question::new(&suite.bench.today().to_string(), text)))
}

/// Whether the run changed a manifest, and installed packages.
fn has_installed_packages(bench: &Bench) -> Result<bool, Failure> {
    let is_manifest =
        |edit: &Edit| dependencies::is_manifest(&edit.path) || is_lock_file(&edit.path);
    let is_touched = |folder: &PathBuf| {
        !dependencies::touched(bench.root(), folder, &bench.activity(), &bench.inventory).is_empty()
    };
    Ok(bench.edits()?.iter().any(is_manifest)
        && Ignored::list(bench.context.snapshots)?
            .dependency_folders
            .iter()
            .any(is_touched))
}

/// What to tell the model if the wanted tests, which pass today, may do so by chance.
pub(super) fn confirm_fix(
    suite: &Suite,
    today: &SuiteRun,
    wanted: &Wanted,
) -> Result<Option<String>, Failure> {
    let diff = suite.since_start()?;
    // A diff leaves out ignore rules and new lock files, which may be the fix.
    let is_whole = diff.files.len() == suite.bench.edits()?.len();
    if suite.red.is_some() && is_whole && diff.earlier_source()?.is_empty() {
        return Ok(Some(
            "The source is as the run found it, so the tests that failed on it pass by chance, or through something outside the diff.".into(),
        ));
    }
    let is_wanted = |name: &&String| {
        let is_new = !suite.baseline().passed(name);
        wanted.tests.contains(name)
            || is_new
                && wanted
                    .units
                    .iter()
                    .any(|unit| today.tests[*name].is_in(unit))
    };
    let fixed = Wanted {
        tests: today
            .with_status(TestStatus::Passed)
            .filter(is_wanted)
            .collect(),
        units: BTreeSet::new(),
    };
    // Where files can't run alone, a repeat would cost the whole suite.
    let Some(only) = files(today, &fixed).filter(|_| suite.bench.setup.report.is_none()) else {
        return Ok(None);
    };
    let mut failing = Vec::new();
    // A test may pass only among the others.
    for only in [&only[..], &[]] {
        failing = wording::failing(&*suite.run(TODAY, &[], only, true)?);
        failing.retain(|test| fixed.tests.contains(&test.name));
        if failing.is_empty() {
            return Ok(None);
        }
    }
    Ok(Some(format!(
        "These tests passed, and failed when they were repeated. Make them pass every time.\n\n{}",
        wording::failures(&failing)
    )))
}

/// Runs the baseline's failures on the tree as the run found it.
fn repeat(suite: &Suite, wanted: &Wanted) -> Result<Option<Vanished>, Failure> {
    let baseline = suite.baseline();
    if baseline.is_green() {
        return Ok(None);
    }
    let edits = suite.since_start()?.earlier_tree();
    let vanished = |run: &SuiteRun| {
        let tests = wanted.tests.iter().filter(|name| run.passed(name));
        let units = wanted
            .units
            .iter()
            .filter(|unit| !run.unloaded.contains_key(**unit) && !run.unloaded.contains_key(""));
        let command =
            (baseline.failed_otherwise() && run.exit == 0).then(|| suite.command.to_owned());
        let names = tests.chain(units).map(|name| wording::unit(name));
        Vec::from_iter(names.chain(command))
    };
    // A test may fail only among the others, so it takes the whole suite to clear one.
    if let Some(only) = files(baseline, wanted)
        && vanished(&*suite.run(FOUND, &edits, &only, true)?).is_empty()
    {
        return Ok(None);
    }
    let run = suite.run(FOUND, &edits, &[], true)?;
    let names = vanished(&run);
    Ok((!names.is_empty()).then_some(Vanished { names, run }))
}

/// The files of the wanted tests, if each is in one that can be run alone.
fn files(run: &SuiteRun, wanted: &Wanted) -> Option<Vec<PathBuf>> {
    let tests = wanted.tests.iter().map(|name| &run.tests[*name]);
    let tests = tests.map(|test| test.file.as_ref().filter(|_| test.unit.is_none()));
    let units = wanted
        .units
        .iter()
        .map(|unit| is_code(unit.as_ref()).then_some(*unit));
    let files: BTreeSet<_> = tests.chain(units).collect::<Option<_>>()?;
    (!files.is_empty()).then(|| files.into_iter().map(PathBuf::from).collect())
}
