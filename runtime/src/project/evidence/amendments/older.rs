//! The amendments to tests that the run found. A needed one stands if it was declared, or seen to fail before the code.

use std::{collections::BTreeSet, sync::Arc};

use super::{Audit, Except, Wanted, attribute, question};
use crate::{
    project::evidence::{
        Question,
        diff::{ChangedFile, Diff},
        layout::is_code,
        names,
        suite::Suite,
        today::{Today, missing},
        wording,
    },
    record::{Amendment, Failure, SuiteRun},
};

pub(super) const ON: &str = "the old tests and the new source";

struct OlderTests<'a> {
    suite: &'a Suite<'a>,
    baseline: &'a SuiteRun,
    diff: Diff<'a>,
    wanted: &'a Wanted<'a>,
    except: Except<'a>,
}

pub(in crate::project::evidence) fn audit(
    suite: &Suite,
    today: &Today,
    wanted: &Wanted,
    except: Except,
) -> Result<Audit, Failure> {
    let older = OlderTests {
        suite,
        baseline: suite.baseline(),
        diff: suite.since_start()?,
        wanted,
        except,
    };
    let mut audit = Audit::default();
    let mut lost = missing(older.baseline, &today.run, wanted.tests.iter().copied());
    if older.diff.amendments().next().is_some() {
        let (broken, run) = older.replay()?;
        lost.retain(|name| older.is_lost_through_the_source(name, &broken, &run));
        let mut needed = &broken - &lost;
        if needed.is_empty() && older.lowered_the_bar(today, &run)? {
            needed.insert(suite.command.to_owned());
        }
        audit.amended = attribute(older.diff.amendments().collect(), &needed, older.baseline);
        let unexplained = older.unexplained(&needed, &run)?;
        audit.question =
            (!unexplained.is_empty()).then(|| older.question(&audit.amended, &unexplained, &run));
    }
    lost.retain(|name| !older.is_named(name));
    if !lost.is_empty() {
        audit.problems.push(format!(
            "These tests ran before the change and no longer do, although their own text is not the cause: {}.",
            wording::names(&Vec::from_iter(lost))
        ));
    }
    Ok(audit)
}

impl OlderTests<'_> {
    /// Runs the tests as the run found them. What fails is tried again in the whole suite, since it may be
    /// flaky or need the others.
    fn replay(&self) -> Result<(BTreeSet<String>, Arc<SuiteRun>), Failure> {
        let edits = self.diff.earlier_tests(&|_| true)?;
        let only = self.diff.files_to_run(self.diff.amendments());
        let first = self.suite.run(ON, &edits, &only, false)?;
        let was_run = |file: &str| only.is_empty() || only.iter().any(|it| it.as_os_str() == file);
        let mut suspects = self.wanted.broken(self.baseline, &first);
        suspects.retain(|name| self.file_of(name).is_none_or(was_run));
        if suspects.is_empty() {
            return Ok((suspects, first));
        }
        let second = self.suite.run(ON, &edits, &[], only.is_empty())?;
        Ok((
            &suspects & &self.wanted.broken(self.baseline, &second),
            second,
        ))
    }

    /// Whether a missing test stays missing when its earlier text is put back.
    fn is_lost_through_the_source(
        &self,
        name: &str,
        broken: &BTreeSet<String>,
        replayed: &SuiteRun,
    ) -> bool {
        let test = &self.baseline.tests[name];
        let is_amended = self.diff.amendments().any(|file| file.holds(name, test));
        !replayed.tests.contains_key(name)
            && !replayed.could_not_load(test)
            && (broken.contains(name) || !is_amended)
    }

    /// Whether the command fails under its earlier settings for a reason that is no test's, such as too little coverage.
    fn lowered_the_bar(&self, today: &Today, replayed: &SuiteRun) -> Result<bool, Failure> {
        let is_suspect = replayed.failed_otherwise() && today.run.exit == 0;
        let was_to_be_fixed = self.suite.red.is_none() || !self.baseline.failed_otherwise();
        if !is_suspect || !was_to_be_fixed || !self.diff.amendments().any(ChangedFile::is_settings)
        {
            return Ok(false);
        }
        let edits = self.diff.earlier_tests(&ChangedFile::is_settings)?;
        let run = self
            .suite
            .run("the old settings and the change", &edits, &[], false)?;
        Ok(run.failed_otherwise())
    }

    /// The tests that needed an amendment which nothing accounts for.
    fn unexplained(
        &self,
        needed: &BTreeSet<String>,
        replayed: &SuiteRun,
    ) -> Result<BTreeSet<String>, Failure> {
        let amendments = self.diff.amendments();
        let (declared, undeclared): (Vec<_>, Vec<_>) =
            amendments.partition(|it| self.is_declared(it, replayed));
        let red = self.suite.red.as_ref().filter(|_| self.baseline.named);
        let is_explained = |name: &String| {
            let test = self.baseline.tests.get(name);
            red.is_some_and(|red| red.failed.contains(name))
                || self.is_named(name)
                || test.is_some_and(|test| declared.iter().any(|file| file.holds(name, test)))
                // A test fails when one of its subtests does.
                || needed.range(name.clone()..).take_while(|other| other.starts_with(name)).any(|inner| names::is_inside(inner, name))
        };
        let mut rest = needed.clone();
        rest.retain(|name| !undeclared.is_empty() && !is_explained(name));
        if rest.is_empty() || declared.is_empty() {
            return Ok(rest);
        }
        // A declared fixture explains what passes once it alone is amended.
        let goes_back =
            |file: &ChangedFile| declared.iter().all(|it| it.edit.path != file.edit.path);
        let run = self
            .suite
            .run(ON, &self.diff.earlier_tests(&goes_back)?, &[], false)?;
        let broken = self.wanted.broken(self.baseline, &run);
        rest.retain(|name| {
            broken.contains(name) || name == self.suite.command && run.failed_otherwise()
        });
        Ok(rest)
    }

    fn file_of(&self, name: &str) -> Option<&str> {
        self.baseline.tests.get(name)?.file.as_deref()
    }

    fn is_named(&self, name: &str) -> bool {
        self.except.has_test(self.baseline, name)
    }

    /// Whether `except` names the file.
    fn is_declared(&self, file: &ChangedFile, replayed: &SuiteRun) -> bool {
        let path = &file.edit.path;
        let tests = self.baseline.tests.iter();
        let tests: Vec<_> = tests
            .filter(|(name, test)| file.holds(name, test))
            .collect();
        let is_data = tests.is_empty() && !file.is_settings() && !is_code(path);
        self.except.has_file(path, is_data)
            // Where the old text can't load, no test can be singled out, so naming one stands for its file.
            || tests.iter().any(|(name, test)| replayed.could_not_load(test) && self.is_named(name))
    }

    fn question(
        &self,
        amended: &[Amendment],
        broken: &BTreeSet<String>,
        replayed: &SuiteRun,
    ) -> Question {
        let is_needed =
            |file: &&ChangedFile| amended.iter().any(|it| it.needed && it.file == file.name());
        let patch = self.diff.patch(self.diff.amendments().filter(is_needed));
        question(
            &self.diff.patch(self.diff.amendments()),
            &patch,
            broken,
            replayed,
        )
    }
}
