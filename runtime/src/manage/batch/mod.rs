//! One skill over many folders or repositories. Each run is reported and forgotten when it ends, so memory stays flat.

mod clones;
mod earlier;
pub mod list;
mod pool;
mod publish;

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value;

pub use self::{
    clones::Clones,
    earlier::{EarlierLine, Results},
    publish::publish,
};
use self::{
    earlier::Next,
    list::{Item, Source},
};
use super::delivery::{self, Flags};
use crate::{
    config::Host,
    engine::{Request, Resumption, Runner, StartError},
    record::{Entry, Event, RunOptions, State, Store, exit},
};

pub struct Batch<'a> {
    pub runner: Runner,
    /// The skill's name or absolute path.
    pub skill: String,
    /// Its `max_budget_usd` is for all the runs together.
    pub options: RunOptions,
    /// How each passing run's change is delivered, if it is.
    pub delivery: Option<Flags>,
    /// The folder for each run's bundle, if they are exported.
    pub bundles: Option<PathBuf>,
    pub clones: Clones,
    pub jobs: usize,
    /// Whether an item whose earlier run had effects starts again all the same.
    pub restarts: bool,
    pub reporter: &'a dyn Reporter,
    /// US dollars, over all the runs so far.
    pub cost: Arc<Mutex<f64>>,
}

/// An item, and its line in the earlier results.
pub type Task = (Item, Option<EarlierLine>);

/// Whoever is told of each item as it ends.
pub trait Reporter: Sync {
    /// `cost` is the batch's so far.
    fn report(&self, line: Line, cost: f64);

    /// Whether a line could not be passed on. No further run then starts.
    fn has_failed(&self) -> bool;
}

/// What became of one item.
pub struct Line<'a> {
    pub item: &'a Item,
    pub outcome: Outcome,
    /// Its clone, if that was kept.
    pub clone: Option<PathBuf>,
}

pub enum Outcome {
    Ran(Box<State>),
    /// Its run could not start, or the `run` that it has could not go on or be exported.
    Failed {
        why: String,
        run: Option<String>,
    },
    /// The batch stopped before it. Naming its earlier `run` keeps the next `--failed` from starting it afresh.
    NotRun {
        why: &'static str,
        run: Option<String>,
    },
    /// Its line from an earlier pass.
    Earlier(Value),
}

impl Outcome {
    fn of(ended: Result<State, StartError>, run: Option<String>) -> Self {
        match ended {
            Ok(state) => Self::Ran(Box::new(state)),
            Err(error) => Self::Failed {
                why: error.to_string(),
                run,
            },
        }
    }
}

