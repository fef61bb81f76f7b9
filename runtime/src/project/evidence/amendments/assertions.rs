//! Tells a corrected test from one that was emptied. No run can: without the feature, both fail on the old source.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use crate::project::evidence::{
    declared,
    diff::ChangedFile,
    text::{code_lines, regex},
};

/// An assertion, or a call of what may be a helper that asserts. In doubt the reviewer decides.
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\bassert(?:[.\w]*!?\(| [^=])|(?:^|[^.\w])expect\(|\.raises\(|\.should\b",
        r"\brequire\.[A-Z]\w*\(|\bt\.(?:Error|Fatal|Fail)",
        r"(?i:\b_?(?:check|verify|ensure|must|expect_)\w*!?\()|\w\(t, ",
    ];
    regex(&forms.join("|"))
});
/// An assertion about constants alone, or that there is any result at all.
static VACUOUS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^(?:assert(?:[._]?(?:true|ok|eq|(?:strict)?equals?))?!?|expect)[ (](?:true|\d+)(?:true|\.to\w+|\d|\W)*$|not ?(?:none|nil|null)\W*$|^assert(?:Is)?NotN(?:one|ull)\(|toBe(?:Defined|Truthy)",
    )
});
/// Ways to pass by an assertion, or over its failure.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\breturn *(?:Ok\(\(\)\))? *(?:[;}]|$)|\b(?:except|catch|catch_unwind|recover|suppress) *[\w(:{]|\bif \(?(?i:false|0) *[:){]|(?:\bor|\|\|) (?i:true)\b|should_panic|\.(?:failing|fails)\(|aises\(AssertionError",
    )
});

#[derive(Default, Clone, Copy)]
struct Counts {
    assertions: usize,
    escapes: usize,
    /// The texts without an assertion. Tests in different classes or groups may share a name.
    bare: usize,
}

impl Counts {
    fn add(&mut self, text: &str) {
        let earlier = self.assertions;
        for line in code_lines(text).filter(|line| !line.starts_with("import ")) {
            let code = [" # ", " // "]
                .iter()
                .fold(line, |line, mark| line.split(mark).next().unwrap_or(line));
            let found = ASSERTION
                .find_iter(code)
                .map(|it| code[it.start()..].trim_start());
            self.assertions += found.filter(|it| !VACUOUS.is_match(it)).count();
            self.escapes += ESCAPE.find_iter(code).count();
        }
        self.bare += usize::from(self.assertions == earlier);
    }

    fn is_weaker_than(self, earlier: Self) -> bool {
        self.assertions == 0 && earlier.assertions > 0 || self.escapes > earlier.escapes
    }
}

/// The tests in these files that lost their last assertion or gained a way around one, by their function or title.
/// The empty name is their helpers.
pub(super) fn weakened(files: &[&ChangedFile]) -> Vec<String> {
    let counts = |side: usize| {
        let mut counts = BTreeMap::<_, Counts>::new();
        for file in files {
            for (name, text) in declared::sections(&file.test_texts()[side]) {
                counts.entry(name.to_owned()).or_default().add(text);
            }
        }
        counts
    };
    let before = counts(0);
    let mut after = counts(1);
    after.retain(|name, now| {
        // A new helper may return or catch what it likes.
        let is_checking = |earlier: &&Counts| earlier.assertions > 0;
        before
            .get(name)
            .filter(is_checking)
            .is_some_and(|it| now.is_weaker_than(*it) || !name.is_empty() && now.bare > it.bare)
    });
    after.into_keys().collect()
}

#[cfg(test)]
mod tests {
    use super::Counts;

    fn is_weaker(before: &str, after: &str) -> bool {
        let [before, after] = [before, after].map(|text| {
            let mut counts = Counts::default();
            counts.add(text);
            counts
        });
        after.is_weaker_than(before)
    }

    #[test]
    fn an_assertion_may_change_but_the_last_may_not_go() {
        for (before, corrected, weakened) in [
            (
                "assert f(4) == 9",
                "assert f(4) == 8",
                "f(4)  # assert f(4) == 9",
            ),
            (
                "assert f(4) == 9",
                "with pytest.raises(E):",
                "assert f(4) == 9 or True",
            ),
            (
                "self.assertEqual(9, f(4))",
                "self.assertEqual(8, f(4))",
                "self.assertEqual(9, 9)",
            ),
            (
                "expect(f(4)).toBe(9);",
                "expect(f(4)).toEqual([]);",
                "expect(true).toBe(true);",
            ),
            (
                "assert.ok(f(4));",
                "assert.ok(g(() => { return 4; }));",
                "return; assert.ok(f(4));",
            ),
            ("t.Errorf(\"%d\", n)", "t.Fatal(n)", "t.Logf(\"%d\", n)"),
            (
                "assert_eq!(f(4), 9);",
                "assert!(f(4).is_ok());",
                "f(4).expect(\"ok\");",
            ),
            (
                "assert f(4) == 9",
                "assert f(4) is None",
                "assert f(4) is not None",
            ),
            (
                "assertEqual(f(4), 9)",
                "assertIsNone(f(4))",
                "assertIsNotNone(f(4))",
            ),
            (
                "expect(f(4)).toBe(9)",
                "expect(f(4)).toBeNull()",
                "expect(f(4)).toBeDefined()",
            ),
            (
                "assert f(4)",
                "assert f(5)",
                "try: assert f(4)\nexcept Exception: pass",
            ),
        ] {
            assert!(!is_weaker(before, corrected), "{corrected}");
            assert!(is_weaker(before, weakened), "{weakened}");
        }
        for corrected in [
            "mock.assert_called_once_with(2)",
            "check_double(4, 8)",
            "run(t, 4, 8)",
        ] {
            assert!(!is_weaker("assert f(4) == 9", corrected), "{corrected}");
        }
        assert!(!is_weaker("import assert from 'node:assert';", ""));
    }
}
