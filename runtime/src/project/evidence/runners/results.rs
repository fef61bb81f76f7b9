//! Gathers the tests of several reports under names that stay the same from run to run.

use std::{collections::HashMap, path::Path};

use crate::{
    base::{
        Masker,
        text::{clip, printable},
    },
    record::{SuiteRun, TestCase, TestStatus},
};

/// How much of one test's output is kept.
const OUTPUT_BYTES: usize = 4000;

pub(in crate::project::evidence) struct Results<'a> {
    root: &'a Path,
    masker: &'a Masker,
    run: SuiteRun,
    counts: HashMap<String, usize>,
}

impl<'a> Results<'a> {
    pub fn new(root: &'a Path, masker: &'a Masker) -> Self {
        Self {
            root,
            masker,
            run: SuiteRun::default(),
            counts: HashMap::new(),
        }
    }

    /// Notes that a runner reported, if only that it found no tests.
    pub(super) fn start(&mut self) {
        self.run.named = true;
    }

    /// Adds a test that the runner names in full. One of the same name as an earlier one gets a number.
    pub(super) fn add(&mut self, name: String, mut test: TestCase) {
        test.file = test.file.map(|file| self.relative(&file));
        test.unit = test.unit.map(|unit| self.relative(&unit));
        test.output = match test.status {
            TestStatus::Passed => String::new(),
            _ => self.tidy(&test.output),
        };
        let name = self.without_root(&self.masker.mask(&name));
        let count = self.counts.entry(name.clone()).or_default();
        *count += 1;
        let name = match *count {
            1 => name,
            count => format!("{name} #{count}"),
        };
        self.run.tests.insert(name, test);
    }

    /// Adds a test by its file and its title there, joined as the file's runners join them.
    pub(super) fn add_titled(&mut self, title: &str, test: TestCase) {
        let name = match test.file.as_deref().map(|file| self.relative(file)) {
            None => title.to_owned(),
            Some(file) if title.is_empty() => file,
            Some(file) if is_javascript(&file) => format!("{file} > {title}"),
            Some(file) => format!("{file}::{title}"),
        };
        self.add(name, test);
    }

    /// Notes a file, folder or package that could not load.
    pub(super) fn add_unloaded(&mut self, unit: &str, output: &str) {
        let mut name = self.relative(unit);
        if !name.is_empty() && unit.starts_with('/') && Path::new(unit).is_dir() {
            name.push('/');
        }
        let output = self.tidy(output);
        self.run.unloaded.insert(name, output);
    }

    pub fn finish(self) -> SuiteRun {
        self.run
    }

    fn relative(&self, path: &str) -> String {
        let relative = Path::new(path).strip_prefix(self.root);
        relative.map_or_else(|_| path.to_owned(), |path| path.display().to_string())
    }

    fn without_root(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.root.display()), "")
    }

    /// Without colours, and without the stack frames of JavaScript's runners.
    fn tidy(&self, output: &str) -> String {
        let is_runners_frame = |line: &&str| {
            line.trim_start().starts_with("at ")
                && ["node:", "node_modules/", "(<anonymous>)"]
                    .iter()
                    .any(|place| line.contains(place))
        };
        let output = printable(output);
        let output = self.masker.mask(&output);
        let lines: Vec<_> = output
            .lines()
            .filter(|line| !is_runners_frame(line))
            .collect();
        clip(self.without_root(&lines.join("\n")).trim(), OUTPUT_BYTES).into_owned()
    }
}

fn is_javascript(file: &str) -> bool {
    let extension = file.rsplit('.').next().unwrap_or_default();
    matches!(
        extension.trim_start_matches(['c', 'm']),
        "js" | "jsx" | "ts" | "tsx"
    )
}
