//! The `lint` functions: only the findings that a run added count.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Question, Verdict,
    bench::{Bench, FOUND, Request},
    diff::{ChangedFile, Diff},
    findings::{self, Finding},
    layout::Layout,
};
use crate::{
    base::text::clip,
    record::Failure,
    system::workspace::{Edit, ObjectId},
};

const MESSAGE_BYTES: usize = 8000;

static SUPPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    let marks = r"noqa|nolint|eslint-disable|(?:biome|prettier)-ignore|@ts-(?:ignore|nocheck|expect-error)|type: *ignore|pylint: *disable|fmt: *(?:off|skip)|#!?\[(?:allow|expect)\(|rustfmt::skip";
    Regex::new(marks).expect("the pattern is valid")
});

pub(super) struct Linter<'a> {
    bench: &'a Bench<'a>,
    command: &'a str,
    layout: Layout,
}

impl<'a> Linter<'a> {
    /// None if the project is not set up for one.
    pub fn open(bench: &'a Bench<'a>) -> Result<Option<Self>, Failure> {
        let Some(lint) = &bench.setup.lint else {
            return Ok(None);
        };
        Ok(Some(Self {
            bench,
            command: &lint.command,
            layout: Layout::of_lint(&bench.setup)?,
        }))
    }

    pub fn findings(&self) -> Result<Vec<Finding>, Failure> {
        self.run("the change", Vec::new())
    }

    /// With `is_strict`, the findings that were there before count too.
    pub fn check(&self, is_strict: bool) -> Result<Verdict, Failure> {
        let context = self.bench.context;
        let now = self.findings()?;
        let diff = self.diff()?;
        let counted = |findings: Vec<Finding>| {
            if is_strict || findings.is_empty() {
                return Ok(findings);
            }
            let before = self.run(FOUND, diff.earlier_tree())?;
            let is_gone = |file: &str| !self.bench.root().join(file).exists();
            Ok::<_, Failure>(findings::added(&findings, &before, is_gone))
        };
        let total = now.len();
        let added = counted(now)?;
        if !added.is_empty() {
            return Ok(Verdict::Fails(format!(
                "`{}` finds:\n{}",
                self.command,
                listed(&added)
            )));
        }

        let mut silenced = Vec::new();
        let mut patch = String::new();
        if diff.amendments().next().is_some() {
            let edits = diff.earlier_tests(&ChangedFile::is_settings)?;
            silenced = counted(self.run("the old settings and the change", edits)?)?;
            patch = diff.patch(diff.amendments());
        }
        if is_strict && silenced.is_empty() {
            (silenced, patch) = self.suppressed(&diff)?;
        }
        let digest = ObjectId::of(patch.as_bytes()).to_string();
        if !silenced.is_empty() && !context.approved.contains(&digest) {
            let text = format!(
                "Accept this change to the lint rules?\n\n{patch}\nWithout it, the linter finds:\n{}",
                listed(&silenced)
            );
            return Ok(Verdict::Asks(Question { digest, text }));
        }
        context.cache.accept(self.command);
        Ok(Verdict::Holds(match total {
            0 => format!("`{}` finds nothing.", self.command),
            _ => format!(
                "`{}` finds only what it found before the run.",
                self.command
            ),
        }))
    }

    /// If files gained a comment that silences the linter: the earlier findings, and those files' diff.
    fn suppressed(&self, diff: &Diff) -> Result<(Vec<Finding>, String), Failure> {
        let snapshots = self.bench.context.snapshots;
        let mut patch = String::new();
        for file in &diff.files {
            let before = snapshots.text(file.edit.from)?.unwrap_or_default();
            let after = snapshots.text(file.edit.to)?.unwrap_or_default();
            if SUPPRESSION.find_iter(&after).count() > SUPPRESSION.find_iter(&before).count() {
                patch += &super::diff::unified(&file.edit.path, &before, &after);
            }
        }
        if patch.is_empty() {
            return Ok(Default::default());
        }
        Ok((self.run(FOUND, diff.earlier_tree())?, patch))
    }

    fn is_missing_from_the_start(&self, request: &Request) -> Result<bool, Failure> {
        let request = Request {
            on: FOUND,
            edits: self.diff()?.earlier_tree(),
            ..request.clone()
        };
        Ok(self.bench.run(&request, &|_| true)?.exit == 127)
    }

    fn diff(&self) -> Result<Diff<'_>, Failure> {
        let bench = self.bench;
        Diff::new(
            bench.context.snapshots,
            &self.layout,
            &bench.setup.tree,
            &bench.today(),
        )
    }

    fn run(&self, on: &str, edits: Vec<Edit>) -> Result<Vec<Finding>, Failure> {
        let request = Request {
            command: self.command,
            is_lint: true,
            on,
            edits,
            ..Request::default()
        };
        let run = self.bench.run(&request, &|_| false)?;
        if run.exit == 127 && self.is_missing_from_the_start(&request)? {
            let output = crate::base::text::one_line(&run.output, 200);
            let command = self.command;
            let notice = format!(
                "`{command}` is skipped, since it needs a program that is not installed: {output}"
            );
            self.bench.context.driver.notice(notice);
            return Ok(Vec::new());
        }
        Ok(findings::of(&run, self.bench.root()))
    }
}

fn listed(findings: &[Finding]) -> String {
    let texts: Vec<_> = findings
        .iter()
        .map(|finding| finding.text.as_str())
        .collect();
    clip(&texts.join("\n"), MESSAGE_BYTES).into_owned()
}
