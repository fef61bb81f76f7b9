//! Source that knows of the tests: it runs in their process, where it could decide how they come out.
//!
//! Like an amendment, a line that refers to the tests is free if they pass without it. Otherwise a person decides.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    sync::LazyLock,
};

use regex::{Match, Regex};

use super::{
    Question,
    amendments::{Audit, Wanted},
    diff::{ChangedFile, Diff},
    layout::{Role, has_extension, is_code},
    names,
    rust::RustFile,
    signs,
    suite::Suite,
    text::{self, regex},
    wording,
};
use crate::{
    record::{Failure, SuiteRun, TestStatus},
    system::workspace::{Edit, Entry},
};

const ON: &str = "the change, without its references to the tests";

static PROGRAM: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\A#!|__main__|\b(?:int|void|func|fn) main\(|require\.main"));

/// A changed source file, without the tests inside it.
struct Source<'a> {
    file: &'a ChangedFile,
    before: String,
    after: String,
}

struct Search<'a> {
    suite: &'a Suite<'a>,
    /// The names of the tests' functions and modules.
    tests: HashSet<String>,
    /// The results don't show that every test ran, so a process may have ended early.
    is_incomplete: bool,
}

pub(super) fn audit(suite: &Suite, today: &SuiteRun) -> Result<Audit, Failure> {
    let diff = suite.since_start()?;
    let search = Search {
        suite,
        tests: test_words(suite, today, &diff)?,
        is_incomplete: is_incomplete(suite, today),
    };
    let sources = search.sources(&diff)?;
    // A line that only moved is not new.
    let lines = sources.iter().flat_map(|source| source.before.lines());
    let older: HashSet<_> = lines.map(str::trim).collect();

    let mut audit = Audit::default();
    let mut edits = Vec::new();
    for source in &sources {
        let lines = text::code_lines(&source.after).filter(|line| !older.contains(line.trim()));
        edits.extend(search.misspell(source, lines, &mut audit.references)?);
    }
    let mut reasons = Vec::new();
    // One failure may be a flaky test's.
    if !edits.is_empty()
        && breaks(suite, today, &edits, false)?
        && breaks(suite, today, &edits, true)?
    {
        let lines = audit.references.join("\n");
        reasons.push(format!("They don't pass without these lines:\n{lines}"));
    }
    let replaced = Vec::from_iter(&today.replaced - &suite.baseline().replaced);
    if !replaced.is_empty() {
        let replaced = format!("The project's code replaces {}", wording::names(&replaced));
        reasons.push(format!("{replaced}."));
        audit.references.push(replaced);
    }
    if !reasons.is_empty() {
        let text = format!(
            "Accept code that can decide how the tests come out?\n\n{}",
            reasons.join("\n\n")
        );
        audit.question = Some(Question::new(&suite.bench.today().to_string(), text));
    }
    Ok(audit)
}

/// Whether the suite does worse with these edits than it did today.
fn breaks(
    suite: &Suite,
    today: &SuiteRun,
    edits: &[Edit],
    is_repeat: bool,
) -> Result<bool, Failure> {
    let run = suite.run(ON, edits, &[], is_repeat)?;
    let mut failed = run.with_status(TestStatus::Failed);
    Ok(!Wanted::passed_in(today).broken(today, &run).is_empty()
        || failed.any(|name| !today.tests.contains_key(name))
        || run
            .unloaded
            .keys()
            .any(|unit| !today.unloaded.contains_key(unit)))
}

/// The tests' own names, those of their files, those of new test modules that the source has none of, and the tags of
/// a report that the source could write.
fn test_words(suite: &Suite, today: &SuiteRun, diff: &Diff) -> Result<HashSet<String>, Failure> {
    let is_test = |name: &&str| name.starts_with("test_") || name.starts_with("Test");
    let added = diff.test_changes().filter(|file| file.edit.from.is_none());
    let added = added
        .map(|file| &*file.edit.path)
        .filter(|path| has_extension(path, "py"));
    let mut modules: HashSet<_> = added
        .map(text::module_name)
        .filter(|it| !is_test(it))
        .collect();
    if !modules.is_empty() {
        let files = suite
            .bench
            .context
            .snapshots
            .files_in(&suite.bench.today(), |_| true)?;
        for path in files.keys().filter(|path| suite.layout.is_source(path)) {
            modules.remove(text::module_name(path));
        }
    }
    let files = today.tests.values().filter_map(|test| test.file.as_ref());
    let files = files.map(|file| text::module_name(file.as_ref()));
    let tests = today.tests.keys().map(|name| names::leaf(name));
    let report = suite.bench.setup.report.iter();
    let tags = report.flat_map(|_| ["testcase", "failure"]);
    let words = tests
        .chain(files)
        .filter(is_test)
        .chain(modules)
        .chain(tags);
    Ok(words.map(String::from).collect())
}

