//! Runs the project's test or lint command on a version of the workspace, and leaves the workspace as it was.

use std::{
    cell::{Ref, RefCell},
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use super::{
    Context,
    cache::Key,
    dependencies,
    diff::Diff,
    ignored::{Ignored, Inventory, RemovedFolders, may_be_built},
    layout::{Layout, is_lock_file, is_log},
    outside,
    outside_data::{self, SetAside, Watched},
    runners::{Harness, Results, junit, read_report},
};
use crate::{
    base::{
        Globs,
        path::{is_dependency_folder, is_under},
        text::{clip, printable},
    },
    record::{Activity, Failure, SuiteRun, TestCase, TestEvent, TestSetup, TestStatus},
    system::workspace::{Edit, SnapshotId},
};

/// How much is kept of what a failing test command prints.
const OUTPUT_BYTES: usize = 8000;

pub(super) const FOUND: &str = "the tree as the run found it";
pub(super) const TODAY: &str = "the change";

/// What to run, and on which files.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub command: &'a str,
    /// It is no test runner but a linter or a build, whose whole output is wanted.
    pub is_lint: bool,
    /// Which source and tests these are, in words.
    pub on: &'a str,
    /// What turns today's tree into the one to run on.
    pub edits: Vec<Edit>,
    /// The test files to run, or none for all.
    pub only: Vec<PathBuf>,
    /// A failure may be for want of a build, even if no file is hidden.
    pub may_need_build: bool,
    /// It is the second run of the same.
    pub is_repeat: bool,
}

impl Request<'_> {
    /// Whether it is for the whole suite on today's tree.
    fn is_of_today(&self) -> bool {
        !self.is_lint && self.edits.is_empty() && self.only.is_empty()
    }
}

/// Today's tree, ready to run commands on.
pub(super) struct Bench<'a> {
    pub context: &'a Context<'a>,
    pub setup: Arc<TestSetup>,
    today: RefCell<SnapshotId>,
    activity: RefCell<Activity>,
    pub inventory: Inventory,
}

impl<'a> Bench<'a> {
    pub fn new(context: &'a Context<'a>, setup: Arc<TestSetup>) -> Result<Self, Failure> {
        Ok(Self {
            context,
            setup,
            today: context.snapshots.take()?.into(),
            activity: context.driver.activity().into(),
            inventory: Inventory::load(context.run_dir),
        })
    }

