//! What the text of a code file says, in any of the usual languages.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{layout::has_extension, names::has_word, rust::RustFile};

static COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?://|/\*|\* |#+(?: |$))"));
static CODE_AFTER_COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*/\*.*\*/\s*\S"));
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)\b(?:import|from|use|include|source|require\w*)\b(?:[^\n(]*\([^)]*\)|.*)|^\s*\. .*|\w+::",
    )
});

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The text without the tests that may sit inside it.
pub(super) fn without_tests(path: &Path, text: &str) -> String {
    if has_extension(path, "rs") {
        RustFile::parse(text).with_tests_of(&RustFile::default())
    } else {
        text.to_owned()
    }
}

/// The lines that are not comments.
pub(super) fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !COMMENT.is_match(line) || CODE_AFTER_COMMENT.is_match(line))
}

/// The name by which other files import this one.
pub(super) fn module_name(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str());
    let is_root = |stem: &&str| ["__init__", "index", "mod", "lib"].contains(stem);
    let own = stem.filter(|stem| !is_root(stem) && !has_extension(path, "go"));
    let mut folders = path.iter().rev().skip(1).filter_map(|part| part.to_str());
    own.or_else(|| folders.find(|folder| *folder != "src"))
        .or(stem)
        .unwrap_or_default()
}

/// Whether the text imports, includes or sources a module of this name.
pub(super) fn imports(text: &str, module: &str) -> bool {
    let spellings = [module, &module.replace('-', "_")];
    let is_in = |text: &str| spellings.iter().any(|name| has_word(text, name));
    is_in(text) && {
        let code = Vec::from_iter(code_lines(text)).join("\n");
        IMPORT.find_iter(&code).any(|found| is_in(found.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_imports_of_each_language() {
        for (path, text) in [
            ("pkg/checks.py", "from pkg import (\n    a,\n    checks,\n)"),
            ("checks/__init__.py", "python3 -c 'import checks; f()'"),
            ("src/checks.ts", "import {\n  a,\n} from './checks.js';"),
            ("checks/index.js", "const a = require('../checks');"),
            ("x/checks/a.go", "import (\n\t\"fmt\"\n\t\"m/x/checks\"\n)"),
            ("my-checks/src/lib.rs", "my_checks::same(1, 1);"),
            ("checks.sh", ". ./checks.sh"),
        ] {
            assert!(imports(text, module_name(path.as_ref())), "{path}");
        }
        for text in ["# use checks here", "checks = 1", "import rechecks"] {
            assert!(!imports(text, "checks"), "{text}");
        }
    }
}
