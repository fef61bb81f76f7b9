//! What `cargo test` prints. Stable Rust has no other report.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::Results;
use crate::{
    base::text::printable,
    project::evidence::text::regex,
    record::{TestCase, TestStatus},
};

/// The line that starts a test binary, or a crate's doctests.
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^ +(?:Running .*?/([^/\s]+)-[0-9a-f]{16}\b.*|Doc-tests (\S+))$"));
/// What a test's child prints may come before its line, or between the dots and the result.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"test (\S+|\S+ - .*?\(line \d+\))(?: - [a-z ]+)? \.\.\. (ok\b|FAILED\b|ignored\b)?")
});
static DOCTEST: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\S+) - (.*?) ?\(line (\d+)\)$"));
static OUTPUT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^---- (.+) stdout ----$"));
static STARTED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^running \d+ tests?$"));

pub(super) fn read(text: &str, results: &mut Results) {
    results.start();
    let text = printable(text);
    let headers: Vec<_> = TARGET.captures_iter(&text).collect();
    let start = |index: usize| headers.get(index).map(|header| header.get_match().start());
    if headers.is_empty() && text.lines().any(|line| line.starts_with("error")) {
        let error = text.find("\nerror").unwrap_or(0);
        results.add_unloaded("", &text[error..]);
    }
    for (index, header) in headers.iter().enumerate() {
        let target = header.get(1).or(header.get(2)).map_or("", |it| it.as_str());
        let section = &text[header.get_match().end()..start(index + 1).unwrap_or(text.len())];
        // Doctests may come in two batches, and a target with a harness of its own has none.
        for batch in STARTED.split(section).skip(1) {
            read_batch(target, batch, results);
        }
    }
}

fn read_batch(target: &str, batch: &str, results: &mut Results) {
    let (body, has_ended) = match batch.rsplit_once("\ntest result: ") {
        Some((body, _)) => (body, true),
        None => (batch, false),
    };
    let progress = body.split("\nfailures:\n").next().unwrap_or_default();
    let progress = progress.split("\nsuccesses:\n").next().unwrap_or_default();
    let (details, listed) = body.rsplit_once("\nfailures:\n").unwrap_or_default();
    let failed: Vec<_> = listed.lines().map(str::trim).collect();
    let names = OUTPUT.captures_iter(details).map(|it| it[1].to_owned());
    let mut outputs: HashMap<_, _> = names.zip(OUTPUT.split(details).skip(1)).collect();
    if !has_ended {
        let output = format!("The tests of {target} ended early.\n{batch}");
        results.add_unloaded(target, &output);
    }

    let mut tests = Vec::new();
    for line in TEST.captures_iter(progress) {
        let written = &line[1];
        let status = match line.get(2).map(|it| it.as_str()) {
            _ if failed.contains(&written) => TestStatus::Failed,
            Some("ignored") => TestStatus::Skipped,
            Some("ok") => TestStatus::Passed,
            None if has_ended => TestStatus::Passed,
            _ => TestStatus::Failed,
        };
        let output = outputs.remove(written).unwrap_or_default();
        let (name, file, line) = match DOCTEST.captures(written) {
            // An ignored example is prose.
            Some(_) if status == TestStatus::Skipped => continue,
            Some(doctest) => {
                let name = format!("{} - {}", &doctest[1], &doctest[2]);
                let name = name.trim_end_matches([' ', '-']).to_owned();
                (name, Some(doctest[1].to_owned()), doctest[3].parse().ok())
            }
            None => (format!("{target}::{written}"), None, None::<u32>),
        };
        let test = TestCase {
            status,
            file,
            unit: Some(target.into()),
            output: output.into(),
        };
        tests.push((line, name, test));
    }
    // The examples of one item are numbered in the order in which they are written.
    tests.sort_by_key(|(line, ..)| *line);
    for (_, name, test) in tests {
        results.add(name, test);
    }
}
