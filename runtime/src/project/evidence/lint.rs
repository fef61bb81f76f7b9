//! The `lint` functions: only the findings that a run added count.

use std::{path::PathBuf, sync::LazyLock};

use regex::Regex;

use super::{
    Question, Verdict,
    bench::{Bench, FOUND, Request, TODAY},
    diff::{ChangedFile, Diff},
    findings::{self, Finding},
    layout::Layout,
    setup,
    suppressions::{MARK, Suppressions},
    text::regex,
    wording,
};
use crate::{base::text::clip, record::Failure, system::workspace::Edit};

const MESSAGE_BYTES: usize = 8000;
const UNSILENCED: &str = "the change, without its broad suppressions";

/// A line in which a shell or a launcher says that it can't start something.
static MISSING: LazyLock<Regex> =
    LazyLock::new(|| regex(r".*(?:not found|No such file|No module named|ENOENT).*"));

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
        let mut layout = Layout::of_lint(&bench.setup)?;
        layout
            .scripts
            .extend(setup::task_files(bench.context, &lint.command));
        Ok(Some(Self {
            bench,
            command: &lint.command,
            layout,
        }))
    }

    /// What it finds twice running.
    pub fn findings(&self) -> Result<Vec<Finding>, Failure> {
        if self.run(TODAY, Vec::new())?.is_empty() {
            return Ok(Vec::new());
        }
        self.findings_of(&Request {
            is_repeat: true,
            ..self.request(TODAY, Vec::new())
        })
    }

    /// With `is_strict`, the findings that were there before count too.
    pub fn check(&self, is_strict: bool) -> Result<Verdict, Failure> {
        let context = self.bench.context;
        if let Some(program) = self.removed_program()? {
            return Ok(Verdict::Fails(format!(
                "`{}` needs {}, which this run removed. Install it again.",
                self.command,
                program.display()
            )));
        }
        let now = self.run(TODAY, Vec::new())?;
        let diff = self.diff()?;
        let suppressions = Suppressions::find(self.bench)?;
        let earlier = [diff.earlier_tree(), suppressions.earlier_rules.clone()].concat();
        let counted = |findings: Vec<Finding>| {
            if is_strict || findings.is_empty() {
                return Ok(findings);
            }
            let before = self.run(FOUND, earlier.clone())?;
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

        let marks = wording::names(&Vec::from_iter(suppressions.listed));
        let unsilenced = [suppressions.without_broad, suppressions.earlier_rules].concat();
        if !is_strict && !unsilenced.is_empty() {
            let hidden = counted(self.run(UNSILENCED, unsilenced)?)?;
            if !hidden.is_empty() {
                return Ok(Verdict::Fails(format!(
                    "A suppression that names no rule or covers a whole file may not hide a new finding. Fix each of these, or if the rule is wrong there, silence that rule by name in that one place:\n{}\n\nThe change adds: {marks}",
                    listed(&hidden)
                )));
            }
        }

        let mut silenced = Vec::new();
        let mut patch = String::new();
        if diff.amendments().next().is_some() {
            let edits = diff.earlier_tests(&ChangedFile::is_settings)?;
            silenced = counted(self.run("the old settings and the change", edits)?)?;
            patch = diff.patch(diff.amendments());
        }
        if is_strict && silenced.is_empty() {
            (silenced, patch) = self.suppressed()?;
        }
        let text = format!(
            "Accept this change to the lint rules?\n\n{patch}\nWithout it, the linter finds:\n{}",
            listed(&silenced)
        );
        let question = Question::new(&patch, text);
        if !silenced.is_empty() && !context.approved.contains(&question.digest) {
            return Ok(Verdict::Asks(question));
        }
        context.cache.accept(self.command);
        let found = match total {
            0 => "nothing",
            _ => "only what it found before the run",
        };
        let mut text = format!("`{}` finds {found}.", self.command);
        if !marks.is_empty() {
            text += &format!(" The change silences it: {marks}");
        }
        Ok(Verdict::Holds(text))
    }

    /// If files gained a comment or an ignore rule that silences the linter: the earlier findings, and those files' diff.
    fn suppressed(&self) -> Result<(Vec<Finding>, String), Failure> {
        let snapshots = self.bench.context.snapshots;
        let mut patch = String::new();
        let edits = self.bench.edits()?;
        for edit in &edits {
            let before = snapshots.text(edit.from)?.unwrap_or_default();
            let after = snapshots.text(edit.to)?.unwrap_or_default();
            if MARK.find_iter(&after).count() > MARK.find_iter(&before).count()
                || edit.path.ends_with(".gitignore")
            {
                patch += &super::diff::unified(&edit.path, &before, &after);
            }
        }
        if patch.is_empty() {
            return Ok(Default::default());
        }
        let edits = edits.into_iter().map(Edit::reversed).collect();
        Ok((self.run(FOUND, edits)?, patch))
    }

    /// One that the linter misses. No diff shows its loss, so the earlier files would fail alike and excuse it.
    fn removed_program(&self) -> Result<Option<&PathBuf>, Failure> {
        let run = self
            .bench
            .run(&self.request(TODAY, Vec::new()), &|_| false)?;
        let complaints = MISSING.find_iter(&run.output).filter(|_| run.exit != 0);
        let is_name = |it: char| it.is_alphanumeric() || "-_".contains(it);
        let words =
            Vec::from_iter(complaints.flat_map(|line| line.as_str().split(|it| !is_name(it))));
        let mut removed = self.bench.inventory.removed_programs(self.bench.root());
        Ok(removed.find(|program| {
            words
                .iter()
                .any(|word| program.ends_with(word) && !word.is_empty())
        }))
    }

    fn is_missing_from_the_start(&self) -> Result<bool, Failure> {
        let request = self.request(FOUND, self.diff()?.earlier_tree());
        Ok(self.bench.run(&request, &|_| true)?.exit == 127)
    }

    fn diff(&self) -> Result<Diff<'_>, Failure> {
        self.bench.since(&self.layout, &self.bench.setup.tree)
    }

    fn request<'r>(&'r self, on: &'r str, edits: Vec<Edit>) -> Request<'r> {
        Request {
            command: self.command,
            is_lint: true,
            on,
            edits,
            ..Request::default()
        }
    }

    fn run(&self, on: &str, edits: Vec<Edit>) -> Result<Vec<Finding>, Failure> {
        self.findings_of(&self.request(on, edits))
    }

    fn findings_of(&self, request: &Request) -> Result<Vec<Finding>, Failure> {
        let run = self.bench.run(request, &|_| false)?;
        if run.exit == 127 && self.is_missing_from_the_start()? {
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
