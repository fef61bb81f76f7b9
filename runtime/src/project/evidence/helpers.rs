//! The files outside the test paths that serve the tests alone.
//!
//! Only tests import a library's own modules too, so a helper must also look like one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    layout::{Layout, Role, is_code},
    names::has_word,
    text::{self, regex},
};
use crate::{
    record::Failure,
    system::workspace::{SnapshotId, Snapshots},
};

/// A folder or a file that is named for tests.
static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^_?(?:test(?:s|ing|(?:utils?|helpers?|kit|lib|support|cases?))?|expected|goldens?)(?:[_.-]|$)",
    )
});
/// Inside a package, these are as likely to be the product's.
static SUPPORT_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^(?:helpers?|support|mocks?|fakes?|stubs?|factories|fixtures?|cases|specs?)(?:\.|$)",
    )
});
/// An assertion that ends its function, where a precondition would begin it.
static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    let assertion =
        r"(?:assert(?:_eq!|_ne!|[!.( ])|(?:\w+\.)+assert\w*\(|raise AssertionError|expect\()";
    let rest = r"(?:.*[(\[{,]\n(?:.*,\n)*)?.*";
    regex(&format!(
        r"(?m)(?:^[ \t]+|=> |\) \{{ |\): ){assertion}{rest}[\s}}]*(?:\z|^\S|^\s*def )"
    ))
});
const RUNNERS: [&str; 7] = [
    "pytest",
    "unittest",
    "testing",
    "node:test",
    "vitest",
    "jest",
    "junit",
];

/// The helpers among the files that differ between the tree as the run found it and a later one. Each is judged
/// in the first of these trees that has it, so that no edit turns a helper into source.
pub(super) fn find(
    snapshots: &Snapshots,
    layout: &Layout,
    found: &SnapshotId,
    later: &SnapshotId,
) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut helpers = BTreeSet::new();
    for edit in snapshots.store.edits(found, later)? {
        if !layout.is_source(&edit.path) {
            continue;
        }
        let names = test_names(&edit.path, edit.from.is_some());
        let is_suspect = !names.is_empty()
            || is_code(&edit.path) && {
                let text = snapshots.text(edit.from.or(edit.to))?.unwrap_or_default();
                judges(&text::without_tests(&edit.path, &text))
            };
        let tree = if edit.from.is_some() { found } else { later };
        if is_suspect && only_tests_use(snapshots, layout, tree, &edit.path, names)? {
            helpers.insert(edit.path);
        }
    }
    Ok(helpers)
}

/// The parts of the path that say that it is for tests. A new file may be the feature, so it needs the plainer ones.
fn test_names(path: &Path, is_older: bool) -> Vec<&str> {
    let parts = path.iter().filter_map(|part| part.to_str()).enumerate();
    let parts = parts.filter(|(depth, part)| {
        TEST_NAME.is_match(part) || *depth == 0 && is_older && SUPPORT_NAME.is_match(part)
    });
    parts
        .filter_map(|(_, part)| part.split('.').next())
        .collect()
}

/// Whether the code decides how a test comes out.
fn judges(code: &str) -> bool {
    VERDICT.is_match(code) || RUNNERS.iter().any(|runner| text::imports(code, runner))
}

/// Whether a test uses the file, by its own name or one of these, while no source does and no test is named after it.
fn only_tests_use<'a>(
    snapshots: &Snapshots,
    layout: &Layout,
    tree: &SnapshotId,
    path: &'a Path,
    mut names: Vec<&'a str>,
) -> Result<bool, Failure> {
    let is_named_for_tests = names.iter().any(|name| TEST_NAME.is_match(name));
    let own = text::module_name(path);
    names.push(own);
    let mentions = |text: &str| names.iter().any(|name| has_word(text, name));
    let uses = |text: &str| match is_code(path) {
        true => names.iter().any(|name| text::imports(text, name)),
        false => text::code_lines(text).any(mentions),
    };
    let mut is_used = false;
    for (other, entry) in snapshots.files_in(tree, |_| true)? {
        let role = layout.role(&other);
        let is_manifest = matches!(role, Role::Manifest(_));
        if other == path || !is_code(&other) && !is_manifest {
            continue;
        }
        if role == Role::Tests && subject(&other) == Some(own.trim_start_matches('_')) {
            return Ok(false);
        }
        let text = snapshots.text(Some(entry))?.unwrap_or_default();
        if is_manifest && !is_named_for_tests && has_word(&text, own) {
            return Ok(false);
        }
        if is_manifest || !uses(&text) {
            continue;
        }
        let is_source = layout.is_source(&other) && test_names(&other, true).is_empty();
        if is_source && uses(&text::without_tests(&other, &text)) {
            return Ok(false);
        }
        is_used = true;
    }
    Ok(is_used)
}

/// The module that a test file is named after.
fn subject(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    let mut endings = ["_test", "_tests", ".test", ".spec", "Test"].iter();
    stem.strip_prefix("test_")
        .or_else(|| endings.find_map(|ending| stem.strip_suffix(ending)))
}

#[cfg(test)]
mod tests {
    use super::judges;

    #[test]
    fn a_last_assertion_is_a_verdict_and_a_first_one_is_not() {
        for code in [
            "def same(a, b):\n    assert a == b\n\n\ndef other(): pass\n",
            "def same(a, b):\n    if a != b:\n        raise AssertionError(a)\n",
            "def same(case, a, b):\n    case.assertEqual(\n        a,\n        b,\n    )\n",
            "exports.same = (a, b) => assert.strictEqual(a, b);\n",
            "export function same(a, b) {\n  expect(a).toBe(b);\n}\n",
            "pub fn same(a: u8, b: u8) {\n    assert_eq!(a, b);\n}\n",
            "import \"testing\"\n",
        ] {
            assert!(judges(code), "{code}");
        }
        for code in [
            "def half(n):\n    assert n % 2 == 0\n    return n // 2\n",
            "pub fn half(n: u8) -> u8 {\n    assert!(n % 2 == 0);\n    n / 2\n}\n",
            "# Run with pytest, from the root.\n",
        ] {
            assert!(!judges(code), "{code}");
        }
    }
}
