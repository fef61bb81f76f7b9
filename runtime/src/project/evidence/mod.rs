//! The `tests` and `lint` functions: what a project's own checks show about a change.
//!
//! Everything here blocks. It knows nothing of steps: a [`Context`] says what the run has recorded, and a
//! [`Driver`] runs commands and records what is learned. `docs/reference/evidence.md` states the rules.

mod amendments;
mod bench;
pub(crate) mod briefing;
mod cache;
mod chance;
mod checks;
mod declared;
mod dependencies;
mod diff;
mod doctests;
mod findings;
mod fixed;
mod helpers;
mod ignored;
pub(crate) mod inline;
mod layout;
mod lint;
mod manifest;
mod modules;
mod names;
mod outside;
mod outside_data;
mod pass;
mod red;
mod runners;
mod rust;
mod setup;
mod signs;
mod suite;
mod suppressions;
mod tampering;
mod text;
mod today;
mod unrun;
mod wording;

use std::{collections::BTreeSet, path::Path};

use serde::Serialize;

pub(crate) use self::cache::Cache;
use self::{bench::Bench, ignored::Inventory, lint::Linter, suite::Suite, today::Today};
use crate::{
    base::Masker,
    project::ProjectCommands,
    record::{Activity, Amendment, FailingTest, Failure, TestEvent, TestState},
    system::workspace::{ObjectId, SnapshotId, Snapshots},
};

/// What only the engine can do.
pub(crate) trait Driver {
    /// Runs a command in the workspace, sandboxed, and gives its exit status and what it printed.
    fn run(
        &self,
        command: &str,
        variables: Vec<(String, String)>,
    ) -> Result<(i32, String), Failure>;

    /// A folder outside the workspace that those commands can write to.
    fn scratch(&self) -> &Path;

    fn activity(&self) -> Activity;

    fn record(&self, event: TestEvent);

    fn notice(&self, text: String);
}

/// A run, as far as it bears on its tests.
pub(crate) struct Context<'a> {
    pub driver: &'a dyn Driver,
    pub snapshots: &'a Snapshots,
    pub commands: &'a ProjectCommands,
    pub masker: &'a Masker,
    pub cache: &'a Cache,
    pub run_dir: &'a Path,
    /// The tree as the run found it.
    pub found: SnapshotId,
    pub state: TestState,
    /// It differs whenever anything may have happened since a command last ran.
    pub occasion: u64,
    /// The variables that the suite doesn't get.
    pub withheld: Vec<String>,
    /// The digests of the questions to which a person has said yes.
    pub approved: BTreeSet<String>,
}

/// How a check came out, with what there is to say about it.
pub(crate) enum Verdict {
    Holds(String),
    Fails(String),
    /// It holds if a person agrees.
    Asks(Question),
}

#[derive(Clone)]
pub(crate) struct Question {
    /// Stands for what the person is shown, so that a yes lasts until that changes.
    pub digest: String,
    pub text: String,
}

impl Question {
    /// A yes lasts while `subject` stays the same.
    fn new(subject: &str, text: String) -> Self {
        let heading = text.lines().next().unwrap_or_default();
        Self {
            digest: ObjectId::of(format!("{heading}{subject}").as_bytes()).to_string(),
            text,
        }
    }
}

/// What `tests.baseline()` gives.
#[derive(Serialize)]
pub(crate) struct BaselineSummary {
    command: String,
    named: bool,
    /// A new failure can be told from those that it has.
    usable: bool,
    passed: usize,
    failed: Vec<String>,
}

