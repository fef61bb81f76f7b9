//! JUnit XML, as Maven, Gradle, pytest and most other runners write it.

use roxmltree::{Document, Node};

use super::Results;
use crate::record::{TestCase, TestStatus};

fn parse(text: &str) -> Option<Document<'_>> {
    let document = Document::parse(text).ok()?;
    let root = document.root_element().tag_name().name();
    matches!(root, "testsuite" | "testsuites").then_some(document)
}

pub(in crate::project::evidence) fn is_report(text: &str) -> bool {
    parse(text).is_some()
}

pub(in crate::project::evidence) fn read(text: &str, results: &mut Results) {
    let Some(document) = parse(text) else {
        return;
    };
    results.start();
    for case in document.descendants() {
        if case.has_tag_name("testcase") {
            read_case(case, results);
        }
    }
}

fn read_case(case: Node, results: &mut Results) {
    let child = |tag| case.children().find(|child| child.has_tag_name(tag));
    let failure = child("failure").or_else(|| child("error"));
    let message = failure.and_then(|failure| failure.attribute("message"));
    let text = failure.and_then(|failure| failure.text());
    let output = text.filter(|text| !text.trim().is_empty()).or(message);
    let output = output.unwrap_or_default();
    let file = case.attribute("file");
    if message == Some("collection failure") {
        return results.add_unloaded(file.unwrap_or_default(), output);
    }
    let status = match (failure, child("skipped")) {
        (Some(_), _) => TestStatus::Failed,
        (None, Some(_)) => TestStatus::Skipped,
        (None, None) => TestStatus::Passed,
    };
    let suite = case.parent().and_then(|suite| suite.attribute("name"));
    let parts = [
        case.attribute("classname").or(suite),
        case.attribute("name"),
    ];
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    let test = TestCase {
        status,
        file: file.map(|file| file.trim_start_matches("./").to_owned()),
        unit: None,
        output: output.into(),
    };
    results.add(parts.join("::"), test);
}
