//! What `go test -json` prints.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Deserialize;

use super::Results;
use crate::record::{TestCase, TestStatus};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: Action,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Run,
    Pass,
    Fail,
    Skip,
    BuildOutput,
    #[serde(other)]
    Other,
}

pub(super) fn read(text: &str, results: &mut Results) {
    results.start();
    let mut tests = IndexMap::<(String, String), TestCase>::new();
    let mut printed = HashMap::<String, String>::new();
    // With `-count` a test runs several times.
    let mut failed_once = HashSet::new();
    let mut failed_packages = Vec::new();
    let mut build_errors = String::new();
    for line in text.lines() {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            // Before Go 1.24, what concerns the build is plain text.
            let package = line.strip_prefix("FAIL\t");
            failed_packages.extend(package.and_then(|rest| Some(rest.split_once(" [")?.0.into())));
            build_errors.extend([line, "\n"]);
            continue;
        };
        match (event.test, event.action) {
            (_, Action::BuildOutput) => build_errors += &event.output,
            (None, Action::Fail) => failed_packages.push(event.package),
            (None, _) => *printed.entry(event.package).or_default() += &event.output,
            (Some(name), _) if name.starts_with("Benchmark") => {}
            (Some(name), action) => {
                // A test that starts and never ends has failed.
                let started = TestCase {
                    status: TestStatus::Failed,
                    file: None,
                    unit: Some(event.package.clone()),
                    output: String::new(),
                };
                let key = (event.package, name);
                if action == Action::Fail {
                    failed_once.insert(key.clone());
                }
                let has_failed = failed_once.contains(&key);
                let test = tests.entry(key).or_insert(started);
                match action {
                    Action::Pass if !has_failed => test.status = TestStatus::Passed,
                    Action::Skip => test.status = TestStatus::Skipped,
                    Action::Fail | Action::Run => test.status = TestStatus::Failed,
                    _ if event.output.starts_with("=== ") => {}
                    _ => test.output += &event.output,
                }
            }
        }
    }
    for package in failed_packages {
        let explains = |test: &TestCase| test.status == TestStatus::Failed && test.is_in(&package);
        if !tests.values().any(explains) {
            let printed = printed.remove(&package).unwrap_or_default();
            results.add_unloaded(&package, &format!("{build_errors}{printed}"));
        }
    }
    for ((package, name), test) in tests {
        results.add(format!("{package}::{name}"), test);
    }
}
