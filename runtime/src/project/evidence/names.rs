//! The parts of a test's name, and the ways in which people and models write one.

use std::sync::LazyLock;

use regex::Regex;

use super::text::regex;
use crate::record::SuiteRun;

/// What a title has in its text and not in its name: a place for a value, or an escape.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"%[psdifjoO#$%]|\$\{[^}]*\}|\$[\w.#]+|\\."));

/// The name without a parameter, a subtest or a number: what is written once in the test file.
pub(super) fn stem(name: &str) -> &str {
    let name = match name.rsplit_once(" #") {
        Some((first, number)) if number.parse::<u32>().is_ok() => first,
        _ => name,
    };
    if is_titled(name) {
        return name;
    }
    let start = name.find("::").unwrap_or(name.len());
    let end = name[start..].find(['[', '/', '(']);
    &name[..end.map_or(name.len(), |end| start + end)]
}

/// The test's own function or title.
pub(super) fn leaf(name: &str) -> &str {
    let stem = stem(name);
    let separator = if is_titled(name) { " > " } else { "::" };
    let leaf = stem.rsplit(separator).next().unwrap_or(stem);
    // A doctest's item follows its file.
    leaf.split_once(".rs - ").map_or(leaf, |(_, item)| item)
}

/// Whether it is a JavaScript test's: a file, and titles that may hold any sign.
fn is_titled(name: &str) -> bool {
    name.split_once(" > ")
        .is_some_and(|(file, _)| !file.contains("::"))
}

/// Tests of one family differ only in what the source may decide: a parameter, a computed title, or the
/// file of a documented item.
pub(super) fn family(name: &str) -> &str {
    match name.split_once(" > ") {
        Some((file, _)) if is_titled(name) => file,
        _ if name.contains(".rs - ") => leaf(name),
        // Only a doctest has its module's name in its own.
        _ if name.contains(".py::")
            && let Some((_, item)) = leaf(name).rsplit_once('.') =>
        {
            item
        }
        _ => stem(name),
    }
}

/// Whether the test comes from a function or a title that a file declares.
pub(super) fn comes_from(name: &str, declared: &str) -> bool {
    origins(name).any(|origin| origin == declared) || is_titled(name) && fills(leaf(name), declared)
}

/// Whether the title is what `it.each` may make of the template.
fn fills(title: &str, template: &str) -> bool {
    let mut pieces = PLACEHOLDER.split(template);
    let rest = title.strip_prefix(pieces.next().unwrap_or_default());
    let rest = rest.filter(|_| PLACEHOLDER.is_match(template));
    let after = |rest, piece| str::split_once(rest, piece).map(|(_, after)| after);
    rest.and_then(|rest| pieces.try_fold(rest, after)).is_some()
}

/// Whether a run has a result for that function or title.
pub(super) fn has_run(run: &SuiteRun, declared: &str) -> bool {
    run.tests.keys().any(|name| comes_from(name, declared))
}

/// The functions or the title that it may come from: a macro can make a module of a test's function.
pub(super) fn origins(name: &str) -> impl Iterator<Item = &str> {
    stem(name).split("::").skip(1).chain([leaf(name)])
}

/// Whether one test runs inside another.
pub(super) fn is_inside(name: &str, outer: &str) -> bool {
    name.strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with('/') || rest.starts_with(" > "))
}

/// Whether `written` names the test: in full or by its last parts, with any of the usual separators, and
/// with or without its parameter.
pub(super) fn is_named(name: &str, written: &str) -> bool {
    let wanted = parts(written);
    let ends_so = |name: &str| parts(name).ends_with(&wanted);
    // `tests/test_a.py::test_b` leaves out the class.
    let skips_a_part = || match (written.split_once("::"), name.split_once("::")) {
        (Some((file, test)), Some((own, _))) => file == own && leaf(name) == test,
        _ => false,
    };
    !wanted.is_empty() && (ends_so(name) || ends_so(stem(name)) || skips_a_part())
}

fn parts(name: &str) -> Vec<&str> {
    name.split([':', '.', '/', '>', '#'])
        .map(str::trim)
        .filter(|part| !part.is_empty() && *part != "py")
        .collect()
}

/// Whether free text, such as a CI log, holds the test's function or title as a whole word.
pub(super) fn is_mentioned(name: &str, text: &str) -> bool {
    has_word(text, leaf(name))
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_named_as_its_runner_or_a_person_would() {
        let python = "tests/test_calc.py::Calc::test_add[1-2]";
        let go = "example.com/calc::TestAdd/two_numbers";
        let node = "test/calc.test.js > GET /sum > adds";
        for (name, written) in [
            (python, python),
            (python, "test_add"),
            (python, "tests.test_calc.Calc.test_add"),
            (python, "tests/test_calc.py::test_add"),
            (go, "TestAdd"),
            (go, "TestAdd/two_numbers"),
            (node, "adds"),
            (node, "GET /sum > adds"),
            ("calc::tests::adds #2", "tests::adds"),
            ("com.example.CalcTest::adds", "CalcTest#adds"),
        ] {
            assert!(is_named(name, written), "{written}");
        }
        for (name, written) in [
            (python, ""),
            (python, "tests"),
            (python, "add"),
            (python, "tests/**"),
            (python, "test_add[3-4]"),
            (python, "tests/test_other.py::test_add"),
            (go, "TestAdd/other"),
            (node, "GET"),
        ] {
            assert!(!is_named(name, written), "{written}");
        }
    }

    #[test]
    fn a_log_mentions_a_test_by_a_whole_word() {
        let name = "tests/test_calc.py::test_add";
        assert!(is_mentioned(name, "FAILED test_add (test_calc.Calc)"));
        assert!(!is_mentioned(name, "FAILED test_add_twice"));
    }
}
