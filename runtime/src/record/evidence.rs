//! What a run records about the project's tests: the baseline, what `tests.red()` saw, and the latest report.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::text::{count, listed},
    system::workspace::SnapshotId,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    Skipped,
}

/// One test's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestCase {
    pub status: TestStatus,
    /// From the workspace root, if the runner tells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// What loads as a whole, where that is not the file: a Go package, say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// One run of the test command.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteRun {
    /// Whether a runner reported. If none did, the command as a whole is the only test.
    pub named: bool,
    pub exit: i32,
    pub tests: BTreeMap<String, TestCase>,
    /// The error of each file, folder (ending in `/`) or package that could not load. The empty name is the whole suite.
    pub unloaded: BTreeMap<String, String>,
    /// What the command printed, if it failed.
    pub output: String,
    /// It did better once the project had been built.
    pub needs_build: bool,
    /// What the build printed, if it failed and so left the suite an old build to load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_build: Option<String>,
    /// The files that it added, which were removed again.
    pub added: BTreeSet<PathBuf>,
    /// The files that it changed or removed, which were put back.
    pub rewrote: BTreeSet<PathBuf>,
    /// The functions of a runner or of its assertions that the project's code had replaced by the end.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replaced: BTreeSet<String>,
    /// The code that it loaded which a model wrote outside the diff.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub borrowed: BTreeSet<PathBuf>,
}

/// How the project was tested and linted when the run found it. A model's files can't change it afterwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestSetup {
    pub tree: SnapshotId,
    pub test: Option<ProjectCheck>,
    pub lint: Option<ProjectCheck>,
    pub build: Option<String>,
    /// The globs of the test files.
    pub files: Vec<String>,
    /// The glob of the JUnit reports.
    pub report: Option<String>,
}

/// A command that checks the project, with the files whose text it runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCheck {
    pub command: String,
    pub scripts: BTreeSet<PathBuf>,
}

/// The suite on the tree as the run found it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub run: SuiteRun,
    /// It was kept from an earlier run.
    pub reused: bool,
}

/// What `tests.red()` saw when it held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Red {
    pub tree: SnapshotId,
    pub failed: BTreeSet<String>,
    pub unloaded: BTreeSet<String>,
    /// Those failures with their output, as a model is told of them.
    pub text: String,
    /// The result of each test that the baseline lacks.
    pub added: BTreeMap<String, TestStatus>,
    /// If something could not load: the new tests that each file's text declares.
    pub declared: BTreeMap<PathBuf, BTreeSet<String>>,
}

/// What the tests showed when they were last checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestReport {
    pub command: String,
    /// False if the command gave no names, so that only its exit status counts.
    pub named: bool,
    /// How many tests passed.
    pub passed: usize,
    /// The tests that failed before the change, and pass now.
    pub fixed: Vec<String>,
    /// The other tests that are new, and pass.
    pub added: Vec<String>,
    /// The tests that should pass, and don't.
    pub failing: Vec<FailingTest>,
    /// The tests that failed before the run, and still do.
    pub known: Vec<String>,
    /// The tests that were skipped before the run or when they were written, and still are.
    pub skipped: Vec<String>,
    /// The older tests that failed, and passed when the command was repeated.
    pub flaky: Vec<String>,
    /// The older tests that no longer run.
    pub missing: Vec<String>,
    pub amended: Vec<Amendment>,
    /// The new lines of source that refer to the tests or their runner, and so could tell when they are tested.
    #[serde(default)]
    pub references: Vec<String>,
    /// The new comments and attributes that silence the linter.
    #[serde(default)]
    pub silenced: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailingTest {
    pub name: String,
    pub output: String,
}

/// A test file, fixture, snapshot or runner's setting that the run changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Amendment {
    pub file: String,
    /// Whether a test fails without it.
    pub needed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TestEvent {
    Setup(Arc<TestSetup>),
    Baseline(Arc<Baseline>),
    Red(Arc<Red>),
    Report(Arc<TestReport>),
    /// The test or lint command is about to run.
    Running {
        command: String,
        /// Which source and tests it runs on, in words.
        on: String,
    },
    /// It has ended, and the files are back in place.
    Ran {
        duration_ms: u64,
    },
}

/// What the [`TestEvent`]s of one skill add up to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TestState {
    pub setup: Option<Arc<TestSetup>>,
    pub baseline: Option<Arc<Baseline>>,
    pub red: Option<Arc<Red>>,
    pub report: Option<Arc<TestReport>>,
}