    pub fn root(&self) -> &'a Path {
        &self.context.snapshots.host.workspace
    }

    pub fn today(&self) -> SnapshotId {
        self.today.borrow().clone()
    }

    /// Takes back the by-products that `picks` finds among the changes since the run began.
    pub fn revert(&self, picks: impl Fn(&Edit) -> bool) -> Result<(), Failure> {
        let snapshots = self.context.snapshots;
        let mut edits = self.edits()?;
        edits.retain(picks);
        if !edits.is_empty() {
            snapshots.revert(&edits, |_| true)?;
            self.today.replace(snapshots.take()?);
        }
        Ok(())
    }

    /// What has changed since the run began.
    pub fn edits(&self) -> Result<Vec<Edit>, Failure> {
        Ok(self
            .context
            .snapshots
            .store
            .edits(&self.setup.tree, &self.today())?)
    }

    /// Today's tree against an earlier one.
    pub fn since<'d>(
        &'d self,
        layout: &'d Layout,
        earlier: &SnapshotId,
    ) -> Result<Diff<'d>, Failure> {
        Diff::new(self.context.snapshots, layout, earlier, &self.today())
    }

    pub fn activity(&self) -> Ref<'_, Activity> {
        self.activity.borrow()
    }

    /// `is_expected` says of a failing run whether it is no reason to build and try again.
    pub fn run(
        &self,
        request: &Request,
        is_expected: &dyn Fn(&SuiteRun) -> bool,
    ) -> Result<Arc<SuiteRun>, Failure> {
        let cache = self.context.cache;
        let key = || Key::new(&self.today(), request);
        if let Some(run) = cache.get(&key(), self.context.occasion) {
            return Ok(run);
        }
        let snapshots = self.context.snapshots;
        snapshots.touch_backdated(&self.setup.tree, &self.today())?;
        if let Some(last) = cache.replace_last_tree(self.today()) {
            snapshots.touch_backdated(&last, &self.today())?;
        }
        self.context.driver.record(TestEvent::Running {
            command: request.command.into(),
            on: request.on.into(),
        });
        let started = Instant::now();
        let hidden = self.hidden()?;
        let aside = [hidden.clone(), self.reports()?].concat();
        let aside = aside
            .into_iter()
            .filter(|it| request.edits.iter().all(|edit| edit.path != *it));
        let aside = Vec::from_iter(aside.collect::<BTreeSet<_>>());

        let mut swap = snapshots.swap(&request.edits, &aside)?;
        self.inventory.stand_in(self.root(), &aside)?;
        let folders = RemovedFolders::remove(self.root(), &hidden, &self.activity());
        let run = self.run_watching_data(request, &|run| {
            is_expected(run) || !request.may_need_build && !hidden.iter().any(|it| may_be_built(it))
        });
        drop(folders);
        if let Some(edited) = swap.undo()? {
            self.context.driver.notice(edited.to_string());
        }
        self.context.driver.record(TestEvent::Ran {
            duration_ms: started.elapsed().as_millis() as u64,
        });
        self.activity.replace(self.context.driver.activity());
        let run = Arc::new(run?);
        self.today.replace(snapshots.take()?);
        cache.insert(key(), run.clone(), self.context.occasion);
        Ok(run)
    }

    /// The ignored files and empty folders that a run must do without.
    pub fn hidden(&self) -> Result<Vec<PathBuf>, Failure> {
        let activity = self.activity.borrow();
        if !activity.has_begun() {
            return Ok(Vec::new());
        }
        let ignored = Ignored::list(self.context.snapshots)?;
        Ok(ignored.to_hide(self.root(), &activity, &self.inventory))
    }

    /// Outside data that a model left is free if the suite does as well without it.
    fn run_watching_data(
        &self,
        request: &Request,
        is_final: &dyn Fn(&SuiteRun) -> bool,
    ) -> Result<SuiteRun, Failure> {
        let watched = request.is_of_today().then(|| outside_data::watch(self));
        let watched = watched.transpose()?.into_iter().flatten();
        let mut run = self.run_in_place(request, is_final)?;
        let mut read: BTreeSet<_> = watched.filter_map(Watched::into_read).collect();
        dependencies::forget_installed(self.root(), &mut read, &self.activity());
        if let Some(_aside) = SetAside::new(self, &read) {
            let again = self.run_in_place(request, is_final)?;
            if again.passes() >= run.passes() && (again.exit == 0 || run.exit != 0) {
                return Ok(again);
            }
        }
        run.borrowed.append(&mut read);
        Ok(run)
    }

    fn run_in_place(
        &self,
        request: &Request,
        is_final: &dyn Fn(&SuiteRun) -> bool,
    ) -> Result<SuiteRun, Failure> {
        let snapshots = self.context.snapshots;
        let before = snapshots.take()?;
        let run = self
            .launch(request)
            .and_then(|run| match &self.setup.build {
                Some(build) if run.needs_build || !run.is_green() && !is_final(&run) => {
                    let (exit, output) = self.context.driver.run(build, Vec::new())?;
                    let again = self.launch(request)?;
                    let shown = || clip(&self.shown(&output), OUTPUT_BYTES).into_owned();
                    Ok(SuiteRun {
                        failed_build: (exit != 0 && again.needs_build).then(shown),
                        needs_build: again.is_green() || again.passes() > run.passes(),
                        ..again
                    })
                }
                _ => Ok(run),
            });

        let mut written = snapshots.store.edits(&before, &snapshots.take()?)?;
        let activity = self.context.driver.activity();
        // An older file comes into view when an ignore rule goes.
        let is_older = |edit: &Edit| {
            let file = self.root().join(&edit.path).symlink_metadata();
            edit.from.is_none() && file.is_ok_and(|file| activity.precedes_suite(&file))
        };
        let is_kept = |edit: &Edit| is_lock_file(&edit.path) && request.edits.is_empty();
        written.retain(|edit| !is_older(edit) && !is_kept(edit));
        let baseline = self.context.state.baseline.as_ref();
        snapshots.revert(&written, |path| {
            is_log(path) || baseline.is_some_and(|it| it.run.added.contains(path))
        })?;
        let mut run = run?;
        for edit in written {
            match edit.from {
                None => run.added.insert(edit.path),
                Some(_) => run.rewrote.insert(edit.path),
            };
        }
        Ok(run)
    }

    fn launch(&self, request: &Request) -> Result<SuiteRun, Failure> {
        let Context {
            snapshots,
            driver,
            masker,
            ..
        } = self.context;
        let harness = Harness::new(&snapshots.host, driver.scratch(), &request.only)?;
        let (exit, output) = driver.run(request.command, harness.variables.clone())?;
        let output = self.shown(&output);
        if request.is_lint {
            return Ok(SuiteRun {
                exit,
                output,
                ..SuiteRun::default()
            });
        }
        let mut results = Results::new(self.root(), masker);
        let reports = self.reports()?;
        if reports.is_empty() {
            harness.read(&mut results)?;
        }
        for report in reports {
            let text = read_report(&self.root().join(&report))?;
            junit::read(&text, &mut results);
            fs_err::remove_file(self.root().join(report))?;
        }
        let mut run = results.finish();
        run.exit = exit;
        run.replaced = harness.notes("replaced").collect();
        let loaded = Vec::from_iter(harness.notes("loaded").map(PathBuf::from));
        run.needs_build = request.is_of_today() && self.has_old_build(&loaded)?;
        run.borrowed = outside::loaded(self, loaded.into_iter());
        if exit != 0 || !run.named {
            // These are the events that go was asked for.
            let lines: Vec<_> = output
                .lines()
                .filter(|line| !line.starts_with(r#"{"Time":"#))
                .collect();
            run.output = clip(&lines.join("\n"), OUTPUT_BYTES).into_owned();
        }
        Ok(run)
    }

    fn shown(&self, output: &str) -> String {
        let root = format!("{}/", self.root().display());
        self.context
            .masker
            .mask(&printable(output))
            .replace(&root, "")
    }

    /// Whether the suite loaded code from ignored folders without building any of it, although the files have changed.
    fn has_old_build(&self, loaded: &[PathBuf]) -> Result<bool, Failure> {
        if self.setup.build.is_none() || self.today() == self.setup.tree {
            return Ok(false);
        }
        let ignored = self.context.snapshots.ignored()?;
        let is_built = |file: &&PathBuf| {
            let folder = file
                .parent()
                .and_then(|it| it.strip_prefix(self.root()).ok());
            folder.is_some_and(|folder| is_under(folder, &ignored))
                && !file.ancestors().any(is_dependency_folder)
        };
        let built = Vec::from_iter(loaded.iter().filter(is_built).flat_map(|it| it.metadata()));
        let activity = self.context.driver.activity();
        Ok(!built.is_empty() && built.iter().all(|file| activity.precedes_suite(file)))
    }

    /// The JUnit reports that are there now.
    fn reports(&self) -> Result<Vec<PathBuf>, Failure> {
        let Some(pattern) = &self.setup.report else {
            return Ok(Vec::new());
        };
        let globs = Globs::new(std::slice::from_ref(pattern)).map_err(Failure::error)?;
        let mut files: Vec<_> = globs.files(self.root(), is_dependency_folder).collect();
        files.retain(|it| {
            read_report(&self.root().join(it)).is_ok_and(|text| junit::is_report(&text))
        });
        files.sort();
        Ok(files)
    }
}

/// A run as the baseline has the suite: by name, or with the command as its only test.
pub(super) fn in_mode(run: Arc<SuiteRun>, command: &str, named: bool) -> Arc<SuiteRun> {
    if named && (run.exit == 0 || !run.tests.is_empty() || !run.unloaded.is_empty()) {
        return run;
    }
    let mut run = Arc::unwrap_or_clone(run);
    if named {
        run.unloaded.insert(String::new(), run.output.clone());
        return run.into();
    }
    let test = TestCase {
        status: if run.exit == 0 {
            TestStatus::Passed
        } else {
            TestStatus::Failed
        },
        file: None,
        unit: None,
        output: run.output.clone(),
    };
    run.named = false;
    run.unloaded.clear();
    run.tests = [(command.to_owned(), test)].into();
    run.into()
}
