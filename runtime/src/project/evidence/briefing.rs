//! What a model is told about the tests, so that it spends no turn finding out what the runner knows.

use std::collections::BTreeSet;

use super::{names, wording};
use crate::{
    base::text::{clip, count},
    record::{TestReport, TestState},
};

/// What a step's checks ask of the tests.
pub struct Asked<'a> {
    /// It calls `tests.fixed()`.
    pub fixed: bool,
    pub lint: bool,
    /// What the person wrote. The failures that it mentions come first.
    pub request: &'a str,
}

/// For a step whose checks run the tests.
pub fn for_work(state: &TestState, asked: &Asked) -> Option<String> {
    let setup = state.setup.as_ref()?;
    let baseline = &state.baseline.as_ref()?.run;
    let command = &setup.test.as_ref()?.command;
    let mut text = format!("The project's tests run with `{command}`.");
    if let Some(lint) = setup.lint.as_ref().filter(|_| asked.lint) {
        text += &format!(" Its linter is `{}`.", lint.command);
    }
    if !baseline.named {
        text += " It gives no test names, so the scripts that it starts may not change, nor may the tests once they have been seen to fail.";
    } else if !asked.fixed || state.red.is_none() {
        let passed = count(baseline.passes(), "test");
        text += &format!(" Before this run, {passed} passed.");
    }
    let mut failing = wording::all_failing(command, baseline);
    match &state.red {
        None if asked.fixed => {
            failing.sort_by_key(|test| !names::is_mentioned(&test.name, asked.request));
            text += &format!("\n\n{}", wording::failures(&failing));
        }
        red => {
            if !failing.is_empty() {
                let known: Vec<_> = failing.into_iter().map(|test| test.name).collect();
                text += &format!(
                    " These failed already, and are not yours to fix: {}.",
                    wording::names(&known)
                );
            }
            if let Some(red) = red.as_ref().filter(|_| asked.fixed) {
                text += &format!(
                    "\n\nOn the source as it was, the new tests give:\n\n{}",
                    red.text
                );
            }
        }
    }
    Some(text.trim_end().to_owned())
}

/// For a step that comes before any check of the tests, if the runner has told their files.
pub fn for_planning(state: &TestState) -> Option<String> {
    let tests = state.baseline.as_ref()?.run.tests.values();
    let files: BTreeSet<_> = tests
        .filter(|test| test.unit.is_none())
        .filter_map(|test| test.file.clone())
        .collect();
    let files = wording::names(&Vec::from_iter(files));
    (!files.is_empty()).then(|| format!("The project's tests are in: {files}."))
}

/// For a step that reviews what the run has done.
pub fn for_review(report: &TestReport, patch: &str) -> String {
    let amended = if report.amended.is_empty() {
        ""
    } else {
        "\nAn amendment is a change to tests, fixtures or settings that were already there. It was needed if they fail on the new code without it."
    };
    format!(
        "The runner has checked the tests on the files as they are now: {report}{amended}\nTo have them run again, call Bash with exactly `{}`.\n\nThe change:\n{patch}",
        report.command
    )
}

/// A diff in about `bytes`. The longest files give way first, so that every file is at least named.
pub fn fit_patch(patch: &str, bytes: usize) -> String {
    let files: Vec<_> = patch.split("\ndiff --git ").collect();
    let mut sizes: Vec<_> = files.iter().map(|file| file.len()).collect();
    sizes.sort_unstable();
    let mut left = bytes;
    let mut share = bytes;
    for (index, size) in sizes.iter().enumerate() {
        share = left / (sizes.len() - index);
        if *size > share {
            break;
        }
        left -= size;
    }
    let files: Vec<_> = files
        .iter()
        .map(|file| clip(file, share.max(400)))
        .collect();
    files.join("\ndiff --git ")
}
