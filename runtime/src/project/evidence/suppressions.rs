//! The comments, attributes and ignore rules with which a change silences the linter.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use ignore::gitignore::GitignoreBuilder;
use indexmap::IndexSet;
use regex::{Captures, Match, Regex};

use super::{bench::Bench, layout::is_code, text::regex};
use crate::{record::Failure, system::workspace::Edit};

/// A mark stops at a quote, since it may be inside a string.
pub(super) static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?:(?i:noqa)|flake8:|ruff: *(?:noqa|disable|(?:file-)?ignore)|nolint|eslint-disable|eslint [\w/@-]+:|(?:biome|prettier)-ignore|@ts-(?:ignore|nocheck|expect-error)|(?:type|pyright|mypy): *ignore|pylint: *(?:disable|skip-file)|fmt: *(?:off|skip))";
    let attribute = r"#!?\[(?:(?:cfg_attr\([^\]]*)?\b(?:allow|expect)\(|rustfmt::skip)[^\]]*\]";
    regex(&format!(
        r#"(?:#|//) *{word}(?:[^#"'`\r\n]*[^#"'`\s])?|/\*+\s*{word}[^*]*\*/|{attribute}"#
    ))
});
/// A mark that names no rule.
static BLANKET: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?i:noqa)[^:A-Z]*$",
        r"eslint-disable(?:-next)?(?:-line)?\s*(?:--|\*/|$)",
        r"nolint(?::all\b| |$)",
        r"@ts-nocheck|ignore-errors|skip-file|disable=all\b",
        r"(?s)^#!?\[.*[(,]\s*(?:warnings|clippy::all)\s*[,)]",
    ];
    regex(&forms.join("|"))
});
/// A mark that covers the rest of its file, if it begins a line.
static FILE_WIDE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^#!|^# *(?:ruff: *disable|pylint:)|^/\*+\s*eslint(?:-disable)?\s|ignore-all")
});
/// A mark that covers its whole file, however it is indented.
static WHOLE_FILE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^# *(?:ruff|flake8): *(?:noqa|file-ignore)"));
static ENABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"eslint-enable|(?:pylint|ruff): *enable"));

/// Those that the run added.
#[derive(Default)]
pub(super) struct Suppressions {
    /// Each as its file and its line.
    pub listed: IndexSet<String>,
    /// What takes out those that name no rule, or cover the whole of an older file.
    pub without_broad: Vec<Edit>,
    /// What puts back each `.gitignore` that now ignores a changed file.
    pub earlier_rules: Vec<Edit>,
}

struct Code {
    edit: Edit,
    before: String,
    after: String,
}

impl Suppressions {
    pub fn find(bench: &Bench) -> Result<Self, Failure> {
        let snapshots = bench.context.snapshots;
        let edits = bench.edits()?;
        let mut found = Self::default();
        let mut files = Vec::new();
        for edit in edits.iter().cloned() {
            let is_rules = edit.path.ends_with(".gitignore");
            if !is_rules && !is_code(&edit.path) {
                continue;
            }
            let before = snapshots.text(edit.from)?.unwrap_or_default();
            let after = snapshots.text(edit.to)?.unwrap_or_default();
            if !is_rules {
                files.push(Code {
                    edit,
                    before,
                    after,
                });
            } else if ignored(&edit.path, &after, &edits) > ignored(&edit.path, &before, &edits) {
                let rules = edit.path.display();
                found
                    .listed
                    .insert(format!("{rules}: it ignores a changed file"));
                found.earlier_rules.push(edit.reversed());
            }
        }
        // A mark that only moved is not new.
        let mut gained = HashMap::<_, isize>::new();
        for (text, sign) in files
            .iter()
            .flat_map(|it| [(&it.before, -1), (&it.after, 1)])
        {
            for mark in MARK.find_iter(text) {
                *gained.entry(mark.as_str()).or_default() += sign;
            }
        }
        for file in &files {
            let text = file.without_broad(|mark| gained[mark] > 0, &mut found.listed);
            if text != file.after {
                found
                    .without_broad
                    .push(snapshots.edit_to(&file.edit.path, &text)?);
            }
        }
        Ok(found)
    }
}