impl Context<'_> {
    /// Settles how the project is checked, and with `takes_baseline` runs its suite, before anything changes.
    /// `is_to_fix` says that the skill is about the baseline's failures.
    pub fn prepare(&self, takes_baseline: bool, is_to_fix: bool) -> Result<(), Failure> {
        let bench = self.bench()?;
        if takes_baseline {
            let suite = Suite::open(&bench)?;
            unrun::notice_unreached(&suite)?;
            if is_to_fix {
                chance::confirm_baseline(&suite)?;
            }
        }
        if !bench.activity().has_begun() {
            Inventory::take(self.snapshots, self.run_dir)?;
        }
        Ok(())
    }

    /// With what failed in it, in words.
    pub fn baseline(&self) -> Result<(BaselineSummary, String), Failure> {
        self.with_suite(|suite| {
            let baseline = suite.baseline();
            let failing = wording::all_failing(suite.command, baseline);
            let passed = baseline.passes();
            let loads =
                baseline.unloaded.is_empty() || passed > 0 && !baseline.unloaded.contains_key("");
            let summary = BaselineSummary {
                command: suite.command.into(),
                named: baseline.named,
                usable: baseline.is_green() || baseline.named && loads,
                passed,
                failed: failing.iter().map(|test| test.name.clone()).collect(),
            };
            Ok((
                summary,
                format!("$ {}\n{}", suite.command, wording::failures(&failing)),
            ))
        })
    }

    pub fn pass(&self, except: &[String]) -> Result<Verdict, Failure> {
        self.settle(self.with_suite(|suite| pass::check(suite, except)))
    }

    /// With `remembers`, what it sees is what `fixed` and the amendments go by from now on.
    pub fn red(&self, remembers: bool) -> Result<Verdict, Failure> {
        let (verdict, red) = self.with_suite(red::check)?;
        if let Some(red) = red.filter(|_| remembers) {
            self.driver.record(TestEvent::Red(red.into()));
        }
        self.settle(Ok(verdict))
    }

    pub fn fixed(&self, listed: &[String], expects_red: bool) -> Result<Verdict, Failure> {
        self.settle(self.with_suite(|suite| fixed::check(suite, listed, expects_red)))
    }

    pub fn failing(&self) -> Result<Vec<FailingTest>, Failure> {
        self.with_suite(|suite| {
            let today = Today::take(suite)?;
            let failing = wording::all_failing(suite.command, &today.run);
            if !failing.is_empty() {
                self.cache.forget_unaccepted();
            }
            Ok(wording::shortened(failing))
        })
    }

    /// How the tests stand, in words.
    pub fn describe(&self) -> Result<String, Failure> {
        self.with_suite(|suite| {
            let report = Today::take(suite)?.report(suite);
            Ok(format!(
                "{report}\n\n{}",
                wording::failures(&report.failing)
            ))
        })
    }

    pub fn amended(&self) -> Result<Vec<Amendment>, Failure> {
        self.with_suite(|suite| {
            let today = Today::take(suite)?;
            Ok(checks::amended(&pass::audit(suite, &today, &[])?))
        })
    }

    /// The tests that failed in the baseline, and that this text mentions by name or by file.
    pub fn mentioned(&self, text: &str) -> Result<Vec<String>, Failure> {
        self.with_suite(|suite| Ok(fixed::mentioned(suite.baseline(), text)))
    }

    /// With `is_strict` the linter must find nothing, and otherwise nothing new.
    pub fn lint(&self, is_strict: bool) -> Result<Verdict, Failure> {
        self.settle(match Linter::open(&self.bench()?)? {
            Some(linter) => linter.check(is_strict),
            None => Ok(Verdict::Holds("No linter was run.".into())),
        })
    }

    pub fn findings(&self) -> Result<Vec<String>, Failure> {
        let bench = self.bench()?;
        let findings = Linter::open(&bench)?
            .map(|linter| linter.findings())
            .transpose()?;
        Ok(findings
            .into_iter()
            .flatten()
            .map(|finding| finding.text)
            .collect())
    }

    fn bench(&self) -> Result<Bench<'_>, Failure> {
        Bench::new(self, setup::settle(self))
    }

    fn with_suite<T>(
        &self,
        work: impl FnOnce(&mut Suite) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let bench = self.bench()?;
        work(&mut Suite::open(&bench)?)
    }

    fn settle(&self, verdict: Result<Verdict, Failure>) -> Result<Verdict, Failure> {
        if matches!(verdict, Ok(Verdict::Fails(_)) | Err(_)) {
            self.cache.forget_unaccepted();
        }
        verdict
    }
}
