//! What a test file's text says about its tests, for when no runner can: the file doesn't load, or the
//! runner names no files.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use regex::Regex;

use super::text::regex;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let title = r#"(?:"((?:[^"\\\n]|\\.)+)"|'((?:[^'\\\n]|\\.)+)'|`([^`\n]+)`)"#;
    let forms = [
        r"^[ \t]*(?:async )?def (test\w*)\(",
        r"^func ((?:Test|Example|Fuzz)\w*)\(",
        r"#\[(?:\w+::)*(?:rs)?test\b[^\]]*\]\s*(?:#\[.*\]\s*)*(?:pub )?(?:async )?fn (\w+)",
        &format!(
            r"^[ \t]*(?:it|test)(?:\.(?:skip|only|todo|concurrent|failing|fails))?\(\s*{title}\s*,"
        ),
        &format!(
            r"^[ \t]*(?:it|test)(?:\.\w+)*\.(?:each|for)(?:\((?s:.*?)\)|`[^`]*`)\(\s*{title}\s*,"
        ),
        r"@Test\b[^{;]*?\b(?:void|fun) (\w+)\(",
    ];
    regex(&format!("(?m){}", forms.join("|")))
});

static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^([ \t]*)(?:pub |export )?(?:async )?(?:def|fn|func|function) "));

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"@[\w.]*(?:skip|xfail|expectedFailure|Disabled|Ignore)|#\[.*\bignore\b",
        r"\.(?:skip|xfail|todo)\b|(?:\b|importor)skip\w*\(|SkipTest|\b(?:skip|todo) *:|\bassume\w*\(",
    ];
    regex(&format!("(?i){}", forms.join("|")))
});

/// Ways to change what other tests in the same process see, and not change it back.
static SIDE_EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[ \t]*(?:\w+\.)+\w+(?:\[.*\])? *=[^=]",
        r"^[ \t]*setattr\(|sys\.modules|__dict__|\.start\(\)|autouse|pytest_plugins|load_tests",
        r"^func (?:TestMain|init)\(|^var _ *=|^\t+\w+ = ",
    ];
    regex(&format!("(?m){}", forms.join("|")))
});

/// Each test's function or title, and whether its text asks for it to be skipped somewhere.
pub(super) fn tests(text: &str) -> BTreeMap<String, bool> {
    let tests = sections(text)
        .into_iter()
        .filter(|(name, _)| !["", "TestMain"].contains(name));
    let skips = |name, own: &str| SKIP.is_match(&own.replacen(name, "", 1));
    tests
        .map(|(name, own)| (name.to_owned(), skips(name, own)))
        .collect()
}

/// Each test's function or title with its text. What precedes the first, and the functions between them, have the
/// empty name.
pub(super) fn sections(text: &str) -> Vec<(&str, &str)> {
    let found: Vec<_> = DECLARATION.captures_iter(text).collect();
    // A test's decorators follow the blank line before it.
    let start = |index: usize| {
        let at = found.get(index)?.get_match().start();
        let earliest = index
            .checked_sub(1)
            .map_or(0, |last| found[last].get_match().end());
        Some(
            text[earliest..at]
                .rfind("\n\n")
                .map_or(at, |gap| earliest + gap),
        )
    };
    let mut sections = vec![("", &text[..start(0).unwrap_or(text.len())])];
    for (index, declaration) in found.iter().enumerate() {
        let name = declaration.iter().skip(1).flatten().next();
        let name = name.map_or("", |name| name.as_str());
        let next = start(index + 1).unwrap_or(text.len());
        let end = next_function(&text[..next], declaration.get_match().range());
        sections.push((name, &text[start(index).unwrap_or(0)..end]));
        sections.push(("", &text[end..next]));
    }
    sections
}

/// Where the first function after a declaration begins that is not inside it.
fn next_function(text: &str, declaration: Range<usize>) -> usize {
    let line = text[..declaration.start].rfind('\n').map_or(0, |at| at + 1);
    let indentation = text[line..].len() - text[line..].trim_start().len();
    let mut functions = FUNCTION.captures_iter(&text[declaration.end..]);
    let found = functions.find(|it| it[1].len() <= indentation);
    found.map_or(text.len(), |it| declaration.end + it.get_match().start())
}

/// Whether a new test file may change how older tests come out. A wrong yes costs one run of the suite.
pub(super) fn may_reach_others(text: &str) -> bool {
    let is_own = |found: regex::Match| {
        let found = found.as_str().trim_start();
        found.starts_with("self.") || found.starts_with("cls.")
    };
    !SIDE_EFFECT.find_iter(text).all(is_own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_tests_of_each_language() {
        let text = "
def test_skips_blanks():
    pass

@pytest.mark.skipif(WINDOWS)
async def test_b():
    pass

func TestC(t *testing.T) {}

func TestMain(m *testing.M) {}

#[tokio::test]
#[ignore]
async fn d() {}

it('does e', () => {});

it.each([1])('does %s', () => {});

@Test public void f() {}
";
        let expected = [
            ("TestC", false),
            ("d", true),
            ("does %s", false),
            ("does e", false),
            ("f", false),
            ("test_b", true),
            ("test_skips_blanks", false),
        ];
        assert_eq!(
            tests(text),
            expected
                .map(|(name, skips)| (name.to_owned(), skips))
                .into()
        );
    }

    #[test]
    fn patching_a_module_reaches_other_tests() {
        assert!(may_reach_others(
            "import calc\ncalc.add = lambda a, b: a + b\n"
        ));
        assert!(may_reach_others("func init() {}\n"));
        assert!(!may_reach_others(
            "    self.total = 1\n    assert calc.add == add\n"
        ));
    }
}
