//! How failing tests are told to a model or a person.

use std::path::PathBuf;

use super::names::is_inside;
use crate::{
    base::text::clip,
    record::{FailingTest, SuiteRun, TestStatus},
};

/// The outputs of one message share this many bytes.
const MESSAGE_BYTES: usize = 8000;
const MOST_OUTPUTS: usize = 8;
const MOST_NAMES: usize = 30;

pub(super) fn names(names: &[String]) -> String {
    crate::base::text::listed(names, MOST_NAMES)
}

pub(super) fn paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    names(&Vec::from_iter(
        paths.into_iter().map(|path| path.display().to_string()),
    ))
}

/// What could not load, as a test's name.
pub(super) fn unit(unit: &str) -> String {
    match unit {
        "" => "the suite".into(),
        unit => unit.into(),
    }
}

pub(super) fn unloaded(name: &str, output: &str) -> FailingTest {
    FailingTest {
        name: unit(name),
        output: format!("It could not load, or ended early.\n{output}"),
    }
}

pub(super) fn exited(command: &str, run: &SuiteRun) -> FailingTest {
    FailingTest {
        name: command.into(),
        output: format!(
            "It exited {}, although no test failed.\n{}",
            run.exit, run.output
        ),
    }
}

/// All that fails in a run, known or not.
pub(super) fn failing(run: &SuiteRun) -> Vec<FailingTest> {
    let failed = run.with_status(TestStatus::Failed).map(|name| FailingTest {
        name: name.clone(),
        output: run.tests[name].output.clone(),
    });
    let unloaded = run
        .unloaded
        .iter()
        .map(|(unit, output)| self::unloaded(unit, output));
    unloaded.chain(failed).collect()
}

/// The same, or the command itself if it fails although no test does.
pub(super) fn all_failing(command: &str, run: &SuiteRun) -> Vec<FailingTest> {
    if run.failed_otherwise() {
        vec![exited(command, run)]
    } else {
        failing(run)
    }
}

/// The first few with their output, and the rest by name.
pub(super) fn failures(tests: &[FailingTest]) -> String {
    let is_outer = |index: usize| {
        let test = &tests[index];
        let has_inner = tests
            .get(index + 1)
            .is_some_and(|next| is_inside(&next.name, &test.name));
        has_inner && test.output.lines().count() < 2
    };
    let tests: Vec<_> = (0..tests.len())
        .filter(|it| !is_outer(*it))
        .map(|it| &tests[it])
        .collect();
    let (shown, rest) = tests.split_at(tests.len().min(MOST_OUTPUTS));
    let share = MESSAGE_BYTES / shown.len().max(1);
    let describe = |test: &&FailingTest| {
        format!(
            "FAILED {}\n{}",
            test.name,
            clip(test.output.trim_end(), share)
        )
    };
    let mut parts: Vec<_> = shown.iter().map(describe).collect();
    if !rest.is_empty() {
        let rest: Vec<_> = rest.iter().map(|test| test.name.clone()).collect();
        parts.push(format!("These fail too: {}.", names(&rest)));
    }
    parts.join("\n\n")
}

pub(super) fn outside_the_diff(problems: &[String]) -> Option<String> {
    (!problems.is_empty()).then(|| {
        format!(
            "Only the diff counts, so dependencies must be as an install from the manifests leaves them, and nothing may come from outside: {}. Undo that, or reinstall.",
            names(problems)
        )
    })
}

/// With outputs that together fit in a prompt.
pub(super) fn shortened(mut tests: Vec<FailingTest>) -> Vec<FailingTest> {
    let share = MESSAGE_BYTES / tests.len().clamp(1, MOST_OUTPUTS);
    for (index, test) in tests.iter_mut().enumerate() {
        let room = if index < MOST_OUTPUTS { share } else { 0 };
        test.output = clip(&test.output, room).into_owned();
    }
    tests
}
