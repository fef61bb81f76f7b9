//! A run as a JUnit report: a case for each step and each exit check, and a suite of the tests that call for a look.

use std::{path::Path, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use skillrun_grammar::EXIT_ID;
use skillrun_runtime::{
    base::text::{excerpt, one_line},
    record::{
        CheckKind, CheckOutcome, Failure, FailureKind, Row, RunStatus, State, StepStatus, views,
    },
};

const OUTPUT_LINES: usize = 300;

pub fn write(state: &State, path: &Path) -> anyhow::Result<()> {
    Ok(super::output::write_file(
        path,
        &report(state).to_string()?,
    )?)
}

fn report(state: &State) -> Report {
    let mut cases: Vec<_> = state
        .rows()
        .iter()
        .map(|row| step_case(state, row))
        .chain(exit_cases(state))
        .collect();
    if let Some(failure) = state.delivery_failure() {
        let status = unsuccessful(NonSuccessKind::Error, &failure.message, &failure.message);
        cases.push(case(
            state,
            "delivery",
            "The change is delivered",
            status,
            Duration::ZERO,
        ));
    }
    // A run can stop with no step to blame. Its report must not be green.
    let is_green = !cases
        .iter()
        .any(|case| matches!(case.status, TestCaseStatus::NonSuccess { .. }));
    if is_green && state.status() != RunStatus::Passed {
        let status = state.failure().map_or_else(
            || unsuccessful(NonSuccessKind::Error, &views::headline(state), ""),
            failed,
        );
        cases.push(case(state, "run", "The run passes", status, Duration::ZERO));
    }

    let mut suite = TestSuite::new(one_line(&state.info.skill.name, 200));
    suite
        .set_time(state.elapsed)
        .add_property(("run", state.info.id.as_str()))
        .add_test_cases(cases);
    let mut report = Report::new("skillrun");
    report.set_time(state.elapsed).add_test_suite(suite);
    report.add_test_suites(project_tests(state));
    report
}

/// Older tests that passed as ever are only counted. Those that are excused are skipped, with the reason.
fn project_tests(state: &State) -> Option<TestSuite> {
    let report = state.evidence.report()?;
    let name = one_line(&format!("{} tests", state.info.skill.name), 200);
    let mut suite = TestSuite::new(name);
    suite.add_property(("command", &*one_line(&report.command, 300)));
    suite.add_property(("passed", &*report.passed.to_string()));
    for amendment in &report.amended {
        let name = if amendment.needed {
            "amended, needed"
        } else {
            "amended"
        };
        suite.add_property((name, &*one_line(&amendment.file, 300)));
    }
    let lists = [
        ("fixed", &report.fixed, None),
        ("added", &report.added, None),
        (
            "known",
            &report.known,
            Some("known: it failed before the run"),
        ),
        (
            "skipped",
            &report.skipped,
            Some("known: it was skipped before"),
        ),
        (
            "flaky",
            &report.flaky,
            Some("flaky: it passed when repeated"),
        ),
        ("missing", &report.missing, Some("it no longer runs")),
    ];
    for (kind, names, excuse) in lists {
        let status = excuse.map_or_else(TestCaseStatus::success, skipped);
        let class = format!("tests.{kind}");
        suite.add_test_cases(
            names
                .iter()
                .map(|name| case(state, &class, name, status.clone(), Duration::ZERO)),
        );
    }
    for test in &report.failing {
        // The skill may have tolerated it, and a run that passed has a green report.
        let status = match state.status() {
            RunStatus::Passed => skipped("it fails, which the skill tolerates"),
            _ => unsuccessful(NonSuccessKind::Failure, "it should pass", &test.output),
        };
        suite.add_test_case(case(
            state,
            "tests.failing",
            &test.name,
            status,
            Duration::ZERO,
        ));
    }
    Some(suite)
}

fn step_case(state: &State, row: &Row) -> TestCase {
    let failure = row.end().and_then(|end| end.failure.as_ref());
    let status = match (row.status(), failure) {
        (StepStatus::Passed, _) => TestCaseStatus::success(),
        (StepStatus::Failed, failure) => match failure.or(state.failure()) {
            Some(failure) => failed(failure),
            None => unsuccessful(NonSuccessKind::Error, &views::headline(state), ""),
        },
        (StepStatus::Undone, Some(failure))
            if row
                .end()
                .is_some_and(|end| end.status == StepStatus::Failed) =>
        {
            failed(failure)
        }
        (StepStatus::Tolerated, Some(failure)) => skipped(&format!("tolerated: {failure}")),
        _ => skipped(views::verdict(row.state)),
    };
    let time = row.state.map_or(Duration::ZERO, |step| step.elapsed);
    let mut case = case(
        state,
        row.key.as_str(),
        &views::title(state, &row.key),
        status,
        time,
    );
    if let Some(end) = row.end().filter(|end| !end.summary.is_empty()) {
        case.set_system_out(excerpt(&end.summary, OUTPUT_LINES));
    }
    case
}

fn exit_cases(state: &State) -> impl Iterator<Item = TestCase> {
    let runs = state.exit().map_or(&[][..], |exit| &exit.progress.checks);
    state.info.skill.exit.checks.iter().map(move |text| {
        let run = runs
            .iter()
            .rev()
            .find(|run| run.kind == CheckKind::Verify && run.text == *text);
        let status = match run.map(|run| (run.outcome, run)) {
            None => skipped("pending"),
            Some((CheckOutcome::Held, _)) => TestCaseStatus::success(),
            Some((outcome, run)) => {
                let kind = if outcome == CheckOutcome::Error {
                    NonSuccessKind::Error
                } else {
                    NonSuccessKind::Failure
                };
                let failure = state
                    .failure()
                    .filter(|failure| failure.line == Some(run.line));
                unsuccessful(
                    kind,
                    failure.map_or("the check does not hold", |failure| &failure.message),
                    &run.output,
                )
            }
        };
        let time = Duration::from_millis(run.map_or(0, |run| run.duration_ms));
        case(state, EXIT_ID, &format!("verify {text}"), status, time)
    })
}

fn case(state: &State, id: &str, name: &str, status: TestCaseStatus, time: Duration) -> TestCase {
    let mut case = TestCase::new(one_line(name, 200), status);
    case.set_classname(one_line(&format!("{}.{id}", state.info.skill.name), 200))
        .set_time(time);
    case
}

fn failed(failure: &Failure) -> TestCaseStatus {
    let kind = match failure.kind {
        FailureKind::Error | FailureKind::Service | FailureKind::Record => NonSuccessKind::Error,
        _ => NonSuccessKind::Failure,
    };
    unsuccessful(kind, &failure.message, &failure.full_text())
}

pub(super) fn unsuccessful(kind: NonSuccessKind, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status
        .set_message(one_line(message, 600))
        .set_description(excerpt(details, OUTPUT_LINES));
    status
}

fn skipped(why: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(one_line(why, 600));
    status
}
