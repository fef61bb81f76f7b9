//! One skill over many folders. Each run is printed and forgotten when it ends, so memory stays flat.

pub mod earlier;
pub mod list;
mod tally;

use std::{sync::Arc, thread};

use futures_util::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value;
use skillrun_runtime::{
    engine::{Request, Resumption, Runner},
    record::{Entry, Event, RunOptions, State},
};
use tokio::signal::unix::SignalKind;

pub use self::tally::{Outcome, Tally};
use self::{earlier::Next, list::Item};
use crate::{context::Context, drive::forward_signals};

/// As much as the main thread has, where a single run goes.
const STACK_BYTES: usize = 8 << 20;

pub struct Batch<'a> {
    pub context: &'a Context,
    pub runner: Runner,
    /// The skill's name or absolute path.
    pub skill: String,
    /// Its `max_budget_usd` is for all the runs together.
    pub options: RunOptions,
    pub jobs: usize,
    /// Whether an item whose earlier run had effects starts again all the same.
    pub restarts: bool,
    pub tally: Arc<Tally>,
}

/// An item, and its line in the earlier results.
pub type Task = (Item, Option<Value>);

impl Batch<'_> {
    pub fn run(&self, items: Vec<Task>) -> anyhow::Result<()> {
        let folders = if self.jobs == 1 {
            vec![items]
        } else {
            by_folder(items)
        };
        let jobs = self.jobs.min(folders.len());
        let queue = Mutex::new(folders.into_iter());
        // Snapshots and journals block, so each job has a thread. This one listens for signals.
        thread::scope(|scope| {
            self.context.block_on(async {
                forward_signals(&self.runner.interrupt)?;
                let (working, mut all_done) = tokio::sync::mpsc::channel::<()>(1);
                for _ in 0..jobs {
                    let working = working.clone();
                    let queue = &queue;
                    thread::Builder::new()
                        .stack_size(STACK_BYTES)
                        .spawn_scoped(scope, move || {
                            for (item, earlier) in
                                std::iter::from_fn(|| queue.lock().next()).flatten()
                            {
                                self.tally.add(&item, self.outcome(&item, earlier));
                            }
                            drop(working);
                        })?;
                }
                drop(working);
                all_done.recv().await;
                Ok(())
            })?
        })
    }

    /// The signal that stopped the batch, unless it was the budget.
    pub fn signal(&self) -> Option<i32> {
        self.runner
            .interrupt
            .raised()
            .now_or_never()
            .filter(|_| !self.is_spent())
    }

    pub fn is_spent(&self) -> bool {
        self.remaining().is_some_and(|dollars| dollars <= 0.0)
    }

    fn remaining(&self) -> Option<f64> {
        self.options
            .max_budget_usd
            .map(|budget| budget - self.tally.cost())
    }

    fn outcome(&self, item: &Item, earlier: Option<Value>) -> Outcome {
        let next = earlier.map(|line| Next::after(line, &self.runner.host, item, self.restarts));
        let resumed = match next.unwrap_or(Next::Start) {
            Next::Start => None,
            Next::Resume(state) => Some(state),
            Next::Report(state) => return Outcome::Ran(state),
            Next::Reprint(line) => return Outcome::Earlier(line),
            Next::Refuse { run, why } => {
                return Outcome::Unstarted {
                    why,
                    run: Some(run),
                };
            }
        };
        let run = resumed.as_ref().map(|state| state.info.id.clone());
        if self.is_spent() {
            return Outcome::NotRun {
                why: "the batch's budget ran out",
                run,
            };
        }
        if self.signal().is_some() || self.tally.is_unheard() {
            return Outcome::NotRun {
                why: "the batch was interrupted",
                run,
            };
        }
        let ended = match resumed {
            Some(state) => self.resume(item, &state),
            None => self.start(item),
        };
        match ended {
            Ok(state) => Outcome::Ran(Box::new(state)),
            Err(error) => Outcome::Unstarted {
                why: error.to_string(),
                run,
            },
        }
    }

    fn runner(&self, item: &Item) -> anyhow::Result<Runner> {
        let mut runner = Runner {
            host: self.runner.host.at(&item.dir)?,
            ..self.runner.clone()
        };
        // A run alone stops at its own limit. Runs side by side can't know what the others spend.
        let shared_budget = self.options.max_budget_usd.filter(|_| self.jobs > 1);
        let tally = self.tally.clone();
        let interrupt = runner.interrupt.clone();
        runner
            .observers
            .push(Arc::new(move |entry: &Entry, _: &State| {
                if let Event::Replied(reply) = &entry.event {
                    tally.spend(reply.cost.unwrap_or_default());
                    if shared_budget.is_some_and(|budget| tally.cost() >= budget) {
                        interrupt.raise(SignalKind::terminate().as_raw_value());
                    }
                }
            }));
        Ok(runner)
    }

    fn resume(&self, item: &Item, state: &State) -> anyhow::Result<State> {
        let resumption = Resumption {
            run: Some(state.info.id.clone()),
            options: RunOptions {
                // A run's limit counts what it spent before.
                max_budget_usd: self.remaining().map(|left| left + state.spent.known_cost),
                ..self.options.clone()
            },
            ..Resumption::default()
        };
        Ok(self
            .context
            .block_on(self.runner(item)?.resume(resumption))??)
    }

    fn start(&self, item: &Item) -> anyhow::Result<State> {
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
        Ok(self.context.block_on(self.runner(item)?.run(request))??)
    }
}

/// One folder takes one run at a time, so its items stay together, in their order.
fn by_folder(items: Vec<Task>) -> Vec<Vec<Task>> {
    let mut folders = IndexMap::<_, Vec<_>>::new();
    for (item, earlier) in items {
        folders
            .entry(item.dir.canonicalize().unwrap_or_else(|_| item.dir.clone()))
            .or_default()
            .push((item, earlier));
    }
    folders.into_values().collect()
}