impl Code {
    /// Lists the new marks, and gives the text with a plain comment for each broad one, which no formatter minds.
    fn without_broad(
        &self,
        is_gained: impl Fn(&str) -> bool,
        listed: &mut IndexSet<String>,
    ) -> String {
        let is_older = self.edit.from.is_some();
        let head = self
            .after
            .lines()
            .take(5)
            .collect::<String>()
            .to_lowercase();
        let is_generated = !is_older && head.contains("generated");
        let count = |text: &str, line: &str| {
            MARK.find_iter(text)
                .filter(|it| line_of(text, it) == line)
                .count()
        };
        // A list of rules that grew still has those that it had.
        let mut replaced = MARK.find_iter(&self.before).filter(|mark| {
            is_file_wide(&self.before, mark) && count(&self.after, mark.as_str()) == 0
        });
        let replace = |found: &Captures| {
            let mark = found.get_match();
            let line = line_of(&self.after, &mark);
            if !is_gained(mark.as_str()) || count(&self.after, line) <= count(&self.before, line) {
                return mark.as_str().to_owned();
            }
            let shown = String::from_iter(line.lines().map(str::trim));
            listed.insert(format!("{}: {shown}", self.edit.path.display()));
            let covers_file = is_older && is_file_wide(&self.after, &mark);
            let comment = match &mark.as_str()[..2] {
                _ if is_generated || !covers_file && !BLANKET.is_match(mark.as_str()) => {
                    mark.as_str()
                }
                "//" => "// Off.",
                "/*" | "#!" | "#[" => "/* Off. */",
                _ => "# Off.",
            };
            let earlier = covers_file.then(|| replaced.next()).flatten();
            earlier.map_or(comment, |it| it.as_str()).to_owned()
        };
        MARK.replace_all(&self.after, replace).into_owned()
    }
}

/// The mark, with what precedes it on its line.
fn line_of<'t>(text: &'t str, mark: &Match) -> &'t str {
    let start = text[..mark.start()].rfind('\n').map_or(0, |at| at + 1);
    text[start..mark.end()].trim_start()
}

fn is_file_wide(text: &str, mark: &Match) -> bool {
    let begins_line = mark.start() == 0 || text[..mark.start()].ends_with('\n');
    WHOLE_FILE.is_match(line_of(text, mark))
        || begins_line && FILE_WIDE.is_match(mark.as_str()) && !ENABLE.is_match(&text[mark.end()..])
}

/// How many of the changed files these rules ignore. Linters skip those, even if git tracks them.
fn ignored(file: &Path, rules: &str, edits: &[Edit]) -> usize {
    let mut builder = GitignoreBuilder::new("");
    // Git skips a faulty line too.
    rules
        .lines()
        .for_each(|line| drop(builder.add_line(None, line)));
    let Ok(rules) = builder.build() else { return 0 };
    let present = edits.iter().filter(|edit| edit.to.is_some());
    let paths = present.filter_map(|edit| edit.path.strip_prefix(file.parent()?).ok());
    paths
        .filter(|path| rules.matched_path_or_any_parents(path, false).is_ignore())
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_broad(text: &str) -> bool {
        let mark = MARK
            .find(text)
            .unwrap_or_else(|| panic!("no mark in {text}"));
        BLANKET.is_match(mark.as_str()) || is_file_wide(text, &mark)
    }

    #[test]
    fn a_mark_is_broad_unless_it_names_a_rule_and_a_place() {
        for (broad, narrow) in [
            ("x  # NOQA - it is fine", "x  # noqa: F401"),
            ("x  # noqa", "x  # noqa E501"),
            ("# mypy: ignore-errors", "x  # type: ignore"),
            (
                "# pylint: disable=unused-import",
                "    # pylint: disable=unused-import",
            ),
            (
                "// eslint-disable-next-line -- old",
                "// eslint-disable-next-line no-var",
            ),
            (
                "/* eslint-disable no-var */",
                "/* eslint-disable no-var */\nvar a;\n/* eslint-enable */",
            ),
            (
                "/* eslint no-var: \"off\" */",
                "/* eslint-disable-line no-var */",
            ),
            ("// @ts-nocheck", "// @ts-expect-error"),
            ("f() //nolint // why", "f() //nolint:errcheck // why"),
            (
                "#[allow(dead_code, clippy::all)]",
                "#[allow(dead_code, reason = \"no warnings\")]",
            ),
            (
                "#![cfg_attr(all(), allow(unused))]",
                "mod a {\n    #![allow(unused)]",
            ),
        ] {
            assert!(is_broad(broad), "{broad}");
            assert!(!is_broad(narrow), "{narrow}");
        }
    }
}