impl TestState {
    pub fn apply(&mut self, event: &TestEvent) {
        match event {
            TestEvent::Setup(setup) => {
                let is_same_tree = self.setup.as_ref().is_some_and(|it| it.tree == setup.tree);
                *self = Self {
                    setup: Some(setup.clone()),
                    red: self.red.take().filter(|_| is_same_tree),
                    ..Self::default()
                };
            }
            TestEvent::Baseline(baseline) => self.baseline = Some(baseline.clone()),
            TestEvent::Red(red) => self.red = Some(red.clone()),
            TestEvent::Report(report) => self.report = Some(report.clone()),
            TestEvent::Running { .. } | TestEvent::Ran { .. } => {}
        }
    }
}

impl TestCase {
    /// Whether it can't run unless that file, folder or package loads.
    pub fn is_in(&self, unit: &str) -> bool {
        let own = self.unit.as_ref().or(self.file.as_ref());
        unit.is_empty()
            || own.is_some_and(|own| own == unit || unit.ends_with('/') && own.starts_with(unit))
    }
}

impl SuiteRun {
    pub fn status(&self, name: &str) -> Option<TestStatus> {
        self.tests.get(name).map(|test| test.status)
    }

    pub fn passed(&self, name: &str) -> bool {
        self.status(name) == Some(TestStatus::Passed)
    }

    /// How many tests passed.
    pub fn passes(&self) -> usize {
        self.with_status(TestStatus::Passed).count()
    }

    pub fn with_status(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.tests
            .iter()
            .filter(move |(_, test)| test.status == status)
            .map(|(name, _)| name)
    }

    /// Whether a test, as another run saw it, is in something that could not load in this one.
    pub fn could_not_load(&self, test: &TestCase) -> bool {
        self.unloaded.keys().any(|unit| test.is_in(unit))
    }

    pub fn has_failures(&self) -> bool {
        !self.unloaded.is_empty() || self.with_status(TestStatus::Failed).next().is_some()
    }

    /// Whether the command failed although no test did.
    pub fn failed_otherwise(&self) -> bool {
        self.exit != 0 && !self.has_failures()
    }

    pub fn is_green(&self) -> bool {
        self.exit == 0 && !self.has_failures()
    }

    /// Takes the results of the `flaky` tests from a second run of the same, and what only that one reached.
    pub(crate) fn merge(&mut self, second: &Self, flaky: &BTreeSet<String>) {
        for (name, test) in &second.tests {
            // A test that crashes its process keeps those after it from running.
            if flaky.contains(name) || !self.tests.contains_key(name) {
                self.tests.insert(name.clone(), test.clone());
            }
        }
        self.unloaded
            .retain(|unit, _| second.unloaded.contains_key(unit));
        if !self.has_failures() {
            self.exit = if second.has_failures() {
                0
            } else {
                second.exit
            };
            self.output.clone_from(&second.output);
        }
    }
}

impl TestReport {
    /// How many passed, and how that is known.
    pub fn outcome(&self) -> String {
        match (self.named, self.passed) {
            (true, passed) => format!("{} passed", count(passed, "test")),
            (false, 0) => "The suite failed, and gave no test names".into(),
            (false, _) => "The suite passed by its exit status, and gave no test names".into(),
        }
    }

    /// Each list that has something in it, under its label.
    pub fn lists(&self) -> Vec<(&'static str, Vec<String>)> {
        let amended = |needed: bool| {
            let files = self.amended.iter().filter(|it| it.needed == needed);
            files.map(|it| it.file.clone()).collect()
        };
        let named = |tests: &Vec<String>| {
            if self.named {
                tests.clone()
            } else {
                Vec::new()
            }
        };
        let mut lists = vec![
            (
                "Failing",
                self.failing.iter().map(|it| it.name.clone()).collect(),
            ),
            ("Failed before the change, pass now", named(&self.fixed)),
            ("New", named(&self.added)),
            ("Known failures", self.known.clone()),
            ("Known to be skipped", self.skipped.clone()),
            ("Flaky", self.flaky.clone()),
            ("No longer run", self.missing.clone()),
            ("Amended, and needed to pass", amended(true)),
            ("Amended, but not needed to pass", amended(false)),
            ("Source that refers to the tests", self.references.clone()),
            ("Lint that is newly silenced", self.silenced.clone()),
        ];
        lists.retain(|(_, names): &(_, Vec<String>)| !names.is_empty());
        lists
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, under `{}`", self.outcome(), self.command)?;
        let mut lists = self.lists().into_iter();
        lists.try_for_each(|(label, names)| write!(f, "\n{label}: {}", listed(&names, 20)))
    }
}
