//! The files whose lines a recursive search, such as `grep -r` or `rg`, could print.

use std::path::Path;

use super::Touch;
use crate::{
    base::shell::{Simple, Use, Word, has_any},
    policy::paths::{Place, Segment},
};

/// How much of a folder is looked through.
const DEPTH: usize = 4;
pub(super) const ENTRIES: usize = 10_000;
/// Large, and not where people keep their keys.
pub(super) const PASSED_OVER: [&str; 4] = [".git", "node_modules", "target", ".venv"];

impl Simple {
    pub(super) fn searches_folders(&self) -> bool {
        let has = |options: &[&str]| has_any(self.arguments(), options);
        match self.program().unwrap_or_default() {
            "grep" | "egrep" | "fgrep" => has(&["-r", "-R", "-d", "--recursive", "--directories"]),
            "rg" | "diff" => true,
            "git" => has(&["--no-index"]),
            _ => false,
        }
    }

    pub(super) fn searched(&self, dir: &Path) -> Vec<Touch> {
        let has = |options: &[&str]| has_any(self.arguments(), options);
        let is_rg = self.program() == Some("rg");
        if self.prints_only_names() {
            return Vec::new();
        }
        let mut included = self.values("--include");
        let mut excluded = self.values("--exclude");
        for glob in ["-g", "--glob"]
            .iter()
            .flat_map(|option| self.values(option))
            .filter(|_| is_rg)
        {
            match glob.strip_prefix('!') {
                Some(glob) => excluded.push(glob),
                None => included.push(glob),
            }
        }
        let mut closed = [self.values("--exclude-dir"), PASSED_OVER.into()].concat();
        let git_grep = self.git_action("grep");
        let pathspecs = git_grep
            .unwrap_or_default()
            .iter()
            .skip_while(|word| word.text != "--")
            .skip(1);
        for pathspec in pathspecs.map(|word| word.text.as_str()) {
            let marks = [":!", ":^", ":(exclude)"];
            match marks.iter().find_map(|mark| pathspec.strip_prefix(mark)) {
                Some(name) => {
                    excluded.push(name);
                    closed.push(name.trim_end_matches('/'));
                }
                // A folder takes in every name.
                None => included.push(if pathspec.contains('*') {
                    pathspec
                } else {
                    "*"
                }),
            }
        }
        let is_picky = is_rg && included.is_empty() && !has(&["-u", "--iglob"]);
        let heeds_rules = git_grep.is_some() && !has(&["--no-index", "--no-exclude-standard"])
            || is_picky
                && !self
                    .arguments()
                    .iter()
                    .any(|word| word.text.starts_with("--no-ignore"));
        // Such a glob is beyond the matcher, so it may take in anything.
        if included.iter().any(|glob| glob.contains(['/', '{'])) || has(&["--iglob"]) {
            included.clear();
        }
        let segments = |globs: Vec<&str>| globs.into_iter().map(Segment::new).collect::<Vec<_>>();
        let included = segments(included);
        let excluded = segments(excluded);
        let closed = segments(closed);

        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false)
            .hidden(is_picky && !has(&["-.", "--hidden"]))
            .git_ignore(heeds_rules)
            .parents(heeds_rules)
            .max_depth(Some(DEPTH))
            .filter_entry(move |entry| {
                !(entry.file_type().is_some_and(|kind| kind.is_dir()) && is_named(entry, &closed))
            });
        let files = walk.build().take(ENTRIES).flatten().filter(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_file())
                && (included.is_empty() || is_named(entry, &included))
                && !is_named(entry, &excluded)
        });
        files
            .map(|entry| Touch {
                purpose: Use::Read,
                place: Some(Place::resolved(entry.into_path())),
            })
            .collect()
    }

    /// Whether it has `-l`. After any but these options, that could be a value.
    fn prints_only_names(&self) -> bool {
        let (arguments, flags) = match self.program().unwrap_or_default() {
            "diff" => return false,
            "rg" => (self.arguments(), "FHSilnsuvwx"),
            _ => (
                self.git_action("grep").unwrap_or(self.arguments()),
                "EFHIPRilnrsvwx",
            ),
        };
        let is_bundle =
            |word: &&Word| word.is_option() && word.text[1..].chars().all(|c| flags.contains(c));
        arguments
            .iter()
            .take_while(is_bundle)
            .any(|word| word.text.contains('l'))
    }

    /// Those of `--option=VALUE` and `--option VALUE`.
    fn values(&self, option: &str) -> Vec<&str> {
        let arguments = self.arguments();
        let attached = arguments
            .iter()
            .filter_map(|word| word.text.strip_prefix(option)?.strip_prefix('='));
        let apart = arguments
            .windows(2)
            .filter(|pair| pair[0].text == option)
            .map(|pair| pair[1].text.as_str());
        attached.chain(apart).collect()
    }
}

fn is_named(entry: &ignore::DirEntry, globs: &[Segment]) -> bool {
    globs
        .iter()
        .any(|glob| glob.matches(&entry.file_name().to_string_lossy()))
}
