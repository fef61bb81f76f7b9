//! `tests.fixed()`.

use std::collections::BTreeSet;

use super::{
    Verdict,
    amendments::{self, Audit, Except, Wanted},
    chance,
    checks::{admit, conclude, fail},
    names,
    suite::Suite,
    today::Today,
    unrun, wording,
};
use crate::record::{FailingTest, Failure, Red, SuiteRun, TestStatus};

/// `expects_red` says that the skill calls `tests.red()`.
pub(super) fn check(
    suite: &mut Suite,
    listed: &[String],
    expects_red: bool,
) -> Result<Verdict, Failure> {
    if expects_red && suite.red.is_none() {
        return Ok(Verdict::Fails("`tests.red()` has not held yet.".into()));
    }
    let today = match admit(suite)? {
        Ok(today) => today,
        Err(problem) => return Ok(Verdict::Fails(problem)),
    };
    let baseline = suite.baseline();
    let red = suite.red.as_deref().filter(|_| expects_red);
    let is_listed = |name: &&String| {
        let file = baseline
            .tests
            .get(*name)
            .and_then(|test| test.file.as_ref());
        let names_it = |it: &String| {
            Some(it) == file || *it == wording::unit(name) || names::is_named(name, it)
        };
        listed.is_empty() || listed.iter().any(names_it)
    };
    let wanted = match red {
        Some(red) => Wanted {
            tests: red.failed.iter().collect(),
            units: red.unloaded.iter().collect(),
        },
        None => {
            let mut wanted = Wanted::failed_in(baseline);
            wanted.tests.retain(is_listed);
            wanted.units.retain(is_listed);
            wanted
        }
    };
    let is_nothing = wanted.tests.is_empty() && wanted.units.is_empty();
    if is_nothing && !listed.is_empty() && !baseline.failed_otherwise() {
        return Ok(Verdict::Fails(format!(
            "None of these failed before the change: {}.",
            wording::names(listed)
        )));
    }

    let mut report = today.report(suite);
    let mut unfixed = unfixed(suite, &today, &wanted, red);
    if red.is_none() && baseline.failed_otherwise() && today.run.exit != 0 {
        unfixed.push(wording::exited(suite.command, &today.run));
    }
    if !unfixed.is_empty() {
        let listed: BTreeSet<_> = unfixed.iter().map(|test| test.name.clone()).collect();
        report.known.retain(|name| !listed.contains(name));
        report.skipped.retain(|name| !listed.contains(name));
        // The model may as well hear of everything at once.
        report.failing.retain(|test| !listed.contains(&test.name));
        unfixed.append(&mut report.failing);
        report.failing = unfixed;
        let problem = wording::failures(&report.failing);
        return fail(suite, report, problem);
    }
    let mut audit = match red {
        Some(red) => amendments::own::audit(suite, &today, red)?,
        None => amendments::older::audit(suite, &today, &wanted, Except(&[]))?,
    };
    // Where only older tests were changed, and could not load, it is those that show the work.
    let has_only_older = red.is_some_and(|red| red.failed.is_empty() && red.declared.is_empty());
    let mut passed = today
        .run
        .with_status(TestStatus::Passed)
        .map(|name| &today.run.tests[name]);
    let loads_now =
        has_only_older && passed.any(|test| wanted.units.iter().any(|unit| test.is_in(unit)));
    let shows_nothing = report.fixed.is_empty() && report.added.is_empty() && !loads_now;
    if shows_nothing && !is_nothing && audit.problems.is_empty() && audit.question.is_none() {
        audit.problems.push(
            "None of the tests that failed before the change passes now: they are gone.".into(),
        );
    }
    if audit.problems.is_empty() {
        audit
            .problems
            .extend(chance::confirm_fix(suite, &today.run, &wanted)?);
    }
    let mut control = Audit::default();
    if red.is_none() && audit.problems.is_empty() {
        control.question = chance::confirm_failures(suite, &wanted)?;
    }
    let build = Audit {
        question: unrun::cut_out(suite, &today.run)?,
        ..Audit::default()
    };
    conclude(suite, &today, report, vec![audit, control, build])
}

/// The wanted tests that ran and did not pass, or could not load. Those that are gone are for the amendments to explain.
fn unfixed(suite: &Suite, today: &Today, wanted: &Wanted, red: Option<&Red>) -> Vec<FailingTest> {
    let baseline = suite.baseline();
    let run = &today.run;
    let is_wanted =
        |unit: &String| wanted.units.contains(unit) || !baseline.unloaded.contains_key(unit);
    let unloaded = run.unloaded.iter().filter(|(unit, _)| is_wanted(unit));
    let mut unfixed: Vec<_> = unloaded
        .map(|(unit, output)| wording::unloaded(unit, output))
        .collect();
    for (name, test) in run
        .tests
        .iter()
        .filter(|(_, it)| it.status != TestStatus::Passed)
    {
        let is_new = !baseline.tests.contains_key(name);
        // In a file that never loaded, nothing tells which tests skip themselves.
        let is_excused =
            test.status == TestStatus::Skipped && (red.is_none() || today.known.contains(name));
        let is_in_a_unit =
            is_new && !is_excused && wanted.units.iter().any(|unit| test.is_in(unit));
        let was_its_name = |other: &&String| {
            !run.tests.contains_key(*other) && names::family(other) == names::family(name)
        };
        let is_renamed = is_new && !is_excused && wanted.tests.iter().any(was_its_name);
        if wanted.tests.contains(name) || is_in_a_unit || is_renamed {
            unfixed.push(today.describe(name));
        }
    }
    for (file, declared) in red
        .iter()
        .flat_map(|red| &red.declared)
        .filter(|_| run.unloaded.is_empty())
    {
        let text = std::fs::read_to_string(suite.bench.root().join(file)).unwrap_or_default();
        let mut present = super::declared::tests(&text);
        present.retain(|name, _| declared.contains(name));
        if baseline.named
            && !present.is_empty()
            && !present.keys().any(|it| names::has_run(run, it))
        {
            unfixed.push(FailingTest {
                name: file.display().to_string(),
                output: format!(
                    "`{}` ran none of the new tests in this file.",
                    suite.command
                ),
            });
        }
    }
    unfixed
}

/// The baseline's failures that a text names. Only if it names none do the files that it names count.
pub(super) fn mentioned(baseline: &SuiteRun, text: &str) -> Vec<String> {
    let failed = || {
        baseline
            .with_status(TestStatus::Failed)
            .filter(|_| baseline.named)
    };
    let mut tests: Vec<_> = failed()
        .filter(|name| names::is_mentioned(name, text))
        .cloned()
        .collect();
    if tests.is_empty() {
        let is_in_text = |name: &&String| {
            baseline.tests[*name]
                .file
                .as_ref()
                .is_some_and(|it| text.contains(it))
        };
        tests.extend(failed().filter(is_in_text).cloned());
    }
    tests.extend(
        baseline
            .unloaded
            .keys()
            .filter(|unit| names::has_word(text, unit))
            .cloned(),
    );
    tests
}
