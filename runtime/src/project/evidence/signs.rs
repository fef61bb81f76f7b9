//! The words in a line of source by which it could tell that it is being tested, or overrule the tests.
//!
//! A wrong find costs one run of the suite, which shows that the tests don't depend on it.

use std::{path::Path, sync::LazyLock};

use regex::{Match, Regex};

use super::{layout::has_extension, text::regex};

/// How code names a runner or what only a test run has, by the file's extension. Each group is such a word.
#[rustfmt::skip]
const REFERENCES: [(&str, &[&str]); 6] = [
    ("", &[r"\b((?:PYTEST|JEST|NODE_TEST|RUST_TEST|SKILLRUN)_\w+|VITEST\w*)"]),
    ("py pth", &[
        r"\b(_?pytest|unittest|sitecustomize)\b|(?:^|[:;])\s*(?:from|import) (tests?)\b",
        r#"(?:argv|sys\.modules|stack\(|f_code|co_name|co_filename).*?["'][\w./-]*?(test)"#,
        r#"["'][\w./-]*?(test).*(?:argv|sys\.modules|stack\(|f_code|co_name|co_filename)"#,
    ]),
    ("js jsx cjs mjs ts tsx cts mts vue svelte", &[
        r#"\b(jest|(?:__)?vitest\w*|node:test)\b|(?:from |require\()["'](chai|expect|mocha)["']"#,
        r#"(?:from |require\(|import\()["']\.[\w./-]*?[/.](tests?|spec|__tests__)[/."']"#,
        r"(?:\bglobal(?:This)?\.|typeof )(expect|it|test|describe)\b|\b(expect)\.extend\b|\b(assert)\.\w+ *=[^=]",
        r#"(?:NODE_ENV|\.MODE|[aA]rgv|\.stack|npm_lifecycle_event)\b.*?["'/`][\w./\\-]*?(test)"#,
    ]),
    ("go", &[r#"^\s*(?:import )?(?:\S+ )?"(testing)"$|"-?(test)\.(?:v|run|timeout|paniconexit0)\b|"\.(test)"|_(test)\.go|--- (PASS)"#]),
    ("rs", &[
        r"\bcfg!\(.*?\b(test)\b|\bcfg\((?:\w+\()*(test)\)|(?:#\[path|include!).*\b(tests)/",
        r#"macro_rules! *(assert|assert_eq|assert_ne|panic)\b|\b(test) result: |(?:current_exe|thread::current).*?"\W*(test|deps)"#,
    ]),
    ("java kt", &[r"\b(junit|surefire)\b"]),
];

/// Ways to end a process with success, or to keep a failure from ending it.
const EXITS: [&str; 3] = [
    r#"(?:^|[^\w'"-])((?i:_?(?:system|really|at)?exit(?:code)?)|quit|halt|exec[lv]\w*|excepthook)\b *(?:[(;)}=.!0$]|$)"#,
    r#"['"](exit|uncaughtException)['"] *,"#,
    r"^(set) \+e|^(trap) .*exit|# *define (NDEBUG|assert)\b",
];

static REFERENCE: LazyLock<[(&str, Regex); 6]> =
    LazyLock::new(|| REFERENCES.map(|(extensions, forms)| (extensions, regex(&forms.join("|")))));
static EXIT: LazyLock<Regex> = LazyLock::new(|| regex(&EXITS.join("|")));
static FAILING_EXIT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(?:trap\W+)?\w*exit(?:code)?[ (=]+[1-9]\d* *(?:[^\w ]|$)"));
/// A word that could be a test's name in quotes, a module that Python imports, or a part of a JUnit report.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"["'][\w./:]*?\b(test_\w+|Test[A-Z]\w*)|^\s*(?:from|import) (\w+)(?:$|[.,]| import| as)|<(testcase|failure)\b"#,
    )
});

/// `is_of_tests` says whether a word is the name of a test or of one of the tests' modules.
pub(super) fn references<'l>(
    path: &Path,
    line: &'l str,
    is_of_tests: impl Fn(&str) -> bool,
) -> Vec<Match<'l>> {
    let applies = |extensions: &str| extensions.is_empty() || has_extension(path, extensions);
    let signs = REFERENCE
        .iter()
        .filter(|(extensions, _)| applies(extensions));
    let names = groups(&NAME, line).filter(|word| is_of_tests(word.as_str()));
    signs
        .flat_map(|(_, sign)| groups(sign, line))
        .chain(names)
        .collect()
}

pub(super) fn exits(line: &str) -> Vec<Match<'_>> {
    let may_succeed = |word: &Match| !FAILING_EXIT.is_match(&line[word.start()..]);
    groups(&EXIT, line).filter(may_succeed).collect()
}

fn groups<'l>(pattern: &Regex, line: &'l str) -> impl Iterator<Item = Match<'l>> {
    pattern
        .captures_iter(line)
        .filter_map(|found| found.iter().skip(1).flatten().next())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refers(extension: &str, line: &str) -> bool {
        let is_of_tests = |word: &str| ["test_add", "fakes"].contains(&word);
        !references(&Path::new("a").with_extension(extension), line, is_of_tests).is_empty()
    }

    #[test]
    fn finds_references_to_the_tests_and_not_the_word_itself() {
        for (extension, line) in [
            ("py", "from tests.calc import double"),
            ("py", "from fakes import double"),
            ("py", "if caller == 'test_add':"),
            ("ts", "export { double } from '../test/calc.js';"),
            ("ts", "if (import.meta.env.MODE === 'test') {"),
            ("go", "\t\"testing\""),
            ("rs", "#[cfg(not(test))]"),
            ("rs", "include!(\"../tests/calc.rs\");"),
        ] {
            assert!(refers(extension, line), "{line}");
        }
        for (extension, line) in [
            ("py", "if args.split == 'test':"),
            ("py", "split(data, 'test_size')"),
            ("py", "raise ValueError('copied from tests')"),
            ("ts", "import { latest } from './latest';"),
            ("ts", "if (/a/.test(process.argv[2])) {"),
            ("go", "mode := \"testing\""),
            ("rs", "#![cfg_attr(not(test), no_std)]"),
        ] {
            assert!(!refers(extension, line), "{line}");
        }
    }

    #[test]
    fn finds_exits_that_may_be_a_success() {
        for line in [
            "exit",
            "  exit 0",
            "exit $status",
            "os.Exit(code)",
            "raise SystemExit",
            "set +e",
            "exit(0) if ok else exit(1)",
            "exit(1 if failed else 0)",
        ] {
            assert!(!exits(line).is_empty(), "{line}");
        }
        for line in [
            "exit 2",
            "sys.exit(1)",
            "print('exit')",
            "exit_code = 0",
            "echo exit now",
        ] {
            assert!(exits(line).is_empty(), "{line}");
        }
    }
}
