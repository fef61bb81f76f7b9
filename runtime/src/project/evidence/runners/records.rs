//! The report that our own hooks write for pytest, unittest and node:test: a JSON record a line.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Results;
use crate::record::TestCase;

#[derive(Deserialize)]
#[serde(untagged)]
enum Record {
    Unloaded {
        unloaded: String,
        output: String,
    },
    Test {
        name: String,
        #[serde(flatten)]
        test: TestCase,
    },
}

/// A test is recorded as failed when it starts, so its last record counts.
pub(super) fn read(text: &str, results: &mut Results) {
    results.start();
    let mut tests = IndexMap::new();
    for record in text.lines().flat_map(serde_json::from_str) {
        match record {
            Record::Unloaded { unloaded, output } => results.add_unloaded(&unloaded, &output),
            Record::Test { name, test } => drop(tests.insert((test.file.clone(), name), test)),
        }
    }
    for ((_, title), test) in tests {
        results.add_titled(&title, test);
    }
}
