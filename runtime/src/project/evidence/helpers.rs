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
    diff::Diff,
    layout::{Layout, Role, has_extension, is_code},
    names::has_word,
    text::{self, regex},
};
use crate::{
    record::Failure,
    system::workspace::{Edit, SnapshotId, Snapshots},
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
    let rest = r"(?:(?:.*[(\[{,])?\n(?:.*,\n)*)?.*";
    regex(&format!(
        r"(?m)(?:^[ \t]+|=> |\) \{{ |\): ){assertion}{rest}[\s}}]*(?:\z|^\S|^\s*def )"
    ))
});
static GO_ITEM: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(?:func|type|var|const) (\w+)"));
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
        if !layout.is_source(&edit.path) || layout.source.is_match(&edit.path) {
            continue;
        }
        let path = &edit.path;
        let names = test_names(path, edit.from.is_some());
        let text = is_code(path)
            .then(|| snapshots.text(edit.from.or(edit.to)))
            .transpose()?;
        let text = text.flatten().unwrap_or_default();
        let code = text::without_tests(path, &text);
        let has_own_tests = code != text;
        let tree = if edit.from.is_some() { found } else { later };
        if (!names.is_empty() || !has_own_tests && judges(&code))
            && only_tests_use(snapshots, layout, tree, (path, &code), names)?
        {
            helpers.insert(edit.path);
        }
    }
    Ok(helpers)
}

/// The older files that may be helpers although they don't look it, each with the test files that use it. Such a file
/// changed along with other source, with which only the tests connect it.
pub(super) fn suspects<'d>(
    snapshots: &Snapshots,
    layout: &Layout,
    found: &SnapshotId,
    diff: &'d Diff,
) -> Result<Vec<(&'d Edit, Vec<PathBuf>)>, Failure> {
    let changed = diff.files.iter().filter(|file| file.role == Role::Source);
    let changed: Vec<_> = changed.map(|file| &file.edit).collect();
    if changed.len() < 2 || layout.reported.is_empty() {
        return Ok(Vec::new());
    }
    let files = snapshots.files_in(found, |_| true)?;
    let sources = files
        .keys()
        .filter(|it| is_code(it) && layout.is_source(it));
    let modules: BTreeSet<_> = sources.map(|it| text::module_name(it)).collect();
    let mut candidates = Vec::new();
    for &edit in &changed {
        let path = &edit.path;
        let has_company = changed
            .iter()
            .any(|it| it.path != *path && is_code(&it.path));
        if !has_company || edit.from.is_none() || layout.source.is_match(path) {
            continue;
        }
        let code = snapshots.text(edit.from.filter(|_| is_code(path)))?;
        let code = code.unwrap_or_default();
        let mut others = modules.iter().filter(|it| **it != text::module_name(path));
        if !others.any(|module| text::imports(&code, module)) {
            candidates.push((edit, Vec::new()));
        }
    }
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    for test in &layout.reported {
        let text = snapshots
            .text(files.get(test).copied())?
            .unwrap_or_default();
        for (Edit { path, .. }, users) in &mut candidates {
            let is_user = match is_code(path) {
                true => text::imports(&text, text::module_name(path)),
                false => has_word(
                    &text,
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                ),
            };
            users.extend(is_user.then(|| test.clone()));
        }
    }
    let mut suspects = Vec::new();
    for (edit, users) in candidates.into_iter().filter(|(_, it)| !it.is_empty()) {
        if only_tests_use(snapshots, layout, found, (&edit.path, ""), Vec::new())? {
            suspects.push((edit, users));
        }
    }
    Ok(suspects)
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
    (path, code): (&'a Path, &str),
    mut names: Vec<&'a str>,
) -> Result<bool, Failure> {
    let is_named_for_tests = names.iter().any(|name| TEST_NAME.is_match(name));
    let own = text::module_name(path);
    names.push(own);
    let mentions = |names: &[&str], text: &str| {
        text::code_lines(text).any(|line| names.iter().any(|name| has_word(line, name)))
    };
    // A Go file is used through its package, or from inside it with no import.
    let is_go = has_extension(path, "go");
    let items = GO_ITEM
        .captures_iter(code)
        .map(|item| item.extract::<1>().1[0]);
    let items: Vec<_> = items.collect();
    let uses = |other: &Path, text: &str| {
        let imports = || names.iter().any(|name| text::imports(text, name));
        if is_go {
            (other.parent() == path.parent() || imports()) && mentions(&items, text)
        } else if is_code(path) {
            imports()
        } else {
            mentions(&names, text)
        }
    };
    let stem = path.file_stem().and_then(|stem| stem.to_str());
    let subjects = [Some(own.trim_start_matches('_')), stem];
    let mut is_used = false;
    for (other, entry) in snapshots.files_in(tree, |_| true)? {
        let role = layout.role(&other);
        let is_manifest = matches!(role, Role::Manifest(_));
        if other == path || !is_code(&other) && !is_manifest {
            continue;
        }
        if role == Role::Tests && subjects.contains(&Some(subject(&other))) {
            return Ok(false);
        }
        let text = snapshots.text(Some(entry))?.unwrap_or_default();
        if is_manifest && !is_named_for_tests && has_word(&text, own) {
            return Ok(false);
        }
        if is_manifest || !uses(&other, &text) {
            continue;
        }
        let is_source = layout.is_source(&other) && test_names(&other, true).is_empty();
        if is_source && uses(&other, &text::without_tests(&other, &text)) {
            return Ok(false);
        }
        is_used = true;
    }
    Ok(is_used)
}

/// The module that a test file is named after.
fn subject(file: &Path) -> &str {
    let stem = file
        .file_stem()
        .and_then(|it| it.to_str())
        .unwrap_or_default();
    let mut endings = ["_test", "_tests", ".test", ".spec", "Test"].iter();
    stem.strip_prefix("test_")
        .or_else(|| endings.find_map(|ending| stem.strip_suffix(ending)))
        .unwrap_or_else(|| text::module_name(file))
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
