//! `tests.pass()` and `tests.fixed()`.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Verdict,
    amendments::{self, Audit, Wanted},
    layout::Role,
    names,
    suite::Suite,
    today::Today,
    wording,
};
use crate::record::{
    Amendment, FailingTest, Failure, Red, SuiteRun, TestEvent, TestReport, TestStatus,
};

pub(super) fn pass(suite: &mut Suite, except: &[String]) -> Result<Verdict, Failure> {
    let today = match admit(suite)? {
        Ok(today) => today,
        Err(problem) => return Ok(Verdict::Fails(problem)),
    };
    let mut report = today.report(suite);
    if !report.failing.is_empty() || report.passed == 0 {
        let mut problem = wording::failures(&report.failing);
        if problem.is_empty() {
            problem = format!(
                "No test passed.\n{}",
                wording::failures(&wording::failing(&today.run))
            );
        }
        return fail(suite, report, problem);
    }
    if report.missing.is_empty() {
        suite.bench.context.cache.accept(suite.command);
    }
    let audits = audit(suite, &today, except)?;
    report.amended = amended(&audits);
    Ok(conclude(suite, report, audits))
}

/// Today's run, unless it can't count.
fn admit(suite: &mut Suite) -> Result<Result<Today, String>, Failure> {
    let outside = wording::outside_the_diff(&suite.bench.outside_the_diff()?);
    if let Some(problem) = outside.or(frozen(suite)?) {
        return Ok(Err(problem));
    }
    let mut today = Today::take(suite)?;
    Ok(today.void.take().map_or(Ok(today), Err))
}

/// An exit status can't show what an edit to the tests hides, so without names some files must stay as they are.
fn frozen(suite: &Suite) -> Result<Option<String>, Failure> {
    if suite.baseline().named {
        return Ok(None);
    }
    let since_start = suite.since_start()?;
    let scripts = since_start
        .test_changes()
        .filter(|file| file.role != Role::Tests && suite.layout.scripts.contains(&file.edit.path));
    let mut changed: Vec<_> = scripts.map(|file| file.name()).collect();
    if let Some(red) = &suite.red {
        changed.extend(
            suite
                .since(&red.tree)?
                .test_changes()
                .map(|file| file.name()),
        );
    }
    Ok((!changed.is_empty()).then(|| {
        format!(
            "`{}` gives no test names, so the scripts that it starts are protected, and so are the tests once they have been seen to fail. Put these back as they were: {}.",
            suite.command,
            wording::names(&changed)
        )
    }))
}

/// Both kinds of amendment: to the tests that passed in the baseline, and to this run's own.
pub(super) fn audit(
    suite: &Suite,
    today: &Today,
    except: &[String],
) -> Result<Vec<Audit>, Failure> {
    let baseline = suite.baseline();
    let wanted = Wanted {
        tests: baseline.with_status(TestStatus::Passed).collect(),
        units: BTreeSet::new(),
    };
    let mut audits = vec![amendments::older::audit(suite, today, &wanted, except)?];
    if let Some(red) = &suite.red {
        audits.push(amendments::own::audit(suite, today, red)?);
    }
    Ok(audits)
}

/// Each file once.
pub(super) fn amended(audits: &[Audit]) -> Vec<Amendment> {
    let mut files = indexmap::IndexMap::<_, bool>::new();
    for amendment in audits.iter().flat_map(|audit| &audit.amended) {
        *files.entry(amendment.file.clone()).or_default() |= amendment.needed;
    }
    files
        .into_iter()
        .map(|(file, needed)| Amendment { file, needed })
        .collect()
}

fn fail(suite: &Suite, report: TestReport, mut problem: String) -> Result<Verdict, Failure> {
    let hidden = suite.bench.hidden()?;
    let hidden = hidden
        .iter()
        .filter(|it| super::ignored::may_be_built(std::slice::from_ref(it)));
    let hidden: Vec<_> = hidden.map(|path| path.display().to_string()).collect();
    if !hidden.is_empty() {
        problem += &format!(
            "\n\nOnly the diff counts, so the suite ran without these ignored files, which this run made or changed: {}.",
            wording::names(&hidden)
        );
    }
    suite
        .bench
        .context
        .driver
        .record(TestEvent::Report(report.into()));
    Ok(Verdict::Fails(problem))
}

fn conclude(suite: &Suite, mut report: TestReport, audits: Vec<Audit>) -> Verdict {
    let context = suite.bench.context;
    // The check before this one may have needed an amendment for other tests.
    for amendment in &mut report.amended {
        let file = &amendment.file;
        amendment.needed |= context
            .cache
            .was_needed(&suite.bench.today(), file, amendment.needed);
    }
    let summary = report.to_string();
    context.driver.record(TestEvent::Report(Arc::new(report)));
    let problems: Vec<_> = audits
        .iter()
        .flat_map(|audit| audit.problems.clone())
        .collect();
    if !problems.is_empty() {
        return Verdict::Fails(problems.join("\n\n"));
    }
    let mut questions = audits.into_iter().filter_map(|audit| audit.question);
    match questions.find(|question| !context.approved.contains(&question.digest)) {
        Some(question) => Verdict::Asks(question),
        None => Verdict::Holds(summary),
    }
}

/// `expects_red` says that the skill calls `tests.red()`.
pub(super) fn fixed(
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
        None => Wanted {
            tests: baseline
                .with_status(TestStatus::Failed)
                .filter(is_listed)
                .collect(),
            units: baseline.unloaded.keys().filter(is_listed).collect(),
        },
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
        None => amendments::older::audit(suite, &today, &wanted, &[])?,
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
    report.amended.clone_from(&audit.amended);
    Ok(conclude(suite, report, vec![audit]))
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
        if wanted.tests.contains(name) || is_in_a_unit {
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
        let ran = |declared: &String| {
            run.tests
                .keys()
                .any(|name| names::comes_from(name, declared))
        };
        if baseline.named && !present.is_empty() && !present.keys().any(ran) {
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