impl Batch<'_> {
    /// Blocks until every item has been reported.
    pub fn run(&self, tasks: Vec<Task>) -> io::Result<()> {
        self.check_destinations(&tasks)?;
        let groups = if self.jobs == 1 {
            vec![tasks]
        } else {
            by_source(tasks)
        };
        pool::for_each(groups, self.jobs, async |(item, earlier)| {
            let line = self.line(&item, earlier).await;
            let cost = *self.cost.lock();
            self.reporter.report(line, cost);
        })
    }

    /// A second change would start from the first one's branch in a folder, and replace it on a named branch.
    fn check_destinations(&self, tasks: &[Task]) -> io::Result<()> {
        let Some(flags) = &self.delivery else {
            return Ok(());
        };
        let mut seen = HashSet::new();
        let mut items = tasks.iter().map(|(item, _)| item);
        let can_clash = |item: &Item| item.repo().is_none() || flags.branch.is_some();
        let checkout = |item: &Item| match &item.source {
            Source::Dir(dir) if let Ok(host) = self.runner.host.at(dir) => {
                host.project_root().to_owned()
            }
            _ => place(item),
        };
        match items.find(|item| can_clash(item) && !seen.insert(checkout(item))) {
            Some(item) => Err(io::Error::other(format!(
                "the repository of {} is listed twice, and its changes would meet on one branch; list it as a `repo`, and name no branch",
                item.source
            ))),
            None => Ok(()),
        }
    }

    /// The signal that stopped the batch, unless it was the budget.
    pub fn signal(&self) -> Option<i32> {
        let signal = self.runner.interrupt.raised().now_or_never();
        signal.filter(|_| !self.is_spent())
    }

    pub fn is_spent(&self) -> bool {
        self.remaining().is_some_and(|dollars| dollars <= 0.0)
    }

    fn remaining(&self) -> Option<f64> {
        let budget = self.options.max_budget_usd;
        budget.map(|budget| budget - *self.cost.lock())
    }

    async fn line<'i>(&self, item: &'i Item, earlier: Option<EarlierLine>) -> Line<'i> {
        let folder = earlier::folder(item, earlier.as_ref());
        let host = &self.runner.host;
        let next = earlier.map_or(Next::Start, |line| Next::after(line, item, self));
        let (outcome, folder) = self.take_up(item, folder, next).await;
        let host = folder.and_then(|folder| host.at(&folder).ok());
        let (outcome, is_removed) = match (outcome, &host) {
            (Outcome::Ran(state), Some(host)) => self.finish(item, host, *state).await,
            (outcome, _) => (outcome, false),
        };
        let clone = host.filter(|_| item.repo().is_some() && !is_removed);
        Line {
            item,
            outcome,
            clone: clone.map(|host| host.workspace),
        }
    }

    /// Does what the item needs. Also returns its folder, which is another than `folder` after a new clone.
    async fn take_up(
        &self,
        item: &Item,
        folder: Option<PathBuf>,
        next: Next,
    ) -> (Outcome, Option<PathBuf>) {
        let resumed = match next {
            Next::Start => None,
            Next::Resume(state) => Some(state),
            Next::Report(outcome) => return (outcome, folder),
        };
        let run = resumed.as_ref().map(|state| state.info.id.clone());
        if let Some(why) = self.reason_to_stop() {
            return (Outcome::NotRun { why, run }, folder);
        }
        match (resumed, &item.source) {
            (Some(state), _) => (Outcome::of(self.resume(item, &state).await, run), folder),
            (None, Source::Dir(dir)) => {
                let ended = async { self.start(item, self.runner.host.at(dir)?).await };
                (Outcome::of(ended.await, None), folder)
            }
            (None, Source::Repo(url)) => {
                if let Some(Ok(earlier)) = folder.map(|folder| self.runner.host.at(&folder)) {
                    self.clones.remove_if_untouched(&earlier).await;
                }
                self.start_in_clone(item, url).await
            }
        }
    }

    fn reason_to_stop(&self) -> Option<&'static str> {
        if self.is_spent() {
            return Some("the batch's budget ran out");
        }
        (self.signal().is_some() || self.reporter.has_failed())
            .then_some("the batch was interrupted")
    }

    async fn start_in_clone(&self, item: &Item, url: &str) -> (Outcome, Option<PathBuf>) {
        let host = match self.clones.fetch(&self.runner, item, url).await {
            Ok(host) => host,
            Err(error) => return (Outcome::of(Err(error), None), None),
        };
        let ended = self.start(item, host.clone()).await;
        if ended.is_err() && Store::new(&host).find(None).is_err() {
            clones::remove(&host);
        }
        (Outcome::of(ended, None), Some(host.workspace))
    }

    /// Exports the run, and removes a clone that is no longer needed. Also returns whether it did that.
    async fn finish(&self, item: &Item, host: &Host, state: State) -> (Outcome, bool) {
        let is_exported = match self.export(item, host, &state) {
            Ok(is_whole) => is_whole,
            Err(error) => {
                let why = format!("its run can't be exported: {error}");
                let run = Some(state.info.id);
                return (Outcome::Failed { why, run }, false);
            }
        };
        let is_removed = item.repo().is_some()
            && self.clones.holds(host)
            && state.exit_code() == exit::PASSED
            && clones::is_spare(host, &state, is_exported).await
            && clones::remove(host);
        (Outcome::Ran(Box::new(state)), is_removed)
    }

    fn lacks_bundle(&self, item: &Item) -> bool {
        let mut folders = self.bundles.iter();
        folders.any(|dir| !bundle_path(dir, item).exists())
    }

    /// Returns whether a bundle now holds all of the run's work.
    fn export(&self, item: &Item, host: &Host, state: &State) -> Result<bool, StartError> {
        let Some(dir) = &self.bundles else {
            return Ok(false);
        };
        fs_err::create_dir_all(dir)?;
        let runner = self.runner_at(host.clone());
        let (_, left_behind) = runner.export(Some(&state.info.id), &bundle_path(dir, item))?;
        Ok(left_behind.is_empty())
    }

    async fn start(&self, item: &Item, host: Host) -> Result<State, StartError> {
        let request = Request {
            words: std::iter::once(&self.skill)
                .chain(&item.args)
                .cloned()
                .collect(),
            inputs: Request::typed(&item.inputs),
            options: RunOptions {
                max_budget_usd: self.remaining(),
                ..self.options.clone()
            },
        };
        let runner = self.runner_at(host);
        let plan = runner.plan(request)?;
        delivery::start(&runner, plan, self.delivery.as_ref()).await
    }

    async fn resume(&self, item: &Item, state: &State) -> Result<State, StartError> {
        let resumption = Resumption {
            run: Some(state.info.id.clone()),
            options: RunOptions {
                // A run's limit counts what it spent before.
                max_budget_usd: self.remaining().map(|left| left + state.spent.known_cost),
                ..self.options.clone()
            },
            ..Resumption::default()
        };
        let mut runner = self.runner_at(self.runner.host.at(&state.info.workspace)?);
        runner.host.is_scratch = item.repo().is_some();
        delivery::resume(&runner, resumption, self.delivery.as_ref()).await
    }

    /// A runner that adds what it spends to the batch's cost.
    fn runner_at(&self, host: Host) -> Runner {
        let mut runner = Runner {
            host,
            ..self.runner.clone()
        };
        // A run alone stops at its own limit. Runs side by side can't know what the others spend.
        let shared_budget = self.options.max_budget_usd.filter(|_| self.jobs > 1);
        let cost = self.cost.clone();
        let interrupt = runner.interrupt.clone();
        runner
            .observers
            .push(Arc::new(move |entry: &Entry, _: &State| {
                if let Event::Replied(reply) = &entry.event {
                    let mut cost = cost.lock();
                    *cost += reply.cost.unwrap_or_default();
                    if shared_budget.is_some_and(|budget| *cost >= budget) {
                        interrupt.raise_once(libc::SIGTERM);
                    }
                }
            }));
        runner
    }
}

fn bundle_path(dir: &Path, item: &Item) -> PathBuf {
    dir.join(format!("{}.bundle", item.key()))
}

/// One folder takes one run at a time, so its items stay together, in their order. So do one repository's.
fn by_source(tasks: Vec<Task>) -> Vec<Vec<Task>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (item, earlier) in tasks {
        groups
            .entry(place(&item))
            .or_default()
            .push((item, earlier));
    }
    groups.into_values().collect()
}

fn place(item: &Item) -> PathBuf {
    match &item.source {
        Source::Dir(dir) => dir.canonicalize().unwrap_or_else(|_| dir.clone()),
        Source::Repo(url) => url.into(),
    }
}
