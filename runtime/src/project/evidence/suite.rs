//! The project's test suite with its baseline: what every `tests` function starts from.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Verdict,
    bench::{Bench, FOUND, Request, in_mode},
    cache::GreenSuites,
    diff::Diff,
    helpers,
    layout::{Layout, is_log},
    names, setup, wording,
};
use crate::{
    base::Globs,
    project::MissingEntry,
    record::{Baseline, Failure, Red, SuiteRun, TestEvent, TestStatus},
    system::workspace::{Edit, SnapshotId},
};

pub(super) struct Suite<'a> {
    pub bench: &'a Bench<'a>,
    pub command: &'a str,
    kept: Arc<Baseline>,
    pub red: Option<Arc<Red>>,
    pub layout: Layout,
}

impl<'a> Suite<'a> {
    /// Takes the baseline if the run has none yet.
    pub fn open(bench: &'a Bench<'a>) -> Result<Self, Failure> {
        let state = &bench.context.state;
        let recorded = state
            .baseline
            .clone()
            .filter(|_| state.setup.as_ref() == Some(&bench.setup));
        let baseline = match recorded {
            Some(baseline) => baseline,
            None => take_baseline(bench, true)?,
        };
        let suite = Self::with_baseline(bench, baseline)?;
        // A model that runs the suite itself leaves behind what we would not. A file that it names may be its work.
        let baseline = suite.baseline();
        let is_named = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let activity = bench.activity();
            !is_log(path)
                && activity
                    .subjects
                    .iter()
                    .any(|it| names::has_word(it, &name))
        };
        bench.revert(|edit| {
            baseline.added.contains(&edit.path) && edit.from.is_none() && !is_named(&edit.path)
                || baseline.rewrote.contains(&edit.path) && is_log(&edit.path)
        })?;
        Ok(suite)
    }

    fn with_baseline(bench: &'a Bench<'a>, baseline: Arc<Baseline>) -> Result<Self, Failure> {
        let context = bench.context;
        let red = context.state.red.clone();
        let mut layout = Layout::of_tests(&bench.setup, &baseline.run)?;
        let command = command(bench)?;
        layout.scripts.extend(setup::task_files(context, command));
        let source = context.commands.paths("source").unwrap_or_default();
        layout.source = Globs::new(source).map_err(Failure::error)?;
        let trees = red.iter().map(|red| red.tree.clone());
        for tree in trees.chain([bench.today()]) {
            let mut found = helpers::find(context.snapshots, &layout, &bench.setup.tree, &tree)?;
            layout.helpers.append(&mut found);
        }
        Ok(Self {
            bench,
            command,
            layout,
            kept: baseline,
            red,
        })
    }

    pub fn baseline(&self) -> &SuiteRun {
        &self.kept.run
    }

    /// Takes a baseline from an earlier run afresh if a test that it passed is in doubt, since the machine may have changed.
    pub fn refresh(&mut self, is_in_doubt: impl Fn(&String) -> bool) -> Result<(), Failure> {
        if self.kept.reused
            && self
                .baseline()
                .with_status(TestStatus::Passed)
                .any(is_in_doubt)
        {
            *self = Self::with_baseline(self.bench, take_baseline(self.bench, false)?)?;
        }
        Ok(())
    }

    pub fn since(&self, earlier: &SnapshotId) -> Result<Diff<'_>, Failure> {
        self.bench.since(&self.layout, earlier)
    }

    pub fn since_start(&self) -> Result<Diff<'_>, Failure> {
        self.since(&self.bench.setup.tree)
    }

    /// Runs the tests on today's tree with these edits.
    pub fn run(
        &self,
        on: &str,
        edits: &[Edit],
        only: &[PathBuf],
        is_repeat: bool,
    ) -> Result<Arc<SuiteRun>, Failure> {
        let request = Request {
            command: self.command,
            is_lint: false,
            on,
            edits: edits.to_vec(),
            only: only.to_vec(),
            may_need_build: self.baseline().needs_build,
            is_repeat,
        };
        let baseline = self.baseline();
        let fails_as_before = |run: &SuiteRun| {
            let mut failed = run.with_status(TestStatus::Failed);
            run.named
                && run.has_failures()
                && failed.all(|name| baseline.status(name) == Some(TestStatus::Failed))
                && run
                    .unloaded
                    .keys()
                    .all(|unit| baseline.unloaded.contains_key(unit))
        };
        let run = self.bench.run(&request, &fails_as_before)?;
        // A runner that is given files without tests may call that a failure.
        if run.named && !only.is_empty() && baseline.named {
            return Ok(run);
        }
        Ok(in_mode(run, self.command, baseline.named))
    }

    /// Whether the project's build passes on the tree as the run found it.
    pub fn built_before(&self) -> Result<bool, Failure> {
        let request = Request {
            command: self.bench.setup.build.as_deref().unwrap_or_default(),
            is_lint: true,
            on: FOUND,
            edits: self.since_start()?.earlier_tree(),
            ..Request::default()
        };
        Ok(self.bench.run(&request, &|_| true)?.exit == 0)
    }

    /// A failed check's message, which says so if files outside the test paths were taken for tests.
    pub fn refusal(&self, mut problem: String) -> Verdict {
        if !self.layout.helpers.is_empty() {
            problem += &format!(
                "\n\nOnly tests use these, so they count as test files, unless `source` under [paths] in skillrun.toml lists them: {}.",
                wording::paths(&self.layout.helpers)
            );
        }
        Verdict::Fails(problem)
    }

    /// Keeps a green run of today's tree for the next run that starts from it.
    pub fn keep_if_green(&self, run: &SuiteRun) {
        keep_if_green(self.bench, &self.bench.today(), run);
    }
}

