//! The JSON report of jest, which vitest writes too.

use serde::Deserialize;

use super::Results;
use crate::record::{TestCase, TestStatus};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: Status,
    #[serde(default)]
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: Status,
    failure_messages: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Passed,
    Failed,
    #[serde(other)]
    NotRun,
}

pub(super) fn read(text: &str, results: &mut Results) {
    let Ok(report) = serde_json::from_str::<Report>(text) else {
        return;
    };
    results.start();
    for file in report.test_results {
        let tests = file.assertion_results;
        if file.status == Status::Failed && tests.iter().all(|test| test.status != Status::Failed) {
            results.add_unloaded(&file.name, &file.message);
            continue;
        }
        for test in tests {
            let mut titles = test.ancestor_titles;
            titles.push(test.title);
            titles.retain(|title| !title.is_empty());
            let case = TestCase {
                status: match test.status {
                    Status::Passed => TestStatus::Passed,
                    Status::Failed => TestStatus::Failed,
                    Status::NotRun => TestStatus::Skipped,
                },
                file: Some(file.name.clone()),
                unit: None,
                output: test.failure_messages.unwrap_or_default().join("\n"),
            };
            results.add_titled(&titles.join(" > "), case);
        }
    }
}