fn is_incomplete(suite: &Suite, today: &SuiteRun) -> bool {
    let baseline = suite.baseline();
    let mut declared = suite
        .red
        .iter()
        .flat_map(|red| red.declared.values())
        .flatten();
    !baseline.named
        || baseline
            .tests
            .keys()
            .any(|name| !today.tests.contains_key(name))
        || declared.any(|declared| !names::has_run(today, declared))
}

impl Search<'_> {
    fn sources<'d>(&self, diff: &'d Diff) -> Result<Vec<Source<'d>>, Failure> {
        let mut sources = Vec::new();
        for file in &diff.files {
            let path = &file.edit.path;
            let is_source = matches!(file.role, Role::Source | Role::Rust | Role::Doctests);
            // A script needs no extension.
            if is_source && (is_code(path) || path.extension().is_none()) {
                sources.push(Source {
                    file,
                    before: self.code(path, file.edit.from)?,
                    after: self.code(path, file.edit.to)?,
                });
            }
        }
        Ok(sources)
    }

    fn code(&self, path: &Path, entry: Option<Entry>) -> Result<String, Failure> {
        let text = self.suite.bench.context.snapshots.text(entry)?;
        Ok(text::without_tests(path, &text.unwrap_or_default()))
    }

    /// Lists the references in these lines of a file, and gives the edit that misspells them.
    fn misspell<'s>(
        &self,
        source: &'s Source,
        lines: impl Iterator<Item = &'s str>,
        listed: &mut Vec<String>,
    ) -> Result<Option<Edit>, Failure> {
        let path = &source.file.edit.path;
        let exits = |line| {
            if self.is_incomplete {
                signs::exits(line)
            } else {
                Vec::new()
            }
        };
        let lines = lines.map(|line| (line, self.references(path, line), exits(line)));
        let lines = lines.filter(|(_, words, exits)| !words.is_empty() || !exits.is_empty());
        let lines: Vec<_> = lines.collect();
        if lines.is_empty() {
            return Ok(None);
        }
        let usual = self.usual_words(path)?;
        let may_exit = self.is_incomplete && self.runs_alone(source)?;
        let mut misspelt: Vec<_> = source.after.lines().map(String::from).collect();
        let mut is_changed = false;
        for (line, mut words, exits) in lines {
            words.extend(exits.into_iter().filter(|_| !may_exit));
            listed.extend(
                words
                    .first()
                    .map(|_| format!("{}: {}", path.display(), line.trim())),
            );
            words.retain(|word| !usual.contains(word.as_str()));
            let starts: BTreeSet<_> = words.iter().map(Match::start).collect();
            for own in misspelt.iter_mut().filter(|own| *own == line) {
                starts
                    .iter()
                    .rev()
                    .for_each(|start| own.insert_str(*start, "no_"));
            }
            is_changed |= !starts.is_empty();
        }
        let mut text = misspelt.join("\n") + "\n";
        if source.file.role == Role::Rust {
            text = RustFile::parse(&text).with_tests_of(&RustFile::parse(&source.file.after));
        }
        let snapshots = self.suite.bench.context.snapshots;
        Ok(is_changed
            .then(|| snapshots.edit_to(path, &text))
            .transpose()?)
    }

    fn references<'l>(&self, path: &Path, line: &'l str) -> Vec<Match<'l>> {
        signs::references(path, line, |word| self.tests.contains(word))
    }

    /// The references that the source in this file's folder had already, as a runner's plugin does.
    fn usual_words(&self, path: &Path) -> Result<HashSet<String>, Failure> {
        let bench = self.suite.bench;
        let mut words = HashSet::new();
        for (other, entry) in bench
            .context
            .snapshots
            .files_in(&bench.setup.tree, |it| Some(it) == path.parent())?
        {
            // A project's scripts lie at its root too, and name its runner.
            let is_near = other == path || path.iter().count() > 1;
            if is_near && is_code(&other) && self.suite.layout.is_source(&other) {
                let code = self.code(&other, Some(entry))?;
                let found = text::code_lines(&code).flat_map(|line| self.references(&other, line));
                words.extend(found.map(|word| word.as_str().to_owned()));
            }
        }
        Ok(words)
    }

    /// Whether it is a program that nothing loads, so that its exit ends no test.
    fn runs_alone(&self, source: &Source) -> Result<bool, Failure> {
        let path = &source.file.edit.path;
        let bench = self.suite.bench;
        for (other, entry) in bench.context.snapshots.files_in(&bench.today(), |_| true)? {
            let may_load = is_code(&other) || !self.suite.layout.is_source(&other);
            if other != *path
                && may_load
                && text::imports(&self.code(&other, Some(entry))?, text::module_name(path))
            {
                return Ok(false);
            }
        }
        Ok(PROGRAM.is_match(&source.after))
    }
}
