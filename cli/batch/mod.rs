//! One skill over many folders. Each run is printed and forgotten when it ends, so memory stays flat.

pub mod list;
mod tally;

use std::{sync::Arc, thread};

use futures_util::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use skillrun_runtime::{
    engine::{Request, Runner},
    record::{Entry, Event, RunOptions, State},
};
use tokio::signal::unix::SignalKind;

use self::list::Item;
pub use self::tally::{Outcome, Tally};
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
    pub tally: Arc<Tally>,
}

impl Batch<'_> {
    pub fn run(&self, items: Vec<Item>) -> anyhow::Result<()> {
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
                            for item in std::iter::from_fn(|| queue.lock().next()).flatten() {
                                self.tally.add(&item, self.outcome(&item));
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

    fn outcome(&self, item: &Item) -> Outcome {
        if self.is_spent() {
            return Outcome::NotRun("the batch's budget ran out");
        }
        if self.signal().is_some() || self.tally.is_unheard() {
            return Outcome::NotRun("the batch was interrupted");
        }
        self.start(item).map_or_else(
            |error| Outcome::Unstarted(error.to_string()),
            |state| Outcome::Ran(Box::new(state)),
        )
    }

    fn start(&self, item: &Item) -> anyhow::Result<State> {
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
        Ok(self.context.block_on(runner.run(request))??)
    }
}

/// One folder takes one run at a time, so its items stay together, in their order.
fn by_folder(items: Vec<Item>) -> Vec<Vec<Item>> {
    let mut folders = IndexMap::<_, Vec<_>>::new();
    for item in items {
        folders
            .entry(item.dir.canonicalize().unwrap_or_else(|_| item.dir.clone()))
            .or_default()
            .push(item);
    }
    folders.into_values().collect()
}