fn command<'a>(bench: &'a Bench) -> Result<&'a str, Failure> {
    let test = bench.setup.test.as_ref();
    let test = test.ok_or_else(|| Failure::error(MissingEntry::Command("test".into())))?;
    Ok(&test.command)
}

fn keep_if_green(bench: &Bench, tree: &SnapshotId, run: &SuiteRun) {
    if run.is_green() && !run.needs_build {
        // Without it the next run only takes longer.
        let _ = GreenSuites::new(bench.context.run_dir).save(&bench.setup, tree, run);
    }
}

fn take_baseline(bench: &Bench, may_reuse: bool) -> Result<Arc<Baseline>, Failure> {
    let context = bench.context;
    let command = command(bench)?;
    let green = GreenSuites::new(context.run_dir);
    let baseline = match may_reuse.then(|| green.load(&bench.setup)).flatten() {
        Some(run) => Baseline { run, reused: true },
        None => {
            let layout = Layout::of_tests(&bench.setup, &SuiteRun::default())?;
            let diff = bench.since(&layout, &bench.setup.tree)?;
            let request = Request {
                command,
                on: FOUND,
                edits: diff.earlier_tree(),
                may_need_build: true,
                ..Request::default()
            };
            let run = bench.run(&request, &|_| false)?;
            let named = run.named;
            let run = Arc::unwrap_or_clone(in_mode(run, command, named));
            check_nothing_was_withheld(&run, &context.withheld)?;
            keep_if_green(bench, &bench.setup.tree, &run);
            if run.is_green() && request.edits.is_empty() {
                context.cache.accept(command);
            }
            Baseline { run, reused: false }
        }
    };
    let notice = match (baseline.run.named, baseline.run.exit) {
        (true, _) => None,
        (false, 0) => Some(format!(
            "`{command}` gave no test names, so only its exit status counts. If it can write JUnit XML, set `report` under [tests] in skillrun.toml"
        )),
        (false, exit) => Some(format!(
            "`{command}` exited {exit} without naming a test, so only its exit status counts"
        )),
    };
    if let Some(notice) = notice {
        context.driver.notice(notice);
    }
    let baseline = Arc::new(baseline);
    context.driver.record(TestEvent::Baseline(baseline.clone()));
    Ok(baseline)
}

/// Tests that fail for want of a secret would otherwise be excused as known.
fn check_nothing_was_withheld(run: &SuiteRun, withheld: &[String]) -> Result<(), Failure> {
    let failed = run
        .tests
        .values()
        .filter(|test| test.status == TestStatus::Failed);
    let outputs = failed.map(|test| &test.output).chain(run.unloaded.values());
    let outputs: Vec<_> = outputs
        .chain((run.exit != 0).then_some(&run.output))
        .collect();
    let is_named = |name: &&String| outputs.iter().any(|output| names::has_word(output, name));
    let named: Vec<_> = withheld.iter().filter(is_named).collect();
    if named.is_empty() {
        return Ok(());
    }
    let list = serde_json::json!(named).to_string().replace(',', ", ");
    Err(Failure::error(format!(
        "the tests fail, and name a variable that is withheld from code that a model can change. To let them have it, add `pass_env = {list}` under [sandbox] in skillrun.toml"
    ))
    .with_output(&run.output))
}
